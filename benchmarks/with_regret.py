"""A workload in regret, with its own PPO update."""

from contextlib import ExitStack
from functools import partial

from workloads import Advance, Workload, new_agent

from regret._learning.learners import learner_of
from regret._values.evaluator import Evaluator


def prepare(workload: Workload, stack: ExitStack, head_steps: int | None = None) -> Advance:
    plan = workload.plan
    agent, preset = new_agent(workload, plan), plan.preset
    evaluation = plan.train.evaluation(0, preset.episodes, greedy=False, device="cpu").value
    evaluator = stack.enter_context(Evaluator(evaluation, agent.recognition))
    learner = learner_of(preset.learner)
    if workload.frozen:
        trainer = learner.head_trainer(plan.heads.continued("paper", agent), evaluator)
        return partial(trainer.advance, head_steps or preset.head_steps)
    assert plan.blueprint is not None
    trainer, _ = learner.agent_trainer(agent, plan.blueprint.value, evaluator)
    return partial(trainer.advance, preset.steps)
