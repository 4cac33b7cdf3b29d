"""The task's own returns, beneath wrappers that rescale rewards or end episodes at a lost life."""

import math
from dataclasses import dataclass
from typing import SupportsFloat

import gymnasium as gym
import numpy as np

from regret._base.types import Json
from regret._environments.traits import Env, layers, step_limit

Wrapper = gym.Wrapper[object, object, object, object]
Step = tuple[object, SupportsFloat, bool, bool, Json]

NEW_LIFE = "regret_new_life"
"""In a step's info: training began a new episode here, and so emptied its stack of frames."""


@dataclass(frozen=True)
class TrainingAids:
    """The wrappers that change returns only to ease learning, by their index in `inside_out`."""

    rescaling: tuple[int, ...] = ()
    one_life: int | None = None
    resumes: bool = False
    """Whether a reset after a lost life goes on with the game, as EpisodicLifeEnv's does."""

    def beneath(self, env: Env) -> Env:
        """The same observations and actions, with the rewards and the end of the task beneath."""
        if not self.rescaling and self.one_life is None:
            return env
        chain = inside_out(env)
        env = chain[0]
        for index, wrapper in enumerate(chain[1:], 1):
            assert isinstance(wrapper, gym.Wrapper)
            rewards, lives = index in self.rescaling, index == self.one_life
            wrapper.env = Tap(env) if rewards or lives else env
            if lives and hasattr(wrapper, "terminal_on_life_loss"):
                wrapper.terminal_on_life_loss = False  # Else it cuts that frame skip short.
            ends = lives and not self.resumes
            env = OwnReturns(wrapper, rewards=rewards, ends=ends) if rewards or ends else wrapper
        if self.one_life is None or not self.resumes:
            return env
        return WholeGame(env, chain[self.one_life])


def inside_out(env: Env) -> list[Env]:
    """The environment and then its wrappers, but for those that `beneath` puts in."""
    return [each for each in layers(env) if not isinstance(each, Inserted)][::-1]


class Inserted(Wrapper):
    """Stands between two wrappers, of which the outer may read the inner's attributes."""

    memoryless = True

    def __getattr__(self, name: str) -> object:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)


@dataclass
class Tally:
    """What an environment did during one step of a wrapper around it."""

    steps: int = 0
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False
    lost_life: bool = False
    was_reset: bool = False

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated


class Tap(Inserted):
    """Keeps a tally of the environment beneath it."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self.lives_left, self._tally = 0, Tally()

    def new_tally(self) -> Tally:
        self._tally = Tally()
        return self._tally

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        observation, info = self.env.reset(seed=seed, options=options)
        self._tally.was_reset, self.lives_left = True, self._lives_in(info)
        return observation, info

    def step(self, action: object) -> Step:
        _, reward, terminated, truncated, info = step = self.env.step(action)
        tally, before, self.lives_left = self._tally, self.lives_left, self._lives_in(info)
        tally.steps += 1
        tally.reward += float(np.asarray(reward).item())
        tally.terminated |= bool(terminated)
        tally.truncated |= bool(truncated)
        tally.lost_life |= self.lives_left < before
        return step

    def _lives_in(self, info: Json) -> int:
        game = getattr(self.unwrapped, "ale", self.unwrapped)
        lives = info.get("lives", getattr(game, "lives", 0))
        lives = lives() if callable(lives) else lives
        return int(lives) if isinstance(lives, int | np.integer) else 0


class OwnReturns(Inserted):
    """Around a wrapper that has a `Tap` beneath it: gives the tap's rewards, its ends, or both."""

    def __init__(self, wrapper: Wrapper, *, rewards: bool, ends: bool) -> None:
        super().__init__(wrapper)
        self._tap, self._rewards, self._ends = _tap_of(wrapper), rewards, ends

    def step(self, action: object) -> Step:
        own = self._tap.new_tally()
        observation, reward, terminated, truncated, info = self.env.step(action)
        if self._ends:
            terminated, truncated = own.terminated, own.truncated
        return observation, own.reward if self._rewards else reward, terminated, truncated, info


class WholeGame(Inserted):
    """Joins lives into a game by resetting after each, as training did. That may press FIRE."""

    memoryless = False

    def __init__(self, env: Env, one_life: Env) -> None:
        super().__init__(env)
        self._one_life, self._tap = one_life, _tap_of(one_life)
        self._as_built = {k: v for k, v in vars(one_life).items() if isinstance(v, int)}
        # A time limit outside that wrapper starts again with each life.
        self._limit, self._steps = step_limit(env) or math.inf, 0

    def reset(self, *, seed: int | None = None, options: Json | None = None) -> tuple[object, Json]:
        vars(self._one_life).update(self._as_built)  # Else it resumes a game that was cut short.
        self._steps = 0
        return self.env.reset(seed=seed, options=options)

    def step(self, action: object) -> Step:
        game = self._tap.new_tally()
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._steps += 1
        if (terminated or truncated) and game.lost_life and not game.ended:
            game = self._tap.new_tally()
            observation, info = self.env.reset()
            reward, info = float(reward) + game.reward, {**info, NEW_LIFE: True}
            terminated, truncated = game.terminated, game.truncated
        return observation, reward, terminated, truncated or self._steps >= self._limit, info


def _tap_of(wrapper: Env) -> Tap:
    assert isinstance(wrapper, gym.Wrapper)
    assert isinstance(wrapper.env, Tap)
    return wrapper.env
