"""Return and denoising factor as noise grows in scale and in dimension, and under unseen noise."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from regret import Results, Study
from regret.exhibits import PAGE_WIDTH, Cell, Exhibits, Symbol, Table, styled_figure
from regret.studies import _metric_exhibits as show
from regret.studies._metric_design import AGENTS, BASELINE, DESIGNS, Design
from regret.studies._metric_effects import Mean, baselines

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_SWEPT = {"V_train": "Return", "DF": Symbol("DF")}
_UNSEEN = {**_SWEPT, "V_test": "Return, unseen", "DF_ood": Symbol("DF_ood")}
_AXES = {"std": "Noise's std", "dimensions": "Noise's dimensions"}


class _Setting(NamedTuple):
    task: str
    dimensions: int
    std: float

    @property
    def label(self) -> str:
        return f"{self.task}, {self.dimensions} dimensions of std {self.std:g}"


def _declare(preset: str) -> Study:
    design = DESIGNS[preset]
    noises = [(design.dimensions, design.std)]
    noises += [(design.dimensions, std) for std in design.swept_stds]
    noises += [(dimensions, design.std) for dimensions in design.swept_dimensions]
    settings = [_Setting(task, *noise) for noise in dict.fromkeys(noises) for task in design.tasks]
    tests = {}
    for setting in settings:
        options = replace(design, dimensions=setting.dimensions, std=setting.std).noisy(
            setting.task
        )
        if setting[1:] != noises[0]:
            del options["test_shift"]
        tests[setting.label] = options | {"optimal": design.most}
    # Only returns and denoising factors are asked for, so no steps go to heads or references.
    unsplit = {"protocol": "paper", "head_steps": 1, "seeds": design.sweep_seeds}
    exhibits = partial(_exhibits, design, {setting.label: setting for setting in settings})
    return Study(test=tests, agents=AGENTS, exhibits=exhibits, **{**design.options, **unsplit})


def _exhibits(design: Design, settings: Mapping[str, _Setting], results: Results) -> Exhibits:
    """A task counts if the baseline learns it under the usual noise."""
    table, learned = baselines(results, design.most)
    usual = design.dimensions, design.std
    tasks = [task for task in design.tasks if _Setting(task, *usual).label in learned]
    runs = results.to_frame()
    runs[list(_Setting._fields)] = [settings[label] for label in runs["test"]]
    runs = runs[runs["task"].isin(tasks)].astype({"dimensions": int, "std": float})
    if runs.empty:
        return {"baselines": table}
    sweeps = {
        "std": runs[runs["dimensions"] == design.dimensions],
        "dimensions": runs[runs["std"] == design.std],
    }
    over = f"Means over {', '.join(tasks)} and the seeds, with 95% intervals."
    at_usual = sweeps["std"][sweeps["std"]["std"] == design.std]
    return {
        "unseen": _unseen(
            at_usual, f"Trained at a std of {design.std:g}, tested at {design.test_std:g}. {over}"
        ),
        "scale": _sweep(sweeps["std"], "std", f"With {design.dimensions} dimensions. {over}"),
        "dimension": _sweep(
            sweeps["dimensions"], "dimensions", f"At a std of {design.std:g}. {over}"
        ),
        "sweeps": _figure(sweeps),
        "tasks": show.means_table(runs, _SWEPT, "Each task under each training noise."),
        "baselines": table,
    }


def _unseen(runs: "DataFrame", caption: str) -> Table:
    rows: list[list[Cell]] = [
        [str(agent), *(Mean.of(own[key]).cell() for key in _UNSEEN)]
        for agent, own in runs.groupby("agent", sort=False)
    ]
    return Table(["Method", *_UNSEEN.values()], rows, caption)


def _sweep(runs: "DataFrame", axis: str, caption: str) -> Table:
    rows: list[list[Cell]] = [
        [f"{level:g}", str(agent), *(Mean.of(own[key]).cell() for key in _SWEPT)]
        for level, within in runs.groupby(axis)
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
