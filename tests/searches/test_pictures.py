"""A whole split of an agent that sees pictures, with no V* given."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from searches.toys import linear
from torch import nn

import regret
from regret._base.progress import Progress
from regret._method.planning.plan import plans
from regret._method.planning.probed import EnvCache
from regret._searches.examination import Examined
from regret._searches.rewiring import Relabel
from regret._searches.search import Problem
from regret._searches.state import SearchState
from regret._searches.taught import _has_stalled
from regret._values.evaluator import Evaluator

SIDE = 40  # Large enough for RL to count as slow.
BRIEF = {"seeds": 1, "workers": 1, "episodes": 32, "head_steps": 3200, "steps": 512}


class Lamps(gym.Env):
    """A red lamp lights in one of four columns, and the button below it pays."""

    observation_space = gym.spaces.Box(0, 255, (SIDE, SIDE, 3), np.uint8)
    action_space = gym.spaces.Discrete(4)

    def __init__(self, colour=(255, 0, 0), moved=0):
        self.colour, self.moved = colour, moved

    def shown(self):
        self.lit, picture = self.np_random.integers(4), np.zeros((SIDE, SIDE, 3), np.uint8)
        picture[10:30, 10 * ((self.lit + self.moved) % 4) :][:, :10] = self.colour
        return picture

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self.shown(), {}

    def step(self, action):
        reward, self.time = float(action == self.lit), self.time + 1
        return self.shown(), reward, self.time == 8, False, {}


class RedColumns(nn.Module):
    def forward(self, pictures):
        return pictures[..., 0].mean(1).view(-1, 4, 10).mean(-1) / 255


def split(test, **options):
    agent = regret.Agent(RedColumns(), linear(40 * np.eye(4)))
    return regret.decompose(Lamps, test_arg=test, agent=agent, **BRIEF, **options)


def relabelled(game, steps, state, examined):
    """`steps` is left with those that the search itself took."""
    agent = regret.Agent(RedColumns(), linear(40 * np.eye(game.action_space.n, 4)))
    options = {"train": game, "train_arg": {"max_episode_steps": 400}, "agent": agent}
    plan = plans(options, EnvCache())[0]
    evaluation = plan.test.evaluation(0, 4, greedy=True, device="cpu").value
    given = {"training": None, "heads": plan.heads, "steps": 64, "limit": 64}
    with Evaluator(evaluation, agent.recognition.freeze()) as evaluator:
        steps.clear()
        problem = Problem(agent=agent, evaluator=evaluator, state=state, examined=examined, **given)
        return Relabel().run(problem, Progress())


@pytest.mark.parametrize(
    ("test", "verdict", "share"),
    [
        ({"moved": 1}, "over-specific", "drop_head"),
        ({"colour": (0, 255, 0)}, "under-specific", "drop_encoder"),
        ({"colour": (0, 0, 0)}, "unrecovered", "drop_unrecovered"),
    ],
)
def test_the_share_that_is_known_to_be_lost_leads(test, verdict, share):
    data = split(test).to_dict()
    assert (data["verdict"], data["at_least"]) == (verdict, True)
    assert data["summary"][share]["mean"] == pytest.approx(data["summary"]["drop"]["mean"], abs=0.1)
    assert data["summary"]["drop"]["mean"] > 0.9
    assert not {"paper", "fresh"} & {head["candidate"] for head in data["candidates"]}


def test_the_drop_alone_needs_no_smaller_head():
    data = split({"moved": 1}, drop_only=True).to_dict()
    assert data["summary"]["drop_head"]["mean"] > 0.9
    assert "own-shape" not in {head["candidate"] for head in data["candidates"]}


def test_a_whole_agent_whose_return_never_rose_is_not_scored(tmp_path):
    class Unpaid(Lamps):
        def step(self, action):
            picture, _, *rest = super().step(action)
            return picture, float(self.time == 1), *rest

    agent, options = regret.Agent(RedColumns(), linear(40 * np.eye(4))), BRIEF | {"head_steps": 256}
    data = regret.decompose(Lamps, Unpaid, agent=agent, out=tmp_path, **options).to_dict()
    assert "Train a reference" in (tmp_path / "log.json").read_text()
    assert data["controls"] == []


def test_heads_that_level_off_below_a_repair_are_evidence_against_the_encoder():
    def noisy_agent():  # Its features vary, and say nothing of a green lamp.
        def encoder(pictures):
            return RedColumns()(pictures) + 0.01 * torch.randn(len(pictures), 4)

        return regret.Agent(encoder, linear(40 * np.eye(4)))

    test = {"colour": (0, 255, 0)}
    data = regret.decompose(Lamps, test_arg=test, agent=noisy_agent(), **BRIEF).to_dict()
    [imitated] = [head for head in data["candidates"] if head["candidate"] == "imitate"]
    assert len(imitated["agreement"]) >= 3
    assert max(imitated["agreement"]) < 0.05
    assert (data["verdict"], data["evidence"]) == ("under-specific", ["input-adapter"])
    assert data["reference"]["value"] == pytest.approx(8)


def test_a_wiring_that_stalls_the_game_is_not_played_to_its_end():
    steps = []

    class Waiting(Lamps):
        """Time stands still under a wrong button, up to a far limit."""

        def step(self, action):
            steps.append(right := action == self.lit)
            self.time -= not right
            return super().step(action)

    assert relabelled(Waiting, steps, SearchState(slow=True), Examined(episode_length=8)) is None
    assert 0 < len(steps) <= 8 * (24 + 8 * 2 + 3 * 2)


@pytest.mark.parametrize(
    ("slow", "paired", "plays"), [(True, False, False), (False, True, False), (False, False, True)]
)
def test_many_wirings_are_climbed_only_where_that_could_pay(slow, paired, plays):
    steps = []

    class SixButtons(Lamps):
        action_space = gym.spaces.Discrete(6)

        def step(self, action):
            steps.append(action)
            return super().step(action)

    relabelled(SixButtons, steps, SearchState(slow=slow), Examined(paired=paired))
    assert bool(steps) == plays


@pytest.mark.parametrize(
    ("returns", "slow", "stalled"),
    [
        ([10, 10.1], True, True),
        ([10, 11], True, False),
        ([10, 10.1], False, False),
        ([10, 10, 9], False, True),
    ],
)
def test_lessons_end_after_one_round_of_little_gain_only_where_play_is_slow(returns, slow, stalled):
    assert _has_stalled(returns, SearchState(slow=slow)) == stalled
