"""Curves and final values as TensorBoard events."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from regret._findings import Findings
from regret._report.cells import finite
from regret._report.run import Run, read

Scalar = tuple[str, int, float | None]  # Tag, step and value.

# A fixed name, so that exporting again replaces the events instead of doubling them.
EVENT_FILE = "events.out.tfevents.regret"


def write_tensorboard(runs: Sequence[Findings], folder: str | os.PathLike[str]) -> None:
    """Write a TensorBoard run for each seed, and one for each summary, under `folder/LABEL/`."""
    taken: set[str] = set()
    for run in read(runs):
        name = re.sub(r"[^\w=.+-]+", "_", run.label)[:60].strip("._") or "run"
        while name.casefold() in taken:
            name += "+"
        taken.add(name.casefold())
        for part, scalars in _scalars(run).items():
            _write(Path(folder, name, part, EVENT_FILE), scalars)


def _scalars(run: Run) -> dict[str, list[Scalar]]:
    parts: dict[str, list[Scalar]] = defaultdict(list)
    for curve in run.data.get("curves") or []:
        parts[f"seed-{curve['seed']}"] += [
            (f"curves/{curve['candidate']}", int(step), finite(value))
            for step, value in zip(curve["steps"], curve["values"], strict=True)
        ]
    for key in run.quantities():
        parts["summary"].append((f"mean/{key}", 0, run.estimate(key).mean))
        for seed in run.seeds:
            parts[f"seed-{seed['seed']}"].append((f"final/{key}", 0, finite(seed.get(key))))
    return parts


def _write(path: Path, scalars: Iterable[Scalar]) -> None:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        writer = RecordWriter(file)
        writer.write(Event(file_version="brain.Event:2").SerializeToString())
        for tag, step, value in scalars:
            if value is not None:
                event = Event(step=step)
                event.summary.value.add(tag=tag, simple_value=value)
                writer.write(event.SerializeToString())
