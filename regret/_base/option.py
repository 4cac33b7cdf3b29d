"""What is known of one option, and the ways in which its value is read. It imports no torch."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Literal, TypeAlias

from regret._base.errors import InputError
from regret._base.names import one_or_many, parse_assignments
from regret._base.settings import check_choice, check_count, check_number
from regret._base.written import parse_count, parse_number, plain

Reader: TypeAlias = Callable[[str, object], object]
"""From an option's flag and what the user gave to the checked value."""


@dataclass(frozen=True)
class Option:
    panel: str
    """Its heading in `--help`."""
    metavar: str | None
    """None for a switch."""
    help: str
    read: Reader = lambda flag, given: plain(given)
    _: KW_ONLY
    default: object = None
    repeated: Literal["last wins", "refused", "collected"] = "last wins"
    """What the command line does with several values."""
    alias: str | None = None


def options_in(*groups: type) -> dict[str, Option]:
    """The options of TypedDicts whose entries are `Annotated[type, Option(...)]`."""
    hints = {name: hint for group in groups for name, hint in group.__annotations__.items()}
    return {name: hint.__metadata__[0] for name, hint in hints.items()}


def flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def number(low: float = -math.inf, high: float = math.inf) -> Reader:
    def read(name: str, given: object) -> object:
        check_number(name, value := parse_number(name, given), low, high)
        return value

    return read


def whole(low: int, high: float = math.inf, parse: Reader = parse_number) -> Reader:
    def read(name: str, given: object) -> object:
        check_count(name, value := parse(name, given), low, high)
        return value

    return read


def count(low: int = 1, high: float = math.inf) -> Reader:
    """A whole number that may be written as 3.2M."""
    return whole(low, high, parse_count)


def choice(*allowed: str) -> Reader:
    def read(name: str, given: object) -> object:
        check_choice(name, given, allowed)
        return plain(given)

    return read


def assignments(name: str, given: object) -> object:
    if isinstance(given, Mapping):
        return plain(dict(given))
    return parse_assignments(*map(str, one_or_many(given)))


def distinct_names(name: str, given: object) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(str, one_or_many(given))))


def count_or_seeds(name: str, given: object) -> object:
    if not isinstance(given := parse_number(name, given), Iterable):
        return whole(1, 10_000)(name, given)
    seeds = [whole(0)("Each of the seeds", seed) for seed in given]
    if not seeds or len(set(seeds)) < len(seeds):
        raise InputError(f"seeds must be a count or different numbers, not {seeds!r}.")
    return seeds
