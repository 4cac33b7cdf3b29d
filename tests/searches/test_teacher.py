"""Encoders with no head, whose heads a teacher teaches."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from searches.test_pictures import Lamps, RedColumns
from searches.toys import Homing, Showing, best_agent, linear, rotated
from torch import nn

import regret

BRIEF = {"seeds": 1, "workers": 1, "episodes": 16, "head_steps": 3200}
BRIEF |= {"learner": "ppo:envs=8,rollout=32,epochs=2,minibatches=2"}
TURN = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
SCRIPT = """
from torch import nn

class Policy(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(3, 6, bias=False), nn.ReLU())
        self.mean = nn.Linear(6, 3, bias=False)

    def forward(self, observations):
        return self.mean(self.body(observations))

class Other(Policy):
    pass
"""


def mean(result, key="R_rec"):
    return result.summary[key]["mean"]


class Lit(Lamps):
    """The number of the lamp, one-hot."""

    observation_space = gym.spaces.Box(0, 1, (4,))

    def shown(self):
        self.picture = super().shown()
        return np.eye(4, dtype=np.float32)[self.lit]


def pictured():
    env = Lit()
    return gym.wrappers.TransformObservation(env, lambda _: env.picture, Lamps.observation_space)


def test_a_rotation_loses_nothing_and_one_entry_most_and_they_share_the_teacher(tmp_path):
    encoders = {"one entry": linear([[1, 0, 0]]), "rotation": linear(TURN)}
    options = BRIEF | {"seeds": 2, "out": tmp_path, "search": ["decode", "imitate"]}
    whole, part = regret.recognition_regret(encoders, Homing, teacher=best_agent(), **options)
    assert (whole.findings.agent, whole.verdict) == ("rotation", "generalizes")
    assert mean(whole) == pytest.approx(0, abs=0.01)
    assert mean(part) > 0.5
    assert (part.verdict, part.findings.evidence) == ("under-specific", ["teacher"])
    assert part.findings.reference.value == pytest.approx(0, abs=1e-4)
    assert part.findings.at_least
    statuses = {each["variable"]: each["status"] for each in part.findings.explained["variables"]}
    assert [statuses[f"observation[{n}]"] for n in range(3)] == ["kept"] + ["unreadable"] * 2
    assert (tmp_path / "log.json").read_text().count("Evaluate the teacher") == 2
    assert regret.evaluate(whole.retrained_agent(), Homing, episodes=4).min() > -1e-3


@pytest.mark.parametrize("where", [{"env": pictured}, {"env": Lamps, "teacher_env": Lit}])
def test_the_teacher_sees_the_state_behind_the_encoders_pictures(where):
    teacher = regret.Agent(linear(np.eye(4)), linear(40 * np.eye(4)))
    result = regret.recognition_regret(RedColumns(), teacher=teacher, **where, **BRIEF)
    assert mean(result, "V_retrained") == pytest.approx(8)
    assert any("The teacher sees" in note for note in result.findings.notes)


def test_the_teacher_is_spared_a_shift_of_observations():
    shift = lambda env: Showing(env, rotated)  # noqa: E731
    result = regret.recognition_regret(
        linear(TURN), Homing, teacher=best_agent(), shift=shift, **BRIEF
    )
    assert mean(result, "V_retrained") == pytest.approx(0, abs=0.01)


def test_a_class_takes_the_weights_and_a_head_that_holds_it_exports(tmp_path):
    (script := tmp_path / "mine.py").write_text(SCRIPT)
    agent = best_agent()
    state = {"body.0.weight": agent.recognition.encoder[0].weight}
    torch.save(state | {"mean.weight": agent.decision.head.weight}, weights := tmp_path / "w.pt")
    teacher, encoder = f"{script}:Policy", linear(TURN)
    given = {"teacher": teacher, "weights": weights, "out": tmp_path / "run", **BRIEF}
    assert mean(regret.recognition_regret(encoder, Homing, **given)) == pytest.approx(0, abs=0.01)

    out, back = tmp_path / "agent.pt2", {"agent": encoder, "env": Homing}
    with pytest.raises(regret.InputError, match="Give --teacher again"):
        regret.export(tmp_path / "run", out, **back)
    program = torch.export.load(regret.export(tmp_path / "run", out, teacher=teacher, **back))
    places = torch.tensor([[0.1, -0.2, 0.3], [0.5, 0.0, -0.4]])
    assert torch.allclose(program.module()(places), -places, atol=0.01)
    with pytest.raises(regret.InputError, match="copy of the teacher's layers"):
        regret.load_agent(regret.Agent(encoder), head=tmp_path / "run/heads/seed-0.safetensors")
    with pytest.raises(regret.InputError, match="--teacher-weights"):
        regret.recognition_regret(f"{script}:Other", Homing, **given)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"teacher": best_agent(buttons=True)}, "6 numbers"),
        ({"teacher": best_agent(), "teacher_env": lambda: Homing(buttons=True)}, "It acts in Disc"),
        ({"teacher": regret.Agent(nn.Identity(), linear(np.eye(3)))}, "no better than chance"),
        ({"teacher": regret.Agent(linear(TURN))}, "no head"),
        (
            {"teacher": best_agent(), "env_arg": {"max_episode_steps": 3}, "teacher_env": Homing},
            "end",
        ),
        ({"teacher": best_agent(), "protocol": "paper"}, "--teacher cannot apply"),
        ({"teacher_env": Homing}, "Name it with --teacher"),
    ],
)
def test_a_teacher_that_cannot_teach_is_refused_before_any_job(options, message, tmp_path):
    with pytest.raises(regret.InputError, match=message):
        regret.recognition_regret(linear(TURN), Homing, out=tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_rows_of_a_study_share_a_teacher_only_if_they_ask_the_same_of_it():
    teacher = regret.Agent(linear(np.eye(4)), linear(40 * np.eye(4)))
    agents = {mode: {"actions": mode} for mode in ("sample", "greedy")}
    study = regret.Study(Lit, agents=agents, encoder=linear(np.eye(4)), teacher=teacher)
    assert [row.plan.greedy for row in study._rows({})[0]] == [False, True]
