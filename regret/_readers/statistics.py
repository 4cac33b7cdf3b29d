"""Observation statistics: VecNormalize's, or a NumPy file's."""

import os

import numpy as np

from regret._base.errors import InputError
from regret._base.types import Array, Json
from regret._readers import files, pickles
from regret._readers.layers import Standardize

_EPSILON = 1e-8  # As in VecNormalize and in Gymnasium's NormalizeObservation.


def read_statistics(given: object, *, trust_pickle: bool) -> Standardize | None:
    """The scaler in a file or a live `VecNormalize`; None if that scales rewards only."""
    if hasattr(given, "norm_obs"):
        return _from_vec_normalize(vars(given), "The VecNormalize wrapper")
    if not isinstance(given, str | os.PathLike):
        raise _not_statistics(f"An object of the type {type(given).__name__}")
    path = files.existing_file(given)
    if files.first_bytes(path).startswith(files.ZIP):
        with files.archive(path, path), np.load(path) as arrays:
            if not {"mean", "var"} <= arrays.keys():
                raise _not_statistics(path)
            return _scaler(
                arrays["mean"], arrays["var"], _EPSILON, arrays.get("clip", np.inf), path
            )
    with files.reading(path, "observation statistics"):
        saved = pickles.read_data(path.read_bytes(), path, lenient=trust_pickle)
        return _from_vec_normalize(getattr(saved, "fields", {}), path)


def sentence(scaler: Standardize) -> str:
    clipped = f" and clipped to ±{scaler.clip:g}" if np.isfinite(scaler.clip) else ""
    return f"Observations are standardised with fixed statistics{clipped}."


def _from_vec_normalize(fields: Json, name: object) -> Standardize | None:
    if "norm_obs" not in fields:
        raise _not_statistics(name)
    if not fields["norm_obs"]:
        return None
    moments = fields["obs_rms"]
    moments = moments.fields if isinstance(moments, pickles.Inert) else vars(moments)
    return _scaler(moments["mean"], moments["var"], fields["epsilon"], fields["clip_obs"], name)


def _scaler(mean: Array, variance: Array, epsilon: float, clip: float, name: object) -> Standardize:
    if mean.shape != variance.shape or not (
        np.isfinite([mean, variance]).all() and variance.min() >= 0
    ):
        raise InputError(
            f"{name} needs a finite mean and a variance of 0 or more, in the same shape. "
            "Save the statistics again."
        )
    return Standardize(np.array(mean), np.sqrt(variance + epsilon), clip)


def _not_statistics(name: object) -> InputError:
    return InputError(
        f"{name} holds no observation statistics. --obs-stats takes the file that "
        "VecNormalize.save wrote, or an .npz file with the arrays mean and var."
    )
