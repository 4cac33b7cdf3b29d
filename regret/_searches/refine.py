"""Reinforcement learning that starts from the best head so far, whatever that is made of."""

import math
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn

from regret._agent import Agent, Decision
from regret._agent.by_hand import Affine, Layer, view
from regret._agent.chain import Chain
from regret._agent.layers import Standardize
from regret._agent.networks import build_decision
from regret._base.modules import private_copy
from regret._base.progress import Progress
from regret._base.seeding import generator
from regret._base.settings import PPO
from regret._base.types import Floats
from regret._learning.heads import Head, HeadPlan
from regret._pairs import Lockstep
from regret._searches.examination import Examined
from regret._searches.search import Case, Found, Problem, Stage
from regret._searches.state import SearchState

_SPREAD = 0.4  # Of a new head's, which would drown what the leader knows.
_LEAD = 3.0  # Of the likeliest action's logit over the next, on average.


class Residual(nn.Module):
    """A frozen head, plus a new one that starts near 0 (Silver et al., 2018)."""

    gain: Tensor
    sharpness: Tensor

    def __init__(self, kept: Decision, new: nn.Module, centre: Tensor | None) -> None:
        super().__init__()
        self.kept, self.new = kept.requires_grad_(False), new
        self.register_buffer("centre", torch.zeros(()) if centre is None else centre)
        self.register_buffer("gain", torch.ones(()))
        self.register_buffer("sharpness", torch.ones(()))

    def forward(self, features: Tensor) -> Tensor:
        with torch.no_grad():
            kept = (self.gain * self.kept(features)).clamp(min=-1e4)
        output: Tensor = kept + self.new(features) - self.get_buffer("centre")
        return output * self.sharpness

    def _by_hand(self) -> Layer:
        return _Residual(self)


class _Residual(Layer):
    """The kept head takes no gradient, so only the new one needs its gradients."""

    def __init__(self, head: Residual) -> None:
        self._kept, self._new = Chain(head.kept, Affine(head.gain)), Chain(head.new)
        self._centre, self._sharpness = view(head.get_buffer("centre")), view(head.sharpness)
        self.trains = self._new.trains

    def forward(self, inputs: Floats) -> Floats:
        with torch.no_grad():
            kept = np.maximum(self._kept.forward(inputs), np.float32(-1e4))
        return (kept + self._new.forward(inputs) - self._centre) * self._sharpness

    def backward(self, gradient: Floats) -> Floats:
        return self._new.backward(gradient * self._sharpness)

    def learn(self, gradient: Floats) -> None:
        self._new.propagate(gradient * self._sharpness)


class Refine:
    name, title = "refine", "the best head so far, with a correction trained by PPO"
    repeats, optional = False, True

    def stage(self, case: Case) -> Stage | None:
        has_a_start = case.own_head or case.shifted
        return Stage.LEARNING if case.tight_and_sampled and has_a_start else None

    def wanted(self, state: SearchState, examined: Examined) -> bool:
        if state.slow and state.drop_is_won_back:
            return False
        may_raise_best = not state.best_is_known and state.leading < state.in_training
        short = state.leading < state.level_with(state.best)
        return not (examined.constant or state.head_reaches_v_star) and (short or may_raise_best)

    def blank(self, agent: Agent, heads: HeadPlan) -> Decision:
        assert agent.decision is not None
        new = build_decision(heads.width, heads.hidden, heads.actions, Standardize(heads.width))
        centre = heads.actions.scale and heads.actions.scale[0]
        log_std = None if new.log_std is None else new.log_std + math.log(_SPREAD)
        return Decision(Residual(private_copy(agent.decision), new.head, centre), log_std=log_std)

    def run(self, problem: Problem, progress: Progress) -> Found | None:
        if problem.leader is None:
            return None
        leader, settings = problem.leader(), gentle(problem)
        heads = replace(problem.heads, learner=settings)
        decision = self.blank(Agent(problem.evaluator.recognition, leader), heads)
        features = _met_by(leader, problem)
        if heads.actions.choices:
            decision.get_buffer("head.gain").fill_(_explorative(leader, features))
        head = heads.around(self.name, decision)
        scaler = decision.get_submodule("head.new.0")
        assert isinstance(scaler, Standardize)
        head = Head(head.candidate, decision, head.critic, [*head.scalers, scaler])
        curve = problem.train(head, progress, settings, problem.budget())
        return problem.finish(decision, curve, on_leader=True)


def gentle(problem: Problem) -> PPO:
    """Small steps, since there is something to lose, and a horizon that follows the task."""
    given = problem.heads.learner
    ppo = given if isinstance(given, PPO) else PPO(envs=8, rollout=128, minibatches=4, shuffle=True)
    return replace(
        ppo,
        learning_rate=ppo.learning_rate / 3,
        epochs=min(ppo.epochs, 4),
        discount=horizon_of(problem, ppo.discount),
    )


def horizon_of(problem: Problem, discount: float) -> float:
    """A discount that sees far enough for long episodes, unless the values are discounted."""
    if problem.task.discount < 1:
        return problem.task.discount
    return max(discount, min(0.99, 1 - 1 / problem.examined.episode_length))


def _met_by(head: Decision, problem: Problem) -> Tensor:
    student, rng = problem.evaluator.recognition, generator(problem.task.seed, Refine.name)
    with Lockstep(Agent(student), student, problem.task, None, 4, rng) as alone:
        return alone.play(head, 256, room=0).shown.features.to(problem.task.device)


@torch.no_grad()
def _explorative(head: Decision, features: Tensor) -> float:
    """The factor that leaves a confident head, or Q-values, some other actions to try."""
    first, second = head(features).clamp(min=-1e4).topk(2).values.T
    gain = _LEAD / max(float((first - second).median()), 1e-9)
    return gain if head.q_values else min(gain, 1.0)
