"""Which jobs a run may need and how long they take, by running the method on made-up results."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from regret._base.record import Record
from regret._base.seeding import seeded
from regret._base.types import Json
from regret._learning.fit import Curve
from regret._method.method import measure
from regret._method.planning.plan import Plan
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
from regret._values.evaluator import Scores

_TIMED_STEPS = 256
_IN_TURN = 0.8  # The share of a first seed's work in which each job waits for the one before.
_FITTING = 4  # Supervised work takes about this many times as long as playing its steps.


def jobs_left(
    plans: Sequence[Plan], finished: Finished, *, succeeding: bool = False
) -> list[AnyJob]:
    """All that would still run if every search fell short, or else if the next one succeeded."""
    return [job for job, done in _jobs(plans, finished, succeeding).values() if not done]


class Forecast:
    """It times a moment of each kind of work once, and scales that to any budget."""

    def __init__(self, finished: Finished, workers: int) -> None:
        self._finished, self._workers = finished, workers
        self._trainings: dict[str, float] = {}  # Seconds a step, by the title that seeds share.
        self._environments: dict[tuple[str, str], _Pace] = {}

    def of(self, plans: Sequence[Plan]) -> Json:
        """A row for each job that may run, and the least and the most seconds for them all."""
        (rows, most), (_, least) = (self._if(plans, succeeding) for succeeding in (False, True))
        ends = {"least_seconds": min(least, most), "seconds": most}
        return {"jobs": rows, "workers": self._workers, **ends}

    def _if(self, plans: Sequence[Plan], succeeding: bool) -> tuple[list[Json], float]:
        rows, longest = dict[str, Json](), 0.0
        for plan in plans:
            pace, first_seed = self._pace(plan), 0.0
            for identity, (job, done) in _jobs([plan], self._finished, succeeding, pace).items():
                seconds = 0.0 if done else max(round(self._seconds(job, pace), 2), 0.01)
                row = {"job": job.title, "seed": job.seed, "steps": job.steps, "done": done}
                rows[identity] = row | {"seconds": seconds}
                first_seed += seconds * plan.is_first(job.seed)
            longest = max(longest, first_seed)
        shared = sum(row["seconds"] for row in rows.values()) / self._workers
        return list(rows.values()), round(max(shared, _IN_TURN * longest), 1)

    def _seconds(self, job: AnyJob, pace: "_Pace") -> float:
        per_step = _FITTING * pace.step
        if job.steps and not job.supervised:
            if job.title not in self._trainings:
                self._trainings[job.title] = timed(job)[0] / job.steps
            per_step = self._trainings[job.title]
        return job.steps * per_step + job.episodes * pace.episode_length * pace.step

    def _pace(self, plan: Plan) -> "_Pace":
        if (key := (plan.subject.key, plan.test.key.key)) not in self._environments:
            # What the shift does decides which searches apply, so that is found out for real.
            looks = (job for job in jobs_left([plan], {}) if job.kind is searching.EXAMINE)
            record = timed(look)[1] if (look := next(looks, None)) else None
            self._environments[key] = _timed_play(
                plan, Examined.from_record(record) if record else None
            )
        return self._environments[key]


class _Pace(NamedTuple):
    step: float
    """The seconds for a step of the agent in the test environment."""
    episode_length: float
    examined: Examined | None


def _jobs(
    plans: Sequence[Plan], finished: Finished, succeeding: bool, pace: _Pace | None = None
) -> dict[str, tuple[AnyJob, bool]]:
    examined = pace.examined if pace else None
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
    teaches = plan.teacher is not None and given.get("subject") is plan.teacher.subject
    guessed = Examined(paired=plan.case.shifted, episode_length=plan.test.probe.step_limit or 1)
    outcomes: dict[type, Storable] = {
        Trained: Trained(curve, Record()),
        Assessed: Assessed(
            scores(1) if teaches else None if plan.headless else scores(in_training)
        ),
        Played: Played(scores(0).score),
        Denoised: Denoised(0.0),
        Examined: replace(examined or guessed, seed=job.seed),
        StoredPairs: StoredPairs(Record({"checksum": ""})),
        Retrained: Retrained(name=name, seed=job.seed, scores=scores(gain), curve=curve),
        Repairs: Repairs(Retrained(name=""), [], {}),
    }
    return outcomes.get(job.kind.returns, Record()).to_record()


def _timed_play(plan: Plan, examined: Examined | None) -> _Pace:
    with seeded(0, "forecast"):
        agent = evaluating.frozen(plan.entry.subject, None, plan.device)
    task = plan.test.evaluation(0, 1, greedy=plan.greedy, device=plan.device).value.task
    rng = np.random.default_rng(0)
    with (
        seeded(0, "forecast"),
        Lockstep(agent, agent.recognition, task, None, COPIES, rng) as alone,
    ):
        started = time.monotonic()
        alone.play(None, _TIMED_STEPS, room=0)
    per_step = (time.monotonic() - started) / alone.steps
    if examined and not plan.blueprint:  # An untrained agent's episodes are unlike a trained one's.
        return _Pace(per_step, examined.episode_length, examined)
    length = plan.test.probe.step_limit or alone.steps / max(alone.episodes, 1)
    return _Pace(per_step, length, examined)
