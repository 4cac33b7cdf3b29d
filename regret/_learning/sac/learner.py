"""SAC as a learner."""

import math
from typing import ClassVar

from torch import nn

from regret._agent import Agent, Decision
from regret._base.errors import InputError
from regret._base.limits import check_memory, check_parameters
from regret._base.seeding import derive
from regret._base.settings import PPO, SAC
from regret._base.types import Shape
from regret._learning.learner import Design, Head, HeadShape
from regret._learning.sac.agents import sac_agent, sac_head
from regret._learning.sac.isolated import isolated_objective
from regret._learning.sac.networks import Actor, convolved_width, is_picture
from regret._learning.sac.trainer import SACTrainer
from regret._spaces.actions import Actions
from regret._values.evaluator import Evaluator
from regret.objectives import Objective


class SoftActorCritic:
    name: ClassVar[str] = "sac"
    title: ClassVar[str] = "SAC"
    settings_type: ClassVar[type[PPO | SAC]] = SAC

    def __init__(self, settings: PPO | SAC) -> None:
        assert isinstance(settings, SAC)
        self.settings = settings

    def check_design(self, design: Design) -> None:
        _check_actions(design.actions)
        if not design.shape:
            raise InputError(
                "SAC needs Box observations with at least one axis. Use --learner ppo, or convert "
                "them with gymnasium.wrappers.FlattenObservation."
            )
        for name in design.isolated:
            isolated_objective(name)
        features, size = self.settings.features, math.prod(design.shape)
        if is_picture(design.shape):
            weights = 2 * convolved_width(design.shape, self.settings) * features
        else:
            hidden = self.settings.encoder_hidden
            weights = (size + hidden + features) * hidden
        self._check_size(
            weights + 4 * features * self.settings.model_hidden, features, design.shape
        )

    def build(self, design: Design) -> Agent:
        how = self.settings, design.objective, design.action_repeat
        return sac_agent(design.shape, design.actions, *how)

    def agent_trainer(
        self, agent: Agent, design: Design, evaluator: Evaluator
    ) -> tuple[SACTrainer, dict[str, Agent]]:
        trainer = self._trainer(agent, evaluator, "agent", design)
        return trainer, {name: Agent(encoder) for name, encoder in trainer.isolated.items()}

    def check_heads(self, agent: Agent, shape: HeadShape) -> None:
        _check_actions(shape.actions)
        self._check_size(0, shape.width, (shape.width,))
        if agent.recognition.recurrent:
            raise InputError("SAC cannot train a head on a recurrent encoder. Use --learner ppo.")

    def new_head(self, candidate: str, shape: HeadShape) -> Head:
        return Head(candidate, sac_head(shape.width, shape.actions, self.settings))

    def can_continue(self, decision: Decision) -> bool:
        return isinstance(decision.head, Actor)

    def adopt(
        self, candidate: str, decision: Decision, shape: HeadShape, critic: nn.Module | None
    ) -> Head:
        return Head(candidate, decision)

    def head_trainer(self, head: Head, evaluator: Evaluator) -> SACTrainer:
        return self._trainer(Agent(evaluator.recognition, head.decision), evaluator, head.candidate)

    def _check_size(self, before_heads: int, features: int, shape: Shape) -> None:
        hidden, batch = self.settings.hidden or 0, self.settings.batch
        check_parameters(
            before_heads + 3 * (features + hidden) * hidden,
            f"SAC's networks for inputs of shape {shape}",
            "Shrink the observations with a wrapper, or lower the sizes in --learner sac:...",
        )
        what = f"A batch of {batch:,} transitions with inputs of shape {shape}"
        check_memory(8 * batch * max(math.prod(shape), hidden), what, "Lower --learner sac:batch=.")

    def _trainer(
        self, agent: Agent, evaluator: Evaluator, stream: str, design: Design | None = None
    ) -> SACTrainer:
        task = evaluator.evaluation.task
        return SACTrainer(
            agent,
            evaluator.enter_context(task.open(self.settings.envs, agent.recognition.wrap)),
            self.settings,
            design.objective if design else Objective(),
            seed=derive(task.seed, stream),
            device=task.device,
            action_repeat=design.action_repeat if design else 1,
            isolated={name: name for name in design.isolated} if design else None,
        )


def _check_actions(actions: Actions) -> None:
    if actions.bounds is None:
        raise InputError(
            f"SAC needs Box actions with finite bounds, but the environment acts in "
            f"{actions.space}. Use --learner ppo, which takes the same --recognition methods."
        )
