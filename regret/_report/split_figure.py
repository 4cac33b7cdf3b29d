"""The stacked bars of the regret or the drop, in matplotlib."""

from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from regret._report import palette
from regret._report.charts import Bar, Span, SplitChart, Term
from regret._report.style import PAGE_WIDTH, figure_text, styled_figure

# Each run has one unit of height, downwards: the bar, then a lane for each term's interval.
BAR_TOP, BAR_HEIGHT = 0.17, 0.3
FIRST_LANE, LAST_LANE = 0.57, 0.89
ROW_INCHES = 0.75

Look = dict[str, Any]
MEAN: Look = {"marker": "|", "markersize": 6, "markeredgewidth": 1.4}
SEED: Look = {"marker": "o", "markersize": 3, "linestyle": "", "mfc": "white", "mew": 0.7}
PAPER: Look = {"marker": "v", "markersize": 4.5, "linestyle": "", "color": palette.INK, "mew": 0.7}
FLOOR: Look = {**PAPER, "mfc": "white"}
THRESHOLD: Look = {"color": palette.MUTED, "linestyle": (0, (3, 3)), "linewidth": 0.7}


def split_figure(chart: SplitChart) -> Figure:
    rows, span = len(chart.bars), chart.span
    with styled_figure(PAGE_WIDTH, 0.95 + ROW_INCHES * rows) as figure:
        axes = figure.subplots()
        for row, bar in enumerate(chart.bars):
            _draw_row(axes, row, bar, span, (LAST_LANE - FIRST_LANE) / len(chart.stack.parts))
            if not bar.terms:
                axes.text(0.5, row + 0.5, chart.when_empty, ha="center", color=palette.MUTED)
        axes.axvline(0, color=palette.MUTED, linewidth=0.6, zorder=0.8)
        if chart.threshold is not None:
            axes.axvline(chart.threshold, zorder=0.8, **THRESHOLD)
        axes.set(xlim=span, ylim=(rows, 0), xlabel=chart.axis_label)
        labels = [figure_text(bar.label, width=26) for bar in chart.bars]
        axes.set_yticks([row + BAR_TOP + BAR_HEIGHT / 2 for row in range(rows)], labels)
        axes.tick_params(axis="y", length=0)
        axes.tick_params(axis="x", labeltop=rows > 10)
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
        figure.legend(handles=_legend(chart), loc="outside upper center", ncols=3)
    return figure


def _draw_row(axes: Axes, row: int, bar: Bar, span: Span, lane_height: float) -> None:
    middle = row + BAR_TOP + BAR_HEIGHT / 2
    if row % 2:
        axes.axhspan(row, row + 1, color=palette.BAND, linewidth=0, zorder=0)
    for term in bar.terms:
        if term.start is not None:
            axes.barh(middle, term.mean, BAR_HEIGHT, left=term.start, color=term.colour)
        _draw_lane(axes, row + FIRST_LANE + term.lane * lane_height, term, span)
    for value, look in ((bar.paper, PAPER), (bar.floor, FLOOR)):
        if value is not None:
            axes.plot([value], [row + BAR_TOP - 0.06], clip_on=False, **look)
    beside = axes.get_yaxis_transform()
    axes.text(1.02, middle, figure_text(bar.verdict, 16), transform=beside, va="center")


def _draw_lane(axes: Axes, height: float, term: Term, span: Span) -> None:
    if term.interval:
        ends = [span.clip(end) for end in term.interval]
        axes.plot(ends, [height, height], color=term.colour, solid_capstyle="butt")
        for end, shown, arrow in zip(term.interval, ends, "<>", strict=True):
            if end != shown:
                axes.plot([shown], [height], arrow, color=term.colour, ms=3, clip_on=False)
    axes.plot(term.seeds, [height] * len(term.seeds), color=term.colour, **SEED)
    axes.plot([term.mean], [height], color=term.colour, **MEAN)
    if term.bound:
        beside: Look = {
            "xytext": (-4, 0),
            "textcoords": "offset points",
            "ha": "right",
            "va": "center",
        }
        left = span.clip(min([term.mean, *term.seeds, *(term.interval or ())]))
        axes.annotate(term.bound, (left, height), color=term.colour, **beside)


def _legend(chart: SplitChart) -> list[Artist]:
    entries: list[Artist] = [
        *(Patch(color=part.colour, label=part.name) for part in chart.stack.parts),
        Line2D([], [], color=palette.INK, label="Total: mean, 95% interval", **MEAN),
        Line2D([], [], color=palette.INK, label="One seed", **SEED),
    ]
    if any(bar.paper is not None for bar in chart.bars):
        entries.append(Line2D([], [], label="Recognition, paper protocol", **PAPER))
    if any(bar.floor is not None for bar in chart.bars):
        entries.append(Line2D([], [], label="Recognition floor", **FLOOR))
    if chart.threshold is not None:
        entries.append(Line2D([], [], label="Threshold", **THRESHOLD))
    return entries
