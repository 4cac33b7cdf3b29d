"""An environment as one run meets it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

import psutil

from regret._base.limits import MAX_COPIES, check_memory
from regret._base.settings import check_count
from regret._environments.source import Source
from regret._environments.stepping import Stepper, effective_horizon
from regret._environments.traits import Wrap

_UNWEIGHED, _WEIGHED = 64, 16  # For more copies than the first, the memory of a few is measured.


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
        label = self.source.label
        check_count(f"The number of copies of {label} side by side (envs)", count, 1, MAX_COPIES)
        with ExitStack() as stack:

            def copies(number: int) -> list[Stepper]:
                envs = (self.source.opened(wrap, self.seed) for _ in range(number))
                return [Stepper(stack.enter_context(env), label, limit) for env in envs]

            if count <= _UNWEIGHED:
                yield copies(count)
                return
            envs = copies(1)  # The first also pays for imports.
            before = psutil.Process().memory_info().rss
            envs += copies(_WEIGHED)
            each = (psutil.Process().memory_info().rss - before) / _WEIGHED
            check_memory(each * count, f"{count:,} copies of {label}", "Ask for fewer envs.")
            yield envs + copies(count - len(envs))
