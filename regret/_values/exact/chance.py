"""Every outcome of a random step, with its probability, by replaying it under scripted draws."""

from collections.abc import Callable, Iterator, Sequence
from typing import NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from regret._base.types import Flags, Shape
from regret._values.exact.model import NotFinite

Outcome = TypeVar("Outcome")
Size = int | Shape | None

MAX_OUTCOMES = 2_000
_TOO_MANY = f"one reset or step has over {MAX_OUTCOMES:,} outcomes"
_ROUNDING = 1e-13  # Cumulative sums may fall short of 1 by this much.


def outcomes(step: Callable[["Script"], Outcome]) -> Iterator[tuple[float, Outcome]]:
    """Run `step` once for each way that its draws can fall."""
    pending: list[tuple[int, ...]] = [()]
    for _ in range(MAX_OUTCOMES):
        script = Script(pending.pop())
        outcome = step(script)
        script.finished = True
        yield script.probability, outcome
        pending += script.untaken
        if not pending:
            return
        if len(pending) > MAX_OUTCOMES:
            break
    raise NotFinite(_TOO_MANY)


class Script:
    """Stands in for `np_random`: follows the given branches, then takes the first of each fork."""

    def __init__(self, branches: tuple[int, ...]) -> None:
        self._given, self._taken = branches, list[int]()
        self.probability, self.finished = 1.0, False
        self.untaken: list[tuple[int, ...]] = []

    def fork(self, chances: Sequence[float]) -> int:
        if self.finished:  # The branches of this draw would go unexplored.
            raise NotFinite("it keeps np_random, or a draw from it, under another name")
        possible = [branch for branch, chance in enumerate(chances) if chance > 0]
        if len(possible) == 1:
            return possible[0]
        if len(self._taken) >= MAX_OUTCOMES:  # A loop that draws until it succeeds.
            raise NotFinite(_TOO_MANY)
        if len(self._taken) < len(self._given):
            branch = self._given[len(self._taken)]
        else:
            branch = possible[0]
            self.untaken += [(*self._taken, other) for other in reversed(possible[1:])]
        self._taken.append(branch)
        self.probability *= chances[branch]
        return branch

    def integers(
        self, low: int, high: int | None = None, size: Size = None, **more: object
    ) -> ArrayLike:
        if size is not None:
            draws = [self.integers(low, high, None, **more) for _ in range(int(np.prod(size)))]
            return np.array(draws).reshape(size)
        low, high = (0, low) if high is None else (low, high)
        count = int(high) - int(low) + bool(more.get("endpoint"))
        return np.int64(low + self._uniform_fork(count))

    def _uniform_fork(self, count: int) -> int:
        if count > MAX_OUTCOMES:
            raise NotFinite(_TOO_MANY)
        return self.fork([1 / count] * count)

    def choice(
        self,
        a: ArrayLike,
        size: Size = None,
        replace: bool = True,
        p: Sequence[float] | None = None,
    ) -> object:
        if size is not None:
            raise NotFinite("it calls np_random.choice with a size")
        options = np.asarray(a) if np.ndim(a) else np.arange(np.asarray(a).item())
        return options[self._uniform_fork(len(options)) if p is None else self.fork(list(p))]

    def random(self, size: Size = None) -> "_Uniform":
        return self.uniform(size=size)

    def uniform(self, low: float = 0.0, high: float = 1.0, size: Size = None) -> "_Uniform":
        if size is not None:
            _continuous()
        return _Uniform(self, low, high)

    def __getattr__(self, name: str) -> NoReturn:
        raise NotFinite(f"it draws from np_random.{name}")


def _continuous(*_: object) -> NoReturn:
    raise NotFinite("it uses a continuous random number")


class _Uniform:
    """A uniform draw that is only ever compared: each comparison forks and narrows it."""

    def __init__(self, script: Script, low: float, high: float) -> None:
        self._script, self._low, self._high = script, low, high

    def __lt__(self, given: ArrayLike) -> bool | Flags:
        if np.ndim(given):
            return np.array([self < each for each in np.asarray(given)])
        bound = float(np.asarray(given))
        share = (bound - self._low) / (self._high - self._low)
        if not self._low < bound < self._high - _ROUNDING:
            return share > 0
        below = self._script.fork([share, 1 - share]) == 0
        self._low, self._high = (self._low, bound) if below else (bound, self._high)
        return below

    def __gt__(self, bound: ArrayLike) -> np.bool_ | Flags:
        return np.logical_not(self < bound)

    __le__, __ge__ = __lt__, __gt__
    __float__ = __int__ = __bool__ = __add__ = __radd__ = __sub__ = __rsub__ = _continuous
    __mul__ = __rmul__ = __truediv__ = _continuous
