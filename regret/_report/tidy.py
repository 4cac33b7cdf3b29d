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
    runs, skipped = [Run(each) for each in findings], 0 if len(findings) > 1 else 2
    keys = ["seed", *_seed_keys(runs), "winner"]
    rows = [[run.agent, run.test, *map(seed.get, keys)] for run in runs for seed in run.seeds]
    return Table(["agent", "test", *keys][skipped:], [row[skipped:] for row in rows]).render("csv")


def to_frame(runs: Sequence[Findings]) -> "pd.DataFrame":
    """One row per run and seed. A value that was not computed is missing (`isna`)."""
    import pandas as pd

    results = [Run(findings) for findings in runs]
    keys = _seed_keys(results)
    columns = ["seed", *keys, "winner"]
    rows = [
        [run.agent, run.test, *(seed.get(key) for key in columns), run.split, run.label]
        for run in results
        for seed in run.seeds
    ]
    frame = pd.DataFrame(rows, columns=["agent", "test", *columns, "split", "label"])
    # Otherwise a column of None would be one of objects, which cannot be averaged.
    return frame.astype({key: float for key in keys if frame[key].isna().all()})


def summary_csv(findings: Sequence[Findings]) -> str:
    """One line per run, with the mean, deviation and interval of every quantity."""
    runs = read(findings)
    keys = in_display_order(key for run in runs for key in run.data.get("summary") or {})
    statistics = [
        key if name == "mean" else f"{key}_{name}" for key in keys for name in Estimate._fields
    ]
    descriptions = [_description(run) for run in runs]
    rows = [
        [
            *description.values(),
            *(value for key in keys for value in run.estimate(key)),
            " ".join(f"{kind}: {text}" for kind, text in run.remarks()),
        ]
        for run, description in zip(runs, descriptions, strict=True)
    ]
    return Table([*descriptions[0], *statistics, "remarks"], rows).render("csv")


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
