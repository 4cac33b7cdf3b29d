"""Finding objectives by name."""

import dataclasses
import re
from collections.abc import Mapping

from regret._base.errors import InputError, unknown
from regret._base.names import load_attribute, parse_call
from regret._base.written import as_declared
from regret.objectives._objective import FUNCTIONS, OBJECTIVES, Objective

_SWITCHES = [field.name for field in dataclasses.fields(Objective) if field.name not in FUNCTIONS]


def resolve(given: object, known: Mapping[str, Objective] = OBJECTIVES) -> Objective:
    """The objective for an `Objective`, `name` or `module:attribute`, each with `:key=value,...`.

    None stands for `none`.
    """
    if isinstance(given, Objective):
        return given
    if given is not None and not isinstance(given, str):
        raise InputError(f"Expected an objective's name or an Objective but found {given!r}.")
    # Keys may be written like options, as in self-prediction=0.
    name, switches = parse_call(re.sub(r"-(?=\w+\s*=)", "_", given or "none"))
    switches = dict(map(_switch, as_declared(Objective, switches).items()))
    return dataclasses.replace(_find(name, known), **switches)


def _find(name: str, known: Mapping[str, Objective]) -> Objective:
    if (spelling := name.lower().replace("_", "-")) in known:
        return known[spelling]
    if ":" not in name:
        raise unknown("method", name, known, "Your own Objective is named module:attribute.")
    if name.partition(":")[0].lower() in known:
        raise InputError(f"Expected name:key=value,... but found {name!r}.")
    found = load_attribute(name)
    if not isinstance(found, Objective):
        raise InputError(
            f"{name} is a {type(found).__name__}, not a regret.objectives.Objective. "
            "Wrap a distance as Objective(distance=...)."
        )
    return found


def _switch(assignment: tuple[str, object]) -> tuple[str, object]:
    key, value = assignment
    if key in ("normalisation", "normalization"):
        return "normalisation", str(value).lower()  # The word none was read as None.
    if key not in _SWITCHES:
        raise unknown("switch of an objective,", key, _SWITCHES)
    return key, value
