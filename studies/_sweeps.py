"""Regrets against a setting that a study sweeps."""

import statistics
from collections.abc import Mapping
from typing import TYPE_CHECKING

from regret import Result
from regret.exhibits import palette
from regret.studies._comparison import per_seed, protocols

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DASHES = {"paper": "--", "tight": "-"}


def draw_sweep(axes: "Axes", results: Mapping[float, Result]) -> None:
    """A line through the means of each quantity, and a dot for each seed."""
    first = next(iter(results.values()))
    split = first.findings.split
    lines = [(name, "", name, colour, "-") for name, colour in _totals(split).items()]
    for part, colour in (("rec", palette.RECOGNITION), ("dec", palette.DECISION)):
        for protocol, ending in protocols(first).items():
            label = f"${{\\rm {split}}}^{{\\rm {part}}}$, {protocol}"
            lines.append((f"{split}_{part}", ending, label, colour, _DASHES[protocol]))
    for quantity, ending, label, colour, dashes in lines:
        seeds = {x: got for x, row in results.items() if (got := per_seed(row, quantity, ending))}
        means = [statistics.fmean(values) for values in seeds.values()]
        axes.plot(list(seeds), means, dashes, color=colour, label=label)
        if dashes == "-":
            for x, values in seeds.items():
                axes.plot([x] * len(values), values, ".", color=colour, ms=3, alpha=0.5)
    axes.grid(axis="y")


def _totals(split: str) -> dict[str, str]:
    return {"R": palette.SERIES[2], split: palette.INK}
