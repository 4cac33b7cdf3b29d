"""Stepping one environment safely: copied observations, legal actions, finite numbers."""

import math

import numpy as np

from regret._base.errors import RunError
from regret._base.types import Array, Flags
from regret._environments.masks import MaskReader
from regret._environments.traits import Env, step_limit
from regret._spaces.actions import actions_of

MAX_STEPS = 200_000
"""An episode this long, in an environment with no step limit, is taken never to end."""


def endless(label: str) -> str:
    return (
        f"An episode of {label} did not end within {MAX_STEPS:,} steps. Give it a step limit: "
        "--train-arg max_episode_steps=N (and --test-arg), or gymnasium.wrappers.TimeLimit."
    )


def effective_horizon(discount: float) -> float:
    """The step past which discounted rewards weigh less than 1e-10."""
    return math.inf if discount == 1 else math.ceil(math.log(1e-10) / math.log(discount))


class Stepper:
    """One environment. It takes actions as `Actions` draws them.

    Args:
        limit: Truncate here. Left out, an episode that never ends is an error.
    """

    def __init__(self, env: Env, label: str, limit: float | None = None) -> None:
        self.env, self.label, self.seed, self.steps = env, label, 0, 0
        self.limit = math.inf if limit is None else limit
        self._give_up = MAX_STEPS if limit is None and step_limit(env) is None else math.inf
        self.actions = actions_of(env.action_space, label)
        self._masks = MaskReader(env, self.actions, label)
        self.may_mask = self._masks.by_method or self._masks.by_info
        self.mask: Flags | None = None
        """The choices that are allowed now; None where the environment does not say."""

    def reset(self, seed: int) -> Array:
        self.seed, self.steps = seed, 0
        observation, info = self.env.reset(seed=seed)
        self.mask = self._masks.read(info)
        return self._checked(observation, 0.0)

    def step(self, action: Array) -> tuple[Array, float, bool, bool]:
        """The observation, the reward, and whether the episode terminated or else was truncated."""
        return self.play(self.actions.for_env(action))

    def play(self, member: Array | int) -> tuple[Array, float, bool, bool]:
        """The same, for a member of the action space."""
        observation, paid, terminated, truncated, info = self.env.step(member)
        reward = float(paid.item() if isinstance(paid, np.ndarray) else paid)
        self.steps += 1
        if self.steps > self._give_up:
            raise RunError(endless(self.label))
        truncated = not terminated and (truncated or self.steps >= self.limit)
        if self.may_mask:
            self.mask = None if terminated else self._masks.read(info, ended=truncated)
        return self._checked(observation, reward), reward, bool(terminated), bool(truncated)

    def _checked(self, shown: object, reward: float) -> Array:
        observation = np.array(shown)  # A copy: some environments reuse one array.
        if not math.isfinite(reward):
            raise self.not_finite("reward")
        # Searching the bytes spares `all`'s overhead, on every step.
        if observation.dtype.kind == "f" and 0 in np.isfinite(observation).tobytes():
            raise self.not_finite("observation")
        return observation

    def not_finite(self, what: str) -> RunError:
        return RunError(
            f"{self.label} returned a NaN or infinite {what} at step {self.steps} of the episode "
            f"with reset seed {self.seed}."
        )
