"""How far the searches have come, which decides whether another is worth its steps."""

import math
from dataclasses import dataclass

from regret._base.estimates import late_rise
from regret._learning.fit import Curve

MATTERS = 0.05
"""The share of the scale from which a shortfall may change the verdict. It is not the user's
threshold, so that changing that repeats no work."""
_AS_GOOD = 0.002
_EXPLORATION = 0.25
_GAINING = 0.02


@dataclass(frozen=True, kw_only=True)
class SearchState:
    """Values on the selection episodes. By default nothing is known, and every search is wanted."""

    best: float = math.inf
    """V*, or the best value found once an agent has been trained for reference."""
    best_is_known: bool = False
    """Otherwise a head may yet raise `best`."""
    worst: float = 0.0
    in_training: float = math.inf
    """V_train, or the value of a teacher."""
    compares: bool = False
    """There is a test environment, and its returns compare with those in training."""
    leading: float = -math.inf
    """The best head so far."""
    error: float = 0.0
    """The standard error of that. A shortfall within it is not worth more steps."""
    own_shape: float = -math.inf
    """The best head that has the shape of the agent's own."""
    repaired: float = -math.inf
    """The best agent with another encoder."""
    slow: bool = False
    """The budget is too few episodes for RL from pictures, and each step is costly."""

    def regret(self, value: float) -> float:
        if math.isinf(self.best):
            return math.inf
        return (self.best - value) / (self.best - self.worst) if self.best > self.worst else 0.0

    def level_with(self, target: float) -> float:
        """The lowest value that is as good as the target."""
        return target if math.isinf(target) else target - _AS_GOOD * abs(target - self.worst)

    def is_clearly_above(self, higher: float, lower: float) -> bool:
        """By more than noise, and by enough to matter."""
        return higher - lower - 2 * self.error > MATTERS * abs(higher - self.worst)

    @property
    def restored(self) -> float:
        """What a head or a repair that only undoes the shift can be asked for."""
        return self.level_with(min(self.best, self.in_training))

    @property
    def goal(self) -> float:
        """Where a search may stop. A V* that was only found may be raised to V_train."""
        found = max(self.best, self.in_training)
        return self.level_with(self.best if self.best_is_known else found)

    @property
    def head_restores(self) -> bool:
        return self.leading + self.error >= self.restored

    @property
    def drop_is_won_back(self) -> bool:
        """A head or another encoder has won back all of the drop that matters."""
        found = max(self.leading, self.repaired)
        return self.compares and not self.is_clearly_above(self.in_training, found)

    @property
    def head_reaches_v_star(self) -> bool:
        return self.best_is_known and self.leading + self.error >= self.level_with(self.best)

    @property
    def falls_short(self) -> bool:
        """The recognition regret is high enough for the verdict to depend on a better head."""
        return self.regret(self.leading + self.error) > MATTERS

    def is_behind(self, value: float, error: float) -> bool:
        """Whether a head with this validation value is not worth the episodes that score it."""
        if self.slow:
            return value - error <= self.leading
        # The exploration that is left in a head may account for a good deal.
        return self.leading - value > 3 * error + _EXPLORATION * abs(self.leading - self.worst)

    def is_gaining(self, curve: Curve, times_longer: float) -> bool:
        """Whether the heads still fall short, and at its latest pace this search would lead."""
        own, rise = max(curve.values), late_rise(curve.values, curve.errors)
        if math.isinf(self.best) or self.regret(max(own, self.leading)) <= MATTERS:
            return False
        in_the_end = own + 4 * (times_longer - 1) * rise  # The rise is that of a quarter.
        return self.regret(own) - self.regret(own + rise) > _GAINING and in_the_end > self.leading
