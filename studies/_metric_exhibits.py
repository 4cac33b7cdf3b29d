"""The tables and figures of the metric-learning studies, from `Results.to_frame()`."""

import math
from collections.abc import Mapping
from itertools import cycle
from typing import TYPE_CHECKING, Any

from regret.exhibits import (
    PAGE_WIDTH,
    Cell,
    Symbol,
    Table,
    figure_text,
    palette,
    plus_minus,
    styled_figure,
)
from regret.studies._comparison import with_interval

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame

Columns = Mapping[str, str]
"""The heading of each quantity."""

DENOISING = {key: Symbol(key) for key in ("DF", "DF_ood")}
SPLIT = {key: Symbol(key) for key in ("GR", "GR_rec", "GR_dec")}
RETURN = {"V_train": "Return"}

_MARKERS = "osD^vPX<>"


def means_table(runs: "DataFrame", columns: Columns, caption: str) -> Table:
    """A line for each agent in each setting."""
    several = runs["test"].nunique() > 1
    rows: list[list[Cell]] = [
        [
            *[str(setting)] * several,
            str(agent),
            *(plus_minus(seeds[key].mean(), seeds[key].std()) for key in columns),
        ]
        for setting, within in runs.groupby("test", sort=False)
        for agent, seeds in within.groupby("agent", sort=False)
    ]
    count = runs["seed"].nunique()
    spread = f"Mean ± standard deviation over {count} seeds." if count > 1 else "One seed."
    return Table([*["Setting"] * several, "Method", *columns.values()], rows, f"{caption} {spread}")


def correlation_table(runs: "DataFrame") -> Table:
    """Several settings are pooled by each encoder's rank within its own."""
    quantities, settings = [*DENOISING, "GR_rec"], runs.groupby("test", sort=False)
    groups = {str(setting): within[quantities] for setting, within in settings}
    if len(groups) > 1:
        groups["All"] = settings[quantities].rank(pct=True)
    rows: list[list[Cell]] = []
    for setting, values in groups.items():
        ranks, count = values.corr("spearman")["GR_rec"], int(values["GR_rec"].count())
        rows.append([setting, count, *(ranked(ranks[key], count) for key in DENOISING)])
    caption = (
        "Spearman's correlation with GR_rec, over all methods and seeds. It is negative if better "
        "denoising goes with lower recognition regret. The 95% intervals take the encoders as "
        "independent, which the seeds of one method are not quite."
    )
    return Table(["Setting", "Encoders", *DENOISING.values()], rows, caption)


def ranked(correlation: float, count: int) -> Cell:
    """Fisher's interval, with the variance of Bonett and Wright (2000)."""
    if count <= 3 or not abs(correlation) < 1:
        return correlation
    margin = 1.96 * math.sqrt((1 + correlation**2 / 2) / (count - 3))
    low, high = (math.tanh(math.atanh(correlation) + side * margin) for side in (-1, 1))
    return with_interval(correlation, low, high)


def looks(runs: "DataFrame") -> dict[str, dict[str, Any]]:
    """Each agent's colour, marker and label."""
    styles = zip(runs["agent"].unique(), cycle(palette.SERIES), cycle(_MARKERS))
    return {
        agent: {"color": colour, "marker": marker, "label": figure_text(agent)}
        for agent, colour, marker in styles
    }


def scatter(axes: "Axes", runs: "DataFrame", factor: str) -> None:
    """GR_rec against a denoising factor, with a point for each encoder."""
    for agent, look in looks(runs).items():
        own = runs[runs["agent"] == agent]
        axes.plot(own[factor], own["GR_rec"], ls="", ms=5, alpha=0.85, **look)
    axes.set_xlabel(factor)
    axes.grid()


def denoising_figure(runs: "DataFrame") -> "Figure":
    """A panel for each setting."""
    settings = list(runs.groupby("test", sort=False))
    with styled_figure(min(PAGE_WIDTH, 2.4 + 2.6 * len(settings)), 2.9) as figure:
        panels = figure.subplots(1, len(settings), squeeze=False)[0]
        for axes, (setting, within) in zip(panels, settings, strict=True):
            scatter(axes, within, "DF")
            axes.set_title(figure_text(str(setting)))
        panels[0].set_ylabel("Recognition regret, GR_rec")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return figure


def seeds_figure(runs: "DataFrame", columns: Columns) -> "Figure":
    """A panel for each quantity and a line for each agent, with its seeds and their mean."""
    agents = runs.groupby("agent", sort=False)
    with styled_figure(PAGE_WIDTH, 0.8 + 0.26 * len(agents)) as figure:
        panels = figure.subplots(1, len(columns), sharey=True, squeeze=False)[0]
        for axes, (key, heading) in zip(panels, columns.items(), strict=True):
            means = agents[key].mean()
            axes.plot(runs[key], agents.ngroup(), "o", ms=4, alpha=0.6, label="One seed")
            axes.plot(means, range(len(means)), "|", ms=11, color=palette.INK, label="Mean")
            axes.set_xlabel(heading)
            axes.locator_params("x", nbins=4)
            axes.grid(axis="y")
        panels[0].set_yticks(range(len(agents)), [figure_text(str(name)) for name, _ in agents])
        panels[0].set_ylim(len(agents) - 0.5, -0.5)
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure
