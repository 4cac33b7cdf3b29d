"""The jobs that train an agent or measure one."""

import numpy as np
import torch
from torch import Tensor

from regret._agent import Agent, Recognition, as_batch
from regret._base.progress import Progress
from regret._base.record import Record
from regret._environments.probe import probe
from regret._learning.blueprint import Blueprint, Subject
from regret._learning.fit import Budget
from regret._learning.train import train_agent
from regret._method.work.outcomes import Assessed, Denoised, Played, Trained
from regret._runs.job import JobKind
from regret._values.denoising import denoising_factor
from regret._values.evaluation import random_returns
from regret._values.evaluator import Evaluation, Evaluator, Scores
from regret._values.exact.planning import uniform_value

_COLLAPSED_STD = 1e-3


def train(progress: Progress, blueprint: Blueprint, evaluation: Evaluation, steps: int) -> Trained:
    """A whole agent: the one under study, or in the test environment the reference (equation 9)."""
    agent, weights = blueprint.build().to(evaluation.task.device).eval(), Record()
    with Evaluator(evaluation, agent.recognition) as evaluator:
        curve, isolated = train_agent(agent, blueprint, evaluator, Budget(steps), progress)
    weights.put("agent", agent.state_dict())
    for name, encoder in isolated.items():
        weights.put(f"isolated {name}", encoder.state_dict())
    has_loss = blueprint.objective.has_loss
    return Trained(curve, weights, has_loss and _has_collapsed(agent.recognition, evaluation))


def assess(
    progress: Progress, subject: Subject, trained: Trained | None, evaluation: Evaluation
) -> Assessed:
    """The agent's own value, and where values are exact, the most that any head could reach."""
    agent = frozen(subject, trained, evaluation.task.device)
    with Evaluator(evaluation, agent.recognition) as evaluator:
        scores = None if agent.decision is None else evaluator.scores(agent.decision)
        return Assessed(scores, evaluator.bounds(), evaluator.why_sampled)


def score(
    progress: Progress, subject: Subject, trained: Trained | None, evaluation: Evaluation
) -> Assessed:
    """Its sampled value, with no episodes to select by."""
    agent = frozen(subject, trained, evaluation.task.device)
    if agent.decision is None:
        return Assessed(None)
    with Evaluator(evaluation, agent.recognition) as evaluator:
        return Assessed(Scores(*[evaluator.returns(agent.decision, "score")] * 2))


def play_at_random(progress: Progress, evaluation: Evaluation) -> Played:
    if evaluation.model is not None:
        return Played(np.array([uniform_value(evaluation.model, evaluation.task.discount)]))
    return Played(random_returns(evaluation.task, evaluation.seeds("score")))


def denoise(
    progress: Progress,
    subject: Subject,
    trained: Trained | None,
    evaluation: Evaluation,
    other: Evaluation | None,
    episodes: int,
) -> Denoised:
    """The denoising factor, with the noise of `other` if that is given."""
    task = evaluation.task
    agent = frozen(subject, trained, task.device)
    actor = frozen(Subject(subject.source), trained, task.device) if subject.isolated else None
    noise = other.task if other else None
    return Denoised(denoising_factor(agent, task, noise, episodes=episodes, actor=actor))


TRAIN = JobKind("train", train, Trained, plays=2.5)
ASSESS = JobKind("assess", assess, Assessed, plays=1.5)
SCORE = JobKind("score", score, Assessed, plays=1)
RANDOM = JobKind("play_at_random", play_at_random, Played, plays=0.5)
DENOISE = JobKind("denoise", denoise, Denoised)


def frozen(subject: Subject, trained: Trained | None, device: str = "cpu") -> Agent:
    """In a dry run there are no trained weights, and the agent is timed with new ones."""
    return subject.frozen(trained.weights if trained and trained.weights.tensors else None, device)


@torch.no_grad()
def _has_collapsed(recognition: Recognition, evaluation: Evaluation) -> bool:
    seen = probe(
        evaluation.task.source, recognition.wrap, discount=evaluation.task.discount
    ).observations
    return collapsed(recognition(as_batch(seen, evaluation.task.device)))


def collapsed(features: Tensor) -> bool:
    """Whether the features [B, F] of different observations are all but the same."""
    return len(features) > 1 and bool(features.detach().std(0).mean() < _COLLAPSED_STD)
