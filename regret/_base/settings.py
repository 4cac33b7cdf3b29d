"""Hyperparameters, as plain data."""

import dataclasses
import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from regret._base.errors import InputError, unknown
from regret._base.limits import MAX_COPIES
from regret._base.types import Json
from regret._base.written import as_declared, plain

Settings = TypeVar("Settings", bound="PPO | SAC | Network")

ENCODERS = ("mlp", "grid", "small-cnn", "nature")


@dataclass(frozen=True, kw_only=True)
class PPO:
    """PPO's hyperparameters. The defaults are the paper's (appendix C)."""

    envs: int = 64
    """Environments stepped side by side."""
    rollout: int = 64
    """Steps of each environment between updates."""
    epochs: int = 8
    minibatches: int = 2
    shuffle: bool = False
    """Redraw the minibatches every epoch. skrl 1.1, which the paper used, keeps them in order."""
    learning_rate: float = 1e-3
    schedule: str = "constant"
    """`constant`, `linear` (down to zero at the end of the budget) or `kl` (skrl's adaptive)."""
    discount: float = 0.99
    gae_lambda: float = 0.95
    clip: float = 0.2
    entropy_scale: float = 0.01
    value_scale: float = 0.5
    max_grad_norm: float = 0.5

    def __post_init__(self) -> None:
        _store_plainly(self)
        check_count("PPO's envs", self.envs, 1, MAX_COPIES)
        for name in ("rollout", "epochs", "minibatches"):
            check_count(f"PPO's {name}", getattr(self, name))
        for name in ("discount", "gae_lambda", "clip", "learning_rate"):
            check_number(f"PPO's {name}", getattr(self, name), 0, 1)
        for name in ("entropy_scale", "value_scale", "max_grad_norm"):
            check_number(f"PPO's {name}", getattr(self, name), 0)
        check_switch("PPO's shuffle", self.shuffle)
        check_choice("schedule", self.schedule, ("constant", "linear", "kl"))
        if self.batch < 2 * self.minibatches:
            raise InputError("PPO needs envs × rollout to be at least twice its minibatches.")

    @property
    def batch(self) -> int:
        """Transitions per update."""
        return self.envs * self.rollout


@dataclass(frozen=True, kw_only=True)
class SkrlPPO(PPO):
    """The same, for skrl's own agent."""

    shuffle: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.shuffle:
            raise InputError(
                "skrl 2 redraws its minibatches every epoch. For shuffle=false use --learner ppo."
            )
        # Its memory holds the numbers of a rollout's observations, as float32.
        check_count("With skrl, envs × rollout", self.batch, 1, 2**23)


@dataclass(frozen=True, kw_only=True)
class SAC:
    """SAC's hyperparameters and network sizes. The defaults are those of Luo et al. (2025)."""

    envs: int = 10
    """Environments stepped side by side."""
    batch: int = 128
    capacity: int = 1_000_000
    """The transitions that the replay buffer keeps."""
    warm_up: int = 1000
    """Random transitions before learning starts, which it does with as many updates."""
    updates_per_step: float = 0.2
    """Updates for each later transition."""
    learning_rate: float = 1e-3
    discount: float = 0.99
    temperature: float = 0.1
    """Where α starts."""
    temperature_rate: float = 1e-4
    critic_polyak: float = 0.01
    encoder_polyak: float = 0.05
    features: int = 50
    encoder_hidden: int = 256
    """The two hidden layers of the state encoder."""
    convolutions: int = 4
    """The pixel encoder's 3×3 layers, at most four. Each but the first trims a border."""
    channels: int = 32
    """Of each convolution."""
    hidden: int | None = None
    """The two hidden layers of the actor and of each Q head: 256, or from pixels 1024."""
    model_hidden: int = 512
    """The hidden layer of an objective's transition and reward models."""

    def __post_init__(self) -> None:
        _store_plainly(self)
        check_count("SAC's envs", self.envs, 1, MAX_COPIES)
        for name in ("warm_up", "features", "encoder_hidden", "channels", "model_hidden"):
            check_count(f"SAC's {name}", getattr(self, name))
        check_count("SAC's convolutions", self.convolutions, 1, 4)
        check_count("SAC's batch", self.batch, 2)
        check_count("SAC's capacity", self.capacity, self.batch)
        if self.hidden is not None:
            check_count("SAC's hidden", self.hidden)
        for name in ("learning_rate", "temperature_rate", "discount"):
            check_number(f"SAC's {name}", getattr(self, name), 0, 1)
        for name in ("critic_polyak", "encoder_polyak"):
            check_number(f"SAC's {name}", getattr(self, name), 0, 1)
        for name in ("updates_per_step", "temperature"):
            check_number(f"SAC's {name}", getattr(self, name), 1e-6)


@dataclass(frozen=True, kw_only=True)
class Network:
    """The shape of the networks that are trained here."""

    encoder: str = "mlp"
    """`mlp`, `grid` (the paper's maze encoder), `small-cnn` or `nature` (NatureCNN)."""
    width: int = 64
    """The size of the encoder's last layer."""
    head: tuple[int, ...] = (64,)
    """The tanh layers of the policy head, of the value head and of every fresh head."""
    scaler: bool = True
    """Standardise each input with running statistics, which freeze with the encoder."""
    divisor: tuple[float, ...] = (1.0,)
    """Without the scaler, what the input is divided by, along its last axis."""

    def __post_init__(self) -> None:
        _store_plainly(self)
        check_choice("encoder", self.encoder, ENCODERS)
        check_count("The network's width", self.width)
        check_switch("The network's scaler", self.scaler)
        for name in ("head", "divisor"):
            value = getattr(self, name)
            listed = value if isinstance(value, Iterable) else [value]
            object.__setattr__(self, name, tuple(map(plain, listed)))
        for size in self.head:
            check_count("Each layer of the network's head", size)
        for divisor in self.divisor:
            check_number("Each of the network's divisors", divisor, 1e-12)


@dataclass(frozen=True, kw_only=True)
class Preset:
    """A network, a learner and their budgets, in environment transitions."""

    network: Network
    learner: PPO | SAC
    steps: int
    head_steps: int
    episodes: int
    arguments: Mapping[str, object] = dataclasses.field(default_factory=dict)

    def __post_init__(self) -> None:
        _store_plainly(self)


def _store_plainly(settings: PPO | SAC | Network | Preset) -> None:
    """NumPy's scalars become Python's, which JSON takes and whose products cannot overflow."""
    for field in dataclasses.fields(settings):
        object.__setattr__(settings, field.name, plain(getattr(settings, field.name)))


def revised(settings: Settings, changes: Mapping[str, object]) -> Settings:
    """A copy with some fields changed."""
    fields = [field.name for field in dataclasses.fields(settings)]
    for name in changes:
        if name not in fields:
            raise unknown(f"setting of {type(settings).__name__},", name, fields)
    declared: Json = as_declared(type(settings), changes)
    return dataclasses.replace(settings, **declared)


def check_count(name: str, value: object, low: int = 1, high: float = math.inf) -> None:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral):
        raise InputError(f"{name} must be a whole number{_range(low, high)}, not {value!r}.")
    check_number(name, value, low, high)


def check_number(name: str, value: object, low: float = -math.inf, high: float = math.inf) -> None:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number{_range(low, high)}, not {value!r}.")
    if not low <= float(value) <= high:
        raise InputError(f"{name} must be a number{_range(low, high)}, not {value!r}.")


def check_switch(name: str, value: object) -> None:
    """Any text would count as true, `no` and `off` included."""
    if value not in (False, True):
        raise InputError(f"{name} must be true or false, not {value!r}.")


def check_choice(name: str, value: object, choices: Iterable[str]) -> None:
    if value not in [*choices]:
        raise unknown(name, str(value), choices)


def _range(low: float, high: float) -> str:
    if math.isfinite(high):
        return f" from {low:,} to {high:,}"
    return f" of at least {low:,}" if math.isfinite(low) else ""
