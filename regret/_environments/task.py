"""An environment as one run meets it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from regret._environments.source import Source
from regret._environments.stepping import Stepper, effective_horizon
from regret._environments.traits import Wrap


@dataclass(frozen=True)
class Task:
    """An environment, a run seed, and the definition of value that every term shares."""

    source: Source
    seed: int = 0
    greedy: bool = False
    discount: float = 1.0
    device: str = "cpu"

    @contextmanager
    def open(self, count: int, wrap: Wrap | None = None) -> Iterator[list[Stepper]]:
        """`count` copies of the environment, closed afterwards."""
        limit = None if self.discount == 1 else effective_horizon(self.discount)
        with ExitStack() as stack:
            envs = (self.source.make(self.seed) for _ in range(count))
            yield [
                Stepper(stack.enter_context(wrap(env) if wrap else env), self.source.label, limit)
                for env in envs
            ]
