"""The result in a terminal."""

from collections.abc import Sequence
from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.text import Text

from regret._base.findings import Findings
from regret._report import wording
from regret._report.cells import one_line
from regret._report.explanation import probed
from regret._report.tables import comparison_tables, search_tables, seeds_table, summary_table

NAME_STYLES = {"Failed": "bold red", "Warning": "bold yellow"}
INDENT = len("Environment  ")


def show(runs: Sequence[Findings], console: Console) -> None:
    """Print one run in full, or several with a row each."""
    console.print(layout(runs), crop=False)


def layout(runs: Sequence[Findings]) -> RenderableType:
    """The sections, with the verdict and the warnings last, where the eye rests after a run."""
    sections: list[RenderableType]
    if len(runs) == 1:
        run = runs[0]
        sections = [
            _Named([*wording.facts(run).items()]),
            summary_table(run),
            seeds_table(run),
            *search_tables(run),
            _verdict(run),
        ]
        remarks = wording.remarks(run)
    else:
        sections = [*comparison_tables(runs)]
        remarks = wording.shared_remarks(runs)
    if remarks:
        sections.append(_Named(remarks))
    return Group(*[part for section in sections for part in (section, Text())][:-1])


def _verdict(run: Findings) -> RenderableType:
    lines: list[tuple[str, str | Text]] = [("Verdict", Text(wording.headline(run), style="bold"))]
    lines += [
        (name, text) for name, text in (("", run.explanation), ("Next step", run.next_step)) if text
    ]
    return _Named([*lines, *wording.control_findings(run), *probed(run)])


@dataclass(frozen=True)
class _Named:
    """Sentences hanging beside their names. `Text` keeps Rich from reading them as markup."""

    lines: Sequence[tuple[str, str | Text]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for name, sentence in self.lines:
            text = Text(one_line(sentence)) if isinstance(sentence, str) else sentence
            for line in text.wrap(console, max(options.max_width - INDENT, 10)):
                line.rstrip()
                style = NAME_STYLES.get(name, "bold")
                yield Text.assemble((name, style), " " * (INDENT - len(name)), line)
                name = ""
