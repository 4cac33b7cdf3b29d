import copy
import json
import os

import numpy as np
import pytest
import safetensors.torch
import torch
from readers import scripts
from readers.helpers import (
    Pictures,
    assert_close,
    cartpole,
    observations,
    pendulum,
    proved,
    size,
    untrained,
)
from stable_baselines3 import A2C
from torch import nn

import regret
from regret._agent import Agent
from regret._base.errors import InputError
from regret._base.seeding import global_state
from regret._readers import inspect, list_cuts, load


def named(name):
    return f"{scripts.__file__}:{name}"


def cuts(source, make_env, **options):
    return [(cut.name, cut.width) for cut in list_cuts(source, make_env=make_env, **options)]


@pytest.mark.parametrize("cut", ["network", "network.0", "network.2", "network.4"])
def test_a_class_and_its_weights_keep_their_preprocessing_at_any_cut(cut, tmp_path):
    model = scripts.PixelAgent(type("Envs", (), {"single_action_space": Pictures.action_space}))
    torch.save(model.eval().state_dict(), tmp_path / "agent.pt")
    agent = proved(named("PixelAgent"), Pictures, weights=tmp_path / "agent.pt", cut=cut)
    seen = observations(Pictures)
    assert_close(agent(seen), model.actor(model.network(seen.permute(0, 3, 1, 2) / 255)))
    assert size(agent.recognition) + size(agent.decision) == size(model) - size(model.critic)
    features = agent.recognition(seen).detach()
    assert_close(agent.decision(features), agent.decision(features))
    assert_close(features, agent.recognition(seen))


def test_inspect_lists_cuts_and_preprocessing():
    weights = untrained(named("PixelAgent"), Pictures)
    found = json.loads(json.dumps(inspect(named("PixelAgent"), weights=weights, make_env=Pictures)))
    assert found["cuts"] == [
        {"name": "network.0", "width": 40, "default": False},
        {"name": "network.3", "width": 40, "default": False},
        {"name": "network", "width": 16, "default": True},
    ]
    assert "divides observations by 255" in found["preprocessing"][0]


def test_loading_is_repeatable_and_leaves_module_and_generators_alone():
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2))
    model[0].requires_grad_(False)
    before, random_state = copy.deepcopy(model.state_dict()), global_state()
    agent = load(model, make_env=cartpole)
    agent._prove(agent, cartpole())
    for tensor in agent.state_dict().values():
        tensor.zero_()
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)
    assert all(part.training for part in model.modules())
    assert not model[0].weight.requires_grad
    one, two = (load(named("small"), make_env=cartpole) for _ in range(2))
    assert one.recognition.digests() == two.recognition.digests()
    assert global_state() == random_state


def test_a_gaussian_actor_brings_its_spread():
    agent = proved(named("GaussianAgent"), pendulum)
    assert agent._origin["cut"] == "actor_mean.3"
    assert agent.decision.log_std.tolist() == [-0.5]


def test_a_q_network_is_greedy_and_keeps_a_clamp_that_ordinary_observations_never_meet():
    agent = proved(named("QNetwork:hidden=5"), cartpole)
    assert agent.decision.q_values
    assert_close(agent(torch.full((1, 4), 50.0)), agent(torch.full((1, 4), 3.0)))
    assert agent.recognition(observations(cartpole)).shape == (5, 5)


def test_a_squashed_actor_samples_as_its_script_does():
    model = scripts.SquashedActor(pendulum())
    agent, seen = proved(model, pendulum, cut="fc1"), observations(pendulum)
    mean, log_std = model(seen)
    drawn = agent.decision.sample(agent.recognition(seen), torch.ones(5, 1))
    assert_close(drawn, 2 * (mean + log_std.exp()).tanh())
    assert (size(agent.recognition), size(agent)) == (size(model.fc1), size(model))
    drawn.sum().backward()
    assert all(weight.grad is not None for weight in agent.decision.parameters())


def test_a_cleanrl_lstm_carries_its_state():
    model, seen = scripts.LstmAgent(None), observations(cartpole)
    agent = proved(model, cartpole)
    state = agent.recognition.initial_state(1)
    for observation in seen:
        features, state = agent.recognition.step(observation[None], state)
    assert_close(features[0], model.lstm(seen)[0][-1])


def test_only_layers_that_all_information_passes_through_are_cuts():
    model = scripts.Residual(4, 2)
    assert cuts(model, cartpole) == [("stem", 8)]
    agent, seen = proved(model, cartpole), observations(cartpole)
    assert_close(agent(seen).softmax(-1), model(seen)[1])
    assert size(agent.recognition) == size(model.stem)
    assert size(agent.decision) == size(model.inner) + size(model.out)


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        ("Residual", {"cut": "inner"}, "path around that layer. The usable cuts are stem"),
        ("Residual", {"cut": "out"}, "no weights after"),
        ("Residual", {"cut": "stme"}, "Did you mean stem"),
        ("Residual:n_actions=5", {}, "gives .* numbers .* Discrete"),
        ("Residual:obs_dim=9", {}, r"shape \(4,\)"),
        ("Residual", {"weights": None}, "No --weights .* random weights"),
        ("Residual", {"outputs": "logits"}, r"1 names, but .* \[7, 1\], \[7, 2\]"),
        ("Residual", {"outputs": "value,logit"}, "Did you mean logits"),
        ("Residual", {"outputs": "value,mean"}, "names nothing from which"),
        ("Residual", {"outputs": "state,logits"}, "recurrent state"),
        ("Residual", {"make_env": None}, "needs an environment"),
        ("Residual", {"weights": {"stem.weight": torch.zeros(1)}}, "do not fit Residual"),
        ("first_two", {"cut": "layer"}, "cannot be reached"),
    ],
)
def test_mistakes_get_a_message(source, options, message):
    weights = untrained(named(source), cartpole)
    with pytest.raises(InputError, match=message):
        load(named(source), **{"make_env": cartpole, "weights": weights, **options})


def test_the_proof_catches_a_head_that_differs():
    agent = load(scripts.mlp(4, 8, 2), make_env=cartpole)
    next(agent.decision.parameters()).data.neg_()
    with pytest.raises(InputError, match="does not give the original's actions"):
        agent._prove(agent, cartpole())


@pytest.mark.parametrize(
    "save",
    [
        safetensors.torch.save_file,
        lambda state, path: torch.save({"best": np.float64(3), "model": state}, path),
        lambda state, path: torch.save(({"other": torch.zeros(1)}, state), path),
        lambda state, path: torch.save({f"module.{k}": v for k, v in state.items()}, path),
    ],
)
def test_weights_are_found_however_they_were_saved(save, tmp_path):
    trained, seen = scripts.mlp(4, 8, 2), observations(cartpole)
    save(trained.state_dict(), tmp_path / "weights")
    assert_close(load(scripts.mlp(4, 8, 2), weights=tmp_path / "weights")(seen), trained(seen))


def test_any_path_like_object_names_a_file(tmp_path):
    trained = scripts.mlp(4, 8, 2)
    torch.save(trained.state_dict(), tmp_path / "weights")
    A2C("MlpPolicy", cartpole()).save(tmp_path / "model.zip")
    np.savez(tmp_path / "stats.npz", mean=np.ones(4), var=np.ones(4))
    (tmp_path / "run").mkdir()
    entries = {entry.name: entry for entry in os.scandir(tmp_path)}
    seen = observations(cartpole)
    own = {"weights": entries["weights"], "obs_stats": entries["stats.npz"]}
    assert_close(load(scripts.mlp(4, 8, 2), **own)(seen), trained(seen - 1))
    tiny = {"preset": "quick", "protocol": "paper", "head_steps": 64, "seeds": 1, "workers": 1}
    regret.decompose(
        "CartPole-v1", agent=entries["model.zip"], out=entries["run"], optimal=500, **tiny
    )
    assert regret.load_result(entries["run"]).to_dict()["settings"]["agent"] == "model"


def test_statistics_from_a_numpy_file(tmp_path):
    np.savez(tmp_path / "stats.npz", mean=np.ones(4), var=np.full(4, 4.0))
    agent = proved(named("first_two"), cartpole, obs_stats=tmp_path / "stats.npz")
    assert_close(agent(torch.full((1, 4), 5.0)), [[2, 2]])
    with pytest.raises(InputError, match=r"shape \(4,\)"):
        load(named("first_two"), obs_stats=tmp_path / "stats.npz", make_env=pendulum)


def test_an_encoder_alone_whole_or_up_to_a_cut():
    model, seen = scripts.mlp(4, 8, 6), observations(cartpole)
    assert cuts(model, cartpole, encoder_only=True) == [("1", 8), ("output", 6)]
    for cut, expected in [(None, model), ("output", model), ("1", model[:2])]:
        agent = proved(model, cartpole, cut=cut, encoder_only=True)
        assert agent.decision is None
        assert_close(agent(seen), expected(seen))


def test_an_agent_is_returned_as_it_is_or_cut_again():
    given, seen = Agent(scripts.mlp(4, 8, 6), scripts.mlp(6, 5, 2)), observations(cartpole)
    assert load(given) is given
    assert cuts(given, cartpole) == [("encoder.1", 8), ("encoder", 6), ("head.1", 5)]
    assert_close(proved(given, cartpole, cut="head.1")(seen), given(seen))
    assert cuts(Agent(scripts.first_two, scripts.mlp(2, 5, 2)), cartpole) == [
        ("encoder", 2),
        ("head.1", 5),
    ]


def test_a_compiled_module_is_cut_as_the_original():
    assert cuts(torch.compile(scripts.mlp(4, 8, 2), backend="eager"), cartpole) == [("1", 8)]


class Variational(nn.Linear):
    def forward(self, x):
        return torch.distributions.Normal(super().forward(x), 1.0).rsample()


def test_a_stochastic_encoder_stays_stochastic():
    agent = proved(nn.Sequential(Variational(4, 8), nn.Linear(8, 2)), cartpole)
    assert not torch.equal(*(agent.recognition(torch.zeros(1, 4)) for _ in range(2)))
