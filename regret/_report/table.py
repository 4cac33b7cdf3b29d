"""One table, five formats."""

import csv
import io
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from rich.cells import cell_len, chop_cells
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.text import Text

from regret._base.errors import unknown
from regret._report.cells import Cell, as_csv, as_html, as_latex, as_markdown, as_text, is_text

FORMATS = ("text", "markdown", "csv", "latex", "html")
TEXT_WIDTH = 80
COLUMN_GAP = 2
NARROWEST_TEXT = 14
LATEX_FITTED = (
    r"\ifdim\wd0>\linewidth\ifdefined\resizebox\sbox0{\resizebox{\linewidth}{!}{\usebox0}}\fi\fi"
    "\n"
    r"\usebox0"
)
"""Only LaTeX knows the width of the page. A document without graphicx still compiles."""


def check_format(format: str) -> None:
    if format not in FORMATS:
        raise unknown("format", format, FORMATS)


def plain_text(renderable: RenderableType) -> str:
    """What a terminal of 80 columns would show, without colour."""
    console = Console(file=io.StringIO(), width=TEXT_WIDTH, height=25, legacy_windows=False)
    lines = console.render_lines(renderable, pad=False)
    return "".join("".join(part.text for part in line).rstrip() + "\n" for line in lines)


@dataclass(frozen=True)
class Table:
    """Cells of text, numbers or None. A Rich console prints it to fit its width.

    Examples:
        >>> table = Table(["Agent", "GR"], [["Blind", 0.5], ["Identity", None]])
        >>> print(table.render("csv"), end="")
        Agent,GR
        Blind,0.5
        Identity,
    """

    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    caption: str = ""

    def __post_init__(self) -> None:
        for row in self.rows:
            if len(row) != len(self.header):
                raise ValueError(f"The row {row!r} does not fit the header {self.header!r}.")

    def render(self, format: str = "text") -> str:
        """As `text`, `markdown`, `csv` (with no caption), `latex` or an `html` element."""
        check_format(format)
        return {
            "text": lambda: plain_text(self),
            "markdown": self._markdown,
            "csv": self._csv,
            "latex": self._latex,
            "html": self._html,
        }[format]()

    def without_empty_columns(self) -> "Table":
        """The same table, less the columns that hold only None."""
        kept = [i for i in range(len(self.header)) if any(r[i] is not None for r in self.rows)]
        rows = [[row[i] for i in kept] for row in self.rows]
        return Table([self.header[i] for i in kept], rows, self.caption)

    def _spelt(self, spell: Callable[[Cell], str]) -> list[list[str]]:
        return [[spell(cell) for cell in row] for row in (self.header, *self.rows)]

    def _numeric(self) -> list[bool]:
        return [not any(is_text(row[i]) for row in self.rows) for i in range(len(self.header))]

    def _csv(self) -> str:
        output = io.StringIO()
        csv.writer(output, lineterminator="\n").writerows(self._spelt(as_csv))
        return output.getvalue()

    def _markdown(self) -> str:
        header, *rows = self._spelt(as_markdown)
        rule = ["---:" if numeric else ":---" for numeric in self._numeric()]
        caption = f"*{as_markdown(self.caption.strip())}*\n\n" if self.caption else ""
        return caption + "".join(f"| {' | '.join(row)} |\n" for row in (header, rule, *rows))

    def _latex(self) -> str:
        header, *rows = (" & ".join(row) + r" \\" for row in self._spelt(as_latex))
        alignment = "".join("r" if numeric else "l" for numeric in self._numeric())
        lines = [
            r"\begin{table}[htbp]",
            r"\centering\small",
            *([rf"\caption{{{as_latex(self.caption)}}}\smallskip"] if self.caption else []),
            r"\sbox0{%",
            rf"\begin{{tabular}}{{{alignment}}}",
            r"\toprule",
            header,
            r"\midrule",
            *rows,
            r"\bottomrule",
            r"\end{tabular}}",
            LATEX_FITTED,
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"

    def _html(self) -> str:
        classes = [' class="number"' if numeric else "" for numeric in self._numeric()]

        def line(tag: str, row: list[str]) -> str:
            cells = (
                f"<{tag}{kind}>{cell}</{tag}>" for kind, cell in zip(classes, row, strict=True)
            )
            return f"<tr>{''.join(cells)}</tr>\n"

        header, *rows = self._spelt(as_html)
        caption = f"<caption>{as_html(self.caption)}</caption>\n" if self.caption else ""
        body = "".join(line("td", row) for row in rows)
        return (
            f"<table>\n{caption}<thead>{line('th', header)}</thead>\n"
            f"<tbody>\n{body}</tbody>\n</table>\n"
        )

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        header, *rows = spelt = self._spelt(as_text)
        numeric = self._numeric()
        widths = [max(map(cell_len, column)) for column in zip(*spelt, strict=True)]
        keys = _key_columns(rows, numeric)
        if self.caption:
            yield Text(as_text(self.caption), style="italic")
        for count, block in enumerate(_fit(widths, numeric, keys, options.max_width)):
            if count:
                yield Text()
            yield Text("\n".join(_lines(header, block, numeric)), style="bold")
            yield Text("─" * (sum(block.values()) + COLUMN_GAP * (len(block) - 1)), style="dim")
            for row in rows:
                yield Text("\n".join(_lines(row, block, numeric)))


def _lines(row: list[str], block: dict[int, int], numeric: list[bool]) -> Iterator[str]:
    """A row as lines of aligned text: more than one if a cell has to wrap."""
    columns = [_wrapped(row[index], width) for index, width in block.items()]
    for parts in zip_longest(*columns, fillvalue=""):
        padded = []
        for part, (index, width) in zip(parts, block.items(), strict=True):
            padding = " " * (width - cell_len(part))
            padded.append(padding + part if numeric[index] else part + padding)
        yield (" " * COLUMN_GAP).join(padded).rstrip()


def _wrapped(text: str, width: int) -> list[str]:
    if cell_len(text) <= width:
        return [text]
    # textwrap counts characters, but some take two cells of a terminal.
    return [part for line in textwrap.wrap(text, width) for part in chop_cells(line, width)]


def _key_columns(rows: list[list[str]], numeric: list[bool]) -> int:
    """How many leading columns tell the rows apart: the first, and if need be a second of text."""
    repeated = len({row[0] for row in rows}) < len(rows)
    return 2 if repeated and len(numeric) > 1 and not numeric[1] else 1


def _fit(widths: list[int], numeric: list[bool], keys: int, room: int) -> Iterator[dict[int, int]]:
    """Group columns into blocks that fit, as {column: width}. Each repeats the first `keys`.

    Text wraps to make room. Numbers never do, so what is still too wide moves to the next block.
    """
    least = [
        w if rigid else min(w, NARROWEST_TEXT) for w, rigid in zip(widths, numeric, strict=True)
    ]

    def spare(block: dict[int, int]) -> int:
        return room + COLUMN_GAP - sum(width + COLUMN_GAP for width in block.values())

    def widened(block: dict[int, int]) -> dict[int, int]:
        for index in sorted(block, key=lambda index: widths[index] - block[index]):
            block[index] = min(widths[index], block[index] + max(spare(block), 0))
        return block

    block: dict[int, int] = {}
    for index, width in enumerate(least):
        if len(block) > keys and spare(block) < width + COLUMN_GAP:
            yield widened(block)
            block = dict(enumerate(least[:keys]))
        block[index] = width
    if block:
        yield widened(block)
