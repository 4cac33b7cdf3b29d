import itertools
from functools import cache

import numpy as np
import pytest
import torch
from exact.toys import random_process, table_of

from regret._environments.source import resolve
from regret._values.exact import history
from regret._values.exact.best_head import best_memoryless
from regret._values.exact.history import best_with_memory, merge_close
from regret._values.exact.planning import (
    policy_gradients,
    policy_value,
    policy_values,
    uniform_value,
)
from regret.prefilters import Blind, HideDoor


@cache
def aliased(seed):
    model = table_of(random_process, seed=seed)
    return model.seen_as(model.observations % 3)


def deterministic_policies(model):
    choices = itertools.product(range(model.actions), repeat=len(model.observations))
    return np.eye(model.actions)[list(choices)]


def best_by_trying_every_history(model, mass, steps):
    """`mass` is the chance of each state together with the history so far."""
    if not steps:
        return 0.0
    total = 0.0
    for observation in range(len(model.observations)):
        here, values = mass * (model.shows == observation), []
        for a in range(model.actions):
            weights = here[:, None] * model.probability[:, a]
            after = np.bincount(model.successor[:, a].ravel(), weights.ravel(), len(mass))
            ahead = best_by_trying_every_history(model, after, steps - 1)
            values.append(here @ model.expected_reward[:, a] + ahead)
        total += max(values)
    return total


@pytest.mark.parametrize("seed", range(3))
def test_planning_over_beliefs_equals_trying_every_history(seed):
    model = aliased(seed)
    bound = best_with_memory(model, 1)
    assert bound.attained
    assert bound.value == pytest.approx(best_by_trying_every_history(model, model.start, 4))


def test_a_search_cut_short_is_still_an_upper_bound(monkeypatch):
    model = aliased(0)
    monkeypatch.setattr(history, "MAX_BELIEFS", 5)
    bound = best_with_memory(model, 1)
    assert not bound.attained
    assert bound.value >= best_by_trying_every_history(model, model.start, 4)


@pytest.mark.parametrize("greedy", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_the_best_memoryless_policy_lies_between_enumeration_and_memory(seed, greedy):
    model, rng = aliased(seed), np.random.default_rng(0)
    ceiling = best_with_memory(model, 0.9).value
    policy, value = best_memoryless(model, 0.9, rng, ceiling=ceiling, greedy=greedy)
    enumerated = policy_values(model, deterministic_policies(model), 0.9).max()
    assert value == pytest.approx(policy_value(model, policy, 0.9))
    assert enumerated - 1e-9 <= value <= (enumerated if greedy else ceiling) + 1e-9


def test_the_gradient_matches_finite_differences():
    model, rng = aliased(1), np.random.default_rng(0)
    policy, direction = rng.dirichlet(np.ones(2), 3), rng.normal(size=(3, 2))
    gradient = policy_gradients(model, policy[None], 0.9)[1][0]
    higher, lower = (policy_value(model, policy + e * direction, 0.9) for e in (1e-6, -1e-6))
    assert (gradient * direction).sum() == pytest.approx((higher - lower) / 2e-6, rel=1e-6)


def test_outputs_within_the_tolerance_count_as_one():
    model = table_of(random_process, seed=0)
    outputs = np.array([1, 1 + 1e-7, 1 + 1e-3, 0.5, 0.5 + 1e-7, 0])
    assert len(model.seen_as(outputs).observations) == 6
    assert len(merge_close(model.seen_as(outputs)).observations) == 4


@pytest.mark.parametrize(("door", "best"), [("north", 0.910), ("center", 0.928), ("south", 0.919)])
def test_the_best_value_of_each_maze(door, best):
    model = table_of("KeyDoorTest", pairs=[("grey", door)])
    assert best_with_memory(model, 1).value == pytest.approx(best)


@pytest.mark.parametrize(("name", "observations"), [("KeyDoorTrain", 138), ("KeyDoorTest", 124)])
def test_the_scale_of_the_maze(name, observations):
    model = table_of(name)
    shown = model.shows[~model.final]
    assert (len(shown), len(set(shown))) == (176, observations)
    assert best_with_memory(model, 1) == (pytest.approx(0.919), True)
    assert uniform_value(model, 1) == pytest.approx(0.0240, abs=5e-5)


def test_a_hidden_door_costs_between_0_029_and_0_139():
    model = table_of(lambda: HideDoor().wrap(resolve("KeyDoorTest").make()))
    seen = torch.tensor(model.observations, dtype=torch.float32)
    assert torch.equal(Blind()(seen), seen)
    remembering = best_with_memory(model, 1).value
    rng = np.random.default_rng(0)
    memoryless = best_memoryless(model, 1, rng, ceiling=remembering, greedy=False)[1]
    assert remembering == pytest.approx(0.892)
    assert 1 - remembering / 0.919 == pytest.approx(0.0294, abs=5e-5)
    assert 0.791 <= memoryless < 0.792
    assert 1 - memoryless / 0.919 == pytest.approx(0.139, abs=5e-4)
