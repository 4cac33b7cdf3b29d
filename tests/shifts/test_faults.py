"""Shifts whose half at fault is known, on a frozen lake that does not slip."""

import gymnasium as gym
import pytest
import torch
from torch import nn

import regret

WAY = [1, 2, 1, 0, 1, 0, 1, 0, 2, 1, 1, 0, 0, 2, 2, 0]


def lake():
    return gym.wrappers.FlattenObservation(gym.make("FrozenLake-v1", is_slippery=False))


def summary(shift, **options):
    head = nn.Linear(16, 4, bias=False)
    head.weight.data = 50 * torch.eye(4)[WAY].T
    agent = regret.Agent(nn.Identity(), head)
    short = {"seeds": 1, "workers": 1, "head_steps": 64, "learner": "ppo:envs=2,rollout=8"}
    result = regret.decompose(lake, test_shift=shift, agent=agent, worst=0, **short, **options)
    return result.to_dict()["seeds"][0]


def test_a_rewired_action_is_the_head_s_fault():
    found = summary("rewire:severity=1")
    assert (found["GR_rec"], found["GR_dec"]) == pytest.approx((0, 1), abs=1e-6)


def test_a_blinded_observation_is_the_encoder_s_fault():
    found = summary(f"mask:indices={list(range(16))}", optimal=1)
    assert found["GR_rec"] > 0.8  # A blind walk reaches the goal one time in six.
