"""The tables of one run, and of several side by side."""

import json
import statistics
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from regret._base.types import Json
from regret._report.cells import Cell, Numeral, Symbol, finite
from regret._report.profiles import breaking_points, is_profile
from regret._report.run import Run, in_display_order, split_labels, split_names
from regret._report.table import Table


def _cell(run: Run, key: str, value: float | None) -> Cell:
    return None if finite(value) is None else run.spell(key, value)


def summary_table(run: Run) -> Table:
    rows: list[list[Cell]] = []
    for key in run.quantities():
        estimate, spell = run.estimate(key), partial(run.spell, key)
        ends = estimate.interval()
        interval = Numeral(f"[{spell(ends[0])}, {spell(ends[1])}]") if ends else None
        meaning = run.meaning(key)
        rows.append([Symbol(key), meaning, spell(estimate.mean), spell(estimate.std), interval])
    caption = "V is a raw return; regrets are in units of V* − worst."
    return Table(["Quantity", "Meaning", "Mean", "Std", "95% interval"], rows, caption)


def seeds_table(run: Run, keys: Sequence[str] | None = None) -> Table:
    """One line per seed: the given quantities, or else the main ones."""
    if keys is None:
        split = run.split
        keys = ["V_train", "V_test", "V_retrained", split, f"{split}_rec", f"{split}_dec"]
    rows = [
        [
            seed.get("seed"),
            *(_cell(run, key, seed.get(key)) for key in keys),
            seed.get("winner"),
            seed.get("checkpoint"),
        ]
        for seed in run.seeds
    ]
    header = ["Seed", *map(Symbol, keys), "Best head", "Checkpoint"]
    return Table(header, rows, "The values of each seed.").without_empty_columns()


def candidates_table(run: Run) -> Table:
    winners = {(seed.get("seed"), seed.get("winner")) for seed in run.seeds}
    rows = []
    for head in run.data.get("candidates") or []:
        flags = {
            "best": (head["seed"], head["candidate"]) in winners,
            "still improving": head.get("improving"),
            "dropped": head.get("value") is None,
        }
        scores = [run.spell("V", head.get(key)) for key in ("validation", "value")]
        outcome = ", ".join(flag for flag, raised in flags.items() if raised)
        rows.append([head["seed"], head["candidate"], *scores, outcome])
    caption = "The candidate heads: the raw return each was chosen on, and its score."
    return Table(["Seed", "Candidate", "Validation", "Score", "Outcome"], rows, caption)


def search_tables(run: Run) -> list[Table]:
    """What each search and each control reached, where any ran."""
    winners = [seed.get("winner") for seed in run.seeds]
    searches: list[list[Cell]] = []
    for name, heads in _grouped(run.data.get("candidates"), "candidate").items():
        scored = sum(head.get("value") is not None for head in heads)
        weights = max(head.get("weights") or 0 for head in heads) or None
        searches.append([name, scored, _mean_return(run, heads), winners.count(name), weights])
    controls: list[list[Cell]] = [
        [name, len(heads), mean]
        for name, heads in _grouped(run.data.get("controls"), "name").items()
        if (mean := _mean_return(run, heads)) is not None
    ]
    caption = "Each search's mean raw return, over the seeds where it was scored."
    tables = [
        Table(["Search", "Seeds", "Return", "Wins", "Weights"], searches, caption),
        Table(["Control", "Seeds", "Return"], controls, "Controls, which never count as a head."),
    ]
    return [table.without_empty_columns() for table in tables if table.rows]


def _grouped(entries: list[Json] | None, key: str) -> dict[str, list[Json]]:
    groups: dict[str, list[Json]] = {}
    for entry in entries or []:
        groups.setdefault(entry[key], []).append(entry)
    return groups


def _mean_return(run: Run, heads: list[Json]) -> Cell:
    values = [value for head in heads if (value := finite(head.get("value"))) is not None]
    return _cell(run, "V", statistics.fmean(values) if values else None)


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


def comparison_tables(runs: Sequence[Run]) -> list[Table]:
    """The split, the estimates that qualify it, and the raw values: one row per run in each."""
    tables = [
        *([breaking_points(runs)] if is_profile(runs) else []),
        _split_table(runs),
        *_difference_tables([run for run in runs if "difference" in run.data]),
        _estimates_table(runs),
        _values_table(runs),
        _controls_table(runs),
    ]
    return [table for table in tables if len(table.header) > 1]


def _split_table(runs: Sequence[Run]) -> Table:
    rows = [
        [
            label,
            *(_brief(run, run.split + term) for term in ("", "_rec", "_dec")),
            run.brief_verdict(),
        ]
        for run, label in zip(runs, split_labels(runs), strict=True)
    ]
    caption = "Regret as a fraction of V* − worst: mean ± its 95% margin."
    header = ["Run", Symbol(split_names(runs)), "Recognition", "Decision", "Verdict"]
    return Table(header, rows, caption)


def _brief(run: Run, key: str) -> Numeral:
    estimate = run.estimate(key)
    return Numeral("≤ " * (run.is_bound(key) and estimate.mean is not None) + estimate.brief())


def _difference_tables(runs: Sequence[Run]) -> list[Table]:
    bases = dict.fromkeys(run.data["difference"]["from"] for run in runs)
    base = next(iter(bases)) if len(bases) == 1 else "the same row of the first folder"

    def table(keys: list[str], caption: str, *, basis: bool) -> Table:
        rows: list[list[Cell]] = [
            [
                run.label,
                *(None if (d := run.difference(k)).mean is None else d.brief() for k in keys),
                run.data["difference"]["basis"] if basis else None,
            ]
            for run in runs
        ]
        return Table(["Run", *map(Symbol, keys), "Over"], rows, caption).without_empty_columns()

    splits = sorted({run.split for run in runs})
    regrets = [split + term for split in splits for term in ("", "_rec", "_dec")]
    said = f"Difference from {base}: mean ± its 95% margin"
    return [
        table(regrets, f"{said}, in regret on the wider of the two scales.", basis=False),
        table(["V_train", "V_test", "V_retrained"], f"{said}, in raw return.", basis=True),
    ]


def _estimates_table(runs: Sequence[Run]) -> Table:
    terms = {"Rec. (paper)": "_rec_paper", "Dec. (paper)": "_dec_paper", "Rec. floor": "_rec_floor"}
    others = [
        key
        for key in in_display_order(key for run in runs for key in run.quantities())
        if key == "R" or not key.startswith(("V_", "R_", "GR"))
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


def _controls_table(runs: Sequence[Run]) -> Table:
    controls = [_grouped(run.data.get("controls"), "name") for run in runs]
    names = list(dict.fromkeys(name for each in controls for name in each))
    rows = [
        [run.label, *(_mean_return(run, each.get(name, [])) for name in names)]
        for run, each in zip(runs, controls, strict=True)
    ]
    return Table(["Run", *names], rows, "Mean raw returns of the controls.").without_empty_columns()


def _values_table(runs: Sequence[Run]) -> Table:
    keys = ["V_train", "V_test", "V_retrained"]
    rows = [
        [
            run.label,
            len(run.seeds),
            *(_cell(run, key, run.estimate(key).mean) for key in keys),
            *(_cell(run, "V", run.reference.get(end)) for end in ("worst", "value")),
            run.reference.get("source"),
        ]
        for run in runs
    ]
    header = ["Run", "Seeds", *map(Symbol, keys), "Worst", "V*", "Source"]
    caption = "Mean raw returns, and the ends of the scale."
    return Table(header, rows, caption).without_empty_columns()
