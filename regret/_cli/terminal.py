"""What every command does around its work: clean output, and the right exit status."""

import atexit
import ctypes
import faulthandler
import gc
import hashlib
import importlib
import io
import json
import os
import re
import sys
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import typer
from rich.console import Console

from regret._base.errors import InputError, RunError

if TYPE_CHECKING:
    from typing_extensions import Buffer

Shown = TypeVar("Shown")

MISTAKE, FAILURE, INTERRUPT = 2, 1, 130
# With any of these changed, a command still reuses most of the folder's work.
_NOT_IN_NAME = {
    *("seeds", "seed", "workers", "scheduler", "tensorboard", "dry_run", "label", "threshold"),
    *("optimal", "train_optimal", "worst", "head_steps", "max_head_steps"),
    *("protocol", "search", "control", "drop_only", "video"),
}


class _LossyStderr(io.FileIO):
    """Standard error, which may lose its reader, as after `2>&1 | head`, without ending the run."""

    def write(self, data: "Buffer") -> int:
        try:
            return super().write(data)
        except OSError:
            _discard(self.fileno())
            return super().write(data)


def prepare_process() -> None:
    """What only a process of our own may set. It comes before any heavy import."""
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    # Imports make a million objects that last. Searching them for garbage, as they come and again
    # at the end, would take a quarter of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    for descriptor, name in ((1, "stdout"), (2, "stderr")):
        if getattr(sys, name) is None:  # Closed by the shell, so the next file would get its place.
            _discard(descriptor)
            setattr(sys, name, os.fdopen(descriptor, "w", closefd=False))
    if os.name == "posix":
        sys.stderr = io.TextIOWrapper(_LossyStderr(2, "w", closefd=False), line_buffering=True)
    for stream in (sys.stdout, sys.stderr):
        assert isinstance(stream, io.TextIOWrapper)
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    faulthandler.enable()  # A simulator that crashes this process is then named.


def _discard(descriptor: int) -> None:
    if (nothing := os.open(os.devnull, os.O_WRONLY)) != descriptor:
        os.dup2(nothing, descriptor)
        os.close(nothing)
    os.set_inheritable(descriptor, True)


def console(*, stderr: bool = False) -> Console:
    return Console(stderr=stderr, highlight=False, markup=False, emoji=False)


def say(text: str) -> None:
    console(stderr=True).print(text, soft_wrap=True)


def default_folder(parts: list[object], options: Mapping[str, object]) -> str:
    """Named after the command, so that repeating it, or adding seeds, resumes it."""
    words = [
        re.sub(r"\W+", "-", Path(str(part)).name.lower())[:30].strip("-")
        for part in (each[0] if isinstance(each, list) else each for each in parts if each)
    ]
    deciding = sorted((name, value) for name, value in options.items() if name not in _NOT_IN_NAME)
    digest = hashlib.sha256(repr((parts, deciding)).encode()).hexdigest()[:6]
    return str(Path("runs", "-".join([*filter(None, words), digest])))


def import_library() -> None:
    """What the imports make lasts, so it is set aside unsearched by the garbage collector."""
    if "torch" not in sys.modules:
        gc.disable()
        importlib.import_module("regret._api.measure")
        gc.freeze()
        gc.enable()


def perform(
    work: Callable[[], Shown],
    show: Callable[[Shown], None],
    *,
    as_json: bool,
    resumable: bool = False,
) -> None:
    """Do the work, then show its outcome, or as much of it as there is after a failure."""
    outcome, error, saved = None, None, None
    try:
        with _quiet():
            outcome = work()
    except InputError as mistake:
        say(f"Error: {mistake}")
        raise typer.Exit(MISTAKE) from None
    except RunError as failure:
        outcome, error = failure.result, failure
    except KeyboardInterrupt:
        say("Interrupted." + " Run the same command again to resume." * resumable)
        raise typer.Exit(INTERRUPT) from None
    if outcome is not None:
        (_show_json if as_json else show)(outcome)
        if saved := getattr(outcome, "_saved_in", None):
            page = Path(saved, "report.html").expanduser()
            say(f"\nSaved in {saved}" + ", with report.html" * page.exists())
            if earlier := getattr(outcome, "_earlier", None):
                say(f"What it replaced is kept in {Path(saved, earlier)}")
    if error is not None:
        traced = saved and getattr(error, "__notes__", None)
        traces = f" The tracebacks are in {Path(str(saved), 'log.json')}." if traced else ""
        say(f"Error: {error}{traces}")
        raise typer.Exit(FAILURE)


def _show_json(outcome: Any) -> None:
    data = outcome if isinstance(outcome, dict) else outcome.to_dict()
    rows = [data, *data.get("rows", [])]
    for warning in dict.fromkeys(text for row in rows for text in row.get("warnings", [])):
        say(f"Warning: {warning}")
    print(json.dumps(data, indent=1, allow_nan=False))


@contextmanager
def _quiet() -> Iterator[None]:
    """Hide libraries' warnings, and send what they or a worker print to standard error."""
    sys.stdout.flush()
    kept = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings(action="ignore"):
            yield
    finally:
        with suppress(OSError, TypeError):  # What compiled code printed may still be buffered.
            ctypes.CDLL(None).fflush(None)
        os.dup2(kept, 1)
        os.close(kept)
