"""Networks in the styles that users' training scripts have."""

import itertools

import torch
from torch import nn
from torch.distributions import Categorical, Normal


def mlp(*widths):
    layers = [(nn.Linear(a, b), nn.Tanh()) for a, b in itertools.pairwise(widths)]
    return nn.Sequential(*[layer for pair in layers for layer in pair][:-1])


def small():
    return mlp(4, 8, 2)


class PixelAgent(nn.Module):
    def __init__(self, envs):
        super().__init__()
        self.network = nn.Sequential(
            nn.Conv2d(3, 2, 8, 8), nn.BatchNorm2d(2), nn.LeakyReLU(inplace=True), nn.Flatten(),
            nn.Linear(40, 16), nn.Dropout(), nn.ReLU(),
        )  # fmt: skip
        self.actor = nn.Linear(16, envs.single_action_space.n)
        self.critic = nn.Linear(16, 1)

    def get_action_and_value(self, x, action=None):
        hidden = self.network(x.permute(0, 3, 1, 2) / 255.0)
        policy = Categorical(logits=self.actor(hidden))
        return policy.sample(), policy.entropy(), self.critic(hidden)


class GaussianAgent(nn.Module):
    def __init__(self, envs):
        super().__init__()
        self.critic, self.actor_mean = mlp(3, 8, 1), mlp(3, 8, 6, 1)
        self.actor_logstd = nn.Parameter(torch.full((1, 1), -0.5))

    def get_action_and_value(self, x, action=None):
        mean = self.actor_mean(x)
        return Normal(mean, self.actor_logstd.expand_as(mean).exp()).sample(), self.critic(x)


class QNetwork(nn.Module):
    def __init__(self, env, hidden=8):
        super().__init__()
        self.network = mlp(4, hidden, env.single_action_space.n)

    def forward(self, x):
        return self.network(x.clamp(-3, 3))


class SquashedActor(nn.Module):
    def __init__(self, env):
        super().__init__()
        self.fc1, self.fc2 = nn.Linear(3, 8), nn.Linear(8, 6)
        self.fc_mean, self.fc_logstd = nn.Linear(6, 1), nn.Linear(6, 1)
        self.register_buffer("action_scale", torch.tensor(env.action_space.high))

    def forward(self, x):
        x = self.fc2(self.fc1(x).relu()).relu()
        return self.fc_mean(x), self.fc_logstd(x).tanh() - 1

    def get_action(self, x):
        mean, log_std = self(x)
        drawn = Normal(mean, log_std.exp()).rsample()
        return drawn.tanh() * self.action_scale, None, mean.tanh() * self.action_scale


class DeterministicActor(nn.Module):
    def __init__(self, env):
        super().__init__()
        self.fc1, self.fc_mu = nn.Linear(3, 8), nn.Linear(8, 1)
        self.register_buffer("action_scale", torch.tensor(env.action_space.high))

    def forward(self, x):
        return self.fc_mu(self.fc1(x).relu()).tanh() * self.action_scale


class LstmAgent(nn.Module):
    def __init__(self, envs):
        super().__init__()
        self.lstm, self.actor, self.critic = nn.LSTM(4, 6), nn.Linear(6, 2), nn.Linear(6, 1)

    def get_states(self, x, lstm_state, done):
        kept = tuple((1 - done)[None, :, None] * part for part in lstm_state)
        hidden, lstm_state = self.lstm(x[None], kept)
        return hidden[0], lstm_state

    def get_action_and_value(self, x, lstm_state, done, action=None):
        hidden, lstm_state = self.get_states(x, lstm_state, done)
        return Categorical(logits=self.actor(hidden)).sample(), self.critic(hidden), lstm_state


class RecurrentQ(nn.Module):
    def __init__(self, env):
        super().__init__()
        self.lstm, self.q_func = nn.LSTM(4, 6), nn.Linear(6, 2)

    get_states = LstmAgent.get_states

    def forward(self, x, lstm_state, done):
        hidden, lstm_state = self.get_states(x, lstm_state, done)
        return self.q_func(hidden), lstm_state


class Distributional(nn.Module):
    """As in C51: it has no forward."""

    def __init__(self, env, n_atoms=101, v_min=-100, v_max=100):
        super().__init__()
        self.register_buffer("atoms", torch.linspace(v_min, v_max, n_atoms))
        self.network = mlp(4, 8, 2 * n_atoms)

    def masses(self, x):
        return self.network(x).view(len(x), 2, -1).softmax(2)

    def get_action(self, x, action=None):
        masses = self.masses(x)
        action = (masses * self.atoms).sum(2).argmax(1)
        return action, masses[torch.arange(len(x)), action]


class Dueling(nn.Module):
    """As in Rainbow: two streams, and noise that is off in evaluation."""

    def __init__(self, env, n_atoms, v_min, v_max):
        super().__init__()
        self.register_buffer("support", torch.linspace(v_min, v_max, n_atoms))
        self.network, self.noise = mlp(4, 8), nn.Dropout()
        self.value_head, self.advantage_head = mlp(8, 6, n_atoms), mlp(8, 6, 2 * n_atoms)

    def forward(self, x):
        hidden = self.noise(self.network(x))
        advantage = self.advantage_head(hidden).view(len(x), 2, -1)
        return (self.value_head(hidden)[:, None] + advantage - advantage.mean(1, True)).softmax(2)

    masses = forward


class TwoChoices(nn.Module):
    def __init__(self):
        super().__init__()
        self.actor = mlp(4, 8, 5)

    def get_action(self, x):
        parts = self.actor(x).split([2, 3], 1)
        return torch.stack([Categorical(logits=part).sample() for part in parts]).T


class ByKey(nn.Sequential):
    def forward(self, seen):
        return super().forward(seen["b"])


class Residual(nn.Module):
    """Its critic runs first, `inner` can be bypassed, and it returns probabilities."""

    def __init__(self, obs_dim, n_actions):
        super().__init__()
        self.value, self.stem = nn.Linear(obs_dim, 1), nn.Linear(obs_dim, 8)
        self.inner, self.out = nn.Linear(8, 8), nn.Linear(8, n_actions)

    def forward(self, x):
        value, hidden = self.value(x), self.stem(x).view(x.size(0), 8)
        return value, self.out(hidden + self.inner(hidden)).softmax(-1)


def first_two(observations):
    return observations[:, :2]
