"""Show findings: in a terminal, as tables and figures, and as one HTML page.

Nothing here knows an agent or imports torch, and matplotlib and pandas load on first use.
"""

from regret._report import palette
from regret._report.cells import plus_minus
from regret._report.documents import render
from regret._report.drawing import figures, plot, profile_exhibits
from regret._report.events import event_files
from regret._report.style import (
    FIGURE_FORMATS,
    PAGE_WIDTH,
    figure_bytes,
    figure_text,
    styled_figure,
)
from regret._report.table import FORMATS, Table
from regret._report.terminal import show
from regret._report.tidy import seeds_csv, to_frame

__all__ = [
    "FIGURE_FORMATS",
    "FORMATS",
    "PAGE_WIDTH",
    "Table",
    "event_files",
    "figure_bytes",
    "figure_text",
    "figures",
    "palette",
    "plot",
    "plus_minus",
    "profile_exhibits",
    "render",
    "seeds_csv",
    "show",
    "styled_figure",
    "to_frame",
]
