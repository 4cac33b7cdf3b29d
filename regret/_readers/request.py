"""What the user gave besides the source."""

import contextlib
import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypedDict

import numpy as np
from gymnasium import spaces
from torch import Tensor, nn

from regret._agent import Agent, as_batch
from regret._base.errors import InputError
from regret._environments.entries import layout_of
from regret._environments.stepping import Stepper
from regret._environments.traits import Env
from regret._readers import files
from regret._spaces.actions import Actions, actions_of
from regret._spaces.layout import Layout

MakeEnv = Callable[[], Env]
Space = spaces.Space[object]

_STEPS_APART = 3


class Reading(TypedDict, total=False):
    """The fields of a `Request` as keywords, but for the environment."""

    weights: object
    outputs: str | Sequence[str] | None
    obs_stats: object
    trust_pickle: bool
    encoder_only: bool
    may_lack_head: bool


@dataclass(frozen=True, kw_only=True)
class Request:
    """How to read a source."""

    weights: object = None
    """A checkpoint or a state dict, for a source that is a class or a module."""
    outputs: str | Sequence[str] | None = None
    """What the network's `forward` returns, in order."""
    obs_stats: object = None
    """A file of normalisation statistics, or a live `VecNormalize`."""
    trust_pickle: bool = False
    """Permit unrestricted unpickling, which can run any code."""
    make_env: MakeEnv | None = None
    """Builds the training environment."""
    encoder_only: bool = False
    """Give an agent with no head."""
    may_lack_head: bool = False
    """Take a module whose output is not an action for an encoder."""
    read_own: Callable[[Path], Agent] | None = None
    """Reads regret's own files, which hold networks that a higher layer builds."""
    classes: dict[str, type[nn.Module]] = field(default_factory=dict)
    """Those of the user's script, which a reader adds before it opens `weights`."""

    @functools.cached_property
    def built(self) -> Env | None:
        """The environment, already closed, to look at."""
        if self.make_env is None:
            return None
        with contextlib.closing(self.make_env()) as env:
            return env

    @property
    def spaces(self) -> tuple[Space | None, Space | None]:
        """The environment's observation and action spaces; two `None` without an environment."""
        env = self.built
        return (None, None) if env is None else (env.observation_space, env.action_space)

    @property
    def actions(self) -> Actions | None:
        return None if self.built is None else actions_of(self.built.action_space)

    @property
    def layout(self) -> Layout | None:
        return None if self.built is None else layout_of(self.built)

    @functools.cached_property
    def checkpoint(self) -> object:
        """What `weights` holds."""
        if not isinstance(self.weights, str | os.PathLike):
            return self.weights
        file = self._file_and_part[0]
        return files.read_checkpoint(file, trust_pickle=self.trust_pickle, classes=self.classes)

    @property
    def part(self) -> str | None:
        """Which set of weights in the checkpoint, if the user wrote FILE:NAME."""
        return self._file_and_part[1] if isinstance(self.weights, str | os.PathLike) else None

    @property
    def _file_and_part(self) -> tuple[str, str | None]:
        assert isinstance(self.weights, str | os.PathLike)
        whole = os.fspath(self.weights)
        file, _, part = whole.rpartition(":")
        named = Path(file).expanduser().is_file() and not Path(whole).expanduser().exists()
        return (file, part) if named else (whole, None)

    def refuse_weights(self, name: object) -> None:
        if self.weights is not None:
            raise InputError(
                f"{name} brings its own weights. Leave out --weights, which goes with "
                "file.py:Class."
            )


def needs_environment(purpose: str) -> InputError:
    return InputError(f"{purpose} needs an environment. Name one with --env or --train.")


def head_width(space: Space) -> int:
    return actions_of(space).outputs


def observe(env: Env, count: int) -> Tensor:
    """Observations met under random actions, the same ones each time."""
    stepper, rng = Stepper(env, "The environment"), np.random.default_rng(0)
    seen = [stepper.reset(0)]
    while len(seen) < count * _STEPS_APART:
        observation, _, *ends = stepper.step(stepper.actions.random(rng, stepper.mask))
        seen.append(stepper.reset(len(seen)) if any(ends) else observation)
    return as_batch(seen[::_STEPS_APART])
