"""Probes of every variable at one layer, and what their scores along the layers mean."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from regret._base.types import Array
from regret._explain.moments import Moments
from regret._explain.probes import Folds, Regressor, Score, Variable

READABLE = 0.25
"""A lower score shows too little of a variable to call it lost later."""
LOST, WEAKENED = 0.5, 0.8
"""The shares of a score that are left at most."""


class Reading(NamedTuple):
    """Of one variable, at one layer, in one environment."""

    linear: Score
    network: Score
    best: Score
    """Of the probe that did better on the tuning episodes."""
    transfer: Score | None
    """That probe's score in the other environment, with no refit."""


class Labels:
    """The variables that can be scored in one environment, as columns of one array."""

    def __init__(self, moments: Moments, variables: Mapping[str, Variable]) -> None:
        self.moments, self.folds = moments, Folds.of(moments.episode)
        self.variables = {
            name: variable for name, variable in variables.items() if can_score(moments, name)
        }
        self.targets = {
            name: variable.targets(moments.state[name]) for name, variable in self.variables.items()
        }

    def score(self, name: str, predicted: Array) -> Score:
        rows, moments = self.folds.score, self.moments
        values = moments.state[name][rows]
        return self.variables[name].score(predicted[rows], values, moments.episode[rows])

    def tuning_loss(self, name: str, predicted: Array) -> float:
        rows = self.folds.tune & np.isfinite(self.moments.state[name])
        return float(self.variables[name].losses(predicted[rows], self.targets[name][rows]).sum())


def can_score(moments: Moments, name: str) -> bool:
    """Whether a variable varies where probes are fitted, and where they are scored."""
    if (values := moments.state.get(name)) is None:
        return False
    fit, _, score = (fold & np.isfinite(values) for fold in Folds.of(moments.episode))
    episodes = np.unique(moments.episode[score])
    return len(episodes) > 1 and all(len(np.unique(values[rows])) > 1 for rows in (fit, score))


def read(
    regressor: Regressor, labels: Labels, updates: int, other: tuple[Array, Labels] | None = None
) -> dict[str, Reading]:
    """Both probes of each variable. `other` is the same layer in the other environment."""
    if not labels.targets:
        return {}
    count, targets = len(regressor.own), np.hstack(list(labels.targets.values()))
    inputs = np.vstack([regressor.own, *([regressor.components(other[0])] if other else [])])
    ends = np.cumsum([each.shape[1] for each in labels.targets.values()])[:-1]
    linear = np.split(regressor.linear(targets, inputs), ends, 1)
    network = np.split(regressor.network(targets, inputs, updates), ends, 1)
    readings = {}
    for name, *both in zip(labels.targets, linear, network, strict=True):
        scores = [labels.score(name, each[:count]) for each in both]
        best = np.argmin([labels.tuning_loss(name, each[:count]) for each in both])
        transfer = None
        if other and name in other[1].targets:
            transfer = other[1].score(name, both[best][count:])
        readings[name] = Reading(scores[0], scores[1], scores[best], transfer)
    return readings


def fate(
    train: Sequence[Reading], test: Sequence[Reading], *, paired: bool
) -> tuple[str, int | None]:
    """What became of a variable by the cut, and at which layer. docs/explain.md has the rules.

    A side is empty where the variable does not vary there.
    """
    before, after = ([each.best for each in side or train or test] for side in (train, test))
    for status, share in (("lost", LOST), ("weakened", WEAKENED)):
        if _fell(before[-1], after[-1], share):
            start = _after_last_above(after, [share * max(x, before[-1]).value for x in before])
            return status, next(n for n in range(start, len(before)) if before[n].value >= READABLE)
    peak = max(before).value
    if peak >= 2 * READABLE and max(before[-1].high, after[-1].high) <= LOST * peak:
        return "dropped", _after_last_above(before, [LOST * peak] * len(before))
    if max(before[-1], after[-1]).value < READABLE:
        return "unreadable", None
    if after[-1].value <= WEAKENED * before[-1].value:
        return "unclear", None
    # On other states than its own, a probe may fail though the code is the same.
    old = train[-1].transfer if train and paired else None
    return "recoded" if old and _fell(after[-1], old, LOST) else "kept", None


def _fell(before: Score, after: Score, share: float) -> bool:
    """To at most this share, and by more than the two intervals allow."""
    margin = np.hypot(before.value - before.low, after.high - after.value)
    clear = bool(before.value - after.value > margin)
    return before.value >= READABLE and after.value <= share * before.value and clear


def _after_last_above(scores: Sequence[Score], levels: Sequence[float]) -> int:
    """A variable that a later layer still holds was not lost, whatever an earlier probe found."""
    above = [n for n, score in enumerate(scores) if score.value > levels[n]]
    return max(above, default=-1) + 1
