"""Run plans: resume what the folder has, train the rest, and write the results."""

import multiprocessing
import re
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

from regret import _report
from regret._api import outputs
from regret._api.outputs import findings_of
from regret._api.result import Result, Results
from regret._api.store import VIDEO, Files, check_inputs, put, store
from regret._api.video import cameras
from regret._base.errors import RunError
from regret._base.findings import SweepPoint, TableRow
from regret._base.paths import without_paths
from regret._base.seeding import seeded
from regret._base.storage import to_json
from regret._base.types import Json
from regret._base.version import FORMAT
from regret._method.analysis.split import Split
from regret._method.forecast import Forecast, jobs_left
from regret._method.method import measure
from regret._method.minutes import within_minutes
from regret._method.planning.options import Execution
from regret._method.planning.plan import Plan
from regret._method.recipe import input_files
from regret._method.results import Run
from regret._report.exhibits import Exhibits, exhibit_files
from regret._runs.dask_pool import DaskPool
from regret._runs.devices import check_device
from regret._runs.display import Display
from regret._runs.folder import Folder, check_folder, claimed
from regret._runs.job import AnyJob
from regret._runs.pools import LocalPool, Pool, SerialPool
from regret._runs.schedule import Outcomes, Schedule
from regret._runs.stalls import user_has_other_threads

Outcome = TypeVar("Outcome")

_WORTH_A_PROCESS = 40_000  # Fewer steps than this end before a worker has imported torch.


@dataclass(frozen=True)
class Row:
    """A plan, and what to call its test environment in a table."""

    plan: Plan
    test: str | None = None
    point: SweepPoint | None = None
    notes: Sequence[str] = ()


def run_one(plan: Plan, how: Execution) -> Result:
    started, how = time.time(), _for_devices(how, [plan])
    check_inputs(inputs := input_files([plan]), how.folder)
    with claimed(how.folder) as folder:
        [measured], outcomes = _execute([plan], how, folder)
        with seeded(0, "findings"):
            split = Split(measured)
            found, networks = findings_of(split), outputs.Networks(split)
            result = Result(found, networks.agent)
            files = outputs.files(split, result, networks)
            store(files, result, folder, outcomes, how, started, inputs)
            _film({"": networks}, how, folder)
    return _unless_failed(result, outcomes, folder)


def run_many(
    rows: Sequence[Row],
    how: Execution,
    order: Callable[[Result], float] | None = None,
    exhibits: Callable[[Results], Exhibits] | None = None,
) -> Results:
    """`order` sorts the results, and `exhibits` makes a study's own tables and figures."""
    started, plans = time.time(), [row.plan for row in rows]
    how = _for_devices(how, plans)
    results, parts, filmed = list[Result](), list[tuple[str, Files]](), {}
    check_inputs(inputs := input_files(plans), how.folder)
    with claimed(how.folder) as folder:
        table, outcomes = _execute(plans, how, folder)
        with seeded(0, "findings"):
            for row, measured, label, name in zip(rows, table, *_names(rows), strict=True):
                split = Split(measured, table)
                found, networks = findings_of(split), outputs.Networks(split)
                labels = TableRow(found.label, _test_label(row), label, name)
                notes = [*found.notes, *row.notes]
                found = replace(found, notes=notes, row=labels, point=row.point).without_paths()
                results.append(result := Result(found, networks.agent))
                parts.append((name, outputs.files(split, result, networks)))
                filmed[f"{name}/"] = networks
            whole = Results(sorted(results, key=order) if order else results)
            if exhibits is not None and not outcomes.failures:
                whole._exhibits = exhibits(whole)
            store(_study_files(whole, parts), whole, folder, outcomes, how, started, inputs)
            _film(filmed, how, folder)
    return _unless_failed(whole, outcomes, folder)


def dry_run(plans: Sequence[Plan], how: Execution) -> Json:
    """The jobs and an estimate of the time, with nothing written."""
    how = _for_devices(replace(how, scheduler=None), plans)  # The jobs are timed here.
    if how.folder is not None:
        check_folder(how.folder)
    plans = within_minutes(plans, Folder(how.folder), how.processes, keep=False)
    finished = Schedule(map(measure, plans), Folder(how.folder)).outcomes.records
    return {"format": FORMAT, **Forecast(finished, how.processes).of(plans)}


def _film(parts: Mapping[str, outputs.Networks], how: Execution, folder: Folder) -> None:
    """After all else is stored, which a renderer that fails must not cost."""
    for place, networks in parts.items() if how.video else ():
        if (content := networks.video()) is not None:
            put({f"{place}{VIDEO}": content}, folder)


def _execute(plans: Sequence[Plan], how: Execution, folder: Folder) -> tuple[list[Run], Outcomes]:
    for plan in plans if how.video else ():
        cameras(plan)
    plans = within_minutes(plans, folder, how.processes)
    schedule = Schedule(map(measure, plans), folder)
    rows, outcomes = list(zip(plans, schedule.tasks, strict=True)), schedule.outcomes

    def ahead(succeeding: bool = False) -> list[AnyJob]:
        unfinished = [plan for plan, task in rows if task.waiting]
        return jobs_left(unfinished, outcomes.records, succeeding=succeeding)

    display = Display(how.progress, ahead)
    schedule.run(partial(_pool, how, ahead, display), display)
    return [Run(plan, task.result(), outcomes.failures_of(task)) for plan, task in rows], outcomes


def _for_devices(how: Execution, plans: Sequence[Plan]) -> Execution:
    """Each process takes its own share of an accelerator's memory, so by default there is one."""
    devices = {plan.device for plan in plans}
    for device in devices if how.scheduler is None else ():
        check_device(device)
    accelerated = any(device.partition(":")[0] != "cpu" for device in devices)
    return replace(how, workers=1) if accelerated and how.workers is None else how


def _pool(how: Execution, ahead: Callable[[], list[AnyJob]], display: Display) -> Pool:
    if how.scheduler is not None:
        return DaskPool(how.scheduler, display.say)
    jobs = ahead()
    short = how.workers is None and sum(job.steps for job in jobs) < _WORTH_A_PROCESS
    if how.processes == 1 or short:
        may_spawn = not multiprocessing.current_process().daemon
        return LocalPool(1) if may_spawn and user_has_other_threads() else SerialPool()
    return LocalPool(min(how.processes, len(jobs)))


def _test_label(row: Row) -> str | None:
    own = row.plan.test.source.label if row.plan.options.has_test else None
    return without_paths(row.test or own)


def _names(rows: Sequence[Row]) -> tuple[list[str], list[str]]:
    """A label and a subfolder for each row, each different from the others'."""
    agents = [without_paths(row.plan.entry.label) for row in rows]
    tests = list(map(_test_label, rows))
    swept = any(row.point for row in rows)
    labels = [
        agent if (len(set(tests)) == 1 and not swept) or test is None else f"{agent}, {test}"
        for agent, test in zip(agents, tests, strict=True)
    ]
    if swept and len(set(agents)) == 1:
        labels = list(map(str, tests))
    slugs = [re.sub(r"[^\w.]+", "-", label.lower())[:60].strip("-.") or "row" for label in labels]
    return _numbered(labels, "{} ({})"), [f"rows/{slug}" for slug in _numbered(slugs, "{}+{}")]


def _numbered(names: Sequence[str], pattern: str) -> list[str]:
    counts = [names[: place + 1].count(name) for place, name in enumerate(names)]
    return [
        name if n == 1 else pattern.format(name, n) for name, n in zip(names, counts, strict=True)
    ]


def _study_files(results: Results, parts: Sequence[tuple[str, Files]]) -> Files:
    for folder, files in parts:
        yield from ((f"{folder}/{name}", content) for name, content in files)
    yield "seeds.csv", _report.seeds_csv(*results._findings)
    yield "report.html", results.table("html")
    yield from exhibit_files({**_report.profile_exhibits(results._findings), **results._exhibits})
    yield "result.json", to_json(results.to_dict())


def _unless_failed(result: Outcome, outcomes: Outcomes, folder: Folder) -> Outcome:
    problems = [unsaved] if (unsaved := folder.unsaved()) else []
    if failed := [entry for entry in outcomes.log if "error" in entry]:
        problems.append(
            f"{len(failed)} job{'s' * (len(failed) > 1)} failed; all other work is kept. "
            f"{failed[0]['job']}: {failed[0]['error']}"
        )
    if not problems:
        return result
    error = RunError(" ".join(problems))
    error.result = result
    if failed and failed[0]["traceback"]:
        error.add_note(failed[0]["traceback"])
    raise error
