"""`regret report`."""

from collections import Counter
from pathlib import Path

from regret import _report
from regret._api.result import load_result
from regret._base.errors import InputError, unknown
from regret._base.findings import Findings
from regret._report.exhibits import TABLE_FORMATS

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
    out = out or Path(folders[0], "tensorboard" if format == "tensorboard" else "figures")
    out = out.expanduser()
    try:
        return "".join(f"{path}\n" for path in _write(runs, format, out))
    except OSError as error:
        raise InputError(
            f"Could not write {error.filename or out} ({error.strerror}). Choose another --out."
        ) from error


def _compared(folders: list[str]) -> list[Findings]:
    groups = _distinctly_labelled(folders)
    if len(groups) == 1:
        return groups[0]
    from regret._api.comparison import Stored, with_differences  # It takes SciPy.

    places = [Path(folder).expanduser() for folder in folders]
    roots = [place.parent if place.is_file() else place for place in places]
    return with_differences(
        [
            [Stored(run, root / run.folder) for run in runs]
            for root, runs in zip(roots, groups, strict=True)
        ]
    )


def _distinctly_labelled(folders: list[str]) -> list[list[Findings]]:
    """Runs with the same label are told apart by their test environments, or else their folders."""
    groups = [load_result(name)._findings for name in folders]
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
    names = [Path(each).resolve().name for each in folders]
    name = names[folders.index(folder)]
    return name if names.count(name) == 1 else folder


def _write(runs: list[Findings], format: str, out: Path) -> list[Path]:
    if format == "tensorboard":
        contents = {out / name: content for name, content in _report.event_files(runs)}
    elif format not in _report.FIGURE_FORMATS:
        contents = {out: _report.render(runs, format).encode()}
    elif out.suffix.lower() == f".{format}":
        contents = {out: _report.figure_bytes(_report.plot(runs), format)}
    else:
        figures = _report.figures(runs).items()
        contents = {
            out / f"{name}.{format}": _report.figure_bytes(f, format) for name, f in figures
        }
    for path, content in contents.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return [out] if format == "tensorboard" else list(contents)
