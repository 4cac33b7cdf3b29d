"""A cut gives two real modules, with their owner's names."""

from functools import partial

import pytest
import torch
from readers import policies, scripts
from readers.helpers import Recorder, assert_close, cartpole, observations, pendulum, proved, size
from torch import nn

import regret
from regret._readers import list_cuts
from regret._runs.inputs.fingerprint import fingerprint

SEEN = observations(cartpole)


class Convolved(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.conv2 = nn.Conv1d(1, 2, 2), nn.Conv1d(2, 2, 2)
        self.gru, self.critic, self.actor = nn.GRUCell(4, 2), nn.Linear(2, 1), nn.Linear(2, 2)

    def forward(self, x, state):
        x = self.conv2(self.conv1(x.view(len(x), 1, 4)).relu()).relu()
        state = self.gru(x.view(x.size(0), -1), state)
        return self.critic(state), self.actor(state), state


def names(module):
    return [
        name.removesuffix(".weight") for name, _ in module.named_parameters() if "bias" not in name
    ]


def test_the_halves_keep_their_layers_names_and_leave_the_critic_out():
    agent = proved(Convolved(), cartpole)
    assert names(agent.recognition.encoder) == ["conv1", "conv2", "gru.weight_ih", "gru.weight_hh"]
    assert names(agent.decision.head) == ["actor"]
    assert names(proved(scripts.GaussianAgent(None), pendulum).recognition.encoder) == [
        "actor_mean.0",
        "actor_mean.2",
    ]


def test_a_head_has_no_memory():
    assert [cut.name for cut in list_cuts(Convolved(), make_env=cartpole)] == ["gru"]
    with pytest.raises(regret.InputError, match=r"memory.*usable cuts are gru"):
        proved(Convolved(), cartpole, cut="conv2")


def test_the_same_network_gives_the_same_key():
    net = Convolved()
    one, two = (regret.load_agent(net, env=cartpole) for _ in range(2))
    assert fingerprint((one.recognition, one.decision)) == fingerprint(
        (two.recognition, two.decision)
    )


@pytest.mark.parametrize("prepare", policies.PREPARE)
def test_a_half_keeps_what_ordinary_observations_never_meet(prepare):
    net = policies.Plain(prepare, "logits", policies.Pack("dict", 0), Recorder().action_space)
    agent, far = proved(net, Recorder), 100 * torch.randn(11, 3)
    assert_close(agent(far.clone()), net(far.clone())["logits"])
    assert ("body" in names(agent.recognition.encoder)) == (prepare not in ("numpy", "by value"))
    assert size(agent.decision) == size(net.first)


def test_a_head_that_branches_on_its_values_keeps_its_code():
    class Careful(nn.Sequential):
        def forward(self, x):
            logits = super().forward(x)
            return logits.clamp(-9, 9) if logits.abs().max() > 9 else logits

    net = Careful(nn.Linear(4, 8), nn.Linear(8, 2))
    assert_close(proved(net, cartpole)(1000 * SEEN), net(1000 * SEEN))


@pytest.mark.parametrize(
    ("build", "make_env", "stored"),
    [
        (scripts.small, cartpole, {"2": "1"}),
        (partial(scripts.LstmAgent, None), cartpole, {"actor.": ""}),
        (
            partial(scripts.Residual, 4, 2),
            cartpole,
            {"inner": "1.model.inner", "out": "1.model.out"},
        ),
    ],
)
def test_a_head_opens_under_the_names_of_formats_1_and_2(build, make_env, stored):
    trained, blank = (proved(build(), make_env).decision for _ in range(2))
    weights = {"head.1.model.unused": torch.zeros(1)}
    for key, value in trained.state_dict().items():
        now = next(name for name in stored if key.startswith(f"head.{name}"))
        weights[key.replace(now, stored[now], 1)] = value
    blank.load_state_dict(weights)
    torch.testing.assert_close(blank.state_dict(), trained.state_dict())


class Nested(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm = nn.LSTM(5, 3)

    def initial_state(self, batch_size):
        return torch.ones(1, batch_size, 3), torch.zeros(1, batch_size, 3)

    def forward(self, x, state, last_reward):
        out, state = self.lstm(torch.cat([x, last_reward], -1)[None], state)
        return out[0], state


def test_an_encoder_given_by_itself_may_have_any_nest_of_state():
    encoder = Nested()
    recognition = proved(regret.Agent(encoder, nn.Linear(3, 2)), cartpole).recognition
    memory, state, reward = (
        recognition.initial_state(5),
        encoder.initial_state(5),
        torch.zeros(5, 1),
    )
    for _ in range(3):
        features, memory = recognition.step(SEEN, memory)
        expected, state = encoder(SEEN, state, reward)
        memory[:, -1:] = reward = reward + 1
        assert_close(features, expected)


def test_a_recurrent_agent_is_split_and_exported(tmp_path):
    net, brief = Convolved(), {"seeds": 1, "head_steps": 64, "episodes": 2, "workers": 1}
    result = regret.decompose(
        "CartPole-v1", agent=net, optimal=500, protocol="paper", actions="greedy",
        learner="ppo:envs=2,rollout=16", out=tmp_path, **brief,
    )  # fmt: skip
    with pytest.warns(UserWarning, match="memory"):
        regret.export(tmp_path, tmp_path / "net.pt2", agent=net)
    program, head = (
        torch.export.load(tmp_path / "net.pt2").module(),
        result.retrained_agent(0).decision,
    )
    state = expected = torch.zeros(5, 2)
    for _ in range(3):
        (actions, state), expected = program(SEEN, state), net(SEEN, expected)[2]
        assert_close(state, expected)
        assert torch.equal(actions, head(expected).argmax(-1))
