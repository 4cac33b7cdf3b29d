"""Curves and final values as TensorBoard events."""

import io
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from regret._base.findings import Findings
from regret._report import wording

Scalar = tuple[str, int, float | None]  # Tag, step and value.

# A fixed name, so that exporting again replaces the events instead of doubling them.
EVENT_FILE = "events.out.tfevents.regret"


def event_files(runs: Sequence[Findings]) -> Iterator[tuple[str, bytes]]:
    """By name: a TensorBoard run for each seed, and one for each summary, under `LABEL/`."""
    taken: set[str] = set()
    for run in runs:
        name = re.sub(r"[^\w=.+-]+", "_", run.label)[:60].strip("._") or "run"
        while name.casefold() in taken:
            name += "+"
        taken.add(name.casefold())
        for part, scalars in _scalars(run).items():
            yield f"{name}/{part}/{EVENT_FILE}", _events(scalars)


def _scalars(run: Findings) -> dict[str, list[Scalar]]:
    parts: dict[str, list[Scalar]] = defaultdict(list)
    for curve in run.curves:
        parts[f"seed-{curve.seed}"] += [
            (f"curves/{curve.candidate}", step, value)
            for step, value in zip(curve.steps, curve.values, strict=True)
        ]
    for key in wording.quantities(run):
        parts["summary"].append((f"mean/{key}", 0, run.estimate(key).mean))
        for seed in run.seeds:
            parts[f"seed-{seed.seed}"].append((f"final/{key}", 0, seed.values.get(key)))
    return parts


def _events(scalars: Iterable[Scalar]) -> bytes:
    from tensorboard.compat.proto.event_pb2 import Event
    from tensorboard.summary.writer.record_writer import RecordWriter

    writer = RecordWriter(output := io.BytesIO())
    writer.write(Event(file_version="brain.Event:2").SerializeToString())
    for tag, step, value in scalars:
        if value is not None:
            event = Event(step=step)
            event.summary.value.add(tag=tag, simple_value=value)
            writer.write(event.SerializeToString())
    return output.getvalue()
