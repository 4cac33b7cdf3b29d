"""An agent that is yet to be trained here, and how to bring it back from its weights."""

from dataclasses import dataclass

from torch import nn

from regret._agent import Agent
from regret._agent.layers import Mask
from regret._base.modules import private_copy
from regret._base.record import Record
from regret._base.settings import PPO, SAC
from regret._learning.learner import Design
from regret._learning.learners import learner_of
from regret._learning.sac.agents import isolated_encoder


@dataclass(frozen=True, kw_only=True)
class Blueprint(Design):
    learner: PPO | SAC

    def check(self) -> None:
        """Refuse what the learner cannot train."""
        learner_of(self.learner).check_design(self)

    def build(self) -> Agent:
        """With new weights, from torch's global generator."""
        agent = learner_of(self.learner).build(self)
        agent.recognition.prefilters.extend(map(private_copy, self.prefilters))
        return agent

    def build_isolated(self, objective: str) -> Agent:
        assert isinstance(self.learner, SAC)
        encoder = isolated_encoder(self.shape, self.learner, objective, self.action_repeat)
        return Agent(encoder, prefilter=[*map(private_copy, self.prefilters)])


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
            # So that it meets the same task wherever the user takes it.
            vars(agent.recognition.encoder)["trained_with_repeat"] = source.action_repeat
            if trained is not None:
                agent.load_state_dict(
                    trained.group(f"isolated {isolated}" if isolated else "agent")
                )
        if self.masking:
            agent.recognition.scaler = nn.Sequential(agent.recognition.scaler, Mask(self.masking))
        agent.recognition.freeze()
        return agent.to(device).eval()
