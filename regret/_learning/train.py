"""What is learned: a whole agent, a head on a frozen ρ, or a trained agent further."""

from dataclasses import replace

from torch import nn

from regret._agent import Agent
from regret._base.modules import private_copy
from regret._base.progress import Progress
from regret._base.settings import PPO, SAC
from regret._learning.blueprint import Blueprint
from regret._learning.fit import Budget, Curve, fit
from regret._learning.heads import Head, HeadPlan
from regret._learning.learners import learner_of
from regret._learning.ppo.learner import FastPPO
from regret._values.evaluator import Evaluation, Evaluator


def train_agent(
    agent: Agent, blueprint: Blueprint, evaluator: Evaluator, budget: Budget, progress: Progress
) -> tuple[Curve, dict[str, Agent]]:
    """Train ρ and π together. Also returns the isolated encoders, as they were at the end."""
    assert agent.decision is not None
    learner = learner_of(_as_run(blueprint.learner, progress))
    trainer, isolated = learner.agent_trainer(agent, blueprint, evaluator)
    return fit(trainer, agent, agent.decision, evaluator, budget, progress), isolated


def train_head(
    head: Head, settings: PPO | SAC, evaluator: Evaluator, budget: Budget, progress: Progress
) -> Curve:
    """Equation 11: maximise V(ρ, π) over π alone, with a new optimiser."""
    learner = learner_of(_as_run(settings, progress))
    trainer = learner.head_trainer(head.to(evaluator.evaluation.task.device), evaluator)
    return fit(trainer, head.modules, head.decision, evaluator, budget, progress)


def _as_run(settings: PPO | SAC, progress: Progress) -> PPO | SAC:
    """A dry run times the pace that holds after SAC's warm-up, in which nothing is learned."""
    if progress.dry_run and isinstance(settings, SAC):
        return replace(settings, warm_up=1)
    return settings


def can_fine_tune(agent: Agent, heads: HeadPlan) -> bool:
    """Whether the plan's learner is a PPO, and both halves have weights that it can reach."""
    recognition = agent.recognition
    return (
        isinstance(heads.learner, PPO)
        and heads.can_continue(agent)
        and not recognition.recurrent
        and any(weight.is_floating_point() for weight in recognition.encoder.parameters())
    )


def fine_tune(
    agent: Agent,
    heads: HeadPlan,
    stream: str,
    evaluation: Evaluation,
    budget: Budget,
    progress: Progress,
) -> tuple[Agent, Curve]:
    """A frozen copy of the agent, after PPO has trained its encoder and its head together."""
    learner, device = learner_of(heads.learner), evaluation.task.device
    assert isinstance(learner, FastPPO)
    recognition = private_copy(agent.recognition).to(device).eval()
    recognition.frozen = False
    for weight in recognition.encoder.parameters():
        weight.requires_grad_(weight.is_floating_point())
    head = heads.continued(stream, agent).to(device)
    with Evaluator(evaluation, recognition) as evaluator:
        trainer = learner.tuning_trainer(head, evaluator)
        learning = nn.ModuleList([recognition, head.modules]).eval()
        curve = fit(trainer, learning, head.decision, evaluator, budget, progress)
    return Agent(recognition.freeze(), head.decision), curve
