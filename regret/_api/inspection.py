"""The calls that inspect or evaluate one agent and train nothing."""

import warnings as python_warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple, SupportsIndex, Unpack

import numpy as np
from numpy.typing import NDArray

from regret._agent import Agent
from regret._api.default_env import with_default_env
from regret._api.measure import one_environment
from regret._base.errors import InputError
from regret._base.estimates import standard_error
from regret._base.option import flag
from regret._base.seeding import episode_seeds, seeded
from regret._base.types import Json, PathLike
from regret._base.version import FORMAT
from regret._base.written import parse_count
from regret._environments.copies import NotSideBySide
from regret._environments.source import resolve
from regret._environments.task import Task
from regret._learning.blueprint import Subject
from regret._method.planning import loading as agents
from regret._method.planning import supplied
from regret._method.planning.checks import acts_greedily, checked_width
from regret._method.planning.keywords import (
    Count,
    DenoisingOptions,
    Environment,
    EvaluateOptions,
    LoadOptions,
    keys,
)
from regret._method.planning.options import Options, check_names, parsed
from regret._method.planning.probed import EnvCache, ProbedEnv
from regret._method.planning.training_env import training_env_of
from regret._readers.mismatches import shortfall
from regret._readers.request import MakeEnv, Reading
from regret._runs.devices import check_device
from regret._values import denoising
from regret._values.evaluation import episode_returns

_LOADING = keys(LoadOptions)
_COPIES = 16


def load_agent(
    source: object,
    *,
    env: Environment | None = None,
    repair: PathLike | None = None,
    **options: Unpack[LoadOptions],
) -> Agent:
    """A trained agent, from any of the sources in docs/agents.md or from a run folder's files.

    Args:
        source: A checkpoint, a folder, `file.py:Class` or a live model.
        env: The environment it was trained in. Some sources need it to be built, and with it the
            encoder and head are proved to act as the original model does.
        repair: A file from a run folder's `repairs/`, to apply to its encoder.
        **options: `weights`, `cut`, `obs_stats`, `trust_pickle`, `prefilter`, and `head`, the file
            of a retrained head to use instead of its own.
    """
    check_names(options, _LOADING)
    own = training_env_of(source)
    make_env = None if env is None else own.for_loading(resolve(env)).make
    agent = agents.load_agent(source, make_env=make_env, repair=repair, **parsed(options))
    agent._origin = supplied.origin_of(agent, source) if agent._origin else {}
    changed = repair or options.get("head") or options.get("prefilter")
    supplied.remember(agent, own, as_saved=not changed)
    warn(warnings_of(agent))
    return agent


def evaluate(
    agent: object,
    env: Environment | None = None,
    *,
    episodes: Count = 256,
    num_envs: Count = 16,
    seed: SupportsIndex = 0,
    **options: Unpack[EvaluateOptions],
) -> NDArray[np.float64]:
    """The return of each of a number of whole episodes.

    Args:
        agent: An `Agent`, or anything `load_agent` takes.
        env: An environment's name, or a function with no arguments that builds one. An RL
            Zoo folder names its own.
        episodes: How many to play.
        num_envs: How many to play side by side. The returns do not depend on it.
        seed: Seed 0 resets the episodes with 0, 1, 2 and so on.
        **options: `actions`, `discount`, `device`, `shift`, `env_arg`, `obs_key`, `rewards`,
            `wrappers`, `masks`, and those of `load_agent`.
    """
    check_names(options, keys(EvaluateOptions))
    episodes, num_envs = parse_count("--episodes", episodes), parse_count("num_envs", num_envs)
    ready = _to_play(agent, env, {**options, "seed": seed}, min(num_envs, episodes))
    returns = _returns(ready, episodes)
    warn([*ready.warnings, *_shortfall(ready, returns)])
    return returns


def denoising_factor(
    agent: object,
    env: Environment | None = None,
    *,
    episodes: Count = 10,
    seed: SupportsIndex = 0,
    **options: Unpack[DenoisingOptions],
) -> float:
    """1 for an encoder that ignores the environment's noise, about 0 for one that sees only noise.

    Args:
        agent: An `Agent`, an encoder alone, or anything `load_agent` takes.
        env: An environment whose noise can be redrawn, itself or after `shift=`.
        episodes: How many to take observations from.
        seed: Chooses the episodes and the noise.
        **options: As for `evaluate`. With `test`, the noise is redrawn from that environment,
            changed by `test_shift` and `test_arg`: the out-of-distribution factor.
    """
    check_names(options, keys(DenoisingOptions))
    factor, warnings = factor_of(agent, env, episodes, {**options, "seed": seed})
    warn(warnings)
    return factor


def factor_of(
    source: object,
    env: Environment | None,
    episodes: Count,
    given: Mapping[str, object],
    *,
    encoder_only: bool = False,
) -> tuple[float, list[str]]:
    """The denoising factor, and the warnings that go with it."""
    episodes = parse_count("--episodes", episodes)
    ready = _prepared(source, env, given, _COPIES, encoder_only=encoder_only, may_lack_head=True)
    with seeded(ready.task.seed, "evaluate"):
        factor = denoising.denoising_factor(ready.agent, ready.task, ready.other, episodes=episodes)
    return factor, ready.warnings


def inspect(source: object, env: Environment | None, given: Mapping[str, object]) -> Json:
    """The cuts and preprocessing of a source, and its return where there is an environment."""
    loading = parsed({name: given.get(name) for name in _LOADING if name != "head"})
    for_playing = [name for name in given if name not in loading]

    def described(make_env: MakeEnv | None = None) -> Json:
        facts = agents.inspect(source, make_env=make_env, may_lack_head=True, **loading)
        return {"format": FORMAT, **facts, "mean_return": None}

    try:
        plays = env is not None or agents.environment_of(source) is not None
    except InputError as obstacle:
        if for_playing:
            raise
        return _with(described(), "warnings", [str(obstacle)])
    if not plays and for_playing:
        raise InputError(f"{flag(for_playing[0])} is for playing episodes. Name an --env too.")
    if not plays:
        return described()
    episodes = parse_count("--episodes", given.get("episodes", 50))
    ready = _to_play(source, env, {**given, "episodes": None}, _COPIES, may_lack_head=True)
    facts = described(ready.task.source.make) | {"environment": ready.probed.facts}
    facts = _with(_with(facts, "notes", ready.notes), "warnings", ready.warnings)
    if ready.agent.decision is None:
        return facts
    returns = best = _returns(ready, episodes)
    if given.get("actions") is None and not ready.task.greedy:  # As most returns are published.
        greedy = _returns(ready._replace(task=replace(ready.task, greedy=True)), episodes)
        facts["greedy_return"] = float(greedy.mean())
        best = greedy if greedy.mean() > returns.mean() else returns
    return _with(facts, "warnings", _shortfall(ready, best)) | {
        "actions": "greedy" if ready.task.greedy else "sample",
        "mean_return": float(returns.mean()),
        "return_error": standard_error(returns),
        "episodes": episodes,
        "env": ready.task.source.label,
    }


def _with(facts: Json, key: str, more: Iterable[str]) -> Json:
    return facts | {key: [*dict.fromkeys([*facts.get(key, ()), *more])]}


def warnings_of(loaded: Agent) -> list[str]:
    return list(loaded._origin.get("warnings", ()))


def warn(warnings: Iterable[str]) -> None:
    """From a public call that has no result to hold them."""
    for text in warnings:
        python_warnings.warn(text, stacklevel=3)


class _Ready(NamedTuple):
    agent: Agent
    """A frozen copy."""
    probed: ProbedEnv
    """The environment behind the agent's prefilters."""
    task: Task
    other: Task | None
    """The test environment's, if there is one."""
    copies: int
    """How many may play side by side."""
    origin: Json
    """With no recorded return if the user has changed what is played."""
    warnings: list[str]
    notes: list[str]


def _to_play(
    source: object,
    env: Environment | None,
    given: Mapping[str, object],
    copies: int,
    **reading: Unpack[Reading],
) -> _Ready:
    """With one copy that plays the episodes in turn, unless copies are shown to be independent."""
    try:
        ready = _prepared(source, env, given, copies, **reading)
    except NotSideBySide:
        return _prepared(source, env, given, 1, **reading)
    return ready if ready.probed.repeats else ready._replace(copies=1)


def _prepared(
    source: object,
    env: Environment | None,
    given: Mapping[str, object],
    copies: int,
    **reading: Unpack[Reading],
) -> _Ready:
    given, notes = with_default_env(one_environment(env, given), source)
    options = Options.of({**given, "agent": source})
    if reading.get("encoder_only"):
        options = replace(options, agent=None, encoder=source)
    check_device(options.device)
    device, envs = str(options.device), EnvCache(side_by_side=copies > 1)
    with seeded(options.seed, "evaluate"):
        loading = {name: getattr(options, name) for name in _LOADING}
        make_env = envs.pair(options)[0].source.make
        loaded = agents.load_agent(source, make_env=make_env, **loading, **reading)
        origin, own = supplied.origin_of(loaded, source), envs.training_env(source)
        options = supplied.with_owners_defaults(options, loaded, origin)
        train, test = envs.pair(options)
        supplied.check_statistics(loaded, train.probe, options, own)
        agent = Subject(Agent(loaded.recognition, loaded.decision)).frozen(None, device)
        probed = envs.behind(train, agent.recognition)
        checked_width(agent, probed.probe, device)
    if options.discount < 1 or not supplied.plays_as_trained(options, own):
        origin["recorded_return"] = None
    greedy = acts_greedily(agent.decision, probed.probe.action_space, options.actions)
    task = partial(Task, seed=options.seed, greedy=greedy, discount=options.discount, device=device)
    other = task(test.source) if options.has_test else None
    warnings, notes = [*warnings_of(loaded), *probed.warnings], [*notes, *probed.notes]
    return _Ready(agent, probed, task(train.source), other, copies, origin, warnings, notes)


def _returns(ready: _Ready, episodes: int) -> NDArray[np.float64]:
    agent, task = ready.agent, ready.task
    if agent.decision is None:
        raise InputError("An encoder with no head cannot act. Try `regret recognition`.")
    copies = task.open(min(ready.copies, episodes), agent.recognition.wrap)
    with seeded(task.seed, "evaluate"), copies as envs:
        return episode_returns(agent, task, envs, episode_seeds(task.seed, episodes))


def _shortfall(ready: _Ready, returns: NDArray[np.float64]) -> list[str]:
    said = shortfall(ready.origin, float(returns.mean()), standard_error(returns) or 0.0)
    return [said] if said else []
