"""The look of every matplotlib figure, for the reports and for the studies.

>>> with styled_figure(4, 3) as figure:
...     _ = figure.subplots().plot([0, 1], label=figure_text("_a label from $anywhere$"))
>>> figure_bytes(figure, "pdf")[:4]
b'%PDF'
"""

import io
import textwrap
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from regret._base.errors import unknown
from regret._report import palette
from regret._report.cells import one_line

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_FORMATS = ("png", "pdf")
PAGE_WIDTH = 7.0
"""Inches: the text width of a two-column paper."""
PNG_DPI = 200

STYLE: dict[str, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.prop_cycle": f"cycler(color={list(palette.SERIES)})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": palette.MUTED,
    "axes.labelcolor": palette.INK,
    "axes.linewidth": 0.6,
    "axes.axisbelow": True,
    "grid.color": palette.GRID,
    "grid.linewidth": 0.6,
    "legend.frameon": False,
    "lines.linewidth": 1.2,
    "text.color": palette.INK,
    **{f"{axis}tick.color": palette.MUTED for axis in "xy"},
    **{f"{axis}tick.labelcolor": palette.INK for axis in "xy"},
    "pdf.fonttype": 42,  # TrueType. Publishers refuse the default, Type 3.
}


def _own_settings() -> AbstractContextManager[None]:
    """Our style over matplotlib's defaults. The caller's settings come back afterwards."""
    import matplotlib.style

    return matplotlib.style.context(["default", STYLE])


@contextmanager
def styled_figure(width: float, height: float) -> Iterator["Figure"]:
    """A figure that pyplot does not know of, sized in inches. Draw on it inside the block."""
    from regret._report.canvas import InlineFigure

    with _own_settings():
        yield InlineFigure((width, height), figure_bytes)


def figure_bytes(figure: "Figure", format: str) -> bytes:
    """The figure as a PNG or a PDF. It carries no date, so equal figures give equal bytes."""
    if format not in FIGURE_FORMATS:
        raise unknown("figure format", format, FIGURE_FORMATS)
    metadata = {"CreationDate": None} if format == "pdf" else {}
    output = io.BytesIO()
    with _own_settings():
        _fix_layout(figure)
        figure.savefig(output, format=format, dpi=PNG_DPI, metadata=metadata)
    return output.getvalue()


def _fix_layout(figure: "Figure") -> None:
    """Lay the figure out once. Constrained layout would shift it a little at every save."""
    from matplotlib.layout_engine import ConstrainedLayoutEngine

    if isinstance(figure.get_layout_engine(), ConstrainedLayoutEngine):
        figure.draw_without_rendering()
        figure.set_layout_engine("none")


def figure_text(label: str, width: int = 60, lines: int = 3) -> str:
    """A label that matplotlib draws as it is written, wrapped to `width` characters.

    Dollars do not start mathematics, a leading underscore does not hide a legend entry, and a
    character the font lacks becomes its code point instead of a warning and an empty box.
    """
    text = "".join(c if ord(c) in _glyphs() else f"<U+{ord(c):X}>" for c in one_line(label))
    if len(text) > width * lines:
        # Long labels are mostly paths, which differ at the end.
        kept = width * lines // 2 - 1
        text = f"{text[:kept]}…{text[-kept:]}"
    wrapped = textwrap.wrap(text, width)
    if len(wrapped) > lines:
        wrapped = [text[start : start + width] for start in range(0, len(text), width)]
    text = "\n".join(wrapped).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{text}" if text.startswith("_") else text


@cache
def _glyphs() -> frozenset[int]:
    import matplotlib
    from matplotlib.font_manager import get_font

    font = Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf")
    return frozenset(get_font(str(font)).get_charmap())
