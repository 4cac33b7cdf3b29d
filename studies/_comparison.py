"""The published figures, ours under the paper's protocol, and ours under the tight one."""

import statistics
from collections.abc import Iterator, Mapping, Sequence

from regret import Result
from regret.exhibits import Cell, Numeral, Symbol, Table, number
from regret.studies._published import Published

PROTOCOLS = {"paper": "_paper", "tight": ""}
"""The ending of each protocol's keys in a result."""


def comparison(results: Sequence[Result], published: Mapping[str, Published], title: str) -> Table:
    """Up to three rows for each agent. With no test environment, R and its two parts."""
    first = results[0].findings
    split = first.split
    quantities = [*dict.fromkeys(["R", split]), f"{split}_rec", f"{split}_dec"]
    rows = [row for result in results for row in _rows(result, quantities, published)]
    settings, count = first.settings, len(first.seeds)
    caption = (
        f"{title} Means over {count} seed{'s' * (count > 1)} at the {settings.preset} preset, "
        "with population standard deviations in brackets."
    )
    if published:
        caption += " Published rows are from Hüyük et al., over five seeds."
    return Table(["Agent", "Source", *map(Symbol, quantities), "Verdict"], rows, caption)


def protocols(result: Result) -> dict[str, str]:
    """Those that a result was measured under."""
    tight = result.findings.settings.protocol == "tight"
    return PROTOCOLS if tight else {"paper": PROTOCOLS["paper"]}


def per_seed(result: Result, quantity: str, ending: str = "") -> list[float]:
    """Only the two parts of the split differ between protocols."""
    key = quantity + ending * quantity.endswith(("_rec", "_dec"))
    return result.findings.per_seed(key)


def verdict_of(result: Result, ending: str) -> str:
    return str(result.findings.verdict_paper) if ending else result.verdict


def with_interval(mean: float | None, low: float | None, high: float | None) -> Numeral:
    if low is None:
        return number(mean)
    return Numeral(f"{number(mean)} [{number(low)}, {number(high)}]")


def _rows(
    result: Result, quantities: list[str], printed: Mapping[str, Published]
) -> Iterator[list[Cell]]:
    found = result.findings
    if published := printed.get(found.agent):
        cells = [_cell(*getattr(published, quantity)) for quantity in quantities]
        yield [found.agent, "published", *cells, published.verdict]
    for protocol, ending in protocols(result).items():
        ours = [_spread(per_seed(result, quantity, ending)) for quantity in quantities]
        verdict = verdict_of(result, ending) + " (untrained)" * found.untrained
        yield [found.agent, f"ours, {protocol}", *ours, verdict]


def _spread(values: list[float]) -> Cell:
    return _cell(statistics.fmean(values), statistics.pstdev(values)) if values else None


def _cell(mean: float, deviation: float) -> Cell:
    return Numeral(f"{number(float(mean))} ({number(float(deviation))})")
