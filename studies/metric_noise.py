"""Return and denoising factor as noise grows in scale and in dimension, and under unseen noise."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from regret import Results, Study
from regret.exhibits import PAGE_WIDTH, Cell, Exhibits, Symbol, Table, styled_figure
from regret.studies import _metric_exhibits as show
from regret.studies._metric_design import AGENTS, BASELINE, DESIGNS, Design
from regret.studies._metric_effects import Mean, baselines, effects_table, with_random

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_SWEPT = {"V_train": "Return", "DF": Symbol("DF")}
_UNSEEN = {**_SWEPT, "V_test": "Return, unseen", "DF_ood": Symbol("DF_ood")}
_AXES = {"std": "Noise's std", "dimensions": "Noise's dimensions"}


def _declare(preset: str) -> Study:
    design = DESIGNS[preset]
    noises = [design, *(replace(design, std=std) for std in design.swept_stds)]
    noises += [replace(design, dimensions=count) for count in design.swept_dimensions]
    tests, settings = {}, {}
    for noise in noises:
        for task in design.tasks:
            label = f"{task}, {noise.dimensions} dimensions of std {noise.std:g}"
            settings[label] = {"task": task, "dimensions": noise.dimensions, "std": noise.std}
            tests[label] = noise.noisy(task) | {"optimal": design.most}
            if noise != design:
                del tests[label]["test_shift"]
    # It makes no split, so no steps go to heads or references.
    unsplit = {"protocol": "paper", "head_steps": 1, "seeds": design.sweep_seeds}
    return Study(
        test=tests,
        agents=AGENTS,
        rows=partial(_rows, settings),
        exhibits=partial(_exhibits, design),
        **{**design.options, **unsplit},
    )


def _rows(settings: Mapping[str, Mapping[str, object]], results: Results) -> list[dict[str, Any]]:
    runs = with_random(results)[["agent", "test", "seed", "random", *_UNSEEN]]
    rows: list[Any] = runs.astype(object).where(runs.notna(), None).to_dict("records")
    return [row | settings[row["test"]] for row in rows]


def _exhibits(design: Design, results: Results) -> Exhibits:
    """A task counts if the baseline learns it under the usual noise."""
    import pandas as pd

    runs = pd.DataFrame(results.to_dict()["rows"])
    table, learned = baselines(runs, design.most)
    usual = {axis: runs[axis] == getattr(design, axis) for axis in _AXES}
    unseen = runs[usual["std"] & usual["dimensions"] & runs["test"].isin(learned)]
    if unseen.empty:
        return {"baselines": table}
    counted = runs["task"].isin(unseen["task"])
    sweeps = {
        "std": runs[counted & usual["dimensions"]],
        "dimensions": runs[counted & usual["std"]],
    }
    over = f"Means over {', '.join(unseen['task'].unique())}, with 95% intervals over seeds."
    stds = f"Trained at a std of {design.std:g}, and tested at {design.test_std:g}."
    return {
        "unseen": _unseen(unseen, f"{stds} {over}"),
        "scale": _sweep(sweeps, "std", f"With {design.dimensions} dimensions. {over}"),
        "dimension": _sweep(sweeps, "dimensions", f"At a std of {design.std:g}. {over}"),
        "effects": effects_table(runs[runs["test"].isin(learned)], _UNSEEN),
        "sweeps": _figure(sweeps),
        "tasks": show.means_table(runs[counted], _SWEPT, "Each task under each training noise."),
        "baselines": table,
    }


def _unseen(runs: "DataFrame", caption: str) -> Table:
    rows: list[list[Cell]] = [
        [str(agent), *(Mean.of(own, key).cell() for key in _UNSEEN)]
        for agent, own in runs.groupby("agent", sort=False)
    ]
    return Table(["Method", *_UNSEEN.values()], rows, caption)


def _sweep(sweeps: Mapping[str, "DataFrame"], axis: str, caption: str) -> Table:
    rows: list[list[Cell]] = [
        [f"{own[axis].iloc[0]:g}", str(agent), *(Mean.of(own, key).cell() for key in _SWEPT)]
        for _, within in sweeps[axis].groupby(axis)
        for agent, own in within.groupby("agent", sort=False)
    ]
    return Table([_AXES[axis], "Method", *_SWEPT.values()], rows, caption)


def _figure(sweeps: Mapping[str, "DataFrame"]) -> "Figure":
    with styled_figure(PAGE_WIDTH, 4.2) as figure:
        grid = figure.subplots(2, 2, sharex="col", sharey="row")
        for column, (axis, runs) in zip(grid.T, sweeps.items(), strict=True):
            levels = sorted(runs[axis].unique())
            for axes, (key, heading) in zip(column, _SWEPT.items(), strict=True):
                for agent, look in show.looks(runs).items():
                    means = runs[runs["agent"] == agent].groupby(axis)[key].mean()
                    axes.plot(means, ms=4, ls="--" if agent == BASELINE else "-", **look)
                axes.set(xscale="log", xlabel=_AXES[axis], ylabel=heading)
                axes.set_xticks(levels, [f"{level:g}" for level in levels])
                axes.minorticks_off()
                axes.grid(axis="y")
                axes.label_outer()
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center")
    return figure


STUDY = Study.by_preset(_declare)
