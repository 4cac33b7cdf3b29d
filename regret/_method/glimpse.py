"""A moment of play: what a step costs, how long an episode is, and what the shift does."""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

from regret._agent import Agent, as_batch
from regret._base.seeding import seeded
from regret._environments.task import Task
from regret._method.planning.plan import Plan
from regret._method.planning.probed import ProbedEnv
from regret._method.work.evaluating import frozen
from regret._pairs import Lockstep
from regret._runs.job import AnyJob
from regret._runs.timing import timed
from regret._searches.examination import Examined
from regret._spaces.images import is_large

_STEPS, _COPIES = 512, 32
_FEW_STEPS, _BATCH = 32, 16
_PATIENCE = 10  # Seconds for one episode.


class Glimpse(NamedTuple):
    step: float
    """The seconds for a step of the agent in the test environment."""
    episode_length: float
    examined: Examined | None


def glimpse(plan: Plan, examine: AnyJob | None) -> Glimpse:
    """What the shift does decides which searches apply, so `examine` runs where that is quick."""
    with seeded(0, "forecast"):
        agent, limit = frozen(plan.entry.subject, None, plan.device), plan.test.probe.step_limit
        if is_large(plan.heads.observation):
            return _of_pictures(plan, agent)
        with _alone(agent, _task(plan, plan.test), _COPIES) as alone:
            step = _seconds(lambda: alone.play(None, _STEPS, room=0), 2) / _STEPS
    record = timed(examine)[1] if examine else None
    seen, length = record and Examined.from_record(record), alone.steps / max(alone.episodes, 1)
    # Only a trained agent on its own observations shows how long a good episode is.
    if seen and not plan.blueprint and (seen.paired or seen.in_step):
        return Glimpse(step, min(seen.episode_length, limit or np.inf), seen)
    return Glimpse(step, limit or length, seen or None)


@torch.no_grad()
def _of_pictures(plan: Plan, agent: Agent) -> Glimpse:
    """Games are slow to start and to play, so one copy and one batch are timed apart."""
    rng, batch = np.random.default_rng(0), as_batch(plan.test.probe.observations[-1:], plan.device)
    with _task(plan, plan.test).open(1, agent.recognition.wrap) as (env,):
        times = []
        for step in range(_FEW_STEPS):
            if step == 0 or any(env.step(env.actions.random(rng, env.mask))[2:]):
                env.reset(step)
            times.append(time.monotonic())
    rows = batch.repeat_interleave(_BATCH, 0)
    seconds = float(np.median(np.diff(times))) + _seconds(lambda: agent(rows), 2) / _BATCH

    able = frozen(plan.teacher.subject.value, None, plan.device) if plan.teacher else agent
    started = time.monotonic()
    with _alone(able, _task(plan, plan.teacher.env if plan.teacher else plan.train), 1) as alone:
        while not alone.episodes and time.monotonic() < started + _PATIENCE:
            alone.play(None, 10, room=0)
    own_test = plan.options.test is not None  # Most that users write show the task otherwise.
    paired = plan.case.shifted and bool(plan.teacher or own_test or plan.only_shows_otherwise)
    guessed = Examined(paired=paired, pictures=True, episode_length=alone.steps)
    return Glimpse(seconds, alone.steps, guessed)


def _task(plan: Plan, env: ProbedEnv) -> Task:
    return Task(env.source, 0, plan.greedy, plan.options.discount, plan.device)


def _alone(agent: Agent, task: Task, copies: int) -> Lockstep:
    return Lockstep(agent, agent.recognition, task, None, copies, np.random.default_rng(0))


def _seconds(work: Callable[[], object], tries: int = 1) -> float:
    marks = [time.monotonic()]
    for _ in range(tries):
        work()
        marks.append(time.monotonic())
    return float(np.diff(marks).min())
