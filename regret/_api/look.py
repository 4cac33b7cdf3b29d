"""The calls that look at one agent and train nothing."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, SupportsIndex, Unpack

import numpy as np
from numpy.typing import NDArray

from regret._agent import Agent
from regret._api.keywords import Count, DenoisingOptions, EvaluateOptions, LoadOptions, keys
from regret._api.measure import one_environment
from regret._base.errors import InputError
from regret._base.estimates import standard_error
from regret._base.seeding import episode_seeds, seeded
from regret._base.types import Json
from regret._base.version import FORMAT
from regret._base.written import parse_count
from regret._environments.source import resolve
from regret._environments.task import Task
from regret._learning.blueprint import Subject
from regret._method import loading as agents
from regret._method.checks import acts_greedily, checked_width, preset_warnings
from regret._method.options import Environment, Options, check_names, flag, parsed
from regret._method.places import Place, Places
from regret._readers.request import Reading
from regret._runs.devices import check_device
from regret._values import denoising
from regret._values.evaluation import episode_returns

_LOADING = keys(LoadOptions)


def load_agent(
    source: object, *, env: Environment | None = None, **options: Unpack[LoadOptions]
) -> Agent:
    """A trained agent, from any of the sources in docs/agents.md or from a run folder's files.

    Args:
        source: A checkpoint, a folder, `file.py:Class` or a live model.
        env: The environment it was trained in. Some sources need it to be built, and with it the
            encoder and head are proved to act as the original model does.
        **options: `weights`, `cut`, `obs_stats`, `trust_pickle`, `prefilter`, and `head`, the file
            of a retrained head to use instead of its own.
    """
    check_names(options, _LOADING)
    make_env = None if env is None else resolve(env).make
    agent = agents.load_agent(source, make_env=make_env, **parsed(options))
    warn(doubts_about(agent))
    return agent


def evaluate(
    agent: object,
    env: Environment,
    *,
    episodes: Count = 256,
    num_envs: Count = 16,
    seed: SupportsIndex = 0,
    **options: Unpack[EvaluateOptions],
) -> NDArray[np.float64]:
    """The return of each of a number of whole episodes.

    Args:
        agent: An `Agent`, or anything `load_agent` takes.
        env: An environment's name, or a function with no arguments that builds one.
        episodes: How many to play.
        num_envs: How many to play side by side. The returns do not depend on it.
        seed: Seed 0 resets the episodes with 0, 1, 2 and so on.
        **options: `actions`, `discount`, `device`, `shift`, `env_arg`, `obs_key`, and those of
            `load_agent`.
    """
    check_names(options, keys(EvaluateOptions))
    episodes, num_envs = parse_count("--episodes", episodes), parse_count("num_envs", num_envs)
    places = Places(side_by_side=min(num_envs, episodes) > 1)
    with _prepared(agent, env, {**options, "seed": seed}, places) as ready:
        warn(ready.doubts)
        return _returns(ready, episodes, num_envs)


def denoising_factor(
    agent: object,
    env: Environment,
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
    factor, doubts = factor_of(agent, env, episodes, {**options, "seed": seed})
    warn(doubts)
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
    with _prepared(
        source, env, given, Places(), encoder_only=encoder_only, may_lack_head=True
    ) as ready:
        factor = denoising.denoising_factor(ready.agent, ready.task, ready.other, episodes=episodes)
    return factor, ready.doubts


def inspect(source: object, env: Environment | None, given: Mapping[str, object]) -> Json:
    """The cuts and preprocessing of a source, and with `env` its return."""
    loading = parsed({name: given.get(name) for name in _LOADING if name != "head"})
    for_playing = [name for name in given if name not in loading]
    given, episodes = {**given, "episodes": None}, given.get("episodes", 50)
    if env is None and for_playing:
        raise InputError(f"{flag(for_playing[0])} is for playing episodes. Name an --env too.")
    places = Places()
    place = None if env is None else places.pair(_options(source, env, given))[0]
    loading |= {"may_lack_head": True, "make_env": place and place.source.make}
    facts = {"format": FORMAT, **agents.inspect(source, **loading), "mean_return": None}
    if place is None:
        return facts
    with _prepared(source, env, given, places, may_lack_head=True) as ready:
        facts["environment"] = ready.place.facts
        facts["notes"] = [*facts.get("notes", ()), *ready.place.notes]
        facts["warnings"] = [*dict.fromkeys([*facts.get("warnings", ()), *ready.doubts])]
        if ready.agent.decision is None:
            return facts
        returns = _returns(ready, parse_count("--episodes", episodes), 16)
    return facts | {
        "actions": "greedy" if ready.task.greedy else "sample",
        "mean_return": float(returns.mean()),
        "return_error": standard_error(returns),
        "episodes": len(returns),
        "env": place.source.label,
    }


def doubts_about(loaded: Agent) -> list[str]:
    return list(loaded._origin.get("warnings", ()))


def warn(doubts: Iterable[str]) -> None:
    """From a public call that has no result to hold them."""
    for doubt in doubts:
        warnings.warn(doubt, stacklevel=3)


class _Ready(NamedTuple):
    agent: Agent
    """A frozen copy."""
    place: Place
    """The environment behind the agent's prefilters."""
    task: Task
    other: Task | None
    """The test environment's, if there is one."""
    doubts: list[str]


def _options(source: object, env: Environment | None, given: Mapping[str, object]) -> Options:
    return Options.of({**one_environment(env, given), "agent": source})


@contextmanager
def _prepared(
    source: object,
    env: Environment | None,
    given: Mapping[str, object],
    places: Places,
    **reading: Unpack[Reading],
) -> Iterator[_Ready]:
    options = _options(source, env, given)
    check_device(options.device)
    with seeded(options.seed, "evaluate"):
        device = str(options.device)
        train, test = places.pair(options)
        loading = {name: getattr(options, name) for name in _LOADING}
        loaded = agents.load_agent(source, make_env=train.source.make, **loading, **reading)
        agent = Subject(Agent(loaded.recognition, loaded.decision)).frozen(None, device)
        place = places.behind(train, agent.recognition)
        checked_width(agent, place.probe, device)
        greedy = acts_greedily(agent.decision, place.probe.action_space, options.actions)
        task = partial(
            Task, seed=options.seed, greedy=greedy, discount=options.discount, device=device
        )
        assumed = preset_warnings(options, train.source, "--env-arg (env_arg= in Python)")
        other = task(test.source) if options.has_test else None
        doubts = [*doubts_about(loaded), *assumed, *place.warnings]
        yield _Ready(agent, place, task(train.source), other, doubts)


def _returns(ready: _Ready, episodes: int, num_envs: int) -> NDArray[np.float64]:
    agent, task = ready.agent, ready.task
    if agent.decision is None:
        raise InputError("An encoder with no head cannot act. Try `regret recognition`.")
    with task.open(min(num_envs, episodes), agent.recognition.wrap) as envs:
        return episode_returns(agent, task, envs, episode_seeds(task.seed, episodes))
