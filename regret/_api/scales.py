"""The rows of a sweep: each shift at each severity, or at each value of one argument."""

import inspect
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from regret._base.errors import InputError
from regret._base.findings import SweepPoint
from regret._base.names import label_of, parse_call
from regret._base.written import parse_number, parse_value, plain
from regret._environments.shift import checked_severity

SEVERITY = "severity"
SEVERITIES = (0.0, 0.25, 0.5, 1.0)


@dataclass(frozen=True)
class Point:
    """One test environment."""

    shift: object
    """None where the argument is the environment's."""
    argument: str
    value: object

    @property
    def title(self) -> str:
        setting = f"{self.argument}={self.value}"
        if self.shift is None:
            return setting
        name = label_of(self.shift)
        return f"{name}{',' if parse_call(name)[1] else ':'}{setting}"

    @property
    def options(self) -> dict[str, object]:
        """What `decompose` takes for this row."""
        value = self._parsed
        if self.shift is None:
            return {"test_arg": {self.argument: value}}
        if callable(self.shift):
            return {"test_shift": partial(self.shift, **{self.argument: value})}
        return {"test_shift": self.title}

    @property
    def labels(self) -> SweepPoint:
        value = self._parsed
        if isinstance(value, bool) or not (isinstance(value, int | float) and math.isfinite(value)):
            value = str(self.value)
        shift = "environment" if self.shift is None else label_of(self.shift)
        severity = float(value) if self.argument == SEVERITY else None
        return SweepPoint(shift, severity, self.argument, value)

    @property
    def _parsed(self) -> object:
        return parse_value(self.value) if isinstance(self.value, str) else self.value


def scale_of(severities: object, vary: str | None, values: object) -> tuple[str, list[object]]:
    """The argument to sweep, and its values."""
    if vary is None and values is None:
        given = SEVERITIES if severities is None else _listed("--severities", severities)
        return SEVERITY, [*sorted({each for text in given for each in _severities(text)})]
    if vary is None or values is None:
        raise InputError(
            "--vary and --values go together, as in --vary std --values 0.1 --values 0.5."
        )
    if severities is not None:
        raise InputError("--vary takes the place of --severities. Leave out one of the two.")
    if vary == SEVERITY:
        return scale_of(values, None, None)
    return vary, list({str(each): each for each in _listed("--values", values)}.values())


def points(shifts: Iterable[object], argument: str, values: Iterable[object]) -> list[Point]:
    distinct = list(dict.fromkeys(shifts))
    names = [label_of(shift) for shift in distinct]
    for shift, name in zip(distinct, names, strict=True):
        if names.count(name) > 1:
            raise InputError(f"Two shifts are both called {name}. Give each a name of its own.")
        if argument in parse_call(name)[1]:
            raise InputError(
                f"The sweep sets {argument} itself, so leave it out of {name}. Give its values "
                f"with {'--severities' if argument == SEVERITY else '--values'}."
            )
        if callable(shift) and not _takes(inspect.signature(shift).parameters, argument):
            raise InputError(
                f"The shift {name} takes no {argument}. Name one of its arguments with --vary."
            )
    return [Point(shift, argument, value) for shift in distinct for value in values]


def _takes(parameters: Mapping[str, inspect.Parameter], name: str) -> bool:
    return name in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def _listed(flag: str, given: object) -> list[object]:
    given = plain(given)
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    if not (found := [plain(each) for each in several]):
        raise InputError(f"The list of {flag} is empty. Give at least one.")
    return found


def _severities(given: object) -> list[float]:
    """`0.25,0.5` is a list, and `0,5` a number with a decimal comma."""
    parts = [given]
    if given == "0,1":
        raise InputError("--severities 0,1 could mean 0.1, or 0 and 1. Write 0.1 or 0,1.0.")
    if isinstance(given, str) and ("." in given or given.count(",") > 1):
        parts = [*given.split(",")]
    return [checked_severity(parse_number("--severities", part)) + 0.0 for part in parts]
