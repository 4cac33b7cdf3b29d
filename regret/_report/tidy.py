"""Results for other programs: unrounded, under the keys of `result.json`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, TypeAlias

from regret._base.findings import Difference, Estimate, Findings
from regret._report.cells import Cell
from regret._report.table import Table
from regret._report.wording import in_display_order, remarks

if TYPE_CHECKING:
    import pandas as pd

_Line: TypeAlias = dict[str, Cell]


def seeds_csv(*runs: Findings) -> str:
    """A header, then one line per seed. With several runs, each line starts with its labels."""
    columns = _seed_columns(runs)
    if len(runs) == 1 and not runs[0].point:
        columns = columns[columns.index("seed") :]
    return _csv(columns, _seed_lines(runs))


def to_frame(runs: Sequence[Findings]) -> "pd.DataFrame":
    """One row per run and seed. A value that was not computed is missing (`isna`)."""
    import pandas as pd

    columns = [*_seed_columns(runs), "split", "label", "at_least", "at_most"]
    frame = pd.DataFrame(_seed_lines(runs), columns=columns)
    # Otherwise a column of None would be one of objects, which cannot be averaged.
    return frame.astype(dict.fromkeys(_quantities(runs), float))


def summary_csv(runs: Sequence[Findings]) -> str:
    """One line per run, with the mean, deviation and interval of every quantity."""
    keys = in_display_order(key for run in runs for key in run.summary)
    lines = [
        _description(run)
        | {name: x for key in keys for name, x in _statistics(key, run.estimate(key)).items()}
        | {"remarks": " ".join(f"{kind}: {text}" for kind, text in remarks(run))}
        | (_differences(run.difference) if run.difference else {})
        for run in runs
    ]
    return _csv([*dict.fromkeys(name for line in lines for name in line)], lines)


def _csv(columns: Sequence[str], lines: Sequence[_Line]) -> str:
    return Table(columns, [[line.get(name) for name in columns] for line in lines]).render("csv")


def _statistics(key: str, estimate: Estimate) -> _Line:
    return {key if name == "mean" else f"{key}_{name}": x for name, x in asdict(estimate).items()}


def _differences(difference: Difference) -> _Line:
    line: _Line = {"difference_from": difference.base, "difference_basis": difference.basis}
    for key, estimate in difference.summary.items():
        line |= _statistics(f"{key}_difference", estimate)
    return {name: cell for name, cell in line.items() if cell is not None}


def _description(run: Findings) -> _Line:
    repair = next((each for each in run.repairs if each.chosen), None)
    return {
        "label": run.label,
        "agent": run.agent,
        "train": run.settings.train,
        "test": run.test,
        "protocol": run.settings.protocol,
        "split": run.split,
        "seeds": len(run.seeds),
        "verdict": run.verdict,
        "overfit": run.overfit,
        "untrained": run.untrained,
        "at_most": run.at_most,
        "at_least": run.at_least,
        "reference": run.reference.value,
        "worst": run.reference.worst,
        "reference_source": run.reference.source,
        "head_weights": run.winner.weights if run.winner else None,
        "repair": repair.name if repair else None,
        "repair_weights": repair.weights if repair else None,
        **(asdict(run.point) if run.point else {}),
    }


def _quantities(runs: Sequence[Findings]) -> list[str]:
    return in_display_order(key for run in runs for seed in run.seeds for key in seed.values)


def _seed_columns(runs: Sequence[Findings]) -> list[str]:
    swept = ["shift", "severity", "argument", "value"] * any(run.point for run in runs)
    checkpoint = ["checkpoint"] * any(seed.checkpoint for run in runs for seed in run.seeds)
    return ["agent", "test", *swept, "seed", *_quantities(runs), *checkpoint, "winner"]


def _seed_lines(runs: Sequence[Findings]) -> list[_Line]:
    return [
        _description(run)
        | {"seed": seed.seed, **seed.values, "checkpoint": seed.checkpoint, "winner": seed.winner}
        for run in runs
        for seed in run.seeds
    ]
