"""How far a shift moves paired activations, and how often it changes the action."""

import numpy as np
import torch
from torch import Tensor

from regret._agent import Decision
from regret._base.types import Array, Indices, Json
from regret._explain.layers import folded
from regret._explain.probes import Folds, Regressor, Score
from regret._spaces.actions import Actions

_WIDTH = 64
_TOLERANCE = 0.1  # Of the range that a real-valued action covers in training.


def drift(clean: Tensor, shown: Tensor, from_shown: Regressor, folds: Folds) -> Json:
    """Mean distances between pairs, where two unrelated moments of training are 1 apart.

    `after_map` is what is left once the best linear map has been applied to the test's side.
    """
    here, there = (folded(each, _WIDTH).double().numpy() for each in (clean, shown))
    mapped = from_shown.linear(here, from_shown.own)

    def distance(rows: Array) -> float:
        return float(np.linalg.norm((rows - here)[folds.score], axis=1).mean())

    if not (unit := distance(np.random.default_rng(0).permutation(here))):
        return {"distance": None, "after_map": None}
    apart = distance(there)
    return {"distance": apart / unit, "after_map": min(distance(mapped), apart) / unit}


@torch.no_grad()
def greedy_actions(decision: Decision, actions: Actions, features: Tensor) -> Array:
    """[N, parts], with no regard to masks."""
    noise = [np.random.default_rng(0)] * len(features)
    chosen = actions.choose(decision, features, noise, greedy=True)
    return chosen.reshape(len(features), -1)


def agreement(clean: Array, shown: Array, episode: Indices, *, real_valued: bool) -> Json:
    """The share of pairs with the same greedy action, and what unrelated moments would give."""
    tolerance = _TOLERANCE * np.ptp(clean, axis=0) if real_valued else 0

    def differ(other: Array) -> Array:
        return np.asarray((np.abs(other - clean.astype(float)) > tolerance).any(-1), float)

    share = Score.of(differ(shown), np.ones(len(episode)), episode)
    chance = 1 - differ(np.random.default_rng(0).permutation(shown)).mean()
    return {"mean": share.value, "low": share.low, "high": share.high, "chance": float(chance)}
