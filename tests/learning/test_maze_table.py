"""The maze as a table, and the encoder on distinct patches, against the plain ways."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gradients import assert_like_autograd
from gymnasium.utils.env_checker import check_env
from minigrid.wrappers import ImgObsWrapper

import regret
from regret._agent import Decision, as_batch
from regret._learning.by_hand.patches import on_fixed_inputs
from regret._learning.ppo.table_collector import TableCollector
from regret._method.planning.plan import plans
from regret._method.planning.probed import EnvCache
from regret._values.exact.planning import policy_value
from regret._values.exact.recognised import prefiltered

PREFILTERS = ["Identity", "HideColors", "HideDoor", "HideDoor:released=True", "Blind", "OneHot"]
PLACES = EnvCache()


def maze(name, prefilter="Identity"):
    (plan,) = plans({"train": name, "prefilter": prefilter, "seeds": 1}, PLACES)
    torch.manual_seed(0)
    recognition = plan.blueprint.value.build().recognition
    return prefiltered(plan.train.model, recognition, "cpu"), recognition


@pytest.mark.parametrize("name", ["KeyDoorTrain", "KeyDoorTest"])
def test_the_maze_passes_gymnasiums_checker(name):
    check_env(regret.envs.KeyDoor(**gym.spec(f"regret/{name}-v0").kwargs), skip_render_check=True)


@pytest.mark.parametrize("prefilter", PREFILTERS)
@pytest.mark.parametrize("name", ["KeyDoorTrain", "KeyDoorTest"])
def test_the_table_matches_the_real_maze_step_for_step(name, prefilter):
    table, recognition = maze(name, prefilter)
    env = recognition.wrap(ImgObsWrapper(gym.make(f"regret/{name}-v0")))
    rng, solved = np.random.default_rng(0), 0

    def still_possible(states, observation):
        shown = recognition.prefilters(as_batch([observation]))[0].numpy()
        return [s for s in states if np.array_equal(table.observations[table.shows[s]], shown)]

    for seed in range(10):
        # A prefilter may hide which maze this is, so every state that fits is followed.
        states = still_possible(np.flatnonzero(table.start), env.reset(seed=seed)[0])
        for step in range(table.horizon):
            action = rng.choice(5, p=[0.1, 0.2, 0.4, 0.1, 0.2])
            observation, reward, terminated, truncated, _ = env.step(action)
            paid = table.reward[:, action, 0] * table.reward_scale[step]
            states = [table.successor[s, action, 0] for s in states if np.isclose(paid[s], reward)]
            states = still_possible(states, observation)
            assert states
            assert all(table.terminated[states] == terminated)
            assert truncated == (step == table.horizon - 1)
            if terminated:
                solved += 1
                break
    assert solved


def test_episodes_drawn_from_the_table_have_its_exact_value():
    table, _ = maze("KeyDoorTrain")
    inputs, policy = as_batch(table.observations), torch.tensor([0.1, 0.2, 0.4, 0.1, 0.2])
    head = Decision(lambda features: policy.log().expand(len(features), 5))
    rng = np.random.default_rng(0)
    rollout = TableCollector(table, 100, inputs, lambda: inputs, head, 4000, rng).collect(100)
    returns = rollout.rewards[rollout.ended.argmax(0), np.arange(4000)]
    exact = policy_value(table, policy.double().expand(len(inputs), 5).numpy(), 1.0)
    assert returns.mean() == pytest.approx(exact, abs=3 * returns.std() / 4000**0.5)


@pytest.mark.parametrize("prefilter", ["Identity", "OneHot"])
@pytest.mark.parametrize("rows", [[3], [0, 7, 20, 90], range(130)])
def test_distinct_patches_give_the_encoders_features_and_gradients(prefilter, rows):
    table, recognition = maze("KeyDoorTrain", prefilter)
    encoder, scaled = recognition.encoder, recognition.scaler(as_batch(table.observations))
    encoding = on_fixed_inputs(encoder, scaled)(np.array(rows))
    assert encoding.chain.by_hand
    assert_like_autograd(encoding.chain, encoding.inputs, encoder, scaled[list(rows)], 1e-4)
