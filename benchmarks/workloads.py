"""The work that every library is given: one environment, one network, one set of PPO settings."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import gymnasium as gym
import torch
from minigrid.wrappers import ImgObsWrapper

from regret._agent import Agent, as_batch
from regret._agent.layers import Standardize
from regret._base.settings import PPO
from regret._method.planning.plan import Plan, plans
from regret._method.planning.probed import EnvCache

Advance = Callable[[], None]
"""Collects one rollout and learns from it."""


@dataclass(frozen=True)
class Workload:
    """
    Args:
        options: Those of `regret.decompose`.
        frozen: Only the policy and value heads learn.
        updates: How many are timed, after one that warms up. None means a whole training, of
            which the total counts, since its cost changes as the agent learns.
    """

    name: str
    options: dict[str, Any]
    frozen: bool
    updates: int | None

    @cached_property
    def plan(self) -> Plan:
        return plans({**self.options, "seeds": 1}, EnvCache())[0]


@dataclass(frozen=True)
class Parts:
    """A workload as a peer takes it."""

    make_env: Callable[[], gym.Env[Any, Any]]
    encoder: torch.nn.Module
    width: int
    hidden: tuple[int, ...]
    settings: PPO


def new_agent(workload: Workload, plan: Plan) -> Agent:
    """The same weights every time."""
    assert plan.blueprint is not None
    torch.manual_seed(0)
    agent: Agent = plan.blueprint.value.build().eval()
    if workload.frozen:
        agent.recognition.freeze()
    return agent


def parts(workload: Workload) -> Parts:
    plan = workload.plan
    network, settings = plan.preset.network, plan.preset.learner
    assert isinstance(settings, PPO)
    recognition = new_agent(workload, plan).recognition
    encoder = torch.nn.Sequential(recognition.scaler, recognition.encoder)
    make_env = partial(_stock_environment, workload.options["train"])
    if isinstance(recognition.scaler, Standardize):  # Unfitted, it would clip every pixel alike.
        recognition.scaler.update(_random_play(make_env, settings.batch))
    return Parts(make_env, encoder, network.width, network.head, settings)


def _random_play(make_env: Callable[[], gym.Env[Any, Any]], steps: int) -> torch.Tensor:
    with make_env() as env:
        env.action_space.seed(0)
        seen = [env.reset(seed=0)[0]]
        while len(seen) < steps:
            observation, _, *ends, _ = env.step(env.action_space.sample())
            seen.append(env.reset()[0] if any(ends) else observation)
    return as_batch(seen)


def _stock_environment(name: str) -> gym.Env[Any, Any]:
    env = gym.make(name)
    return ImgObsWrapper(env) if isinstance(env.observation_space, gym.spaces.Dict) else env


_MAZE = {"train": "regret/KeyDoorTrain-v0", "preset": "paper"}
_ATARI = {
    "train": "ALE/Pong-v5",
    "network": "encoder=nature,width=512,scaler=False,divisor=255",
    "learner": PPO(envs=8, rollout=128, epochs=4, minibatches=4, shuffle=True),
}

WORKLOADS = (
    Workload("maze-agent", _MAZE, frozen=False, updates=9),
    Workload("maze-head", _MAZE, frozen=True, updates=9),
    Workload("image-head", _ATARI, frozen=True, updates=3),
    Workload("pong-agent", {"train": "regret/PongTrain-v0"}, frozen=False, updates=None),
    Workload("vector-head", {"train": "CartPole-v1"}, frozen=True, updates=31),
)
