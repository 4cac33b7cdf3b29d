"""A shift acts on the entry that it names, and on no other."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from shifts.toys import Still, first, image, vector

from regret._base.errors import InputError
from regret._environments.entries import layout_of
from regret._environments.shift import resolve_shift
from regret._environments.source import resolve
from regret.shifts import Affine, Noise

ARM, CAMERA = vector(), image()


class Robot(gym.Env):
    observation_space = spaces.Dict(
        body=spaces.Tuple([spaces.Discrete(3), ARM.observation_space]),
        camera=CAMERA.observation_space,
    )
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return {"body": (1, ARM.shown), "camera": CAMERA.shown}, {}


def packed(*shifts, obs_key=None):
    return resolve(Robot, obs_key).changed({}, shifts).make()


@pytest.mark.parametrize(
    ("shift", "key", "alone"),
    [
        ("noise:std=1", "body.1", ARM),
        ("permute:seed=1", "body.1", ARM),
        ("noise:std=9", "camera", CAMERA),
        ("affine:scale=0.5", "camera", CAMERA),
        ("blur:severity=1", "camera", CAMERA),
        ("mask:indices=0", "camera", CAMERA),
    ],
)
def test_the_entry_is_shifted_as_if_it_were_alone(shift, key, alone):
    keyed, env = f"{shift},key={key}", packed()
    expected = first(env)
    expected[layout_of(env).entry(key).span] = first(resolve_shift(shift)(alone)).ravel()
    env = packed(keyed)
    assert np.array_equal(first(env), expected)
    assert first(env) in env.observation_space
    assert np.array_equal(env.clean_observation, first(packed()))
    raw = resolve_shift(keyed)(Robot())
    assert np.array_equal(spaces.flatten(raw.observation_space, first(raw)), expected)
    assert first(raw) in raw.observation_space


def test_a_second_shift_keeps_the_fractions_of_the_first():
    shown = first(packed("affine:scale=0.5,key=camera", "affine:scale=2,key=camera"))
    assert np.array_equal(shown, first(packed()))


def test_the_one_observed_entry_may_be_named():
    assert np.array_equal(
        first(packed("affine:key=camera", obs_key="camera")), first(Affine(CAMERA))
    )


def test_severity_0_leaves_the_packing_alone():
    assert str(packed("noise:severity=0", "blur:severity=0,key=camera")) == str(packed())


def test_mistakes():
    with pytest.raises(InputError, match="Did you mean camera"):
        packed("noise:key=camra")
    with pytest.raises(InputError, match="only the entry camera"):
        packed("noise:key=body.1", obs_key="camera")
    with pytest.raises(InputError, match="change the shape"):
        packed("gaussian-dimensions:key=body.1")
    with pytest.raises(InputError, match="no entries"):
        Noise(Still([1.0]), key="camera")
    with pytest.raises(InputError, match="key="):
        Noise(Robot())
