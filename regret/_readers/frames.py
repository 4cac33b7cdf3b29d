"""Prefilters that need the environment itself: frame stacking and Atari preprocessing."""

import importlib

import ale_py
import gymnasium as gym
import numpy as np
from gymnasium import spaces
from torch import nn

from regret._base.errors import InputError
from regret._base.types import Array, Floats, Json, Shape
from regret._environments.traits import Env

_ATARI_SCREEN = 84
_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)


def stacking(frame: Shape, wanted: Shape) -> tuple[int, int] | None:
    """How many frames, joined along which axis, give `wanted` in either channel order."""
    layouts = [(wanted, -1)]
    if len(wanted) == 3:
        layouts = [((*wanted[1:], wanted[0]), -1), (wanted, 0), *layouts]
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
        return env if count == 1 else _Stacked(env, count, axis, self.blank)


class _Stacked(gym.ObservationWrapper[Array, object, Array]):
    def __init__(self, env: Env, count: int, axis: int, blank: Array | None) -> None:
        super().__init__(env)
        space = env.observation_space
        assert isinstance(space, spaces.Box)
        self.blank = np.zeros(space.shape, space.dtype) if blank is None else blank
        self.axis, self.frames = axis, [self.blank] * count
        low = np.concatenate([np.minimum(space.low, self.blank)] * count, axis)
        high = np.concatenate([np.maximum(space.high, self.blank)] * count, axis)
        self.observation_space = spaces.Box(low, high, dtype=low.dtype.type)

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[Array, Json]:
        self.frames = [self.blank] * len(self.frames)
        return super().reset(seed=seed, options=options)

    def observation(self, observation: Array) -> Array:
        self.frames = [*self.frames[1:], np.array(observation)]
        return np.concatenate(self.frames, self.axis)


class AtariFrames(nn.Identity):
    """What AtariWrapper shows an agent. Rewards stay unclipped, and an episode is a whole game."""

    def wrap(self, env: Env) -> Env:
        game = env.unwrapped
        if not is_raw_atari(env.observation_space) or not isinstance(game, ale_py.AtariEnv):
            return env
        if game._frameskip != 1:
            raise InputError(
                "The agent skips frames itself, but so does the environment. Use a NoFrameskip-v4 "
                "id, or --train-arg frameskip=1."
            )
        atari = importlib.import_module("stable_baselines3.common.atari_wrappers")
        env = atari.MaxAndSkipEnv(atari.NoopResetEnv(env))
        return _Shrunk(atari.FireResetEnv(env) if "FIRE" in game.get_action_meanings() else env)


def is_raw_atari(space: spaces.Space[object]) -> bool:
    return (space.shape or ())[1:] == (160, 3)


class _Shrunk(gym.ObservationWrapper[Array, object, Array]):
    """Grey 84×84 frames by area averaging, as OpenCV makes them but without needing it."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.rows, self.columns = map(_area_weights, (env.observation_space.shape or ())[:2])
        self.observation_space = spaces.Box(0, 255, (_ATARI_SCREEN, _ATARI_SCREEN, 1), np.uint8)

    def observation(self, observation: Array) -> Array:
        small = self.rows @ np.rint(observation @ _LUMA) @ self.columns.T
        return np.asarray(np.rint(small).clip(0, 255), dtype=np.uint8)[..., None]


def _area_weights(size: int) -> Floats:
    """The share that each of `size` pixels has in each pixel of the small screen."""
    edges, pixels = np.linspace(0, size, _ATARI_SCREEN + 1)[:, None], np.arange(size)
    overlap = (np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)).clip(min=0)
    return np.asarray(overlap * _ATARI_SCREEN / size, dtype=np.float32)
