"""Finding prefilters by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
from torch import nn

from regret._errors import InputError, describe, unknown
from regret._modules import as_module
from regret._names import load_attribute, parse_call, plug_in


class _Wrapping(nn.Identity):
    """A Gymnasium wrapper used as a prefilter."""

    def __init__(self, wrap: Callable[[gym.Env[Any, Any]], gym.Env[Any, Any]]) -> None:
        super().__init__()
        self.wrap = wrap


def known_prefilters() -> dict[str, Any]:
    package = plug_in("prefilters")
    return {name: getattr(package, name) for name in package.__all__}


def one_or_many(given: Any) -> list[Any]:
    """Repeatable options take one value or a list."""
    return [] if given is None else list(given) if isinstance(given, list | tuple) else [given]


def resolve_prefilters(given: Any) -> list[nn.Module]:
    """Modules for names, classes, wrappers, modules and callables."""
    return [_resolve(prefilter) for prefilter in one_or_many(given)]


def label_of(thing: Any) -> str:
    """What to call an environment, a shift or a prefilter in results."""
    if isinstance(thing, str):
        return thing
    if isinstance(thing, partial):
        return label_of(thing.func)
    return str(getattr(thing, "__name__", type(thing).__name__))


def _resolve(given: Any) -> nn.Module:
    found: Any = given
    arguments: dict[str, Any] = {}
    if isinstance(given, str):
        name, arguments = parse_call(given)
        found = load_attribute(name) if ":" in name else _built_in(name)
    if not isinstance(found, type):
        function: Any = partial(found, **arguments) if arguments else found
        return as_module(function)
    if issubclass(found, gym.Wrapper):
        return _Wrapping(partial(found, **arguments))
    try:
        built: Any = found(**arguments)
        return as_module(built)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Could not build the prefilter {label_of(given)} ({describe(error)}). "
            "Its arguments go after the name, as in name:key=value."
        ) from error


def _built_in(name: str) -> Any:
    known = known_prefilters()
    for option, prefilter in known.items():
        if option.lower() == name.lower():
            return prefilter
    raise unknown("prefilter", name, known, "Your own is named module:attribute.")
