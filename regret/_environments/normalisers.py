"""Gymnasium's running normalisers, frozen: one that went on learning could undo a shift."""

from typing import NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium import wrappers

from regret._environments.traits import Env, is_standard, layers

_PRIOR = 1e-4  # The weight of the mean of 0 and the variance of 1 that it starts from.


class Normaliser(NamedTuple):
    """A frozen `NormalizeObservation`."""

    has_statistics: bool
    """Without them it passes observations on as they are."""
    outermost: bool
    """Whether no wrapper, such as one that clips, takes its output for normalised."""


def freeze(env: Env) -> Env:
    for layer in layers(env):
        if hasattr(layer, "update_running_mean"):
            layer.update_running_mean = False
        if isinstance(layer, wrappers.NormalizeObservation) and not has_statistics(layer):
            layer.obs_rms = type(layer.obs_rms)(shape=layer.obs_rms.mean.shape)
    return env


def normaliser_of(env: Env) -> Normaliser | None:
    outermost = True
    for layer in layers(env):
        if isinstance(layer, wrappers.NormalizeObservation):
            return Normaliser(has_statistics(layer), outermost)
        outermost &= is_standard(layer) or not isinstance(layer, gym.ObservationWrapper)
    return None


def has_statistics(layer: "wrappers.NormalizeObservation[object, object, object]") -> bool:
    """Those of one observation do not count, as where a factory seeds by resetting."""
    kept = layer.obs_rms
    after_one = _PRIOR * (1 + np.square(kept.mean))
    saw_one = round(kept.count) == 1 and np.allclose(kept.var, after_one, rtol=0.01)
    return not saw_one and bool(np.any(kept.mean) or np.any(kept.var != 1))
