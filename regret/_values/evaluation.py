"""Values by rollouts (equation 1)."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.random import Generator

from regret._agent import Agent, Decision
from regret._agent.chain import numpy_forward
from regret._base.errors import RunError
from regret._base.estimates import Returns
from regret._base.types import Array
from regret._environments.stepping import Stepper
from regret._environments.task import Task
from regret._spaces.actions import NonFinite
from regret._values.rollouts import Rollouts


@torch.no_grad()
def episode_returns(
    agent: Agent, task: Task, envs: Sequence[Stepper], seeds: Sequence[int], cut_at: int = 0
) -> Returns:
    """The return of one whole episode for each reset seed.

    Every episode is fixed in advance and has its own stream of action noise, so the result does
    not depend on the number of environments, and short episodes are not favoured.

    Args:
        cut_at: End each after this many steps, which is only fit for ranking.
    """
    assert agent.decision is not None
    returns, count = np.zeros(len(seeds)), min(len(envs), len(seeds))
    episodes, waiting = np.arange(count), iter(range(count, len(seeds)))
    rollouts = Rollouts(envs[:count], seeds[:count], agent.recognition, task.device)
    noise = [action_noise(seed) for seed in seeds[:count]]
    with numpy_forward(agent):
        while noise:
            step = rollouts.step(draw_actions(agent.decision, rollouts, noise, task))
            weights = 1 if task.discount == 1 else task.discount ** (rollouts.steps - 1)
            returns[episodes] += weights * step.rewards
            finished, ended = set(), step.ended
            if cut_at:
                ended = sorted({*ended, *np.flatnonzero(rollouts.steps >= cut_at).tolist()})
            for slot in ended:
                if (following := next(waiting, None)) is None:
                    finished.add(slot)
                else:
                    episodes[slot], noise[slot] = following, action_noise(seeds[following])
                    rollouts.reset(slot, seeds[following])
            if finished:
                live = [slot for slot in range(len(episodes)) if slot not in finished]
                episodes, noise = episodes[live], [noise[slot] for slot in live]
                rollouts.keep(live)
    return returns


def random_returns(task: Task, seeds: Sequence[int]) -> Returns:
    """The same for a policy that is uniform over the allowed actions."""
    returns = np.zeros(len(seeds))
    with task.open(1) as (env,):
        for episode, seed in enumerate(seeds):
            env.reset(seed)
            noise, ended = action_noise(seed), False
            while not ended:
                _, reward, *ends = env.step(env.actions.random(noise, env.mask))
                returns[episode] += task.discount ** (env.steps - 1) * reward
                ended = any(ends)
    return returns


def action_noise(reset_seed: int) -> Generator:
    # Gymnasium seeds the environment with reset_seed itself; this stream must differ from that.
    return np.random.default_rng([reset_seed, 1])


def draw_actions(
    decision: Decision, rollouts: Rollouts, noise: Sequence[Generator], task: Task
) -> Array:
    """An allowed action for each slot, in the task's mode; call it with gradients off."""
    features, masks = rollouts.features(), rollouts.masks()
    try:
        return rollouts.actions.choose(decision, features, noise, masks, greedy=task.greedy)
    except NonFinite as error:
        raise RunError(
            f"The agent's output was NaN in {task.source.label}, with run seed {task.seed}, "
            f"near step {rollouts.steps[error.row]} of an episode."
        ) from None
