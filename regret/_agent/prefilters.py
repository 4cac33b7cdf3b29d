"""Finding prefilters by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
from torch import nn

from regret._base.errors import InputError, describe, unknown
from regret._base.modules import as_module
from regret._base.names import label_of, load_attribute, one_or_many, parse_call, plug_in


class _Wrapping(nn.Identity):
    """A Gymnasium wrapper used as a prefilter."""

    def __init__(self, wrap: Callable[[gym.Env[Any, Any]], gym.Env[Any, Any]]) -> None:
        super().__init__()
        self.wrap = wrap


def known_prefilters() -> dict[str, Any]:
    package = plug_in("prefilters")
    return {name: getattr(package, name) for name in package.__all__}


def resolve_prefilters(given: Any) -> list[nn.Module]:
    """Modules for names, classes, wrappers, modules and callables."""
    return [_resolve(prefilter) for prefilter in one_or_many(given)]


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
