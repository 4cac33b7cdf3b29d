"""Finding prefilters by name."""

import inspect
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import gymnasium as gym
from torch import nn

from regret._base.errors import InputError, describe, unknown
from regret._base.modules import as_module
from regret._base.names import label_of, load_attribute, one_or_many, parse_call, plug_in
from regret._base.types import Json
from regret._base.written import as_declared


def known_prefilters() -> dict[str, type[nn.Module]]:
    package = plug_in("prefilters")
    return {name: getattr(package, name) for name in package.__all__}


def resolve_prefilters(given: object) -> list[nn.Module]:
    """Modules for names, classes, wrappers, modules and callables, alone or as `{key: one}`."""
    resolved = []
    for prefilter in one_or_many(given):
        if isinstance(prefilter, Mapping):
            resolved += [_on_entry(key, _resolve(each)) for key, each in prefilter.items()]
        else:
            resolved.append(_resolve(prefilter))
    return resolved


def _resolve(given: object) -> nn.Module:
    name, arguments = parse_call(given) if isinstance(given, str) else (None, {})
    found = given if name is None else load_attribute(name) if ":" in name else _built_in(name)
    if not callable(found):
        raise InputError(f"Expected a torch module or a callable but found {found!r}.")
    arguments = as_declared(found, arguments)
    if "key" in arguments and not _has_own_key(found):
        key = arguments.pop("key")
        return _on_entry(key, _built(found, arguments, label_of(given)))
    return _built(found, arguments, label_of(given))


def _built(found: Callable[..., object], arguments: Json, label: str) -> nn.Module:
    if not isinstance(found, type):
        return as_module(partial(found, **arguments) if arguments else found)
    if issubclass(found, gym.Wrapper):
        return as_module(plug_in("prefilters")._wrapping.Wrapping(partial(found, **arguments)))
    try:
        built: Any = found(**arguments)
        return as_module(built)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Could not build the prefilter {label} ({describe(error)}). "
            "Its arguments go after the name, as in name:key=value."
        ) from error


def _on_entry(key: object, prefilter: nn.Module) -> nn.Module:
    return as_module(plug_in("prefilters")._wrapping.OnEntry(str(key), prefilter))


def _has_own_key(prefilter: Callable[..., object]) -> bool:
    """Whether `key` is the prefilter's own argument. Torch's modules only seem to take any."""
    parameters = inspect.signature(prefilter).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())
    return "key" in parameters or (takes_any and inspect.isfunction(prefilter))


def _built_in(name: str) -> type[nn.Module]:
    known = known_prefilters()
    for option, prefilter in known.items():
        if option.lower() == name.lower():
            return prefilter
    raise unknown("prefilter", name, known, "Your own is named module:attribute.")
