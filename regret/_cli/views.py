"""An outcome in the terminal: a result, a study's tables, or the jobs of a dry run."""

from collections import defaultdict
from typing import Any

from rich.console import Console

from regret import _report
from regret._runs.display import duration


def show(outcome: Any, console: Console) -> None:
    if isinstance(outcome, dict):
        return _show_jobs(outcome, console)
    if outcome._findings:
        _report.show(outcome._findings, console)
    for exhibit in getattr(outcome, "_exhibits", {}).values():
        if isinstance(exhibit, _report.Table):
            console.print("", exhibit)
    return None


def _show_jobs(rehearsal: dict[str, Any], console: Console) -> None:
    by_title = defaultdict(list)
    for job in rehearsal["jobs"]:
        by_title[job["job"]].append(job)
    rows = [
        [title, len(jobs), sum(job["done"] for job in jobs), f"{jobs[0]['steps']:,}", _time(jobs)]
        for title, jobs in by_title.items()
    ]
    console.print(_report.Table(["Job", "Seeds", "Done", "Steps", "One core"], rows))
    waiting = sum(not job["done"] for job in rehearsal["jobs"])
    console.print(
        f"\n{waiting} of {len(rehearsal['jobs'])} jobs to run: about "
        f"{duration(rehearsal['seconds'])} with {rehearsal['workers']} workers."
    )


def _time(jobs: list[dict[str, Any]]) -> str:
    return duration(sum(job["seconds"] for job in jobs))
