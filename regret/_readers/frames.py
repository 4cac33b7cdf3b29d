"""Prefilters that wrap the environment, to stack frames and to arrange entries."""

from collections.abc import Mapping
from functools import partial
from typing import SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from torch import nn

from regret._base.types import Array, Json, Shape
from regret._environments.entries import arranged, by_entry, layout_of
from regret._environments.returns import NEW_LIFE
from regret._environments.traits import Env
from regret._spaces.layout import Layout


def stacking(frame: Shape, wanted: Shape) -> tuple[int, int] | None:
    """How many frames, joined along which axis, give `wanted` in either channel order."""
    layouts = [(wanted, -1), (wanted, 0)]
    if len(wanted) == 3:
        channels_last = (*wanted[1:], wanted[0])
        layouts = [(channels_last, -1), *layouts[::-1], (channels_last, 0), (channels_last, 1)]
    for shape, axis in layouts:
        if frame and len(frame) == len(shape) and shape[axis] % frame[axis] == 0:
            count, joined = shape[axis] // frame[axis], list(frame)
            joined[axis] *= count
            if tuple(joined) == shape:
                return count, axis
    return None


class StackFrames(nn.Identity):
    """Joins as many recent observations as fill a shape, as VecFrameStack does.

    Args:
        blank: The frame before an episode's first; zeros by default.
    """

    def __init__(self, shape: Shape, blank: Array | None = None) -> None:
        super().__init__()
        self.shape, self.blank = shape, blank

    def wrap(self, env: Env) -> Env:
        count, axis = stacking(env.observation_space.shape or (), self.shape) or (1, 0)
        return (
            env
            if count == 1
            else _Stacked(env, _Stack(env.observation_space, count, axis, self.blank))
        )


class Arranged(nn.Identity):
    """Packs a dictionary as an agent's own was: its entries in its order, with its channel order.

    Args:
        frames: How many recent frames fill each entry, unless the environment stacks them.
        blanks: Each entry's frame before an episode's first; zeros by default.
    """

    def __init__(
        self, layout: Layout, frames: int = 1, blanks: Mapping[str, Array] | None = None
    ) -> None:
        super().__init__()
        self.layout, self.frames, self.blanks = layout, frames, dict(blanks or {})

    def wrap(self, env: Env) -> Env:
        shown, stacks = layout_of(env), {}
        wanted = {entry.name: entry.space.shape or () for entry in self.layout.entries}
        for entry in () if shown is None else shown.entries:
            have, want = entry.space.shape or (), wanted.get(entry.name, ())
            count, axis = stacking(have, want) or (0, 0)
            if have != want and count in (1, self.frames) and isinstance(entry.space, spaces.Box):
                blank = self.blanks.get(entry.name)
                stacks[entry.name] = _Stack(entry.space, count, axis, blank, want)
        if stacks:
            env = by_entry(env, partial(_Stacked, stacks=stacks))
        return arranged(env, self.layout)


def joined(frames: list[Array], axis: int, shape: Shape | None) -> Array:
    """One stack, with its channels put first if that gives it the shape."""
    stack = np.concatenate(frames, axis)
    return stack if shape in (None, stack.shape) else np.moveaxis(stack, -1, 0)


class _Stack:
    def __init__(
        self, space: object, count: int, axis: int, blank: Array | None, shape: Shape | None = None
    ) -> None:
        assert isinstance(space, spaces.Box)
        self.blank = np.zeros(space.shape, space.dtype) if blank is None else blank
        self.axis, self.shape, self.frames = axis, shape, [self.blank] * count
        low = joined([np.minimum(space.low, self.blank)] * count, axis, shape)
        high = joined([np.maximum(space.high, self.blank)] * count, axis, shape)
        self.space = spaces.Box(low, high, dtype=low.dtype.type)

    def after(self, frame: object, *, afresh: bool) -> Array:
        earlier = [self.blank] * len(self.frames) if afresh else self.frames
        self.frames = [*earlier[1:], np.array(frame)]
        return joined(self.frames, self.axis, self.shape)


class _Stacked(gym.Wrapper[object, object, object, object]):
    """With one stack for the whole observation, or one for each of some entries."""

    def __init__(self, env: Env, stacks: _Stack | dict[str, _Stack]) -> None:
        super().__init__(env)
        self.stacks, whole = stacks, env.observation_space
        if isinstance(stacks, _Stack):
            self.observation_space = stacks.space
        else:
            assert isinstance(whole, spaces.Dict)
            changed = {key: stack.space for key, stack in stacks.items()}
            self.observation_space = spaces.Dict(list({**whole.spaces, **changed}.items()))

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._shown(observation, afresh=True), info

    def step(self, action: object) -> tuple[object, SupportsFloat, bool, bool, Json]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return (
            self._shown(observation, afresh=NEW_LIFE in info),
            reward,
            terminated,
            truncated,
            info,
        )

    def _shown(self, seen: object, *, afresh: bool) -> object:
        if isinstance(self.stacks, _Stack):
            return self.stacks.after(seen, afresh=afresh)
        assert isinstance(seen, dict)
        return seen | {
            key: each.after(seen[key], afresh=afresh) for key, each in self.stacks.items()
        }
