"""What a network means is read from its owner's code, and what that leaves open is refused."""

import random
import sys
import threading
from functools import partial

import numpy as np
import pytest
import torch
from gymnasium import spaces
from readers import scripts
from readers.helpers import (
    Payload,
    Recorder,
    assert_close,
    cartpole,
    observations,
    pendulum,
    proved,
)
from torch import nn
from torch.nn.utils import prune

import regret
from regret._base.seeding import draws_globally

SEEN = observations(cartpole)


class Custom(nn.Module):
    def __init__(self, forward, inputs=4, outputs=2, **methods):
        super().__init__()
        self.body, self.last = nn.Linear(inputs, 8), nn.Linear(8, outputs)
        self.critic, self.code = nn.Linear(8, 1), forward
        self.__class__ = type("Custom", (Custom,), methods)

    def forward(self, x):
        hidden = torch.relu(self.body(x))
        return self.code(self, hidden, self.last(hidden))


def plain(net, hidden, scores):
    return scores


def one_at_a_time(choose):
    return lambda net, seen: choose(net(torch.from_numpy(seen)[None])[0])


@pytest.mark.parametrize(
    ("methods", "greedy"),
    [
        ({}, False),
        ({"act": nn.ReLU()}, False),
        (
            {"act": lambda net, x, epsilon: 0 if random.random() < epsilon else net(x).argmax()},
            True,
        ),
        ({"act": lambda net, x: net(x).argmax(1).cpu().numpy()}, True),
        ({"get_action": lambda net, x: torch.multinomial(net(x).softmax(1), 1)}, False),
        ({"select_action": one_at_a_time(lambda q: q.argmax().item())}, True),
        ({"act": one_at_a_time(lambda q: np.random.choice(2, p=(q == q.max()).numpy()))}, False),
    ],
)
def test_a_method_that_draws_nothing_is_greedy(methods, greedy):
    net = Custom(plain, **methods)
    agent = proved(net, cartpole)
    assert agent.decision.q_values == greedy
    assert_close(agent(SEEN), net(SEEN))


def test_an_action_that_leaves_as_an_array_can_still_be_trained():
    net = Custom(plain, 3, 1, act=lambda net, x: net(x).detach().numpy().clip(-2, 2))
    agent, seen = proved(net, pendulum), observations(pendulum)
    assert_close(agent(seen), net(seen))
    assert agent(seen).requires_grad


def test_a_choice_that_is_changed_after_its_draw_is_refused():
    net = Custom(plain, get_action=lambda net, x: 1 - torch.multinomial(net(x).softmax(1), 1))
    with pytest.raises(regret.InputError, match="No layer of Custom gives the actions"):
        proved(net, cartpole)


def test_outputs_are_not_ignored():
    with pytest.raises(regret.InputError, match="--outputs says"):
        proved(regret.Agent(nn.Identity(), scripts.small()), cartpole, outputs="q-values")


def test_a_q_network_is_known_inside_any_wrapper_but_not_as_a_backbone():
    q = scripts.QNetwork(type("Env", (), {"single_action_space": spaces.Discrete(2)}))
    assert proved(nn.Sequential(nn.Identity(), nn.DataParallel(q)), cartpole).decision.q_values
    assert not proved(nn.Sequential(q, nn.Linear(2, 2)), cartpole).decision.q_values


def test_a_critic_is_known_by_its_layer_and_two_heads_are_refused():
    seen = observations(pendulum)
    net = Custom(lambda net, hidden, action: (net.critic(hidden), action), 3, 1)
    assert_close(proved(net, pendulum)(seen), net(seen)[1])
    net = Custom(lambda net, hidden, both: both.chunk(2, -1), 3, 2)
    with pytest.raises(regret.InputError, match=r"not clear which output.*--outputs.*tanh-mean"):
        proved(net, pendulum)
    (mean, log_std), noise = net(seen), torch.ones(5, 1)
    for names, expected in [
        ("mean,log-std", mean + log_std.exp()),
        ("tanh-mean, log_std", 2 * (mean + log_std.exp()).tanh()),
        (["-", "action"], log_std),
    ]:
        agent = proved(net, pendulum, outputs=names)
        assert_close(agent.decision.sample(agent.recognition(seen), noise), expected)


def test_the_parameters_of_a_beta_are_stretched_to_the_bounds():
    net, seen = Custom(lambda _, __, both: both.exp().chunk(2, -1), 3, 2), observations(pendulum)
    alpha, beta = net(seen)
    agent = proved(net, pendulum, outputs="alpha,beta")
    assert_close(agent(seen), 4 * alpha / (alpha + beta) - 2)


def test_one_probability_is_that_of_the_second_action_only_when_named():
    net = Custom(lambda _, __, score: score.sigmoid(), outputs=1)
    with pytest.raises(regret.InputError, match="--outputs"):
        proved(net, cartpole)
    agent = proved(net, cartpole, outputs="probabilities")
    assert_close(agent(SEEN).softmax(-1)[:, 1:], net(SEEN))


def test_switches_that_end_in_a_sigmoid_are_probabilities():
    make_env = partial(Recorder, acted=spaces.MultiBinary(2))
    net, seen = Custom(lambda _, __, scores: scores.sigmoid(), 3), observations(make_env)
    assert_close(proved(net, make_env)(seen).sigmoid(), net(seen))
    net = Custom(plain, 3, get_action=lambda net, x: torch.bernoulli(net(x).sigmoid()))
    assert_close(proved(net, make_env)(seen), net(seen))


def test_a_network_that_mixes_its_batch_is_refused():
    with pytest.raises(regret.InputError, match="otherwise on a batch"):
        proved(Custom(lambda _, __, scores: scores.softmax(0)), cartpole)


class Remembers(nn.Module):
    def __init__(self, step):
        super().__init__()
        self.body, self.last, self.step = nn.Linear(4, 5), nn.Linear(5, 2), step

    def forward(self, x, state=None):
        features, state = self.step(self.body(x), state)
        return self.last(features), state


def grows(new, state):
    state = new[:, None] if state is None else torch.cat([state, new[:, None]], 1)
    return state.mean(1), state


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (grows, "changes its size"),
        (lambda new, state: (new + (0 if state is None else state), new.numpy()), "passed back"),
        (lambda new, state: (new + (1 if state is None else state),) * 2, "not zero"),
    ],
)
def test_a_state_that_cannot_be_carried_is_refused(step, message):
    with pytest.raises(regret.InputError, match=f"{message}.*initial_state"):
        proved(Remembers(step), cartpole)


def test_a_state_that_is_only_handed_back_is_no_memory():
    assert not proved(Remembers(lambda new, state: (new, state)), cartpole).recognition.recurrent


def test_a_spread_alone_is_no_head():
    net = Custom(lambda net, _, mean: torch.distributions.Normal(mean, net.spread.exp()), 3, 1)
    net.spread = nn.Parameter(torch.zeros(1))
    assert proved(net, pendulum)._origin["cut"] == "body"


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize(
    "change",
    [nn.utils.weight_norm, nn.utils.spectral_norm, partial(prune.l1_unstructured, amount=0.5)],
)
def test_weights_that_a_hook_computes(change):
    net = scripts.small().eval()
    change(net[0], "weight")
    for source in (net, regret.Agent(net[:2], net[2])):
        assert_close(proved(source, cartpole)(SEEN), net(SEEN))
    assert net[0]._forward_pre_hooks


SCRIPT = """
import torch

class Policy(torch.nn.Module):
    def __init__(self, hidden):
        super().__init__()
        self.first, self.last = torch.nn.Linear(4, hidden), torch.nn.Linear(hidden, 2)
        self.squash, self.bend = torch.tanh, torch.nn.functional.relu

    def forward(self, x):
        return self.last(self.bend(self.squash(self.first(x))))
"""


def test_a_whole_module_of_the_named_class_loads_without_free_unpickling(tmp_path, monkeypatch):
    (script := tmp_path / "train.py").write_text(SCRIPT)
    exec(SCRIPT, main := {"__name__": "__main__"})
    net, path = main["Policy"](5), tmp_path / "whole.pt"
    with monkeypatch.context() as patches:
        patches.setattr(sys.modules["__main__"], "Policy", main["Policy"], raising=False)
        torch.save(nn.DataParallel(net), path)
        net.extra = Payload(tmp_path / "ran")
        torch.save(net, tmp_path / "more.pt")
    assert_close(proved(f"{script}:Policy", cartpole, weights=path)(SEEN), net(SEEN))
    with pytest.raises(regret.InputError, match="--trust-pickle"):
        proved(f"{script}:Policy", cartpole, weights=tmp_path / "more.pt")
    assert not (tmp_path / "ran").exists()
    trusted = proved(f"{script}:Policy", cartpole, weights=tmp_path / "more.pt", trust_pickle=True)
    assert_close(trusted(SEEN), net(SEEN))


@pytest.mark.parametrize("draw", [random.random, np.random.rand, partial(torch.rand, 1)])
def test_another_threads_draws_are_not_ours(draw):
    def beside_a_thread_that_draws_once():
        (other := threading.Thread(target=next, args=(once, None))).start()
        other.join()

    once, done = (draw() for _ in range(2)), threading.Event()
    (idle := threading.Thread(target=done.wait)).start()
    try:
        assert not draws_globally(beside_a_thread_that_draws_once)
        assert draws_globally(draw)
    finally:
        done.set()
        idle.join()
