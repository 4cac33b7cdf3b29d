"""What every learner must do, and the other ways of training that the searches use."""

import copy
import json
from dataclasses import replace
from functools import partial
from unittest.mock import patch

import gymnasium as gym
import numpy as np
import pytest
import torch
from learning.toys import SPACES, Match, evaluation_of
from torch import nn

import regret
from regret._agent import Agent, Recognition
from regret._base import limits
from regret._base.progress import Progress
from regret._base.record import Record, weights_of
from regret._base.seeding import seeded
from regret._base.settings import PPO, SAC, Network, SkrlPPO
from regret._learning import adam
from regret._learning.blueprint import Blueprint
from regret._learning.fit import Budget
from regret._learning.heads import Head, HeadPlan
from regret._learning.learners import LEARNERS, learner_of
from regret._learning.ppo.learner import StockPPO
from regret._learning.q_learning import QTrainer, lookahead, q_head, train_q_head
from regret._learning.sac.agents import sac_head
from regret._learning.train import can_fine_tune, fine_tune, train_agent, train_head
from regret._spaces.actions import actions_of
from regret._values.evaluator import Evaluator

_PPO = {"envs": 8, "rollout": 16, "epochs": 4, "learning_rate": 0.01, "discount": 0.5}
_SAC = {"hidden": 32, "encoder_hidden": 32, "features": 8, "learning_rate": 0.01, "discount": 0}
SETTINGS = {
    "ppo": PPO(**_PPO, schedule="linear"),
    "skrl": SkrlPPO(**_PPO, schedule="kl"),
    "sac": SAC(**_SAC, envs=8, batch=32, warm_up=64, updates_per_step=0.06, temperature=0.01),
}
TINY = {"seeds": 1, "steps": 64, "head_steps": 64, "episodes": 2, "optimal": 0, "workers": 1}


def plan_of(kind, settings=SETTINGS["ppo"], width=2):
    return HeadPlan(
        width=width, hidden=(16,), actions=actions_of(SPACES[kind][0]), learner=settings
    )


def evaluator_of(kind, recognition, masked=False, greedy=True):
    return Evaluator(evaluation_of(partial(Match, kind, masked), greedy=greedy), recognition)


def badly_scaled():
    return Recognition(lambda seen: 1e-3 * seen + 1).freeze()


def assert_resumes_exactly(train):
    """`train(progress)` returns a curve and a module. Also returns that curve."""
    saved = []

    def run(progress):
        with seeded(0, "test"):
            curve, module = train(progress)
        return curve, weights_of(module)

    whole = run(Progress(lambda sent: saved.extend(copy.deepcopy(vars(sent)).values()), interval=0))
    record = [each for each in saved if isinstance(each, Record)][-2]
    resumed = run(Progress(saved=Record(json.loads(json.dumps(record.facts)), record.tensors)))
    assert resumed[0] == whole[0]
    torch.testing.assert_close(resumed[1], whole[1], rtol=0, atol=0)
    return whole[0]


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_trains_a_whole_agent_and_resumes_exactly(name):
    settings, actions = SETTINGS[name], actions_of(SPACES["Box"][0])
    blueprint = Blueprint(shape=(2,), actions=actions, network=Network(), learner=settings)
    blueprint.check()
    assert learner_of(settings).name == name

    def train(progress):
        agent = blueprint.build()
        with evaluator_of("Box", agent.recognition) as evaluator:
            return train_agent(agent, blueprint, evaluator, Budget(1024, checks=3), progress)[
                0
            ], agent

    curve = assert_resumes_exactly(train)
    assert curve.values[-1] > curve.values[0] / 2


@pytest.mark.parametrize("name", LEARNERS)
def test_a_learner_trains_a_head_that_it_can_go_on_from(name):
    plan, recognition = plan_of("Box", SETTINGS[name]), Recognition(nn.BatchNorm1d(2)).freeze()
    before = recognition.digests()
    with seeded(0, "test"), evaluator_of("Box", recognition) as evaluator:
        head = plan.new("fresh")
        curve = train_head(head, plan.learner, evaluator, Budget(1024, checks=1), Progress())
    assert curve.values[-1] > curve.values[0] / 2
    assert recognition.digests() == before
    agent = Agent(recognition, head.decision)
    assert plan.can_continue(agent)
    torch.testing.assert_close(
        weights_of(plan.continued("paper", agent).decision), weights_of(head.decision)
    )


@pytest.mark.parametrize("name", ["ppo", "skrl"])
@pytest.mark.parametrize("kind", ["Discrete", "MultiDiscrete", "MultiBinary"])
def test_a_head_learns_each_kind_of_choice_under_a_mask(kind, name):
    with seeded(0, "test"), evaluator_of(kind, badly_scaled(), masked=True) as evaluator:
        head, budget = plan_of(kind).new("x"), Budget(512, checks=1)
        assert train_head(head, SETTINGS[name], evaluator, budget, Progress()).values[-1] == 0


@pytest.mark.parametrize("name", ["ppo", "skrl"])
def test_a_new_head_keeps_exploring_until_it_meets_a_reward(name):
    def unrewarded():
        return gym.wrappers.TransformReward(Match("Discrete"), lambda reward: 0.0)

    head = plan_of("Discrete").new("x")
    before = weights_of(head.decision.head[1:])
    with Evaluator(evaluation_of(unrewarded, greedy=False), badly_scaled()) as evaluator:
        train_head(head, SETTINGS[name], evaluator, Budget(256, checks=1), Progress())
    torch.testing.assert_close(weights_of(head.decision.head[1:]), before, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("options", "agents", "heads"),
    [
        ({}, "skrl", "ppo"),
        ({"learner": {"epochs": 2}}, "skrl", "ppo"),
        ({"learner": "skrl"}, "skrl", "skrl"),
        ({"learner": "ppo"}, "ppo", "ppo"),
        ({"recognition": "mico"}, "ppo", "ppo"),
        ({"preset": "paper"}, "ppo", "ppo"),
        ({"train": "FrozenLake-v1", "optimal": None}, "ppo", "ppo"),
    ],
)
def test_skrl_trains_the_agent_by_default_and_the_result_says_so(options, agents, heads):
    given = {**TINY, "train": Match, "preset": "quick", "protocol": "paper", **options}
    with patch.object(StockPPO, "_updater", autospec=True, side_effect=StockPPO._updater) as made:
        settings = regret.decompose(**given).to_dict()["settings"]
    assert (settings["learner"]["name"], settings["head_learner"]["name"]) == (agents, heads)
    assert made.call_count == [agents, heads].count("skrl")


def test_q_learning_in_torch_equals_its_numpy_path():
    def trained(hooked):
        with seeded(0, "test"), evaluator_of("Discrete", badly_scaled(), masked=True) as evaluator:
            head = q_head("x", plan_of("Discrete"))
            if hooked:
                head.scalers[0].register_forward_hook(lambda *_: None)
            QTrainer(head, evaluator).advance(2048)
        return head.decision(1e-3 * torch.eye(2) + 1)

    torch.testing.assert_close(trained(False), trained(True), atol=1e-3, rtol=1e-3)


def test_a_budget_doubles_while_it_is_asked_to_and_a_resumed_job_knows_that():
    def train(progress):
        head = plan_of("Discrete").new("fresh")
        budget = Budget(256, checks=1, grow=lambda curve: True, most=896)
        with evaluator_of("Discrete", badly_scaled()) as evaluator:
            return train_head(head, SETTINGS["ppo"], evaluator, budget, progress), head.modules

    assert assert_resumes_exactly(train).steps == [0, 256, 512, 896]


@pytest.mark.parametrize(("confirmed", "steps"), [(False, 256), (True, 0)])
def test_a_sampled_value_ends_training_only_if_more_episodes_confirm_it(confirmed, steps):
    head, budget = plan_of("Discrete").new("x"), Budget(256, enough=0)
    with evaluator_of("Discrete", badly_scaled()) as evaluator:
        evaluator.returns = lambda _, purpose: np.array([confirmed or purpose == "validate"]) - 0.5
        assert train_head(head, SETTINGS["ppo"], evaluator, budget, Progress()).steps[-1] == steps


class InPlace(nn.Linear):
    def forward(self, seen):
        return super().forward(seen.mul_(0.5))[..., None]


@pytest.mark.parametrize("kind", ["Discrete", "Box"])
def test_fine_tuning_opens_the_eyes_of_a_copy_of_a_blind_encoder(kind):
    plan, encoder = plan_of(kind, width=4), InPlace(2, 4)
    nn.init.zeros_(encoder.weight)
    evaluation = evaluation_of(partial(Match, kind), greedy=True)
    with seeded(0, "test"):
        agent = Agent(Recognition(encoder).freeze(), nn.Linear(4, plan.actions.outputs))
        assert can_fine_tune(agent, plan)
        tuned, curve = fine_tune(agent, plan, "x", evaluation, Budget(4096, checks=1), Progress())
    assert curve.values[-1] > -1.2  # No blind agent beats −2 by much.
    assert tuned.recognition.frozen
    assert not encoder.weight.any()


def test_a_scaled_sac_head_learns_from_features_of_any_size():
    settings = SETTINGS["sac"]
    with seeded(0, "test"), evaluator_of("Box", badly_scaled()) as evaluator:
        head = Head("x", sac_head(2, plan_of("Box").actions, settings, scaled=True))
        assert (
            train_head(head, settings, evaluator, Budget(1024, checks=1), Progress()).values[-1]
            > -1
        )


def test_a_q_head_learns_under_a_mask_acts_greedily_and_resumes_exactly():
    def train(progress):
        head = q_head("x", plan_of("Discrete"))
        with evaluator_of("Discrete", badly_scaled(), masked=True, greedy=False) as evaluator:
            return train_q_head(head, evaluator, Budget(2560, checks=1), progress), head.decision

    assert assert_resumes_exactly(train).values[-1] == 0


def test_a_lookahead_stops_at_each_end_and_bootstraps_unless_the_episode_terminated():
    rewards = np.array([[1.0], [2], [4], [8], [16], [32]])
    terminated, ended = (np.isin(np.arange(6), steps)[:, None] for steps in ([1], [1, 4]))
    returns, weights, last = lookahead(rewards, terminated, ended, 0.5, steps=2)
    assert returns.tolist() == [2, 2, 8, 16, 16, 32]
    assert weights.tolist() == [0, 0, 0.25, 0.25, 0.5, 0.5]
    assert last.tolist() == [1, 1, 3, 4, 4, 5]


def test_adam_falls_back_to_the_public_function_with_the_same_steps(monkeypatch):
    def stepped():
        adam._can_fuse.cache_clear()
        group = adam.Group([torch.ones(3), torch.ones(2)], 0.1, beta1=0.5, decay=0.3)
        for step in range(4):
            group.step([torch.arange(3.0) - step, torch.ones(2) * step])
        return group.weights, adam._can_fuse(torch.device("cpu"))

    with monkeypatch.context() as patch:
        patch.delattr(torch, "_fused_adam_")
        public, could = stepped()
    assert not could
    torch.testing.assert_close(public, stepped()[0])


class Pictured(gym.ObservationWrapper):
    observation_space = gym.spaces.Box(0, 255, (20, 20, 3), np.uint8)

    def observation(self, seen):
        return np.full((20, 20, 3), 100 + 100 * seen[0], np.uint8)


def test_what_skrl_trains_from_pictures_opens_again(tmp_path):
    def env():
        return Pictured(Match())

    learner = "skrl:envs=4,rollout=16,epochs=4"
    data = regret.decompose(env, learner=learner, protocol="paper", out=tmp_path, **TINY).to_dict()
    (agent,), (head,) = tmp_path.glob("agents/*"), tmp_path.glob("heads/*")
    assert regret.evaluate(agent, env, episodes=2).mean() == data["summary"]["V_train"]["mean"]
    assert regret.load_agent(head)(torch.zeros(1, 20, 20, 3)).shape == (1, 3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learner": "skrl:shuffle=no"}, "redraws its minibatches"),
        ({"learner": "skrl", "recognition": "mico"}, "no place for the extra loss"),
        ({"learner": "skrl", "isolated": "mico"}, "--learner sac"),
        ({"learner": "ppo:envs=10000000"}, "envs must be a number from 1 to 65,536"),
        ({"learner": "sac:envs=10000000"}, "envs must be a number from 1 to 65,536"),
        ({"learner": "ppo:rollout=10000000000"}, "GB of memory"),
        ({"learner": "sac:hidden=100000"}, "weights, and the limit"),
        ({"network": "width=1000000000"}, "weights, and the limit|GB of memory"),
        ({"network": Network(head=(20_000, 20_000))}, "weights, and the limit"),
    ],
)
def test_what_cannot_be_trained_is_refused_at_once(options, message):
    with pytest.raises(regret.InputError, match=message):
        regret.decompose(partial(Match, "Box"), **TINY, **options)


def test_more_copies_than_memory_holds_are_refused_after_a_few(monkeypatch):
    built = []

    def heavy():
        built.append(np.ones(2**22, np.uint8))
        return Match()

    monkeypatch.setattr(limits, "memory_limit", lambda: 2**30)
    with (
        pytest.raises(regret.InputError, match="60,000 copies"),
        evaluation_of(heavy).task.open(60_000),
    ):
        pass
    assert len(built) < 20


def test_numpy_scalars_are_stored_as_python_numbers():
    settings = replace(PPO(), envs=np.int8(100), clip=np.float32(0.5), shuffle=np.True_)
    assert json.dumps([settings.batch, settings.clip, settings.shuffle]) == "[6400, 0.5, true]"
    assert json.dumps(Network(head=np.array([8, 4])).head) == "[8, 4]"
