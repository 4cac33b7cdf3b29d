import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from shifts.toys import Still, first, image, vector

from regret._base.errors import InputError
from regret._environments.shift import resolve_shift
from regret.shifts import Affine, Color, Grayscale, Mask, Noise, Permute

SHIFTS = {each.__name__.lower(): each for each in (Affine, Color, Grayscale, Mask, Noise, Permute)}

IMAGES = [(8, 9, 3), (3, 8, 9), (4, 8, 9, 3), (4, 3, 8, 9), (6, 8, 9), (8, 9, 6)]


@pytest.mark.parametrize("name", SHIFTS)
@pytest.mark.parametrize("shape", IMAGES)
def test_defaults_change_a_copy_of_an_image_and_keep_its_form(name, shape):
    env = SHIFTS[name](image(shape))
    shown = first(env)
    assert (shown.shape, shown.dtype) == (shape, np.uint8)
    assert shown in env.observation_space
    assert (shown != env.unwrapped.shown).any()
    assert (env.unwrapped.shown == image(shape).shown).all()


@pytest.mark.parametrize("name", SHIFTS)
def test_only_deterministic_shifts_are_memoryless(name):
    env = SHIFTS[name](image())
    assert env.memoryless == (first(env, 0) == first(env, 1)).all()


@pytest.mark.parametrize(
    ("shift", "arguments", "expected"),
    [
        (Affine, {"scale": -1}, [-1, -2, -3, -4]),
        (Affine, {"offset": 10}, [11, 12, 13, 14]),
        (Affine, {"scale": [1, 0, 2, 1], "offset": 1}, [2, 1, 7, 5]),
        (Mask, {"indices": [0, -1]}, [0, 2, 3, 0]),
        (Mask, {"indices": 2}, [1, 2, 0, 4]),
        (Mask, {"p": 1}, [0, 0, 0, 0]),
        (Permute, {"order": (3, 0, 1, 2)}, [4, 1, 2, 3]),
    ],
)
def test_known_answers(shift, arguments, expected):
    env = shift(vector(), **arguments)
    assert first(env).tolist() == expected
    assert first(env) in env.observation_space


def test_unbounded_spaces_stay_truthful():
    env = Affine(gym.make("CartPole-v1"), scale=[0, -2, 0, 0])
    assert env.observation_space.high.tolist() == [0, np.inf, 0, 0]


def test_pixels_become_floats_where_rounding_would_hide_the_shift():
    assert (first(Affine(image(), scale=-1)) == -image().shown.astype(float)).all()
    assert np.std(first(Noise(image(), std=0.1)) - image().shown) == pytest.approx(0.1, rel=0.2)


def test_noise_follows_the_reset_seed_and_leaves_the_environment_alone():
    noisy, plain = Noise(gym.make("CartPole-v1")), gym.make("CartPole-v1")
    assert (first(noisy, 3) == first(noisy, 3)).all()
    first(plain, 3)
    assert noisy.unwrapped.np_random.random() == plain.unwrapped.np_random.random()


def test_stacked_noises_are_independent():
    env = Noise(Noise(Still(np.zeros(4000, np.float32)), std=3), std=4)
    assert first(env).std() == pytest.approx(5, rel=0.05)


def test_a_seeded_permutation_is_never_the_identity():
    for seed in range(10):
        assert first(Permute(Still(np.array([1.0, 2.0])), seed=seed)).tolist() == [2, 1]


def test_discrete_states_are_relabelled():
    assert first(Permute(Still(5, spaces.Discrete(3, start=5)), order=[2, 0, 1])) == 7


@pytest.mark.parametrize("axis", [0, -1])
def test_colours_in_either_channel_order(axis):
    red = Still(np.moveaxis(np.full((5, 6, 3), [200, 0, 0], np.uint8), -1, axis))
    assert (np.moveaxis(first(Color(red)), axis, -1) == [0, 200, 0]).all()
    assert (first(Grayscale(red)) == 60).all()
    assert not first(Mask(red, indices=0)).any()


@pytest.mark.parametrize(
    ("shift", "arguments", "message"),
    [
        (Noise, {"std": -1}, "0 or more"),
        (Noise, {"std": "loud"}, "a number"),
        (Mask, {"p": 2}, "from 0 to 1"),
        (Mask, {"indices": [4]}, "from 0 to 3"),
        (Mask, {"p": 0.5, "indices": [0]}, "not both"),
        (Affine, {"scale": [1, 2]}, r"shape \(4,\)"),
        (Affine, {"offset": float("nan")}, "a number"),
        (Permute, {"order": [0, 0, 1, 2]}, "once"),
        (Permute, {"seed": -1}, "whole number"),
        (Color, {}, "RGB"),
    ],
)
def test_mistakes_are_named_on_construction(shift, arguments, message):
    with pytest.raises(InputError, match=message):
        shift(vector(), **arguments)


def test_a_bare_comma_is_a_list_only_where_it_cannot_be_a_decimal_one():
    assert first(resolve_shift("mask:indices=0,2")(vector())).tolist() == [0, 2, 0, 4]
    with pytest.raises(InputError, match="one number or several"):
        resolve_shift("affine:scale=0,5")


def test_unsuitable_spaces_are_refused():
    with pytest.raises(InputError, match="permute"):
        Noise(gym.make("FrozenLake-v1"))
    with pytest.raises(InputError, match="RGB"):
        Grayscale(image((4, 84, 84)))
