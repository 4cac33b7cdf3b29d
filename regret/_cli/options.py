"""Each option once, for all the commands that take it."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, NamedTuple

import typer

from regret._base.errors import InputError
from regret._base.written import parse_number

Command = Callable[..., None]


class _Option(NamedTuple):
    kind: object
    metavar: str | None
    help: str
    aliases: tuple[str, ...] = ()
    keyword: str | None = None
    """Its name, where another command has an option of that name with another meaning."""


_NAMES = "a Gymnasium id, module:Id, module:factory or file.py:factory"
_OWN = "An RL Zoo folder names its own."
_SHIFT = "A shift of observations, actions or dynamics, name:key=value,..."
_MANY = list[str]
_ONE = "one"
"""Text that users may expect to repeat. Else the last value wins, as is usual."""

_PANELS = {
    "Environments": {
        "train": _Option(_ONE, "ENV", f"The training environment: {_NAMES}. {_OWN}", ("--env",)),
        "test": _Option(_ONE, "ENV", "The test environment. Default: the training one, shifted."),
        "env": _Option(_ONE, "ENV", f"The environment: {_NAMES}. {_OWN}", ("--train",)),
        "train_arg": _Option(_MANY, "K=V", "An argument of the training environment."),
        "test_arg": _Option(_MANY, "K=V", "An argument of the test environment."),
        "env_arg": _Option(_MANY, "K=V", "An argument of the environment.", ("--train-arg",)),
        "train_shift": _Option(_MANY, "SHIFT", _SHIFT),
        "test_shift": _Option(_MANY, "SHIFT", "The same for the test environment."),
        "shift": _Option(_MANY, "SHIFT", _SHIFT, ("--train-shift",)),
        "obs_key": _Option(
            _ONE,
            "KEY",
            "Entries of a dictionary observation: KEY, a.b, KEY,KEY, or all as one vector.",
        ),
    },
    "The sweep": {
        "swept": _Option(
            _MANY, "SHIFT", "A shift to sweep. Default: the standard suite.", keyword="shift"
        ),
        "severities": _Option(_MANY, "X", "From 0 (no shift) to 1. Default: 0, 0.25, 0.5 and 1."),
        "vary": _Option(
            _ONE, "NAME", "Sweep this argument of the shift; with no --shift, of the environment."
        ),
        "values": _Option(_MANY, "V", "A value of that argument."),
    },
    "A trained agent": {
        "agent": _Option(_ONE, "SOURCE", "A checkpoint, an RL Zoo folder or file.py:Class."),
        "agents": _Option(
            _MANY,
            "SOURCE",
            "A checkpoint, an RL Zoo folder or file.py:Class. Several, or a quoted glob, are the "
            "runs of one method.",
            keyword="agent",
        ),
        "encoder": _Option(_MANY, "SOURCE", "An encoder: a file, hf:NAME or file.py:name."),
        "weights": _Option(
            _ONE, "FILE", "The state dict of a class; FILE:NAME picks one of several."
        ),
        "outputs": _Option(_ONE, "NAMES", "What forward returns, as in value,logits,state."),
        "cut": _Option(_ONE, "LAYER", "The layer that ends the encoder, or all to sweep them."),
        "obs_stats": _Option(_ONE, "FILE", "Normalisation statistics, such as vecnormalize.pkl."),
        "head": _Option(_ONE, "FILE", "Use this retrained head, from a run folder's heads/."),
        "trust_pickle": _Option(bool, None, "Permit unrestricted unpickling, which can run code."),
    },
    "Training": {
        "prefilter": _Option(_MANY, "NAME", "A fixed first stage: a name or module:attribute."),
        "recognition": _Option(_ONE, "NAME", "The encoder's auxiliary objective, such as mico."),
        "learner": _Option(str, "NAME", "ppo, skrl or sac, with settings as in ppo:epochs=4."),
        "network": _Option(str, "K=V,...", "The networks, as in encoder=nature,width=512."),
        "random_actions": _Option(float, "P", "Train with this chance of a random action."),
        "masking": _Option(float, "P", "After training, zero each input with this chance."),
        "isolated": _Option(_MANY, "NAME", "Measure an encoder that trains beside SAC's own."),
        "preset": _Option(str, "NAME", "quick, standard (the default) or paper."),
        "steps": _Option(str, "N", "Transitions for a whole agent, as in 3.2M."),
        "head_steps": _Option(str, "N", "Transitions for each head."),
        "max_head_steps": _Option(
            str, "N", "The limit to which a search's budget grows while the verdict hangs on it."
        ),
        "seeds": _Option(int, "N", "The number of runs. Default: 5."),
        "seed": _Option(int, "S", "The first seed. Default: 0."),
    },
    "Measuring": {
        "protocol": _Option(str, "NAME", "tight (the default) or paper."),
        "search": _Option(_MANY, "NAME", "Run only these head searches."),
        "control": _Option(_MANY, "NAME", "untrained adds that control; none leaves out all."),
        "episodes": _Option(str, "N", "Episodes behind each value."),
        "actions": _Option(str, "MODE", "sample or greedy, for every term."),
        "discount": _Option(float, "G", "Discount the returns. Default: 1."),
        "optimal": _Option(float, "V", "The best value in the test environment."),
        "train_optimal": _Option(float, "V", "The best value in training, where it differs."),
        "worst": _Option(float, "V", "The bottom of the scale. Default: declared, or random play."),
        "threshold": _Option(float, "R", "The regret that counts as high. Default: 0.1."),
        "sampled": _Option(bool, None, "Use episodes even where values could be exact."),
    },
    "Running": {
        "out": _Option(
            str, "DIR", "The run folder, which the same command resumes. Default: in runs/."
        ),
        "label": _Option(str, "TEXT", "The agent's name in reports."),
        "workers": _Option(int, "N", "Local processes. Default: one for each core."),
        "scheduler": _Option(str, "ADDRESS", "A Dask scheduler to run on instead."),
        "device": _Option(str, "D", "A torch device. Default: cpu."),
        "tensorboard": _Option(bool, None, "Also write TensorBoard events into the run folder."),
        "video": _Option(bool, None, "Also film one episode, before and after retraining."),
        "dry_run": _Option(bool, None, "List the jobs and estimate the time; train nothing."),
        "json": _Option(bool, None, "Print only the result, as JSON."),
    },
}

LOADING = "weights outputs cut obs_stats trust_pickle prefilter"
ONE_ENVIRONMENT = "env env_arg shift obs_key"
BUDGETS = "preset steps head_steps max_head_steps seeds seed learner network"
MEASURING = "protocol search control episodes actions discount optimal worst threshold sampled"
RUNNING = "out workers scheduler device tensorboard video json"


def takes(*groups: str) -> Callable[[Command], Command]:
    """Add the named options to a command. Its last parameter receives those that were given."""
    wanted = " ".join(groups).split()
    found = [
        (option.keyword or name, option, panel)
        for panel, options in _PANELS.items()
        for name, option in options.items()
        if name in wanted
    ]

    def add(command: Command) -> Command:
        @wraps(command)
        def run(**typed: object) -> None:
            values = {name: _read(name, option, typed.pop(name)) for name, option, _ in found}
            command(**typed, options={k: v for k, v in values.items() if v is not None})

        *own, _ = inspect.signature(command).parameters.values()
        parameters = [*own, *(_parameter(*each) for each in found)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        return run

    return add


def _read(name: str, option: _Option, typed: object) -> object:
    if typed is None or typed is False or typed == []:
        return None
    if name == "agent" and isinstance(typed, list) and len(typed) == 1:
        return typed[0]
    if option.kind == _ONE and isinstance(typed, list):
        if len(set(typed)) > 1:
            raise typer.BadParameter(
                f"{_flag(name)} takes one value, not {' and '.join(typed)}. To compare several, "
                "declare a study."
            )
        return typed[0]
    try:
        return parse_number(_flag(name), typed) if option.kind in (int, float) else typed
    except InputError as error:
        raise typer.BadParameter(str(error)) from None


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _parameter(name: str, option: _Option, panel: str) -> inspect.Parameter:
    described = typer.Option(
        _flag(name),
        *option.aliases,
        metavar=option.metavar or "",
        help=option.help + " Repeatable." * (option.kind == _MANY),
        rich_help_panel=panel,
        show_default=False,
    )
    kind = bool if option.kind is bool else _MANY if option.kind in (_ONE, _MANY) else str
    annotation = Annotated[kind | None, described]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )
