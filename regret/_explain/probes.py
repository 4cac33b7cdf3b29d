"""Probes: fitted on some episodes, tuned on others, and scored on the rest."""

import warnings
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPRegressor

from regret._base.types import Array, Flags, Indices

FEWEST_EPISODES = 5
MOST_CLASSES = 12
"""A variable with no more whole values than this is a category."""

_PENALTIES = 10.0 ** np.arange(-7, 3)  # In units of one standardised entry's variance.
_COMPONENTS, _HIDDEN, _BATCH, _MOST_EPOCHS = 96, 96, 128, 50


class Folds(NamedTuple):
    """Flags [N] of whole episodes, since neighbouring moments are nearly the same."""

    fit: Flags
    tune: Flags
    score: Flags

    @classmethod
    def of(cls, episode: Indices) -> Self:
        role = np.array([0, 2, 0, 1, 2, 0])[np.unique(episode, return_inverse=True)[1] % 6]
        return cls(role == 0, role == 1, role == 2)


class Score(NamedTuple):
    """R², or accuracy above chance, with a floor at 0; and its 95% interval over episodes."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, losses: Array, at_chance: Array, episode: Indices) -> Self:
        """1 − Σ losses / Σ at_chance, with the delta method's error for a ratio of sums."""
        group = np.unique(episode, return_inverse=True)[1]
        loss, chance = np.bincount(group, losses), np.bincount(group, at_chance)
        ratio, count = loss.sum() / chance.sum(), len(loss)
        error = np.sqrt(count * np.var(loss - ratio * chance, ddof=1)) / chance.sum()
        margin = stdtrit(count - 1, 0.975) * error
        return cls(*np.clip(1 - ratio + np.array([0, -margin, margin]), 0, 1).tolist())


@dataclass(frozen=True)
class Variable:
    """One entry of the true state as a probe's target: standardised, or one-hot for a category."""

    classes: Array | None
    mean: float
    spread: float

    @classmethod
    def of(cls, values: Array) -> Self:
        """For all its values in both environments, so that one probe can be scored in either."""
        values = values[np.isfinite(values)]
        kinds = np.unique(values)
        is_category = len(kinds) <= MOST_CLASSES and not (kinds % 1).any()
        return cls(kinds if is_category else None, float(values.mean()), float(values.std()))

    def targets(self, values: Array) -> Array:
        """[N, columns]. Where it is absent the target is neutral, and nothing is scored."""
        if self.classes is None:
            return np.where(np.isfinite(values), (values - self.mean) / self.spread, 0)[:, None]
        return np.asarray(values[:, None] == self.classes, float)

    def losses(self, predicted: Array, targets: Array) -> Array:
        """Squared errors or mistakes, [N]."""
        if self.classes is None:
            return np.asarray((predicted - targets)[:, 0] ** 2)
        return np.asarray(predicted.argmax(-1) != targets.argmax(-1), float)

    def score(self, predicted: Array, values: Array, episode: Indices) -> Score:
        present = np.isfinite(values)
        targets = self.targets(values[present])
        at_chance = self.losses(targets.mean(0, keepdims=True), targets)
        return Score.of(self.losses(predicted[present], targets), at_chance, episode[present])


class Regressor:
    """Ridge regression and a small network, on the principal components of one layer's output."""

    def __init__(self, activations: Array, folds: Folds) -> None:
        self._folds, fitted = folds, activations[folds.fit].astype(float)
        self._low, self._high, spread = fitted.min(0), fitted.max(0), fitted.std(0)
        self._varies = spread > 1e-6 * np.abs(fitted).max(0)  # More than rounding errors.
        self._mean, self._spread = fitted.mean(0)[self._varies], spread[self._varies]
        self._pca = None
        if self._varies.any():
            self._pca = PCA(svd_solver="covariance_eigh").fit(self._standardised(fitted))
        self.own = self.components(activations)
        self._variance = np.mean(self.own[folds.fit] ** 2, 0)

    def components(self, activations: Array) -> Array:
        if self._pca is None:
            return np.zeros((len(activations), 1))
        return np.asarray(self._pca.transform(self._standardised(activations)))

    def _standardised(self, activations: Array) -> Array:
        """Within the range that was fitted, or one rare frame could throw a probe far off."""
        inside = activations.clip(self._low, self._high)[:, self._varies]
        return np.asarray((inside - self._mean) / self._spread)

    def linear(self, targets: Array, components: Array) -> Array:
        """Predictions for `components`. Each target has the penalty that its tuning prefers.

        On uncorrelated inputs ridge regression is a division, so all penalties cost one fit.
        """
        fit, tune, _ = self._folds
        mean = targets[fit].mean(0)
        covariance = self.own[fit].T @ (targets[fit] - mean) / fit.sum()
        path = covariance / (self._variance + _PENALTIES[:, None])[..., None]
        errors = np.square(self.own[tune] @ path + mean - targets[tune]).sum(1)
        weights = np.take_along_axis(path, errors.argmin(0)[None, None], 0)[0]
        return _within(components @ weights + mean, targets)

    def network(self, targets: Array, components: Array, updates: int) -> Array:
        """The same from one hidden layer, on the leading components."""
        fit, variance = self._folds.fit, self._variance[:_COMPONENTS]
        scale = 1 / np.sqrt(variance + 0.1 * variance.mean() + 1e-12)
        batch = min(_BATCH, fit.sum())
        epochs = np.clip(updates * batch // fit.sum(), 1, _MOST_EPOCHS)
        model = MLPRegressor(
            hidden_layer_sizes=_HIDDEN,
            alpha=0.01,
            batch_size=batch,
            learning_rate_init=0.01,
            max_iter=epochs,
            random_state=0,
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            inputs = np.float32(self.own[fit, :_COMPONENTS] * scale)
            model.fit(inputs, np.float32(targets[fit]).squeeze())
        predicted = model.predict(np.float32(components[:, :_COMPONENTS] * scale))
        return _within(predicted.reshape(len(components), -1), targets)


def _within(predicted: Array, targets: Array) -> Array:
    return np.asarray(predicted.clip(targets.min(0), targets.max(0)))
