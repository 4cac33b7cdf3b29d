"""The heads that retraining starts from."""

from collections.abc import Sequence
from dataclasses import dataclass

from gymnasium import spaces
from torch import nn

from regret._agent import Agent, Decision
from regret._agent.layers import Standardize
from regret._agent.networks import Critic, Space, build_decision, initial_log_std
from regret._base.errors import InputError
from regret._base.modules import private_copy
from regret._base.settings import PPO, SAC
from regret._learning.sac.agents import sac_head
from regret._learning.sac.networks import Actor, check_actions


@dataclass(frozen=True)
class Head:
    candidate: str
    decision: Decision
    critic: Critic | None = None
    """For PPO; SAC makes its own."""
    scalers: Sequence[Standardize] = ()
    """Those that are still to learn the features' statistics."""

    def to(self, device: str) -> "Head":
        for part in (self.decision, self.critic):
            if part is not None:
                part.to(device)
        return self


@dataclass(frozen=True, kw_only=True)
class HeadPlan:
    """The shape of new heads, and how they learn."""

    width: int
    """The number of features."""
    hidden: tuple[int, ...]
    actions: Space
    learner: PPO | SAC

    def new(self, candidate: str) -> Head:
        if isinstance(self.learner, SAC):
            return Head(candidate, sac_head(self.width, self.actions, self.learner))
        scaler = Standardize(self.width)
        decision = build_decision(self.width, self.hidden, self.actions, scaler)
        return Head(candidate, decision, Critic(self.width, self.hidden, scaler), [scaler])

    def check(self, agent: Agent) -> None:
        """Refuse an agent for which the learner can train no head."""
        if isinstance(self.learner, SAC):
            check_actions(self.actions)
            if agent.recognition.recurrent:
                raise InputError(
                    "SAC cannot train a head on a recurrent encoder. Use --learner ppo."
                )

    def can_continue(self, agent: Agent) -> bool:
        """Whether the learner can train the agent's own head."""
        if agent.decision is None:
            return False
        if isinstance(self.learner, SAC):
            return isinstance(agent.decision.head, Actor)
        return any(weight.is_floating_point() for weight in agent.decision.head.parameters())

    def continued(self, candidate: str, agent: Agent) -> Head:
        """A copy of the agent's own head, to go on from."""
        assert agent.decision is not None
        decision = private_copy(agent.decision)
        for weight in decision.parameters():
            weight.requires_grad_(weight.is_floating_point())
        decision.random_actions = 0.0  # Equation 6 is a fault of the old head.
        if isinstance(self.learner, SAC):
            return Head(candidate, decision)
        if isinstance(self.actions, spaces.Box) and decision.log_std is None:
            decision.log_std = nn.Parameter(initial_log_std(self.actions))
        if isinstance(agent._critic, Critic):
            return Head(candidate, decision, private_copy(agent._critic))
        scaler = Standardize(self.width)
        return Head(candidate, decision, Critic(self.width, self.hidden, scaler), [scaler])
