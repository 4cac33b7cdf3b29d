"""The commands on finished run folders: report, export and prune."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from regret._base.types import Json
from regret._cli.options import takes
from regret._cli.terminal import perform, say
from regret._method.planning.keywords import ExportOptions


def report(
    folders: Annotated[list[str], typer.Argument(help="Run folders.")],
    format: Annotated[
        str | None,
        typer.Option(
            help="text, markdown, csv, latex, html, png, pdf or tensorboard. By default, what the "
            "ending of --out says, or else text."
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(help="A file; for png, pdf and tensorboard, a folder.")
    ] = None,
) -> None:
    """Report on finished runs, side by side if there are several. It trains nothing.

    Example:

    ```
    regret report runs/a runs/b --format latex
    ```
    """
    from regret._cli.report import report

    perform(partial(report, folders, format, out), partial(print, end=""), as_json=False)


@takes(ExportOptions)
def export(
    folder: Annotated[str, typer.Argument(help="A run folder.")],
    out: Annotated[str, typer.Option(metavar="FILE", help="It ends in .onnx or .pt2.")],
    seed: Annotated[
        int | None, typer.Option(metavar="S", help="Whose agent. Default: the first seed's.")
    ] = None,
    repaired: Annotated[
        bool,
        typer.Option("--repaired", metavar="", help="The repaired encoder with the old head."),
    ] = False,
    *,
    options: Json,
) -> None:
    """Write the frozen encoder with its best head as one file that runs without regret.

    --agent and its options are needed only for what the folder cannot bring back. Example:

    ```
    regret export runs/a --out repaired.onnx
    ```
    """

    def work() -> Path:
        from regret._api.exports import write_export

        path, remarks = write_export(folder, out, options | {"seed": seed, "repaired": repaired})
        for remark in remarks:
            say(f"Note: {remark}")
        return path

    perform(work, print, as_json=False)


def prune(
    folders: Annotated[list[str], typer.Argument(help="Run folders.")],
    keep: Annotated[int, typer.Option(metavar="N", help="Spare the newest N.")] = 0,
) -> None:
    """Delete the earlier results that a run folder keeps."""

    def work() -> None:
        from rich.filesize import decimal

        from regret._api.store import prune

        for folder in folders:
            say(f"Freed {decimal(prune(folder, keep))} in {folder}.")

    perform(work, print, as_json=False)
