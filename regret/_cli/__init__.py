"""The command line. Each command imports what it needs when it runs, so `--help` is instant."""

import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from regret._base.errors import InputError
from regret._base.types import Json
from regret._base.version import VERSION
from regret._cli import chores, inspect_view
from regret._cli.options import BUDGETS, LOADING, MEASURING, ONE_ENVIRONMENT, RUNNING, takes
from regret._cli.terminal import (
    console,
    default_folder,
    perform,
    prepare_process,
    say,
    unless_finished,
)

if TYPE_CHECKING:
    from regret._api.result import Result, Results

    Outcome = Json | Result | Results

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def main() -> None:
    prepare_process()
    sys.path.insert(0, str(Path.cwd()))
    app(prog_name="regret")


def _version(wanted: bool) -> None:
    if wanted:
        print(f"regret {VERSION}")
        raise typer.Exit


@app.callback()
def _regret(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, metavar="", help="Show the version.")
    ] = False,
) -> None:
    """Your agent fails in a shifted environment. Is the encoder at fault, or the head?

    Examples:

    ```
    regret decompose --train KeyDoorTrain --test KeyDoorTest
    regret decompose --agent ppo.zip --train CartPole-v1 --test-shift noise
    regret sweep --agent zoo/ppo/LunarLander-v2_1
    regret recognition --encoder hf:facebook/dinov2-small --env my_env.py:make
    regret study table1 --out runs/table1
    ```
    """


@app.command()
@takes(
    "train test train_arg test_arg train_shift test_shift obs_key agents head",
    "recognition random_actions masking isolated train_optimal label dry_run",
    *(LOADING, BUDGETS, MEASURING, RUNNING),
)
def decompose(options: Json) -> None:
    """Split an agent's regret between its encoder and its head.

    Examples:

    ```
    regret decompose --train KeyDoorTrain --test KeyDoorTest --prefilter HideDoor
    regret decompose --train CartPole-v1 --test-shift affine:scale=-1 --optimal 500
    regret decompose --agent ppo.py:Agent --weights agent.pt --cut network \\
        --train envs.mine:plain --test envs.mine:dark
    ```
    """
    options, as_json = _for_a_run(options, *map(options.get, ("train", "test", "agent")))

    def work() -> "Outcome":
        from regret._api.measure import decompose
        from regret._api.study import Study

        if options.pop("dry_run", False):
            return Study(**options)._dry_run({})
        result: Outcome = decompose(options.pop("train", None), **options)
        return result

    resumable = not options.get("dry_run")
    perform(partial(unless_finished, work, options), _show, as_json=as_json, resumable=resumable)


@app.command()
@takes(
    "env env_arg train_shift obs_key swept severities vary values agents head",
    "recognition random_actions masking train_optimal label dry_run",
    *(LOADING, BUDGETS, MEASURING, RUNNING),
)
def sweep(options: Json) -> None:
    """Profile an agent: its split under several shifts at several severities.

    Its defaults are leaner than those of decompose. Examples:

    ```
    regret sweep --agent zoo/ppo/LunarLander-v2_1
    regret sweep --agent ppo.zip --env CartPole-v1 --shift noise --severities 0.25 --severities 1
    regret sweep --agent ppo.zip --env Pendulum-v1 --vary g --values 5 --values 15
    ```
    """
    named = {k: v for k, v in options.items() if k not in ("shift", "severities", "values")}
    options.setdefault("out", default_folder(["sweep", *map(options.get, ("env", "agent"))], named))
    options, as_json = _for_a_run(options)
    rehearse = options.get("dry_run", False)

    def work() -> "Outcome":
        from regret._api.sweeps import Sweep

        options.pop("dry_run", None)
        declared = Sweep(options.pop("env", None), options)
        return declared._dry_run({}) if rehearse else declared.run()

    perform(partial(unless_finished, work, options), _show, as_json=as_json, resumable=not rehearse)


@app.command()
@takes("encoder masking", ONE_ENVIRONMENT, LOADING, BUDGETS, MEASURING, RUNNING)
def recognition(options: Json) -> None:
    """Measure an encoder that has no head, or rank several.

    Examples:

    ```
    regret recognition --encoder hf:facebook/dinov2-small --env my_env.py:make
    regret recognition --encoder a.onnx --encoder b.pt2 --env CartPole-v1
    ```
    """
    options, as_json = _for_a_run(options, options.get("env"))

    def work() -> "Outcome":
        from regret._api.measure import recognition_regret

        encoders = options.pop("encoder", [])
        encoder = encoders[0] if len(encoders) == 1 else encoders
        result: Outcome = recognition_regret(encoder, options.pop("env", None), **options)
        return result

    perform(partial(unless_finished, work, options), _show, as_json=as_json, resumable=True)


@app.command()
@takes("head seed episodes actions discount device json", ONE_ENVIRONMENT, LOADING)
def inspect(
    source: Annotated[str, typer.Argument(help="Anything that --agent or --encoder takes.")],
    options: Json,
) -> None:
    """Show where an agent can be cut, its preprocessing, and its return.

    Example:

    ```
    regret inspect zoo/ppo/MountainCar-v0_1
    regret inspect model.zip --env MountainCar-v0
    ```
    """
    as_json = options.pop("json", False)

    def work() -> Json:
        from regret._api.inspection import inspect

        return inspect(source, options.pop("env", None), options)

    perform(work, partial(inspect_view.show, console=console()), as_json=as_json)


@app.command()
@takes(
    "agent encoder test test_arg test_shift seed episodes actions device json",
    *(ONE_ENVIRONMENT, LOADING),
)
def denoising(options: Json) -> None:
    """Measure how well an encoder ignores noise: its denoising factor.

    With --test, the noise is also redrawn from that environment, out of distribution. Example:

    ```
    regret denoising --agent sac.zip --env Pendulum-v1 --shift gaussian-dimensions
    ```
    """
    as_json = options.pop("json", False)

    def work() -> Json:
        from regret._cli.denoising import factors

        return factors(options)

    def show(facts: Json) -> None:
        from regret._report import Table

        rows = [[row["encoder"], row["DF"], row["DF_ood"]] for row in facts["rows"]]
        console().print(Table(["Encoder", "DF", "DF_ood"], rows).without_empty_columns())
        for warning in facts["warnings"]:
            say(f"Warning: {warning}")

    perform(work, show, as_json=as_json)


@app.command()
@takes("dry_run", BUDGETS, MEASURING, RUNNING)
def study(
    name: Annotated[str, typer.Argument(help="One from `regret list`, or your own file.py.")],
    stored: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="DIR",
            help="Train nothing, and draw the tables and figures from the result.json there.",
        ),
    ] = None,
    *,
    options: Json,
) -> None:
    """Run a study: agents by environments by seeds.

    Examples:

    ```
    regret study table1 --preset paper --out runs/table1
    regret study my_study.py --dry-run
    ```
    """
    out, for_a_run = options.get("out"), options.keys() - {"out", "preset", "json"}
    options, as_json = _for_a_run(options, name.removesuffix(".py"))
    rehearse = options.pop("dry_run", False)

    def work() -> "Outcome":
        from regret._cli.studies import find_study

        study = find_study(name)
        if stored is not None:
            if for_a_run or out is None:
                raise InputError("--from trains nothing. Give it --out, and no option of a run.")
            return study._redrawn(stored, Path(out).expanduser(), options)
        found = study._declared(options)
        options["out"] = out or found._options.get("out") or options["out"]
        return found._dry_run(options) if rehearse else found.run(**options)

    perform(work, _show, as_json=as_json, resumable=not (rehearse or stored))


app.command()(chores.report)
app.command()(chores.export)
app.command()(chores.prune)
app.command("list")(chores.list_names)


def _for_a_run(options: Json, *named_after: object) -> tuple[Json, bool]:
    """The given options with a run folder and progress, and whether JSON is wanted."""
    as_json = options.pop("json", False)
    options.setdefault("out", default_folder(list(named_after), options))
    return options | {"progress": True}, as_json


def _show(outcome: "Outcome") -> None:
    from regret._cli.views import show

    show(outcome, console())
