"""Regret against severity, one panel for each shift, in matplotlib."""

import math
from collections.abc import Sequence

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from regret._report import palette
from regret._report.profiles import Level, Panel, ProfileChart, Series
from regret._report.split_figure import THRESHOLD, Look
from regret._report.style import PAGE_WIDTH, figure_text, styled_figure

MOST_ACROSS = 4
FILL, BAND = 0.3, 0.22
LOST: Look = {"color": palette.INK, "linestyle": ":", "marker": ".", "markersize": 3}


def profile_figure(chart: ProfileChart) -> Figure:
    lines = math.ceil(len(chart.panels) / MOST_ACROSS)
    across = math.ceil(len(chart.panels) / lines)
    with styled_figure(min(PAGE_WIDTH, 2 + 2.2 * across), 0.6 + 1.8 * lines) as figure:
        for place, panel in enumerate(chart.panels):
            axes = figure.add_subplot(lines, across, place + 1)
            _draw_panel(axes, panel, chart)
            below = chart.panels[place + across :][:1]
            if below and below[0].argument == panel.argument:
                axes.set_xlabel("")
            if place % across:
                axes.tick_params(labelleft=False)
            else:
                axes.set_ylabel("Share of V* − worst")
        entries = _legend(chart)
        columns = min(len(entries), 2 + (across > 1)) if len(entries) > across + 2 else len(entries)
        figure.legend(handles=entries, loc="outside upper center", ncols=columns)
    return figure


def _draw_panel(axes: Axes, panel: Panel, chart: ProfileChart) -> None:
    for series in panel.series:
        if len(chart.colours) == 1:
            _draw_stack(axes, series)
            axes.plot([e.x for e in series.lost], [e.mean for e in series.lost], **LOST)
        else:
            _draw_line(axes, series.total, series.colour, "-")
            _draw_line(axes, series.recognition, series.colour, ":")
    axes.axhline(0, color=palette.MUTED, linewidth=0.6, zorder=0.8)
    if chart.threshold is not None:
        axes.axhline(chart.threshold, zorder=0.8, **THRESHOLD)
    axes.set(title=figure_text(panel.shift, 28), xlabel=figure_text(panel.argument, 28))
    axes.set(xlim=panel.span, ylim=chart.span)
    ticks = panel.legible_ticks
    axes.set_xticks(list(ticks), [figure_text(text, 10, 2) for text in ticks.values()])
    axes.grid(axis="y")


def _draw_stack(axes: Axes, series: Series) -> None:
    xs, lower = [each.x for each in series.total], [each.mean for each in series.recognition]
    upper = [each.mean for each in series.total]
    axes.fill_between(xs, 0, lower, color=palette.RECOGNITION, alpha=FILL, linewidth=0)
    axes.fill_between(xs, lower, upper, color=palette.DECISION, alpha=FILL, linewidth=0)
    _draw_line(axes, series.total, palette.DECISION, "-")
    _draw_line(axes, series.recognition, palette.RECOGNITION, "-")


def _draw_line(axes: Axes, levels: Sequence[Level], colour: str, dashes: str) -> None:
    xs = [each.x for each in levels]
    lows, highs = [each.low for each in levels], [each.high for each in levels]
    axes.fill_between(xs, lows, highs, color=colour, alpha=BAND, linewidth=0)
    axes.vlines(xs, lows, highs, color=colour, linewidth=0.8)
    axes.plot(xs, [each.mean for each in levels], color=colour, linestyle=dashes)
    for each in levels:
        face = "white" if each.at_most else colour
        axes.plot([each.x], [each.mean], "o", color=colour, mfc=face, ms=3.5, mew=0.9)


def _legend(chart: ProfileChart) -> list[Artist]:
    entries: list[Artist] = [
        Patch(color=palette.RECOGNITION, alpha=2 * FILL, lw=0, label="Recognition (encoder)"),
        Patch(color=palette.DECISION, alpha=2 * FILL, lw=0, label="Decision (head)"),
        Line2D([], [], label="Return lost", **LOST),
    ]
    if len(chart.colours) > 1:
        entries = [
            Line2D([], [], color=c, label=figure_text(m, 30)) for m, c in chart.colours.items()
        ]
        entries.append(Line2D([], [], color=palette.MUTED, label="Recognition + decision"))
        entries.append(Line2D([], [], color=palette.MUTED, linestyle=":", label="Recognition"))
    if chart.has_bounds:
        colour = palette.RECOGNITION if len(chart.colours) == 1 else palette.MUTED
        entries.append(
            Line2D([], [], color=colour, marker="o", mfc="white", ms=3.5, ls="", label="At most")
        )
    if chart.threshold is not None:
        entries.append(Line2D([], [], label="Threshold", **THRESHOLD))
    return entries
