import copy
import json
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch
from gymnasium import spaces
from metrics.toys import TINY, Dot, Targets, stacked_dots, task_of
from torch import distributions, nn

from regret._agent import Agent, Recognition
from regret._base import limits
from regret._base.errors import InputError, RunError
from regret._base.record import Record, weights_of
from regret._base.seeding import global_state, seeded, set_global_state
from regret._base.settings import SAC, Network
from regret._learning.adam import Adam, Group
from regret._learning.blueprint import Blueprint
from regret._learning.sac.agents import isolated_encoder, sac_agent, sac_head
from regret._learning.sac.isolated import ISOLATED
from regret._learning.sac.networks import Actor
from regret._learning.sac.trainer import SACTrainer
from regret._spaces.actions import actions_of
from regret._values.evaluation import episode_returns
from regret.envs import _SHIFTS, Control
from regret.objectives import OBJECTIVES

ACTIONS = actions_of(Targets.action_space)
EVERY_ISOLATED = {name: name for name in ISOLATED}


@contextmanager
def training(task, method="none", settings=TINY, agent=None, **options):
    objective = OBJECTIVES[method]
    with seeded(0, "training"), task.open(settings.envs) as envs:
        shape = envs[0].env.observation_space.shape
        agent = agent or sac_agent(shape, envs[0].actions, settings, objective)
        yield agent, SACTrainer(agent, envs, settings, objective, seed=0, **options)


def run(trainer, updates):
    while trainer.updates < updates:
        trainer.advance(0)


def same(first, second):
    return first.keys() == second.keys() and all(torch.equal(first[k], second[k]) for k in first)


def mean_return(agent, task):
    with task.open(8) as envs:
        return episode_returns(agent, task, envs, range(16)).mean()


@pytest.mark.parametrize("method", OBJECTIVES)
def test_updates_by_hand_equal_autograds(method, monkeypatch):
    def trained():
        with training(task_of(Targets), method, isolated={"x": "deepmdp"}) as (agent, trainer):
            run(trainer, 12)
        learner, isolated = trainer._learner, weights_of(trainer.isolated["x"])
        targets = weights_of(learner.value.target_critic)
        return weights_of(agent), learner.losses, learner.log_temperature, targets, isolated

    by_hand = trained()
    monkeypatch.setattr("regret._learning.sac.trainer.ByHand", lambda learner: learner)
    torch.testing.assert_close(by_hand, trained(), atol=2e-5, rtol=1e-3)


FAST = replace(TINY, batch=64, warm_up=200, hidden=32, learning_rate=5e-3, discount=0.0)


def test_it_learns_within_the_action_bounds_silently(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    task = task_of(Targets)
    with training(task, settings=FAST) as (agent, trainer):
        assert mean_return(agent, task) < -3
        run(trainer, 300)
    assert mean_return(agent, task) > -1.2
    assert trainer.updates == 200 + (trainer.steps - 200) // 2
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_a_fresh_head_learns_on_a_frozen_encoder_which_stays_as_it_was():
    task, recognition = task_of(Targets), Recognition(nn.BatchNorm1d(2)).freeze()
    agent = Agent(recognition, sac_head(2, ACTIONS, FAST))
    before = recognition.digests()
    with training(task, "mico", FAST, agent) as (_, trainer):
        run(trainer, 300)
    assert mean_return(agent, task) > -1.2
    assert recognition.digests() == before


@pytest.mark.usefixtures("renderer")
@pytest.mark.parametrize("method", OBJECTIVES)
def test_every_method_trains_from_pixels(method):
    task = task_of(lambda: Control("cartpole", "balance", pixels=True, size=24))
    with training(task, method, replace(TINY, envs=1, warm_up=2)) as (agent, trainer):
        before = weights_of(agent.recognition)
        run(trainer, 3)
    after = weights_of(agent.recognition)
    assert all(after[key].isfinite().all() and (after[key] != before[key]).any() for key in after)
    assert trainer.state().tensors["replay/frames/frame"].dtype == torch.uint8


@pytest.mark.parametrize("factory", [Targets, stacked_dots])
def test_the_actor_never_trains_the_critic_s_encoder(factory):
    with training(task_of(factory)) as (agent, trainer):
        trainer._learner.value.optimizers["critic"].groups[0].rate = 0.0
        before, everything = weights_of(trainer._learner.value.encoder), weights_of(agent)
        run(trainer, 10)
    assert same(before, weights_of(trainer._learner.value.encoder))
    changed = {key for key, value in agent.state_dict().items() if (value != everything[key]).any()}
    assert any("head" in key for key in changed)
    assert agent.recognition.encoder is trainer._learner.value.encoder
    assert not any("encoder" in key for key in changed)


def test_from_pixels_the_head_on_the_critic_s_features_learns():
    class Bright(Dot):
        def draw(self):
            return np.full_like(super().draw(), 127 + 127 * np.tanh(self.state[0]))

    task = task_of(Bright)
    with training(task, settings=replace(FAST, batch=32, learning_rate=1e-3)) as (agent, trainer):
        before = weights_of(trainer._learner.explorer)
        assert mean_return(agent, task) < -3
        run(trainer, 300)
    assert mean_return(agent, task) > -2
    assert all((now != before[k]).any() for k, now in trainer._learner.explorer.named_parameters())


@pytest.mark.parametrize("method", [name for name in OBJECTIVES if name != "none"])
def test_an_objective_trains_the_encoder_without_the_critic(method):
    with training(task_of(Targets), method) as (_, trainer):
        trainer._learner.value.optimizers["critic"].groups[0].rate = 0.0
        before = weights_of(trainer._learner.value.encoder)
        run(trainer, 2)
    assert not same(before, weights_of(trainer._learner.value.encoder))


@pytest.mark.parametrize(
    ("factory", "shifts"), [(Targets, []), (Dot, [_SHIFTS["gaussian-background"]])]
)
def test_isolated_encoders_learn_and_leave_the_agent_bit_identical(factory, shifts):
    task = task_of(factory, *shifts)
    with training(task) as (alone, trainer):
        run(trainer, 12)
    with training(task, isolated=EVERY_ISOLATED) as (agent, trainer):
        before = {name: weights_of(encoder) for name, encoder in trainer.isolated.items()}
        run(trainer, 12)
    assert same(weights_of(alone), weights_of(agent))
    assert not any(same(before[name], weights_of(trainer.isolated[name])) for name in ISOLATED)

    with training(task, isolated={"simsr": "simsr"}) as (_, single):
        run(single, 12)
    rebuilt = isolated_encoder(factory.observation_space.shape, TINY, "simsr")
    rebuilt.load_state_dict(single.isolated["simsr"].encoder.state_dict())
    assert same(weights_of(rebuilt), weights_of(trainer.isolated["simsr"].encoder))


@pytest.mark.parametrize("stop", [2, 9, 14])
@pytest.mark.parametrize(("factory", "method"), [(Targets, "rap"), (stacked_dots, "mico")])
def test_a_resumed_run_is_bit_identical(factory, method, stop):
    options = {"settings": replace(TINY, capacity=20), "isolated": {"q": "critic-loss"}}
    with training(task_of(factory), method, **options) as (whole, first):
        for _ in range(stop):
            first.advance(0)
        record, weights, generators = first.state(), weights_of(whole), global_state()
        run(first, 24)
    tensors = safetensors.torch.load(safetensors.torch.save(record.tensors))
    with training(task_of(factory), method, **options) as (resumed, second):
        resumed.load_state_dict(weights)
        assert second.restore(Record(json.loads(json.dumps(record.facts)), tensors))
        set_global_state(generators)
        run(second, 24)
    assert same(weights_of(whole), weights_of(resumed))
    assert same(first.state().tensors, second.state().tensors)


def test_an_environment_that_will_not_replay_is_noticed():
    with training(task_of(Targets)) as (_, trainer):
        run(trainer, 9)
        record = trainer.state()
    record.facts["episodes"][0]["seed"] += 1
    with training(task_of(Targets)) as (_, trainer):
        assert not trainer.restore(record)


def test_prefilters_come_before_the_encoder():
    built = sac_agent((1,), ACTIONS, TINY, OBJECTIVES["dbc"])
    agent = Agent(built.recognition, built.decision, prefilter=lambda x: x[:, :1])
    with training(task_of(Targets), "dbc", agent=agent, isolated={"m": "mico"}) as (_, trainer):
        run(trainer, 9)
    for recognition in (agent.recognition, trainer.isolated["m"]):
        first, second = recognition(torch.tensor([[1.0, 2.0], [1.0, -7.0]]))
        torch.testing.assert_close(first, second)


def test_an_infinite_loss_names_the_environment_seed_and_step():
    with (
        training(task_of(Targets, pay=1e30)) as (_, trainer),
        pytest.raises(RunError, match=r"critic loss .* in Toy, with run seed 0, at step 8"),
    ):
        run(trainer, 1)


def test_adam_equals_torch_s():
    ours = nn.Linear(3, 2)
    theirs = copy.deepcopy(ours)
    adam = Adam(Group([ours.weight], 0.1, decay=0.3), Group([ours.bias], 0.02, beta1=0.5))
    reference = torch.optim.Adam([theirs.weight], 0.1, weight_decay=0.3)
    reference.add_param_group(
        {"params": [theirs.bias], "lr": 0.02, "betas": (0.5, 0.999), "weight_decay": 0}
    )
    for inputs in torch.randn(5, 4, 3):
        adam.step(adam.gradients(ours(inputs).square().sum()))
        reference.zero_grad()
        theirs(inputs).square().sum().backward()
        reference.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())


def test_the_actor_s_density_is_that_of_a_squashed_gaussian():
    actor, features = (
        Actor(3, 8, actions_of(spaces.Box(0, 4, (2,)))).double(),
        torch.randn(5, 3).double(),
    )
    action, log_prob = actor.draw(features)
    mean, spread = actor.layers(features).chunk(2, -1)
    gaussian = distributions.Normal(mean, (6 * spread.tanh() - 4).exp())
    squashed = distributions.TransformedDistribution(gaussian, distributions.TanhTransform())
    torch.testing.assert_close(log_prob, squashed.log_prob(action).sum(-1))
    torch.testing.assert_close(actor.sample(features, 0 * mean), 2 + 2 * mean.tanh())
    torch.testing.assert_close(actor(features), 2 + 2 * mean.tanh())


@pytest.mark.parametrize("shape", [(3, 84, 84, 3), (84, 84, 9), (9, 84, 84)])
def test_the_pixel_network_has_the_study_s_sizes(shape):
    agent = sac_agent(shape, ACTIONS, replace(TINY, features=2), OBJECTIVES["rap"])
    assert agent.recognition.encoder.trunk.layers[0].weight.shape == (32, 9, 3, 3)
    assert agent.recognition.encoder.projection[0].weight.shape == (4, 39_200)
    assert agent(torch.zeros(1, *shape)).shape == (1, 1)


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (Targets.observation_space, spaces.Discrete(2)),
        (Targets.observation_space, Targets.observation_space),
        (spaces.Discrete(2), Targets.action_space),
    ],
)
def test_unsuitable_spaces_point_to_ppo(observations, actions):
    seen = {"shape": observations.shape, "actions": actions_of(actions)}
    with pytest.raises(InputError, match="--learner ppo"):
        Blueprint(**seen, network=Network(), learner=TINY).check()


@pytest.mark.parametrize("setting", ["batch", "capacity", "hidden", "updates_per_step", "envs"])
def test_settings_are_checked(setting):
    with pytest.raises(InputError, match=f"SAC's {setting}"):
        SAC(**{setting: 0})


@pytest.mark.parametrize("convolutions", [1, 2, 4])
def test_a_smaller_pixel_network_sees_each_frame_s_colours_as_channels(convolutions):
    settings = replace(TINY, convolutions=convolutions, channels=5)
    encoder = sac_agent((2, 17, 20, 3), ACTIONS, settings, OBJECTIVES["none"]).recognition.encoder
    pictures = 255 * torch.rand(3, 2, 17, 20, 3)
    maps = encoder.trunk.layers(pictures.permute(0, 1, 4, 2, 3).flatten(1, 2) / 255)
    assert maps.shape == (3, 5, 10 - 2 * convolutions, 11 - 2 * convolutions)
    torch.testing.assert_close(encoder.trunk(pictures), maps.permute(0, 2, 3, 1).flatten(1))
    assert encoder(pictures).shape == (3, TINY.features)
    assert not list(encoder.buffers())  # One would change the digests in stored heads.
    with pytest.raises(RuntimeError, match="invalid for input"):
        encoder(torch.rand(3, 2, 24, 24, 3))


def test_a_replay_that_will_outgrow_the_memory_is_announced_at_the_start(monkeypatch, recwarn):
    monkeypatch.setattr(limits, "memory_limit", lambda: 10**9)
    task, settings = task_of(Targets), replace(TINY, capacity=10**12)
    frame = 4 * Targets.observation_space.shape[0]
    with training(task, settings=settings) as (_, trainer):
        trainer.advance(10**9 // (2 * frame))
    assert not recwarn
    warned = pytest.warns(UserWarning, match=f"grow to {frame}.0 GB")
    with training(task, settings=settings) as (_, trainer), warned:
        trainer.advance(10**9)
