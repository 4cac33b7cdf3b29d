"""What every way of learning offers, and what it is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from torch import nn

from regret._agent import Agent, Decision
from regret._agent.layers import Standardize
from regret._agent.networks import Critic
from regret._agent.pictures import Picture
from regret._base.settings import PPO, SAC, Network
from regret._base.types import Shape
from regret._learning.trainer import Trainer
from regret._spaces.actions import Actions
from regret._values.evaluator import Evaluator
from regret.objectives import Objective


@dataclass(frozen=True, kw_only=True)
class Design:
    """A whole agent that is yet to be built."""

    prefilters: tuple[nn.Module, ...] = ()
    shape: Shape
    """Of one observation after the prefilters."""
    categories: range | None = None
    """The values of a `Discrete` observation."""
    pictures: tuple[Picture, ...] = ()
    """Those among the entries of a `Dict` observation."""
    actions: Actions
    network: Network
    objective: Objective = field(default_factory=Objective)
    action_repeat: int = 1
    random_actions: float = 0.0
    """p of equation 6."""
    isolated: tuple[str, ...] = ()
    """The objectives of encoders that train beside a SAC agent without affecting it."""


@dataclass(frozen=True, kw_only=True)
class HeadShape:
    width: int
    """The number of features."""
    hidden: tuple[int, ...]
    actions: Actions
    observation: Shape = ()


@dataclass(frozen=True)
class Head:
    candidate: str
    """Seeds its training."""
    decision: Decision
    critic: Critic | None = None
    """For PPO; the off-policy trainers make their own."""
    scalers: Sequence[Standardize] = ()
    """Those that are still to learn the features' statistics."""

    @property
    def modules(self) -> nn.Module:
        """All that training changes."""
        return self.decision if self.critic is None else nn.ModuleList([self.decision, self.critic])

    def to(self, device: str) -> "Head":
        self.modules.to(device)
        return self


class Learner(Protocol):
    """Made from its settings, by `learner_of`."""

    name: ClassVar[str]
    """Given to --learner and stored with agents, so it never changes."""
    title: ClassVar[str]
    settings_type: ClassVar[type[PPO | SAC]]

    def __init__(self, settings: PPO | SAC) -> None: ...

    def check_design(self, design: Design) -> None:
        """Raise InputError unless it can train such an agent."""

    def build(self, design: Design) -> Agent:
        """With new weights from torch's global generator, and without the prefilters."""

    def agent_trainer(
        self, agent: Agent, design: Design, evaluator: Evaluator
    ) -> tuple[Trainer, dict[str, Agent]]:
        """Also the isolated encoders that it trains."""

    def check_heads(self, agent: Agent, shape: HeadShape) -> None:
        """Raise InputError unless it can train a head on this agent's encoder."""

    def new_head(self, candidate: str, shape: HeadShape) -> Head: ...

    def can_continue(self, decision: Decision) -> bool: ...

    def adopt(
        self, candidate: str, decision: Decision, shape: HeadShape, critic: nn.Module | None
    ) -> Head:
        """That very head, with whatever else it needs to go on learning."""

    def head_trainer(self, head: Head, evaluator: Evaluator) -> Trainer:
        """On the evaluator's frozen ρ, in environments that close with the evaluator."""
