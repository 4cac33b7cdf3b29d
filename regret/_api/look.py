"""The calls that look at one agent and train nothing."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from regret._agent import Agent
from regret._api.measure import one_environment
from regret._base.errors import InputError
from regret._base.estimates import standard_error
from regret._base.seeding import episode_seeds, seeded
from regret._base.settings import check_count
from regret._base.version import FORMAT
from regret._environments.source import resolve
from regret._environments.task import Task
from regret._learning.blueprint import Subject
from regret._method import loading as agents
from regret._method.checks import acts_greedily, checked_width, preset_warnings
from regret._method.options import Options, check_names, parse_count
from regret._method.places import Places
from regret._values import denoising
from regret._values.evaluation import episode_returns

_LOADING = ["weights", "cut", "obs_stats", "trust_pickle", "head", "prefilter"]
_RUNNING = ["shift", "env_arg", "obs_key", "actions", "discount", "device"]
_OTHER_NOISE = ["test", "test_shift", "test_arg"]


def load_agent(source: Any, *, env: Any = None, **options: Any) -> Agent:
    """A trained agent, from any of the sources in docs/agents.md or from a run folder's files.

    Args:
        env: The environment it was trained in. Some sources need it to be built, and with it the
            encoder and head are proved to act as the original model does.
        options: `weights`, `cut`, `obs_stats`, `trust_pickle`, `prefilter`, and `head`, the file of
            a retrained head to use instead of its own.
    """
    check_names(options, _LOADING)
    make_env = None if env is None else resolve(env).make
    return agents.load_agent(source, make_env=make_env, **options)


def evaluate(
    agent: Any, env: Any, *, episodes: int = 256, num_envs: int = 16, seed: int = 0, **options: Any
) -> NDArray[np.float64]:
    """The return of each of `episodes` whole episodes, the same ones for any `num_envs`.

    Args:
        agent: An `Agent`, or anything `load_agent` takes.
        env: An environment's name, or a function with no arguments that builds one.
        seed: Seed 0 resets the episodes with 0, 1, 2 and so on.
        options: `actions`, `discount`, `device`, `shift`, `env_arg`, `obs_key` and `load_agent`'s.
    """
    check_names(options, _LOADING + _RUNNING)
    check_count("--episodes", episodes)
    check_count("num_envs", num_envs)
    with _prepared(agent, env, seed, options) as (frozen, task, _):
        if frozen.decision is None:
            raise InputError("An encoder with no head cannot act. Try `regret recognition`.")
        with task.open(min(num_envs, episodes), frozen.recognition.wrap) as envs:
            return episode_returns(frozen, task, envs, episode_seeds(seed, episodes))


def denoising_factor(
    agent: Any, env: Any, *, episodes: int = 10, seed: int = 0, **options: Any
) -> float:
    """1 for an encoder that ignores the environment's noise, about 0 for one that sees only noise.

    Args:
        agent: An `Agent`, an encoder alone, or anything `load_agent` takes.
        env: An environment whose noise can be redrawn, itself or after `shift=`.
        options: As for `evaluate`. With `test`, the noise is redrawn from that environment, changed
            by `test_shift` and `test_arg`: the out-of-distribution factor.
    """
    check_names(options, _LOADING + _RUNNING + _OTHER_NOISE)
    return factor_of(agent, env, episodes=episodes, seed=seed, **options)


def factor_of(
    source: Any, env: Any, *, episodes: int, seed: int = 0, encoder_only: bool = False, **given: Any
) -> float:
    prepared = _prepared(source, env, seed, given, encoder_only=encoder_only, may_lack_head=True)
    with prepared as (frozen, task, other):
        return denoising.denoising_factor(frozen, task, other, episodes=episodes)


def inspect(source: Any, env: Any = None, *, episodes: Any = 50, **options: Any) -> dict[str, Any]:
    """The cuts and preprocessing of a source, and with `env` its return."""
    loading = {name: options[name] for name in _LOADING if name in options and name != "head"}
    loading["may_lack_head"] = True
    if env is not None:
        settings = _options(source, env, options)
        trained_in = Places().pair(settings)[0]
        loading["make_env"] = trained_in.source.make
    facts = {"format": FORMAT, **agents.inspect(source, **loading), "mean_return": None}
    head = options.get("head")
    decision = None if env is None else agents.load_agent(source, head=head, **loading).decision
    if decision is not None:
        episodes = parse_count("--episodes", episodes)
        returns = evaluate(source, env, episodes=episodes, **options)
        greedy = acts_greedily(decision, trained_in.probe.action_space, options.get("actions"))
        facts["actions"] = "greedy" if greedy else "sample"
        facts |= {"mean_return": float(returns.mean()), "return_error": standard_error(returns)}
        facts |= {"episodes": episodes, "env": trained_in.source.label}
        assumed = preset_warnings(settings, trained_in.source, "--env-arg")
        facts["warnings"] = [*facts.get("warnings", ()), *assumed]
    return facts


def assumptions(source: Any, env: Any, given: dict[str, Any]) -> list[str]:
    """For the command line, which hides Python's warnings."""
    options = _options(source, env, given)
    return [*preset_warnings(options, Places().pair(options)[0].source, "--env-arg")]


def _options(source: Any, env: Any, given: dict[str, Any]) -> Options:
    return Options.of({**one_environment(given), "train": env, "agent": source})


@contextmanager
def _prepared(
    source: Any, env: Any, seed: int, given: dict[str, Any], **reading: bool
) -> Iterator[tuple[Agent, Task, Task | None]]:
    """A frozen copy of the agent, its task, and the test environment's if there is one."""
    options = _options(source, env, given | {"seed": seed})
    with seeded(seed, "evaluate"):
        places, device = Places(), str(options.device)
        train, test = places.pair(options)
        for assumption in preset_warnings(options, train.source, "env_arg"):
            warnings.warn(assumption, stacklevel=4)
        loading = {name: getattr(options, name) for name in _LOADING}
        loaded = agents.load_agent(source, make_env=train.source.make, **loading, **reading)
        agent = Subject(Agent(loaded.recognition, loaded.decision)).frozen(None, device)
        probe = places.behind(train, agent.recognition).probe
        checked_width(agent, probe, device)
        greedy = acts_greedily(agent.decision, probe.action_space, options.actions)
        task = partial(Task, seed=seed, greedy=greedy, discount=options.discount, device=device)
        yield agent, task(train.source), task(test.source) if options.has_test else None
