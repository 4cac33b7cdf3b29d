"""What the RL Zoo's own wrappers do, without its package and leaving the environment as it was."""

from collections.abc import Callable
from typing import SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium import spaces, wrappers

from regret._base.types import Array, Json
from regret._environments.traits import Env, step_limit
from regret._spaces.layout import Space

Observation = Array | dict[str, Array]
Step = tuple[Observation, SupportsFloat, bool, bool, Json]

_ENTRY = "observation"  # Of a goal environment's dictionary.
_VELOCITIES = {
    "CartPole": [1, 3],
    "MountainCar": [1],
    "MountainCarContinuous": [1],
    "Pendulum": [2],
    "LunarLander": [2, 3, 5],
    "LunarLanderContinuous": [2, 3, 5],
}


class _Wrapper(gym.Wrapper[Observation, Array, Observation, Array]):
    def begin(self) -> None:
        """Forget the last episode."""

    def shown(self, observation: Observation) -> Observation:
        return observation

    def reset(
        self, *, seed: int | None = None, options: Json | None = None
    ) -> tuple[Observation, Json]:
        self.begin()
        observation, info = self.env.reset(seed=seed, options=options)
        return self.shown(observation), info

    def step(self, action: Array) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self.shown(observation), reward, terminated, truncated, info


class _Extending(_Wrapper):
    """Makes a longer vector of a `Box`, or of a goal environment's "observation"."""

    def __init__(self, env: Env, bounds: Callable[[spaces.Box], tuple[Array, Array]]) -> None:
        super().__init__(env)
        whole = env.observation_space
        box = whole[_ENTRY] if isinstance(whole, spaces.Dict) else whole
        if not (isinstance(box, spaces.Box) and len(box.shape) == 1):
            raise TypeError(f"it takes a vector, not {box}")
        self.dtype, self.width = box.low.dtype, box.shape[0]
        low, high = (end.astype(self.dtype) for end in bounds(box))
        longer: Space = spaces.Box(low, high, dtype=self.dtype.type)
        if isinstance(whole, spaces.Dict):
            longer = spaces.Dict(list({**whole.spaces, _ENTRY: longer}.items()))
        self.observation_space = longer

    def extended(self, vector: Array) -> Array:
        raise NotImplementedError

    def shown(self, observation: Observation) -> Observation:
        if isinstance(observation, dict):
            return {**observation, _ENTRY: self.extended(observation[_ENTRY])}
        return self.extended(observation)


class TimeFeature(_Extending):
    """Appends the share of the episode's steps that are left."""

    def __init__(self, env: Env, max_steps: int = 1000, test_mode: bool = False) -> None:
        super().__init__(env, lambda box: (np.append(box.low, 0), np.append(box.high, 1)))
        self.limit, self.frozen, self.steps = step_limit(env) or max_steps, test_mode, -1

    def begin(self) -> None:
        self.steps = -1

    def extended(self, vector: Array) -> Array:
        self.steps += 1
        left = 1 if self.frozen else 1 - self.steps / self.limit
        return np.append(vector, left).astype(self.dtype)


class History(_Extending):
    """The last few observations, then the last few actions; zeros before the episode began."""

    def __init__(self, env: Env, horizon: int = 2) -> None:
        acted = env.action_space
        if not isinstance(acted, spaces.Box):
            raise TypeError(f"it takes Box actions, not {acted}")

        def joined(seen: Array, done: Array) -> Array:
            return np.concatenate([np.tile(seen, horizon), np.tile(done, horizon)])

        super().__init__(
            env, lambda box: (joined(box.low, acted.low), joined(box.high, acted.high))
        )
        self.horizon, self.action_width = horizon, acted.low.size
        self.begin()

    def begin(self) -> None:
        self.seen: list[Array] = [np.zeros(self.width)] * self.horizon
        self.done: list[Array] = [np.zeros(self.action_width)] * self.horizon

    def step(self, action: Array) -> Step:
        self.done = [*self.done[1:], np.array(action)]
        return super().step(action)

    def extended(self, vector: Array) -> Array:
        self.seen = [*self.seen[1:], np.array(vector)]
        return np.concatenate([*self.seen, *self.done]).astype(self.dtype)


class EndOnSuccess(_Wrapper):
    """Truncates after so many successes in a row."""

    def __init__(self, env: Env, reward_offset: float = 0.0, n_successes: int = 1) -> None:
        super().__init__(env)
        self.offset, self.needed, self.successes = reward_offset, n_successes, 0

    def begin(self) -> None:
        self.successes = 0

    def step(self, action: Array) -> Step:
        observation, reward, terminated, truncated, info = self.env.step(action)
        self.successes = self.successes + 1 if info.get("is_success", False) else 0
        truncated = truncated or self.successes >= self.needed
        return observation, float(reward) + self.offset, terminated, truncated, info


class FrameSkip(_Wrapper):
    def __init__(self, env: Env, skip: int = 4) -> None:
        super().__init__(env)
        self.skip = skip

    def step(self, action: Array) -> Step:
        total = 0.0
        for _ in range(self.skip):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info


class ActionSmoothing(_Wrapper):
    """Acts with a moving average of the actions."""

    def __init__(self, env: Env, smoothing_coef: float = 0.0) -> None:
        super().__init__(env)
        self.kept = smoothing_coef
        self.begin()

    def begin(self) -> None:
        self.action: Array = np.zeros((), np.float32)

    def step(self, action: Array) -> Step:
        self.action = self.kept * self.action + (1 - self.kept) * action
        return self.env.step(self.action)


class Zeroed(_Wrapper):
    """Shows zero in some entries."""

    memoryless = True

    def __init__(self, env: Env, entries: list[int]) -> None:
        super().__init__(env)
        self.entries = entries

    def shown(self, observation: Observation) -> Observation:
        shown = np.array(observation)
        shown[self.entries] = 0
        return shown


class NoVelocities(Zeroed):
    def __init__(self, env: Env) -> None:
        spec = env.unwrapped.spec
        if spec is None or spec.name not in _VELOCITIES:
            raise TypeError(f"it knows the velocities of {', '.join(_VELOCITIES)} only")
        super().__init__(env, _VELOCITIES[spec.name])


def flat_with_mission(env: Env, *, commas: bool = True, **arguments: int) -> Env:
    """Minigrid's FlatObsWrapper, on an environment that shows only its image by now.

    Args:
        commas: False for gym-minigrid 1.0, which had no code for one and repeated the last letter.
    """
    from minigrid.minigrid_env import MiniGridEnv  # It takes a third of a second.
    from minigrid.wrappers import FlatObsWrapper

    game, image = env.unwrapped, env.observation_space
    if not isinstance(game, MiniGridEnv):
        raise TypeError("it takes a Minigrid environment")
    if not isinstance(image, spaces.Dict):
        env = wrappers.TransformObservation(
            env, lambda seen: {"image": seen, "mission": game.mission}, spaces.Dict(image=image)
        )
    flat = FlatObsWrapper(env, **arguments)
    length, codes = flat.maxStrLen, flat.numCharCodes

    def without_commas(seen: Array) -> Array:
        letters = seen[-length * codes :].reshape(length, codes)
        letters = letters[np.arange(length) - letters[:, -1].astype(int), :-1]
        return np.concatenate([seen[: -length * codes], letters.ravel()])

    shorter = spaces.Box(0, 255, (spaces.flatdim(flat.observation_space) - length,), np.float32)
    shown: Env = flat if commas else wrappers.TransformObservation(flat, without_commas, shorter)
    return shown
