"""PPO as a learner: its networks, and where its experience comes from."""

import functools
import math
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from typing import ClassVar

import numpy as np
import torch
from torch import nn

from regret._agent import Agent, Decision, Recognition, as_batch
from regret._agent.by_hand import Detach
from regret._agent.chain import wholly_by_hand
from regret._agent.layers import AsImage, Standardize
from regret._agent.networks import (
    Critic,
    build_decision,
    build_encoder,
    build_scaler,
    initial_log_std,
    last_inputs,
)
from regret._agent.pictures import build_picture_encoder
from regret._base.errors import InputError
from regret._base.limits import check_memory, check_parameters
from regret._base.modules import private_copy
from regret._base.seeding import generator
from regret._base.settings import PPO, SAC, SkrlPPO
from regret._base.types import Shape
from regret._learning.by_hand.patches import Encoding, on_fixed_inputs
from regret._learning.learner import Design, Head, HeadShape
from regret._learning.ppo.live_collector import LiveCollector
from regret._learning.ppo.objective import ObjectiveTraining
from regret._learning.ppo.on_policy import Learnable, OnPolicy
from regret._learning.ppo.rollout import Collector
from regret._learning.ppo.table_collector import TableCollector
from regret._learning.ppo.trainer import PPOTrainer
from regret._values.evaluator import Evaluator
from regret._values.exact.model import FiniteModel, NotFinite
from regret._values.exact.recognised import prefiltered
from regret.objectives._auxiliary import Auxiliary
from regret.objectives._normalisation import normalisation

_AUXILIARY_HIDDEN = 128
_SHRINK = "Shrink the observations with a wrapper, or"


class FastPPO:
    name: ClassVar[str] = "ppo"
    title: ClassVar[str] = "PPO"
    settings_type: ClassVar[type[PPO | SAC]] = PPO

    def __init__(self, settings: PPO | SAC) -> None:
        assert isinstance(settings, PPO)
        self.settings = settings

    def check_design(self, design: Design) -> None:
        if design.isolated:
            raise InputError("Isolated encoders train on SAC's batches. Add --learner sac.")
        network, shapes = design.network, [picture.shape for picture in design.pictures]
        self._check_rollout(design.shape, "observations", _SHRINK)
        self._check_head(
            HeadShape(width=network.width, hidden=network.head, actions=design.actions)
        )
        if design.categories is not None:
            shapes = [(len(design.categories),)]
        elif not shapes or network.encoder == "mlp":
            shapes = [design.shape]
        what = f"The {network.encoder} encoder for observations of shape {shapes[0]}"
        weights = last_inputs(network, shapes[0]) * network.width
        check_parameters(weights, what, f"{_SHRINK} lower --network width=.")

    def build(self, design: Design) -> Agent:
        network = design.network
        if design.pictures and network.encoder != "mlp":
            encoder = build_picture_encoder(network, design.shape[0], design.pictures)
        else:
            encoder = build_encoder(network, design.shape, design.categories)
        last = normalisation(design.objective, network.width, design.action_repeat)
        if not isinstance(last, nn.Identity):
            encoder.append(last)
        scaler = build_scaler(network, design.shape, design.categories)
        decision = build_decision(network.width, network.head, design.actions)
        decision.random_actions = design.random_actions
        agent = Agent(Recognition(encoder, scaler=scaler), decision)
        agent._critic = Critic(network.width, network.head)
        return agent

    def agent_trainer(
        self, agent: Agent, design: Design, evaluator: Evaluator
    ) -> tuple[OnPolicy, dict[str, Agent]]:
        assert agent.decision is not None
        assert isinstance(agent._critic, Critic)
        scaler, objective = agent.recognition.scaler, None
        body = nn.Sequential(scaler, agent.recognition.encoder)
        if design.objective.has_loss:
            sizes = design.network.width, design.actions.outputs, design.action_repeat
            auxiliary = Auxiliary(design.objective, body, *sizes, _AUXILIARY_HIDDEN)
            objective = ObjectiveTraining(auxiliary.to(evaluator.evaluation.task.device), body)
        network = Learnable(
            body=body,
            decision=agent.decision,
            critic=agent._critic,
            scalers=[scaler] if isinstance(scaler, Standardize) else [],
            objective=objective,
        )
        return self._trainer(network, _table_of_inputs(evaluator), evaluator, "agent"), {}

    def tuning_trainer(self, head: Head, evaluator: Evaluator) -> OnPolicy:
        """For a trained head and the evaluator's ρ together. The scaler of ρ stays as it is."""
        assert head.critic is not None
        scaler, encoder = evaluator.recognition.scaler, evaluator.recognition.encoder
        if wholly_by_hand(encoder):
            encoder = nn.Sequential(encoder, nn.Flatten())
        elif not any(isinstance(layer, AsImage) for layer in encoder.children()):
            encoder = Recognition(encoder, [torch.clone])  # It may work in place, or not flatten.
        if head.scalers:  # A new critic knows nothing yet, so it is kept from moving ρ.
            head.critic.layers.insert(0, _Detach())
        network = Learnable(
            body=nn.Sequential(scaler, encoder),
            decision=head.decision,
            critic=head.critic,
            feature_scalers=head.scalers,
        )
        return self._trainer(network, _table_of_inputs(evaluator), evaluator, head.candidate)

    def check_heads(self, agent: Agent, shape: HeadShape) -> None:
        self._check_head(shape)

    def new_head(self, candidate: str, shape: HeadShape) -> Head:
        scaler = Standardize(shape.width)
        decision = build_decision(shape.width, shape.hidden, shape.actions, scaler)
        return Head(candidate, decision, Critic(shape.width, shape.hidden, scaler), [scaler])

    def can_continue(self, decision: Decision) -> bool:
        return any(weight.is_floating_point() for weight in decision.head.parameters())

    def adopt(
        self, candidate: str, decision: Decision, shape: HeadShape, critic: nn.Module | None
    ) -> Head:
        if decision.log_std is None and (log_std := initial_log_std(shape.actions)) is not None:
            decision.log_std = nn.Parameter(log_std)
        if isinstance(critic, Critic):
            return Head(candidate, decision, private_copy(critic))
        scaler = Standardize(shape.width)
        return Head(candidate, decision, Critic(shape.width, shape.hidden, scaler), [scaler])

    def head_trainer(self, head: Head, evaluator: Evaluator) -> OnPolicy:
        assert head.critic is not None
        network = Learnable(
            body=nn.Identity(), decision=head.decision, critic=head.critic, scalers=head.scalers
        )
        return self._trainer(network, evaluator.seen, evaluator, head.candidate)

    def _check_head(self, shape: HeadShape) -> None:
        sizes = shape.width, *shape.hidden, shape.actions.outputs
        weights = 2 * sum(inputs * outputs for inputs, outputs in pairwise(sizes))
        what = f"Policy and value heads with the layers {sizes}"
        check_parameters(weights, what, "Lower --network width=,head=.")
        self._check_rollout((max(sizes),), "features", "Narrow the network, or")

    def _check_rollout(self, shape: Shape, of: str, or_else: str) -> None:
        batch = self.settings.batch
        what = f"A rollout of {batch:,} {of} of shape {shape}"
        way_out = f"{or_else} lower --learner {self.name}:envs=,rollout=."
        check_memory(4 * batch * math.prod(shape), what, way_out)

    def _updater(
        self, network: Learnable, collector: Collector, rng: np.random.Generator
    ) -> OnPolicy:
        return PPOTrainer(network, collector, self.settings, rng)

    def _trainer(
        self, network: Learnable, table: FiniteModel | None, evaluator: Evaluator, stream: str
    ) -> OnPolicy:
        """On the table of inputs if there is one, else on real environments."""
        task, recognition, decision = (
            evaluator.evaluation.task,
            evaluator.recognition,
            network.decision,
        )
        count, rng = self.settings.envs, generator(task.seed, stream)
        if table is None:
            envs = evaluator.enter_context(task.open(count, recognition.wrap))
            live = LiveCollector(envs, recognition, decision, rng, task.device)
            return self._updater(network, live, rng)
        inputs = as_batch(table.observations, task.device)
        for scaler in network.scalers:
            scaler.update(inputs)  # Every input is known, so once is enough.
        if isinstance(network.body, nn.Sequential):
            select = on_fixed_inputs(network.body[1], network.body[0](inputs))
        else:  # The table already holds a frozen ρ's features.
            select = on_fixed_inputs(network.body, inputs)
        horizon = len(table.weights(task.discount))

        @functools.cache  # Not before the trainer has laid out the weights.
        def whole() -> Encoding | None:
            return select(np.arange(len(inputs))) if select else None

        def encode_all() -> torch.Tensor:
            found = whole()
            return torch.from_numpy(found.features()) if found else network.body(inputs.clone())

        collector = TableCollector(table, horizon, inputs, encode_all, decision, count, rng)
        return self._updater(replace(network, scalers=(), select=select), collector, rng)


class StockPPO(FastPPO):
    """The same networks and experience, with skrl's own agent to learn from them."""

    name: ClassVar[str] = "skrl"
    title: ClassVar[str] = "skrl PPO"
    settings_type: ClassVar[type[PPO | SAC]] = SkrlPPO

    def check_design(self, design: Design) -> None:
        super().check_design(design)
        if design.objective.has_loss:
            raise InputError(
                "skrl's PPO has no place for the extra loss of --recognition. Use --learner ppo."
            )

    def _updater(
        self, network: Learnable, collector: Collector, rng: np.random.Generator
    ) -> OnPolicy:
        from regret._learning.ppo.stock import StockTrainer  # skrl is slow to import.

        return StockTrainer(network, collector, self.settings, rng)


class _Detach(nn.Module):
    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features.detach()

    def _by_hand(self) -> Detach:
        return Detach()


def _table_of_inputs(evaluator: Evaluator) -> FiniteModel | None:
    """What the prefilters let through, where values are exact."""
    if evaluator.evaluation.model is not None and evaluator.seen is not None:
        with suppress(NotFinite):
            return prefiltered(
                evaluator.evaluation.model, evaluator.recognition, evaluator.evaluation.task.device
            )
    return None
