"""Finding shifts by name."""

import inspect
from functools import partial
from typing import Any

from regret._base.errors import InputError, unknown
from regret._base.names import load_attribute, parse_call, plug_in
from regret._environments.traits import Wrap


def known_shifts() -> dict[str, Any]:
    general = plug_in("shifts")
    own = {name.lower(): getattr(general, name) for name in general.__all__}
    return {**own, **plug_in("envs")._SHIFTS}


def resolve_shift(given: Any) -> Wrap:
    if callable(given):
        return partial(given)
    name, arguments = parse_call(str(given))
    if ":" in name:
        if not callable(found := load_attribute(name)):
            raise InputError(f"The shift {name} is a {type(found).__name__}, not a wrapper.")
        return partial(found, **arguments)
    spelling = {"colour": "color", "greyscale": "grayscale"}.get(name.lower(), name.lower())
    if spelling not in (shifts := known_shifts()):
        raise unknown("shift", name, shifts, "Your own wrapper is named module:attribute.")
    accepted = list(inspect.signature(shifts[spelling]).parameters)[1:]
    for key in arguments:
        if key not in accepted:
            raise unknown(f"argument of the shift {name},", key, accepted)
    return partial(shifts[spelling], **arguments)
