"""A whole report as a string."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from regret._base.findings import Findings
from regret._report.cells import as_latex, as_markdown
from regret._report.charts import curve_chart
from regret._report.exhibits import Exhibits
from regret._report.run import Run, read, shared_remarks
from regret._report.table import check_format, plain_text
from regret._report.tables import (
    candidates_table,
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
    match format:
        case "csv":
            return summary_csv(runs)
        case "markdown":
            return _markdown(read(runs))
        case "latex":
            return _latex(read(runs))
        case "html":
            from regret._report.page import page

            return page(read(runs), exhibits or {})
        case _:
            return plain_text(layout(read(runs)))


def read_through(findings: Findings) -> None:
    """Touch every part that a report shows, so that damaged data raises here and not in one."""
    run = Run(findings)
    for reading in (
        Run.facts,
        Run.remarks,
        Run.control_findings,
        summary_table,
        seeds_table,
        candidates_table,
    ):
        reading(run)
    search_tables(run)
    curve_chart(run)


def _markdown(runs: Sequence[Run]) -> str:
    if len(runs) > 1:
        blocks = [table.render("markdown") for table in comparison_tables(runs)]
        blocks.append(_bullets(shared_remarks(runs)))
    else:
        run = runs[0]
        explanation, next_step = (run.data.get(key) or "" for key in ("explanation", "next_step"))
        blocks = [
            f"## {as_markdown(run.label)}\n",
            f"**Verdict: {as_markdown(run.headline())}.** {as_markdown(explanation)}\n",
            f"**Next step:** {as_markdown(next_step)}\n" if next_step else "",
            _bullets([*run.control_findings(), *run.facts().items()]),
            summary_table(run).render("markdown"),
            seeds_table(run).render("markdown"),
            *(table.render("markdown") for table in search_tables(run)),
            _bullets(run.remarks()),
        ]
    return "\n".join(filter(None, blocks))


def _bullets(lines: Iterable[tuple[str, str]]) -> str:
    return "".join(f"- **{name}:** {as_markdown(text)}\n" for name, text in lines)


def _latex(runs: Sequence[Run]) -> str:
    """Tables to paste into a paper. The remarks are for its author, so they are comments."""
    if len(runs) > 1:
        tables, remarks = comparison_tables(runs), shared_remarks(runs)
    else:
        run = runs[0]
        summary = summary_table(run)
        verdict = f"{run.label}: {run.headline()}."
        tables = [replace(summary, caption=f"{verdict} {summary.caption}"), seeds_table(run)]
        remarks = [("Verdict", verdict), *run.control_findings(), *run.facts().items()]
        remarks += run.remarks()
    comments = "".join(f"% {kind}: {as_latex(text)}\n" for kind, text in remarks)
    preface = f"% Needs \\usepackage{{booktabs}}.\n% {_TO_FIT}\n{comments}"
    return preface + "\n".join(table.render("latex") for table in tables if table.rows)
