"""A workload in regret, through the trainers that `decompose` uses."""

from contextlib import ExitStack

import numpy as np
from workloads import Advance, Workload, new_agent

from regret._learning.heads import Head
from regret._learning.train import agent_trainer, head_trainer
from regret._values.judge import Judge


def prepare(workload: Workload, stack: ExitStack) -> Advance:
    plan, rng = workload.plan, np.random.default_rng(0)
    agent, preset = new_agent(workload, plan), plan.preset
    arena = plan.train.arena(0, preset.episodes, greedy=False, device="cpu").value
    judge = stack.enter_context(Judge(arena, agent.recognition))
    if workload.frozen:
        head: Head = plan.heads.continued("paper", agent)
        return head_trainer(head, preset.learner, judge, preset.head_steps, rng).advance
    assert plan.blueprint is not None
    return agent_trainer(agent, plan.blueprint.value, judge, preset.steps, rng).advance
