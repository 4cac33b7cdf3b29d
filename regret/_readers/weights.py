"""Giving a user's module the weights and statistics that were passed beside it."""

from collections.abc import Collection, Iterator, Mapping

import torch
from torch import Tensor, nn

from regret._base.errors import InputError
from regret._base.modules import Module
from regret._readers.policy import Policy, own_copy
from regret._readers.request import Request
from regret._readers.statistics import read_statistics, sentence

_WRAPPER_PREFIXES = ("module.", "_orig_mod.")  # Left by DataParallel and torch.compile.


def filled(module: nn.Module, request: Request, label: str) -> Policy:
    """The policy that is a copy of a module, with the user's weights and statistics."""
    model = filled_copy(module, request)
    policy = Policy(kind="torch module", model=model, label=label)
    first = next((part for part in model.modules() if hasattr(part, "weight")), None)
    if type(first) is nn.Linear:
        policy.stand_in = lambda count: torch.randn(count, first.in_features)
    return _with_statistics(policy, request)


def filled_copy(module: Module, request: Request) -> Module:
    model = own_copy(module)
    if request.weights is not None:
        given = request.checkpoint is request.weights
        _fill(model, request.checkpoint, "the state dict" if given else request.weights)
    return model


def as_it_is(policy: Policy, request: Request) -> Policy:
    """An encoder that brings its own weights."""
    request.refuse_weights(policy.label)
    return _with_statistics(policy, request)


def _with_statistics(policy: Policy, request: Request) -> Policy:
    if request.obs_stats is not None and (
        scaler := read_statistics(request.obs_stats, trust_pickle=request.trust_pickle)
    ):
        shape, seen = tuple(scaler.mean.shape), request.spaces[0]
        if seen is not None and shape not in ((), seen.shape):
            raise InputError(
                f"The statistics have the shape {shape} but the observations have {seen.shape}. "
                "Pass this agent's own as --obs-stats."
            )
        policy.scaler = nn.Sequential(scaler, policy.scaler)
        policy.preprocessing.insert(0, sentence(scaler))
    return policy


def _fill(model: nn.Module, checkpoint: object, name: object) -> None:
    """Load the state dict in a checkpoint that fits the model exactly."""
    wanted = model.state_dict().keys()
    states = [_renamed(state, wanted) for state in _state_dicts(checkpoint)]
    if not states:
        raise InputError(
            f"{name} holds no state dict. Save one with torch.save(model.state_dict(), path)."
        )
    state = min(states, key=lambda state: len(wanted ^ state.keys()))
    try:
        model.load_state_dict(state)
    except RuntimeError as error:
        faults = " ".join(str(error).partition("\n")[2].split())
        raise InputError(
            f"The weights in {name} do not fit {type(model).__name__}: {faults[:500]} Check that "
            "the class, its arguments and the environment are those of the training run."
        ) from error
    if not all(weight.isfinite().all() for weight in model.parameters()):
        raise InputError(f"Some weights in {name} are NaN or infinite. Use an earlier checkpoint.")


def _state_dicts(checkpoint: object, depth: int = 3) -> Iterator[Mapping[str, Tensor]]:
    """Scripts save a state dict alone, or in a dictionary or tuple with other things."""
    if isinstance(checkpoint, nn.Module):
        yield checkpoint.state_dict()
    elif isinstance(checkpoint, Mapping | list | tuple) and checkpoint and depth:
        named = isinstance(checkpoint, Mapping)
        values = list(checkpoint.values() if isinstance(checkpoint, Mapping) else checkpoint)
        if named and all(map(torch.is_tensor, values)):
            yield dict(zip(map(str, checkpoint), values, strict=True))
        for value in values:
            yield from _state_dicts(value, depth - 1)


def _renamed(state: Mapping[str, Tensor], wanted: Collection[str]) -> Mapping[str, Tensor]:
    for prefix in _WRAPPER_PREFIXES:
        if all(key.startswith(prefix) and key not in wanted for key in state):
            state = {key.removeprefix(prefix): value for key, value in state.items()}
    return state
