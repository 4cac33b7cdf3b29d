import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from regret._base.errors import InputError
from regret._environments.source import resolve
from regret._values.exact.model import NotFinite
from regret._values.exact.tabulate import tabulate
from regret.shifts import ActionNoise, DeadMotor, Delay, Gain, Rewire, Sticky

BUTTONS = spaces.Discrete(4, start=1)
MOTORS = spaces.Box(np.float32([-1, 0]), np.float32([1, 10]))
LISTED = [BUTTONS, spaces.MultiDiscrete([3, 2], start=[-1, 0]), spaces.MultiBinary(3)]


class Echo(gym.Env):
    """Keeps the actions that reach it."""

    observation_space = spaces.Discrete(1)

    def __init__(self, space):
        self.action_space = space

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.done = []
        return 0, {}

    def step(self, action):
        assert action in self.action_space
        self.done.append(np.asarray(action).tolist())
        return 0, 0.0, False, False, {}


def executed(env, actions):
    env.reset(seed=0)
    for action in actions:
        env.step(np.asarray(action, env.action_space.dtype)[()])
    return env.unwrapped.done


@pytest.mark.parametrize(
    ("shift", "space", "arguments", "chosen", "done"),
    [
        (Delay, BUTTONS, {"steps": 2}, [1, 2, 3, 4, 1], [1, 1, 1, 2, 3]),
        (Sticky, BUTTONS, {"p": 1}, [2, 3, 4], [2, 2, 2]),
        (Gain, MOTORS, {"factor": [0.5, 3]}, [[1, 2], [-1, 5]], [[0.5, 6], [-0.5, 10]]),
        (Rewire, BUTTONS, {"order": [1, 2, 0, 3]}, [1, 2, 3, 4], [2, 3, 1, 4]),
        (Rewire, MOTORS, {}, [[1, 2.5]], [[0.5, 0]]),
        (Rewire, MOTORS, {"order": [1, 0]}, [[1, 2.5]], [[-0.5, 10]]),
        (Rewire, LISTED[1], {}, [[-1, 0], [1, 1]], [[0, 1], [-1, 0]]),
        (Rewire, LISTED[2], {}, [[0, 1, 1]], [[1, 0, 0]]),
        (DeadMotor, MOTORS, {}, [[1, 2]], [[0, 2]]),
        (DeadMotor, BUTTONS, {"idle": 0}, [1, 2, 3], [1, 1, 3]),
        (DeadMotor, BUTTONS, {"indices": [0, 3], "idle": 1}, [1, 3, 4], [2, 3, 2]),
        (DeadMotor, LISTED[2], {"indices": -1}, [[1, 1, 1]], [[1, 1, 0]]),
    ],
)
def test_known_answers_in_each_episode(shift, space, arguments, chosen, done):
    env = shift(Echo(space), **arguments)
    executed(env, chosen[::-1])
    assert executed(env, chosen) == done


def test_chances_and_sizes():
    done = np.array(executed(Sticky(Echo(spaces.Discrete(2000)), p=0.3), range(2000)))
    assert (done != range(2000)).mean() == pytest.approx(0.3, abs=0.03)
    done = np.array(executed(ActionNoise(Echo(BUTTONS), severity=0.4), [1] * 2000))
    assert np.bincount(done) / 2000 == pytest.approx([0, 0.7, 0.1, 0.1, 0.1], abs=0.03)
    done = executed(ActionNoise(Echo(MOTORS), severity=0.1), [[0, 5]] * 1000)
    assert np.std(done, 0) == pytest.approx([0.1, 0.5], rel=0.1)
    done = executed(DeadMotor(Echo(MOTORS), severity=0.25), [[1, 5]] * 1000)
    assert np.mean(done, 0) == pytest.approx([0.75, 5], abs=0.04)


def test_a_delayed_action_is_a_copy():
    env, action = Delay(Echo(MOTORS)), np.zeros(2, np.float32)
    env.reset()
    for action[1] in (1, 2, 3):
        env.step(action)
    assert env.unwrapped.done == [[0, 1], [0, 1], [0, 2]]


@pytest.mark.parametrize(("severity", "moved"), [(0.01, 2), (0.5, 5), (1, 10)])
def test_rewiring_moves_a_share_and_loses_no_action(severity, moved):
    done = executed(Rewire(Echo(spaces.Discrete(10)), severity=severity), range(10))
    assert sorted(done) == list(range(10))
    assert (np.array(done) != range(10)).sum() == moved


class Guarded(Echo):
    """Forbids one option of each entry at each step, and fails if it is taken."""

    def __init__(self, space, counts, first, by):
        super().__init__(space)
        self.counts, self.first, self.by = counts, np.array(first), by
        if by == "method":
            self.action_masks = lambda: np.concatenate(self.mask)

    def info(self):
        self.mask = tuple(np.arange(n) != self.np_random.integers(n) for n in self.counts)
        forms = {"pieces": self.mask, "info": np.concatenate(self.mask).astype(np.int8)}
        return {"action_mask": forms[self.by]} if self.by in forms else {}

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], self.info()

    def step(self, action):
        assert all(m[a] for m, a in zip(self.mask, np.ravel(action) - self.first, strict=True))
        return *super().step(action)[:4], self.info()


@pytest.mark.parametrize("shift", [ActionNoise, DeadMotor, Delay, Rewire, Sticky])
@pytest.mark.parametrize("by", ["method", "info", "pieces"])
def test_what_the_mask_allows_stays_legal(shift, by):
    rng, options = np.random.default_rng(0), [([4], [1]), ([3, 2], [-1, 0]), ([2] * 3, [0] * 3)]
    for space, (counts, first) in zip(LISTED, options, strict=True):
        idle = {"idle": 0} if shift is DeadMotor else {}
        env, chosen = shift(Guarded(space, counts, first, by), severity=0.9, **idle), []
        assert env.has_wrapper_attr("action_masks") == (by == "method")
        info = env.reset(seed=0)[1]
        for _ in range(40):
            mask = env.get_wrapper_attr("action_masks")() if by == "method" else info["action_mask"]
            pieces = mask if by == "pieces" else np.split(mask, np.cumsum(counts)[:-1])
            assert [piece.sum() + 1 for piece in pieces] == counts
            picks = np.array([rng.choice(np.flatnonzero(piece)) for piece in pieces]) + first
            chosen.append(picks.reshape(space.shape).tolist())
            info = env.step(np.asarray(chosen[-1], space.dtype)[()])[-1]
        # With two options the mask leaves no other to put in its place.
        assert env.unwrapped.done != chosen or max(counts) == 2


class Reaching(gym.Wrapper):
    def step(self, action):
        self.arrived = action
        return super().step(action)


@pytest.mark.parametrize(
    ("name", "wrap", "chosen", "arrives"),
    [
        ("Acrobot-v1", gym.Wrapper, 0, 1),
        ("MountainCar-v0", lambda env: Delay(Rewire(env, order=[2, 0, 1])), 0, 1),
        ("Pendulum-v1", lambda env: gym.wrappers.RescaleAction(env, 0, 1), [0.9], [0]),
        (
            "Pendulum-v1",
            lambda env: gym.wrappers.TransformAction(
                env, lambda a: np.float32([a - 2]), spaces.Discrete(5)
            ),
            0,
            [0],
        ),
    ],
)
def test_a_dead_motor_reaches_the_simulator_as_no_force(name, wrap, chosen, arrives):
    env = DeadMotor(wrap(inner := Reaching(gym.make(name))))
    env.reset(seed=0)
    env.step(np.asarray(chosen, env.action_space.dtype)[()])
    assert inner.arrived == pytest.approx(arrives, abs=1e-6)
    assert "step" not in vars(env.unwrapped)


def test_an_observed_mask_is_not_left_untrue():
    env = Echo(BUTTONS)
    env.observation_space = spaces.Dict(action_mask=spaces.MultiBinary(4), x=MOTORS)
    with pytest.raises(InputError, match="action_mask untrue"):
        resolve(lambda: env).changed({}, "rewire").make()
    assert resolve(lambda: env, "x").changed({}, "rewire").make().changes == {"actions"}


def table(shift, name="FrozenLake-v1"):
    return tabulate(resolve(name).changed({}, shift).make())


def test_tables_stay_right():
    def moves(model):
        """The chance of seeing each cell next, for each cell and action."""
        cells, chances = model.observations[model.shows].ravel(), np.zeros((16, 4, 16))
        for (state, action, k), chance in np.ndenumerate(model.probability):
            chances[cells[state], action, cells[model.successor[state, action, k]]] += chance
        return chances

    plain = moves(table(None))
    assert moves(table("rewire:order=[2,0,3,1]")) == pytest.approx(plain[:, [2, 0, 3, 1]])
    assert moves(table("dead-motor:indices=2,idle=0")) == pytest.approx(plain[:, [0, 1, 0, 3]])
    assert moves(table("sticky:severity=0")) == pytest.approx(plain)


@pytest.mark.parametrize(
    ("shift", "name"),
    [
        *[
            (s, "FrozenLake-v1")
            for s in ("delay", "sticky", "action-noise", "dead-motor:p=0.5,idle=0")
        ],
        ("dead-motor:idle=0", "Taxi"),
        ("occlusion", "KeyDoorTrain"),
    ],
)
def test_tables_are_declined_where_a_shift_remembers_or_draws(shift, name):
    with pytest.raises(NotFinite, match="may hold state"):
        table(shift, name)


@pytest.mark.parametrize(
    ("shift", "space", "arguments", "message"),
    [
        (Delay, BUTTONS, {"steps": 1.5}, "whole number"),
        (Sticky, BUTTONS, {"p": 2}, "from 0 to 1"),
        (Gain, BUTTONS, {}, "Try dead-motor"),
        (Gain, MOTORS, {"factor": [1, 2, 3]}, r"shape \(2,\)"),
        (ActionNoise, BUTTONS, {"std": 1}, "takes p, not std"),
        (ActionNoise, MOTORS, {"p": 0.5}, "takes std, not p"),
        (DeadMotor, BUTTONS, {"indices": 0, "idle": 0}, "with itself"),
        (DeadMotor, BUTTONS, {"idle": 4}, "from 0 to 3"),
        (DeadMotor, BUTTONS, {}, "Name one with idle="),
        (DeadMotor, spaces.Box(1, 2, (2,)), {}, "Name one with idle="),
        (DeadMotor, MOTORS, {"indices": 2}, "from 0 to 1"),
        (Rewire, BUTTONS, {"order": [0, 1]}, "once"),
        (Rewire, spaces.Discrete(1), {}, "two actions"),
        (Rewire, spaces.Box(0, np.inf, (2,)), {}, "bounds"),
    ],
)
def test_mistakes_are_named_on_construction(shift, space, arguments, message):
    with pytest.raises(InputError, match=message):
        shift(Echo(space), **arguments)
