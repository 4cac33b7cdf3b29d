"""The heads that retraining starts from."""

from dataclasses import dataclass

from regret._agent import Agent, Decision
from regret._base.modules import private_copy
from regret._base.settings import PPO, SAC
from regret._base.types import Shape
from regret._learning.learner import Head, HeadShape
from regret._learning.learners import learner_of

__all__ = ["Head", "HeadPlan"]


@dataclass(frozen=True, kw_only=True)
class HeadPlan(HeadShape):
    """The shape of new heads, and how they learn."""

    learner: PPO | SAC
    teachers: tuple[int, Shape] | None = None
    """The width and the observation of a teacher that is not the agent itself."""

    @property
    def clean(self) -> tuple[int, Shape]:
        """Those of whoever teaches."""
        return self.teachers or (self.width, self.observation)

    def new(self, candidate: str) -> Head:
        return learner_of(self.learner).new_head(candidate, self)

    def check(self, agent: Agent) -> None:
        """Refuse an agent for which the learner can train no head."""
        learner_of(self.learner).check_heads(agent, self)

    def can_continue(self, agent: Agent) -> bool:
        """Whether the learner can train the agent's own head."""
        return agent.decision is not None and learner_of(self.learner).can_continue(agent.decision)

    def continued(self, candidate: str, agent: Agent) -> Head:
        """A copy of the agent's own head, to go on from."""
        assert agent.decision is not None
        decision = private_copy(agent.decision)
        for weight in decision.parameters():
            weight.requires_grad_(weight.is_floating_point())
        decision.random_actions = 0.0  # Equation 6 is a fault of the old head.
        return learner_of(self.learner).adopt(candidate, decision, self, agent._critic)

    def around(self, candidate: str, decision: Decision) -> Head:
        """That very head, not a copy, with a new critic and a spread if it needs them."""
        return learner_of(self.learner).adopt(candidate, decision, self, None)
