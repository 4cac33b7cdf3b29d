"""The self-contained HTML page.

Its charts are HTML and SVG, not matplotlib pictures: they reflow on a narrow screen, their labels
stay text in any script, and fifty runs take about as long as one picture would.
"""

import base64
import io
import math
from collections.abc import Sequence
from functools import cache

import jinja2
import numpy as np
from markupsafe import Markup
from PIL import Image

from regret._base.findings import Findings
from regret._base.types import Array
from regret._report import charts, explanation, palette, tables, wording
from regret._report.cells import number, one_line
from regret._report.charts import Span
from regret._report.exhibits import Exhibits
from regret._report.pictures import View, views_of
from regret._report.profiles import Level, profile_chart
from regret._report.style import figure_bytes
from regret._report.table import Table

# What keeps the page of a large study to a few megabytes.
MOST_POINTS_PER_PAGE = 150_000
MOST_PIXELS_PER_PAGE = 800_000
LONGEST_SIDE = 480
CURVE_UNITS = 1000


def page(runs: Sequence[Findings], exhibits: Exhibits) -> str:
    curve_count = sum(len(run.curves) for run in runs)
    view_count = sum(len(run.views) for run in runs)
    return template("page.html").render(
        runs=runs,
        profile=profile_chart(runs),
        own_tables=[each for each in exhibits.values() if isinstance(each, Table)],
        own_figures={
            name: _png_url(figure_bytes(each, "png"))
            for name, each in exhibits.items()
            if not isinstance(each, Table) and name not in ("drop", "split")  # Drawn already.
        },
        remarks=wording.shared_remarks(runs),
        most_points=max(MOST_POINTS_PER_PAGE // max(curve_count, 1), 20),
        most_pixels=MOST_PIXELS_PER_PAGE // max(view_count, 1),
    )


@cache
def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("regret._report"),
        autoescape=True,
        finalize=_on_one_line,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        html=lambda table: Markup(table.render("html")),  # The table escapes its own cells.
        number=number,
        percent=_percent,
        ticks=_ticks,
        short_count=charts.short_count,
        polyline=_polyline,
        outline=_outline,
        bars_path=_bars_path,
        data_url=_data_url,
    )
    environment.globals.update(
        charts=charts,
        explanation=explanation,
        palette=palette,
        tables=tables,
        wording=wording,
        views_of=views_of,
        curve_units=CURVE_UNITS,
    )
    return environment.get_template(name)


def _on_one_line(value: object) -> object:
    return one_line(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _fraction(value: float, span: Span) -> float:
    return (span.clip(value) - span.low) / (span.high - span.low)


def _percent(value: float, span: Span) -> float:
    """Where a value lies along an axis."""
    return round(100 * _fraction(value, span), 2)


def _ticks(span: Span, most: int) -> list[float]:
    """Round values within the span, at most `most` gaps apart from first to last."""
    least_gap = (span.high - span.low) / most
    power = 10.0 ** math.floor(math.log10(least_gap))
    gap = next(factor * power for factor in (1, 2, 2.5, 5, 10) if factor * power >= least_gap)
    return [i * gap for i in range(math.ceil(span.low / gap), math.floor(span.high / gap) + 1)]


def _polyline(line: Sequence[tuple[float, float]], steps: Span, values: Span, most: int) -> str:
    """SVG points for a curve. One point is given twice, which draws a dot."""
    kept = np.linspace(0, len(line) - 1, max(min(len(line), most), 2)).round().astype(int)
    return " ".join(
        f"{CURVE_UNITS * _fraction(step, steps):.0f},{CURVE_UNITS * (1 - _fraction(y, values)):.0f}"
        for step, y in (line[index] for index in kept)
    )


def _outline(levels: Sequence[Level], xs: Span, shares: Span) -> str:
    """SVG points through the levels, in a box of 100 by 100."""
    return " ".join(
        f"{_percent(each.x, xs):g},{100 - _percent(each.mean, shares):.2f}" for each in levels
    )


def _bars_path(view: View) -> str:
    """An SVG path with a bar of unit pitch for each value, in a box 100 high."""
    zero = 100 - _percent(0, view.span)
    return "".join(
        f"M{index + 0.6:g} {zero:g}V{100 - _percent(float(value), view.span):g}h.8V{zero:g}z"
        for index, value in enumerate(view.content)
    )


def _data_url(picture: Array, most_pixels: int) -> str:
    """The picture as a PNG, shrunk only if it is huge or too noisy to compress."""
    image = Image.fromarray(picture)
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    content = _png(image)
    if len(content) > 3 * most_pixels:
        side = max(math.isqrt(most_pixels), 32)
        image.thumbnail((side, side))
        content = _png(image)
    return _png_url(content)


def _png_url(content: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(content).decode()}"


def _png(image: Image.Image) -> bytes:
    output = io.BytesIO()
    image.save(output, "png")
    return output.getvalue()
