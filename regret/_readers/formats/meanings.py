"""What the output of a user's network means: logits, probabilities, values or actions."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, distributions, nn

from regret._agent import Decision
from regret._readers.layers import are_probabilities, gaussian, log
from regret._readers.policy import Decide, Entry
from regret._readers.request import Space, head_width

_Q_NETWORK = re.compile(r"DQN|Q_?(Net|Function|Value)", re.IGNORECASE)
_SUPPORT = ("atoms", "support")


@dataclass(frozen=True)
class _Read:
    """Turns what the user's code returns into one tensor."""

    run: Entry
    read: Callable[..., Tensor]

    def __call__(self, model: nn.Module, inputs: Tensor) -> Tensor:
        return self.read(self.run(model, inputs))


@dataclass(frozen=True)
class _Expectation:
    """Each action's value, from its distribution over the atoms of a support, as in C51."""

    run: Entry
    support: str
    from_logits: bool

    def __call__(self, model: nn.Module, inputs: Tensor) -> Tensor:
        atoms: Tensor = getattr(model, self.support)
        mass = torch.as_tensor(self.run(model, inputs)).reshape(len(inputs), -1, atoms.numel())
        return ((mass.softmax(-1) if self.from_logits else mass) * atoms.flatten()).sum(-1)


def meanings(
    model: nn.Module, run: Entry, output: object, space: Space | None
) -> Iterator[tuple[Entry, Decide]]:
    yield meaning(model, run, output, space)
    if isinstance(space, spaces.Box) and isinstance(output, tuple) and len(output) == 2:
        yield _Read(run, _side_by_side), gaussian(space)  # SAC's mean and log standard deviation.


def meaning(model: nn.Module, run: Entry, output: Any, space: Space | None) -> tuple[Entry, Decide]:
    """The usual reading of an output."""
    if isinstance(output, tuple | list | dict):
        parts = dict(output if isinstance(output, dict) else enumerate(output))
        width = None if space is None else head_width(space)
        fitting = (k for k, v in parts.items() if not torch.is_tensor(v) or v.shape[1:] == (width,))
        key = next(fitting, next(iter(parts)))
        run, output = _Read(run, partial(_item, key)), parts[key]
    if isinstance(output, distributions.Categorical | distributions.Bernoulli):
        return _Read(run, _logits), Decision
    if isinstance(output, distributions.Distribution):
        return _Read(run, _mean_and_spread), gaussian()
    if support := _support(model, output, space):
        mass = output.reshape(-1, getattr(model, support).numel())
        return _Expectation(run, support, not are_probabilities(mass)), partial(
            Decision, q_values=True
        )
    if output.ndim != 2:
        run = _Read(run, _rows)
    named = (p for n, p in model.named_parameters() if re.search("log_?std", n.split(".")[-1]))
    log_std = next((p.flatten() for p in named if p.numel() == output[0].numel()), None)
    if isinstance(space, spaces.Box) or (space is None and log_std is not None):
        return run, partial(Decision, log_std=log_std)
    if _Q_NETWORK.search(type(model).__name__):
        return run, partial(Decision, q_values=True)
    return _Read(run, log) if are_probabilities(output) else run, Decision


def _support(model: nn.Module, output: Tensor, space: Space | None) -> str | None:
    """The name of the model's atoms, if the output has a number for each of each action."""
    if not isinstance(space, spaces.Discrete):
        return None
    for name in _SUPPORT:
        atoms = getattr(model, name, None)
        if torch.is_tensor(atoms) and output[0].numel() == atoms.numel() * head_width(space):
            return name
    return None


def _item(key: object, output: Mapping[object, Tensor]) -> Tensor:
    return output[key]


def _logits(distribution: distributions.Categorical | distributions.Bernoulli) -> Tensor:
    return _rows(distribution.logits)


def _rows(output: Tensor) -> Tensor:
    return output.reshape(len(output), -1)


def _side_by_side(output: tuple[Tensor, Tensor]) -> Tensor:
    return torch.cat(output, -1)


def _mean_and_spread(distribution: distributions.Distribution) -> Tensor:
    return torch.cat([distribution.mean, distribution.stddev.log()], -1)
