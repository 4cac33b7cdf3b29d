"""The wrappers that Zoo configurations name. A name is looked up here, and never imported.

Those that only build the network's input belong to the agent, so that it brings them to any
environment and a shift acts inside them. The rest belong to the environment.
"""

import importlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from gymnasium import spaces, wrappers
from torch import nn

from regret._base.errors import InputError, describe
from regret._base.types import Json
from regret._environments.entries import by_entry, layout_of
from regret._environments.traits import Env, layers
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
_OLDER_FLAT_SIZE = 7 * 7 * 3 + 96 * 27
_NEEDLESS = {"ClipAction", "Monitor", "VecMonitor", "RecordEpisodeStatistics", "VecCheckNan"}


@dataclass(frozen=True)
class Wrapper:
    """One entry of a configuration."""

    path: str
    arguments: Json = field(default_factory=dict)

    @property
    def name(self) -> str:
        """Its class, if that is one of a library's; otherwise the whole path."""
        known = self.path.partition(".")[0] in _LIBRARIES
        return self.path.rpartition(".")[2] if known else self.path

    @property
    def known(self) -> bool:
        return self.name in _OF_THE_AGENT or self.name in _OF_THE_ENVIRONMENT

    def __call__(self, env: Env) -> Env:
        try:
            return (_OF_THE_AGENT | _OF_THE_ENVIRONMENT)[self.name](env, **self.arguments)
        except Exception as error:
            raise InputError(
                f"The agent was trained under {self.path}, which cannot be applied to {env} "
                f"({describe(error)}). Use the environment that it was trained in."
            ) from error

    def is_around(self, env: Env) -> bool:
        """Whether the environment has it already, from its own library or from here."""
        own = (_OF_THE_AGENT | _OF_THE_ENVIRONMENT).get(self.name)
        return any(
            type(layer) is own or type(layer).__name__ == self.path.rpartition(".")[2]
            for layer in layers(env)
        )


def divided(listed: Sequence[Wrapper]) -> tuple[list[Wrapper], list[Wrapper]]:
    """The environment's wrappers, and the agent's, which are the outermost. Atari's is neither."""
    inner = [each for each in listed if each.name not in {*_NEEDLESS, ATARI}]
    outer: list[Wrapper] = []
    while inner and inner[-1].name in _OF_THE_AGENT:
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
        for wrapper in self.listed:
            env = wrapper(env) if layout_of(env) is None else by_entry(env, wrapper)
        return env
