"""Values as people write them. What could mean two things is refused, never guessed."""

import ast
import inspect
import math
import numbers
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from regret._base.errors import InputError

_CONSTANTS = {"true": True, "false": False, "none": None, "null": None}
_WORDS = {"yes": True, "on": True, "no": False, "off": False}
_SWITCHES = _WORDS | {"true": True, "y": True, "1": True, "false": False, "n": False, "0": False}
_MULTIPLES = {"k": 10**3, "m": 10**6, "g": 10**9}


class _Word(str):
    """A bare `yes` or `off`: text to code that compares it, a switch to code that tests it."""

    def __bool__(self) -> bool:
        return _WORDS[self.lower()]


class _Commas(tuple[int, ...]):
    """A bare `0,5`: a list, unless what takes it expects one number."""


def parse_value(text: str) -> object:
    """A Python literal where the text is one, else the text."""
    text = text.strip()
    if text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if text.lower() in _WORDS:
        return _Word(text)
    if text.startswith("~/"):
        return str(Path(text).expanduser())
    if re.fullmatch(r"[+-]?\d+(,\d+(e[+-]?\d+)?|(,\d{3})+)", text):
        if re.search(r",0\d|e", text):  # No list is written like this.
            return parse_number("The value", text)
        return _Commas(map(int, text.split(",")))
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return text


def as_declared(
    function: Callable[..., object], arguments: Mapping[str, object]
) -> dict[str, object]:
    """The arguments, read in the light of the function's defaults and annotations."""
    try:
        parameters = dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        parameters = {}
    return {name: _as_kind(name, value, parameters.get(name)) for name, value in arguments.items()}


def _as_kind(name: str, value: object, parameter: inspect.Parameter | None) -> object:
    default, annotation = (parameter.default, parameter.annotation) if parameter else (None, None)
    kinds = {type(default).__name__, *re.findall(r"\w+", str(annotation))}
    if isinstance(value, str) and "bool" in kinds and not kinds & {"str", "Literal"}:
        return parse_switch(name, value)
    if isinstance(value, _Word) and "str" in kinds:
        return str(value)
    if not isinstance(value, _Commas):
        return value
    lists = kinds & {"tuple", "list", "Sequence", "Iterable"}
    if isinstance(default, numbers.Real) or (kinds & {"int", "float"} and not lists):
        raise InputError(
            f"{name}={','.join(map(str, value))} could be one number or several. Write a number "
            f"with a decimal point and no separators, or a list in brackets: {name}={list(value)}."
        )
    return tuple(value)


def plain(value: object) -> object:
    """A scalar of NumPy or torch as the equal Python one, also inside a dictionary."""
    if type(value) is dict:
        return {key: plain(each) for key, each in value.items()}
    item = getattr(value, "item", None)
    return item() if callable(item) and getattr(value, "ndim", None) == 0 else value


def parse_switch(name: str, given: object) -> bool:
    """Left as it is, any text would count as true, `no` and `off` included."""
    word = str(plain(given)).strip().lower()
    if word not in _SWITCHES:
        raise InputError(f"{name} must be true or false, not {given!r}.")
    return _SWITCHES[word]


def parse_number(name: str, given: object) -> object:
    """Text such as 0.5, 0,5 or 1,000.5 as a number. Other values are left to the range checks."""
    if not isinstance(given, str):
        return plain(given)
    text = _with_point(name, given, ambiguous=",")
    for kind in (int, float):
        try:
            return kind(text)
        except ValueError:
            continue
    raise InputError(f"{name} must be a number, not {given!r}.")


def parse_count(name: str, given: object) -> int:
    """A positive whole number, written as 3200000, 3_200_000, 3.2e6, 3.2M or 3,200,000."""
    text = str(plain(given)).strip().lower()
    multiple = _MULTIPLES.get(text[-1:], 1)
    if multiple > 1:
        text = _with_point(name, text[:-1], ambiguous=",")
    else:  # A count has no decimals, so 1,000 is a thousand, and 1.000 may be.
        text = _with_point(name, text, ambiguous=".")
    try:
        value = float(text) * multiple
    except ValueError:
        value = math.nan
    if not (1 <= value < 1e15 and abs(value - round(value)) < 1e-6):
        raise InputError(
            f"{name} must be a whole number of at least 1, such as 5e4 or 50k, not {given!r}."
        )
    return round(value)


def _with_point(name: str, given: str, ambiguous: str) -> str:
    """Without thousands separators, and with a point for a decimal comma."""
    text = given.strip().replace("−", "-")
    if re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}[{ambiguous}]\d{{3}}", text):
        whole = text.replace(ambiguous, "")
        decimal = text.replace(",", ".").rstrip("0").rstrip(".")
        raise InputError(f"{name} {text} could mean {whole} or {decimal}. Write one of those.")
    grouped = re.fullmatch(r"[+-]?[1-9]\d{0,2}([,.'\s])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", text)
    if grouped and not re.fullmatch(r"[+-]?\d+\.\d+", text):
        text = text.replace(grouped[1], "")
    return text.replace(",", ".")
