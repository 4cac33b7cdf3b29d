"""Giving a user's module the weights and statistics that were passed beside it."""

import math
import re
from collections.abc import Mapping
from numbers import Real

import torch
from torch import nn

from regret._base.modules import Module
from regret._base.types import Json
from regret._readers import state_dicts
from regret._readers.beside_weights import find_statistics, with_statistics
from regret._readers.copies import own_copy
from regret._readers.policy import Policy
from regret._readers.request import Request

_RETURN = re.compile(r"(mean|avg|average|eval)_(episod\w+_|ep_)?(reward|return|score)")


def filled(module: nn.Module, request: Request, label: str, *, search: bool = True) -> Policy:
    """The policy that is a copy of a module, with the user's weights and statistics.

    Args:
        search: Look for statistics in the checkpoint, and for signs that some are missing.
    """
    model = filled_copy(module, request)
    policy = Policy(kind="torch module", model=model, label=label)
    policy.recorded_return = _recorded_return(request.checkpoint)
    first = next((part for part in model.modules() if hasattr(part, "weight")), None)
    if type(first) is nn.Linear:
        policy.stand_in = lambda count: torch.randn(count, first.in_features)
    if search:
        used = {} if request.weights is None else _state_for(module, request)
        find_statistics(policy, type(module), used, request)
    return with_statistics(policy, request)


def filled_copy(module: Module, request: Request) -> Module:
    if request.weights is None:
        return own_copy(module)
    state = _state_for(module, request)
    return own_copy(module, lambda model: state_dicts.load(model, state, _name(request)))


def as_it_is(policy: Policy, request: Request) -> Policy:
    """An encoder that brings its own weights."""
    request.refuse_weights(policy.label)
    return with_statistics(policy, request)


def _name(request: Request) -> object:
    return "the state dict" if request.checkpoint is request.weights else request.weights


def _state_for(module: nn.Module, request: Request) -> state_dicts.State:
    return state_dicts.chosen(module, request.checkpoint, request.part, _name(request))


def _recorded_return(checkpoint: object) -> Json | None:
    for key, value in checkpoint.items() if isinstance(checkpoint, Mapping) else ():
        if _RETURN.fullmatch(str(key)) and isinstance(value, Real) and math.isfinite(value):
            return {"mean": float(value), "std": 0.0}
    return None
