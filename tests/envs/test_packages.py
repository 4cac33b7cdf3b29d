"""Other people's packages of environments, named by their own ids."""

import sys
from importlib.util import find_spec

import gymnasium as gym
import pytest

from regret import InputError
from regret._environments.probe import probe
from regret._environments.source import resolve


@pytest.mark.parametrize(
    ("module", "name", "shape"),
    [
        ("minatar", "minatar/breakout", (10, 10, 4)),
        ("popgym", "popgym-PositionOnlyCartPoleEasy-v0", (2,)),
        ("highway_env", "highway-fast-v0", (5, 5)),
        ("gymnasium_robotics", "FetchReach-v4", (16,)),
    ],
)
def test_an_id_is_enough(module, name, shape):
    if find_spec(module) is None:
        pytest.skip(f"{module} is not installed.")
    with resolve(name).opened() as env:
        assert env.reset(seed=0)[0].shape == shape


def test_a_missing_package_gets_its_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "panda_gym", None)
    with pytest.raises(InputError, match="pip install panda-gym"):
        resolve("PandaPush-v3")


def test_an_own_id_that_looks_like_a_packages_needs_no_package(monkeypatch):
    monkeypatch.setitem(sys.modules, "panda_gym", None)
    spec = gym.envs.registration.EnvSpec("PandaPole-v0", gym.spec("CartPole-v1").entry_point)
    monkeypatch.setitem(gym.registry, spec.id, spec)
    assert probe(resolve("pandapole")).facts["id"] == spec.id


def test_nested_arguments_are_recorded():
    source = resolve("FrozenLake-v1").changed({"desc": ("SF", "HG")}, None)
    assert probe(source).facts["arguments"]["desc"] == ["SF", "HG"]


def test_babyai_makes_the_same_levels_without_printing(capsys):
    def views(env):
        return [env.unwrapped.reset(seed=seed)[0]["image"].tolist() for seed in range(40)]

    ours = views(resolve("BabyAI-GoToRedBallGrey-v0").make())
    assert not capsys.readouterr().out
    assert ours == views(gym.make("BabyAI-GoToRedBallGrey-v0"))
    assert "Sampling rejected" in capsys.readouterr().out
