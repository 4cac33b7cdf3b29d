"""What an objective changes from its baseline, in the settings where that baseline learned."""

import math
import statistics
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import scipy

from regret import Result, Results
from regret.exhibits import (
    PAGE_WIDTH,
    Cell,
    Exhibits,
    Table,
    figure_text,
    palette,
    styled_figure,
)
from regret.studies import _metric_exhibits as show
from regret.studies._comparison import with_interval
from regret.studies._metric_design import BASELINE

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame, Series

_LEARNED = 0.5
_COLUMNS = {**show.RETURN, **show.DENOISING, **show.SPLIT}


class Mean(NamedTuple):
    """With its 95% Student-t interval, which one value alone does not have."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, samples: "Series[float]") -> "Mean":
        mean, count = samples.mean(), samples.count()
        margin = scipy.stats.t.ppf(0.975, count - 1) * samples.std() / math.sqrt(max(count, 1))
        return cls(mean, mean - margin, mean + margin)

    def cell(self) -> Cell:
        return with_interval(self.value, None if math.isnan(self.low) else self.low, self.high)


def baselines(results: Sequence[Result], most: float) -> tuple[Table, list[str]]:
    """How far the baseline came in each setting, and the settings in which that is far enough.

    Args:
        most: No episode pays more.
    """
    rows: list[list[Cell]] = []
    learned = []
    for data in (row.to_dict() for row in results):
        if data["agent"] == BASELINE:
            random = data["train_reference"]["random"]
            earned = statistics.fmean(seed["V_train"] for seed in data["seeds"])
            enough = earned - random >= _LEARNED * (most - random)
            rows.append([data["test"], random, earned, "yes" if enough else "no"])
            learned += [data["test"]] * enough
    caption = (
        f"Mean returns. {BASELINE} has learned if it comes at least {_LEARNED:.0%} of the way from "
        f"a random policy to {most:g}, the most that an episode can pay."
    )
    return Table(["Setting", "Random", BASELINE, "Learned"], rows, caption), learned


def benchmark(results: Results, most: float, caption: str) -> Exhibits:
    table, learned = baselines(results, most)
    runs = results.to_frame()
    runs = runs[runs["test"].isin(learned)].reindex(columns=["agent", "test", "seed", *_COLUMNS])
    if runs.empty:
        return {"baselines": table}
    return {
        "benchmark": show.means_table(runs, _COLUMNS, caption),
        "effects": effects_table(runs),
        "correlation": show.correlation_table(runs),
        "joint": joint_figure(runs),
        "baselines": table,
    }


def changes(runs: "DataFrame", quantity: str) -> dict[str, Mean]:
    """Each method less the baseline, paired by setting and seed."""
    wide = runs.pivot(index=["test", "seed"], columns="agent", values=quantity)
    methods = (agent for agent in runs["agent"].unique() if agent != BASELINE)
    return {agent: Mean.of(wide[agent] - wide[BASELINE]) for agent in methods}


def effects_table(runs: "DataFrame") -> Table:
    columns = [changes(runs, key) for key in _COLUMNS]
    rows = [[agent, *(column[agent].cell() for column in columns)] for agent in columns[0]]
    caption = f"Each method less {BASELINE}, with 95% intervals over the settings and seeds."
    return Table(["Method", *_COLUMNS.values()], rows, caption)


def joint_figure(runs: "DataFrame") -> "Figure":
    """Does an objective lower recognition regret, and does the denoising factor predict it?"""
    with styled_figure(PAGE_WIDTH, 2.9) as figure:
        left, *scatters = figure.subplots(1, 3)
        effects, looks = changes(runs, "GR_rec"), show.looks(runs)
        for line, (agent, change) in enumerate(effects.items()):
            look = looks[agent] | {"label": None}
            left.errorbar(change.value, line, xerr=change.high - change.value, ms=5, **look)
        left.axvline(0, color=palette.MUTED, linewidth=0.6)
        left.set_yticks(range(len(effects)), [figure_text(agent) for agent in effects])
        left.set(xlabel=f"GR_rec, less {BASELINE}'s", ylim=(len(effects) - 0.5, -0.5))
        for axes, key in zip(scatters, show.DENOISING, strict=True):
            show.scatter(axes, runs, key)
        scatters[0].set_ylabel("GR_rec")
        scatters[1].sharey(scatters[0])
        handles = scatters[0].get_legend_handles_labels()
        figure.legend(*handles, loc="outside upper center", ncols=len(looks), columnspacing=0.6)
    return figure
