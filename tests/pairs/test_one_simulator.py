"""Where one simulator gives both sides of a pair, they are what two would give."""

import numpy as np
import pytest
import torch
from torch import nn

import regret
from regret._environments.paired import open_pairs
from regret._environments.source import resolve
from regret._environments.task import Task
from regret._pairs import collect_pairs


def tasks(name, in_training, in_test, **test_arguments):
    train = resolve(name).changed({"max_episode_steps": 5}, in_training)
    return Task(train), Task(train.changed(test_arguments, in_test))


def simulators(train, test):
    with open_pairs(train, test, 2, (lambda env: env,) * 2) as (clean, shown):
        return len({id(each.env.unwrapped) for each in clean + shown})


@pytest.mark.parametrize(
    ("name", "actions", "in_training", "in_test"),
    [
        ("ALE/Pong-v5", 6, [], ["occlusion"]),
        ("Acrobot-v1", 3, ["noise", "sticky"], ["noise:severity=0.5", "mask"]),
    ],
)
def test_one_simulator_equals_two(name, actions, in_training, in_test, monkeypatch):
    train, test = tasks(name, in_training, in_test)
    agent = regret.Agent(lambda seen: seen.flatten(1)[:, -6:], nn.Linear(6, actions))
    monkeypatch.setattr("regret._pairs.lockstep.COPIES", 2)
    assert simulators(train, test) == 3
    one = collect_pairs(agent, train, test, 24).to_record()
    monkeypatch.setattr("regret._environments.paired._can_share", lambda *given: False)
    two = collect_pairs(agent, train, test, 24)
    assert not np.array_equal(two.clean.observations, two.shown.observations)
    torch.testing.assert_close(one.tensors, two.to_record().tensors, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize(
    ("in_training", "in_test", "arguments"),
    [
        ([], ["noise", "delay"], {}),
        ([], ["dynamics"], {}),
        ([], ["noise"], {"g": 5}),
        (["gaussian-dimensions"], ["gaussian-dimensions:std=2"], {}),
    ],
)
def test_any_other_difference_takes_two(in_training, in_test, arguments):
    assert simulators(*tasks("Pendulum-v1", in_training, in_test, **arguments)) == 4
