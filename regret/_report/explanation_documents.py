"""An explanation as a whole report."""

from rich.console import Group, RenderableType
from rich.text import Text

from regret._base.types import Json
from regret._report.cells import as_markdown, one_line
from regret._report.explanation import Pictures, drift_table, remarks, variables_table
from regret._report.table import Table, check_format, plain_text


def layout(facts: Json) -> RenderableType:
    """For a terminal, with the finding last."""
    tables = [table for table in (drift_table(facts), variables_table(facts)) if table.rows]
    lines = [
        Text(one_line(facts["sentence"]), style="bold"),
        *(Text(one_line(text)) for text in facts["details"]),
        *(Text(f"{kind}: {one_line(text)}") for kind, text in remarks(facts)),
    ]
    return Group(*(part for table in tables for part in (table, Text())), *lines)


def render(facts: Json, pictures: Pictures, format: str) -> str:
    check_format(format)
    tables = [table for table in (variables_table(facts), drift_table(facts)) if table.rows]
    match format:
        case "html":
            from regret._report.page import template

            return template("explanation_page.html").render(facts=facts, pictures=pictures)
        case "csv":
            header = [*facts["probes"][0]] if facts["probes"] else []
            return Table(header, [[*row.values()] for row in facts["probes"]]).render("csv")
        case "latex":
            return "\n".join(table.render(format) for table in tables)
        case "markdown":
            words = " ".join(map(as_markdown, facts["details"]))
            notes = "".join(f"- **{kind}:** {as_markdown(text)}\n" for kind, text in remarks(facts))
            head = f"**{as_markdown(facts['sentence'])}** {words}\n"
            return "\n".join([head, *(table.render(format) for table in tables), notes])
        case _:
            return plain_text(layout(facts))
