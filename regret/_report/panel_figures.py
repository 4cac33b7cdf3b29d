"""The curves and the agent's views, in matplotlib: a row of panels for each run."""

import math
from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from regret._base.findings import Findings
from regret._report import palette
from regret._report.charts import CURVE_TITLES, CurvePanel, Span, curve_chart, short_count
from regret._report.pictures import TITLES, View, views_of
from regret._report.style import PAGE_WIDTH, figure_text, styled_figure

BEST_DASHES = (0, (4, 2))
ORIGINAL_DASHES = (0, (1, 1.5))
MOST_PANELS_ACROSS = 5


def curves_figure(runs: Sequence[Findings]) -> Figure | None:
    """A column for each candidate and a line for each seed; None if nothing was trained."""
    charts = [(run, chart) for run in runs if (chart := curve_chart(run))]
    if not charts:
        return None
    panels = [panel for _, chart in charts for panel in chart.panels]
    present = [panel.candidate for panel in panels]
    columns = [name for name in dict.fromkeys([*CURVE_TITLES, *present]) if name in present]
    lines = math.ceil(len(columns) / MOST_PANELS_ACROSS)
    across = math.ceil(len(columns) / lines)
    width = min(PAGE_WIDTH, 1.6 + 2.4 * across)
    with styled_figure(width, 0.4 + 1.6 * lines * len(charts)) as figure:
        grid = figure.add_gridspec(lines * len(charts), across)
        for row, (run, chart) in enumerate(charts):
            for panel in chart.panels:
                line, column = divmod(columns.index(panel.candidate), across)
                axes = figure.add_subplot(grid[row * lines + line, column])
                _draw_curves(axes, panel)
                axes.set_ylim(chart.span)
                if panel is chart.panels[0] or column == 0:
                    name = f"{figure_text(run.label, 22)}\n" if len(runs) > 1 else ""
                    axes.set_ylabel(f"{name}Validation return")
                else:
                    axes.tick_params(labelleft=False)
        entries = [Line2D([], [], color=palette.MUTED, label="One seed")]
        if any(panel.best is not None for panel in panels):
            entries.append(Line2D([], [], color=palette.INK, ls=BEST_DASHES, label="Reference V*"))
        if any(panel.original is not None for panel in panels):
            entries.append(
                Line2D([], [], color=palette.INK, ls=ORIGINAL_DASHES, label="Original head")
            )
        figure.legend(handles=entries, loc="outside upper center", ncols=3)
    return figure


def _draw_curves(axes: Axes, panel: CurvePanel) -> None:
    for line in panel.lines:
        steps, values = zip(*line, strict=True)
        marker = "o" if len(line) == 1 else ""
        axes.plot(steps, values, color=panel.colour, alpha=0.8, marker=marker, ms=3, clip_on=False)
    for level, dashes in ((panel.best, BEST_DASHES), (panel.original, ORIGINAL_DASHES)):
        if level is not None:
            axes.axhline(level, color=palette.INK, linestyle=dashes, linewidth=0.8)
    axes.set(title=figure_text(panel.title), xlabel=panel.unit, xlim=panel.steps)
    axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], integer=True))
    axes.xaxis.set_major_formatter(lambda count, _: short_count(count))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axes.grid(axis="y")


def views_figure(runs: Sequence[Findings]) -> Figure | None:
    """A column for each environment, before and after the prefilter; None without views."""
    rows = [(run, views) for run in runs if (views := views_of(run.views))]
    if not rows:
        return None
    present = {view.key for _, views in rows for view in views}
    columns = [key for key in TITLES if key in present]
    with styled_figure(PAGE_WIDTH * (1 + len(columns)) / 5, 0.3 + 1.9 * len(rows)) as figure:
        grid = figure.add_gridspec(len(rows), len(columns))
        for row, (run, views) in enumerate(rows):
            for view in views:
                axes = figure.add_subplot(grid[row, columns.index(view.key)])
                _draw_view(axes, view)
                if view is views[0] and len(runs) > 1:
                    axes.set_ylabel(figure_text(run.label, 22))
    return figure


def _draw_view(axes: Axes, view: View) -> None:
    if view.is_vector:
        axes.bar(range(view.content.size), view.content, color=palette.MUTED)
        axes.axhline(0, color=palette.INK, linewidth=0.6)
        axes.set(xlim=(-1, view.content.size), ylim=Span.around(view.span, 0.05))
        axes.set_box_aspect(1)
    else:
        axes.imshow(view.content, interpolation="none", aspect="auto")
        axes.set_box_aspect(view.aspect)
        axes.set_yticks([])
    axes.spines[:].set_visible(True)
    axes.set_anchor("N")  # Pictures differ in shape; their titles stay in line.
    axes.set(title=view.title, xticks=[])
    axes.set_xlabel(figure_text(view.note, 24), fontsize=6.5, color=palette.MUTED)
