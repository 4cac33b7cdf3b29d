"""`regret report`."""

import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

from regret import _report
from regret._errors import InputError, unknown
from regret._findings import Findings
from regret._result import load_result

_IN_A_FOLDER = (*_report.FIGURE_FORMATS, "tensorboard")


def report(folders: list[str], format: str, out: Path | None) -> str:
    """The report itself, or the names of what was written."""
    if format not in (formats := (*_report.FORMATS, *_IN_A_FOLDER)):
        raise unknown("format", format, formats)
    runs = _distinctly_labelled(folders)
    if out is None and format not in _IN_A_FOLDER:
        return _report.render(runs, format)
    out = out or Path(folders[0], "tensorboard" if format == "tensorboard" else "figures")
    try:
        return "".join(f"{path}\n" for path in _write(runs, format, out))
    except OSError as error:
        raise InputError(
            f"Could not write {error.filename or out} ({error.strerror}). Choose another --out."
        ) from error


def print_document(text: str) -> None:
    """As UTF-8 whatever the locale, since it is mostly piped into a file."""
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))


def _distinctly_labelled(folders: list[str]) -> list[Findings]:
    """Runs with the same label are told apart by their folders."""
    found = [(name, run) for name in folders for run in load_result(name)._findings]
    counts = Counter(run.label for _, run in found)
    return [
        replace(run, label=f"{run.label} ({Path(name).resolve().name})")
        if counts[run.label] > 1
        else run
        for name, run in found
    ]


def _write(runs: list[Findings], format: str, out: Path) -> list[Path]:
    if format == "tensorboard":
        contents = {out / name: content for name, content in _report.event_files(runs)}
    elif format not in _report.FIGURE_FORMATS:
        contents = {out: _report.render(runs, format).encode()}
    elif out.suffix == f".{format}":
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
