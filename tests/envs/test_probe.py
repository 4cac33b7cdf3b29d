"""Is it the environment that the user meant? Each fault is named, and good tasks pass quietly."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces, wrappers

import regret
from regret._base import limits
from regret._environments.probe import probe
from regret._environments.source import resolve
from regret._environments.traits import traits_of
from regret.envs import Crossing


class Walk(gym.Env):
    """Five steps from a random place, each paying three times where it is."""

    observation_space, action_space = spaces.Box(-np.inf, np.inf, (1,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.time = self.start(), 0
        return np.float32([self.place]), {}

    def step(self, action):
        self.place, self.time = self.place + action, self.time + 1
        return np.float32([self.place]), 3.0 * self.place, self.time == 5, False, {}

    def start(self):
        return self.np_random.random()


class Deterministic(Walk):
    def start(self):
        return 0.0


class FixedLayout(Walk):
    def __init__(self):
        self.rng = np.random.default_rng(7)
        self.layout = self.rng.random()

    def start(self):
        return self.layout


class GlobalChance(Walk):
    def start(self):
        return np.random.random()


class SeededOnce(FixedLayout):
    def start(self):
        return self.rng.random()


class Levels(Walk):
    level = 0

    def start(self):
        self.level += 1
        return self.level


class AlwaysSeven(Walk):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=7)


class GloballySeven(Walk):
    def start(self):
        np.random.seed(7)
        return np.random.random()


class Unseeded(Walk):
    def start(self):
        return np.random.default_rng().random()


class OneSimulator(Walk):
    def __init__(self, simulator={}):  # noqa: B006
        self.simulator = simulator

    place = property(lambda self: self.simulator["x"], lambda self, x: self.simulator.update(x=x))


class UnseededClient(gym.Env):
    observation_space, action_space, simulator = (
        Walk.observation_space,
        Walk.action_space,
        Unseeded(),
    )

    def reset(self, *, seed=None, options=None):
        return self.simulator.reset()

    def step(self, action):
        return self.simulator.step(action)


class OneLicence(Walk):
    taken = False

    def __init__(self):
        assert not OneLicence.taken
        OneLicence.taken = True

    def close(self):
        OneLicence.taken = False


class Tiring(Levels):
    def start(self):
        return super().start() + self.np_random.random()


class Noisy(gym.ObservationWrapper):
    def observation(self, observation):
        return observation + self.np_random.normal()


def bounded(bound):
    class Push(Walk):
        action_space = spaces.Box(-bound, bound, (1,))

        def step(self, action):
            return super().step(0)

    return Push


@pytest.mark.parametrize(
    "env",
    [
        *("CartPole-v1", "Pendulum-v1", "Blackjack-v1", "KeyDoorTrain", "ThreeStatesTest"),
        *(Walk, Deterministic, FixedLayout, GlobalChance, bounded(np.inf)),
        lambda: Noisy(Walk()),
        lambda: wrappers.TimeAwareObservation(gym.make("CartPole-v1")),
        lambda: wrappers.FrameStackObservation(wrappers.MaxAndSkipObservation(Walk(), 2), 4),
    ],
)
def test_a_sound_environment_gets_no_remark(env):
    found = probe(resolve(env))
    assert (found.warnings, found.notes, found.repeats) == ((), (), True)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (AlwaysSeven, "uses a fixed one"),
        (GloballySeven, "uses a fixed one"),
        (Unseeded, "will not repeat"),
        (Tiring, "depends on those before it"),
        (bounded(1e5), "bounds"),
    ],
)
def test_what_is_uncertain_gets_one_warning(env, cause):
    (warning,) = probe(resolve(env)).warnings
    assert cause in warning


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (SeededOnce, "identical episodes"),
        (Levels, "identical episodes"),
        (OneSimulator, "share their state"),
        (UnseededClient, "share their state"),
        (OneLicence, "second copy .* cannot be built"),
    ],
)
def test_copies_that_are_not_independent_are_played_in_turn_or_refused(env, cause):
    agent = regret.Agent(lambda seen: seen, lambda seen: seen.new_tensor([[0, 99]] * len(seen)))
    with pytest.raises(regret.InputError, match=cause):
        regret.decompose(env, agent=agent)
    returns = regret.evaluate(agent, env, episodes=4)
    starts = (returns - 45) / 15  # Five steps forward pay 3 (5 start + 15).
    assert len(set(starts)) == 4
    assert list(starts) == [1, 2, 3, 4] if env is Levels else (abs(starts - 0.5) < 0.5).all()


@pytest.mark.parametrize(
    ("env", "remark"),
    [
        ("BabyAI-GoToObj-v0", "left out: mission"),
        (bounded(np.finfo(np.float32).max), "read as no bound"),
        (lambda: wrappers.NormalizeObservation(Walk()), "frozen with no statistics"),
        (lambda: wrappers.TransformReward(Walk(), lambda paid: paid - 1), "changes the rewards"),
    ],
)
def test_what_may_be_meant_gets_a_note(env, remark):
    found = probe(resolve(env))
    assert found.warnings == ()
    assert [remark in note for note in found.notes] == [True]


def test_one_instance_serves_only_where_one_copy_runs():
    env = Walk()
    with pytest.raises(regret.InputError, match="same environment each time"):
        probe(resolve(lambda: wrappers.TimeLimit(env, 9)))
    assert probe(resolve(lambda: env), side_by_side=False).warnings == ()


def test_frame_skip_and_sticky_actions_are_recorded():
    def skipping():
        return wrappers.MaxAndSkipObservation(gym.make("ALE/Pong-v5", obs_type="ram"), 3)

    facts = probe(resolve(skipping), discount=0.9, side_by_side=False).facts
    assert (facts["frame_skip"], facts["sticky_probability"]) == (12, 0.25)
    assert (facts["id"], facts["wrappers"]) == ("ALE/Pong-v5", ["MaxAndSkipObservation"])


def test_a_subclass_with_other_rules_inherits_no_optimum():
    class FlatPrize(Crossing):
        def _reward(self):
            return -1.0

    assert traits_of(Crossing()).optimal == pytest.approx(0.96, abs=0.001)
    assert (traits_of(FlatPrize()).optimal, traits_of(FlatPrize()).worst) == (None, None)


def test_limits_name_the_size(monkeypatch):
    monkeypatch.setattr(limits, "MAX_OBSERVATION", 100)
    with pytest.raises(regret.InputError, match=r"\(7, 7, 3\), which is 147 numbers"):
        probe(resolve("KeyDoorTrain"))
    limits.check_memory(1e6, "A rollout", "")
    with pytest.raises(regret.InputError, match=r"A rollout would take 1,000,000\.0 GB"):
        limits.check_memory(1e15, "A rollout", "")


def test_a_shift_keeps_what_it_cannot_make_untrue():
    def behind(shift):
        return probe(resolve("Crossing").changed(None, shift))

    plain, idle, rewired = behind(None), behind("sticky:severity=0"), behind("rewire")
    assert idle.traits.optimal == plain.traits.optimal
    assert idle.pays_like(plain)
    assert (rewired.traits.optimal, rewired.traits.worst) == (None, 0)
    assert rewired.pays_like(plain)
