"""What stands between the environment and a Stable-Baselines3 network."""

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._base.errors import InputError
from regret._readers import atari, frames, statistics
from regret._readers.formats.sb3.archive import library
from regret._readers.formats.sb3.wrappers import ATARI, AsTrained, Wrapper, divided
from regret._readers.layers import ChannelsFirst, FixedScaler, OneHot, PerEntry, UnitPixels
from regret._readers.policy import Policy
from regret._readers.request import Space
from regret._spaces.layout import Layout

if TYPE_CHECKING:
    from stable_baselines3.common.policies import BasePolicy


@dataclass(frozen=True)
class Training:
    """What is known to have stood around the environment in training."""

    scaler: statistics.Statistics | None
    frames: int = 1
    wrappers: tuple[Wrapper, ...] = ()
    transposed: bool = False
    """Whether pictures had their channels put first, before any normalising."""


def restore(
    policy: Policy, network: "BasePolicy", training: Training, shown: Space | None
) -> nn.Module:
    """Give the policy its prefilters and scaler, and return the part that SB3's policy lacks."""
    seen = network.observation_space
    layout = layout_for(seen)
    shape = (seen.shape or ()) if layout is None else (layout.size,)
    skipping = next((each for each in training.wrappers if each.name == ATARI), None)
    raw = shown is not None and atari.is_raw(shown)
    if skipping is None and raw and is_image(seen) and shape[1:] == (84, 84):
        skipping = Wrapper(ATARI)
    if skipping is not None:
        policy.prefilters.append(screens := atari.AtariFrames(**skipping.arguments))
        policy.preprocessing.append(screens.sentence())
    if own := divided(training.wrappers)[1]:
        size = math.prod(shape)
        policy.prefilters.append(AsTrained(own, (size, size // training.frames)))
        policy.preprocessing += [f"Observations pass through {each.name}." for each in own]
    if layout is not None:
        return _restore_entries(policy, layout, training, scales=network.normalize_images)
    if isinstance(training.scaler, dict):
        raise _other_statistics(policy, f"are of the entries {', '.join(training.scaler)}", shape)
    stacked = training.frames > 1 or skipping is not None or _looks_stacked(shown, seen)
    outer = _stack_and_scale(policy, seen, training.scaler, stacked=stacked)
    if training.transposed and not is_image(seen):  # VecNormalize has made it an array of floats.
        outer = nn.Sequential(ChannelsFirst(shape), outer)
    policy.scaler = nn.Sequential(outer, *_own_steps(policy, seen, scales=network.normalize_images))
    policy.stand_in = partial(_stand_in, seen)
    return outer


def layout_for(seen: Space) -> Layout | None:
    """How regret packs what the policy observes, unless that is one array or one index."""
    return None if isinstance(seen, spaces.Box | spaces.Discrete) else Layout.of(seen)


def is_image(space: Space) -> bool:
    return bool(library("stable_baselines3.common.preprocessing").is_image_space(space))


def _restore_entries(
    policy: Policy, layout: Layout, training: Training, *, scales: bool
) -> nn.Module:
    scalers, outer = training.scaler or {}, nn.Sequential()
    if isinstance(scalers, FixedScaler):
        raise _other_statistics(policy, "are of one array", layout.outline)
    if isinstance(layout.space, spaces.Dict):
        # Where frames were standardised and then stacked, SB3's zero padding is a mean frame.
        blanks = {
            entry.name: scalers[entry.name].mean.numpy().copy()
            for entry in layout.entries
            if entry.name in scalers and scalers[entry.name].mean.numel() < entry.stop - entry.start
        }
        policy.prefilters.append(frames.Arranged(layout, training.frames, blanks))
        policy.preprocessing.append(f"It observes the entries {layout.outline}.")
    if scalers:
        outer.append(statistics.per_entry(scalers, layout, training.frames))
        policy.preprocessing.append(statistics.sentence(scalers))
    policy.scaler = nn.Sequential(outer)
    if images := [entry.name for entry in layout.entries if scales and is_image(entry.space)]:
        policy.scaler.append(PerEntry(layout, {name: UnitPixels() for name in images}))
        policy.preprocessing.append("Pixels are divided by 255.")
    policy.stand_in = partial(_stand_in, layout.box)
    return outer


def _other_statistics(policy: Policy, are: str, seen: object) -> InputError:
    return InputError(
        f"The statistics {are} but {policy.label} observes {seen}. Pass this agent's own as "
        "--obs-stats."
    )


def _stack_and_scale(
    policy: Policy, seen: Space, scaler: FixedScaler | None, *, stacked: bool
) -> nn.Module:
    """Add frame stacking to the policy, and return the scaler for stacked observations."""
    blank, shape = None, seen.shape or ()
    if scaler is not None:
        count, axis = frames.stacking(tuple(scaler.mean.shape), shape) or (0, 0)
        if count == 0 or (count > 1 and not stacked):
            raise _other_statistics(policy, f"have the shape {tuple(scaler.mean.shape)}", shape)
        if count > 1:
            # Frames were standardised and then stacked, so SB3's zero padding is a mean frame.
            blank = scaler.mean.numpy().copy()
            mean, std = (torch.cat([part] * count, axis) for part in (scaler.mean, scaler.std))
            scaler = FixedScaler(mean, std, scaler.clip)
        policy.preprocessing.append(statistics.sentence(scaler))
    if stacked:
        policy.prefilters.append(frames.StackFrames(shape, blank))
        policy.preprocessing.append(
            f"Recent frames are stacked as needed to fill the shape {shape}."
        )
    return nn.Identity() if scaler is None else scaler


def _looks_stacked(shown: Space | None, seen: Space) -> bool:
    """A zip does not record stacking, but an image's depth or a vector's bounds show it."""
    if not (isinstance(shown, spaces.Box) and isinstance(seen, spaces.Box)):
        return shown is None and is_image(seen)
    count, axis = frames.stacking(shown.shape, seen.shape) or (1, 0)
    if count == 1 or is_image(seen):
        return count > 1
    ends = [np.repeat(end, count, axis) for end in (shown.low, shown.high)]
    return np.array_equal(ends, [seen.low, seen.high])


def _own_steps(policy: Policy, seen: Space, *, scales: bool) -> list[nn.Module]:
    """What SB3's policies do before the features extractor."""
    if isinstance(seen, spaces.Discrete):
        policy.preprocessing.append(f"States are one-hot encoded, {seen.n} wide.")
        return [OneHot(int(seen.n))]
    if not (isinstance(seen, spaces.Box) and is_image(seen)):
        return []
    policy.preprocessing.append(
        f"Images are given the shape {seen.shape}, from either channel order."
    )
    if not scales:
        return [ChannelsFirst(seen.shape)]
    policy.preprocessing.append("Pixels are divided by 255.")
    return [ChannelsFirst(seen.shape), UnitPixels()]


def _stand_in(seen: Space, count: int) -> Tensor:
    if isinstance(seen, spaces.Discrete):
        return torch.randint(int(seen.n), (count,)).float()
    assert isinstance(seen, spaces.Box)
    low, high = (torch.tensor(end).float().clamp(-255, 255) for end in (seen.low, seen.high))
    return low + torch.rand(count, *seen.shape) * (high - low)
