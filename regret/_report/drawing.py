"""The matplotlib figures of a report. matplotlib loads only when one is asked for."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from regret._base.findings import Findings
from regret._report.exhibits import Exhibits
from regret._report.profiles import breaking_points, is_profile, profile_chart
from regret._report.run import Run, read

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(runs: Sequence[Findings]) -> "Figure":
    """The main figure: a sweep's profile, or else the stacked bars of each run."""
    from regret._report.profile_figure import profile_figure
    from regret._report.split_figure import split_figure

    chart = profile_chart(read(runs))
    return split_figure(read(runs)) if chart is None else profile_figure(chart)


def figures(runs: Sequence[Findings], only: str | None = None) -> dict[str, "Figure"]:
    """`split`, and `profile`, `curves` and `views` where there is something to draw."""
    from regret._report.panel_figures import curves_figure, views_figure
    from regret._report.split_figure import split_figure

    kinds: dict[str, Callable[[Sequence[Run]], Figure | None]] = {
        "profile": lambda results: plot(runs) if is_profile(results) else None,
        "split": split_figure,
        "curves": curves_figure,
        "views": views_figure,
    }
    drawn = {name: draw(read(runs)) for name, draw in kinds.items() if only in (None, name)}
    return {name: figure for name, figure in drawn.items() if figure is not None}


def profile_exhibits(runs: Sequence[Findings]) -> Exhibits:
    """What a sweep's folder holds beside the usual files; nothing for other runs."""
    if not is_profile(results := read(runs)):
        return {}
    return {"profile": plot(runs), "breaking-points": breaking_points(results)}
