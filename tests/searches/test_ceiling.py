"""Where no step can pay more than is declared, a head that earns it all ends the work."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn

import regret
from regret._base.seeding import episode_seeds
from regret._environments.traits import traits_of
from regret._values.evaluator import Evaluation

POLE = {"train_arg": {"max_episode_steps": 60}, "test_arg": {"max_episode_steps": 60}}
BRIEF = {"seeds": 1, "workers": 1, "steps": 2048, "head_steps": 2048, "episodes": 16}


def balancer():
    head = nn.Linear(4, 2, bias=False)
    head.weight.data = torch.tensor([[0.0, 0, 0, 0], [5, 20, 300, 60]])
    return regret.Agent(nn.Identity(), head)


@pytest.mark.parametrize(("discount", "best"), [(1, 60), (0.9, 10 * (1 - 0.9**60))])
def test_a_head_at_the_ceiling_is_the_reference(discount, best):
    options = POLE | BRIEF | {"test_shift": "rewire", "discount": discount}
    result = regret.decompose("CartPole-v1", agent=balancer(), **options)
    assert result.to_dict()["reference"]["value"] == pytest.approx(best)
    assert result.summary["GR_rec"]["mean"] == 0
    assert result.verdict == "over-specific"


def test_a_named_environment_and_a_factory_of_the_same_task_have_a_drop():
    def reversed_buttons():
        env = gym.make("CartPole-v1", max_episode_steps=60)
        return gym.wrappers.TransformAction(env, lambda action: 1 - action, env.action_space)

    options = BRIEF | {"train_arg": POLE["train_arg"], "search": "relabel"}
    result = regret.decompose("CartPole-v1", reversed_buttons, agent=balancer(), **options)
    assert result.summary["drop_head"]["mean"] == result.summary["drop"]["mean"] > 1


def test_below_the_ceiling_references_are_trained():
    blind = regret.Agent(lambda observations: 0 * observations, balancer().decision)
    options = POLE | BRIEF | {"steps": 16_000, "search": "paper", "control": "none"}
    result = regret.decompose("CartPole-v1", test_shift="noise:std=0.001", agent=blind, **options)
    assert result.to_dict()["reference"]["value"] > 1.5 * result.summary["V_retrained"]["mean"]
    assert result.summary["GR_rec"]["mean"] > 0.5


def declaring(most):
    env = gym.make("CartPole-v1")
    env.unwrapped.regret_traits = regret.Traits(max_reward=most)
    return env


def test_a_wrapper_that_may_change_rewards_voids_the_bound():
    assert traits_of(declaring(1)).max_reward == 1
    assert traits_of(gym.wrappers.TransformReward(declaring(1), abs)).max_reward is None


def test_a_bound_that_is_exceeded_is_refused():
    with pytest.raises(regret.InputError, match=r"paid 1 in one step.*max_reward of 0\.5"):
        regret.decompose(lambda: declaring(0.5), agent=balancer(), **BRIEF)


def test_an_observation_wrapper_that_pays_a_bonus_voids_it_too():
    class Shaped(gym.ObservationWrapper):
        def step(self, action):
            observation, reward, *rest = self.env.step(action)
            return observation, reward + 1, *rest

    assert traits_of(Shaped(declaring(1))).max_reward is None


def test_rows_share_their_reference_though_one_reached_the_ceiling():
    blind = regret.Agent(lambda observations: 0 * observations, balancer().decision)
    options = POLE | BRIEF | {"test_shift": "noise:std=0.001", "search": "paper"}
    rows = regret.Study("CartPole-v1", agents=[balancer(), blind], **options).run()
    assert [row.to_dict()["reference"]["value"] for row in rows] == [60, 60]


def test_references_that_one_seed_spared_leave_a_scale_when_seeds_are_pooled(monkeypatch):
    seeds = Evaluation.seeds
    # Pooling meets only episodes that the agent loses.
    noisy = {"env_arg": POLE["test_arg"], "shift": "noise:std=0.18"}
    returns = regret.evaluate(balancer(), "CartPole-v1", episodes=400, **noisy)
    lost = np.array(episode_seeds(0, 400, "score"))[returns < 50].tolist()
    monkeypatch.setattr(
        Evaluation, "seeds", lambda s, use: lost if use == "pool" else seeds(s, use)
    )
    options = POLE | BRIEF | {"seeds": 2, "head_steps": 1, "search": "paper"}
    result = regret.decompose("CartPole-v1", test_shift=noisy["shift"], agent=balancer(), **options)
    assert result.to_dict()["reference"]["value"] > 55
