"""Agents × environments × seeds, declared in a few lines."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from regret._api.result import Results
from regret._api.run import Row, dry_run, run_many
from regret._base.errors import InputError
from regret._base.names import label_of, one_or_many
from regret._method.options import Execution, split_options
from regret._method.places import Places
from regret._method.plan import plans
from regret._report.exhibits import Exhibits

if TYPE_CHECKING:
    import pandas as pd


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
        options: Those of `decompose`, for every row.
    """

    def __init__(
        self,
        train: Any = None,
        test: Any = None,
        *,
        agents: Any = None,
        prefilters: Any = None,
        **options: Any,
    ) -> None:
        split_options(options)
        self._options = {"train": train, **options}
        self._tests = _entries(test, "test") or [(None, {})]
        self._agents = _entries(agents, "agent")
        self._agents += [(label_of(each), {"prefilter": each}) for each in one_or_many(prefilters)]

    def run(self, **options: Any) -> Results:
        """Options given here override the declared ones. With `out=`, a run can be resumed."""
        rows, how = self._rows(options)
        return run_many(rows, how, exhibits=self._exhibits)

    def dry_run(self, **options: Any) -> "pd.DataFrame":
        """A row for each job, with an estimate of its `seconds` on one core."""
        import pandas as pd

        return pd.DataFrame(self._dry_run(options)["jobs"])

    def _dry_run(self, options: Mapping[str, Any]) -> dict[str, Any]:
        rows, how = self._rows(options)
        return dry_run([row.plan for row in rows], how)

    def _exhibits(self, results: Results) -> Exhibits:
        return {}

    def _rows(self, overrides: Mapping[str, Any]) -> tuple[list[Row], Execution]:
        shared, how = split_options({**self._options, **overrides})
        overrides = {name: shared[name] for name in overrides if name in shared}
        places, rows = Places(), list[Row]()
        for agent_label, agent in self._agents or [(None, {})]:
            label = agent_label or shared.get("label")
            for test_label, test in self._tests:
                options = {**shared, "label": label, **test, **agent, **overrides}
                rows += (Row(plan, test_label) for plan in plans(options, places))
        return rows, how


def _entries(given: Any, option: str) -> list[tuple[str | None, dict[str, Any]]]:
    """Each entry's label, if it has one, and its options."""
    if isinstance(given, Mapping):
        labelled = [(str(label), entry) for label, entry in given.items()]
    else:
        labelled = [(None, entry) for entry in one_or_many(given)]  # type: ignore[misc]
    if given is not None and not labelled:
        raise InputError(f"The study's list of {option}s is empty. Give at least one.")
    return [(label, dict(e) if isinstance(e, Mapping) else {option: e}) for label, e in labelled]
