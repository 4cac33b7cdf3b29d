"""Names such as `file.py:Class`, and classes: finding them and building the network."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch
from gymnasium import spaces
from torch import nn
from torch.nn.parameter import is_lazy

from regret._base.errors import InputError, describe
from regret._base.names import load_attribute, parse_call
from regret._base.written import as_declared
from regret._readers.copies import unwrapped
from regret._readers.formats import skrl_models
from regret._readers.given import Given
from regret._readers.request import Request, Space, head_width, needs_environment
from regret._readers.whole_modules import classes_beside
from regret._spaces.layout import Layout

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
_SETTINGS = ("config", "hyper_parameters", "args")
_CONSTANTS = {"device": "cpu", "state_space": None}


def claims(given: Given) -> bool:
    named = ":" in given.name.removeprefix(given.path.drive) and not given.path.exists()
    return named or isinstance(given.value, type)


def names_a_class(given: Given) -> bool:
    if given.name.startswith("hf:") or not claims(given):
        return False
    return isinstance(given.value or load_attribute(parse_call(given.name)[0]), type)


def read(given: Given, request: Request) -> Given:
    location, arguments = parse_call(given.name)
    found = load_attribute(location) if location else given.value
    label = Path(location).name or given.label
    if not (callable(found) and _is_factory(found, arguments)):
        return Given.of(found, label)
    if not (isinstance(found, type) and issubclass(found, nn.Module)):
        return Given.of(_build(found, arguments, request, label), label)
    request.classes.update(classes_beside(found))
    if isinstance(saved := unwrapped(request.checkpoint), found):
        return Given.of(saved, label)
    build = partial(_build, found, arguments, request, label)
    return Given.of(build() if request.weights is not None else _trained(build, label), label)


def _trained(build: Callable[[], Any], label: str) -> object:
    """A network whose constructor loads or sets its weights, and so builds the same one twice."""
    seed, built, again = torch.initial_seed(), build(), build()
    pairs = [*zip(built.parameters(), again.parameters(), strict=True)]
    reseeded = bool(pairs) and torch.initial_seed() != seed
    if reseeded or any(is_lazy(one) or not torch.equal(one, other) for one, other in pairs):
        raise InputError(
            f"No --weights were given, so {label} would be measured with the random weights of its "
            "constructor. Give them, or to measure an untrained network, name a function that "
            "builds it."
        )
    return built


def _is_factory(found: object, arguments: Mapping[str, object]) -> bool:
    """Whether this builds a network. Otherwise it is one, and takes observations."""
    if not inspect.isfunction(found):
        return isinstance(found, type)
    return set(_required(found)) <= {*_FROM_ENVIRONMENT, *_CONSTANTS, *arguments}


def _build(
    factory: Callable[..., object], arguments: Mapping[str, object], request: Request, label: str
) -> object:
    """Call a class or a function, filling in the arguments that describe the environment."""
    takes = inspect.signature(factory).parameters
    arguments = {**_recorded(takes, request.checkpoint), **as_declared(factory, arguments)}
    missing = [name for name in _required(factory) if name not in arguments]
    if unknown := [name for name in missing if name not in {*_FROM_ENVIRONMENT, *_CONSTANTS}]:
        raise InputError(
            f"{label} needs the arguments {', '.join(unknown)}. Add them to its name, as in "
            f"{label}:{unknown[0]}=VALUE, or name a function that builds it."
        )
    missing += [n for n in ("observation_space", "action_space") if n in takes and request.make_env]
    missing += ["device"] if "device" in takes else []  # It is moved later, if need be.
    known = dict[str, object](_CONSTANTS)
    if _FROM_ENVIRONMENT.intersection(missing):
        (seen, acted), layout = request.spaces, request.layout
        if seen is None or acted is None:
            raise needs_environment(f"Building {label}")
        known |= _described(seen if layout is None or layout.flat else layout.space, acted)
    try:
        with skrl_models.first_versions_arguments():
            return factory(**{**{name: known[name] for name in missing}, **arguments})
    except Exception as error:
        raise InputError(
            f"Could not build {label} ({describe(error)}). Check the environment, or name a "
            "function that builds the network."
        ) from error


def _recorded(takes: Mapping[str, inspect.Parameter], checkpoint: object) -> dict[str, object]:
    """The constructor's arguments among the settings that a script saved with its weights."""
    found: dict[str, object] = {}
    for saved in map(checkpoint.get, _SETTINGS) if isinstance(checkpoint, Mapping) else ():
        found |= saved if isinstance(saved, Mapping) else getattr(saved, "__dict__", {})
    return {
        name: value
        for name, value in found.items()
        if name in takes and name not in {*_FROM_ENVIRONMENT, *_CONSTANTS}
        if isinstance(value, int | float) or takes[name].default is takes[name].empty
    }


def _required(function: Callable[..., object]) -> list[str]:
    return [
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if parameter.default is parameter.empty
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


def _described(seen: Space, acted: Space) -> dict[str, object]:
    """The environment, under the names that constructors ask for it by."""
    both = {"observation_space": seen, "action_space": acted}
    envs = SimpleNamespace(num_envs=1, **both, **{f"single_{k}": v for k, v in both.items()})
    size = spaces.flatdim(seen) if seen.shape is not None else Layout.of(seen).size
    return {
        **both,
        **dict.fromkeys(("env", "envs"), envs),
        **dict.fromkeys(_OBSERVATION_SIZE, size),
        **dict.fromkeys(_ACTION_SIZE, head_width(acted)),
        "obs_shape": seen.shape,
    }
