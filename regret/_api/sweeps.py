"""One agent under several shifts at several severities. docs/profiles.md describes it."""

from collections.abc import Callable, Iterable, Mapping
from typing import SupportsFloat, Unpack

from regret._api.default_env import plans_for, with_default_env
from regret._api.measure import one_environment
from regret._api.result import Result, Results
from regret._api.run import Row
from regret._api.scales import SEVERITY, points, scale_of
from regret._api.study import Study
from regret._base.errors import InputError
from regret._base.names import one_or_many
from regret._base.seeding import seeded
from regret._base.types import Json
from regret._environments.shift import standard_suite
from regret._method.planning.checkpoints import files_of_runs
from regret._method.planning.keywords import Environment, Stages, SweepOptions, keys
from regret._method.planning.options import Execution, Options, check_names, split_options
from regret._method.planning.probed import EnvCache
from regret._report.exhibits import Exhibits

_ASK_FOR_TRAINING = ("learner", "network", "recognition", "prefilter", "preset", "steps")
_LEAN = {"steps": 24_000, "head_steps": 24_000, "episodes": 24, "drop_only": True}
_ABOUT_LEAN = (
    "A sweep's default budgets are lean, so its heads and references may be weak. Confirm the rows "
    "that matter with --preset standard."
)


def sweep(
    env: Environment | None = None,
    *,
    shift: Stages | None = None,
    severities: SupportsFloat | Iterable[SupportsFloat] | None = None,
    vary: str | None = None,
    values: Iterable[object] | None = None,
    **options: Unpack[SweepOptions],
) -> Results:
    """A robustness profile: the split of one agent under each shift at each severity.

    Args:
        env: The training environment, as for `decompose`. An RL Zoo folder names its own.
        shift: One shift or several. By default, the standard suite for the environment.
        severities: From 0, which is no shift, to 1. By default 0, 0.25, 0.5 and 1.
        vary: Sweep this argument of each shift instead; with no `shift`, of the environment.
        values: What that argument is set to.
        **options: As for `decompose`, with leaner defaults. `env_arg` changes the environment.

    Returns:
        A row for each shift and severity, with the labels `shift` and `severity`.

    Raises:
        InputError: A mistake in the input, found before any training.
        RunError: A failure while running. Its `result` holds what did finish.
    """
    check_names(options, keys(SweepOptions))
    scale = {"shift": shift, "severities": severities, "vary": vary, "values": values}
    return Sweep(env, {**scale, **options}).run()


class Sweep(Study):
    def __init__(self, env: Environment | None, given: Mapping[str, object]) -> None:
        super().__init__()
        options = dict(given)
        self._shifts = one_or_many(options.pop("shift", None))
        if given.get("shift") is not None and not self._shifts:
            raise InputError("The list of shifts is empty. Leave it out for the standard suite.")
        vary = options.pop("vary", None)
        self._argument, self._values = scale_of(
            options.pop("severities", None),
            None if vary is None else str(vary),
            options.pop("values", None),
        )
        self._options = one_environment(env, options)
        _check_agent(self._options)

    def _rows(self, overrides: Mapping[str, object]) -> tuple[list[Row], Execution]:
        shared, how = split_options(self._options)
        envs, rows = EnvCache(), list[Row]()
        lean = _wants_lean(shared)
        timed = {"drop_only": True} if "minutes" in shared else {}
        shared = {"seeds": 1, **(_LEAN if lean else timed), **shared}
        for point in points(self._chosen(shared, envs), self._argument, self._values):
            plans = plans_for(shared | point.options, envs)
            rows += (Row(plan, point.title, point.labels, [_ABOUT_LEAN] * lean) for plan in plans)
        return rows, how

    def _chosen(self, shared: Mapping[str, object], envs: EnvCache) -> list[object]:
        if self._shifts or self._argument != SEVERITY:
            return self._shifts or [None]
        first = {**shared, **files_of_runs(shared)[0]}
        options = Options.of(with_default_env(first, first.get("agent"))[0])
        with seeded(0, "plan"):
            return [*standard_suite(envs.pair(options)[0].source.make)]


class Sweeps(Study):
    """A study of several sweeps, each with its own agent, environment and suite of shifts.

    Args:
        find: Gives the options of `sweep` for each agent, by label. It is called only to run.
        exhibits: As for a `Study`.
        facts: The same.
    """

    def __init__(
        self,
        find: Callable[[], Mapping[str, Mapping[str, object]]],
        *,
        exhibits: Callable[[Results], Exhibits] | None = None,
        facts: Callable[[Result], Json] | None = None,
    ) -> None:
        super().__init__(exhibits=exhibits, facts=facts)
        self._find = find

    def _rows(self, overrides: Mapping[str, object]) -> tuple[list[Row], Execution]:
        rows = list[Row]()
        for label, options in self._find().items():
            try:
                rows += Sweep(None, {"label": label, **options, **overrides})._rows({})[0]
            except InputError as error:
                raise InputError(f"With the agent {label}: {error}") from error
        return rows, split_options(overrides)[1]


def _check_agent(given: Mapping[str, object]) -> None:
    """A forgotten --agent must not cost a whole sweep of some other agent."""
    if all(given.get(name) is None for name in ("agent", *_ASK_FOR_TRAINING)):
        raise InputError(
            "A sweep needs an agent. Name a trained one with --agent, or have one trained in "
            "--env by saying how, as in --learner ppo or --steps 100k."
        )


def _wants_lean(given: Mapping[str, object]) -> bool:
    """Budgets must keep their proportions, so one of the user's own brings back all the usual."""
    chosen = ("preset", "steps", "head_steps", "max_head_steps", "minutes")
    return "agent" in given and not any(name in given for name in chosen)
