"""An agent whose files name its environment needs no `train` or `env`."""

from collections.abc import Mapping

from regret._method.planning.checkpoints import of_checkpoints
from regret._method.planning.loading import environment_of
from regret._method.planning.options import parsed
from regret._method.planning.plan import Plan, plans
from regret._method.planning.probed import EnvCache


def with_default_env(
    given: Mapping[str, object], source: object
) -> tuple[dict[str, object], list[str]]:
    """The options with the source's own environment if they name none, and notes on that."""
    if given.get("train") is not None or (default := environment_of(source)) is None:
        return dict(given), []
    arguments = default.arguments | parsed({"train_arg": given.get("train_arg")}).get(
        "train_arg", {}
    )
    return {**given, "train": default.env, "train_arg": arguments}, list(default.notes)


def plans_for(given: Mapping[str, object], envs: EnvCache, source: object = None) -> list[Plan]:
    """`source` is whose environment to take, if not that of the agent or encoder being measured."""
    return of_checkpoints(given, lambda one: _plans_for_one(one, envs, source))


def _plans_for_one(given: Mapping[str, object], envs: EnvCache, source: object) -> list[Plan]:
    candidates = (source, given.get("agent"), given.get("encoder"))
    options, notes = with_default_env(
        given, next((each for each in candidates if each is not None), None)
    )
    if options.get("train") is None:
        options, notes = with_default_env(given, given.get("teacher"))
    found = plans(options, envs)
    for plan in found if notes else ():
        plan.entry.origin["notes"] = [*plan.entry.origin.get("notes", ()), *notes]
    return found
