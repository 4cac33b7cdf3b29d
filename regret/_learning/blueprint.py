"""An agent that is yet to be trained here, and how to bring it back from its weights."""

from dataclasses import dataclass, field

import numpy as np
from gymnasium import spaces
from torch import nn

from regret._agent import Agent, Recognition
from regret._agent.layers import Mask
from regret._agent.networks import Critic, Shape, Space, build_decision, build_encoder, build_scaler
from regret._base.modules import private_copy
from regret._base.record import Record
from regret._base.settings import PPO, SAC, Network
from regret._learning.sac.agents import isolated_encoder, sac_agent
from regret.objectives import Objective
from regret.objectives._normalisation import normalisation


@dataclass(frozen=True, kw_only=True)
class Blueprint:
    prefilters: tuple[nn.Module, ...] = ()
    shape: Shape
    """Of one observation after the prefilters."""
    categories: range | None = None
    """The values of a `Discrete` observation."""
    actions: Space
    network: Network
    learner: PPO | SAC
    objective: Objective = field(default_factory=Objective)
    action_repeat: int = 1
    random_actions: float = 0.0
    """p of equation 6."""
    isolated: tuple[str, ...] = ()
    """The objectives of encoders that train beside a SAC agent without affecting it."""

    def build(self) -> Agent:
        """With new weights, from torch's global generator."""
        prefilters, network = [*map(private_copy, self.prefilters)], self.network
        if isinstance(self.learner, SAC):
            settings = self.learner, self.objective, self.action_repeat
            agent = sac_agent(self._seen, self.actions, *settings)
            return Agent(agent.recognition, agent.decision, prefilter=prefilters)
        encoder = build_encoder(network, self.shape, self.categories)
        last = normalisation(self.objective, network.width, self.action_repeat)
        if not isinstance(last, nn.Identity):
            encoder.append(last)
        scaler = build_scaler(network, self.shape, self.categories)
        decision = build_decision(network.width, network.head, self.actions)
        if isinstance(self.actions, spaces.Discrete):
            decision.random_actions = self.random_actions
        agent = Agent(Recognition(encoder, prefilters, scaler), decision)
        agent._critic = Critic(network.width, network.head)
        return agent

    def build_isolated(self, objective: str) -> Agent:
        assert isinstance(self.learner, SAC)
        encoder = isolated_encoder(self._seen, self.learner, objective, self.action_repeat)
        return Agent(encoder, prefilter=[*map(private_copy, self.prefilters)])

    @property
    def _seen(self) -> spaces.Box:
        return spaces.Box(-np.inf, np.inf, self.shape)


@dataclass(frozen=True)
class Subject:
    """The agent under study: a user's own, or a blueprint and the record of its training."""

    source: Agent | Blueprint
    masking: float = 0.0
    """p of equation 7, which applies after training."""
    isolated: str | None = None
    """Study this isolated encoder of the blueprint instead of its agent."""

    def frozen(self, trained: Record | None, device: str = "cpu") -> Agent:
        """A private copy with ρ frozen."""
        if isinstance(self.source, Agent):
            agent = private_copy(self.source)
        else:
            source, isolated = self.source, self.isolated
            agent = source.build() if isolated is None else source.build_isolated(isolated)
            if trained is not None:
                agent.load_state_dict(
                    trained.group(f"isolated {isolated}" if isolated else "agent")
                )
        if self.masking:
            agent.recognition.scaler = nn.Sequential(agent.recognition.scaler, Mask(self.masking))
        agent.recognition.freeze()
        return agent.to(device).eval()
