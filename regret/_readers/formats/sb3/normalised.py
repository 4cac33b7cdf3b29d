"""Whether a model was trained on normalised observations, whose statistics it does not hold.

A model keeps its last observation twice, as `_last_obs` and `_last_original_obs`. That the two
differ proves nothing. Without a replay buffer the original is the first of the run, and is kept
behind any VecNormalize, even one that scales only rewards. With a replay buffer and no
VecNormalize it is the observation before the last. So the last one is held against real ones.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from gymnasium import spaces
from scipy.special import ndtr

from regret._base.errors import InputError
from regret._base.types import Array, Flags, Floats, Json
from regret._environments.stepping import Stepper
from regret._readers import pickles
from regret._readers.request import Request, Space

KEPT = {"_last_obs", "_last_original_obs"}
_STEPS, _STARTS = 768, 32
_FAR = 3  # Widths of the range that random play covers.
_JUMP = 4  # Times the largest change in one step of random play.
_UNLIKELY = 0.1
_MOST_ENTRIES = 12  # Beyond this there are more products of entries than observations can fix.


class _Play(NamedTuple):
    seen: Floats
    starts: Floats
    largest_change: Floats
    """Of each entry, in one step."""


def check(settings: Json, seen: Space, request: Request, label: str, near: list[Path]) -> None:
    """Refuse a model that lacks its statistics. A file `near` it may hold them."""
    verdict = _was_normalised(settings, seen, request)
    if verdict or (verdict is None and near):
        hint = f", which may be {near[0]}" if near else ""
        raise InputError(
            f"{label} seems to have been trained behind VecNormalize, whose statistics it does not "
            f"hold, and without them it is another agent. Pass that file as --obs-stats{hint}. If "
            "observations were not normalised, pass --obs-stats none."
        )


def _was_normalised(kept: Json, seen: Space, request: Request) -> bool | None:
    """None where nothing shows that it was, and nothing that it was not."""
    replays = "buffer_size" in kept
    if not kept.keys() >= KEPT:
        return True  # The names are private, and a library that changed them must not pass.
    if kept["_last_original_obs"] is None:
        return None if kept["_last_obs"] is None else False
    if kept["_last_obs"] is None:
        return None if replays else True
    last, original = _rows(kept["_last_obs"]), _rows(kept["_last_original_obs"])
    if last.dtype.kind != "f" or np.array_equal(last, original):
        return False
    if original.dtype.kind != "f" or _leaves_bounds(last, original, seen):
        return True
    play = _random_play(request, last.shape[1]) if last.shape[1] == original.shape[1] else None
    if play is not None and _is_familiar(original, play.seen):
        if replays and _jumps(last, original, play):
            return True
        if (raw := _looks_raw(last, original, play.seen)) is not None:
            return not raw
    return None if replays else True


def saved_with(kept: Json, near: list[Path]) -> Path | None:
    """The VecNormalize file near a zip whose last observation is the zip's."""
    for path in near if kept.get("_last_obs") is not None else ():
        try:
            fields = vars(pickles.read_data(path.read_bytes(), path, lenient=True))["fields"]
            if np.allclose(_normalised(fields), _rows(kept["_last_obs"]), atol=1e-4):
                return path
        except (InputError, AttributeError, KeyError, TypeError, ValueError):
            continue  # It is another model's, or no such file at all.
    return None


def files_near(model: Path) -> list[Path]:
    near = sorted(model.parent.glob("*.pkl"))
    return [path for path in near if "norm" in path.name.lower() and path.stat().st_size < 2**28]


def _normalised(fields: Json) -> Array:
    def scaled(observation: Array, moments: pickles.Inert | None) -> Array:
        if moments is None:
            return observation
        mean, variance, clip = moments.fields["mean"], moments.fields["var"], fields["clip_obs"]
        return np.asarray((observation - mean) / np.sqrt(variance + fields["epsilon"])).clip(
            -clip, clip
        )

    last, moments = fields["old_obs"], fields["obs_rms"] if fields["norm_obs"] else None
    if isinstance(last, dict):
        return _rows({key: scaled(part, (moments or {}).get(key)) for key, part in last.items()})
    return _rows(scaled(last, moments))


def _rows(observations: object) -> Array:
    """One row for each of the model's environments."""
    entries = observations.values() if isinstance(observations, dict) else [observations]
    return np.concatenate([np.reshape(each, (len(each), -1)) for each in map(np.array, entries)], 1)


def _leaves_bounds(last: Array, original: Array, seen: Space) -> bool:
    box = spaces.flatten_space(seen)
    if not (isinstance(box, spaces.Box) and box.shape == last.shape[1:] == original.shape[1:]):
        return False
    # A stack of frames is padded with zeros, whatever the bounds.
    left = [(abs(x - x.clip(box.low, box.high)) > 1e-6) & (x != 0) for x in (last, original)]
    return bool(left[0].any() and not left[1].any())


def _random_play(request: Request, entries: int) -> _Play | None:
    shown = request.spaces[0]
    if request.make_env is None or shown is None or spaces.flatdim(shown) != entries:
        return None
    with request.make_env() as env:
        stepper, rng = Stepper(env, "The environment"), np.random.default_rng(0)
        starts = [stepper.reset(seed) for seed in range(_STARTS)]
        seen, largest = [*starts], np.zeros(entries)
        while len(seen) < _STEPS:
            observation, _, *ends = stepper.step(stepper.actions.random(rng, stepper.mask))
            largest = np.maximum(largest, abs(observation - seen[-1].astype(float)).ravel())
            seen.append(stepper.reset(len(seen)) if any(ends) else observation)
    return _Play(_rows(seen).astype(float), _rows(starts).astype(float), largest)


def _near(observations: Array, real: Floats, widths: float) -> Flags:
    """Which entries lie within so many widths of the range that real ones cover."""
    margin = widths * np.ptp(real, axis=0)
    return np.asarray(
        (observations >= real.min(0) - margin) & (observations <= real.max(0) + margin)
    )


def _is_familiar(original: Array, real: Floats) -> bool:
    """Else this is another environment, or a shifted one, and says nothing."""
    return bool(_near(original, real, 1).mean() > 0.5)


def _jumps(last: Array, original: Array, play: _Play) -> bool:
    """Whether the last observation is neither a step on from the original nor a new start."""
    moving = play.largest_change > 0
    jumped = (abs(last - original) > _JUMP * play.largest_change)[:, moving]
    restarted = _near(last, play.starts, 1)[:, moving].all(1)
    return bool(moving.sum() > 1 and (jumped.mean(1) * ~restarted).mean() >= 0.5)


def _looks_raw(last: Array, original: Array, real: Floats) -> bool | None:
    """None where normalised and raw observations would look alike."""
    width = np.ptp(real, axis=0)
    if (~_near(last, real, _FAR) & _near(original, real, 1) & (width > 0)).any():
        return False
    if (obeys := _obeys_constraints(last, original, real)) is not None:
        return obeys
    inside = ndtr(real.max(0) + width / 4) - ndtr(real.min(0) - width / 4)  # If standard normal.
    by_chance = np.prod(inside) ** len(last)
    return True if _near(last, real, 1 / 4).all() and by_chance < _UNLIKELY else None


def _obeys_constraints(last: Array, original: Array, real: Floats) -> bool | None:
    """Those of the second degree that real observations obey, as cos² + sin² = 1 or x² = x."""
    varying = real.std(0) > 0
    if not 0 < varying.sum() <= _MOST_ENTRIES:
        return None

    def products(rows: Array) -> Floats:
        scaled = (rows - real.mean(0))[:, varying] / real.std(0)[varying]
        terms = np.column_stack([np.ones(len(rows)), scaled])
        first, second = np.triu_indices(terms.shape[1])
        return np.asarray(terms[:, first] * terms[:, second])

    _, sizes, directions = np.linalg.svd(products(real), full_matrices=False)
    constraints = directions[sizes < 1e-6 * sizes[0]].T
    if not constraints.size or np.abs(products(original) @ constraints).max() > 1e-3:
        return None
    whole = np.array_equal(last[:, varying], last[:, varying].round())
    # Random play may have missed some states of a grid, which break its chance constraints.
    return bool(whole or np.abs(products(last) @ constraints).max() < 1e-3)
