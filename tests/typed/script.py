"""A user's script, which `make lint` checks and nothing runs.

Each `ignore` marks a mistake. Strict mypy fails on one that it does not find.
"""

from functools import partial
from pathlib import Path
from typing import assert_type

import gymnasium as gym
import numpy as np
from torch import nn

import regret
from regret import Result, Results

encoder, head, make = nn.Linear(4, 8), nn.Linear(8, 2), partial(gym.make, "CartPole-v1")
agent = regret.Agent(encoder, head)

result = regret.decompose("CartPole-v1", make, agent=agent, optimal=500, head_steps="8k")
assert_type(result, Result)
assert_type(regret.decompose(make, seeds=np.arange(3), steps=3.2e6, out=Path("a")), Result)
assert_type(regret.decompose(make, train_arg={"size": 2}, test_shift=["noise", "mask"]), Result)
assert_type(regret.decompose(make, learner=regret.PPO(envs=2), network={"width": 8}), Result)
assert_type(regret.decompose(make, agent="ppo.zip", cut="fc"), Result)
assert_type(regret.decompose(make, agent="ppo.zip", cut="all"), Results)
assert_type(regret.decompose(make, isolated=["dbc", "mico"]), Result | Results)
assert_type(regret.recognition_regret(encoder, make, optimal=1.0, shift="noise"), Result)
assert_type(regret.recognition_regret("hf:facebook/dinov2-small", make), Result)
assert_type(regret.recognition_regret([encoder, "a.onnx"], make), Results)
assert_type(regret.recognition_regret({"plain": encoder}, make), Results)
assert_type(regret.decompose(agent="zoo/ppo/CartPole-v1_1", test_shift="noise"), Result)
regret.evaluate(agent, make, episodes=256, num_envs=16, seed=0, actions="greedy").mean()
regret.denoising_factor(agent, make, shift="gaussian-dimensions", test_shift="noise")
regret.load_agent("ppo.py:Agent", weights=Path("agent.pt"), env="CartPole-v1")
study = regret.Study(make, {"noisy": {"test_shift": "noise"}}, prefilters=["Identity"], seeds=3)
assert_type(study.run(out="runs/mine", workers=2)[0], Result)
regret.exhibits.Table(["Agent", "GR"], [["Blind", 0.5]])

regret.decompose(make, sedes=3)  # type: ignore[call-overload]
regret.decompose(make, workers="many")  # type: ignore[call-overload]
regret.recognition_regret(encoder, make, train=make)  # type: ignore[call-overload]
regret.evaluate(agent, make, action="greedy")  # type: ignore[call-arg]
regret.denoising_factor(agent, make, shifts="noise")  # type: ignore[call-arg]
regret.load_agent("ppo.zip", weight="agent.pt")  # type: ignore[call-arg]
regret.Study(make, head_step=1)  # type: ignore[call-arg]
study.run(worker=2)  # type: ignore[call-arg]
regret.decomposed(make)  # type: ignore[attr-defined]
print(result.verdikt)  # type: ignore[attr-defined]
