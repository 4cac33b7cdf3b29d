"""What Stable-Baselines3's AtariWrapper shows an agent, with the game's own rewards and end."""

import importlib

import ale_py
import gymnasium as gym
import numpy as np
from gymnasium import spaces
from torch import nn

from regret._base.errors import InputError
from regret._base.types import Array, Floats
from regret._environments.returns import Tap, WholeGame
from regret._environments.traits import Env

_LUMA = np.array([0.299, 0.587, 0.114], dtype=np.float32)


class AtariFrames(nn.Identity):
    """A prefilter that takes AtariWrapper's arguments."""

    def __init__(
        self,
        noop_max: int = 30,
        frame_skip: int = 4,
        screen_size: int = 84,
        terminal_on_life_loss: bool = True,
        action_repeat_probability: float = 0.0,
        **_: object,
    ) -> None:
        super().__init__()
        self.noops, self.skip, self.side = noop_max, frame_skip, screen_size
        self.by_life, self.sticky = terminal_on_life_loss, action_repeat_probability

    def sentence(self) -> str:
        return (
            f"Atari screens get up to {self.noops} no-ops at the start and a frame skip of "
            f"{self.skip}, and become grey {self.side}×{self.side} frames."
        )

    def wrap(self, env: Env) -> Env:
        game = env.unwrapped
        if not is_raw(env.observation_space) or not isinstance(game, ale_py.AtariEnv):
            return env
        if game._frameskip != 1 and self.skip > 1:
            raise InputError(
                "The agent skips frames itself, but so does the environment. Use a NoFrameskip-v4 "
                "id, or --train-arg frameskip=1."
            )
        atari = importlib.import_module("stable_baselines3.common.atari_wrappers")
        env = atari.StickyActionEnv(env, self.sticky) if self.sticky else env
        env = atari.NoopResetEnv(env, self.noops) if self.noops else env
        env = atari.MaxAndSkipEnv(env, self.skip) if self.skip > 1 else env
        env = one_life = atari.EpisodicLifeEnv(Tap(env)) if self.by_life else env
        env = atari.FireResetEnv(env) if "FIRE" in game.get_action_meanings() else env
        return _Shrunk(WholeGame(env, one_life) if self.by_life else env, self.side)


def is_raw(space: spaces.Space[object]) -> bool:
    return (space.shape or ())[1:] == (160, 3)


class _Shrunk(gym.ObservationWrapper[Array, object, Array]):
    """Small grey frames by area averaging, as OpenCV makes them but without needing it."""

    def __init__(self, env: Env, side: int) -> None:
        super().__init__(env)
        sizes = (env.observation_space.shape or ())[:2]
        self.rows, self.columns = (_area_weights(size, side) for size in sizes)
        self.observation_space = spaces.Box(0, 255, (side, side, 1), np.uint8)

    def observation(self, observation: Array) -> Array:
        small = self.rows @ np.rint(observation @ _LUMA) @ self.columns.T
        return np.asarray(np.rint(small).clip(0, 255), dtype=np.uint8)[..., None]


def _area_weights(size: int, side: int) -> Floats:
    """The share that each of `size` pixels has in each pixel of the small screen."""
    edges, pixels = np.linspace(0, size, side + 1)[:, None], np.arange(size)
    overlap = (np.minimum(edges[1:], pixels + 1) - np.maximum(edges[:-1], pixels)).clip(min=0)
    return np.asarray(overlap * side / size, dtype=np.float32)
