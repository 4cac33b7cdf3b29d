"""The drop against severity, one panel for each shift, in matplotlib."""

import math

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from regret._report import palette
from regret._report.profiles import Line, Panel, ProfileChart
from regret._report.split_figure import SEED, THRESHOLD
from regret._report.style import PAGE_WIDTH, figure_text, styled_figure

MOST_ACROSS = 4
FILL = 0.4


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
                axes.set_ylabel(f"Share of {chart.stack.unit}")
        entries = _legend(chart)
        columns = min(len(entries), 2 + (across > 1)) if len(entries) > across + 2 else len(entries)
        figure.legend(handles=entries, loc="outside upper center", ncols=columns)
    return figure


def _draw_panel(axes: Axes, panel: Panel, chart: ProfileChart) -> None:
    for line in panel.lines:
        _draw_line(axes, line)
    axes.axhline(0, color=palette.MUTED, linewidth=0.6, zorder=0.8)
    if chart.threshold is not None:
        axes.axhline(chart.threshold, zorder=0.8, **THRESHOLD)
    axes.set(title=figure_text(panel.shift, 28), xlabel=figure_text(panel.argument, 28))
    axes.set(xlim=panel.span, ylim=chart.span)
    ticks = panel.legible_ticks
    axes.set_xticks(list(ticks), [figure_text(text, 10, 2) for text in ticks.values()])
    axes.grid(axis="y")


def _draw_line(axes: Axes, line: Line) -> None:
    xs, means, lows, highs, _ = zip(*line.levels, strict=True)
    if line.below:
        below = [level.mean for level in line.below]
        axes.fill_between(xs, below, means, color=line.colour, alpha=FILL, linewidth=0)
    axes.vlines(xs, lows, highs, color=line.colour, linewidth=0.8)
    axes.plot(xs, means, color=line.colour, linestyle=":" if line.dotted else "-")
    for level in line.levels:
        face = "white" if level.is_bound else line.colour
        axes.plot([level.x], [level.mean], "o", color=line.colour, mfc=face, ms=3.5, mew=0.9)


def _legend(chart: ProfileChart) -> list[Artist]:
    entries: list[Artist] = [
        Patch(color=colour, alpha=2 * FILL, lw=0, label=figure_text(name, 30))
        for name, colour in chart.swatches.items()
    ]
    for name, dotted in chart.strokes.items():
        entries.append(Line2D([], [], color=palette.INK, ls=":" if dotted else "-", label=name))
    if chart.has_bounds:
        entries.append(Line2D([], [], color=palette.MUTED, label="Only a bound", **SEED))
    if chart.threshold is not None:
        entries.append(Line2D([], [], label="Threshold", **THRESHOLD))
    return entries
