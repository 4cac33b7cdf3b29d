"""`Dict` and `Tuple` observations: packed as Gymnasium would, and handed back by entry."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Text, Tuple
from torch import nn

import regret
from regret import Agent, InputError
from regret._environments.entries import arranged, layout_of
from regret._environments.probe import check_pair, probe
from regret._environments.source import resolve
from regret._readers.entries import ByEntry, takes_entries
from regret._spaces.layout import Layout

MIXED = Dict(
    [
        ("robot", Dict([("leg", Box(0, 9, (2, 3))), ("gear", Discrete(3, start=-1))])),
        ("dials", MultiDiscrete([[2, 3], [4, 2]], start=[[1, 0], [0, 5]])),
        ("pair", Tuple([MultiBinary(2), Box(0, 255, (), np.uint8)])),
    ]
)


class Robot(gym.Env):
    action_space = Discrete(2)

    def __init__(self, order=("robot", "goal", "order", "action_mask")):
        one = Box(0, 9, (1,))
        parts = {"robot": Dict(arm=one, leg=one), "goal": one, "order": Text(4)}
        self.observation_space = Dict([(key, parts.get(key, MultiBinary(2))) for key in order])

    def reset(self, *, seed=None, options=None):
        arm, leg, goal = np.float32([[1], [2], [4]])
        rest = {"goal": goal, "order": "go", "action_mask": np.int8([0, 1])}
        return {"robot": {"arm": arm, "leg": leg}, **rest}, {"cause": "reset"}

    def step(self, action):
        return self.reset()[0], 0.0, True, False, {}


def made(key=None, shifts=None, **arguments):
    return resolve(Robot, key).changed(arguments, shifts).make()


def seen(env):
    return env.reset(seed=0)[0].tolist()


def test_packing_is_gymnasiums_flattening_and_unpacking_undoes_it():
    layout, _ = Layout.of(MIXED), MIXED.seed(0)
    samples = [MIXED.sample() for _ in range(20)]
    packed = np.stack([layout.pack(sample) for sample in samples])
    flattened = np.stack([gym.spaces.flatten(MIXED, sample) for sample in samples])
    np.testing.assert_array_equal(packed, flattened, strict=True)
    assert layout.box == gym.spaces.flatten_space(MIXED)
    batch = layout.unpack(torch.tensor(packed, dtype=torch.float32))
    assert batch["robot"]["gear"].dtype == batch["dials"].dtype == torch.int64
    for row, sample in enumerate(samples):
        assert batch["robot"]["gear"][row] == sample["robot"]["gear"]
        assert batch["robot"]["leg"][row].tolist() == sample["robot"]["leg"].tolist()
        assert batch["dials"][row].tolist() == sample["dials"].tolist()
        assert [part[row].tolist() for part in batch["pair"]] == [
            part.tolist() for part in sample["pair"]
        ]


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        (None, [1, 2, 4, 0, 1]),
        ("robot", [1, 2]),
        ("robot.leg", [2]),
        ("goal, robot.arm", [4, 1]),
    ],
)
def test_keys_reach_into_nested_entries_and_masks_and_info_survive(key, expected):
    env = made(key)
    assert seen(env) == expected
    assert env.get_wrapper_attr("action_masks")().tolist() == [0, 1]
    assert env.reset()[1] == {"cause": "reset"}


def test_all_is_gymnasiums_flattening():
    assert seen(made("all")) == seen(gym.wrappers.FlattenObservation(Robot()))
    assert layout_of(resolve("KeyDoorTrain", "all").make()).left_out == ("mission",)


def test_what_cannot_be_packed_is_named():
    with pytest.raises(InputError, match=r"robot\.arm"):
        made("robot.am")
    with pytest.raises(InputError, match="not an array of numbers"):
        resolve("KeyDoorTrain", "mission").make()
    with pytest.raises(InputError, match="entry crowd"):
        Layout.of(Dict(me=Discrete(2), crowd=Sequence(Discrete(2))))


class NoGoal(gym.ObservationWrapper):
    def observation(self, observation):
        return {**observation, "goal": 0 * observation["goal"]}


@pytest.mark.parametrize("before", [[], ["noise:std=0"]])
def test_a_users_wrapper_receives_the_dictionary(before):
    assert seen(made(shifts=[*before, NoGoal])) == [1, 2, 0, 0, 1]
    wrap = Agent(nn.Identity(), prefilter=NoGoal).recognition.wrap
    assert seen(wrap(made(shifts=before))) == [1, 2, 0, 0, 1]


def test_a_prefilter_acts_on_its_key_and_may_reshape_it():
    wrap = Agent(nn.Identity(), prefilter={"robot.leg": lambda x: x.repeat(1, 3)}).recognition.wrap
    assert seen(env := wrap(made())) == [1, 2, 2, 2, 4, 0, 1]
    assert layout_of(env).entry("goal").span == slice(4, 5)
    with pytest.raises(InputError, match="one array"):
        wrap(made("goal"))


@pytest.mark.parametrize("key", [None, "image,direction"])
def test_a_named_prefilter_takes_a_key(key):
    maze, plain = resolve("KeyDoorTrain", key).make(), resolve("KeyDoorTrain").make()
    keyed, whole = (
        Agent(nn.Identity(), prefilter=name).recognition
        for name in ("HideColors:key=image", "HideColors")
    )
    expected = whole(torch.tensor([seen(plain)], dtype=torch.float32))[0].tolist()
    assert np.ravel(seen(keyed.wrap(maze)))[:147].tolist() == expected


def test_entries_are_matched_by_name_or_refused():
    wanted = layout_of(made(order=("goal", "robot")))
    assert seen(arranged(made(), wanted)) == [4, 1, 2]
    with pytest.raises(InputError, match=r"goal \(1,\)"):
        arranged(made("robot"), wanted)
    source = resolve(Robot)
    orders = [("goal", "robot"), ("robot", "goal")]
    with pytest.raises(InputError, match="one order"):
        check_pair(*(probe(source.changed({"order": order}, None)) for order in orders))


def test_a_network_gets_the_form_that_it_was_written_for():
    layout, example = layout_of(made()), torch.tensor([seen(made())] * 3)

    def by_name(entries):
        return entries["goal"] - entries["robot"]["arm"]

    assert takes_entries(by_name, layout, example) == (True, [])
    assert ByEntry(by_name, layout)(example).tolist() == [[3]] * 3
    for flat in (nn.Linear(5, 2), nn.Identity()):
        entries, (warning,) = takes_entries(flat, layout, example)
        assert not entries
        assert "--obs-key all" in warning
    pair = Layout.of(Tuple([Box(0, 1, (3,)), Box(0, 1, (2,))]), flat=True)
    assert takes_entries(nn.Linear(5, 2), pair, example) == (False, [])
    assert takes_entries(lambda parts: torch.cat(parts, -1), pair, example) == (True, [])
    with pytest.raises(InputError, match=r"robot\.arm.*--obs-key"):
        takes_entries(nn.Linear(7, 2), layout, example)


class Signal(gym.Env):
    """One step. It pays for the lit half of a picture, or for the other if a switch says so."""

    observation_space = Dict(
        view=Dict(camera=Box(0, 255, (7, 7, 3), np.uint8)), switch=Discrete(2), order=Text(4)
    )
    action_space = Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        side, switch = self.np_random.integers(2, size=2)
        camera, self.right = np.zeros((7, 7, 3), np.uint8), side ^ switch
        camera[4 * side : 4 * side + 3] = 255
        self.shown = {"view": {"camera": camera}, "switch": switch, "order": "go"}
        return self.shown, {}

    def step(self, action):
        return self.shown, float(action == self.right), True, False, {}


def test_the_default_network_learns_from_a_picture_and_a_switch_together(tmp_path):
    result = regret.decompose(
        Signal,
        **{"seeds": 1, "steps": 3072, "head_steps": 128, "episodes": 32, "workers": 1},
        **{"optimal": 1, "worst": 0, "actions": "greedy", "out": tmp_path},
        learner="ppo:envs=8,rollout=16,learning_rate=0.003",
    )
    assert result.summary["V_train"]["mean"] == 1
    (file,) = (tmp_path / "agents").rglob("*.safetensors")
    assert any(isinstance(part, nn.Conv2d) for part in regret.load_agent(file).modules())
    assert regret.evaluate(file, Signal, episodes=16, actions="greedy").mean() == 1


def test_a_key_that_would_be_ignored_is_refused():
    with pytest.raises(InputError, match="one array"):
        regret.evaluate(Agent(nn.Linear(4, 2), nn.Identity()), "CartPole-v1", obs_key="image")
