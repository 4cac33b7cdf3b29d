"""The matplotlib figures of a report. matplotlib loads only when one is asked for."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from regret._base.findings import Findings
from regret._report.charts import drop_chart, split_chart
from regret._report.exhibits import Exhibits
from regret._report.profiles import breaking_points, is_profile, profile_chart
from regret._report.wording import check_some, led_by_drop

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot(runs: Sequence[Findings]) -> "Figure":
    """The main figure: a sweep's profile, or else the stacked bars of each run."""
    check_some(runs)
    kind = "profile" if is_profile(runs) else "drop" if led_by_drop(runs) else "split"
    return figures(runs, kind)[kind]


def figures(runs: Sequence[Findings], only: str | None = None) -> dict[str, "Figure"]:
    """`split`, and `profile`, `drop`, `curves` and `views` where there is something to draw."""
    from regret._report.panel_figures import curves_figure, views_figure
    from regret._report.profile_figure import profile_figure
    from regret._report.split_figure import split_figure

    check_some(runs)
    kinds: dict[str, Callable[[], Figure | None]] = {
        "profile": lambda: profile_figure(chart) if (chart := profile_chart(runs)) else None,
        "drop": lambda: split_figure(chart) if (chart := drop_chart(runs)) else None,
        "split": lambda: split_figure(split_chart(runs)),
        "curves": lambda: curves_figure(runs),
        "views": lambda: views_figure(runs),
    }
    drawn = {name: draw() for name, draw in kinds.items() if only in (None, name)}
    return {name: figure for name, figure in drawn.items() if figure is not None}


def profile_exhibits(runs: Sequence[Findings]) -> Exhibits:
    """What a sweep's folder holds beside the usual files; nothing for other runs."""
    if not is_profile(runs):
        return {}
    return {"profile": plot(runs), "breaking-points": breaking_points(runs)}
