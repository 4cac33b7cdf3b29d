import gymnasium as gym
import numpy as np
import pytest

from regret._base.errors import InputError
from regret._environments.shift import standard_suite
from regret._environments.source import resolve
from regret.shifts import Dynamics

_NEEDS = {"Lunar": "Box2D", "Bipedal": "Box2D", "Hopper": "mujoco", "dmc": "dm_control"}


def make(name, shift=None, **arguments):
    for start, package in _NEEDS.items():
        if name.startswith(start):
            pytest.importorskip(package)
    return resolve(name).changed(arguments, shift).make()


def play(env, steps=10):
    env.action_space.seed(0)
    seen = [env.reset(seed=0)[0]]
    return np.stack(seen + [env.step(env.action_space.sample())[0] for _ in range(steps)])


@pytest.mark.parametrize(
    ("name", "shift", "arguments"),
    [
        ("Pendulum-v1", "g=2", {"g": 2}),
        ("Pendulum-v1", "g=2,severity=0.25", {"g": 8}),
        ("LunarLander-v3", "gravity=-3", {"gravity": -3}),
        ("LunarLander-v3", "enable_wind=true,wind_power=5", {"enable_wind": True, "wind_power": 5}),
    ],
)
def test_it_equals_the_constructor_s_argument(name, shift, arguments):
    assert np.array_equal(play(make(name, f"dynamics:{shift}")), play(make(name, **arguments)))


def test_cartpole_s_derived_attributes_follow():
    core = make("CartPole-v1", "dynamics:masscart=2,length=1").unwrapped
    assert (core.total_mass, core.polemass_length) == (2.1, 0.1)


@pytest.mark.parametrize(
    "name",
    [
        *("CartPole-v1", "Acrobot-v1", "MountainCar-v0", "MountainCarContinuous-v0", "Pendulum-v1"),
        *("LunarLander-v3", "BipedalWalker-v3", "Hopper-v5", "dmc/cartpole-swingup"),
    ],
)
def test_each_task_has_a_standard_change(name):
    assert not np.allclose(play(make(name, "dynamics:severity=1"), 5), play(make(name), 5))


@pytest.mark.parametrize("name", ["Hopper-v5", "dmc/hopper-hop"])
def test_mujoco_s_quantities_are_scaled(name):
    plain, shifted = (
        core.model if name.startswith("Hopper") else core._env.physics.model
        for shift in (None, "dynamics:gravity=0.5,mass=2,friction=0.1,damping=3")
        for core in [make(name, shift).unwrapped]
    )
    assert shifted.opt.gravity[2] == -9.81 / 2
    factors = {"body_inertia": 2, "body_subtreemass": 2, "geom_friction": 0.1, "dof_damping": 3}
    for array, factor in factors.items():
        assert getattr(shifted, array) == pytest.approx(factor * getattr(plain, array))
    assert shifted.stat.extent == plain.stat.extent


class Slope(gym.Env):
    observation_space, action_space = gym.spaces.Box(0, np.inf, (1,)), gym.spaces.Discrete(2)

    def __init__(self):
        self.mass, self.fuel, self.wall, self.jitter = 1.0, 1.0, 50, 0
        self.push = 1 / self.mass

    def reset(self, *, seed=None, options=None):
        self.x, self.fuel = self.jitter * np.random.default_rng().random(), 1.0
        return np.float32([self.x]), {}

    def step(self, action):
        self.x = min(self.x + self.fuel * self.push * action, self.wall)
        return np.float32([self.x]), 0.0, False, False, {}


@pytest.mark.parametrize(
    ("attributes", "message"),
    [
        ({"puhs": 2}, "Did you mean push"),
        ({"mass": 2}, "changes nothing by mass"),
        ({"push": 2, "fuel": 2}, "changes nothing by fuel"),
        ({"push": 1}, "already"),
        ({"push": "hard"}, "a number"),
        ({}, "no standard change"),
    ],
)
def test_what_changes_nothing_is_an_error_and_leaves_the_environment(attributes, message):
    env = Slope()
    with pytest.raises(InputError, match=message):
        Dynamics(env, **attributes)
    assert (env.mass, env.push) == (1, 1)


def test_a_late_effect_is_found_and_chance_is_not_taken_for_one():
    assert Dynamics(Slope(), wall=30).unwrapped.wall == 30
    env = Slope()
    env.jitter = 1
    with pytest.raises(InputError, match="cannot tell"):
        Dynamics(env, mass=2)


@pytest.mark.parametrize(
    ("name", "suite"),
    [
        ("LunarLander-v3", "noise mask affine delay rewire dynamics"),
        ("KeyDoorTrain", "noise mask affine delay rewire"),
        ("FrozenLake-v1", "permute delay rewire"),
        ("ALE/Pong-v5", "noise blur occlusion color delay rewire"),
    ],
)
def test_the_standard_suite_fits(name, suite):
    assert standard_suite(lambda: make(name)) == suite.split()
