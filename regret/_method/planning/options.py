"""What a user asked for, parsed and checked. `keywords.py` declares the options."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import joblib
import torch

from regret._base.errors import InputError, describe, unknown
from regret._base.names import one_or_many
from regret._base.option import flag, options_in
from regret._base.settings import PPO, SAC, Network
from regret._base.types import Json, PathLike
from regret._base.written import plain
from regret._method.planning.keywords import Environment, Prefilters, RunOptions, Stages
from regret.objectives import Objective

_DECLARED = options_in(RunOptions)
_FOR_TRAINING = ("recognition", "random_actions", "isolated")
_FOR_TEACHER = ("teacher_weights", "teacher_outputs", "teacher_env", "teacher_arg")
_FOR_LOADING = ("weights", "outputs", "cut", "obs_stats", "head")


@dataclass(frozen=True, kw_only=True)
class Options:
    """One measurement. An `object` is the user's own, which the readers check."""

    train: Environment | None
    test: Environment | None
    train_arg: Mapping[str, object]
    test_arg: Mapping[str, object]
    train_shift: Stages | None
    test_shift: Stages | None
    obs_key: str | None
    rewards: str
    wrappers: str | None
    masks: str | None

    prefilter: Prefilters | None
    recognition: str | Objective | None
    learner: str | PPO | SAC | Mapping[str, object] | None
    network: str | Network | Mapping[str, object] | None
    random_actions: float | None
    masking: float
    isolated: str | Sequence[str] | None

    agent: object
    encoder: object
    weights: object
    outputs: str | Sequence[str] | None
    cut: str | None
    obs_stats: object
    head: PathLike | None
    trust_pickle: bool

    teacher: object
    teacher_weights: object
    teacher_outputs: str | Sequence[str] | None
    teacher_env: Environment | None
    teacher_arg: Mapping[str, object]

    seeds: int | Sequence[int]
    seed: int
    steps: int | None
    head_steps: int | None
    max_head_steps: int | None
    drop_only: bool
    minutes: float | None
    search: tuple[str, ...]
    control: tuple[str, ...]
    episodes: int | None
    actions: str | None
    discount: float
    sampled: bool
    accept_return: bool
    optimal: float | None
    train_optimal: float | None
    worst: float | None
    threshold: float
    protocol: str
    preset: str
    device: str | torch.device
    label: str | None

    @classmethod
    def of(cls, given: Mapping[str, object]) -> Self:
        """Checked, with numbers and arguments parsed."""
        check_names(given, names(cls))
        values = parsed(given)
        if "seed" in values and isinstance(values.get("seeds"), Iterable):
            raise InputError("The seeds are listed, so --seed cannot apply. Give --seeds N too.")
        defaults = {k: each.default for k, each in _DECLARED.items() if k in names(cls)}
        fields: Json = defaults | {"train_arg": {}, "test_arg": {}, "teacher_arg": {}} | values
        options = cls(**fields)
        options._check_device()
        options._check_combinations()
        if options.minutes and "seeds" in values:  # Seeds that are listed are never cut.
            return dataclasses.replace(options, seeds=options.run_seeds)
        return options

    @property
    def run_seeds(self) -> list[int]:
        if isinstance(self.seeds, Sequence):
            return list(self.seeds)
        return list(range(self.seed, self.seed + self.seeds))

    @property
    def has_test(self) -> bool:
        return self.test is not None or bool(self.test_arg or one_or_many(self.test_shift))

    @property
    def supplied(self) -> object:
        """The user's agent or encoder, or None if one is to be trained."""
        return self.encoder if self.agent is None else self.agent

    def _check_device(self) -> None:
        try:
            torch.device(self.device)  # A cluster may have a device that this machine lacks.
        except (RuntimeError, TypeError) as error:
            raise InputError(
                f"--device {self.device} is not available ({describe(error).splitlines()[0]}). "
                "Use cpu, or a device that this build of torch supports."
            ) from error

    def _check_combinations(self) -> None:
        if self.train is None:
            raise InputError("Name an environment with --train, such as --train CartPole-v1.")
        for name in ("optimal", "train_optimal"):
            best = getattr(self, name)
            if best is not None and self.worst is not None and best <= self.worst:
                raise InputError(f"{flag(name)} ({best:g}) must be above --worst ({self.worst:g}).")
        if self.max_head_steps is not None and self.max_head_steps < (self.head_steps or 0):
            raise InputError(
                f"--max-head-steps ({self.max_head_steps:,}) cannot be below --head-steps "
                f"({self.head_steps:,}), where each search starts."
            )
        if self.agent is not None and self.encoder is not None:
            raise InputError("Give an agent or an encoder, not both.")
        if self.teacher is not None and self.encoder is None:
            raise InputError("A teacher is for an encoder with no head. Name one with --encoder.")
        for name in _FOR_TEACHER if self.teacher is None else ():
            if getattr(self, name) not in (None, {}):
                raise InputError(f"{flag(name)} describes a teacher. Name it with --teacher.")
        if self.wrappers == "teacher" and self.teacher is None:
            raise InputError("--wrappers teacher applies a teacher's. Name it with --teacher.")
        for name in _FOR_LOADING if self.supplied is None else ():
            if getattr(self, name) is not None:
                raise InputError(f"{flag(name)} describes a trained agent. Name it with --agent.")
        for name in _FOR_TRAINING if self.supplied is not None else ():
            if getattr(self, name) not in (None, "none"):
                raise InputError(
                    f"{flag(name)} shapes an agent that is trained here, so it cannot apply to one "
                    "that is already trained. Leave out one of the two."
                )


@dataclass(frozen=True, kw_only=True)
class Execution:
    """Where and how the jobs run. None of it changes a number."""

    workers: int | None = None
    scheduler: str | None = None
    out: PathLike | None = None
    progress: bool | None = None
    """By default, only in a terminal or a notebook."""
    tensorboard: bool = False
    video: bool = False

    def __post_init__(self) -> None:
        if self.out is not None and not isinstance(self.out, str | os.PathLike):
            raise InputError(f"out must be the path of a folder, not {self.out!r}.")
        if self.tensorboard and self.out is None:
            raise InputError("TensorBoard's events go into the run folder. Name one with out=.")
        if self.video and self.out is None:
            raise InputError("The video goes into the run folder. Name one with out=.")

    @property
    def folder(self) -> Path | None:
        return None if self.out is None else Path(self.out).expanduser().absolute()

    @property
    def processes(self) -> int:
        return self.workers or int(joblib.cpu_count())


def split_options(given: Mapping[str, object]) -> tuple[dict[str, object], Execution]:
    check_names(given, [*names(Options), *names(Execution)])
    how = {name: given[name] for name in names(Execution) if name in given}
    return {name: each for name, each in given.items() if name not in how}, Execution(**parsed(how))


def names(cls: type) -> list[str]:
    return [each.name for each in dataclasses.fields(cls)]


def check_names(given: Iterable[str], known: Sequence[str]) -> None:
    for name in given:
        if name not in known:
            raise unknown("option", name, known)


def parsed(given: Mapping[str, object]) -> dict[str, Any]:
    """The options that have a value, each read as its kind."""
    return {
        name: _DECLARED[name].read(flag(name), value) if name in _DECLARED else plain(value)
        for name, value in given.items()
        if value is not None
    }
