"""Several choices at once. The head returns the logits of the first, then of the second, ..."""

import numpy as np
from gymnasium import spaces

from regret._base.types import Array, Floats, Json
from regret._spaces.actions.parts import Parts


class MultiDiscreteActions(Parts):
    space: spaces.MultiDiscrete
    space_type, stored_key = spaces.MultiDiscrete, "nvec"
    head_returns = "the logits of each part, side by side"

    @property
    def choices(self) -> tuple[int, ...]:
        return tuple(self.space.nvec.ravel().tolist())

    def for_env(self, action: Array) -> Array:
        return np.asarray(action.reshape(self.space.shape) + self.space.start, self.space.dtype)

    def as_vectors(self, actions: Array) -> Floats:
        parts = [actions[:, [part]] == np.arange(n) for part, n in enumerate(self.choices)]
        return np.concatenate(parts, -1, dtype=np.float32)

    def facts(self) -> Json:
        return {"nvec": self.space.nvec.tolist(), "start": self.space.start.tolist()}

    @staticmethod
    def space_from(facts: Json) -> spaces.MultiDiscrete:
        return spaces.MultiDiscrete(facts["nvec"], start=facts["start"])
