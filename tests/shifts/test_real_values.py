"""Shifts act on what arrives, whatever the space declares, and on the screen beneath wrappers."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers
from shifts.toys import Still, first, image

from regret._base.errors import InputError
from regret._environments.shift import resolve_shift
from regret._environments.source import resolve

COURT, BALL = (144, 72, 17), (236, 236, 236)


def shifted(env, *shifts):
    for shift in shifts:
        env = resolve_shift(shift)(env)
    return env


def court():
    picture = np.full((12, 10, 3), COURT, np.uint8)
    picture[3, 4], picture[8:] = BALL, image((4, 10, 3)).shown
    return Still(picture)


@pytest.mark.parametrize(
    "shift",
    [
        *("blur", "contrast:factor=1.5", "brightness", "color:hue=60", "grayscale", "translation"),
        *("permute", "gaussian-background"),
    ],
)
@pytest.mark.parametrize(
    ("black", "white", "arrives", "declared"),
    [
        (0, 1, np.float32, (0, 255, np.uint8)),
        (-1, 1, np.float64, (0, 255, np.uint8)),
        (0, 1, np.float32, (0, 255, np.float32)),
        (0, 255, np.float32, (0, 1, np.float32)),
        (0, 255, np.uint8, (0, 1, np.float32)),
    ],
)
def test_a_rescaled_picture_is_shifted_as_its_pixels_are(shift, black, white, arrives, declared):
    def scaled(pixels):
        return (black + pixels * ((white - black) / 255)).astype(arrives)

    space = spaces.Box(*declared[:2], (12, 10, 3), declared[2])
    env = shifted(Still(scaled(court().shown), space), shift)
    expected = scaled(first(shifted(court(), shift)))
    assert first(env) == pytest.approx(expected, abs=0.6 * (white - black) / 255)
    assert first(env) in env.observation_space


@pytest.mark.parametrize("shape", [(600,), (30, 20), (20, 10, 3)])
def test_floats_that_are_declared_as_bytes_are_not_rounded(shape):
    clean = np.linspace(0.1, 0.9, 600, dtype=np.float32).reshape(shape)
    env = Still(clean, spaces.Box(0, 255, shape, np.uint8))
    assert (first(shifted(env, "noise")) - clean).std() == pytest.approx(0.1, rel=0.1)
    assert np.array_equal(first(shifted(env, "affine")), -clean)
    masked = first(shifted(env, "mask"))
    assert (masked == clean).mean() == pytest.approx(0.75, abs=0.06)


def test_sampling_the_input_teaches_a_normaliser_nothing():
    def make():
        env = wrappers.NormalizeObservation(gym.make("CartPole-v1"))
        env.obs_rms.mean[:], env.obs_rms.count = 3, 10
        return env

    with resolve(make).changed({}, "noise:severity=1").opened() as env:
        assert (env.get_wrapper_attr("obs_rms").mean == 3).all()


@pytest.mark.parametrize("space", [None, spaces.Box(0, 1, (9, 9), np.uint8)])
def test_a_binary_picture_is_blurred_and_not_rounded_away(space):
    point = np.zeros((9, 9), np.uint8)
    point[4, 4] = 1
    assert first(shifted(Still(point, space), "blur")).sum() == pytest.approx(1, abs=1e-3)


def test_values_beyond_the_declared_range_are_not_clipped_to_it():
    env = Still(
        np.linspace(0, 1, 48, dtype=np.float32).reshape(4, 4, 3), spaces.Box(0, 1, (4, 4, 3))
    )
    unchanged = shifted(env, "contrast:factor=1")
    env.shown = 3 * env.shown
    assert first(unchanged) == pytest.approx(env.shown, abs=1e-6)


@pytest.mark.parametrize(
    ("arguments", "colour"),
    [("", COURT), (":color=[236,236,236]", BALL), (":color=#eeeeee,tolerance=2", BALL)],
)
def test_a_background_replaces_the_colour_that_is_given_or_found(arguments, colour):
    clean = court().shown
    changed = (first(shifted(court(), f"wave-background{arguments}")) != clean).any(-1)
    assert np.array_equal(changed, (clean == colour).all(-1))


@pytest.mark.parametrize(
    ("env", "arguments", "message"),
    [
        (Still(image().shown // np.uint8([1, 1, 9])), "", "Found no background"),
        (court(), ":color=black", r"no pixel has color=black.*\[144, 72, 17\]"),
        (court(), ":color=[1,2]", r"is \[R,G,B\]"),
    ],
)
def test_a_background_with_nothing_to_replace_is_an_error(env, arguments, message):
    with pytest.raises(InputError, match=message):
        shifted(env, f"gaussian-background{arguments}")


def preprocessed(env):
    """Three grey frames, whose shape is that of one RGB picture."""
    env = wrappers.GrayscaleObservation(env)
    halved = spaces.Box(0, 255, (6, 5), np.uint8)
    return wrappers.FrameStackObservation(
        wrappers.TransformObservation(env, lambda x: x[::2, ::2], halved), 3
    )


def play(env):
    return np.array([first(env), *(env.step(0)[0] for _ in range(4))])


@pytest.mark.parametrize(
    "shifts",
    [
        ["color"],
        ["gaussian-background"],
        ["blur:key=screen"],
        ["occlusion:key=screen"],
        ["color", "gaussian-background"],
        ["wave-background", "wave-background:ood=true"],
    ],
)
def test_a_shift_of_the_screen_equals_one_built_in_beneath_the_wrappers(shifts):
    env = preprocessed(court())
    clean, seen = play(env), play(shifted(env, *shifts))
    assert np.array_equal(seen, play(preprocessed(shifted(court(), *shifts))))
    assert not np.array_equal(seen, clean)
    assert np.array_equal(play(env), clean)


class FromTheEmulator(gym.ObservationWrapper):
    """Takes the screen as Gymnasium's AtariPreprocessing does."""

    observation_space = spaces.Box(0, 255, (210, 160), np.uint8)

    def observation(self, ignored):
        self.unwrapped.ale.getScreenGrayscale(grey := np.empty((210, 160), np.uint8))
        return grey


def test_a_shift_reaches_a_wrapper_that_asks_the_emulator():
    source = resolve(lambda: FromTheEmulator(gym.make("ALE/Pong-v5")))
    with source.opened() as env:
        clean = play(env)
        assert np.array_equal(play(shifted(env, "translation:right=0,key=screen")), clean)
        moved = play(
            shifted(env, "translation:right=2,key=screen", "translation:down=1,key=screen")
        )
        assert np.array_equal(moved[:, 1:, 2:], clean[:, :-1, :-2])
        assert (play(shifted(env, "gaussian-background"))[-1] != clean[-1]).mean() > 0.7


def test_a_screen_that_the_agent_does_not_see_is_refused():
    blind = wrappers.TransformObservation(
        court(), lambda _: np.zeros((4, 4), np.uint8), spaces.Box(0, 255, (4, 4), np.uint8)
    )
    with pytest.raises(InputError, match="does not reach the agent"):
        shifted(blind, "color")
    with pytest.raises(InputError, match="no RGB picture"):
        shifted(gym.make("CartPole-v1"), "noise:key=screen")
