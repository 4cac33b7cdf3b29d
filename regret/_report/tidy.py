"""Results for other programs: unrounded, under the keys of `result.json`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from regret._base.findings import Findings
from regret._report.cells import Cell, finite
from regret._report.run import Estimate, Run, in_display_order, read
from regret._report.table import Table

if TYPE_CHECKING:
    import pandas as pd


def seeds_csv(*findings: Findings) -> str:
    """A header, then one line per seed. With several runs, each line starts with its labels."""
    runs = [Run(each) for each in findings]
    keys, swept = ["seed", *_seed_keys(runs), "winner"], _sweep_keys(runs)
    skipped = 0 if len(runs) > 1 or swept else 2
    rows = [
        [run.agent, run.test, *map(run.data.get, swept), *map(seed.get, keys)][skipped:]
        for run in runs
        for seed in run.seeds
    ]
    return Table(["agent", "test", *swept, *keys][skipped:], rows).render("csv")


def to_frame(runs: Sequence[Findings]) -> "pd.DataFrame":
    """One row per run and seed. A value that was not computed is missing (`isna`)."""
    import pandas as pd

    results = [Run(findings) for findings in runs]
    keys = _seed_keys(results)
    columns, swept = ["seed", *keys, "winner"], _sweep_keys(results)
    rows = [
        [
            run.agent,
            run.test,
            *map(run.data.get, swept),
            *map(seed.get, columns),
            run.split,
            run.label,
        ]
        for run in results
        for seed in run.seeds
    ]
    frame = pd.DataFrame(rows, columns=["agent", "test", *swept, *columns, "split", "label"])
    # Otherwise a column of None would be one of objects, which cannot be averaged.
    return frame.astype({key: float for key in keys if frame[key].isna().all()})


def summary_csv(findings: Sequence[Findings]) -> str:
    """One line per run, with the mean, deviation and interval of every quantity."""
    runs = read(findings)
    keys = in_display_order(key for run in runs for key in run.data.get("summary") or {})
    statistics = [
        key if name == "mean" else f"{key}_{name}" for key in keys for name in Estimate._fields
    ]
    swept = _sweep_keys(runs)
    descriptions = [_description(run) | {key: run.data.get(key) for key in swept} for run in runs]
    differences = _differences(runs, keys)
    rows = [
        [
            *description.values(),
            *(value for key in keys for value in run.estimate(key)),
            " ".join(f"{kind}: {text}" for kind, text in run.remarks()),
            *(column[place] for column in differences.values()),
        ]
        for place, (run, description) in enumerate(zip(runs, descriptions, strict=True))
    ]
    return Table([*descriptions[0], *statistics, "remarks", *differences], rows).render("csv")


def _differences(runs: Sequence[Run], keys: Sequence[str]) -> dict[str, list[Cell]]:
    """More columns, where runs are compared."""
    columns: dict[str, list[Cell]] = {
        f"difference_{key}": [run.data.get("difference", {}).get(key) for run in runs]
        for key in ("from", "basis")
    }
    for key in keys:
        for name, ending in {"mean": "", "low": "_low", "high": "_high"}.items():
            values = [getattr(run.difference(key), name) for run in runs]
            columns[f"{key}_difference{ending}"] = values
    return {name: cells for name, cells in columns.items() if set(cells) != {None}}


def _description(run: Run) -> dict[str, Cell]:
    return {
        "label": run.label,
        "agent": run.agent,
        "train": run.settings.get("train"),
        "test": run.test,
        "protocol": run.settings.get("protocol"),
        "split": run.split,
        "seeds": len(run.seeds),
        "verdict": run.verdict,
        "overfit": run.data.get("overfit"),
        "untrained": run.data.get("untrained"),
        "at_most": run.data.get("at_most"),
        "reference": finite(run.reference.get("value")),
        "worst": finite(run.reference.get("worst")),
        "reference_source": run.reference.get("source"),
    }


def _seed_keys(runs: Sequence[Run]) -> list[str]:
    keys = in_display_order(key for run in runs for seed in run.seeds for key in seed)
    return [key for key in keys if key not in ("seed", "winner")]


def _sweep_keys(runs: Sequence[Run]) -> list[str]:
    swept = any("shift" in run.data for run in runs)
    return ["shift", "severity", "argument", "value"] if swept else []
