"""Actions that come late, or last too long."""

import copy
from collections import deque

from regret._base.types import Json
from regret._environments.traits import Env
from regret.shifts._actions import ActionShift
from regret.shifts._checked import portion


class Delay(ActionShift):
    """Carry out each action some steps late.

    An episode's first action acts at once, and lasts until the second arrives.

    >>> env = Delay(gym.make("CartPole-v1"), steps=2)

    Args:
        steps: 1 by default.
        severity: `steps` is 8 × severity, rounded up.
    """

    def __init__(
        self, env: Env, steps: int | None = None, *, severity: float | None = None
    ) -> None:
        super().__init__(env, severity)
        [late] = self._strength(steps=steps)
        self.steps = self._count("steps", late, 1)
        self.memoryless = self.steps == 0
        self._waiting: deque[object] = deque(maxlen=self.steps + 1)

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        self._waiting.clear()
        return super().reset(seed=seed, options=options)

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"steps": portion(severity, 8)}

    def _executed(self, action: object) -> object:
        self._waiting.append(copy.copy(action))  # The caller may reuse its array.
        return self._instead(copy.copy(self._waiting[0]), action)


class Sticky(ActionShift):
    """With a chance at each step, repeat the action last carried out and ignore the new one.

    >>> env = Sticky(gym.make("CartPole-v1"), p=0.5)

    Args:
        p: 0.25 by default.
        severity: `p` is 0.9 × severity.
    """

    def __init__(self, env: Env, p: float | None = None, *, severity: float | None = None) -> None:
        super().__init__(env, severity)
        [chance] = self._strength(p=p)
        self.p = self._share("p", chance, 0.25)
        self.memoryless = self.p == 0
        self._last: object = None

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        self._last = None
        return super().reset(seed=seed, options=options)

    @staticmethod
    def _scale(severity: float) -> Json:
        return {"p": 0.9 * severity}

    def _executed(self, action: object) -> object:
        if self.p and self._last is not None and self._rng.random() < self.p:
            action = self._instead(self._last, action)
        self._last = copy.copy(action)
        return action
