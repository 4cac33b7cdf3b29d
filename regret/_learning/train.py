"""The two things that are learned: a whole agent, and a head on a frozen ρ."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from torch import nn

from regret._agent import Agent, as_batch
from regret._agent.layers import Standardize
from regret._agent.networks import Critic, action_size
from regret._base.progress import Progress
from regret._base.seeding import derive, generator
from regret._base.settings import PPO, SAC
from regret._learning.blueprint import Blueprint
from regret._learning.fit import Curve, fit
from regret._learning.heads import Head
from regret._learning.ppo.live_collector import LiveCollector
from regret._learning.ppo.objective import ObjectiveTraining
from regret._learning.ppo.patches import on_fixed_inputs
from regret._learning.ppo.rollout import Collector
from regret._learning.ppo.table_collector import TableCollector
from regret._learning.ppo.trainer import Learnable, PPOTrainer
from regret._learning.sac.trainer import SACTrainer
from regret._values.exact.model import FiniteModel, NotFinite
from regret._values.exact.recognised import prefiltered
from regret._values.judge import Judge
from regret.objectives import Objective
from regret.objectives._auxiliary import Auxiliary

_AUXILIARY_HIDDEN = 128


def train_agent(
    agent: Agent, blueprint: Blueprint, judge: Judge, steps: int, progress: Progress
) -> tuple[Curve, dict[str, Agent]]:
    """Train ρ and π together. Also returns the isolated encoders, as they were at the end."""
    assert agent.decision is not None
    if isinstance(blueprint.learner, PPO):
        rng = generator(judge.arena.task.seed, "agent")
        ppo = agent_trainer(agent, blueprint, judge, steps, rng)
        return fit(ppo, agent, agent.decision, judge, steps, progress), {}
    sac = _sac_trainer(
        agent,
        blueprint.learner,
        blueprint.objective,
        judge,
        "agent",
        action_repeat=blueprint.action_repeat,
        isolated={name: name for name in blueprint.isolated},
    )
    curve = fit(sac, agent, agent.decision, judge, steps, progress)
    return curve, {name: Agent(encoder) for name, encoder in sac.isolated.items()}


def train_head(
    head: Head, settings: PPO | SAC, judge: Judge, steps: int, progress: Progress, enough: float
) -> Curve:
    """Equation 11: maximise V(ρ, π) over π alone, with a new optimiser."""
    decision, critic = head.decision, head.critic
    if isinstance(settings, SAC):
        agent = Agent(judge.recognition, decision)
        sac = _sac_trainer(agent, settings, Objective(), judge, head.candidate)
        return fit(sac, decision, decision, judge, steps, progress)
    assert critic is not None
    rng = generator(judge.arena.task.seed, head.candidate)
    ppo = head_trainer(head, settings, judge, steps, rng)
    return fit(ppo, nn.ModuleList([decision, critic]), decision, judge, steps, progress, enough)


def head_trainer(
    head: Head, settings: PPO, judge: Judge, steps: int, rng: np.random.Generator
) -> PPOTrainer:
    assert head.critic is not None
    network = Learnable(
        body=nn.Identity(), decision=head.decision, critic=head.critic, scalers=head.scalers
    )
    return _ppo_trainer(network, judge.seen, settings, judge, steps, rng)


def agent_trainer(
    agent: Agent, blueprint: Blueprint, judge: Judge, steps: int, rng: np.random.Generator
) -> PPOTrainer:
    recognition, device = agent.recognition, judge.arena.task.device
    assert agent.decision is not None
    assert isinstance(agent._critic, Critic)
    assert isinstance(blueprint.learner, PPO)
    body, objective, table = nn.Sequential(recognition.scaler, recognition.encoder), None, None
    if blueprint.objective.has_loss:
        sizes = blueprint.network.width, action_size(blueprint.actions), blueprint.action_repeat
        auxiliary = Auxiliary(blueprint.objective, body, *sizes, _AUXILIARY_HIDDEN).to(device)
        objective = ObjectiveTraining(auxiliary, body)
    if judge.arena.model is not None:
        with suppress(NotFinite):
            table = prefiltered(judge.arena.model, recognition, device)
    network = Learnable(
        body=body,
        decision=agent.decision,
        critic=agent._critic,
        scalers=[recognition.scaler] if isinstance(recognition.scaler, Standardize) else [],
        objective=objective,
    )
    return _ppo_trainer(network, table, blueprint.learner, judge, steps, rng)


def _ppo_trainer(
    network: Learnable,
    table: FiniteModel | None,
    settings: PPO,
    judge: Judge,
    steps: int,
    rng: np.random.Generator,
) -> PPOTrainer:
    """On the table of inputs if there is one, else on real environments that close with `judge`."""
    task, recognition, decision = judge.arena.task, judge.recognition, network.decision
    collector: Collector
    if table is None:
        envs = judge.enter_context(task.open(settings.envs, recognition.wrap))
        collector = LiveCollector(envs, recognition, decision, rng, task.device)
        return PPOTrainer(network, collector, settings, steps, rng)
    inputs, horizon = as_batch(table.observations, task.device), len(table.weights(task.discount))
    for scaler in network.scalers:
        scaler.update(inputs)  # Every input is known, so once is enough.
    if recognition.frozen:  # The table already holds its features.
        select = on_fixed_inputs(network.body, inputs)
    else:
        select = on_fixed_inputs(recognition.encoder, recognition.scaler(inputs))
    encode_all = select(np.arange(len(inputs)))
    collector = TableCollector(table, horizon, inputs, encode_all, decision, settings.envs, rng)
    network = replace(network, scalers=(), select=select)
    return PPOTrainer(network, collector, settings, steps, rng)


def _sac_trainer(
    agent: Agent, settings: SAC, objective: Objective, judge: Judge, purpose: str, **more: Any
) -> SACTrainer:
    task = judge.arena.task
    envs = judge.enter_context(task.open(settings.envs, agent.recognition.wrap))
    seed = derive(task.seed, purpose)
    return SACTrainer(agent, envs, settings, objective, seed=seed, device=task.device, **more)
