"""What a user can ask for. The command line's options have the same names."""

import dataclasses
import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import joblib
import torch

from regret._base.errors import InputError, describe, unknown
from regret._base.names import one_or_many, parse_assignment
from regret._base.seeding import MAX_EPISODES
from regret._base.settings import check_choice, check_count, check_number

PRESETS = ("quick", "standard", "paper")
_MULTIPLES = {"": 1, "k": 10**3, "m": 10**6, "g": 10**9}
_FOR_TRAINING = ("recognition", "random_actions", "isolated")
_FOR_LOADING = ("weights", "cut", "obs_stats", "head")


@dataclass(frozen=True, kw_only=True)
class Options:
    """One measurement. docs/options.md describes each field; None means the default."""

    train: Any = None
    test: Any = None
    train_arg: Any = None
    test_arg: Any = None
    train_shift: Any = None
    test_shift: Any = None
    obs_key: str | None = None

    prefilter: Any = None
    recognition: Any = None
    learner: Any = None
    network: Any = None
    random_actions: float | None = None
    masking: float = 0.0
    isolated: Any = None

    agent: Any = None
    encoder: Any = None
    weights: Any = None
    cut: str | None = None
    obs_stats: Any = None
    head: Any = None
    trust_pickle: bool = False

    seeds: Any = 5
    seed: int = 0
    steps: Any = None
    head_steps: Any = None
    max_head_steps: int | None = None
    search: tuple[str, ...] = ()
    control: tuple[str, ...] = ()
    episodes: Any = None
    actions: str | None = None
    discount: float = 1.0
    sampled: bool = False
    optimal: float | None = None
    train_optimal: float | None = None
    worst: float | None = None
    threshold: float = 0.1
    protocol: str = "tight"
    preset: str = "standard"
    device: Any = "cpu"
    label: str | None = None

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Checked, with numbers and arguments parsed."""
        check_names(given, names(cls))
        parsed = {name: value for name, value in given.items() if value is not None}
        for name in parsed.keys() & {"steps", "head_steps", "max_head_steps", "episodes"}:
            parsed[name] = parse_count(flag(name), parsed[name])
        for name in ("train_arg", "test_arg"):
            parsed[name] = _arguments(parsed.get(name))
        for name in ("search", "control"):
            parsed[name] = tuple(dict.fromkeys(map(str, one_or_many(parsed.get(name)))))
        if "seed" in parsed and isinstance(parsed.get("seeds"), Iterable):
            raise InputError("The seeds are listed, so --seed cannot apply. Give --seeds N too.")
        options = cls(**parsed)
        options._check_ranges()
        options._check_combinations()
        return options

    @property
    def run_seeds(self) -> list[int]:
        if isinstance(self.seeds, Iterable):
            return [int(seed) for seed in self.seeds]
        return list(range(self.seed, self.seed + self.seeds))

    @property
    def has_test(self) -> bool:
        return self.test is not None or bool(self.test_arg or one_or_many(self.test_shift))

    @property
    def supplied(self) -> Any:
        """The user's agent or encoder, or None if one is to be trained."""
        return self.encoder if self.agent is None else self.agent

    def _check_ranges(self) -> None:
        check_count("--seed", self.seed, 0)
        if isinstance(self.seeds, range | list | tuple):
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
            torch.zeros(1, device=self.device).cpu()
        except Exception as error:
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
    out: Any = None
    progress: bool | None = None
    """By default, only in a terminal or a notebook."""
    tensorboard: bool = False

    def __post_init__(self) -> None:
        if self.workers is not None:
            check_count("--workers", self.workers)
        if self.out is not None and not isinstance(self.out, str | os.PathLike):
            raise InputError(f"out must be the path of a folder, not {self.out!r}.")
        if self.tensorboard and self.out is None:
            raise InputError("TensorBoard's events go into the run folder. Name one with out=.")

    @property
    def folder(self) -> Path | None:
        return None if self.out is None else Path(self.out).expanduser().absolute()

    @property
    def processes(self) -> int:
        return self.workers or int(joblib.cpu_count())


def split_options(given: Mapping[str, Any]) -> tuple[dict[str, Any], Execution]:
    check_names(given, [*names(Options), *names(Execution)])
    how = {name: given[name] for name in names(Execution) if name in given}
    return {name: value for name, value in given.items() if name not in how}, Execution(**how)


def names(cls: type) -> list[str]:
    return [field.name for field in dataclasses.fields(cls)]


def check_names(given: Iterable[str], known: list[str]) -> None:
    for name in given:
        if name not in known:
            raise unknown("option", name, known)


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def parse_count(name: str, given: Any) -> int:
    """A positive whole number, written as 3200000, 3_200_000, 3.2e6, 3.2M or 3,200,000."""
    text = re.sub(r",(?=\d{3}\b)", "", str(given).strip().lower())
    digits = text.rstrip("kmg")
    try:
        value = float(digits) * _MULTIPLES[text[len(digits) :]]
    except (ValueError, KeyError):
        value = math.nan
    if not (1 <= value < 1e15 and abs(value - round(value)) < 1e-6):
        raise InputError(
            f"{name} must be a whole number of at least 1, such as 5e4 or 50k, not {given!r}."
        )
    return round(value)


def _arguments(given: Any) -> dict[str, Any]:
    if isinstance(given, Mapping):
        return dict(given)
    return dict(parse_assignment(str(text)) for text in one_or_many(given))
