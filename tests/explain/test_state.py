"""Reading the true state of one environment."""

import math

import gymnasium as gym
import numpy as np
import pytest
import torch

from regret import Agent, InputError
from regret._environments.source import resolve
from regret._environments.task import Task
from regret._pairs import collect_pairs
from regret._pairs.state import Witness


def played(name, steps=3, function=None, shift=None):
    env = Witness(resolve(name).changed(None, shift).make(), function)
    env.reset(seed=0)
    env.action_space.seed(0)
    for _ in range(steps):
        env.step(env.action_space.sample())
    return env


def test_classic_control_is_read_beneath_a_shift():
    env = played("CartPole-v1", shift="noise:std=1")
    assert list(env.read()) == [
        *("cart_position", "cart_velocity", "pole_angle", "pole_angular_velocity")
    ]
    assert list(env.read().values()) == pytest.approx(env.unwrapped.state)


def test_a_maze_gives_its_agent_and_objects():
    env = played("KeyDoorTrain", 0)
    state = env.read()
    assert env.unwrapped.grid.get(int(state["door_x"]), int(state["door_y"])).type == "door"
    assert [state[name] for name in ("agent_x", "agent_y", "key_x", "key_y")] == [1, 3, 1, 1]


@pytest.mark.parametrize(
    ("name", "module", "joint"),
    [("InvertedPendulum-v5", "mujoco", "hinge"), ("dmc/cartpole-balance", "dm_control", "hinge_1")],
)
def test_mujoco_gives_its_joints(name, module, joint):
    pytest.importorskip(module)
    env = played(name)
    data = getattr(env.unwrapped, "physics", env.unwrapped).data
    assert env.read()[f"{joint}_position"] == data.qpos[1]
    assert env.read()[f"{joint}_velocity"] == data.qvel[1]


def test_the_named_bytes_of_pong_are_where_the_ball_is_drawn():
    assert math.isnan(played("ALE/Pong-v5", 1).read()["ball_y"])
    env = played("ALE/Pong-v5", 20)
    rows, columns = (env.unwrapped.ale.getScreenRGB()[34:194] == 236).all(-1).nonzero()
    assert env.read()["ball_y"] - 14 == pytest.approx(34 + rows.min(), abs=2)
    assert env.read()["ball_x"] - 49 == pytest.approx(columns.min(), abs=2)


def test_other_games_give_every_byte():
    env = played("ALE/Freeway-v5")
    assert list(env.read().values()) == env.unwrapped.ale.getRAM().tolist()


def test_our_pong_gives_the_time():
    assert played("PongTrain", 5).read()["time"] == 5


class Mine(gym.Env):
    observation_space = gym.spaces.Box(-9, 9, (2,))
    action_space = gym.spaces.Discrete(2)

    def reset(self, seed=None):
        info = {"wind": {"speed": 3}, "name": "calm", "screen": np.zeros((40, 40))}
        return np.array([1, 2], np.float32), info


def test_an_unknown_environment_gives_its_observation_and_the_numbers_in_info():
    assert played(Mine, 0).read() == {"observation[0]": 1, "observation[1]": 2, "wind.speed": 3}


def test_a_function_may_return_arrays_tensors_and_flags():
    returned = {"at": np.array([1, 2]), "speed": torch.tensor(3.0), "lit": True}
    env = played("CartPole-v1", function=lambda env: returned)
    assert env.read() == {"at[0]": 1, "at[1]": 2, "speed": 3, "lit": 1}


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda env: {"x": env.state[0]}, "failed .AttributeError.*env.unwrapped"),
        (lambda env: None, "no named numbers"),
        (lambda env: {}, "no named numbers"),
        (lambda env: {"colour": "red"}, "'red' for 'colour', which is not a number"),
    ],
)
def test_a_function_that_gives_no_numbers_is_refused(function, message):
    with pytest.raises(InputError, match=message):
        played("CartPole-v1", function=function).read()


def test_pairs_hold_the_state_of_each_moment():
    train = resolve("CartPole-v1")
    agent = Agent(torch.nn.Identity(), torch.nn.Linear(4, 2))
    pairs = collect_pairs(agent, Task(train), Task(train.changed(None, "noise:std=1")), 400)
    assert np.array_equal(np.array(list(pairs.state.values())).T, pairs.clean.features)
