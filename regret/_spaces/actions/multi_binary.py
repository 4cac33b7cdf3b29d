"""Switches. The head returns the logit of each being on; a mask has off and on for each."""

import math

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from regret._base.types import Array, Floats, Json
from regret._spaces.actions.parts import Parts


class MultiBinaryActions(Parts):
    space: spaces.MultiBinary
    space_type, stored_key, head_returns = spaces.MultiBinary, "switches", "a logit for each switch"

    @property
    def outputs(self) -> int:
        return math.prod(self.space.shape)

    @property
    def choices(self) -> tuple[int, ...]:
        return (2,) * self.outputs

    def logits(self, output: Tensor) -> Tensor:
        return torch.stack([torch.zeros_like(output), output], -1).flatten(1)

    def for_env(self, action: Array) -> Array:
        return action.reshape(self.space.shape).astype(self.space.dtype)

    def as_vectors(self, actions: Array) -> Floats:
        return actions.astype(np.float32)

    def facts(self) -> Json:
        return {"switches": np.array(self.space.n).tolist()}

    @staticmethod
    def space_from(facts: Json) -> spaces.MultiBinary:
        return spaces.MultiBinary(facts["switches"])
