"""What an objective changes from its baseline, in the settings where that baseline learned."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import scipy

from regret import Results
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
    from pandas import DataFrame

_LEARNED = 0.5
_COLUMNS = {**show.RETURN, **show.DENOISING, **show.SPLIT}


class Mean(NamedTuple):
    """Over settings that are taken as given, with a 95% interval over the seeds of each."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, runs: "DataFrame", quantity: str) -> "Mean":
        settings = runs.dropna(subset=quantity).groupby("test")[quantity]
        seeds, mean = settings.count(), float(settings.mean().mean())
        error = math.sqrt((settings.var() / seeds).mean(skipna=False) / max(len(seeds), 1))
        margin = scipy.stats.t.ppf(0.975, (seeds - 1).sum()) * error
        return cls(mean, mean - margin, mean + margin)

    def cell(self) -> Cell:
        return with_interval(self.value, None if math.isnan(self.low) else self.low, self.high)


def with_random(results: Results) -> "DataFrame":
    """`to_frame()`, and the return of a random policy in training."""
    rows = (row.findings for row in results)
    random = [row.train_reference.random for row in rows for _ in row.seeds]
    return results.to_frame().assign(random=np.array(random, float))


def baselines(runs: "DataFrame", most: float) -> tuple[Table, list[str]]:
    """How far the baseline came in each setting, and the settings in which that is far enough.

    Args:
        most: No episode pays more.
    """
    rows: list[list[Cell]] = []
    learned = []
    for setting, own in runs[runs["agent"] == BASELINE].groupby("test", sort=False):
        random, earned = own["random"].mean(), own["V_train"].mean()
        enough = bool(earned - random >= _LEARNED * (most - random))
        rows.append([str(setting), random, earned, "yes" if enough else "no"])
        learned += [str(setting)] * enough
    caption = (
        f"Mean returns. {BASELINE} has learned if it comes at least {_LEARNED:.0%} of the way from "
        f"a random policy to {most:g}, the most that an episode can pay."
    )
    return Table(["Setting", "Random", BASELINE, "Learned"], rows, caption), learned


def benchmark(results: Results, most: float, caption: str) -> Exhibits:
    table, learned = baselines(runs := with_random(results), most)
    runs = runs[runs["test"].isin(learned)].reindex(columns=["agent", "test", "seed", *_COLUMNS])
    if runs.empty:
        return {"baselines": table}
    return {
        "benchmark": show.means_table(runs, _COLUMNS, caption),
        "effects": effects_table(runs, _COLUMNS),
        "correlation": show.correlation_table(runs.dropna(subset="GR_rec")),
        "joint": joint_figure(runs),
        "baselines": table,
    }


def changes(runs: "DataFrame", quantity: str) -> dict[str, Mean]:
    """Each method less the baseline, paired by setting and seed."""
    wide = runs.pivot(index=["test", "seed"], columns="agent", values=quantity)
    methods = (agent for agent in runs["agent"].unique() if agent != BASELINE)
    gains = wide.sub(wide[BASELINE], axis=0).reset_index()
    return {agent: Mean.of(gains, agent) for agent in methods}


def effects_table(runs: "DataFrame", quantities: show.Columns) -> Table:
    columns = [changes(runs, key) for key in quantities]
    rows = [[agent, *(column[agent].cell() for column in columns)] for agent in columns[0]]
    caption = (
        f"Each method less {BASELINE}: the mean over the settings in which a quantity is measured, "
        "with its 95% interval over seeds."
    )
    return Table(["Method", *quantities.values()], rows, caption)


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
