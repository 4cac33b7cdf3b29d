"""Observation statistics: VecNormalize's, a NumPy file's, or those saved beside weights."""

import os
import re
from collections.abc import Iterator, Mapping

import numpy as np
from torch import Tensor

from regret._base.errors import InputError
from regret._base.types import Array, Json
from regret._readers import files, frames, pickles
from regret._readers.layers import FixedScaler, PerEntry
from regret._spaces.layout import Layout

Statistics = FixedScaler | dict[str, FixedScaler]
"""For the whole observation, or for each of some entries."""

Numbers = Tensor | Array | float

_EPSILON = 1e-8  # As in VecNormalize and in Gymnasium's NormalizeObservation.
_MEAN = re.compile(r"(.*?)(mean|mu)")
_NOT_OBSERVATIONS = re.compile(r"(^|[._])(ret|rew|adv|act(?!or)|optim|loss)", re.IGNORECASE)
_NOT_THE_ACTORS = re.compile(
    r"critic|privileged|(^|[._])(val|central|disc|target|teacher|(amp|qf?\d?|vf?)[._])",
    re.IGNORECASE,
)
_OBSERVATIONS = re.compile(
    r"(^|[._])(ob|state(?!_dict)|input)|normali[sz]|scaler|rms", re.IGNORECASE
)


def read_statistics(given: object, *, trust_pickle: bool) -> Statistics | None:
    """Those in a file or a live `VecNormalize`; None if that scales rewards only, or for "none"."""
    if isinstance(given, str) and given == "none":
        return None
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


def beside_weights(checkpoint: object, used: Mapping[str, object]) -> dict[str, FixedScaler]:
    """The actor's observation statistics in a checkpoint, by name.

    Those in `used`, the network's own state, are left out, as are their copies in other networks.
    """
    taken, copies = {id(value) for value in used.values()}, tuple(f".{name}" for name in used)
    values = {
        name: value
        for name, value in _numbers(checkpoint)
        if id(value) not in taken and not name.endswith(copies)
    }
    found = {}
    for name in values:
        stem = match[1] if (match := _MEAN.fullmatch(name)) else ""
        if not _OBSERVATIONS.search(stem) or _NOT_OBSERVATIONS.search(stem):
            continue
        if _NOT_THE_ACTORS.search(re.sub(r"(?i)actor_?critic", "", stem)):
            continue
        spread = next(
            (stem + end for end in ("var", "variance", "std") if stem + end in values), ""
        )
        if spread:
            mean, size = (np.asarray(values[key], np.float64) for key in (name, spread))
            clip = next(
                (values[key] for key in (stem + "clip", "clip_obs") if key in values), np.inf
            )
            variance, epsilon = (
                (size**2, _EPSILON**2) if spread.endswith("std") else (size, _EPSILON)
            )
            found[stem.rstrip("._")] = _scaler(mean, variance, epsilon, float(clip), name)
    actors = {name: each for name, each in found.items() if re.search("actor|policy", name)}
    return actors or found


def per_entry(statistics: Mapping[str, FixedScaler], layout: Layout, count: int = 1) -> PerEntry:
    """The scaler for packed observations, in which an entry may be a stack of `count` frames."""
    scalers = {}
    for entry in layout.entries:
        if (scaler := statistics.get(entry.name)) is None:
            continue
        frame, shape = tuple(scaler.mean.shape), entry.space.shape or ()
        repeats, axis = frames.stacking(frame, shape) or (0, 0)
        if repeats not in (1, count):
            raise InputError(
                f"The statistics of {entry.name} have the shape {frame}, but that entry has "
                f"{shape}. Pass this agent's own as --obs-stats."
            )
        both = ([part.numpy()] * repeats for part in (scaler.mean, scaler.std))
        mean, std = (frames.joined(parts, axis, shape).ravel() for parts in both)
        scalers[entry.name] = FixedScaler(mean, std, scaler.clip)
    if statistics.keys() - scalers.keys():
        raise InputError(
            f"The statistics are of the entries {', '.join(statistics)}, but the observations have "
            f"{layout.outline}. Pass this agent's own as --obs-stats."
        )
    return PerEntry(layout, scalers)


def sentence(statistics: Statistics) -> str:
    if isinstance(statistics, FixedScaler):
        what, clip = "Observations", statistics.clip
    else:
        what = f"The entries {', '.join(statistics)}"
        clip = max(scaler.clip for scaler in statistics.values())
    clipped = f" and clipped to ±{clip:g}" if np.isfinite(clip) else ""
    return f"{what} are standardised with fixed statistics{clipped}."


def _numbers(saved: object, path: str = "", depth: int = 4) -> Iterator[tuple[str, Numbers]]:
    """Every number and array in nested containers, by dotted name."""
    if isinstance(saved, Tensor | np.ndarray | float | int):
        yield path[1:], saved
    elif depth and (
        parts := saved if isinstance(saved, Mapping) else getattr(saved, "__dict__", {})
    ):
        for key, part in parts.items():
            yield from _numbers(part, f"{path}.{key}", depth - 1)
    elif depth and isinstance(saved, list | tuple):
        for part in saved[:8]:
            yield from _numbers(part, path, depth - 1)


def _from_vec_normalize(fields: Json, name: object) -> Statistics | None:
    if "norm_obs" not in fields:
        raise _not_statistics(name)
    if not fields["norm_obs"]:
        return None

    def scaler(running: object) -> FixedScaler:
        kept = running.fields if isinstance(running, pickles.Inert) else vars(running)
        return _scaler(kept["mean"], kept["var"], fields["epsilon"], fields["clip_obs"], name)

    if isinstance(moments := fields["obs_rms"], Mapping):
        return {key: scaler(each) for key, each in moments.items()} or None
    return scaler(moments)


def _scaler(mean: Array, variance: Array, epsilon: float, clip: float, name: object) -> FixedScaler:
    if mean.shape != variance.shape or not (
        np.isfinite([mean, variance]).all() and variance.min() >= 0
    ):
        raise InputError(
            f"{name} needs a finite mean and a variance of 0 or more, in the same shape. "
            "Save the statistics again."
        )
    return FixedScaler(np.array(mean), np.sqrt(variance + epsilon), clip)


def _not_statistics(name: object) -> InputError:
    return InputError(
        f"{name} holds no observation statistics. --obs-stats takes the file that "
        "VecNormalize.save wrote, or an .npz file with the arrays mean and var."
    )
