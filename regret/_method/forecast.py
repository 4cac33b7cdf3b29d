"""Which jobs a run may need and how long they take, by running the method on made-up results."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from regret._agent import Agent
from regret._base.record import Record
from regret._base.types import Json
from regret._learning.fit import Curve
from regret._method.method import measure
from regret._method.plan import Plan
from regret._method.work import evaluating, searching
from regret._method.work.outcomes import (
    Assessed,
    Denoised,
    Played,
    Repairs,
    Retrained,
    StoredPairs,
    Trained,
)
from regret._pairs import COPIES, Lockstep
from regret._runs.awaiting import jobs_ahead
from regret._runs.call import Storable
from regret._runs.job import AnyJob, Finished
from regret._runs.timing import timed
from regret._searches.examination import Examined
from regret._values.judge import Scores

_TIMED_STEPS = 256
_FITTING = 4  # Supervised work takes about this many times as long as playing its steps.


def jobs_left(plans: Sequence[Plan], finished: Finished) -> list[AnyJob]:
    """All that may still run, if every search falls short."""
    return [job for job, done in _jobs(plans, finished, succeeding=False).values() if not done]


def forecast(plans: Sequence[Plan], finished: Finished, workers: int) -> Json:
    """A row for each job that may run, and the least and the most seconds for them all."""
    finished, rows, least = dict(finished), dict[str, Json](), dict[str, float]()
    seconds = dict[str, float]()  # By title, which all seeds share.
    for plan in plans:
        # What the shift does decides which searches apply, so that is found out for real.
        looks = (job for job in jobs_left([plan], finished) if job.kind is searching.EXAMINE)
        look = next(looks, None)
        record = timed(look)[1] if look else None
        examined = Examined.from_record(record) if record else None
        per_step, length = _pace(plan, examined)
        for succeeding in (False, True):
            for identity, (job, done) in _jobs([plan], finished, succeeding, examined).items():
                if not done and job.title not in seconds:
                    training = job.steps * per_step * _FITTING if job.supervised else 0.0
                    if job.steps and not job.supervised:
                        training = timed(job)[0]
                    seconds[job.title] = training + job.episodes * length * per_step
                taken = 0.0 if done else round(seconds[job.title], 2) or 0.01
                row = {"job": job.title, "seed": job.seed, "steps": job.steps, "done": done}
                if succeeding:
                    least[identity] = taken
                else:
                    rows[identity] = row | {"seconds": taken}

    def in_all(each: list[float]) -> float:
        return round(max(sum(each) / workers, *each), 1)

    most = in_all([row["seconds"] for row in rows.values()])
    ends = {"least_seconds": min(in_all(list(least.values())), most), "seconds": most}
    return {"jobs": list(rows.values()), "workers": workers, **ends}


def _jobs(
    plans: Sequence[Plan], finished: Finished, succeeding: bool, examined: Examined | None = None
) -> dict[str, tuple[AnyJob, bool]]:
    return {
        job.identity: (job, done)
        for plan in plans
        for job, done in jobs_ahead(
            measure(plan), finished, partial(_made_up, plan, succeeding, examined)
        )
    }


def _made_up(plan: Plan, succeeding: bool, examined: Examined | None, job: AnyJob) -> Record:
    """The agent loses all in the test, and the searches win back all of it or next to nothing."""
    bounds, curve = plan.bounds, Curve([job.steps], [0.0], [0.0])
    known = bounds.ceiling if bounds.best is None else bounds.best
    worst = min(known, 1.0) - 1 if bounds.worst is None else bounds.worst
    best = worst + 1 if math.isinf(known) else known

    def scores(share: float) -> Scores:
        return Scores(*[np.array([worst + share * (best - worst)])] * 2)

    given = job.arguments
    name = getattr(given.get("search") or given.get("agent"), "name", "")
    gain = 1.0 if succeeding else 0.2 * (job.kind is searching.WHOLE_AGENT)
    in_training = plan.options.has_test and job.title.endswith(f" in {plan.train.source.label}")
    guessed = Examined(paired=plan.options.has_test, episode_length=plan.test.probe.step_limit or 1)
    outcomes: dict[type, Storable] = {
        Trained: Trained(curve, Record()),
        Assessed: Assessed(None if plan.headless else scores(in_training)),
        Played: Played(scores(0).score),
        Denoised: Denoised(0.0),
        Examined: replace(examined or guessed, seed=job.seed),
        StoredPairs: StoredPairs(Record({"checksum": ""})),
        Retrained: Retrained(name=name, seed=job.seed, scores=scores(gain), curve=curve),
        Repairs: Repairs(Retrained(name=""), [], {}),
    }
    return outcomes.get(job.kind.returns, Record()).to_record()


def _pace(plan: Plan, examined: Examined | None) -> tuple[float, float]:
    """The seconds for a step of the agent in the test environment, and the steps of an episode."""
    agent = evaluating.frozen(plan.entry.subject, None, plan.device)
    task = plan.test.arena(0, 1, greedy=plan.greedy, device=plan.device).value.task
    student, rng = Agent(agent.recognition, agent.decision), np.random.default_rng(0)
    with Lockstep(student, agent.recognition, task, None, COPIES, rng) as alone:
        started = time.monotonic()
        alone.play(None, _TIMED_STEPS, room=0)
    per_step = (time.monotonic() - started) / alone.steps
    if examined and not plan.blueprint:  # An untrained agent's episodes are unlike a trained one's.
        return per_step, examined.episode_length
    return per_step, plan.test.probe.step_limit or alone.steps / max(alone.episodes, 1)
