"""A workload in regret, with its own PPO update."""

from contextlib import ExitStack
from functools import partial

from workloads import Advance, Workload, new_agent

from regret._learning.learners import learner_of
from regret._values.judge import Judge


def prepare(workload: Workload, stack: ExitStack, head_steps: int | None = None) -> Advance:
    plan = workload.plan
    agent, preset = new_agent(workload, plan), plan.preset
    arena = plan.train.arena(0, preset.episodes, greedy=False, device="cpu").value
    judge = stack.enter_context(Judge(arena, agent.recognition))
    learner = learner_of(preset.learner)
    if workload.frozen:
        trainer = learner.head_trainer(plan.heads.continued("paper", agent), judge)
        return partial(trainer.advance, head_steps or preset.head_steps)
    assert plan.blueprint is not None
    trainer, _ = learner.agent_trainer(agent, plan.blueprint.value, judge)
    return partial(trainer.advance, preset.steps)
