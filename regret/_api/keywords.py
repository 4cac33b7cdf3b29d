"""The keywords of the public calls, for editors and type checkers. docs/options.md explains them.

None stands for an option's default. A test holds these equal to `Options` and the command line.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import SupportsFloat, SupportsIndex, TypeAlias, TypedDict

import torch

from regret._base.settings import PPO, SAC, Network
from regret._base.types import PathLike
from regret._method.options import Environment, Prefilters, Stages
from regret.objectives import Objective

Arguments: TypeAlias = Mapping[str, object] | str | Sequence[str]
"""A dictionary, or `key=value` once or several times."""
Count: TypeAlias = SupportsFloat | str
"""Such as 50_000, 5e4 or "50k"."""
Names: TypeAlias = str | Sequence[str]


class _Files(TypedDict, total=False):
    weights: object
    outputs: Names | None
    obs_stats: object
    trust_pickle: bool | None
    prefilter: Prefilters | None


class _Source(_Files, total=False):
    head: PathLike | None


class _Cut(TypedDict, total=False):
    cut: str | None


class _Key(TypedDict, total=False):
    obs_key: str | None


class _Train(TypedDict, total=False):
    train_arg: Arguments | None
    train_shift: Stages | None


class _Test(TypedDict, total=False):
    test_arg: Arguments | None
    test_shift: Stages | None


class _Acting(TypedDict, total=False):
    actions: str | None
    discount: SupportsFloat | None
    device: str | torch.device | None


class _Measuring(_Source, _Key, _Train, _Acting, total=False):
    learner: str | PPO | SAC | Mapping[str, object] | None
    network: str | Network | Mapping[str, object] | None
    masking: SupportsFloat | None
    preset: str | None
    seeds: SupportsIndex | Iterable[SupportsIndex] | None
    seed: SupportsIndex | None
    steps: Count | None
    head_steps: Count | None
    max_head_steps: Count | None
    protocol: str | None
    search: Names | None
    control: Names | None
    episodes: Count | None
    sampled: bool | None
    optimal: SupportsFloat | None
    train_optimal: SupportsFloat | None
    worst: SupportsFloat | None
    threshold: SupportsFloat | None
    label: str | None
    out: PathLike | None
    workers: SupportsIndex | None
    scheduler: str | None
    progress: bool | None
    tensorboard: bool | None
    video: bool | None


class EnvironmentOptions(_Key, total=False):
    env_arg: Arguments | None
    shift: Stages | None


class LoadOptions(_Source, _Cut):
    pass


class ExportOptions(_Files, _Cut, total=False):
    agent: object
    env: Environment | None


class EvaluateOptions(LoadOptions, EnvironmentOptions, _Acting):
    pass


class DenoisingOptions(EvaluateOptions, _Test, total=False):
    test: Environment | None


class _Agent(TypedDict, total=False):
    agent: object
    recognition: str | Objective | None
    random_actions: SupportsFloat | None


class RowOptions(_Measuring, _Test, _Agent, total=False):
    """Those of `decompose` that never make it return several rows."""

    encoder: object


class SweepOptions(_Measuring, _Agent, _Cut, total=False):
    env_arg: Arguments | None


class DecomposeOptions(RowOptions, _Cut, total=False):
    isolated: Names | None


class RunOptions(DecomposeOptions, total=False):
    train: Environment | None
    test: Environment | None


class EncoderOptions(_Measuring, _Test, EnvironmentOptions, total=False):
    """Those of `recognition_regret` that never make it return several rows."""

    test: Environment | None


class RecognitionOptions(EncoderOptions, _Cut):
    pass


def keys(options: type) -> list[str]:
    return list(options.__annotations__)
