"""Explanations whose answer is known."""

import json
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from torch import nn
from typer.testing import CliRunner

import regret
from regret._cli import app
from regret._explain.probes import Score

explain = partial(regret.explain, steps=1200)


def fates(found):
    return {row["variable"]: (row["status"], row["layer"]) for row in found.to_dict()["variables"]}


def at_cut(found, variable):
    return found.to_frame().query("at_cut and variable == @variable").iloc[0]


@pytest.mark.parametrize(("prefilter", "test"), [("HideDoor", 0), ("Identity", 1)])
def test_at_the_start_of_the_grey_maze_only_hide_door_loses_the_door(prefilter, test):
    start = {"max_episode_steps": 1}
    found = explain(
        *("KeyDoorTrain", "KeyDoorTest"),
        train_arg=start,
        test_arg=start,
        prefilter=prefilter,
        steps=480,
    )
    door = at_cut(found, "door_y")
    assert (door.train, door.test) == pytest.approx((1, test), abs=0.05)
    assert list(found.lost) == ([] if test else ["door_y"])
    assert "never varies: agent_x" in found.to_dict()["notes"][0]


def test_just_counter_keeps_the_time_and_loses_the_ball():
    found = regret.explain("PongTrain", "PongUnseenStarts", prefilter="JustCounter")
    assert fates(found)["time"] == ("kept", None)
    assert fates(found)["ball_y"] == ("lost", "JustCounter")


class Dropping(nn.Module):
    """Its second layer gives the cart's position no weight."""

    def __init__(self):
        super().__init__()
        self.first, self.second, self.third = nn.Linear(4, 4), nn.Linear(4, 4), nn.Linear(4, 8)
        self.first.weight.data = 2 * torch.eye(4)
        self.second.weight.data = torch.diag(torch.tensor([0.0, 1, 1, 1]))

    def forward(self, observations):
        return self.third(self.second(self.first(observations)))


def test_an_encoder_that_drops_an_entry_loses_it_at_that_layer():
    found = explain("CartPole-v1", encoder=Dropping(), train_arg={"max_episode_steps": 4})
    assert found.sentence == "cart_position is dropped at second."
    position = found.to_frame().query("variable == 'cart_position'").set_index("layer").train
    assert position["first"] > 0.99
    assert position["second"] < 0.2
    assert at_cut(found, "pole_angle").train > 0.99


def test_with_no_shift_nothing_is_lost_and_shuffled_labels_score_0():
    rng = np.random.default_rng(0)

    def state(env):
        return {"angle": env.unwrapped.state[2], "real": rng.normal(), "kind": rng.integers(3)}

    encoder = nn.Sequential(nn.Linear(4, 16), nn.Tanh())
    found = explain("CartPole-v1", "CartPole-v1", encoder=encoder, state=state)
    assert not found.lost
    assert fates(found)["angle"] == ("kept", None)
    assert found.to_frame().query("variable != 'angle'")[["train", "test"]].max(axis=None) < 0.04


def test_a_linear_map_undoes_a_permutation_and_the_code_is_new():
    agent = regret.Agent(nn.Identity(), nn.Linear(4, 2))
    facts = explain("CartPole-v1", agent=agent, test_shift="affine:scale=-1").to_dict()
    assert {each["status"] for each in facts["variables"]} == {"recoded"}
    assert facts["drift"][-1]["distance"] > 1
    assert facts["drift"][-1]["after_map"] < 0.02


def test_equal_rewards_do_not_pass_for_equal_states():
    found = explain("MountainCar-v0", encoder=nn.Identity(), test_shift="rewire")
    facts = found.to_dict()
    assert (facts["paired"], facts["drift"], found.lost) == (False, [], {})
    assert "do not stay in step" in facts["notes"][0]
    assert at_cut(found, "position").test > 0.95


def test_intervals_over_episodes_cover_the_true_score():
    rng, episode, covered = np.random.default_rng(0), np.arange(400) % 10, 0
    for _ in range(300):
        losses = rng.gamma(8, 1 / 16, 10)[episode] * rng.exponential(size=400)  # The mean is 0.5.
        score = Score.of(losses, np.ones(400), episode)
        covered += score.low <= 0.5 <= score.high
    assert 0.9 < covered / 300 < 0.99


class Dots(gym.Env):
    """A red dot in the top half and a green one in the bottom half, anywhere at each step."""

    observation_space, action_space = spaces.Box(0, 255, (16, 16, 3), np.uint8), spaces.Discrete(2)

    def __init__(self, upper=0):
        self.upper, self.steps = upper, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        self.at, picture = self.np_random.integers(16, size=2), np.zeros((16, 16, 3), np.uint8)
        picture[4, self.at[0], self.upper] = picture[12, self.at[1], 1] = 255
        self.steps += 1
        return picture, 0.0, False, self.steps % 10 == 0, {}

    def regret_state(self):
        return {"<b>upper</b>": self.at[0], "$lower$": self.at[1]}


class BlindToBlue(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv2d(3, 3, 1), nn.Conv2d(3, 1, 1, bias=False)
        self.conv1.weight.data = torch.eye(3)[..., None, None]
        self.conv2.weight.data = torch.tensor([1.0, 1, 0]).view(1, 3, 1, 1)

    def forward(self, pictures):
        return self.conv2(self.conv1(pictures.movedim(-1, 1)))[:, 0, [4, 12]].flatten(1) / 255


def side_of_upper(features):
    return features[:, :16].view(-1, 2, 8).sum(-1)


@pytest.fixture(scope="module")
def dots():
    return explain(Dots, partial(Dots, 2), agent=regret.Agent(BlindToBlue(), side_of_upper))


def test_a_dot_that_turns_blue_is_lost_at_the_layer_that_is_blind_to_blue(dots):
    assert dots.sentence == "<b>upper</b> is lost at conv2."
    assert fates(dots)["$lower$"] == ("kept", None)
    assert dots.to_dict()["agreement"]["mean"] == pytest.approx(0.5, abs=0.06)


def test_the_maps_and_the_confused_pairs_point_at_that_dot(dots):
    pictures = dots._pictures
    gone = pictures["map/train"] - pictures["map/test"]
    assert gone[4].min() > 0.9 > 0.1 > np.delete(gone, 4, 0).max()
    assert (pictures["saliency/train"].sum(-1).argmax(-1) == 4).all()
    assert pictures["saliency/test"].max() < 1e-3 * pictures["saliency/train"].max()
    first, second = pictures["confused/train"][:2]
    assert np.array_equal(first[12], second[12])
    assert (first[4, :, 0].argmax() < 8) != (second[4, :, 0].argmax() < 8)


def test_a_name_stays_text_and_the_page_needs_no_network(dots):
    page = dots.table("html")
    assert "&lt;b&gt;upper&lt;/b&gt; is lost" in page
    assert "<b>" not in page + dots._repr_html_()
    assert "//" not in "".join(part.partition('"')[2] for part in page.split('src="'))
    assert r"\$lower\$" in dots.table("latex")
    assert r"\$lower\$" in dots.plot().axes[1].get_title()
    assert all(dots.plot(kind).axes for kind in ("map", "saliency", "confused", "drift"))


def test_keys_that_change_are_refused_before_any_collecting():
    calls = []

    def state(env):
        calls.append(env)
        return {"x": 1} | ({"falling": 1} if env.unwrapped.state[3] > 0.5 else {})

    with pytest.raises(regret.InputError, match="changes its keys: falling"):
        explain("CartPole-v1", encoder=nn.Identity(), state=state)
    assert len(set(calls)) == 2


def test_the_command_prints_what_it_saves(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.py").write_text("def read(env):\n    return {'x': env.unwrapped.state[0]}")
    words = "explain --train CartPole-v1 --prefilter Identity --state mine.py:read --steps 600"
    done = CliRunner().invoke(app, [*words.split(), "--json"])
    (folder,) = (tmp_path / "runs").iterdir()
    facts = json.loads(done.stdout)
    assert facts == json.loads((folder / "explanation.json").read_text())
    assert [row["at_cut"] for row in facts["probes"]] == [False, True]
    assert {"explanation.html", "probes.csv", "probes.pdf"} <= {f.name for f in folder.iterdir()}


def test_a_run_with_no_pairs_is_played_again_and_a_users_file_is_left_alone(tmp_path):
    brief = {"preset": "quick", "steps": 64, "head_steps": 32, "learner": "ppo:envs=2,rollout=16"}
    brief |= {"seeds": 1, "episodes": 2, "protocol": "paper", "workers": 1}
    regret.decompose("CartPole-v1", test_shift="rewire", **brief, out=tmp_path / "run")
    facts = explain(tmp_path / "run", steps=600).to_dict()
    assert (facts["settings"]["test"], facts["paired"]) == ("CartPole-v1 + rewire", False)
    (tmp_path / "probes.csv").write_text("mine")
    with pytest.raises(regret.InputError, match="regret did not write it"):
        explain(tmp_path / "run", out=tmp_path, state=lambda env: 1 / 0)
