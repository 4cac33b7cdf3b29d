"""A moment of play: what a step costs, how long an episode is, and what the shift does."""

import math
import time
from typing import NamedTuple

import numpy as np
import torch

from regret._agent import Agent, as_batch
from regret._agent.chain import numpy_forward
from regret._base.seeding import seeded
from regret._environments.task import Task
from regret._method.planning.plan import Plan
from regret._method.planning.probed import ProbedEnv
from regret._method.work.evaluating import frozen
from regret._runs.job import AnyJob
from regret._runs.timing import timed
from regret._searches.examination import Examined
from regret._spaces.images import is_large
from regret._values.evaluation import draw_actions
from regret._values.rollouts import Rollouts

_COPIES, _STEPS = 32, 24
_PICTURES = 16
_PATIENCE = 10  # Seconds for one episode.


class Glimpse(NamedTuple):
    step: float
    """The seconds for a step of the agent in the test environment."""
    opening: float
    """Those for building the copies that a job plays in."""
    episode_length: float
    examined: Examined | None
    lesson: float = 4
    """A step of supervised work takes as long as this many of play."""


class _Play(NamedTuple):
    building: float
    acting: float
    """The median seconds for a step of all the copies: the networks' part."""
    stepping: float
    episode_length: float


def glimpse(plan: Plan, examine: AnyJob | None) -> Glimpse:
    """What the shift does decides which searches apply, so `examine` runs where that is quick."""
    with seeded(0, "forecast"):
        agent, limit = frozen(plan.entry.subject, None, plan.device), plan.test.probe.step_limit
        agent = Agent(agent.recognition, agent.decision or plan.heads.new("timed").decision)
        agent.to(plan.device)
        if is_large(plan.heads.observation):
            return _of_pictures(plan, agent)
        play = _play(agent, plan, plan.test, _COPIES, _STEPS)
    record, length = timed(examine)[1] if examine else None, limit or play.episode_length
    seen = Examined.from_record(record) if record else None
    # Only a trained agent on its own observations shows how long a good episode is.
    if seen and not plan.blueprint and (seen.paired or seen.in_step):
        length = min(seen.episode_length, limit or math.inf)
    return Glimpse((play.acting + play.stepping) / _COPIES, play.building, length, seen)


@torch.no_grad()
def _of_pictures(plan: Plan, agent: Agent) -> Glimpse:
    """Games are slow to start and to play, so one copy and one batch are timed apart."""
    building, stepping = _bare(plan.test, agent)
    rows, marks = min(plan.preset.episodes, _PICTURES), [time.monotonic()]
    for _ in range(3):
        agent(as_batch(plan.test.probe.observations[[-1] * rows], plan.device))
        marks.append(time.monotonic())
    step = stepping + float(np.diff(marks).min()) / rows

    able = frozen(plan.teacher.subject.value, None, plan.device) if plan.teacher else agent
    length = _play(able, plan, plan.teacher.env if plan.teacher else plan.train, 1).episode_length
    own_test = plan.options.test is not None  # Most that users write show the task otherwise.
    paired = plan.case.shifted and bool(plan.teacher or own_test or plan.only_shows_otherwise)
    guessed = Examined(paired=paired, pictures=True, episode_length=length)
    return Glimpse(step, rows * building, length, guessed, lesson=2)  # Both sides of a pair.


def _bare(env: ProbedEnv, agent: Agent) -> tuple[float, float]:
    """The seconds to build one copy and to step it, with no network to cool the caches."""
    rng, started = np.random.default_rng(0), time.monotonic()
    with Task(env.source).open(1, agent.recognition.wrap) as (copy,):
        copy.reset(0)
        marks = [time.monotonic()]
        for seed in range(_STEPS):
            if any(copy.step(copy.actions.random(rng, copy.mask))[2:]):
                copy.reset(seed)
            marks.append(time.monotonic())
    return marks[0] - started, float(np.median(np.diff(marks)))


@torch.no_grad()
def _play(agent: Agent, plan: Plan, env: ProbedEnv, copies: int, steps: int = 0) -> _Play:
    """For this many steps, or else to the end of an episode."""
    assert agent.decision is not None
    task, started = Task(env.source, 0, plan.greedy, device=plan.device), time.monotonic()
    noise, ended = [np.random.default_rng(0)] * copies, 0
    with task.open(copies, agent.recognition.wrap) as envs, numpy_forward(agent):
        rollouts = Rollouts(envs, range(copies), agent.recognition, plan.device)
        marks = [time.monotonic()]
        while len(marks) < 2 * steps if steps else not ended and marks[-1] < marks[0] + _PATIENCE:
            actions = draw_actions(agent.decision, rollouts, noise, task)
            marks.append(time.monotonic())
            for slot in rollouts.step(actions).ended:
                rollouts.reset(slot, ended := ended + 1)
            marks.append(time.monotonic())
    acting, stepping = np.median(np.diff(marks).reshape(-1, 2), 0).tolist()
    return _Play(marks[0] - started, acting, stepping, len(marks) // 2 * copies / max(ended, 1))
