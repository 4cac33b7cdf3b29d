"""An outcome in the terminal: a result, a study's tables, or the jobs of a dry run."""

from collections import defaultdict

from rich.console import Console

from regret import _report
from regret._api.result import Result, Results
from regret._base.types import Json
from regret._report.cells import Cell, Numeral
from regret._runs.display import duration


def show(outcome: Json | Result | Results, console: Console) -> None:
    if isinstance(outcome, dict):
        return _show_jobs(outcome, console)
    if isinstance(outcome, Result) or outcome._own_rows is None:
        _report.show(outcome._findings, console)
    for exhibit in outcome._exhibits.values():
        if isinstance(exhibit, _report.Table):
            console.print("", exhibit)
    return None


def _show_jobs(forecast: Json, console: Console) -> None:
    by_title = defaultdict(list)
    for job in forecast["jobs"]:
        by_title[job["job"]].append(job)
    rows: list[list[Cell]] = [
        [
            title,
            len(jobs),
            sum(job["done"] for job in jobs),
            Numeral(f"{jobs[0]['steps']:,}") if jobs[0]["steps"] else None,
            Numeral(duration(sum(job["seconds"] for job in jobs))),
        ]
        for title, jobs in by_title.items()
    ]
    console.print(_report.Table(["Job", "Seeds", "Done", "Steps", "One core"], rows))
    waiting, workers = sum(not job["done"] for job in forecast["jobs"]), forecast["workers"]
    console.print(
        f"\n{waiting} of {len(forecast['jobs'])} jobs to run: "
        f"{duration(forecast['least_seconds'])} to {duration(forecast['seconds'])} "
        f"with {workers} worker{'s' * (workers > 1)}, and up to "
        f"{duration(forecast['most_seconds'])} if every search falls short."
    )
