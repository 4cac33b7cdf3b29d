"""Giving a user's module the weights and statistics that were passed beside it."""

import ast
import inspect
import math
import re
from collections.abc import Mapping
from numbers import Real

import torch
from gymnasium import wrappers
from torch import nn

from regret._base.errors import InputError
from regret._base.modules import Module
from regret._base.types import Json
from regret._environments.traits import layers
from regret._readers import state_dicts, statistics
from regret._readers.copies import own_copy
from regret._readers.layers import Standardize
from regret._readers.policy import Policy
from regret._readers.request import Request

_NORMALISERS = {"NormalizeObservation", "VecNormalize"}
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
    if search and request.obs_stats is None and not _normalises(request):
        _find_statistics(policy, module, request)
    return _with_statistics(policy, request)


def filled_copy(module: Module, request: Request) -> Module:
    if request.weights is None:
        return own_copy(module)
    state = _state_for(module, request)
    return own_copy(module, lambda model: state_dicts.load(model, state, _name(request)))


def as_it_is(policy: Policy, request: Request) -> Policy:
    """An encoder that brings its own weights."""
    request.refuse_weights(policy.label)
    return _with_statistics(policy, request)


def _name(request: Request) -> object:
    return "the state dict" if request.checkpoint is request.weights else request.weights


def _state_for(module: nn.Module, request: Request) -> state_dicts.State:
    return state_dicts.chosen(module, request.checkpoint, request.part, _name(request))


def _with_statistics(policy: Policy, request: Request) -> Policy:
    if request.obs_stats is not None and (
        found := statistics.read_statistics(request.obs_stats, trust_pickle=request.trust_pickle)
    ):
        _apply(policy, found, request)
    return policy


def _apply(policy: Policy, found: statistics.Statistics, request: Request) -> None:
    if isinstance(found, Standardize):
        if not _fits(found, request):
            raise InputError(
                f"The statistics have the shape {tuple(found.mean.shape)} but the observations "
                f"are {request.spaces[0]}. Pass this agent's own as --obs-stats."
            )
        scaler: nn.Module = found
    elif request.layout is None:
        raise InputError(
            f"The statistics are of the entries {', '.join(found)}. Name an environment that "
            "shows those."
        )
    else:
        scaler = statistics.per_entry(found, request.layout)
    policy.scaler = nn.Sequential(scaler, policy.scaler)
    policy.preprocessing.insert(0, statistics.sentence(found))


def _fits(scaler: Standardize, request: Request) -> bool:
    shape, seen = tuple(scaler.mean.shape), request.spaces[0]
    return seen is None or shape in ((), seen.shape, (1, *(seen.shape or ())))


def _normalises(request: Request) -> bool:
    env = request.built
    return env is not None and any(
        isinstance(e, wrappers.NormalizeObservation) for e in layers(env)
    )


def _find_statistics(policy: Policy, module: nn.Module, request: Request) -> None:
    used = {} if request.weights is None else _state_for(module, request)
    found = statistics.beside_weights(request.checkpoint, used)
    if len(found) == 1 and _fits(scaler := next(iter(found.values())), request):
        _apply(policy, scaler, request)
        clipped = math.isfinite(scaler.clip)
        policy.notes.append(
            f"The statistics {next(iter(found))} beside the weights are applied"
            f"{'.' if clipped else ', with no clipping. To clip, pass them as --obs-stats.'}"
        )
    elif found:
        policy.warnings.append(
            f"{_name(request)} also holds the statistics {', '.join(found)}, which were not used. "
            "If the agent was trained with them, save them as an .npz file for --obs-stats."
        )
    elif named := _NORMALISERS & _names_in_script(type(module)):
        policy.warnings.append(
            f"The script of {policy.label} uses {min(named)}, whose statistics are not among the "
            "weights. If the agent was trained behind it, save its obs_rms as an .npz file with "
            "mean, var and clip, and pass that as --obs-stats."
        )


def _names_in_script(kind: type) -> set[str]:
    """Those that the code in a class's file uses."""
    own = [each for each in vars(kind).values() if inspect.isfunction(each)]
    try:
        nodes = list(ast.walk(ast.parse("".join(inspect.findsource(own[0])[0]))))
    except (IndexError, OSError, SyntaxError):  # It has no file, or that has changed.
        return set()
    return {getattr(node, "attr", None) or getattr(node, "id", "") for node in nodes}


def _recorded_return(checkpoint: object) -> Json | None:
    for key, value in checkpoint.items() if isinstance(checkpoint, Mapping) else ():
        if _RETURN.fullmatch(str(key)) and isinstance(value, Real) and math.isfinite(value):
            return {"mean": float(value), "std": 0.0}
    return None
