"""Which weights of a checkpoint are the agent's, and what they mean."""

import copy
import zipfile
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
import torch
from readers import scripts
from readers.helpers import assert_close, cartpole, observations, proved
from torch import nn

import regret
from regret._base.errors import InputError
from regret._method.planning.loading import load_agent
from regret._readers import inspect, load

network = partial(scripts.mlp, 4, 8, 2)
SEEN = observations(cartpole)


def under(**networks):
    return nn.ModuleDict(networks).state_dict()


@pytest.mark.parametrize(
    "pack",
    [
        lambda net, other: {"epoch": 3, "state_dict": under(model=net)},
        lambda net, other: under(target_net=other, net=net, critic=nn.Linear(4, 1)),
        lambda net, other: under(agent=nn.ModuleDict({"_orig_mod": net})),
        lambda net, other: {"target": other.state_dict(), "online": net.state_dict()},
        lambda net, other: {"best": net.state_dict(), "last": net.state_dict()},
        lambda net, other: {**net.state_dict(), "epoch": 3},
    ],
)
def test_the_one_set_that_acts_is_found(pack):
    trained = network()
    assert_close(load(network(), weights=pack(trained, network()))(SEEN), trained(SEEN))


@pytest.mark.parametrize("nested", [False, True])
def test_the_user_chooses_between_two_sets_that_fit(nested, tmp_path):
    both = {"model": network(), "ema": network()}
    states = {name: each.state_dict() for name, each in both.items()}
    torch.save(states if nested else under(**both), path := tmp_path / "last.pt")
    with pytest.raises(InputError, match=r"model, ema.*FILE:model"):
        load(network(), weights=path)
    assert_close(load(network(), weights=f"{path}:ema")(SEEN), both["ema"](SEEN))


def test_a_critic_never_stands_in_for_an_actor_that_does_not_fit():
    with pytest.raises(InputError, match="do not fit"):
        load(network(), weights=under(actor=scripts.mlp(4, 8, 3), critic=network()))


def test_scalars_that_numpy_1_pickled(tmp_path):
    trained = network()
    torch.save({"eval_return": np.float16(3), "model": trained.state_dict()}, tmp_path / "new")
    with zipfile.ZipFile(tmp_path / "new") as new, zipfile.ZipFile(tmp_path / "old", "w") as old:
        for name in new.namelist():
            old.writestr(name, new.read(name).replace(b"numpy._core", b"numpy.core"))
    agent = load(network(), weights=tmp_path / "old")
    assert_close(agent(SEEN), trained(SEEN))
    assert agent._origin["recorded_return"]["mean"] == 3


class CastsItsInput(nn.Sequential):
    def forward(self, x):
        return super().forward(x.double())


@pytest.mark.parametrize("dtype", [torch.float64, torch.float16, torch.bfloat16])
def test_any_float_type_runs_and_the_users_module_keeps_it(dtype):
    model = network().to(dtype)
    expected = copy.deepcopy(model).float()(SEEN)
    for source in (model, regret.Agent(model[:2], model[2]), CastsItsInput(*model)):
        assert_close(load_agent(source, make_env=cartpole)(SEEN), expected)
    assert model[0].weight.dtype == dtype


@pytest.mark.parametrize("name", ["weight_norm", "spectral_norm", "orthogonal"])
def test_parametrised_layers_travel_and_stay_as_they_were(name):
    def build():
        model = network()
        getattr(nn.utils.parametrizations, name)(model[0])
        return model.eval()

    trained = build()
    for source, weights in [(trained, None), (build(), trained.state_dict())]:
        assert_close(proved(source, cartpole, weights=weights)(SEEN), trained(SEEN))


@pytest.mark.parametrize(
    "beside",
    [
        {"obs_rms": {"mean": np.full(4, 0.1), "var": np.full(4, 4.0)}, "ret_mean": 3, "ret_var": 1},
        {"state_mean": torch.full((1, 4), 0.1), "state_std": torch.full((1, 4), 2.0)},
        {"scaler": {"running_mean": torch.full((4,), 0.1), "running_var": torch.full((4,), 4.0)}},
    ],
)
def test_statistics_beside_the_weights_are_applied(beside):
    trained = network()
    agent = proved(network(), cartpole, weights={"model": trained.state_dict(), **beside})
    assert_close(agent(SEEN), trained((SEEN - 0.1) / 2))
    assert not agent._origin["warnings"]


def test_statistics_that_cannot_be_restored_are_refused(tmp_path):
    odd = {"model": network().state_dict(), "obs_rms": {"mean": np.ones(3), "var": np.ones(3)}}
    with pytest.raises(InputError, match="obs_rms, but they have another shape"):
        inspect(network(), weights=odd, make_env=cartpole)
    (script := tmp_path / "train.py").write_text(
        "import gymnasium as gym, torch\n"
        "def make():\n return gym.wrappers.NormalizeObservation(gym.make('CartPole-v1'))\n"
        "class Net(torch.nn.Sequential):\n def __init__(self):\n"
        "  super().__init__(torch.nn.Linear(4, 8), torch.nn.Tanh(), torch.nn.Linear(8, 2))"
    )
    with pytest.raises(InputError, match="uses NormalizeObservation"):
        inspect(f"{script}:Net", weights=odd["model"], make_env=cartpole)
    assert inspect(f"{script}:Net", weights=odd["model"], make_env=cartpole, obs_stats="none")


def test_a_head_that_ends_in_softmax_is_not_softened_twice():
    model = network()
    agent = load_agent(regret.Agent(model, nn.Softmax(-1)), make_env=cartpole)
    assert_close(agent(SEEN).softmax(-1), model(SEEN).softmax(-1))
    passes_on = regret.Agent(lambda x: (x[:, :2] > -9) / 2, nn.Identity())
    assert not load_agent(passes_on, make_env=cartpole)._origin


@pytest.mark.parametrize("name", ["Distributional", "Dueling"])
def test_distributions_of_value_give_their_means(name):
    model = getattr(scripts, name)(cartpole(), n_atoms=5, v_min=-1, v_max=3).eval()
    saved = {"model_weights": model.state_dict(), "args": {"n_atoms": 5, "v_min": -1, "v_max": 3}}
    agent = proved(f"{scripts.__file__}:{name}", cartpole, weights=saved)
    assert agent.decision.q_values
    assert_close(agent(SEEN), model.masses(SEEN) @ torch.linspace(-1, 3, 5))


def test_a_recurrent_q_network_carries_its_state():
    model = scripts.RecurrentQ(None)
    agent = proved(model, cartpole)
    state = agent.recognition.initial_state(1)
    for observation in SEEN:
        features, state = agent.recognition.step(observation[None], state)
    assert agent.decision.q_values
    assert_close(agent.decision(features)[0], model.q_func(model.lstm(SEEN)[0][-1]))


def test_a_sampling_method_with_several_choices():
    def make_env():
        acts = gym.spaces.MultiDiscrete([2, 3])
        return gym.wrappers.TransformAction(cartpole(), lambda action: action[0], acts)

    model = scripts.TwoChoices()
    assert_close(proved(model, make_env)(SEEN), model.actor(SEEN))


def test_a_network_may_take_a_dictionary(tmp_path):
    (script := tmp_path / "env.py").write_text(
        "import gymnasium as gym\n"
        "half = gym.spaces.Box(-9, 9, (2,))\n"
        "def make():\n return gym.wrappers.TransformObservation(gym.make('CartPole-v1'), "
        "lambda x: {'a': x[:2], 'b': x[2:]}, gym.spaces.Dict(a=half, b=half))"
    )
    model = scripts.ByKey(nn.Linear(2, 8), nn.Linear(8, 2))
    for source in (model, regret.Agent(lambda seen: model[0](seen["b"]), model[1])):
        agent = regret.load_agent(source, env=f"{script}:make")
        assert_close(agent(SEEN), model({"b": SEEN[:, 2:]}))
