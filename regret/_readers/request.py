"""What the user gave besides the source."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor

from regret._agent import Agent, as_batch
from regret._base.errors import InputError
from regret._environments.probe import random_action
from regret._environments.stepping import Stepper
from regret._environments.traits import Env

MakeEnv = Callable[[], Env]

_STEPS_APART = 3


@dataclass(frozen=True)
class Request:
    """The arguments of `load`."""

    weights: Any = None
    obs_stats: Any = None
    trust_pickle: bool = False
    make_env: MakeEnv | None = None
    encoder_only: bool = False
    may_lack_head: bool = False
    read_own: Callable[[Path], Agent] | None = None
    """Reads regret's own files, which hold networks that a higher layer builds."""

    @functools.cached_property
    def spaces(self) -> tuple[Any, Any]:
        """The environment's observation and action spaces; two `None` without an environment."""
        if self.make_env is None:
            return None, None
        with contextlib.closing(self.make_env()) as env:
            return env.observation_space, env.action_space


def needs_environment(purpose: str) -> InputError:
    return InputError(f"{purpose} needs an environment. Name one with --env or --train.")


def observe(env: Env, count: int) -> Tensor:
    """Observations met under random actions, the same ones each time."""
    stepper, rng = Stepper(env, "The environment"), np.random.default_rng(0)
    seen = [stepper.reset(0)]
    while len(seen) < count * _STEPS_APART:
        observation, _, *ends = stepper.step(random_action(stepper.env.action_space, rng))
        seen.append(stepper.reset(len(seen)) if any(ends) else observation)
    return as_batch(seen[::_STEPS_APART])
