"""Every search, on a task where the head that it should find is known to exist."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from searches.toys import SMALL, Acting, Homing, Showing, best_agent, linear, rotated
from torch import nn

import regret
from regret._learning.fit import Curve
from regret._searches import SEARCHES
from regret._searches.state import SearchState

MIXING = np.array([[0.3, 1.2, 0.0], [-1.1, 0.0, 0.4], [0.0, 0.3, -1.3]])
BUTTONS = partial(Homing, buttons=True)


def shown_rotated(buttons=False):
    return Showing(Homing(buttons=buttons), rotated)


def motors_rotated():
    return Acting(Homing(), rotated)


def motors_mixed():
    return Acting(Homing(), MIXING.__rmatmul__)


def buttons_moved():
    return Acting(BUTTONS(), lambda action: (action + 2) % 6)


def split(test, buttons=False, agent=None, **options):
    train, agent = BUTTONS if buttons else Homing, agent or best_agent(buttons=buttons)
    best = regret.evaluate(best_agent(buttons=buttons), train, episodes=32).mean()
    return regret.decompose(train, test, agent=agent, **{**SMALL, "optimal": best} | options)


def value(result, key):
    return result.summary[key]["mean"]


@pytest.mark.parametrize(
    ("search", "test", "buttons"),
    [
        ("effects", motors_rotated, False),
        ("effects", motors_mixed, False),
        ("effects", buttons_moved, True),
        ("relabel", motors_rotated, False),
        ("relabel", buttons_moved, True),
        *((name, shown_rotated, False) for name in ("realign", "decode", "imitate")),
        *((name, partial(shown_rotated, True), True) for name in ("realign", "decode", "imitate")),
    ],
)
def test_a_search_alone_wins_the_old_return_back(search, test, buttons):
    result = split(test, buttons, search=search, control="none")
    assert value(result, "GR") > 0.5
    assert value(result, "GR_rec") < 0.03
    assert (result.verdict, result.to_dict()["winner"]["name"]) == ("over-specific", search)


class Aiming(gym.Env):
    """Actions 0 and 1 move left, and 2 and 3 right. The odd ones also fire, which hits at 2."""

    observation_space, action_space = gym.spaces.Box(-99, 99, (2,)), gym.spaces.Discrete(4)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.time = np.zeros(2, np.float32), 0
        return self.state.copy(), {}

    def step(self, action):
        hit = action == 1 and self.state[0] == 2  # Only one who comes from the right gets there.
        self.state += (1 if action > 1 else -1, hit)
        self.time += 1
        return self.state.copy(), float(hit), self.time == 12, False, {}


def test_actions_that_differ_only_in_good_play_are_told_apart():
    def aim(state):
        return torch.eye(4)[torch.where(state[:, 0] >= 2, 1, 2)]

    def swapped():
        return Acting(Aiming(), [3, 2, 1, 0].__getitem__)

    options = SMALL | {"search": "effects", "optimal": 5, "worst": 0, "head_steps": 8192}
    agent = regret.Agent(nn.Identity(), aim, q_values=True)
    result = regret.decompose(Aiming, swapped, agent=agent, control="none", **options)
    assert (value(result, "V_test"), value(result, "V_retrained")) == (0, 5)


def bent_agent():
    """Its features hold the observation, in a way that regression only roughly undoes."""
    encoder = nn.Sequential(linear(3 * np.eye(3)), nn.Softsign())
    return regret.Agent(encoder, lambda features: -features / (1 - features.abs()) / 3)


def timid_agent():
    return regret.Agent(best_agent().recognition, linear(-0.2 * np.c_[np.eye(3), -np.eye(3)]))


def test_inverting_the_encoder_recovers_the_observation():
    result = split(shown_rotated, agent=bent_agent(), search="invert", control="none")
    inversion = result.retrained_agent().decision.head.before[0]
    shown = torch.rand(50, 3, generator=torch.Generator().manual_seed(0)) - 0.5
    with torch.no_grad():
        features = bent_agent().recognition(shown)
        assert (inversion.guess(features) - shown).abs().max() > 0.05
        assert (inversion(features) - shown).abs().max() < 1e-3
    assert value(result, "GR_rec") < 0.01


@pytest.mark.parametrize("name", SEARCHES)
def test_the_head_of_every_search_opens_again_and_earns_what_the_result_states(name, tmp_path):
    test = motors_rotated if name in ("effects", "relabel") else shown_rotated
    options = {**SMALL, "search": name, "control": "none", "out": tmp_path, "head_steps": 1024}
    if name == "exact":
        train, test, agent = "KeyDoorTrain", "KeyDoorTest", None
        options |= {"steps": 256, "worst": None}
    else:
        train, options["optimal"] = Homing, 0
        agent = {"invert": bent_agent, "refine": timid_agent, "paper": timid_agent}.get(
            name, best_agent
        )()
    data = regret.decompose(train, test, agent=agent, **options).to_dict()
    [found] = [head for head in data["candidates"] if head["candidate"] == name]
    assert (data["winner"]["name"], found["title"]) == (name, SEARCHES[name].title)
    file = tmp_path / "heads/seed-0.safetensors"
    stored = regret.load_agent(agent, head=file) if agent else regret.load_agent(file)
    returns = regret.evaluate(stored, test, episodes=32, actions=data["settings"]["actions"])
    assert returns.mean() == pytest.approx(found["value"], abs=0.02 if name == "exact" else 1e-5)


def test_a_refined_head_is_stored_with_the_head_that_it_builds_on(tmp_path):
    def doubled():
        return Showing(Homing(), lambda observation: 2 * rotated(observation))

    poor = timid_agent()
    options = {"search": ["decode", "refine"], "control": "none", "head_steps": 4096}
    data = split(doubled, agent=poor, out=tmp_path, **options).to_dict()
    values = {head["candidate"]: head["value"] for head in data["candidates"]}
    assert values["original"] < values["decode"] < values["refine"]
    stored = regret.load_agent(poor, head=tmp_path / "heads/seed-0.safetensors")
    returns = regret.evaluate(stored, doubled, episodes=32, actions="greedy")
    assert returns.mean() == pytest.approx(values["refine"], abs=1e-5)


def test_an_encoder_gets_a_head_though_the_named_search_has_nothing_to_learn_from():
    options = SMALL | {"search": "off-policy", "optimal": 0, "head_steps": 256, "control": "none"}
    result = regret.recognition_regret(torch.zeros_like, Homing, **options)
    assert result.to_dict()["winner"]["name"] == "fresh"


def test_searches_stop_once_the_reference_is_reached():
    data = split(motors_rotated).to_dict()
    assert [head["candidate"] for head in data["candidates"]] == ["original", "effects", "paper"]
    assert [control["name"] for control in data["controls"]] == ["blind-replay"]
    assert (data["repairs"], data["warnings"]) == ([], [])


def test_no_teacher_is_used_where_the_two_environments_part():
    data = split(lambda: Showing(motors_mixed(), rotated), search="decode").to_dict()
    assert [head["candidate"] for head in data["candidates"]] == ["original"]
    assert (data["verdict"], data["at_most"]) == ("inconclusive", True)


def test_a_search_that_breaks_the_users_encoder_costs_nothing_else():
    def picky(observations):
        assert (observations == observations.round(decimals=2)).all(), "off the grid"
        return torch.cat([observations, -observations], -1).relu()

    def coarse(change):
        return Showing(Homing(), lambda observation: change(observation).round(2))

    train, test = partial(coarse, np.copy), partial(coarse, rotated)
    agent = regret.Agent(picky, best_agent().decision)
    options = {**SMALL, "optimal": 0, "search": ["decode", "imitate"], "control": "none"}
    result = regret.decompose(train, test, agent=agent, **options)
    assert any("decode search gave up" in w and "off the grid" in w for w in result.warnings)
    assert value(result, "GR_rec") < 0.05


@pytest.mark.parametrize(
    ("values", "leading", "grows"),
    [
        (np.linspace(0, 0.5, 11), 0.1, True),
        (np.full(11, 0.5), 0.1, False),  # It has levelled off.
        (np.linspace(0, 0.5, 11), 0.97, False),  # The verdict no longer depends on it.
        (np.linspace(0, 0.15, 11), 0.8, False),  # It would not catch up.
    ],
)
def test_a_budget_grows_only_for_a_search_that_may_move_the_verdict(values, leading, grows):
    curve = Curve(list(range(11)), list(values), [0.0] * 11)
    assert SearchState(best=1, worst=0, leading=leading).is_gaining(curve, 2) == grows


def test_a_budget_grows_up_to_the_users_limit():
    def steps(**limit):
        options = {"search": "fresh", "control": "none", "head_steps": 1280, **limit}
        return split(shown_rotated, **options).to_dict()["candidates"][-1]["steps"]

    assert (steps(), steps(max_head_steps=2560)) == (1280, 2560)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"search": "decod"}, "Did you mean decode"),
        ({"search": "exact"}, "does not apply"),
        ({"search": "fresh", "protocol": "paper"}, "--search cannot apply"),
        ({"control": "random"}, "untrained"),
        (
            {"control": "untrained", "agent": regret.Agent(torch.relu, linear(-np.eye(3)))},
            "none that",
        ),
    ],
)
def test_a_mistaken_search_or_control_is_named(options, words):
    with pytest.raises(regret.InputError, match=words):
        split(shown_rotated, **options)
