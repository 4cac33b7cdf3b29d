"""One severity means the same on any task."""

import gymnasium as gym
import numpy as np
import pytest
from shifts.toys import Still, first, vector

from regret._base.errors import InputError
from regret._values.denoising import can_redraw
from regret.envs import _SHIFTS
from regret.shifts import Affine, Dynamics, Noise, Sticky


class Scattered(gym.Env):
    """Its entries have the spreads 0.001, 1000 and 0. It draws from NumPy's global generator."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (3,), np.float64)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return self.step(0)[0], {}

    def step(self, action):
        return np.random.normal([5, 0, 0.1], [0.001, 1000, 0]), 0.0, False, False, {}


def test_noise_and_offsets_follow_each_entry_s_spread_in_every_copy():
    std = Noise(Scattered(), severity=0.5).std
    assert std == pytest.approx([0.0005, 500, 0], rel=0.1)
    assert np.array_equal(Affine(Scattered(), severity=0.5).offset, std)


def test_a_picture_has_one_spread():
    stripes = np.tile(np.uint8([0, 100]), (4, 2))
    assert (Noise(Still(stripes), severity=0.5).std == 25).all()


def test_what_never_varies_has_no_spread():
    with pytest.raises(InputError, match="did not vary"):
        Noise(vector(), severity=0.5)


@pytest.mark.parametrize("shift", [Noise, Dynamics])
def test_copies_that_are_never_seeded_still_differ(shift):
    one, other = (shift(gym.make("CartPole-v1"), severity=0.5) for _ in range(2))
    assert (one.unwrapped.reset()[0] != other.unwrapped.reset()[0]).all()


def test_a_shift_of_severity_0_leaves_the_others_draws():
    assert np.array_equal(first(Noise(Sticky(vector(), severity=0))), first(Noise(vector())))


def test_noise_dimensions_grow_from_those_in_training():
    dimensions = _SHIFTS["gaussian-dimensions"]
    env = dimensions(dimensions(gym.make("CartPole-v1"), 3, std=2), severity=0.5)
    assert (env.observation_space.shape, env.std) == ((7,), 6)
    assert can_redraw(Dynamics(env))
    assert not can_redraw(dimensions(vector(), severity=0))
