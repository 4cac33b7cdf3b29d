"""Building the class in a user's script, and giving it its weights."""

import inspect
import math
from collections.abc import Iterator, Mapping
from types import SimpleNamespace
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._agent.networks import action_size
from regret._base.errors import InputError, describe
from regret._readers.request import Request, needs_environment

_OBSERVATION_SIZE = {
    "obs_dim",
    "obs_size",
    "state_dim",
    "state_size",
    "input_dim",
    "n_observations",
}
_ACTION_SIZE = {"act_dim", "action_dim", "action_size", "n_actions", "num_actions"}
_FROM_ENVIRONMENT = {"env", "envs", "observation_space", "action_space", "obs_shape"}
_FROM_ENVIRONMENT |= _OBSERVATION_SIZE | _ACTION_SIZE
_CONSTANTS = {"device": "cpu", "state_space": None}
_WRAPPER_PREFIXES = ("module.", "_orig_mod.")  # Left by DataParallel and torch.compile.


def is_factory(found: Any, arguments: Mapping[str, Any]) -> bool:
    """Whether this builds a network. Otherwise it is one, and takes observations."""
    if not inspect.isfunction(found):
        return isinstance(found, type)
    return set(_required(found)) <= {*_FROM_ENVIRONMENT, *_CONSTANTS, *arguments}


def build(factory: Any, arguments: Mapping[str, Any], request: Request, label: str) -> Any:
    """Call a class or a function, filling in the arguments that describe the environment."""
    missing = [name for name in _required(factory) if name not in arguments]
    if unknown := [name for name in missing if name not in {*_FROM_ENVIRONMENT, *_CONSTANTS}]:
        raise InputError(
            f"{label} needs the arguments {', '.join(unknown)}. Add them to its name, as in "
            f"{label}:{unknown[0]}=VALUE, or name a function that builds it."
        )
    takes = inspect.signature(factory).parameters
    missing += [n for n in ("observation_space", "action_space") if n in takes and request.make_env]
    known = dict[str, Any](_CONSTANTS)
    if _FROM_ENVIRONMENT.intersection(missing):
        if request.make_env is None:
            raise needs_environment(f"Building {label}")
        known |= _described(*request.spaces)
    try:
        return factory(**{**{name: known[name] for name in missing}, **arguments})
    except Exception as error:
        raise InputError(
            f"Could not build {label} ({describe(error)}). Check the environment, or name a "
            "function that builds the network."
        ) from error


def fill(model: nn.Module, checkpoint: Any, name: object) -> None:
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


def _required(function: Any) -> list[str]:
    return [
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def _described(seen: Any, acted: Any) -> dict[str, Any]:
    """The environment, under the names that constructors ask for it by."""
    both = {"observation_space": seen, "action_space": acted}
    envs = SimpleNamespace(num_envs=1, **both, **{f"single_{k}": v for k, v in both.items()})
    size = int(seen.n) if isinstance(seen, spaces.Discrete) else math.prod(seen.shape)
    return {
        **both,
        **dict.fromkeys(("env", "envs"), envs),
        **dict.fromkeys(_OBSERVATION_SIZE, size),
        **dict.fromkeys(_ACTION_SIZE, action_size(acted)),
        "obs_shape": seen.shape,
    }


def _state_dicts(checkpoint: Any, depth: int = 3) -> Iterator[Mapping[str, Tensor]]:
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


def _renamed(state: Mapping[str, Tensor], wanted: Any) -> Mapping[str, Tensor]:
    for prefix in _WRAPPER_PREFIXES:
        if all(key.startswith(prefix) and key not in wanted for key in state):
            state = {key.removeprefix(prefix): value for key, value in state.items()}
    return state
