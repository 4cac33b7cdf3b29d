"""The work behind one seed. Each function runs in a worker and returns a record."""

import dataclasses
import math
from typing import Any

import torch
from torch import Tensor

from regret._agent import Agent, Decision, Recognition, as_batch
from regret._base.errors import RunError
from regret._base.progress import Progress
from regret._base.record import Record
from regret._base.seeding import generator
from regret._environments.probe import probe
from regret._learning.blueprint import Blueprint, Subject
from regret._learning.heads import HeadPlan, sharpen
from regret._learning.train import train_agent, train_head
from regret._runs.job import JobKind
from regret._searches.exact import fit_exactly
from regret._values.denoising import denoising_factor
from regret._values.evaluation import random_returns
from regret._values.exact.history import best_with_memory, merge_close
from regret._values.exact.planning import uniform_value
from regret._values.judge import Arena, Judge

_COLLAPSED_STD = 1e-3

CLOSE_ENOUGH = 5e-4
"""A head stops when its exact value is this near the ceiling, as a share of the scale."""


def train(progress: Progress, blueprint: Blueprint, arena: Arena, steps: int) -> Record:
    """A whole agent: the one under study, or in the test environment the reference (equation 9)."""
    agent = blueprint.build().to(arena.task.device).eval()
    with Judge(arena, agent.recognition) as judge:
        curve, isolated = train_agent(agent, blueprint, judge, steps, progress)
    record = Record({"curve": dataclasses.asdict(curve)})
    record.put("agent", agent.state_dict())
    for name, encoder in isolated.items():
        record.put(f"isolated {name}", encoder.state_dict())
    if blueprint.objective.has_loss:
        record.facts["collapsed"] = _has_collapsed(agent.recognition, arena)
    return record


def assess(progress: Progress, subject: Subject, trained: Record | None, arena: Arena) -> Record:
    """The agent's own value, and where values are exact, the most that any head could reach."""
    agent = subject.frozen(trained, arena.task.device)
    with Judge(arena, agent.recognition) as judge:
        facts: dict[str, Any] = {"exact": judge.seen is not None, "why_sampled": judge.why_sampled}
        if agent.decision is not None:
            facts |= _returns(judge, agent.decision)
        if judge.seen is not None:
            facts["ceiling"] = best_with_memory(merge_close(judge.seen), arena.task.discount).value
            facts["uniform"] = uniform_value(judge.seen, arena.task.discount)
    return Record(facts)


def retrain(
    progress: Progress,
    subject: Subject,
    trained: Record | None,
    arena: Arena,
    assessed: Record | None,
    heads: HeadPlan,
    candidate: str,
    steps: int,
) -> Record:
    """Freeze ρ and look for the best head (equation 11), from one kind of start."""
    task, bounds = arena.task, assessed.facts if assessed else {}
    agent = subject.frozen(trained, task.device)
    ceiling = bounds.get("ceiling", math.inf)
    tolerance = CLOSE_ENOUGH * abs(bounds.get("ceiling", 0) - bounds.get("uniform", 0))
    before, facts = agent.recognition.digests(), dict[str, Any]()
    with Judge(arena, agent.recognition) as judge:
        if candidate != "exact":
            head = heads.start(candidate, agent)
            decision = head.to(task.device).decision
            curve = train_head(head, heads.learner, judge, steps, progress, ceiling - tolerance)
        elif judge.seen is not None:
            rng = generator(task.seed, candidate)
            decision, curve, facts["table"] = fit_exactly(
                heads, agent, judge, ceiling, tolerance, rng, progress
            )
        else:  # Only now is it known that this ρ cannot be tabulated.
            return Record()
        if candidate != "paper":
            sharpen(decision, judge)
        record = Record(facts | _returns(judge, decision) | {"curve": dataclasses.asdict(curve)})
    _verify_frozen(agent, before)
    record.put("head", decision.state_dict())
    return record


def play_at_random(progress: Progress, arena: Arena) -> Record:
    """A uniformly random policy's returns."""
    if arena.model is not None:
        return Record({"score": [uniform_value(arena.model, arena.task.discount)]})
    return Record({"score": random_returns(arena.task, arena.seeds("score")).tolist()})


def denoise(
    progress: Progress, subject: Subject, trained: Record | None, arena: Arena, other: Arena | None
) -> Record:
    """The denoising factor, with the noise of `other` if that is given."""
    task = arena.task
    agent = subject.frozen(trained, task.device)
    actor = Subject(subject.source).frozen(trained, task.device) if subject.isolated else None
    value = denoising_factor(agent, task, other.task if other else None, actor=actor)
    return Record({"value": value})


TRAIN = JobKind("train", train, Record)
ASSESS = JobKind("assess", assess, Record)
RETRAIN = JobKind("retrain", retrain, Record)
PLAY = JobKind("play_at_random", play_at_random, Record)
DENOISE = JobKind("denoise", denoise, Record)


def _returns(judge: Judge, decision: Decision) -> dict[str, list[float]]:
    return {purpose: judge.returns(decision, purpose).tolist() for purpose in ("select", "score")}


def _verify_frozen(agent: Agent, before: dict[str, str]) -> None:
    after = agent.recognition.digests()
    if changed := [name for name in before if after.get(name) != before[name]]:
        raise RunError(
            f"The frozen encoder changed while its head was retrained ({', '.join(changed[:3])}), "
            "so the split would be wrong. Make it update its state only when `self.training`."
        )


@torch.no_grad()
def _has_collapsed(recognition: Recognition, arena: Arena) -> bool:
    seen = probe(arena.task.source, recognition.wrap, discount=arena.task.discount).observations
    return collapsed(recognition(as_batch(seen, arena.task.device)))


def collapsed(features: Tensor) -> bool:
    """Whether the features [B, F] of different observations are all but the same."""
    return len(features) > 1 and bool(features.detach().std(0).mean() < _COLLAPSED_STD)
