import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from exact.toys import TINY, Finite, Groups, RandomProcess, head_with, random_process, table_of

import regret
from regret._values.exact import search
from regret._values.exact.chance import outcomes
from regret._values.exact.history import best_with_memory
from regret._values.exact.model import NotFinite
from regret._values.exact.planning import uniform_value
from regret.envs import KeyDoor


def chances_of(draw):
    found = {}
    for chance, outcome in outcomes(draw):
        found[outcome] = found.get(outcome, 0) + chance
    return found


def twice_compared(rng):
    draw = rng.random()
    return "low" if draw < 0.2 else "high" if draw >= 0.7 else "middle"


@pytest.mark.parametrize(
    ("draw", "expected"),
    [
        (lambda rng: rng.integers(2, 4), {2: 0.5, 3: 0.5}),
        (lambda rng: rng.integers(1, endpoint=True), {0: 0.5, 1: 0.5}),
        (lambda rng: rng.integers(2, size=2).sum(), {0: 0.25, 1: 0.5, 2: 0.25}),
        (lambda rng: rng.choice(["a", "b", "c"], p=[0.9, 0, 0.1]), {"a": 0.9, "c": 0.1}),
        (lambda rng: rng.uniform(-1, 3) > 0, {False: 0.25, True: 0.75}),
        (twice_compared, {"low": 0.2, "middle": 0.5, "high": 0.3}),
    ],
)
def test_every_outcome_of_a_draw_is_found(draw, expected):
    assert chances_of(draw) == pytest.approx(expected)


def test_a_loop_that_draws_until_it_succeeds_is_refused():
    def redraw(rng):
        while rng.integers(2) == 0:
            pass

    with pytest.raises(NotFinite, match="outcomes"):
        chances_of(redraw)


def test_the_table_holds_the_environments_own_chances_and_rewards():
    env, model = RandomProcess(0), table_of(random_process, seed=0)
    state = model.observations[model.shows]
    moves = np.zeros((6, 2, 6))
    index = state[:, None, None], np.arange(2)[:, None], state[model.successor]
    np.add.at(moves, index, model.probability)
    live = ~model.final
    assert moves[:5] == pytest.approx(env.moves)
    assert model.start[live] == pytest.approx(env.starts[state[live]])
    assert model.expected_reward[live] == pytest.approx(env.rewards[state[live]])
    assert model.horizon == 4


@pytest.mark.parametrize(
    ("name", "discount", "best"),
    [("FrozenLake-v1", 1, 0.7442), ("CliffWalking-v1", 0.9, -(1 - 0.9**13) / 0.1)],
)
def test_toy_text_is_solved(name, discount, best):
    assert best_with_memory(table_of(name), discount).value == pytest.approx(best, abs=5e-5)


def test_taxi_has_its_300_starts():
    model = table_of("Taxi")
    assert model.start[model.start > 0] == pytest.approx(np.full(300, 1 / 300))
    assert best_with_memory(model, 1).value == pytest.approx(7.93)


def test_the_manuals_environment_is_solved_exactly():
    page = Path(__file__).parents[2].joinpath("docs", "exact.md").read_text(encoding="utf-8")
    names = {}
    exec(page.split("```python")[1].split("result =")[0], names)
    assert best_with_memory(table_of(names["Ledge"]), 1) == (pytest.approx(1, abs=1e-3), True)


class Line(Finite):
    """Three steps to the end, each paying the action."""

    regret_traits = regret.Traits(finite=True)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = 0
        return 0, {}

    def step(self, action):
        self.state += 1
        return self.state, action + self.bonus(), self.state == 3, False, {}

    def bonus(self):
        return 0.0


class Jackpot(Line):
    def bonus(self):
        return 1e9 * (self.np_random.random() < 1e-9)


class HiddenState(Line):
    steps = 0

    def bonus(self):
        self.steps += 1
        return float(self.steps % 100 == 0)


class Gaussian(Line):
    def bonus(self):
        return self.np_random.normal()


class Continuous(Line):
    def bonus(self):
        return 0.1 * self.np_random.random()


class GlobalGenerator(Line):
    def bonus(self):
        return float(random.random() < 1e-9)


class OwnGenerator(Line):
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def bonus(self):
        return float(self.rng.random() < 1e-9)


class SamplesAnAction(Line):
    def __init__(self):
        self.action_space = gym.spaces.Discrete(2)

    def bonus(self):
        return self.action_space.sample() if self.np_random.random() < 1e-9 else 0.0


class RenamedGenerator(Line):
    regret_traits = Line.regret_traits

    def reset(self, *, seed=None, options=None):
        first = super().reset(seed=seed)
        self.rng = self.np_random
        return first

    def bonus(self):
        return float(self.rng.random() > 1 - 1e-9)


class Reseeds(Line):
    regret_traits = Line.regret_traits

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed or 0)


class Undeclared(Line):
    def step(self, action):
        return super().step(action)


def test_a_rare_event_counts_in_full():
    assert uniform_value(table_of(Jackpot), 1) == pytest.approx(3 * (0.5 + 1))


@pytest.mark.parametrize(
    ("env", "reason"),
    [
        (HiddenState, "get_state misses something"),
        (Gaussian, "np_random.normal"),
        (Continuous, "continuous"),
        (GlobalGenerator, "other than np_random"),
        (OwnGenerator, "other than np_random"),
        (SamplesAnAction, "other than np_random"),
        (RenamedGenerator, "under another name"),
        (Reseeds, "replaces np_random"),
        (Undeclared, "does not declare"),
        (lambda: gym.wrappers.StickyAction(Line(), 1e-9), "StickyAction"),
    ],
)
def test_a_table_that_may_be_incomplete_is_refused(env, reason):
    with pytest.raises(NotFinite, match=reason):
        table_of(env)


def measured(env, encoder=None, **options):
    agent = regret.Agent(encoder or Groups((0,) * 8), head_with([[0, 0]]))
    options = TINY | {"optimal": 3, "episodes": 8} | options
    return regret.decompose(env, agent=agent, **options).to_dict()


def test_past_the_size_limit_values_are_sampled_and_the_result_says_so(monkeypatch):
    assert measured(Line)["settings"]["values"] == "exact"
    monkeypatch.setattr(search, "MAX_STATES", 3)
    result = measured(Line)
    assert result["settings"]["values"] == "sampled"
    assert result["seeds"][0]["R_rec_floor"] is None
    assert any("sampled, not exact, because it has over 3 states" in w for w in result["warnings"])


def test_undiscounted_returns_without_a_step_limit_are_sampled():
    result = measured(lambda: RandomProcess(0))
    assert any("no step limit" in warning for warning in result["warnings"])


def test_a_stochastic_encoder_that_does_not_list_its_outcomes_is_sampled():
    result = measured(Line, lambda x: x[:, None].clone().normal_())
    assert result["settings"]["values"] == "sampled"
    assert any("the encoder is stochastic" in note for note in result["notes"])


class FlatPrize(KeyDoor):
    """Random play almost never reaches the goal, whose reward no longer shrinks with time."""

    def _reward(self):
        return 1.0


class DrawnOnce(Line):
    """Each copy has a chance of its own, and every episode of any fits the table of another."""

    def __init__(self):
        self.chance = random.uniform(0.2, 0.8)

    def bonus(self):
        return float(self.np_random.random() < self.chance)


@pytest.mark.parametrize(
    ("env", "reason"),
    [(lambda: FlatPrize(max_steps=30), "paid 1 at step"), (DrawnOnce, "copies differ")],
)
def test_a_table_is_checked_where_it_pays_and_on_other_copies(env, reason):
    with pytest.raises(NotFinite, match=reason):
        table_of(env)
