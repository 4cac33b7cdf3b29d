"""The matplotlib figures of a report. matplotlib loads only when one is asked for."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from regret._base.findings import Findings
from regret._report.run import read

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(runs: Sequence[Findings]) -> "Figure":
    """Stacked recognition and decision bars, with intervals and single seeds."""
    from regret._report.split_figure import split_figure

    return split_figure(read(runs))


def figures(runs: Sequence[Findings]) -> dict[str, "Figure"]:
    """`split`, and `curves` and `views` where there is something to draw."""
    from regret._report.panel_figures import curves_figure, views_figure

    results = read(runs)
    drawn = {"split": plot(runs), "curves": curves_figure(results), "views": views_figure(results)}
    return {name: figure for name, figure in drawn.items() if figure is not None}
