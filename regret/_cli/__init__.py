"""The command line. Each command imports what it needs when it runs, so `--help` is instant."""

import sys
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from regret._base.errors import InputError
from regret._base.types import Json
from regret._base.version import VERSION
from regret._cli import folders, inspect_view
from regret._cli.options import AsJson, DryRun, Scale, takes
from regret._cli.terminal import (
    console,
    default_folder,
    import_library,
    perform,
    prepare_process,
    say,
)
from regret._method.planning import keywords as kw

if TYPE_CHECKING:
    from regret._api.result import Result, Results

    Outcome = Json | Result | Results

_OF_AN_AGENT = (kw.Observing, kw.Subject, kw.LoadOptions, kw.Masking, kw.OfOneRow, DryRun)
_OF_A_RUN = (kw.Measuring, kw.Running, AsJson)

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
    regret explain --agent ppo.zip --train ALE/Pong-v5 --test-shift color
    regret sweep --agent zoo/ppo/LunarLander-v2_1
    regret recognition --encoder hf:facebook/dinov2-small --env my_env.py:make
    regret study table1 --out runs/table1
    ```
    """


@app.command()
@takes(kw.Train, kw.Test, kw.TrainChanges, kw.TestChanges, *_OF_AN_AGENT, kw.Isolated, *_OF_A_RUN)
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

    def work(options: Json) -> "Outcome":
        from regret._api.measure import decompose
        from regret._api.study import Study

        if options.pop("dry_run", False):
            return Study(**options)._dry_run({})
        result: Outcome = decompose(options.pop("train", None), **options)
        return result

    _run(work, options, [*map(options.get, ("train", "test", "agent"))])


@app.command()
@takes(kw.Env, kw.EnvArguments, Scale, kw.TrainShift, *_OF_AN_AGENT, *_OF_A_RUN)
def sweep(options: Json) -> None:
    """Profile an agent: its split under several shifts at several severities.

    Its defaults are leaner than those of decompose. Examples:

    ```
    regret sweep --agent zoo/ppo/LunarLander-v2_1
    regret sweep --agent ppo.zip --env CartPole-v1 --shift noise --severities 0.25 --severities 1
    regret sweep --agent ppo.zip --env Pendulum-v1 --vary g --values 5 --values 15
    ```
    """

    def work(options: Json) -> "Outcome":
        from regret._api.sweeps import Sweep

        dry_run = options.pop("dry_run", False)
        declared = Sweep(options.pop("env", None), options)
        return declared._dry_run({}) if dry_run else declared.run()

    _run(
        work,
        options,
        ["sweep", *map(options.get, ("env", "agent"))],
        ("shift", "severities", "values"),
    )


@app.command()
@takes(
    *(kw.Env, kw.EnvironmentOptions, kw.Encoders, kw.Loading, kw.Cut, kw.Teaching, kw.Masking),
    *(DryRun, *_OF_A_RUN),
)
def recognition(options: Json) -> None:
    """Measure an encoder that has no head, or rank several.

    Examples:

    ```
    regret recognition --encoder hf:facebook/dinov2-small --env my_env.py:make
    regret recognition --encoder hf:facebook/dinov2-small --teacher a.zip --env ALE/Pong-v5
    regret recognition --encoder a.onnx --encoder b.pt2 --env CartPole-v1
    ```
    """

    def work(options: Json) -> "Outcome":
        from regret._api.measure import encoder_rows, recognition_regret
        from regret._api.run import dry_run

        encoders = options.pop("encoder", [])
        if options.pop("dry_run", False):
            rows, how = encoder_rows(encoders, options.pop("env", None), options)
            return dry_run([row.plan for row in rows], how)
        encoder = encoders[0] if len(encoders) == 1 else encoders
        result: Outcome = recognition_regret(encoder, options.pop("env", None), **options)
        return result

    _run(work, options, [options.get("env") or options.get("teacher")])


@app.command()
@takes(kw.Train, kw.Test, kw.ExplainOptions, AsJson)
def explain(
    run: Annotated[str | None, typer.Argument(help="A finished split's folder.")] = None,
    *,
    options: Json,
) -> None:
    """Show what the encoder lost, and at which layer. It trains no policy.

    Examples:

    ```
    regret explain --agent a.zip --train ALE/Pong-v5 --test-shift color
    regret explain runs/a
    ```
    """
    from regret._cli.explain import explain

    explain(run, options)


@app.command()
@takes(kw.Env, kw.EvaluateOptions, kw.Episodes, AsJson)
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
    *(kw.Env, kw.EnvironmentOptions, kw.Test, kw.TestChanges, kw.OneAgent, kw.Encoders),
    *(kw.Loading, kw.Cut, kw.Acting, kw.Episodes, AsJson),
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
@takes(*_OF_A_RUN, DryRun)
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

    def work(options: Json) -> "Outcome":
        from regret._cli.studies import find_study

        study = find_study(name)
        if stored is not None:
            if for_a_run or out is None:
                raise InputError("--from trains nothing. Give it --out, and no option of a run.")
            return study._redrawn(stored, Path(out).expanduser(), options)
        found = study._declared(options)
        options["out"] = out or found._options.get("out") or options["out"]
        return found._dry_run(options) if options.pop("dry_run", False) else found.run(**options)

    _run(work, options, [name.removesuffix(".py")], resumable=stored is None)


app.command()(folders.report)
app.command()(folders.export)
app.command()(folders.prune)


@app.command("list")
@takes(AsJson)
def list_names(options: Json) -> None:
    """List the built-in environments, prefilters, shifts, methods and studies."""

    def work() -> Json:
        from regret._cli.catalogue import catalogue

        return catalogue()

    def show(names: dict[str, dict[str, str]]) -> None:
        from regret._report import Table

        for kind, described in names.items():
            console().print(Table([kind.capitalize(), ""], [*map(list, described.items())]), "")

    perform(work, show, as_json="json" in options)


def _run(
    work: Callable[[Json], "Outcome"],
    options: Json,
    named_after: list[object],
    not_in_name: Collection[str] = (),
    *,
    resumable: bool = True,
) -> None:
    """A command that runs jobs: it shows progress, and has a run folder by default."""
    as_json = options.pop("json", False)

    def in_folder() -> "Outcome":
        import_library()
        from regret._method.planning.options import parsed

        deciding = parsed({k: v for k, v in options.items() if k not in not_in_name})
        return work({"out": default_folder(named_after, deciding), **options, "progress": True})

    perform(in_folder, _show, as_json=as_json, resumable=resumable and "dry_run" not in options)


def _show(outcome: "Outcome") -> None:
    from regret._cli.views import show

    show(outcome, console())
