"""What both of regret's PPO updates, by autograd and by hand, learn from."""

from dataclasses import dataclass

from regret._base.types import Array, Flags, Floats, Indices


@dataclass(frozen=True)
class Samples:
    """The B transitions of a rollout, with their targets."""

    rows: Indices
    actions: Array
    masks: Flags | None
    listed: int | None
    """A, where the head scores every action and an input alone says which are allowed."""
    log_prob: Floats
    advantages: Floats
    returns: Floats
