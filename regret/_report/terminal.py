"""The result in a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from regret._base.findings import Findings
from regret._report.cells import one_line
from regret._report.run import Run, read, shared_remarks
from regret._report.tables import comparison_tables, search_tables, seeds_table, summary_table

NAME_STYLES = {"Failed": "bold red", "Warning": "bold yellow"}
INDENT = len("Environment  ")


def show(runs: Sequence[Findings], console: Console) -> None:
    """Print one run in full, or several with a row each."""
    console.print(layout(read(runs)), crop=False)


def layout(runs: Sequence[Run]) -> RenderableType:
    """The sections, with the verdict and the warnings last, where the eye rests after a run."""
    sections: list[RenderableType]
    if len(runs) == 1:
        run = runs[0]
        sections = [
            _Named([*run.facts().items()]),
            summary_table(run),
            seeds_table(run),
            *search_tables(run),
            _verdict(run),
        ]
        remarks = run.remarks()
    else:
        sections = [*comparison_tables(runs)]
        remarks = shared_remarks(runs)
    if remarks:
        sections.append(_Named(remarks))
    return Group(*[part for section in sections for part in (section, Text())][:-1])


def _verdict(run: Run) -> RenderableType:
    lines: list[tuple[str, str | Text]] = [("Verdict", Text(run.headline(), style="bold"))]
    for name, key in (("", "explanation"), ("Next step", "next_step")):
        if run.data.get(key):
            lines.append((name, one_line(run.data[key])))
    return _Named([*lines, *run.control_findings()])


@dataclass(frozen=True)
class _Named:
    """Sentences hanging beside their names. `Text` keeps Rich from reading them as markup."""

    lines: Sequence[tuple[str, str | Text]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for name, sentence in self.lines:
            for line in Text.assemble(sentence).wrap(console, max(options.max_width - INDENT, 10)):
                line.rstrip()
                style = NAME_STYLES.get(name, "bold")
                yield Text.assemble((name, style), " " * (INDENT - len(name)), line)
                name = ""
