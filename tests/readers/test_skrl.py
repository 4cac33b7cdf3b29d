from functools import partial

import pytest
import torch
from readers.helpers import assert_close, cartpole, observations, pendulum, proved, size
from skrl.agents.torch.ppo import PPO
from skrl.models.torch import (
    CategoricalMixin,
    DeterministicMixin,
    GaussianMixin,
    Model,
    MultivariateGaussianMixin,
)
from skrl.resources.preprocessors.torch import RunningStandardScaler
from skrl.utils.model_instantiators.torch import (
    deterministic_model,
    gaussian_model,
    multivariate_gaussian_model,
)
from torch import nn

from regret._base.errors import InputError
from regret._readers import load


class Discrete(CategoricalMixin, Model):
    def __init__(self, observation_space, action_space, device):
        Model.__init__(
            self, observation_space=observation_space, action_space=action_space, device=device
        )
        CategoricalMixin.__init__(self, unnormalized_log_prob=False)
        self.net = nn.Sequential(nn.Linear(4, 8), nn.ELU(), nn.Linear(8, 2))

    def compute(self, inputs, role):
        return self.net(inputs["observations"]).softmax(-1), {}


def generated(observation_space, action_space, device, kind=gaussian_model):
    network = [{"name": "net", "input": "OBSERVATIONS", "layers": [8, 6], "activations": "elu"}]
    spaces = {"observation_space": observation_space, "action_space": action_space}
    return kind(**spaces, device=device, network=network, output="ACTIONS")


def live_agent(make_model, make_env):
    env = make_env()
    spaces = {"observation_space": env.observation_space, "action_space": env.action_space}
    policy = make_model(**spaces, device="cpu")
    value = generated(**spaces, device="cpu", kind=deterministic_model)
    for model in (policy, value):
        model.init_state_dict(role="policy")
    settings = {
        "observation_preprocessor": RunningStandardScaler,
        "observation_preprocessor_kwargs": {"size": env.observation_space, "device": "cpu"},
    }
    agent = PPO(models={"policy": policy, "value": value}, cfg=settings, device="cpu", **spaces)
    agent._observation_preprocessor(observations(make_env, 20), train=True)
    return agent


@pytest.mark.parametrize(("make_model", "make_env"), [(Discrete, cartpole), (generated, pendulum)])
def test_live_agents_and_checkpoints_keep_their_scalers(make_model, make_env, tmp_path):
    live, seen = live_agent(make_model, make_env), observations(make_env)
    outputs = live.act(seen, None, timestep=0, timesteps=1)[1]
    expected = outputs["net_output"].log() if make_env is cartpole else outputs["mean_actions"]
    live.save(tmp_path / "agent.pt")
    older = torch.load(tmp_path / "agent.pt")
    older["state_preprocessor"] = older.pop("observation_preprocessor")
    name = f"{__file__}:{make_model.__name__}"
    for source, weights in [(live, None), (name, tmp_path / "agent.pt"), (name, older)]:
        agent = proved(source, make_env, weights=weights)
        assert_close(agent(seen), expected)
        assert size(agent) == size(live.policy)
        assert (agent.decision.log_std is None) == (make_env is cartpole)
    with pytest.raises(InputError, match=r"skrl checkpoint.*file.py:Class --weights"):
        load(tmp_path / "agent.pt")


def test_a_deterministic_model_with_discrete_actions_gives_q_values():
    env = cartpole()
    model = generated(env.observation_space, env.action_space, "cpu", deterministic_model)
    model.init_state_dict(role="q_network")
    assert proved(model, cartpole).decision.q_values


def written_for_version_1(mixin):
    class Shared(mixin, DeterministicMixin, Model):
        def __init__(self, observation_space, action_space, device):
            Model.__init__(self, observation_space, action_space, device)
            mixin.__init__(self, False, True, -20, -0.25)
            DeterministicMixin.__init__(self, False)
            self.net = nn.Sequential(nn.Linear(self.num_observations, 8), nn.Linear(8, 1))
            self.log_std_parameter = nn.Parameter(torch.zeros(1))

        def act(self, inputs, role):
            return (mixin if role == "policy" else DeterministicMixin).act(self, inputs, role)

        def compute(self, inputs, role):
            return self.net(inputs["states"]), self.log_std_parameter, {}

    return Shared


@pytest.mark.parametrize(
    ("mixin", "log_std"), [(GaussianMixin, -0.25), (MultivariateGaussianMixin, -0.5)]
)
def test_a_class_written_for_version_1(mixin, log_std):
    before = Model.__init__
    assert proved(written_for_version_1(mixin), pendulum).decision.log_std.item() == log_std
    assert Model.__init__ is before


@pytest.mark.parametrize("kind", [gaussian_model, multivariate_gaussian_model])
def test_a_clipped_mean_is_the_centre_of_the_draws(kind):
    env, seen = pendulum(), observations(pendulum)
    clipped = partial(kind, clip_mean_actions=True, initial_log_std=-1)
    model = generated(env.observation_space, env.action_space, "cpu", clipped)
    model.init_state_dict(role="policy")
    [*model.parameters()][-1].data.fill_(50)
    agent = proved(model, pendulum)
    drawn = agent.decision.sample(agent.recognition(seen), -torch.ones(5, 1))
    assert_close(drawn, (2 - torch.full((5, 1), -1.0).exp()))
