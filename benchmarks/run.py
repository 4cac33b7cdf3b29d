"""Time regret beside stock skrl and Stable-Baselines3. Run it with nothing else running."""

import argparse
import json
import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import pong_bound
import scaling
import with_regret
import with_sb3
import with_skrl
from sac import updates_per_second
from workloads import WORKLOADS, Advance, Workload

from regret._report import Table
from regret.envs._pong_emulator import shared_emulator

LIBRARIES: dict[str, Callable[[Workload, ExitStack], Advance]] = {
    "regret": with_regret.prepare,
    "skrl": with_skrl.prepare,
    "sb3": with_sb3.prepare,
}
EXTRAS = {"scaling": scaling.measure, "sac": updates_per_second, "pong-bound": pong_bound.measure}


def timed(advance: Advance) -> float:
    start = time.perf_counter()
    advance()
    return time.perf_counter() - start


def median_updates(workload: Workload, count: int) -> dict[str, float]:
    """The libraries take turns, so that a slow spell of the machine falls on all alike."""
    with ExitStack() as stack:
        ready = [prepare(workload, stack) for prepare in LIBRARIES.values()]
        _, *rounds = ([timed(advance) for advance in ready] for _ in range(1 + count))
    return dict(zip(LIBRARIES, map(statistics.median, zip(*rounds, strict=True)), strict=True))


def mean_update_of_a_training(workload: Workload, library: str) -> float:
    shared_emulator.cache_clear()  # No library inherits the Pong steps that another paid for.
    preset = workload.plan.preset
    with ExitStack() as stack:
        advance = LIBRARIES[library](workload, stack)
        return statistics.fmean(timed(advance) for _ in range(preset.steps // preset.learner.batch))


def compare(workload: Workload) -> dict[str, Any]:
    print(f"Timing {workload.name}", file=sys.stderr)
    if workload.updates is None:
        seconds = {library: mean_update_of_a_training(workload, library) for library in LIBRARIES}
    else:
        seconds = median_updates(workload, workload.updates)
    ratio = min(seconds["skrl"], seconds["sb3"]) / seconds["regret"]
    return {"name": workload.name, "ratio": ratio, "target": workload.target, "seconds": seconds}


def main() -> None:
    names = [*(workload.name for workload in WORKLOADS), *EXTRAS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join(names)}")
    parser.add_argument("--json", action="store_true", help="by default, the comparisons alone")
    given = parser.parse_args()
    if unknown := set(given.names) - set(names):
        parser.error(f"{', '.join(unknown)} is none of {', '.join(names)}")
    wanted = given.names or [name for name in names if not (given.json and name in EXTRAS)]
    rows = [compare(workload) for workload in WORKLOADS if workload.name in wanted]
    if rows and not given.json:
        header = ["Name", *(f"{library}, ms" for library in LIBRARIES), "Ratio", "Target"]
        cells = [
            [row["name"], *(1000 * s for s in row["seconds"].values()), row["ratio"], row["target"]]
            for row in rows
        ]
        print(Table(header, cells, "One rollout and its PPO update.").render(), flush=True)
    for name in (name for name in EXTRAS if name in wanted):
        rows.append({"name": name, "figures": (figures := EXTRAS[name]())})
        if not given.json:
            print(Table([name, ""], [*map(list, figures.items())]).render(), flush=True)
    if given.json:
        print(json.dumps(rows, indent=2))


if __name__ == "__main__":
    main()
