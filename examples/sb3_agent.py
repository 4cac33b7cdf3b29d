"""A Stable-Baselines3 agent meets negated observations. Needs the extra `sb3`."""

import torch
from stable_baselines3 import PPO

import regret

torch.set_num_threads(1)  # More threads only slow a network this small.

# Or the path of a zip, or of an RL Zoo folder.
model = PPO("MlpPolicy", "CartPole-v1", n_steps=512, learning_rate=1e-3, seed=0).learn(3_000)

result = regret.decompose(
    "CartPole-v1",
    agent=model,
    train_arg={"max_episode_steps": 100},
    test_shift="affine:scale=-1",
    optimal=100,
    seeds=2,
    head_steps="8k",
    episodes=16,
    actions="greedy",
)
print(result)
