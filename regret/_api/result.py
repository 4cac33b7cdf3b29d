"""What a measurement returns, and how it is stored in a run folder."""

import copy
import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Literal, TypeAlias, overload

import safetensors.numpy

from regret import _report
from regret._base.errors import InputError, unknown
from regret._base.findings import Findings
from regret._base.types import Json, PathLike
from regret._base.version import FORMAT, Corrupt, check_format
from regret._report.exhibits import Exhibits

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from regret._agent import Agent

Change: TypeAlias = Literal["head", "repair"]
"""What a stored network has that the agent had not."""


class _Reportable:
    _exhibits: Exhibits = MappingProxyType({})
    _saved_in: str | None = None
    """The run folder, once everything is in it."""
    _earlier: str | None = None
    """Where in that folder the result that this one replaced is kept."""

    @property
    def _findings(self) -> list[Findings]:
        raise NotImplementedError

    def to_frame(self) -> "pd.DataFrame":
        """A row for each seed of each measurement."""
        return _report.to_frame(self._findings)

    def plot(self, kind: str | None = None) -> "Figure":
        """A matplotlib figure.

        Args:
            kind: `split` stacks recognition and decision regret, with intervals and single seeds,
                and `drop` the head's, the encoder's and the unrecovered share of the drop.
                `profile` stacks those against severity. `curves` shows each training, and `views`
                what the agent sees. The default is `profile` for a sweep, `drop` for several rows
                or where V* is only the best agent found, and otherwise `split`.
        """
        if kind is None:
            return _report.plot(self._findings)
        if not (figures := _report.figures(self._findings, kind)):
            raise unknown("figure of this result,", kind, _report.figures(self._findings))
        return figures[kind]

    def table(self, format: str = "text") -> str:
        """The report as `text`, `markdown`, `csv`, `latex` or `html`."""
        return _report.render(self._findings, format, self._exhibits)

    def __str__(self) -> str:
        return self.table()

    __repr__ = __str__


class Result(_Reportable):
    """One agent's split. docs/run-folder.md lists the keys of `to_dict()`."""

    def __init__(
        self,
        findings: Findings,
        agents: "Callable[[Change, int], Agent]",
        stored: Json | None = None,
    ) -> None:
        self._found, self._agents, self._stored = findings, agents, stored

    @property
    def findings(self) -> Findings:
        """What `to_dict()` holds, as frozen dataclasses: `result.findings.settings.protocol`."""
        return self._found

    @property
    def _findings(self) -> list[Findings]:
        return [self.findings]

    @property
    def verdict(self) -> str:
        """Which half is at fault, as docs/method.md defines it."""
        return self.findings.verdict

    @property
    def overfit(self) -> bool:
        """Whether the agent does well in training and badly in the test."""
        return self.findings.overfit

    @property
    def summary(self) -> dict[str, dict[str, float | None]]:
        """The `mean`, `std`, `low` and `high` of each quantity."""
        return {key: asdict(each) for key, each in self.findings.summary.items()}

    @property
    def warnings(self) -> list[str]:
        """Reasons to doubt the numbers."""
        return list(self.findings.warnings)

    def to_dict(self) -> Json:
        """What `result.json` holds."""
        return copy.deepcopy(self._stored) or self.findings.to_json()

    def retrained_agent(self, seed: int | None = None) -> "Agent":
        """The frozen encoder with the best head found for it; by default the first seed's."""
        return self._agents("head", self._seed_with("head", seed))

    def repaired_agent(self, seed: int | None = None) -> "Agent":
        """The repaired encoder with the agent's own head; by default the first that there is."""
        return self._agents("repair", self._seed_with("repair", seed))

    def _seed_with(self, kind: Change, seed: int | None) -> int:
        """The seed, if it has a `head` or a `repair`; by default the first that has."""
        seeds = [each.seed for each in self.findings.seeds]
        if not seeds or (seed is not None and seed not in seeds):
            raise InputError(f"This result has no such seed. Its finished seeds are {seeds}.")
        if kind == "repair":
            seeds = [each.seed for each in self.findings.repairs if each.chosen]
            if not seeds or (seed is not None and seed not in seeds):
                raise InputError(
                    f"Only the seeds {seeds} have a repair."
                    if seeds
                    else "This result has no repair. One is fitted only where new heads fall short "
                    "and the two environments can be paired. Use the retrained head instead."
                )
        return seeds[0] if seed is None else seed


class Results(_Reportable, Sequence[Result]):
    """The rows of a study, of a sweep over shifts or cuts, or of a ranking of encoders."""

    _own_rows: list[Json] | None = None
    """What a study reports instead of its splits."""

    def __init__(self, rows: Sequence[Result]) -> None:
        self._rows = list(rows)

    @property
    def _findings(self) -> list[Findings]:
        return [row.findings for row in self._rows]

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

    def to_dict(self) -> Json:
        """What `result.json` holds."""
        if self._own_rows is not None:
            return {"format": FORMAT, "rows": copy.deepcopy(self._own_rows)}
        return {"format": FORMAT, "rows": [row.to_dict() for row in self._rows]}

    def table(self, format: str = "text") -> str:
        """The report as `text`, `markdown`, `csv`, `latex` or `html`."""
        own = [each for each in self._exhibits.values() if isinstance(each, _report.Table)]
        if self._own_rows is None or not own or format == "html":
            return super().table(format)
        return own[0].render(format)


def load_result(run_folder: PathLike) -> Result | Results:
    """The result in a run folder, or in a `result.json` itself."""
    with _opened(run_folder) as (data, file):
        if "rows" not in data:
            return _stored(data, file.parent)
        if not all("summary" in row for row in data["rows"]):
            raise InputError(f"{file} holds a table, not splits. Its reports lie beside it.")
        return Results([_stored(row, file.parent / row.get("folder", "")) for row in data["rows"]])


def load_own_rows(run_folder: PathLike) -> Results:
    """What a study stored instead of its splits."""
    with _opened(run_folder) as (data, _):
        results = Results([])
        results._own_rows = [dict(row) for row in data.get("rows", [])]
        return results


@contextmanager
def _opened(run_folder: PathLike) -> Iterator[tuple[Json, Path]]:
    path = Path(run_folder).expanduser()
    file = path if path.is_file() else path / "result.json"
    try:
        data = json.loads(file.read_bytes())
        check_format(data["format"], file)
        yield data, file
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


def _stored(data: Json, folder: Path) -> Result:
    try:
        views = safetensors.numpy.load_file(folder / "views.safetensors")
    except (OSError, safetensors.SafetensorError):  # Only the pictures are missing then.
        views = {}
    return Result(Findings.from_json(data, views), partial(_saved_agent, folder.absolute()), data)


def network_file(kind: Change, seed: int) -> str:
    return f"{kind}s/seed-{seed}.safetensors"


def _saved_agent(folder: Path, kind: Change, seed: int) -> "Agent":
    from regret._method.saved import load_saved  # Reports do not wait for torch.

    return load_saved(folder / network_file(kind, seed))
