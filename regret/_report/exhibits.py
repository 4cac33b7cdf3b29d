"""A study's own tables and figures."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, TypeAlias

from regret._report.style import FIGURE_FORMATS, figure_bytes
from regret._report.table import Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Exhibits: TypeAlias = Mapping[str, "Table | Figure"]
"""Tables and matplotlib figures, by the name of their files in the run folder."""

TABLE_FORMATS = {"md": "markdown", "tex": "latex", "csv": "csv"}


def exhibit_files(exhibits: Exhibits) -> Iterator[tuple[str, bytes | str]]:
    for name, exhibit in exhibits.items():
        if isinstance(exhibit, Table):
            yield from ((f"{name}.{end}", exhibit.render(f)) for end, f in TABLE_FORMATS.items())
        else:
            yield from ((f"{name}.{end}", figure_bytes(exhibit, end)) for end in FIGURE_FORMATS)
