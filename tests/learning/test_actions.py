"""What every kind of action must do, and how masks are read and obeyed."""

import json
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from gymnasium.envs.toy_text import TaxiEnv
from learning.toys import SPACES, Match, evaluation_of
from torch import nn

import regret
from regret._agent import Decision, as_batch
from regret._agent.networks import initial_log_std
from regret._environments.stepping import Stepper
from regret._spaces.actions import KINDS, NonFinite, actions_from, actions_of
from regret._values.evaluation import random_returns

EXAMPLES = [space for space, *_ in SPACES.values()]
EXAMPLES += [spaces.MultiDiscrete([[2, 3], [2, 2]]), spaces.MultiBinary([2, 1])]
EXAMPLES += [spaces.Box(0, np.inf, (2, 1))]
MASKED = [name for name, (*_, mask) in SPACES.items() if mask]
DRAWS = 2000


def policy(actions):
    """The same uneven policy for each of many rows of features."""
    features = torch.linspace(-0.6, 0.9, actions.outputs).expand(DRAWS, -1)
    return Decision(nn.Identity(), log_std=initial_log_std(actions)), features


def noise(count=DRAWS):
    return np.random.default_rng(0).spawn(count)


def test_every_kind_has_an_example():
    assert {type(actions_of(space)) for space in EXAMPLES} == set(KINDS)


@torch.no_grad()
@pytest.mark.parametrize("space", EXAMPLES, ids=str)
def test_a_kind_keeps_the_contract(space):
    actions, rng = actions_of(space), np.random.default_rng(0)
    decision, features = policy(actions)
    assert actions_from(json.loads(json.dumps(actions.facts()))) == actions
    assert all(space.contains(actions.for_env(actions.random(rng))) for _ in range(20))
    sampled = actions.choose(decision, features, noise(), greedy=False)
    greedy = actions.choose(decision, features[:1], noise(1), greedy=True)
    top = actions.likelihood(decision, features[:1], as_batch(greedy))[0]
    for drawn in (sampled, actions.explore(decision, features, rng)):
        assert all(space.contains(actions.for_env(action)) for action in drawn[:20])
        assert actions.as_vectors(drawn).shape == (DRAWS, actions.outputs)
        log_prob, entropy = actions.likelihood(decision, features, as_batch(drawn))
        # Only draws from the stated distribution have its entropy as their mean surprise.
        assert abs(log_prob.mean() + entropy) < 4 * log_prob.std() / DRAWS**0.5
        assert log_prob.max() <= top + 1e-6
    alone = actions.choose(decision, features[:1], noise()[7:8], greedy=False)
    np.testing.assert_array_equal(alone[0], sampled[7])
    with pytest.raises(NonFinite):
        actions.choose(decision, features[:1] * np.nan, noise(1), greedy=True)


@pytest.mark.parametrize("name", MASKED)
def test_no_way_of_acting_takes_a_forbidden_action(name):
    space, best, allowed = SPACES[name]
    actions, rng = actions_of(space), np.random.default_rng(0)
    decision, features = policy(actions)
    decision.random_actions, masks = 0.3, np.array([allowed] * 200, bool)
    for drawn in (
        actions.explore(decision, -features[:200], rng, masks),
        actions.choose(decision, -features[:200], noise(200), masks, greedy=False),
        [actions.random(rng, mask) for mask in masks],
    ):
        taken = np.array([actions.for_env(action) for action in drawn]).reshape(200, -1)
        assert [*map(set, taken.T)] == [*map(set, np.reshape(best, (2, -1)).T)]


@pytest.mark.parametrize(
    ("name", "masked"), [*((name, True) for name in MASKED), ("scalar Box", False)]
)
def test_each_kind_is_trained_and_stored(name, masked, tmp_path):
    env, learner = partial(Match, name, masked), "ppo:envs=8,rollout=16,learning_rate=0.01"
    budgets = {"steps": 1024, "head_steps": 128, "episodes": 16, "seeds": 1, "workers": 1}
    options = {"learner": learner, "optimal": 0, "actions": "greedy", "protocol": "paper"}
    result = regret.decompose(env, out=tmp_path, **options, **budgets)
    assert result.summary["R"]["mean"] < 0.3
    (stored,) = tmp_path.glob("agents/*")
    again = regret.evaluate(stored, env, episodes=16, actions="greedy").mean()
    assert again == pytest.approx(result.summary["V_train"]["mean"])


class Doors(gym.Env):
    """One step, which pays the number of the door. Its info may say which are open."""

    observation_space, action_space = spaces.Box(0, 1, (1,)), spaces.Discrete(3)

    def __init__(self, mask=(1, 1, 0)):
        self.mask = mask

    def reset(self, *, seed=None, options=None):
        return np.float32([1]), {"action_mask": self.mask}

    def step(self, action):
        return np.float32([1]), float(action), True, False, {"action_mask": (0, 0, 0)}


class Unmasked(gym.Wrapper):
    def action_masks(self):
        return None


def test_the_mask_in_an_info_binds_the_agent_and_random_play_unless_it_is_turned_off():
    agent = regret.Agent(nn.Identity(), lambda z: z * torch.tensor([0.0, 50.0, 100.0]))
    assert regret.evaluate(agent, Doors, episodes=8).tolist() == [1] * 8
    assert regret.evaluate(agent, lambda: Unmasked(Doors()), episodes=8).tolist() == [2] * 8
    assert set(random_returns(evaluation_of(Doors).task, range(30))) == {0, 1}


def test_taxis_advice_is_no_mask():
    taxi = Stepper(TaxiEnv(), "Taxi")
    taxi.reset(0)
    assert taxi.mask is None


@pytest.mark.parametrize(
    ("mask", "message"),
    [((1, 1), "3 flags"), ((0, -np.inf, 0), "3 flags"), ((0, 0, 0), "allows no action")],
)
def test_a_mask_that_cannot_be_obeyed_is_refused_before_training(mask, message):
    with pytest.raises(regret.InputError, match=message):
        regret.decompose(partial(Doors, mask), preset="quick")


def test_absurd_bounds_are_played_like_none():
    boxes = (spaces.Box(-end, end, (2,)) for end in (np.inf, float(np.finfo(np.float32).max)))
    first, second = (actions_of(box).random(np.random.default_rng(0)) for box in boxes)
    np.testing.assert_array_equal(first, second)


def test_other_spaces_are_refused_with_the_way_out():
    with pytest.raises(regret.InputError, match=r"MultiBinary spaces.*ActionWrapper"):
        actions_of(spaces.Tuple([spaces.Discrete(2)]))
