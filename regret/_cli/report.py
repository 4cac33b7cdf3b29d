"""`regret report`."""

from collections import Counter
from pathlib import Path

from regret import _report
from regret._api.result import load_result
from regret._base.errors import unknown
from regret._base.findings import Findings
from regret._report.exhibits import TABLE_FORMATS
from regret._runs.ledger import write_requested

_IN_A_FOLDER = (*_report.FIGURE_FORMATS, "tensorboard")
_BY_ENDING = TABLE_FORMATS | {name: name for name in ("html", *_report.FIGURE_FORMATS)}


def report(folders: list[str], format: str | None, out: Path | None) -> str:
    """The report itself, or the names of what was written."""
    format = format or _BY_ENDING.get(out.suffix[1:].lower() if out else "", "text")
    if format not in (formats := (*_report.FORMATS, *_IN_A_FOLDER)):
        raise unknown("format", format, formats)
    runs = _compared(folders)
    if out is None and format not in _IN_A_FOLDER:
        return _report.render(runs, format)
    of_run = None
    if out is None:
        of_run = _result_file(folders[0]).parent
        out = of_run / ("tensorboard" if format == "tensorboard" else "figures")
    files = _files(runs, format, out.expanduser())
    write_requested(files, map(_result_file, folders), of_run)
    return "".join(f"{path}\n" for path in ([out] if format == "tensorboard" else files))


def _result_file(folder: str) -> Path:
    return path if (path := Path(folder).expanduser()).is_file() else path / "result.json"


def _compared(folders: list[str]) -> list[Findings]:
    groups = _distinctly_labelled(folders)
    if len(groups) == 1:
        return groups[0]
    from regret._api.comparison import Stored, with_differences  # It takes SciPy.

    roots = [_result_file(folder).parent for folder in folders]
    return with_differences(
        [
            [Stored(run, root / run.folder) for run in runs]
            for root, runs in zip(roots, groups, strict=True)
        ]
    )


def _distinctly_labelled(folders: list[str]) -> list[list[Findings]]:
    """Runs with the same label are told apart by their test environments, or else their folders."""
    groups = [[run.without_paths() for run in load_result(name)._findings] for name in folders]
    if len(groups) > 1 and all(run.point for runs in groups for run in runs):
        return _as_methods(folders, groups)
    labels = Counter(run.label for runs in groups for run in runs)
    pairs = Counter((run.label, run.settings.test) for runs in groups for run in runs)

    def label(folder: str, run: Findings) -> str:
        if labels[run.label] == 1:
            return run.label
        if (test := run.settings.test) and pairs[run.label, test] == 1:
            return f"{run.label}, {test}"
        return f"{run.label} ({_name(folder, folders)})"

    return [
        [run.labelled(label(folder, run)) for run in runs]
        for folder, runs in zip(folders, groups, strict=True)
    ]


def _as_methods(folders: list[str], sweeps: list[list[Findings]]) -> list[list[Findings]]:
    """Each sweep is a line of its own in the profile, even if another has its agent's name."""
    agents = Counter(agent for runs in sweeps for agent in {run.agent for run in runs})

    def named(folder: str, run: Findings) -> Findings:
        agent = run.agent
        method = agent if agents[agent] == 1 else f"{agent} ({_name(folder, folders)})"
        return run.labelled(f"{method}, {run.test}", agent=method)

    return [
        [named(folder, run) for run in runs] for folder, runs in zip(folders, sweeps, strict=True)
    ]


def _name(folder: str, folders: list[str]) -> str:
    """As little of its path as tells it from the others."""
    paths = [Path(each).expanduser().resolve().parts for each in folders]
    own = paths[folders.index(folder)]
    ends = (own[-count:] for count in range(1, len(own) + 1))
    return "/".join(next(e for e in ends if all(p == own or p[-len(e) :] != e for p in paths)))


def _files(runs: list[Findings], format: str, out: Path) -> dict[Path, bytes | str]:
    if format == "tensorboard":
        return {out / name: content for name, content in _report.event_files(runs)}
    if format not in _report.FIGURE_FORMATS:
        return {out: _report.render(runs, format)}
    if out.suffix.lower() == f".{format}":
        return {out: _report.figure_bytes(_report.plot(runs), format)}
    figures = _report.figures(runs).items()
    return {out / f"{name}.{format}": _report.figure_bytes(f, format) for name, f in figures}
