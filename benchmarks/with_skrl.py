"""A workload in stock skrl, with one model for policy and value that encodes each batch once."""

import itertools
from contextlib import ExitStack
from typing import Any

import gymnasium as gym
import torch
from skrl.agents.torch.ppo import PPO
from skrl.envs.wrappers.torch import wrap_env
from skrl.memories.torch import RandomMemory
from skrl.models.torch import CategoricalMixin, DeterministicMixin, Model
from skrl.resources.preprocessors.torch import RunningStandardScaler
from torch import Tensor
from workloads import Advance, Parts, Workload, parts

from regret._agent.networks import Critic, build_decision
from regret._spaces.actions import actions_of


class Shared(CategoricalMixin, DeterministicMixin, Model):
    def __init__(self, env: Any, given: Parts) -> None:
        spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
        Model.__init__(self, **spaces, device="cpu")
        CategoricalMixin.__init__(self, role="policy")
        DeterministicMixin.__init__(self, role="value")
        self.encoder = given.encoder
        self.policy = build_decision(given.width, given.hidden, actions_of(env.action_space)).head
        self.value = Critic(given.width, given.hidden).layers
        self.features: Tensor | None = None

    def act(self, inputs: dict[str, Any], *, role: str = "") -> Any:
        mixin = CategoricalMixin if role == "policy" else DeterministicMixin
        return mixin.act(self, inputs, role=role)

    def compute(self, inputs: dict[str, Any], role: str = "") -> Any:
        features, self.features = self.features, None
        if role == "policy" or features is None:
            features = self.encoder(inputs["observations"].view(-1, *self.observation_space.shape))
        if role == "value":
            return self.value(features), {}
        self.features = features
        return self.policy(features), {}


def prepare(workload: Workload, stack: ExitStack) -> Advance:
    given = parts(workload)
    settings = given.settings
    makers, mode = [given.make_env] * settings.envs, gym.vector.AutoresetMode.SAME_STEP
    env = wrap_env(gym.vector.SyncVectorEnv(makers, autoreset_mode=mode), verbose=False)
    stack.callback(env.close)
    model = Shared(env, given)
    agent = PPO(
        models={"policy": model, "value": model},
        memory=RandomMemory(memory_size=settings.rollout, num_envs=settings.envs, device="cpu"),
        observation_space=env.observation_space,
        action_space=env.action_space,
        device="cpu",
        cfg={
            "rollouts": settings.rollout,
            "learning_epochs": settings.epochs,
            "mini_batches": settings.minibatches,
            "learning_rate": settings.learning_rate,
            "discount_factor": settings.discount,
            "gae_lambda": settings.gae_lambda,
            "ratio_clip": settings.clip,
            "value_clip": 0,
            "entropy_loss_scale": settings.entropy_scale,
            "value_loss_scale": settings.value_scale,
            "grad_norm_clip": settings.max_grad_norm,
            "value_preprocessor": RunningStandardScaler,
            "value_preprocessor_kwargs": {"size": 1, "device": "cpu"},
            "experiment": {"write_interval": 0, "checkpoint_interval": 0},
        },
    )
    agent.init()
    agent.enable_training_mode(True)
    observations, clock = env.reset()[0], itertools.count()

    def advance() -> None:
        """The loop of skrl's sequential trainer."""
        nonlocal observations
        for step in itertools.islice(clock, settings.rollout):
            when = {"timestep": step, "timesteps": 10**9}
            with torch.no_grad():
                actions = agent.act(observations, None, **when)[0]
                reached, rewards, terminated, truncated, infos = env.step(actions)
                agent.record_transition(
                    observations=observations,
                    states=None,
                    actions=actions,
                    rewards=rewards,
                    next_observations=reached,
                    next_states=None,
                    terminated=terminated,
                    truncated=truncated,
                    infos=infos,
                    **when,
                )
            agent.post_interaction(**when)
            observations = reached

    return advance
