"""A workload in stock Stable-Baselines3, with the encoder shared by policy and value."""

from contextlib import ExitStack
from typing import Any

from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv
from torch import Tensor
from workloads import Advance, Workload, parts


def prepare(workload: Workload, stack: ExitStack) -> Advance:
    given = parts(workload)
    settings = given.settings

    class Extractor(BaseFeaturesExtractor):
        def __init__(self, space: Any) -> None:
            super().__init__(space, given.width)
            self.encoder = given.encoder

        def forward(self, observations: Tensor) -> Any:
            if observations.shape[1:] != envs.observation_space.shape:  # SB3 moved the channels.
                observations = observations.movedim(1, -1)
            return self.encoder(observations)

    envs = DummyVecEnv([given.make_env] * settings.envs)
    stack.callback(envs.close)
    model = PPO(
        "MlpPolicy",
        envs,
        learning_rate=settings.learning_rate,
        n_steps=settings.rollout,
        batch_size=settings.batch // settings.minibatches,
        n_epochs=settings.epochs,
        gamma=settings.discount,
        gae_lambda=settings.gae_lambda,
        clip_range=settings.clip,
        ent_coef=settings.entropy_scale,
        vf_coef=settings.value_scale,
        max_grad_norm=settings.max_grad_norm,
        policy_kwargs={
            "features_extractor_class": Extractor,
            "net_arch": list(given.hidden),
            "normalize_images": False,
            "ortho_init": False,
            "optimizer_kwargs": {"fused": True},
        },
        seed=0,
        device="cpu",
    )
    model.set_logger(Logger(None, []))

    def advance() -> None:
        model.learn(settings.batch, reset_num_timesteps=False)

    return advance
