"""Groups of options as the flags of a command, and the groups that only commands take."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, TypedDict

import typer

from regret._base.option import Option, flag, options_in

Command = Callable[..., None]

_sweep = partial(Option, "The sweep", repeated="collected")
_running = partial(Option, "Running")


class Scale(TypedDict, total=False):
    shift: Annotated[str, _sweep("SHIFT", "One to sweep. Default: the standard suite.")]
    severities: Annotated[str, _sweep("X", "From 0 (no shift) to 1. Default: 0, 0.25, 0.5, 1.")]
    vary: Annotated[
        str,
        _sweep("NAME", "Sweep this argument of the shift, or else of --env.", repeated="refused"),
    ]
    values: Annotated[str, _sweep("V", "A value of that argument.")]


class DryRun(TypedDict, total=False):
    dry_run: Annotated[bool, _running(None, "List the jobs and estimate the time; train nothing.")]


class AsJson(TypedDict, total=False):
    json: Annotated[bool, _running(None, "Print only the result, as JSON.")]


def takes(*groups: type) -> Callable[[Command], Command]:
    """Add the groups' options to a command. Its last parameter receives those that were given."""
    options = options_in(*groups)

    def add(command: Command) -> Command:
        @wraps(command)
        def run(**typed: object) -> None:
            values = {name: _given(name, each, typed.pop(name)) for name, each in options.items()}
            command(**typed, options={k: v for k, v in values.items() if v is not None})

        *own, _ = inspect.signature(command).parameters.values()
        parameters = [*own, *(_parameter(*each) for each in options.items())]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return add


def _given(name: str, option: Option, typed: object) -> object:
    if not isinstance(typed, list):
        return None if typed is False else typed
    if option.repeated == "refused" and len(set(typed)) > 1:
        raise typer.BadParameter(
            f"{flag(name)} takes one value, not {' and '.join(typed)}. To compare several, "
            "declare a study."
        )
    if option.repeated == "refused" or (name == "agent" and len(typed) == 1):
        return next(iter(typed), None)
    return typed or None


def _parameter(name: str, option: Option) -> inspect.Parameter:
    default = f" Default: {option.default}." if option.default or option.default == 0 else ""
    switch, repeatable = option.metavar is None, option.repeated == "collected"
    described = typer.Option(
        *filter(None, [flag(name), option.alias]),
        metavar=option.metavar or "",
        help=option.help + default * (not switch) + " Repeatable." * repeatable,
        rich_help_panel=option.panel,
        show_default=False,
    )
    kind = bool if switch else str if option.repeated == "last wins" else list[str]
    annotation = Annotated[kind | None, described]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
