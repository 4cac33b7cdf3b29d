"""A whole report as a string."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from regret._base.findings import Findings
from regret._report import wording
from regret._report.cells import as_latex, as_markdown
from regret._report.exhibits import Exhibits
from regret._report.explanation import probed
from regret._report.table import check_format, plain_text
from regret._report.tables import (
    comparison_tables,
    search_tables,
    seeds_table,
    summary_table,
)
from regret._report.terminal import layout
from regret._report.tidy import summary_csv

_TO_FIT = r"With \usepackage{graphicx}, a table that is too wide shrinks to fit."


def render(runs: Sequence[Findings], format: str = "text", exhibits: Exhibits | None = None) -> str:
    """One run in full, or several side by side. Only the HTML page shows the `exhibits`."""
    check_format(format)
    wording.check_some(runs)
    match format:
        case "csv":
            return summary_csv(runs)
        case "markdown":
            return _markdown(runs)
        case "latex":
            return _latex(runs)
        case "html":
            from regret._report.page import page

            return page(runs, exhibits or {})
        case _:
            return plain_text(layout(runs))


def _markdown(runs: Sequence[Findings]) -> str:
    if len(runs) > 1:
        blocks = [table.render("markdown") for table in comparison_tables(runs)]
        blocks.append(_bullets(wording.shared_remarks(runs)))
    else:
        run = runs[0]
        blocks = [
            f"## {as_markdown(run.label)}\n",
            f"**Verdict: {as_markdown(wording.headline(run))}.** {as_markdown(run.explanation)}\n",
            f"**Next step:** {as_markdown(run.next_step)}\n" if run.next_step else "",
            _bullets([*wording.control_findings(run), *probed(run), *wording.facts(run).items()]),
            summary_table(run).render("markdown"),
            seeds_table(run).render("markdown"),
            *(table.render("markdown") for table in search_tables(run)),
            _bullets(wording.remarks(run)),
        ]
    return "\n".join(filter(None, blocks))


def _bullets(lines: Iterable[tuple[str, str]]) -> str:
    return "".join(f"- **{name}:** {as_markdown(text)}\n" for name, text in lines)


def _latex(runs: Sequence[Findings]) -> str:
    """Tables to paste into a paper. The remarks are for its author, so they are comments."""
    if len(runs) > 1:
        tables, remarks = comparison_tables(runs), wording.shared_remarks(runs)
    else:
        run = runs[0]
        summary = summary_table(run)
        verdict = f"{run.label}: {wording.headline(run)}."
        tables = [replace(summary, caption=f"{verdict} {summary.caption}"), seeds_table(run)]
        remarks = [
            ("Verdict", verdict),
            *wording.control_findings(run),
            *wording.facts(run).items(),
        ]
        remarks += wording.remarks(run)
    comments = "".join(f"% {kind}: {as_latex(text)}\n" for kind, text in remarks)
    preface = f"% Needs \\usepackage{{booktabs}}.\n% {_TO_FIT}\n{comments}"
    return preface + "\n".join(table.render("latex") for table in tables if table.rows)
