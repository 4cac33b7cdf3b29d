"""What the fitting loop needs of a learner."""

from typing import Protocol

from regret._base.record import Record


class Trainer(Protocol):
    """Improves the modules it was given, in place."""

    steps: int
    """Environment transitions so far."""

    def advance(self, budget: int) -> None:
        """Collect a few transitions, at most some seconds' worth, and learn from them.

        `budget` is the step at which training is now due to end, for a schedule to follow.
        """

    def state(self) -> Record:
        """All but the agent's weights and the global generators that `restore` needs."""

    def restore(self, record: Record) -> bool:
        """Go on exactly as the saved trainer would have; False if the environment won't replay."""
