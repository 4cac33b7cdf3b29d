"""What a user can ask for. The command line's options have the same names."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self, TypeAlias

import joblib
import torch

from regret._base.errors import InputError, describe, unknown
from regret._base.names import one_or_many, parse_assignments
from regret._base.seeding import MAX_EPISODES
from regret._base.settings import PPO, SAC, Network, check_choice, check_count, check_number
from regret._base.types import PathLike
from regret._base.written import parse_count, parse_number, parse_switch, plain
from regret._environments.traits import Env
from regret.objectives import Objective

Environment: TypeAlias = str | Callable[..., Env]
"""A name, or a function with no arguments that builds one."""
Stage: TypeAlias = str | Callable[..., object]
"""A shift or a prefilter: its name, or the thing itself."""
Stages: TypeAlias = Stage | Sequence[Stage]
Prefilter: TypeAlias = Stage | Mapping[str, Stage]
"""For the whole observation, or by the key of a dictionary."""
Prefilters: TypeAlias = Prefilter | Sequence[Prefilter]

PRESETS = ("quick", "standard", "paper")
_FOR_TRAINING = ("recognition", "random_actions", "isolated")
_FOR_LOADING = ("weights", "outputs", "cut", "obs_stats", "head")


@dataclass(frozen=True, kw_only=True)
class Options:
    """One measurement. docs/options.md describes each field; None means the default.

    An `object` is the user's own, which the readers check.
    """

    train: Environment | None = None
    test: Environment | None = None
    train_arg: Mapping[str, object] = field(default_factory=dict)
    test_arg: Mapping[str, object] = field(default_factory=dict)
    train_shift: Stages | None = None
    test_shift: Stages | None = None
    obs_key: str | None = None

    prefilter: Prefilters | None = None
    recognition: str | Objective | None = None
    learner: str | PPO | SAC | Mapping[str, object] | None = None
    network: str | Network | Mapping[str, object] | None = None
    random_actions: float | None = None
    masking: float = 0.0
    isolated: str | Sequence[str] | None = None

    agent: object = None
    encoder: object = None
    weights: object = None
    outputs: str | Sequence[str] | None = None
    cut: str | None = None
    obs_stats: object = None
    head: PathLike | None = None
    trust_pickle: bool = False

    seeds: int | Sequence[int] = 5
    seed: int = 0
    steps: int | None = None
    head_steps: int | None = None
    max_head_steps: int | None = None
    search: tuple[str, ...] = ()
    control: tuple[str, ...] = ()
    episodes: int | None = None
    actions: str | None = None
    discount: float = 1.0
    sampled: bool = False
    optimal: float | None = None
    train_optimal: float | None = None
    worst: float | None = None
    threshold: float = 0.1
    protocol: str = "tight"
    preset: str = "standard"
    device: str | torch.device = "cpu"
    label: str | None = None

    @classmethod
    def of(cls, given: Mapping[str, object]) -> Self:
        """Checked, with numbers and arguments parsed."""
        check_names(given, names(cls))
        values = parsed(given)
        if "seed" in values and isinstance(values.get("seeds"), Iterable):
            raise InputError("The seeds are listed, so --seed cannot apply. Give --seeds N too.")
        options = cls(**values)
        options._check_ranges()
        options._check_combinations()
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

    def _check_ranges(self) -> None:
        check_count("--seed", self.seed, 0)
        if isinstance(self.seeds, Sequence):
            for seed in self.seeds:
                check_count("Each of the seeds", seed, 0)
            if not self.seeds or len(set(self.seeds)) < len(self.seeds):
                raise InputError(f"seeds must be a count or different numbers, not {self.seeds!r}.")
        else:
            check_count("--seeds", self.seeds, 1, 10_000)
        if self.episodes is not None:
            check_count("--episodes", self.episodes, 2, MAX_EPISODES)
        for name in ("optimal", "train_optimal", "worst"):
            if getattr(self, name) is not None:
                check_number(flag(name), getattr(self, name))
        for name in ("masking", "random_actions", "threshold"):
            check_number(flag(name), getattr(self, name) or 0, 0, 1)
        check_number("--discount", self.discount, 1e-6, 1)
        check_choice("--protocol", self.protocol, ("tight", "paper"))
        check_choice("--preset", self.preset, PRESETS)
        if self.actions is not None:
            check_choice("--actions", self.actions, ("sample", "greedy"))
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
        if self.workers is not None:
            check_count("--workers", self.workers)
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


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def parsed(given: Mapping[str, object]) -> dict[str, Any]:
    """The options that have a value, each read as its kind."""
    return {
        name: _PARSERS[name](flag(name), value) if name in _PARSERS else plain(value)
        for name, value in given.items()
        if value is not None
    }


def _arguments(name: str, given: object) -> object:
    if isinstance(given, Mapping):
        return plain(dict(given))
    return parse_assignments(*map(str, one_or_many(given)))


def _names(name: str, given: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, one_or_many(given))))


def _seeds(name: str, given: object) -> object:
    if isinstance(given := parse_number(name, given), Iterable):
        return [parse_number(name, seed) for seed in given]
    return given


_PARSERS: dict[str, Callable[[str, object], object]] = {
    **dict.fromkeys(["steps", "head_steps", "max_head_steps", "episodes"], parse_count),
    **dict.fromkeys(["optimal", "train_optimal", "worst", "threshold", "discount"], parse_number),
    **dict.fromkeys(["random_actions", "masking", "seed", "workers"], parse_number),
    **dict.fromkeys(["trust_pickle", "sampled", "progress", "tensorboard", "video"], parse_switch),
    **dict.fromkeys(["train_arg", "test_arg"], _arguments),
    **dict.fromkeys(["search", "control"], _names),
    "seeds": _seeds,
}
