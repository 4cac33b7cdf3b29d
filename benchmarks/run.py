"""Time regret beside its peers. Run it with nothing else running."""

import argparse
import json
import os
import statistics
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import atari
import bounds
import commands
import sac
import scaling
import vectors
import with_regret
import with_sb3
import with_skrl
from measured import Comparison, timed
from workloads import WORKLOADS, Advance, Workload

from regret._report import Table

LIBRARIES: dict[str, Callable[[Workload, ExitStack], Advance]] = {
    "regret": with_regret.prepare,
    "skrl": with_skrl.prepare,
    "sb3": with_sb3.prepare,
}
EXTRAS = {
    "commands": commands.costs,
    "sac-update": sac.updates_per_second,
    "scaling": scaling.measure,
    "pong-bound": bounds.pong,
}


def median_updates(workload: Workload, count: int) -> dict[str, float]:
    """The libraries take turns, so that a slow spell of the machine falls on all alike."""
    with ExitStack() as stack:
        ready = [prepare(workload, stack) for prepare in LIBRARIES.values()]
        _, *rounds = ([timed(advance) for advance in ready] for _ in range(1 + count))
    return dict(zip(LIBRARIES, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def whole_trainings(workload: Workload) -> Comparison:
    """Means for one update, in turns. How often Pong's emulator runs depends on how each plays."""
    preset, figures = workload.plan.preset, {}
    updates = preset.steps // preset.learner.batch
    with ExitStack() as stack:
        ready = {
            library: bounds.Emulating(partial(prepare, workload, stack), stack)
            for library, prepare in LIBRARIES.items()
        }
        times = [{library: timed(each) for library, each in ready.items()} for _ in range(updates)]
    for library, each in ready.items():
        figures[f"{library}, emulated steps"] = len(each.emulated) / updates
        figures[f"{library}, ms in the emulator"] = 1000 * sum(each.emulated) / updates
    seconds = {library: statistics.fmean(each[library] for each in times) for library in ready}
    return Comparison(seconds, figures)


def beside_peers(workload: Workload) -> Comparison:
    if workload.updates is None:
        return whole_trainings(workload)
    return Comparison(median_updates(workload, workload.updates))


COMPARISONS: dict[str, Callable[[], Comparison]] = {
    **{workload.name: partial(beside_peers, workload) for workload in WORKLOADS},
    "vector-head-jax": vectors.beside_rejax,
    "vector-evaluation": vectors.evaluation,
    "start-up": commands.start_up,
    "atari-split": atari.split,
    "atari-overhead": atari.overhead,
    "atari-sweep": atari.sweep,
    "dry-run": atari.dry_run,
}


def main() -> None:
    names = [*COMPARISONS, *EXTRAS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(names)}")
    parser.add_argument("--json", action="store_true", help="by default, the comparisons alone")
    given = parser.parse_args()
    if unknown := set(given.names) - set(names):
        parser.error(f"{', '.join(unknown)} is none of {', '.join(names)}")
    rows = []
    for name in given.names or (COMPARISONS if given.json else names):
        print(f"Timing {name}", file=sys.stderr)
        if name in EXTRAS:
            rows.append({"name": name, "figures": (figures := EXTRAS[name]())})
        else:
            found = COMPARISONS[name]()
            rows.append({"name": name, "ratio": found.ratio, **found._asdict()})
            figures = {"ratio": found.ratio, **(found.figures or {})}
            figures |= {f"{who}, ms": 1000 * seconds for who, seconds in found.seconds.items()}
        table = Table([name, ""], [*map(list, figures.items())]).render()
        print(table, file=sys.stderr if given.json else sys.stdout, flush=True)
    if given.json:
        print(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
