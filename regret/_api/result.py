"""What a measurement returns, and how it is stored in a run folder."""

import copy
import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, overload

import safetensors.numpy

from regret import _report
from regret._base.errors import InputError
from regret._base.findings import Findings
from regret._base.version import FORMAT, Corrupt, check_format
from regret._report.exhibits import Exhibits

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from regret._agent import Agent


class _Reportable:
    _findings: list[Findings]
    _exhibits: Exhibits = MappingProxyType({})
    _saved_in: str | None = None
    """The run folder, once everything is in it."""
    _earlier: str | None = None
    """Where in that folder the result that this one replaced is kept."""

    def to_frame(self) -> "pd.DataFrame":
        """A row for each seed of each measurement."""
        return _report.to_frame(self._findings)

    def plot(self) -> "Figure":
        """Recognition and decision regret as stacked bars, with intervals and single seeds."""
        return _report.plot(self._findings)

    def table(self, format: str = "text") -> str:
        """The report as `text`, `markdown`, `csv`, `latex` or `html`."""
        return _report.render(self._findings, format, self._exhibits)

    def __str__(self) -> str:
        return self.table()

    __repr__ = __str__


class Result(_Reportable):
    """One agent's split. docs/run-folder.md lists the keys of `to_dict()`."""

    def __init__(self, findings: Findings, retrained: "Callable[[int], Agent]") -> None:
        self._findings, self._data, self._retrained = [findings], findings.data, retrained

    @property
    def verdict(self) -> str:
        return str(self._data["verdict"])

    @property
    def overfit(self) -> bool:
        return bool(self._data["overfit"])

    @property
    def summary(self) -> dict[str, dict[str, float | None]]:
        """The `mean`, `std`, `low` and `high` of each quantity."""
        return {key: dict(entry) for key, entry in self._data["summary"].items()}

    @property
    def warnings(self) -> list[str]:
        return list(self._data["warnings"])

    def to_dict(self) -> dict[str, Any]:
        return copy.deepcopy(self._data)

    def retrained_agent(self, seed: int | None = None) -> "Agent":
        """The frozen encoder with the best head found for it; by default the first seed's."""
        seeds = [row["seed"] for row in self._data["seeds"]]
        if not seeds or (seed is not None and seed not in seeds):
            raise InputError(f"This result has no such seed. Its finished seeds are {seeds}.")
        return self._retrained(seeds[0] if seed is None else seed)


class Results(_Reportable, Sequence[Result]):
    """The rows of a study, of a sweep over cuts, or of a ranking of encoders."""

    def __init__(self, rows: Sequence[Result]) -> None:
        self._rows = list(rows)
        self._findings = [findings for row in rows for findings in row._findings]

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> "Results": ...
    def __getitem__(self, index: int | slice) -> "Result | Results":
        return Results(self._rows[index]) if isinstance(index, slice) else self._rows[index]

    def __iter__(self) -> Iterator[Result]:
        return iter(self._rows)

    def __len__(self) -> int:
        return len(self._rows)

    def to_dict(self) -> dict[str, Any]:
        return {"format": FORMAT, "rows": [row.to_dict() for row in self._rows]}


def load_result(run_folder: str | os.PathLike[str]) -> Result | Results:
    """The result in a run folder, or in a `result.json` itself."""
    path = Path(run_folder).expanduser()
    file = path if path.is_file() else path / "result.json"
    try:
        data = json.loads(file.read_bytes())
        check_format(data["format"], file)
        if "rows" not in data:
            return _stored(data, file.parent)
        if not all("summary" in row for row in data["rows"]):
            raise InputError(f"{file} holds a table, not splits. Its reports lie beside it.")
        return Results([_stored(row, file.parent / row.get("folder", "")) for row in data["rows"]])
    except FileNotFoundError:
        unfinished = (path / "format.json").exists()
        advice = "Run its command again to finish it." if unfinished else "Name a run folder."
        raise InputError(f"There is no result.json in {path}. {advice}") from None
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise Corrupt(
            f"{file} is damaged, or was not written by regret ({type(error).__name__}: {error}). "
            "Running its command again writes it anew, without retraining."
        ) from error


def _stored(data: dict[str, Any], folder: Path) -> Result:
    for key in ("verdict", "summary", "seeds"):
        if key not in data:
            raise KeyError(key)
    try:
        views = safetensors.numpy.load_file(folder / "views.safetensors")
    except (OSError, safetensors.SafetensorError):  # Only the pictures are missing then.
        views = {}
    findings = Findings(data, data.get("label") or data["settings"]["agent"], views)
    _report.read_through(findings)
    return Result(findings, partial(_saved_agent, folder.absolute()))


def _saved_agent(folder: Path, seed: int) -> "Agent":
    from regret._method.saved import load_saved  # Reports do not wait for torch.

    return load_saved(folder / "heads" / f"seed-{seed}.safetensors")
