"""How far the searches have come, which decides whether another is worth its steps."""

import math
from dataclasses import dataclass, replace
from typing import Self

from regret._base.estimates import late_rise
from regret._learning.fit import Curve

HANGS = 0.05
"""The recognition regret above which the verdict may hang on a better head. It is not the user's
threshold, so that changing that repeats no work."""
_AS_GOOD = 0.002
_EXPLORATION = 0.25
_GAINING = 0.02


@dataclass(frozen=True, kw_only=True)
class Standing:
    """Values on the selection episodes. By default nothing is known, and every search is wanted."""

    best: float = math.inf
    """V*, as far as it is known."""
    worst: float = 0.0
    trained: bool = True
    """V* is only the best that was found, so a head may yet raise it."""
    at_home: float = math.inf
    """The agent in its training environment."""
    leading: float = -math.inf
    """The best head so far."""
    error: float = 0.0
    """The standard error of that. A shortfall within it is not worth more steps."""

    def regret(self, value: float) -> float:
        if math.isinf(self.best):
            return math.inf
        return (self.best - value) / (self.best - self.worst) if self.best > self.worst else 0.0

    def level_with(self, target: float) -> float:
        """The lowest value that is as good as the target."""
        return target if math.isinf(target) else target - _AS_GOOD * abs(target - self.worst)

    @property
    def restored(self) -> float:
        """What a head that only undoes the shift can be asked for."""
        return self.level_with(min(self.best, self.at_home))

    @property
    def goal(self) -> float:
        """Where a search may stop. A trained V* below the return in training may yet be raised."""
        return self.level_with(max(self.best, self.at_home) if self.trained else self.best)

    @property
    def is_restored(self) -> bool:
        return self.leading + self.error >= self.restored

    @property
    def reached(self) -> bool:
        return not self.trained and self.leading + self.error >= self.level_with(self.best)

    @property
    def hangs(self) -> bool:
        return self.regret(self.leading + self.error) > HANGS

    def hoping(self, value: float, ceiling: float) -> Self:
        """Before any reference has run: V* just far enough above the best head to matter."""
        if math.isfinite(self.best) or math.isinf(ceiling):
            return self
        height = max(value, self.leading) - self.worst
        return replace(self, best=min(ceiling, self.worst + height / (1 - 2 * HANGS)))

    def is_far_behind(self, value: float, error: float) -> bool:
        """Further than noise, or the exploration that is left in a head, could account for."""
        return self.leading - value > 3 * error + _EXPLORATION * abs(self.leading - self.worst)

    def is_gaining(self, curve: Curve, times_longer: float) -> bool:
        """Whether the verdict still hangs, and at its latest pace this search would move it."""
        own, rise = max(curve.values), late_rise(curve.values, curve.errors)
        if math.isinf(self.best) or self.regret(max(own, self.leading)) <= HANGS:
            return False
        in_the_end = own + 4 * (times_longer - 1) * rise  # The rise is that of a quarter.
        return self.regret(own) - self.regret(own + rise) > _GAINING and in_the_end > self.leading
