"""The wrappers that Zoo configurations name. A name is looked up here, and never imported.

Those that only build the network's input belong to the agent, so that it brings them to any
environment and a shift acts inside them. The rest go inside the shifts of every environment.
"""

import importlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import gymnasium as gym
from gymnasium import spaces, wrappers
from torch import nn

from regret._base.errors import InputError, describe
from regret._base.types import Json
from regret._environments.entries import by_entry, layout_of
from regret._environments.traits import Env, step_limit
from regret._readers.formats.sb3 import zoo_wrappers as zoo

ATARI = "AtariWrapper"
_LIBRARIES = {"utils", "rl_zoo3", "sb3_contrib", "stable_baselines3"}
_LIBRARIES |= {"gym", "gymnasium", "minigrid", "gym_minigrid"}


class _Resized(wrappers.ResizeObservation):
    def __init__(self, env: Env, shape: int | Sequence[int]) -> None:
        height, width = (shape, shape) if isinstance(shape, int) else shape
        super().__init__(env, (height, width))


def _of_minigrid(name: str, env: Env, **arguments: object) -> Env:
    """Minigrid is slow to import, and most agents do without it."""
    wrapped: Env = getattr(importlib.import_module("minigrid.wrappers"), name)(env, **arguments)
    return wrapped


_MINIGRIDS = (
    *("FullyObsWrapper", "ImgObsWrapper", "OneHotPartialObsWrapper"),
    *("RGBImgObsWrapper", "RGBImgPartialObsWrapper"),
)
_OF_THE_AGENT: dict[str, Callable[..., Env]] = {
    "TimeFeatureWrapper": zoo.TimeFeature,
    "HistoryWrapper": zoo.History,
    "HistoryWrapperObsDict": zoo.History,
    "FlatObsWrapper": zoo.flat_with_mission,
}
_OF_THE_ENVIRONMENT: dict[str, Callable[..., Env]] = {
    "ActionSmoothingWrapper": zoo.ActionSmoothing,
    "DoneOnSuccessWrapper": zoo.EndOnSuccess,
    "FlattenObservation": wrappers.FlattenObservation,
    "FrameSkip": zoo.FrameSkip,
    "GrayscaleObservation": wrappers.GrayscaleObservation,
    "GrayScaleObservation": wrappers.GrayscaleObservation,
    "MaskVelocityWrapper": zoo.NoVelocities,
    "RescaleAction": wrappers.RescaleAction,
    "ResizeObservation": _Resized,
    "TimeLimit": wrappers.TimeLimit,
    "TruncatedOnSuccessWrapper": zoo.EndOnSuccess,
    "YAMLCompatResizeObservation": _Resized,
    **{name: partial(_of_minigrid, name) for name in _MINIGRIDS},
}
_KNOWN = _OF_THE_AGENT | _OF_THE_ENVIRONMENT
_OLDER_FLAT_SIZE = 7 * 7 * 3 + 96 * 27
NEEDLESS = {"ClipAction", "Monitor", "VecMonitor", "RecordEpisodeStatistics", "VecCheckNan"}
NEEDLESS |= {"OrderEnforcing", "PassiveEnvChecker", "Autoreset", "RenderCollection"}
NEEDLESS |= {"HumanRendering", "RecordVideo", "VecVideoRecorder"}
"""Those that change no observation, action or return here."""


@dataclass(frozen=True)
class Wrapper:
    """One entry of a configuration."""

    path: str
    arguments: Json = field(default_factory=dict)
    may_be_a_shift: bool = False
    """Whether a test environment could be meant to lack it."""
    kind: type[Env] = gym.ActionWrapper
    """The base class of a user's wrapper that could be doing its work under another name."""

    @property
    def name(self) -> str:
        """Its class, if that is one of a library's; otherwise the whole path."""
        known = self.path.partition(".")[0] in _LIBRARIES
        return self.path.rpartition(".")[2] if known else self.path

    @property
    def known(self) -> bool:
        return self.name in _KNOWN

    def __call__(self, env: Env) -> Env:
        try:
            return self.applied(env)
        except Exception as error:
            raise InputError(
                f"The agent was trained under {self.path}, which cannot be applied to {env} "
                f"({describe(error)}). Use the environment that it was trained in, or pass "
                "--wrappers skip if this one does that itself."
            ) from error

    def applied(self, env: Env) -> Env:
        return _KNOWN[self.name](env, **self.arguments)

    def matches(self, layer: Env) -> bool:
        """Whether this layer is it, from its own library or from here."""
        if isinstance(layer, wrappers.TimeLimit):  # Most environments have a longer one too.
            return bool(step_limit(layer) == self.arguments.get("max_episode_steps", 0))
        name = self.path.rpartition(".")[2]
        return type(layer) is _KNOWN.get(self.name) or type(layer).__name__ == name


def divided(listed: Sequence[Wrapper]) -> tuple[list[Wrapper], list[Wrapper]]:
    """The environment's wrappers, and the agent's, which are the outermost. Atari's is neither."""
    inner = [each for each in listed if each.name not in {*NEEDLESS, ATARI}]
    outer: list[Wrapper] = []
    while inner and type(inner[-1]) is Wrapper and inner[-1].name in _OF_THE_AGENT:
        outer.insert(0, inner.pop())
    return inner, outer


class AsTrained(nn.Identity):
    """A prefilter that applies the agent's wrappers, unless the environment has done so.

    Args:
        sizes: How many numbers an observation has once they are applied, stacked or not.
    """

    def __init__(self, listed: Sequence[Wrapper], sizes: tuple[int, ...]) -> None:
        super().__init__()
        self.sizes = sizes
        older = {"FlatObsWrapper": {"commas": False}} if _OLDER_FLAT_SIZE in sizes else {}
        self.listed = [Wrapper(w.path, w.arguments | older.get(w.name, {})) for w in listed]

    def wrap(self, env: Env) -> Env:
        shown = env.observation_space
        if isinstance(shown, spaces.Box) and math.prod(shown.shape) in self.sizes:
            return env
        return self._wrapped(env, self._horizon(env))

    def _wrapped(self, env: Env, horizon: int | None) -> Env:
        for each in self.listed:
            wrapper = Wrapper(each.path, {"horizon": horizon}) if _lacks_horizon(each) else each
            env = wrapper(env) if layout_of(env) is None else by_entry(env, wrapper)
        return env

    def _horizon(self, env: Env) -> int | None:
        """From the size, since HistoryWrapper's default was 5 until 2022 and is 2 since."""
        if not any(map(_lacks_horizon, self.listed)):
            return None
        one, two = (spaces.flatdim(self._wrapped(env, n).observation_space) for n in (1, 2))
        return max(1 + (min(self.sizes) - one) // (two - one), 1)


def _lacks_horizon(wrapper: Wrapper) -> bool:
    return wrapper.name.startswith("HistoryWrapper") and "horizon" not in wrapper.arguments
