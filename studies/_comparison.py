"""The published figures, ours under the paper's protocol, and ours under the tight one."""

import statistics
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from regret._api.result import Result
from regret._report import Table
from regret._report.cells import Cell, Numeral, Symbol, number
from regret.studies._published import Published

PROTOCOLS = {"paper": "_paper", "tight": ""}
"""The ending of each protocol's keys in a result."""


def comparison(results: Iterable[Result], published: Mapping[str, Published], title: str) -> Table:
    """Up to three rows for each agent. With no test environment, R and its two parts."""
    data = [result.to_dict() for result in results]
    split = data[0]["split"]
    quantities = [*dict.fromkeys(["R", split]), f"{split}_rec", f"{split}_dec"]
    rows = [row for each in data for row in _rows(each, quantities, published.get(each["agent"]))]
    settings, count = data[0]["settings"], len(data[0]["seeds"])
    caption = (
        f"{title} Means over {count} seed{'s' * (count > 1)} at the {settings['preset']} preset, "
        "with population standard deviations in brackets."
    )
    if published:
        caption += " Published rows are from Hüyük et al., over five seeds."
    return Table(["Agent", "Source", *map(Symbol, quantities), "Verdict"], rows, caption)


def protocols(data: Mapping[str, Any]) -> dict[str, str]:
    """Those that a result was measured under."""
    return PROTOCOLS if data["settings"]["protocol"] == "tight" else {"paper": PROTOCOLS["paper"]}


def per_seed(data: Mapping[str, Any], quantity: str, ending: str = "") -> list[float]:
    """Only the two parts of the split differ between protocols."""
    key = quantity + ending * quantity.endswith(("_rec", "_dec"))
    return [seed[key] for seed in data["seeds"] if seed[key] is not None]


def _rows(
    data: Mapping[str, Any], quantities: list[str], published: Published | None
) -> Iterator[list[Cell]]:
    if published is not None:
        cells = [_cell(*getattr(published, quantity)) for quantity in quantities]
        yield [data["agent"], "published", *cells, published.verdict]
    for protocol, ending in protocols(data).items():
        ours = [_spread(per_seed(data, quantity, ending)) for quantity in quantities]
        verdict = data[f"verdict{ending}"] + " (untrained)" * data["untrained"]
        yield [data["agent"], f"ours, {protocol}", *ours, verdict]


def _spread(values: list[float]) -> Cell:
    return _cell(statistics.fmean(values), statistics.pstdev(values)) if values else None


def _cell(mean: float, deviation: float) -> Cell:
    return Numeral(f"{number(float(mean))} ({number(float(deviation))})")
