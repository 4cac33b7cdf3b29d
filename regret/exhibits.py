"""Tables and figures in the style of the reports, for a study's `exhibits`.

Examples:
    >>> table = Table(["Agent", Symbol("GR_rec")], [["Blind", plus_minus(0.25, 0.1)]])
    >>> print(table.render("csv"), end="")
    Agent,GR_rec
    Blind,0.250 ± 0.100
"""

from regret._report import palette
from regret._report.cells import Cell, Numeral, Symbol, number, plus_minus
from regret._report.exhibits import Exhibits
from regret._report.style import PAGE_WIDTH, figure_text, styled_figure
from regret._report.table import Table

__all__ = [
    "PAGE_WIDTH",
    "Cell",
    "Exhibits",
    "Numeral",
    "Symbol",
    "Table",
    "figure_text",
    "number",
    "palette",
    "plus_minus",
    "styled_figure",
]
