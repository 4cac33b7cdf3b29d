"""What holds for every shift that has a name."""

import doctest
import inspect
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from regret._base.errors import InputError
from regret._environments.shift import Shift, known_shifts, resolve_shift

SHIFTS = known_shifts()
pytestmark = pytest.mark.parametrize("name", SHIFTS)


class Drift(gym.Env):
    """Shows random numbers in one reused array, and pays for the action."""

    action_space = spaces.Box(-1, 1, (3,))

    def __init__(self, shape):
        self.observation_space = spaces.Box(0, 255, shape, np.uint8)
        self.shown, self.gravity = np.zeros(shape, np.uint8), 1.0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(np.zeros(3))[0], {}

    def step(self, action):
        self.shown[:] = self.np_random.integers(0, 256, self.shown.shape)
        self.shown[: len(self.shown) // 2] = 7  # A background.
        return self.shown, self.gravity * float(action @ [1, 2, 4]), False, False, {}


@pytest.fixture
def plain(name):
    return lambda: Drift(
        (6,) if name in ("gaussian-dimensions", "random-projection") else (12, 16, 3)
    )


@pytest.fixture
def needed(name, folder):
    if "folder" in inspect.signature(SHIFTS[name]).parameters:
        return {"folder": folder}
    return {"gravity": 2} if name == "dynamics" else {}


@pytest.fixture
def shifted(name, plain, needed):
    return lambda **arguments: SHIFTS[name](plain(), **needed, **arguments)


def play(env, seed=0):
    """The observations, what they were made from, and the rewards."""
    seen, clean, paid = [env.reset(seed=seed)[0].copy()], [], []
    for action in np.random.default_rng(0).uniform(-1, 1, (30, 3)).astype(np.float32):
        clean.append(getattr(env, "clean_observation", None))
        observation, reward, *_ = env.step(action)
        assert observation in env.observation_space
        seen.append(observation.copy())
        paid.append(reward)
    return np.stack(seen), clean, paid


def test_it_changes_what_it_says_and_keeps_the_clean_observation(shifted, plain):
    env = shifted()
    (seen, clean, paid), (true, _, due) = play(env), play(plain())
    assert isinstance(env, Shift)
    assert isinstance(env, gym.ObservationWrapper) == (env.changes == {"observations"})
    assert np.array_equal(seen, true) == ("observations" not in env.changes)
    assert (paid == due) == (env.changes == {"observations"})
    assert np.array_equal(clean, true[:-1])


def test_the_reset_seed_fixes_the_episode(shifted):
    used = shifted()
    play(used, seed=1)
    np.testing.assert_equal(play(used), play(shifted()))


def test_a_memoryless_shift_draws_nothing(shifted):
    env = shifted()
    play(env)
    assert not env.memoryless or env._rng.random() == env._generator(0).random()


def test_severity_0_is_no_shift(shifted, plain):
    env, true = shifted(severity=0), plain()
    (seen, _, paid), (due, _, owed) = play(env), play(true)
    assert (seen.tobytes(), seen.dtype, paid) == (due.tobytes(), due.dtype, owed)
    assert (env.observation_space, env.action_space) == (true.observation_space, true.action_space)
    assert env.memoryless
    assert not env.changes


def test_severity_0_by_name_leaves_no_wrapper(name, plain, needed):
    env, more = plain(), "".join(f",{key}={value}" for key, value in needed.items())
    assert resolve_shift(f"{name}:severity=0{more}")(env) is env
    assert env.gravity == 1


def test_a_severity_stands_for_arguments(name, shifted):
    np.testing.assert_equal(play(shifted(severity=0.5)), play(shifted(**SHIFTS[name].at(0.5))))
    outcomes = [play(shifted(severity=severity)) for severity in (0, 0.5, 1)]
    assert len({(seen.tobytes(), *paid) for seen, _, paid in outcomes}) == 3
    with pytest.raises(InputError, match="not both"):
        shifted(severity=0.5, **SHIFTS[name].at(0.5))


def test_a_severity_lies_from_0_to_1(name, shifted):
    for severity in (-0.1, 1.01, float("nan"), "high", True):
        with pytest.raises(InputError, match="from 0"):
            shifted(severity=severity)
        with pytest.raises(InputError, match="from 0"):
            resolve_shift(f"{name}:severity={severity}")


def test_its_example_runs(name, folder, monkeypatch):
    pytest.importorskip("Box2D")
    monkeypatch.chdir(folder.parent)
    shift = SHIFTS[name]
    names = {"gym": gym, shift.__name__: shift}
    example = doctest.DocTestParser().get_doctest(shift.__doc__, names, name, None, None)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted > failed == 0


def test_the_manual_has_a_row_for_it(name):
    assert f"\n| `{name}` |" in (Path(__file__).parents[2] / "docs/shifts.md").read_text("utf-8")
