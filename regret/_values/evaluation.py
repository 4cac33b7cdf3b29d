"""Values by rollouts (equation 1)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from numpy.typing import NDArray
from torch import Tensor

from regret._agent import Agent, Decision, as_batch
from regret._base.errors import RunError
from regret._environments.probe import random_action
from regret._environments.stepping import Stepper
from regret._environments.task import Task

Generators = Sequence[np.random.Generator]


@torch.no_grad()
def episode_returns(
    agent: Agent, task: Task, envs: Sequence[Stepper], seeds: Sequence[int]
) -> NDArray[np.float64]:
    """The return of one whole episode for each reset seed.

    Every episode is fixed in advance and has its own stream of action noise, so the result does
    not depend on the number of environments, and short episodes are not favoured.
    """
    assert agent.decision is not None
    recognition, space = agent.recognition, envs[0].env.action_space
    returns = np.zeros(len(seeds))
    episodes = list(range(min(len(envs), len(seeds))))
    envs, waiting = list(envs[: len(episodes)]), iter(range(len(episodes), len(seeds)))
    observations = [env.reset(seeds[episode]) for env, episode in zip(envs, episodes, strict=True)]
    noise = [_action_noise(seeds[episode]) for episode in episodes]
    state = recognition.initial_state(len(envs))
    while envs:
        features, state = recognition.step(as_batch(observations, task.device), state)
        actions = _choose(agent.decision, features, space, noise, greedy=task.greedy)
        if actions is None:
            raise RunError(
                f"The agent's output was NaN in {task.source.label}, with run seed {task.seed}, "
                f"near step {envs[0].steps} of an episode."
            )
        finished = set()
        for slot, env in enumerate(envs):
            observations[slot], reward, terminated, truncated = env.step(actions[slot])
            returns[episodes[slot]] += task.discount ** (env.steps - 1) * reward
            if not (terminated or truncated):
                continue
            if (episode := next(waiting, None)) is None:
                finished.add(slot)
                continue
            episodes[slot], noise[slot] = episode, _action_noise(seeds[episode])
            observations[slot] = env.reset(seeds[episode])
            if recognition.recurrent:
                state = state.clone()
                state[slot] = recognition.initial_state(1)[0]
        if finished:
            live = [slot for slot in range(len(envs)) if slot not in finished]
            envs, episodes = [envs[i] for i in live], [episodes[i] for i in live]
            observations, noise = [observations[i] for i in live], [noise[i] for i in live]
            state = state[live]
    return returns


def random_returns(task: Task, seeds: Sequence[int]) -> NDArray[np.float64]:
    """The same for a uniformly random policy."""
    returns = np.zeros(len(seeds))
    with task.open(1) as (env,):
        for episode, seed in enumerate(seeds):
            env.reset(seed)
            noise, ended = _action_noise(seed), False
            while not ended:
                _, reward, *ends = env.step(random_action(env.env.action_space, noise))
                returns[episode] += task.discount ** (env.steps - 1) * reward
                ended = any(ends)
    return returns


def _action_noise(reset_seed: int) -> np.random.Generator:
    # Gymnasium seeds the environment with reset_seed itself; this stream must differ from that.
    return np.random.default_rng([reset_seed, 1])


def _choose(
    decision: Decision, features: Tensor, space: Any, noise: Generators, *, greedy: bool
) -> NDArray[Any] | None:
    """An action for each row, or None if the head's output is not finite."""
    if isinstance(space, spaces.Discrete):
        cumulative = decision.probabilities(features, greedy=greedy).numpy().cumsum(-1)
        draws = np.array([[rng.random()] for rng in noise]) * cumulative[:, -1:]
        return (cumulative <= draws).sum(-1) if np.isfinite(cumulative).all() else None
    if greedy:
        actions = decision(features)
    else:
        normal = [rng.standard_normal(space.low.size) for rng in noise]
        actions = decision.sample(features, as_batch(normal, features.device))
    return actions.cpu().numpy() if actions.isfinite().all() else None
