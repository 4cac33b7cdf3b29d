"""The teacher of an encoder that has no head: loaded, given its own view of the task, and tried."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import gymnasium as gym
from torch import Tensor

from regret._agent import Agent, Recognition
from regret._base.errors import InputError
from regret._base.estimates import standard_error
from regret._base.names import one_or_many
from regret._base.seeding import episode_seeds, generator
from regret._base.types import Json
from regret._environments.probe import examined
from regret._environments.source import Source, resolve
from regret._environments.task import Task
from regret._environments.traits import Env, layers
from regret._learning.blueprint import Subject
from regret._method.planning import supplied
from regret._method.planning.checks import acts_greedily, checked_width
from regret._method.planning.loading import environment_of, load_agent
from regret._method.planning.options import Options
from regret._method.planning.probed import EnvCache, ProbedEnv
from regret._method.planning.training_env import TrainingEnv
from regret._pairs import EXPLORATION, Lockstep
from regret._readers.formats import hub, scripts
from regret._readers.given import Given
from regret._runs.devices import or_cpu
from regret._runs.job import Keyed
from regret._values.evaluation import random_returns

_LOADING = ("weights", "outputs", "obs_stats")
_DECIDING = ("teacher_env", "teacher_arg", "actions", "masks", "wrappers")
_STACK, _TRIAL_STEPS = 3, 256
_LOOKS = {4: 5.0, 16: 3.0, 64: 2.5}
"""After so many episodes, the standard errors by which it must beat random play."""

View = Callable[[Options], ProbedEnv]


@dataclass(frozen=True, kw_only=True)
class Teacher:
    label: str
    subject: Keyed
    env: ProbedEnv
    """In step with the encoder's, though it may show something else."""
    width: int
    recurrent: bool
    loading: Json
    """Its `weights`, `outputs` and `obs_stats`."""
    decided: Json
    """The options that follow from it, such as its action mode."""


def with_teacher(options: Options, envs: EnvCache) -> tuple[Options, Teacher | None]:
    """The options for the encoder alone, and the teacher. Encoders that are ranked share one."""
    if options.teacher is None:
        return options, None
    options, loading = _loading_apart(options)
    asked = [getattr(options, name) for name in _DECIDING]
    key = id(options.teacher), Keyed.of((envs.pair(options)[1].key, loading, asked)).key
    if key not in envs.teachers:
        envs.teachers[key] = _found(options, loading, envs)
    teacher = envs.teachers[key]
    assert isinstance(teacher, Teacher)
    encoder = hub.stacked(options.encoder, _STACK) if options.cut is None else options.encoder
    return replace(options, encoder=encoder, **teacher.decided), teacher


def _loading_apart(options: Options) -> tuple[Options, Json]:
    """--weights and its kin go to whichever of the two is a class."""
    own = {"weights": options.teacher_weights, "outputs": options.teacher_outputs}
    shared = {name: getattr(options, name) for name in _LOADING}
    if options.teacher_weights is not None or not scripts.names_a_class(Given.of(options.teacher)):
        return options, own
    loading = shared | {name: each for name, each in own.items() if each}
    if not scripts.names_a_class(Given.of(options.encoder)):
        return replace(options, weights=None, outputs=None, obs_stats=None), loading
    if options.weights is not None and options.encoder != options.teacher:
        raise InputError(
            "The encoder and the teacher are both classes, so --weights could be either's. Give "
            "the teacher's as --teacher-weights."
        )
    return options, loading


def _found(options: Options, loading: Json, envs: EnvCache) -> Teacher:
    """In the first of its possible environments that it can play, in step with the encoder's."""
    own, refusals = envs.training_env(options.teacher), dict[str, None]()
    # The teacher's wrappers may skip frames, and then the encoder needs them too.
    behind = options.wrappers is None and own != TrainingEnv()
    for tried in [options, replace(options, wrappers="teacher")][: 1 + behind]:
        for view in _views(tried, own, envs):
            try:
                return _tried(tried, view, loading, envs)
            except InputError as refusal:
                refusals[str(refusal)] = None
    named = "" if options.teacher_env else " If it sees something else, name that: --teacher-env."
    raise InputError(f"The teacher cannot teach here. {' '.join([*refusals][:2])}{named}")


def _views(options: Options, own: TrainingEnv, envs: EnvCache) -> Iterator[View]:
    """From the one that it knows best to the encoder's own."""

    def view(source: Source, arguments: Json, shifts: object = None) -> View:
        return partial(envs.completed, source, arguments | dict(options.teacher_arg), shifts, own)

    if options.teacher_env is not None:
        yield view(resolve(options.teacher_env), {})
        return
    if not options.teacher_arg and (named := environment_of(options.teacher)):
        yield view(resolve(named.env), named.arguments)
        if limit := envs.pair(options)[1].probe.step_limit:
            yield view(resolve(named.env), named.arguments | {"max_episode_steps": limit})
    source, arguments = resolve(options.train, options.obs_key), dict(options.train_arg)
    yield view(source, arguments)
    with examined(source.changed(arguments, None)) as env:
        wrappers = [*layers(env)][:-1]
    for depth, wrapper in enumerate(wrappers, 1):
        assert isinstance(wrapper, gym.Wrapper)
        reshapes = wrapper.observation_space != wrapper.env.observation_space
        if reshapes or isinstance(wrapper, gym.ObservationWrapper):
            label = f"{source.label} beneath {type(wrapper).__name__}"
            inner = Source(source.factory, wrappers=(partial(_beneath, depth),), label=label)
            yield view(inner, arguments)
    shifts = one_or_many(options.train_shift)
    if options.test is not None:
        yield view(resolve(options.test, options.obs_key), {**options.test_arg}, options.test_shift)
    elif shifts or options.has_test:
        changed = arguments | dict(options.test_arg)
        yield view(source, changed, shifts + one_or_many(options.test_shift))


def _tried(options: Options, view: View, loading: Json, envs: EnvCache) -> Teacher:
    ours, theirs = envs.pair(options)[1].probe, view(options).probe
    if ours.action_space != theirs.action_space:
        raise InputError(
            f"It acts in {theirs.action_space} in {theirs.label}, but {ours.label} takes "
            f"{ours.action_space}."
        )
    make_env, trust = view(options).source.make, options.trust_pickle
    loaded = load_agent(options.teacher, make_env=make_env, trust_pickle=trust, **loading)
    if loaded.decision is None:
        raise InputError("It has no head, so it cannot act.")
    origin, subject = supplied.origin_of(loaded, options.teacher), Subject(supplied.bare(loaded))
    options = supplied.with_owners_defaults(options, loaded, origin)
    agent = subject.frozen(None, device := or_cpu(str(options.device)))
    env = envs.behind(view(options), agent.recognition)
    supplied.check_statistics(agent, theirs, options, envs.training_env(options.teacher))
    width = checked_width(agent, env.probe, device)
    greedy = acts_greedily(agent.decision, theirs.action_space, options.actions)
    task = Task(env.source, 0, greedy, options.discount, device)
    _check_in_step(agent, task, env, envs.pair(options)[1])
    _check_above_chance(agent, task)
    decided = {"actions": "greedy" if greedy else "sample", "masks": options.masks}
    return Teacher(
        label=origin.get("label") or supplied.name_of(options.teacher),
        subject=Keyed.of(subject),
        env=env,
        width=width,
        recurrent=agent.recognition.recurrent,
        loading=loading,
        decided=decided | {"wrappers": options.wrappers},
    )


def _check_in_step(agent: Agent, task: Task, own: ProbedEnv, other: ProbedEnv) -> None:
    shown, rng = replace(task, source=other.source), generator(0, "teacher")
    with Lockstep(agent, Recognition(_first_entry), shown, task, 2, rng) as both:
        both.play(None, _TRIAL_STEPS, EXPLORATION, room=0)
    if both.apart or own.probe.step_limit != other.probe.step_limit:
        raise InputError(
            f"With the same seeds and actions, {own.source.label} and {other.source.label} do not "
            "pay the same or end together. --teacher-arg and --env-arg set their arguments."
        )


def _check_above_chance(agent: Agent, task: Task) -> None:
    for episodes, errors in _LOOKS.items():
        own = supplied.played(agent, task, episodes)
        random = random_returns(task, episode_seeds(0, episodes))
        noise = math.hypot(standard_error(own), standard_error(random))
        if own.mean() - random.mean() > errors * noise:
            return
        if random.mean() - own.mean() > errors * noise:
            break
    raise InputError(
        f"In {task.source.label} it plays no better than chance: {own.mean():.4g} against "
        f"{random.mean():.4g} for random actions, over {episodes} episodes."
    )


def _beneath(depth: int, env: Env) -> Env:
    return [*layers(env)][depth]


def _first_entry(observations: Tensor) -> Tensor:
    return observations.reshape(len(observations), -1)[:, :1]
