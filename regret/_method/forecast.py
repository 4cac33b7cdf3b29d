"""Which jobs a run may need and how long they take, by running the method on made-up results."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from regret._base.record import Record
from regret._base.types import Json
from regret._learning.fit import Curve
from regret._method.glimpse import Glimpse, glimpse
from regret._method.method import measure
from regret._method.planning.plan import Plan
from regret._method.work import repairing, searching
from regret._method.work.outcomes import (
    Assessed,
    Denoised,
    Played,
    Repairs,
    Retrained,
    StoredPairs,
    Trained,
)
from regret._runs.awaiting import jobs_ahead
from regret._runs.call import Storable
from regret._runs.job import AnyJob, Finished, Keyed
from regret._runs.timing import timed
from regret._searches.examination import Examined
from regret._searches.rewiring import Rewiring
from regret._searches.state import SearchState
from regret._values.evaluator import Scores

_SPREAD, _TOWARDS_MOST, _WHERE_MANY_FAIL = 1.72, 0.15, 0.65
_START_UP = 5  # Seconds, for imports, workers and the report.
_BRIEF = 0.1
_LESSON = 10_000
_IN_TURN = 0.7  # The share of a first seed's work in which each job waits for the one before.
_TRAINING = 4  # A step of a whole agent's training on pictures, in steps of play.
_ADAPTED = 4  # One through an adapter of pictures, likewise.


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
        self._glimpses: dict[tuple[str, str], Glimpse] = {}

    def of(self, plans: Sequence[Plan]) -> Json:
        """A row for each job that may run, the likely range of seconds, and those for them all.

        Searches mostly succeed early or give up early, so the likely time lies near the least.
        But a head on another encoder seldom equals its teacher, and a sweep has shifts that no head
        undoes, so there most of them run.
        """
        (rows, most), (_, least) = (self._if(plans, succeeding) for succeeding in (False, True))
        swept = len(plans) > 1 and plans[0].options.drop_only
        taught = any(plan.teacher for plan in plans)
        share = _WHERE_MANY_FAIL if swept or taught else _TOWARDS_MOST
        likely = min(least, most) ** (1 - share) * most**share
        ends = {"least_seconds": likely / _SPREAD, "seconds": likely * _SPREAD}
        ends["most_seconds"] = max(most, ends["seconds"])
        ends = {end: round(_START_UP + seconds, 1) for end, seconds in ends.items()}
        return {"jobs": rows, "workers": self._workers} | ends

    def _if(self, plans: Sequence[Plan], succeeding: bool) -> tuple[list[Json], float]:
        rows, longest = dict[str, Json](), 0.0
        for plan in plans:
            seen, first_seed = self._glimpse(plan), 0.0
            for identity, (job, done) in _jobs([plan], self._finished, succeeding, seen).items():
                share = _BRIEF if _ends_early(job, plan, succeeding) else 1
                spent = _as_spent(job, plan, succeeding)
                seconds = 0.0 if done else max(round(share * self._seconds(spent, seen), 2), 0.01)
                row = {"job": job.title, "seed": job.seed, "steps": job.steps, "done": done}
                rows[identity] = row | {"seconds": seconds}
                first_seed += seconds * plan.is_first(job.seed)
            longest = max(longest, first_seed)
        shared = sum(row["seconds"] for row in rows.values()) / self._workers
        return list(rows.values()), max(shared, _IN_TURN * longest)

    def _seconds(self, job: AnyJob, seen: Glimpse) -> float:
        per_step = seen.lesson * seen.step
        if job.steps and not job.supervised and _is_slow(job):
            per_step = seen.step * (_TRAINING if job.kind is searching.WHOLE_AGENT else 1)
        elif job.steps and not job.supervised:
            if job.title not in self._trainings:
                self._trainings[job.title] = timed(job)[0] / job.steps
            per_step = self._trainings[job.title]
        playing = job.episodes * seen.episode_length * seen.step
        if job.kind is repairing.REPAIR and seen.examined and seen.examined.pictures:
            playing *= _ADAPTED
        return seen.opening * bool(job.steps or job.episodes) + job.steps * per_step + playing

    def _glimpse(self, plan: Plan) -> Glimpse:
        if (key := (plan.subject.key, plan.test.key.key)) not in self._glimpses:
            looks = (job for job in jobs_left([plan], {}) if job.kind is searching.EXAMINE)
            self._glimpses[key] = glimpse(plan, next(looks, None))
        return self._glimpses[key]


def _is_slow(job: AnyJob) -> bool:
    return isinstance(state := job.arguments.get("state"), SearchState) and state.slow


def _is_hungry(job: AnyJob) -> bool:
    return getattr(job.arguments.get("search"), "hungry", False)


def _as_spent(job: AnyJob, plan: Plan, succeeding: bool) -> AnyJob:
    """A repair, and a taught head that succeeds, need only the stored pairs at any budget.

    On large pictures, one that is hungry for examples may double them up to its whole budget.
    """
    if job.supervised and (succeeding or job.kind is repairing.REPAIR):
        return replace(job, steps=min(job.steps, _LESSON))
    return replace(job, steps=plan.head_steps) if _is_slow(job) and _is_hungry(job) else job


def _ends_early(job: AnyJob, plan: Plan, succeeding: bool) -> bool:
    """A head stops at an exact ceiling. On large pictures, few that fall short are ever played."""
    if succeeding:
        return plan.case.finite and job.kind is searching.RETRAIN
    return job.supervised and _is_slow(job) and not _is_hungry(job)


def _jobs(
    plans: Sequence[Plan], finished: Finished, succeeding: bool, seen: Glimpse | None = None
) -> dict[str, tuple[AnyJob, bool]]:
    examined = seen.examined if seen else None
    return {
        job.identity: (job, done)
        for plan in plans
        for job, done in jobs_ahead(
            measure(plan), finished, partial(_made_up, plan, succeeding, examined)
        )
    }


def _made_up(plan: Plan, succeeding: bool, examined: Examined | None, job: AnyJob) -> Record:
    """The agent loses all in the test, and the searches win back all of it or only a little."""
    bounds, curve = plan.bounds, Curve([job.steps], [0.0], [0.0])
    known = bounds.ceiling if bounds.best is None else bounds.best
    worst = min(known, 1.0) - 1 if bounds.worst is None else bounds.worst
    best = worst + 1 if math.isinf(known) else known

    def scores(share: float) -> Scores:
        return Scores(*[np.array([worst + share * (best - worst)])] * 2)

    given = job.arguments
    name = getattr(given.get("search") or given.get("agent"), "name", "")
    gain = 1.0 if succeeding else 0.1 + 0.2 * (job.kind is searching.WHOLE_AGENT)
    played = given.get("evaluation")
    in_test = isinstance(played, Keyed) and played.value.task.source is plan.test.key.value
    in_training = plan.options.has_test and not in_test
    teaches = plan.teacher is not None and given.get("subject") is plan.teacher.subject
    own = scores(1) if teaches else None if plan.headless else scores(in_training)
    guessed = Examined(paired=plan.case.shifted, episode_length=plan.test.probe.step_limit or 1)
    found = Retrained(name=name, seed=job.seed, scores=scores(gain), curve=curve)
    outcomes: dict[type, Storable] = {
        Trained: Trained(curve, Record()),
        Assessed: Assessed(own),
        Played: Played(scores(0).score),
        Denoised: Denoised(0.0),
        Examined: replace(examined or guessed, seed=job.seed),
        StoredPairs: StoredPairs(Record({"checksum": ""})),
        Retrained: replace(found, own_shape=isinstance(given.get("search"), Rewiring)),
        Repairs: Repairs(Retrained(name="warp", seed=job.seed, scores=scores(0.3)), [], {}),
    }
    return outcomes.get(job.kind.returns, Record()).to_record()
