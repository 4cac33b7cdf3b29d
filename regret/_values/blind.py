"""What a policy's actions earn with no observations, which shows a task learned by heart."""

from collections.abc import Sequence

import numpy as np
import torch

from regret._agent import Agent
from regret._base.estimates import Returns
from regret._base.types import Array
from regret._environments.stepping import Stepper
from regret._environments.task import Task
from regret._values.evaluation import action_noise, draw_actions
from regret._values.rollouts import Rollouts

_RECORDED, _REPLAYED = 3, 16


@torch.no_grad()
def blind_returns(agent: Agent, task: Task, seeds: Sequence[int]) -> Returns:
    """The best of its first few episodes, replayed from the reset seeds of the next ones."""
    recorded = min(_RECORDED, len(seeds) // 2)
    with task.open(1, agent.recognition.wrap) as (env,):
        episodes = (_recorded(agent, task, env, seed) for seed in seeds[:recorded])
        _, actions = max(episodes, key=lambda episode: episode[0])
        others = seeds[recorded : recorded + _REPLAYED]
        return np.array([_replayed(actions, task, env, seed) for seed in others])


def _recorded(agent: Agent, task: Task, env: Stepper, seed: int) -> tuple[float, list[Array]]:
    assert agent.decision is not None
    rollouts, noise = Rollouts([env], [seed], agent.recognition, task.device), [action_noise(seed)]
    total, actions = 0.0, list[Array]()
    while True:
        step = rollouts.step(drawn := draw_actions(agent.decision, rollouts, noise, task))
        total += task.discount ** len(actions) * step.rewards[0]
        actions.append(drawn[0])
        if step.ended:
            return total, actions


def _replayed(actions: list[Array], task: Task, env: Stepper, seed: int) -> float:
    """The list starts again where it runs out. A forbidden action gives way to a random one."""
    env.reset(seed)
    total, noise, ended = 0.0, action_noise(seed), False
    while not ended:
        action = actions[env.steps % len(actions)]
        if env.mask is not None and env.actions.as_vectors(action[None])[0][~env.mask].any():
            action = env.actions.random(noise, env.mask)
        _, reward, *ends = env.step(action)
        total += task.discount ** (env.steps - 1) * reward
        ended = any(ends)
    return total
