"""An explanation's figures, for a paper."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from regret._base.types import Json
from regret._report.explanation import (
    KEPT,
    LOST,
    MOST_SHOWN,
    Gallery,
    Pictures,
    along,
    fate,
    galleries,
)
from regret._report.style import PAGE_WIDTH, figure_text, styled_figure

_COLUMNS = 4


def figures(facts: Json, pictures: Pictures) -> dict[str, Callable[[], Figure]]:
    """How to draw each figure for which there is something to show."""
    return {
        **({"probes": partial(_probes, facts)} if facts["variables"] else {}),
        **({"drift": partial(_drift, facts)} if facts["drift"] else {}),
        **{each.key: partial(_gallery, each) for each in galleries(facts, pictures)},
    }


def _probes(facts: Json) -> Figure:
    """A panel for each variable: its score along the layers, with a band for the interval."""
    variables = facts["variables"][:MOST_SHOWN]
    rows, columns = math.ceil(len(variables) / _COLUMNS), min(len(variables), _COLUMNS)
    lines = [("train", "Training", KEPT, "o"), ("test", "Test", LOST, "s")][: 1 + facts["shifted"]]
    with styled_figure(PAGE_WIDTH * max(columns, 2) / _COLUMNS, 1.75 * rows + 0.3) as figure:
        panels = figure.subplots(rows, columns, sharey=True, squeeze=False)
        for axes, variable in zip(panels.flat, variables, strict=False):
            probes = along(facts, variable["variable"])
            for side, label, colour, marker in lines:
                value, low, high = (
                    np.array([row[side + end] for row in probes], float)
                    for end in ("", "_low", "_high")
                )
                axes.fill_between(range(len(value)), low, high, color=colour, alpha=0.2, lw=0)
                axes.plot(value, color=colour, marker=marker, markersize=2.5, label=label)
            title = [figure_text(text, 26, 1) for text in (variable["variable"], fate(variable))]
            axes.set(title="\n".join(title), ylim=(-0.04, 1.04))
            _by_layer(axes, facts)
        for axes in panels.flat[len(variables) :]:
            axes.remove()
        for axes in panels[:, 0]:
            axes.set_ylabel("Probe score")
        handles = panels[0, 0].get_legend_handles_labels()
        figure.legend(*handles, loc="outside upper center", ncols=2)
    return figure


def _drift(facts: Json) -> Figure:
    lines = (("distance", "As it is", LOST, "s"), ("after_map", "After a linear map", KEPT, "o"))
    with styled_figure(PAGE_WIDTH / 2, 2.2) as figure:
        axes = figure.subplots()
        for key, label, colour, marker in lines:
            values = np.array([row[key] for row in facts["drift"]], float)
            axes.plot(values, color=colour, marker=marker, markersize=3, label=label)
        axes.set_ylim(bottom=0)
        axes.set_ylabel("Drift (unrelated moments: 1)")
        _by_layer(axes, facts)
        figure.legend(loc="outside upper center", ncols=2)
    return figure


def _by_layer(axes: Axes, facts: Json) -> None:
    names = [figure_text(name, 16, 1) for name in facts["layers"]]
    size = 7 if len(names) <= 10 else 5
    axes.set_xticks(range(len(names)), names, rotation=60, ha="right", rotation_mode="anchor")
    axes.tick_params("x", labelsize=size)
    axes.grid(axis="y")


def _gallery(gallery: Gallery) -> Figure:
    rows, columns = len(gallery.rows), max(map(len, gallery.rows))
    height, width, _ = gallery.rows[0][0].picture.shape
    side = PAGE_WIDTH / _COLUMNS
    with styled_figure(side * columns, (side * min(height / width, 2) + 0.2) * rows) as figure:
        for panels, row in zip(
            figure.subplots(rows, columns, squeeze=False), gallery.rows, strict=True
        ):
            for axes in panels:
                axes.set_axis_off()
            for axes, panel in zip(panels, row, strict=False):
                axes.imshow(panel.picture, interpolation="nearest")
                axes.set_title(figure_text(panel.title, 28, 1))
    return figure
