"""Ways in which a sampled value could be silently wrong."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from exact.toys import TINY, head_with
from gymnasium import spaces
from torch import nn

import regret
from regret._agent import Decision, Recognition
from regret._agent.layers import Standardize
from regret._agent.networks import build_decision
from regret._base.progress import Progress
from regret._environments.source import resolve
from regret._environments.task import Task
from regret._learning.fit import Budget, fit
from regret._searches.sharpen import sharpen
from regret._spaces.actions import actions_of
from regret._values.evaluator import Evaluation, Evaluator


class OneStep(gym.Env):
    """Pays the action's number."""

    observation_space = spaces.Box(-100, 100, (1,))
    action_space = spaces.Discrete(3)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.ones(1, np.float32), {}

    def step(self, action):
        return np.ones(1, np.float32), float(action), True, False, {}


class Coin(OneStep):
    """Pays 1 after 5 steps, or 0 after 50."""

    def reset(self, *, seed=None, options=None):
        first = super().reset(seed=seed)
        self.heads, self.time = self.np_random.random() < 0.5, 0
        return first

    def step(self, action):
        self.time += 1
        ended = self.time == (5 if self.heads else 50)
        return np.ones(1, np.float32), float(ended and self.heads), ended, False, {}


class Alternate(Coin):
    """Ten steps that look alike. A change of action pays 1, so the best head is a random one."""

    action_space = spaces.Discrete(2)
    last = 0

    def step(self, action):
        paid, self.last, self.time = self.time and action != self.last, action, self.time + 1
        return np.ones(1, np.float32), float(paid), self.time == 10, False, {}


class Aim(OneStep):
    action_space = spaces.Box(-1, 1, (1,))

    def step(self, action):
        return np.ones(1, np.float32), -abs(float(action[0])), True, False, {}


def wavering():
    return regret.Agent(nn.Identity(), head_with(np.log([[0.4, 0.35, 0.25]])))


def evaluator_of(env, episodes=64):
    return Evaluator(
        Evaluation(Task(resolve(env)), None, episodes), Recognition(nn.Identity()).freeze()
    )


def test_short_episodes_are_not_favoured():
    alone, together = (regret.evaluate(wavering(), Coin, episodes=96, num_envs=n) for n in (1, 16))
    assert np.array_equal(alone, together)
    assert alone.mean() == pytest.approx(0.5, abs=0.12)


def test_actions_do_not_depend_on_the_number_of_environments():
    alone, together = (regret.evaluate(wavering(), OneStep, num_envs=n) for n in (1, 16))
    assert np.array_equal(alone, together)
    assert np.bincount(alone.astype(int)) / 256 == pytest.approx([0.4, 0.35, 0.25], abs=0.08)


def test_the_first_reward_counts_in_full():
    returns = regret.evaluate(wavering(), Coin, episodes=8, discount=0.5)
    assert set(returns) == {0, 0.5**4}


def test_no_two_seeds_or_purposes_share_an_episode():
    seeds = [
        seed
        for run in (0, 1)
        for purpose in ("validate", "select", "score")
        for seed in Evaluation(Task(resolve(Coin), run), None, 64).seeds(purpose)
    ]
    assert len(set(seeds)) == len(seeds) == 2 * (16 + 32 + 64)


def test_a_shifted_environment_leaves_no_trace():
    scaler = Standardize(1)
    encoder = nn.Sequential(scaler, nn.BatchNorm1d(1), nn.Dropout())
    agent = regret.Agent(encoder, head_with([[1, 0, -1]]))
    first, shifted, again = (
        regret.evaluate(agent, OneStep, episodes=32, shift=shift)
        for shift in (None, "affine:scale=1,offset=10", None)
    )
    assert np.array_equal(first, again)
    assert not np.array_equal(first, shifted)
    assert scaler.count == encoder[1].num_batches_tracked == 0


def test_retraining_leaves_batch_norm_and_dropout_frozen():
    encoder = nn.Sequential(nn.Linear(1, 3), nn.BatchNorm1d(3), nn.Dropout())
    agent = regret.Agent(encoder, head_with(np.eye(3)))
    result = regret.decompose(OneStep, agent=agent, optimal=2, episodes=8, **TINY)
    frozen, one = result.retrained_agent().recognition, torch.ones(1, 1)
    assert encoder.training
    assert frozen.digests() == agent.recognition.digests()
    assert torch.equal(frozen(one), encoder.eval()(one))


@pytest.mark.parametrize(("actions", "value"), [("greedy", 0), ("sample", 0.85)])
def test_one_action_mode_is_recorded_and_applies_to_every_term(actions, value):
    options = TINY | {"optimal": 2, "episodes": 128, "actions": actions}
    result = regret.decompose(OneStep, lambda: OneStep(), agent=wavering(), **options)
    (row,) = result.to_dict()["seeds"]
    assert result.to_dict()["settings"]["actions"] == actions
    assert row["V_train"] == row["V_test"] == pytest.approx(value, abs=0.2)
    best = regret.evaluate(result.retrained_agent(), OneStep, episodes=128, actions=actions)
    assert best.mean() == row["V_retrained"]


def test_a_head_that_peaks_and_collapses_is_kept_at_its_peak():
    decision = Decision(head_with([[50, 0, 0]]))

    class Collapsing:
        steps = 0

        def advance(self, budget):
            self.steps += 1
            decision.head.weight.data = 50 * torch.eye(3)[:, [2 if self.steps == 4 else 1]]

    with evaluator_of(OneStep) as evaluator:
        curve = fit(
            Collapsing(), decision, decision, evaluator, Budget(10), Progress(lambda *_: None)
        )
        assert (curve.values[-1], evaluator.returns(decision, "score").mean()) == (1, 2)


@pytest.mark.parametrize(
    ("env", "bias", "best"), [(OneStep, [0, 0, 1], 2), (Alternate, [0, 0.3], 4.4), (Aim, [0], 0)]
)
def test_a_new_head_is_made_less_random_only_where_that_pays(env, bias, best):
    decision = build_decision(1, (), actions_of(env.action_space))
    last = decision.head[0]
    last.weight.data, last.bias.data = 0 * last.weight.data, torch.tensor(bias).float()
    with evaluator_of(env) as evaluator:
        sharpen(decision, evaluator)
        assert evaluator.returns(decision, "score").mean() == pytest.approx(best, rel=0.2, abs=0.01)


def test_a_head_that_returns_nan_midway_is_an_error_and_not_a_value():
    calls = iter(range(10**6))
    agent = regret.Agent(
        nn.Identity(), lambda z: z.repeat(1, 3) * (1 if next(calls) < 9 else np.nan)
    )
    with pytest.raises(regret.RunError, match=r"NaN in Coin, with run seed 0, near step"):
        regret.evaluate(agent, Coin)
