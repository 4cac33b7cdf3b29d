"""The tables of one run, and of several side by side."""

import json
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

from regret._base.findings import Candidate, Control, Findings, Repair
from regret._report import wording
from regret._report.cells import Cell, Numeral, Symbol
from regret._report.explanation import first_lost
from regret._report.profiles import breaking_points, is_profile
from regret._report.table import Table
from regret._report.wording import DROP_UNIT, REGRET_UNIT, SHARES, brief, has_drop, spell

_Tried = TypeVar("_Tried", Candidate, Repair, Control)
_VALUES = ["V_train", "V_test", "V_retrained", "V_repaired"]
_SIGNS = {
    "≥": "V* is only the best agent found",
    "≤": "a better head may exist",
    "≈": "a better head and a better whole agent may both exist",
}


def _cell(run: Findings, key: str, value: float | None) -> Cell:
    return None if value is None else spell(run, key, value)


def summary_table(run: Findings) -> Table:
    rows: list[list[Cell]] = []
    for key in wording.quantities(run):
        estimate, spelt = run.estimate(key), partial(spell, run, key)
        ends = estimate.interval
        interval = Numeral(f"[{spelt(ends[0])}, {spelt(ends[1])}]") if ends else None
        numbers = spelt(estimate.mean), _cell(run, key, estimate.std), interval
        rows.append([Symbol(key), wording.meaning(run, key), *numbers])
    caption = f"V is a raw return; regrets are in units of {REGRET_UNIT}"
    caption += f", the drop of {DROP_UNIT}." if has_drop(run) else "."
    header = ["Quantity", "Meaning", "Mean", "Std", "95% interval"]
    return Table(header, rows, caption).without_empty_columns()


def seeds_table(run: Findings, keys: Sequence[str] | None = None) -> Table:
    """One line per seed: the given quantities, or else the main ones."""
    if keys is None:
        keys = (
            [*_VALUES, "drop"]
            if wording.led_by_drop([run])
            else [*_VALUES[:3], *_regrets(run.split)]
        )
    rows = [
        [
            seed.seed,
            *(_cell(run, key, seed.values.get(key)) for key in keys),
            seed.winner,
            seed.checkpoint,
        ]
        for seed in run.seeds
    ]
    header = ["Seed", *map(Symbol, keys), "Best head", "Checkpoint"]
    return Table(header, rows, "The values of each seed.").without_empty_columns()


def candidates_table(run: Findings) -> Table:
    winners = {(seed.seed, seed.winner) for seed in run.seeds}
    rows: list[list[Cell]] = []
    for head in run.candidates:
        flags = {
            "best": (head.seed, head.candidate) in winners,
            "still improving": head.improving,
            "dropped": head.value is None,
        }
        scores = [spell(run, "V", value) for value in (head.validation, head.value)]
        outcome = ", ".join(flag for flag, raised in flags.items() if raised)
        rows.append([head.seed, head.candidate, *scores, outcome])
    caption = "The candidate heads: the raw return each was chosen on, and its score."
    return Table(["Seed", "Candidate", "Validation", "Score", "Outcome"], rows, caption)


def search_tables(run: Findings) -> list[Table]:
    """What each head search, repair and control reached, where any ran."""
    winners = [seed.winner for seed in run.seeds]
    searches: list[list[Cell]] = [
        [name, _scored(heads), _mean_return(run, heads), winners.count(name), _weights(heads)]
        for name, heads in _grouped(run.candidates, lambda head: head.candidate).items()
    ]
    repairs: list[list[Cell]] = [
        [
            name,
            wording.layers_of(tries[0]) or None,
            _scored(tries),
            _mean_return(run, tries),
            sum(each.chosen for each in tries),
            _weights(tries),
        ]
        for name, tries in _grouped(run.repairs, lambda repair: repair.name).items()
    ]
    controls: list[list[Cell]] = [
        [name, len(tries), mean]
        for name, tries in _controls(run).items()
        if (mean := _mean_return(run, tries)) is not None
    ]
    tables = [
        Table(
            ["Search", "Seeds", "Return", "Wins", "Weights"],
            searches,
            "Each search's mean raw return, over the seeds where it was scored.",
        ),
        Table(
            ["Repair", "Layers", "Seeds", "Return", "Chosen", "Weights"],
            repairs,
            "Repairs, which change what comes before the cut and keep the agent's head.",
        ),
        Table(["Control", "Seeds", "Return"], controls, "Controls, which never count as a head."),
    ]
    return [table.without_empty_columns() for table in tables if table.rows]


def _grouped(entries: Iterable[_Tried], name: Callable[[_Tried], str]) -> dict[str, list[_Tried]]:
    groups = defaultdict(list)
    for entry in entries:
        groups[name(entry)].append(entry)
    return groups


def _controls(run: Findings) -> dict[str, list[Control]]:
    return _grouped(run.controls, lambda control: control.name)


def _scored(tries: Sequence[Candidate | Repair]) -> int:
    return sum(each.value is not None for each in tries)


def _weights(tries: Sequence[Candidate | Repair]) -> int | None:
    return max(each.weights or 0 for each in tries) or None


def _mean_return(run: Findings, tries: Sequence[Candidate | Repair | Control]) -> Cell:
    values = [each.value for each in tries if each.value is not None]
    return _cell(run, "V", statistics.fmean(values) if values else None)


def _regrets(split: str) -> list[str]:
    return [split, f"{split}_rec", f"{split}_dec"]


def mapping_table(name: str, mapping: Mapping[str, object]) -> Table:
    """Settings or versions, with nested keys joined by dots."""
    return Table([name, "Value"], list(_flattened(mapping)))


def _flattened(mapping: Mapping[str, object], prefix: str = "") -> Iterator[list[Cell]]:
    for key, value in mapping.items():
        if isinstance(value, Mapping) and value:
            yield from _flattened(value, f"{prefix}{key}.")
        elif value is None or isinstance(value, str):
            yield [f"{prefix}{key}", value]
        else:
            yield [f"{prefix}{key}", json.dumps(value, ensure_ascii=False, default=str)]


def comparison_tables(runs: Sequence[Findings]) -> list[Table]:
    """The drop, the regrets, what qualifies them, and the raw values: one row per run in each."""
    tables = [
        *([breaking_points(runs)] if is_profile(runs) else []),
        first_lost(runs),
        *([_drop_table(runs)] if any(map(has_drop, runs)) else []),
        _split_table(runs),
        *_difference_tables(runs),
        _estimates_table(runs),
        _values_table(runs),
        _remedies_table(runs),
        _controls_table(runs),
    ]
    return [table for table in tables if len(table.header) > 1]


def _briefs(run: Findings, keys: Iterable[str]) -> list[Cell]:
    return [brief(run.estimate(key), wording.bound(run, key)) for key in keys]


def _with_signs_explained(header: list[str], rows: list[list[Cell]], caption: str) -> Table:
    used = {cell[0] for row in rows for cell in row if isinstance(cell, Numeral)}
    legend = [f"{sign}: {text}." for sign, text in _SIGNS.items() if sign in used]
    return Table(header, rows, " ".join([caption, *legend]))


def _drop_table(runs: Sequence[Findings]) -> Table:
    rows = [[run.label, *_briefs(run, ["drop", *SHARES])] for run in runs]
    caption = f"The drop and what won it back, as fractions of {DROP_UNIT}: mean ± its 95% margin."
    return _with_signs_explained(["Run", "Drop", *SHARES.values()], rows, caption)


def _split_table(runs: Sequence[Findings]) -> Table:
    rows = [
        [label, *_briefs(run, _regrets(run.split)), wording.brief_verdict(run)]
        for run, label in zip(runs, wording.split_labels(runs), strict=True)
    ]
    caption = f"Regret as a fraction of {REGRET_UNIT}: mean ± its 95% margin."
    header = ["Run", Symbol(wording.split_names(runs)), "Recognition", "Decision", "Verdict"]
    return _with_signs_explained(header, rows, caption)


def _difference_tables(runs: Sequence[Findings]) -> list[Table]:
    compared = [(run.label, run.difference) for run in runs if run.difference]
    bases = {difference.base for _, difference in compared}
    base = bases.pop() if len(bases) == 1 else "the same row of the first folder"

    def table(keys: list[str], unit: str, *, basis: bool = False) -> Table:
        rows: list[list[Cell]] = [
            [
                label,
                *(brief(found.summary[key]) if key in found.summary else None for key in keys),
                found.basis if basis else None,
            ]
            for label, found in compared
        ]
        caption = f"Difference from {base}: mean ± its 95% margin, {unit}."
        return Table(["Run", *map(Symbol, keys), "Over"], rows, caption).without_empty_columns()

    return [
        table([*_regrets("GR"), *_regrets("R")], "in regret on the wider of the two scales"),
        table(_VALUES, "in raw return", basis=True),
    ]


def _estimates_table(runs: Sequence[Findings]) -> Table:
    terms = {"Rec. (paper)": "_rec_paper", "Dec. (paper)": "_dec_paper", "Rec. floor": "_rec_floor"}
    others = [
        key
        for key in wording.in_display_order(key for run in runs for key in run.summary)
        if key == "R" or not key.startswith(("V_", "R_", "GR", "drop"))
    ]
    rows = [
        [
            run.label,
            *(run.estimate(run.split + term).mean for term in terms.values()),
            *(run.estimate(key).mean for key in others),
        ]
        for run in runs
    ]
    caption = "The split by the paper's protocol, the floor and other measures: means."
    return Table(["Run", *terms, *map(Symbol, others)], rows, caption).without_empty_columns()


def _values_table(runs: Sequence[Findings]) -> Table:
    rows = [
        [
            run.label,
            len(run.seeds),
            *(_cell(run, key, run.estimate(key).mean) for key in _VALUES),
            *(_cell(run, "V", end) for end in (run.reference.worst, run.reference.value)),
            run.reference.source,
        ]
        for run in runs
    ]
    header = ["Run", "Seeds", *map(Symbol, _VALUES), "Worst", "V*", "Source"]
    caption = "Mean raw returns, and the ends of the scale."
    return Table(header, rows, caption).without_empty_columns()


def _remedies_table(runs: Sequence[Findings]) -> Table:
    rows: list[list[Cell]] = []
    for run in runs:
        head, repair = run.winner, next((each for each in run.repairs if each.chosen), None)
        rows.append(
            [
                run.label,
                *((head.name, head.weights) if head else (None, None)),
                _cell(run, "V", run.estimate("V_retrained_own").mean),
                *((repair.name, repair.weights) if repair else (None, None)),
            ]
        )
    header = ["Run", "Best head", "Weights", Symbol("V_retrained_own"), "Repair", "Weights"]
    return Table(header, rows, "The best head and the chosen repair.").without_empty_columns()


def _controls_table(runs: Sequence[Findings]) -> Table:
    names = list(dict.fromkeys(control.name for run in runs for control in run.controls))
    rows = [
        [run.label, *(_mean_return(run, _controls(run)[name]) for name in names)] for run in runs
    ]
    return Table(["Run", *names], rows, "Mean raw returns of the controls.").without_empty_columns()
