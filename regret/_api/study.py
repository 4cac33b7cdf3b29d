"""Agents × environments × seeds, declared in a few lines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, Unpack

from regret._api.default_env import plans_for
from regret._api.result import Result, Results, load_own_rows, load_result
from regret._api.run import Row, dry_run, run_many
from regret._base.errors import InputError, describe
from regret._base.names import label_of, one_or_many
from regret._base.settings import check_choice
from regret._base.types import Json
from regret._method.planning.keywords import (
    PRESETS,
    DecomposeOptions,
    Environment,
    Prefilters,
    RunOptions,
)
from regret._method.planning.options import Execution, split_options
from regret._method.planning.probed import EnvCache
from regret._report.exhibits import Exhibits, exhibit_files
from regret._runs.display import Display
from regret._runs.ledger import write_requested

if TYPE_CHECKING:
    import pandas as pd

Test: TypeAlias = Environment | Mapping[str, object]


class Study:
    """Every agent in every test environment, for every seed. Declaring one runs nothing.

    Each training is done once, however many rows need it.

    Args:
        train: The training environment, as for `decompose`.
        test: One test environment, a list, or a dictionary by label. An entry may itself be a
            dictionary of options, such as `{"test_shift": "noise:std=1"}`.
        agents: A list or a dictionary by label. An entry is a trained agent, or a dictionary of
            options for one to train, such as `{"recognition": "mico"}`.
        prefilters: A short way to add one agent for each prefilter.
        exhibits: From the results to the study's own tables and figures, by file name.
        facts: From one row's result to JSON that is stored under its key `facts`. Measure here
            whatever `exhibits` needs of the networks, so that `result.json` alone can redraw them.
        rows: For a study whose findings are not splits: from the results to the rows that
            `to_dict()` and `result.json` hold instead. Only its `exhibits` are then printed.
            If those read nothing but `to_dict()`, `result.json` alone can redraw them.
        **options: Those of `decompose`, for every row.
    """

    def __init__(
        self,
        train: Environment | None = None,
        test: Environment | Sequence[Test] | Mapping[str, Test] | None = None,
        *,
        agents: object = None,
        prefilters: Prefilters | None = None,
        exhibits: Callable[[Results], Exhibits] | None = None,
        facts: Callable[[Result], Json] | None = None,
        rows: Callable[[Results], Sequence[Json]] | None = None,
        **options: Unpack[DecomposeOptions],
    ) -> None:
        split_options(options)
        self._options: dict[str, object] = {"train": train, **options}
        self._tests = _entries(test, "test") or [(None, {})]
        self._agents = _entries(agents, "agent")
        self._agents += [(label_of(each), {"prefilter": each}) for each in one_or_many(prefilters)]
        self._draw, self._facts, self._tabulate = exhibits, facts, rows

    @staticmethod
    def by_preset(declare: Callable[[str], "Study"]) -> "Study":
        """A study whose rows or budgets depend on the preset that it is run with.

        Args:
            declare: From `quick`, `standard` or `paper` to the study.
        """
        return _ByPreset(declare)

    def run(self, **options: Unpack[RunOptions]) -> Results:
        """Options given here override the declared ones. With `out=`, a run can be resumed."""
        study = self._declared(options)
        rows, how = study._rows(options)
        return run_many(rows, how, exhibits=study._exhibits)

    def dry_run(self, **options: Unpack[RunOptions]) -> "pd.DataFrame":
        """A row for each job, with an estimate of its `seconds` on one core."""
        import pandas as pd

        return pd.DataFrame(self._dry_run(options)["jobs"])

    def _declared(self, overrides: Mapping[str, object]) -> "Study":
        return self

    def _dry_run(self, options: Mapping[str, object]) -> Json:
        rows, how = self._declared(options)._rows(options)
        return dry_run([row.plan for row in rows], how)

    def _redrawn(self, stored: str, out: Path, options: Mapping[str, object]) -> Results:
        """The tables and figures again, from an earlier `result.json` and at its preset."""
        study = self._declared(options)
        if study._draw is None:
            raise InputError(f"This study has no tables of its own. Try: regret report {stored}")
        found = load_result(stored) if study._tabulate is None else load_own_rows(stored)
        results = found if isinstance(found, Results) else Results([found])
        if results:
            study = self._declared({"preset": results[0].findings.settings.preset})
        other = f"{stored} holds other results than this study's. Name a folder that it wrote."
        rows = results.to_dict()["rows"]
        for key, entries in (("agent", study._agents), ("test", study._tests)):
            declared = {label for label, _ in entries if label is not None}
            named = {row.get(key) for row in rows}
            unlabelled = study._tabulate is not None and named == {None}
            if declared and not named <= declared and not unlabelled:
                raise InputError(other)
        assert study._draw is not None
        try:
            results._exhibits = study._draw(results)
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"{other} ({describe(error)})") from error
        files = {out / name: content for name, content in exhibit_files(results._exhibits)}
        write_requested(files, of_run=out if out.resolve() == Path(stored).resolve() else None)
        return results

    def _exhibits(self, results: Results) -> Exhibits:
        if self._facts is not None:
            for result in results:
                result._found = replace(result.findings, facts=self._facts(result))
        if self._tabulate is not None:
            results._own_rows = list(self._tabulate(results))
        return {} if self._draw is None else self._draw(results)

    def _rows(self, overrides: Mapping[str, object]) -> tuple[list[Row], Execution]:
        shared, how = split_options({**self._options, **overrides})
        overrides = {name: shared[name] for name in overrides if name in shared}
        envs, rows = EnvCache(), list[Row]()
        Display(how.progress).checking(max(len(self._agents), 1) * len(self._tests))
        for agent_label, agent in self._agents or [(None, {})]:
            label = agent_label or shared.get("label")
            for test_label, test in self._tests:
                options = {**shared, "label": label, **test, **agent, **overrides}
                if overrides.get("protocol") == "paper":  # It has one search of its own.
                    options["search"] = overrides.get("search")
                rows += (Row(plan, test_label) for plan in plans_for(options, envs))
        return rows, how


class _ByPreset(Study):
    def __init__(self, declare: Callable[[str], Study]) -> None:
        super().__init__()
        self._declare = declare

    def _declared(self, overrides: Mapping[str, object]) -> Study:
        preset = str(overrides.get("preset") or "standard")
        check_choice("--preset", preset, PRESETS)
        if not isinstance(study := self._declare(preset), Study):
            raise InputError(f"{label_of(self._declare)} must return a Study, not {study!r}.")
        return study._declared(overrides)


def _entries(given: object, option: str) -> list[tuple[str | None, dict[str, object]]]:
    """Each entry's label, if it has one, and its options."""
    labelled: list[tuple[str | None, object]] = [(None, entry) for entry in one_or_many(given)]
    if isinstance(given, Mapping):
        labelled = [(str(label), entry) for label, entry in given.items()]
    if given is not None and not labelled:
        raise InputError(f"The study's list of {option}s is empty. Give at least one.")
    return [(label, dict(e) if isinstance(e, Mapping) else {option: e}) for label, e in labelled]
