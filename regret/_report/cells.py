"""What a table cell holds, and how it is spelt in each format so that text stays text."""

import html
import math
import re
import unicodedata
from numbers import Integral, Real
from typing import TypeAlias

Cell: TypeAlias = str | float | None
"""Text, a number, or None for a value that is missing."""

DASH = "–"


class Numeral(str):
    """Numbers already formatted, such as `0.1 ± 0.02`: aligned right and never wrapped."""


class Symbol(str):
    """The name of a quantity, such as `GR_rec`, which LaTeX sets with its subscripts."""


def finite(value: object) -> float | None:
    """The value as a float, or None if it is missing, NaN or infinite."""
    return float(value) if isinstance(value, Real) and math.isfinite(value) else None


def number(value: float | None) -> Numeral:
    """Three decimals, fewer for large values."""
    if isinstance(value, Integral):
        return Numeral(value)
    value = finite(value)
    if value is None:
        return Numeral(DASH)
    size = abs(value)
    if size >= 1e7:
        return Numeral(f"{value:.2e}")
    decimals = 3 - sum(size >= power for power in (10, 100, 1000))
    return Numeral(f"{value:z.{decimals}f}")


def plus_minus(mean: float | None, margin: float | None) -> Numeral:
    """`mean ± margin`, or as much of it as is known."""
    if finite(mean) is None or finite(margin) is None:
        return number(mean)
    return Numeral(f"{number(mean)} ± {number(margin)}")


def is_text(cell: Cell) -> bool:
    return isinstance(cell, str) and not isinstance(cell, Numeral)


def one_line(text: str) -> str:
    """Drop line breaks and control characters, which would break a row or steer a terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+", " ", text)


def as_text(cell: Cell) -> str:
    return one_line(cell) if isinstance(cell, str) else number(cell)


def as_html(cell: Cell) -> str:
    return html.escape(as_text(cell))


def as_csv(cell: Cell) -> str:
    """Numbers in full, and an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(cell, str):
        if isinstance(cell, Numeral) and " " not in cell:
            return "" if cell == DASH else cell
        text = one_line(cell)
        return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
    if isinstance(cell, Integral):
        return str(cell)
    value = finite(cell)
    return "" if value is None else repr(value)


# An underscore inside a word, as in GR_rec, never starts emphasis.
MARKDOWN_SPECIALS = re.compile(r"[\\`*\[\]|$~#]|(?<![^\W_])_|_(?![^\W_])")


def as_markdown(cell: Cell) -> str:
    if not is_text(cell):
        return as_text(cell)
    return MARKDOWN_SPECIALS.sub(r"\\\g<0>", html.escape(as_text(cell), quote=False))


GREEK = "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau"
LATEX_SPELLINGS = {
    **{special: f"\\{special}" for special in "&%$#_{}"},
    # At the start of a row, these would be read as an argument of the line break before it.
    **{special: f"{{{special}}}" for special in "[]*"},
    **{
        unicodedata.lookup(f"GREEK SMALL LETTER {name.replace('lambda', 'lamda')}"): f"$\\{name}$"
        for name in GREEK.split()
    },
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "`": r"\textasciigrave{}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "→": r"$\rightarrow$",
    DASH: "--",
}


def as_latex(cell: Cell) -> str:
    text = as_text(cell)
    if isinstance(cell, Symbol) and re.fullmatch(r"[A-Za-z]+(_[a-z]+)*", text):
        name, *subscripts = text.split("_")
        below = rf"_\mathrm{{{','.join(subscripts)}}}" if subscripts else ""
        return rf"$\mathit{{{name}}}{below}$"
    if not is_text(cell):
        text = text.replace("-", "−")
    escaped = "".join(LATEX_SPELLINGS.get(letter, letter) for letter in text)
    # Two hyphens, as in --seeds, would be set as one dash.
    return re.sub("-(?=-)", "-{}", escaped) if "--" in text else escaped
