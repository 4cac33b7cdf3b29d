import pytest
import torch
from readers.helpers import assert_close, cartpole, observations, pendulum, proved, size
from skrl.agents.torch.ppo import PPO
from skrl.models.torch import CategoricalMixin, Model
from skrl.resources.preprocessors.torch import RunningStandardScaler
from skrl.utils.model_instantiators.torch import deterministic_model, gaussian_model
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
