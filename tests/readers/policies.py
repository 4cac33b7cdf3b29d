"""Small policies put together from the ways in which people write them, and their owner's loop."""

from collections import namedtuple
from dataclasses import make_dataclass

import numpy as np
import torch
from gymnasium import spaces
from scipy import stats
from torch import distributions, nn

from regret._values.evaluation import action_noise

WIDTH = 3  # Of observations, features and choices alike, so that no size gives an output away.


def in_place(x):
    x[:, 0] /= 2
    x[:, 1].clamp_(-1, 1)
    return x


PREPARE = {
    "nothing": lambda x: x,
    "by shape": lambda x: (x[None] if x.dim() == 1 else x).view(x.size(0), -1) / 2,
    "in place": in_place,
    "numpy": lambda x: torch.from_numpy(np.sin(x.numpy())),
    "by value": lambda x: x / 100 if x.abs().max() > 50 else x,
}


class Plain(nn.Module):
    """`step` is how its owner's loop calls it."""

    def __init__(self, prepare, head, pack, acted):
        super().__init__()
        self.prepare, self.kind, self.pack, self.acted = prepare, head, pack, acted
        self.size = size = WIDTH if isinstance(acted, spaces.Discrete) else 1
        self.body, self.other = nn.Linear(WIDTH, WIDTH), nn.Linear(WIDTH, 1)
        self.first, self.second = nn.Linear(WIDTH, size), nn.Linear(WIDTH, size)
        self.build()

    def build(self):
        pass

    def embed(self, x):
        return torch.tanh(self.body(PREPARE[self.prepare](x)))

    def outputs(self, features, **state):
        self.scores = 3 * self.first(features), self.second(features)
        named = HEADS[self.kind][0](*self.scores) | {"value": self.other(features)}
        return self.pack(named | state)

    def forward(self, x):
        return self.outputs(self.embed(x))

    def step(self, x, last, action, reward):
        return self(x)


class Cell(Plain):
    def build(self):
        self.cell = nn.GRUCell(WIDTH, WIDTH)

    def forward(self, x, hx=None):
        hx = self.cell(self.embed(x), hx)
        return self.outputs(hx, state=hx)

    def step(self, x, last, action, reward):
        return self(x, last.get("state"))


class LearnedStart(Cell):
    def build(self):
        self.cell, self.h0 = nn.GRUCell(WIDTH, WIDTH), nn.Parameter(torch.randn(1, WIDTH))

    def forward(self, x, hx=None):
        return super().forward(x, self.h0.expand(len(x), -1) if hx is None else hx)


class Layers(Plain):
    def build(self):
        self.lstm = nn.LSTM(WIDTH, WIDTH, num_layers=2)

    def init_hidden(self, batch_size):
        return torch.full((2, batch_size, WIDTH), 0.5), torch.zeros(2, batch_size, WIDTH)

    def forward(self, x, hidden):
        out, hidden = self.lstm(self.embed(x)[None], hidden)
        return self.outputs(out[0], state=hidden)

    def step(self, x, last, action, reward):
        return self(x, last.get("state") or self.init_hidden(1))


class Paired(Plain):
    def build(self):
        self.cell = nn.LSTMCell(WIDTH, WIDTH)

    def forward(self, inputs):
        x, (h, c) = inputs
        h, c = self.cell(self.embed(x), (h, c))
        return self.outputs(h, state=(h, c))

    def step(self, x, last, action, reward):
        return self((x, last.get("state") or (torch.zeros(1, WIDTH),) * 2))


class Masked(Plain):
    def build(self):
        self.gru = nn.GRU(WIDTH, WIDTH, batch_first=True)

    def forward(self, x, rnn_hxs, masks):
        _, h = self.gru(self.embed(x)[:, None], (rnn_hxs * masks)[None])
        return self.outputs(h[-1].relu(), state=h[0])

    def step(self, x, last, action, reward):
        return self(x, last.get("state", torch.zeros(1, WIDTH)), torch.ones(1, 1))


class ByHand(Plain):
    def forward(self, x, memory=None):
        memory = memory or {"trace": 0, "steps": torch.zeros(len(x), dtype=torch.int64)}
        memory = {"trace": memory["trace"] / 2 + self.embed(x), "steps": memory["steps"] + 1}
        return self.outputs(memory["trace"] * memory["steps"][:, None].cos(), state=memory)

    step = Cell.step


class Informed(Plain):
    def build(self):
        self.cell = nn.GRUCell(WIDTH + self.size + 1, WIDTH)

    def forward(self, x, prev_action, prev_reward, state):
        state = self.cell(torch.cat([self.embed(x), prev_action, prev_reward[:, None]], 1), state)
        return self.outputs(state, state=state)

    def step(self, x, last, action, reward):
        taken = torch.zeros(1, self.size)
        if action is not None:
            taken[0] = torch.eye(WIDTH)[action] if self.size > 1 else torch.tensor(action)
        return self(x, taken, torch.tensor([reward]), last.get("state"))


class Secretive(Plain):
    def build(self):
        self.cell, self.hx = nn.GRUCell(WIDTH, WIDTH), None

    def forward(self, x):
        self.hx = self.cell(self.embed(x), self.hx)
        return self.outputs(self.hx)


BODIES = (Plain, Cell, LearnedStart, Layers, Paired, Masked, ByHand, Informed, Secretive)


def by_chance(logits, _, rng):
    return int((logits[0].double().softmax(0).cumsum(0) > rng.random()).int().argmax())


def best(values, _, rng):
    return int(values.argmax())


def gaussian(mean, log_std, rng):
    return mean[0].numpy() + log_std[0].exp().numpy() * rng.standard_normal(1).astype(np.float32)


def squashed(mean, log_std, rng):
    return 2 * np.tanh(gaussian(mean, log_std, rng))


def beta(a, b, rng):
    quantile = stats.norm.cdf(rng.standard_normal(1))
    return stats.beta.ppf(quantile, a[0].exp().numpy(), b[0].exp().numpy())


def transformed(mean, log_std):
    steps = [distributions.TanhTransform(), distributions.AffineTransform(0, 2)]
    return distributions.TransformedDistribution(distributions.Normal(mean, log_std.exp()), steps)


def drawn(policy):
    action = policy.sample()
    return {"log_prob": policy.log_prob(action).reshape(-1, 1), "action": action}


CHOICES = {
    "logits": (lambda a, _: {"logits": a}, by_chance),
    "probabilities": (lambda a, _: {"probs": a.softmax(-1)}, by_chance),
    "categorical": (lambda a, _: {"pi": distributions.Categorical(a.softmax(-1))}, by_chance),
    "sampled": (lambda a, _: drawn(distributions.Categorical(logits=a)), by_chance),
    "argmax": (lambda a, _: {"action": a.max(1)[1]}, best),
}
REALS = {
    "deterministic": (lambda a, _: {"action": a}, lambda a, _, rng: a[0].numpy()),
    "normal": (lambda a, b: {"pi": distributions.Normal(a, b.exp())}, gaussian),
    "parameters": (lambda a, b: {"mean": a, "log_std": b}, gaussian),
    "drawn": (lambda a, b: drawn(distributions.Normal(a, b.exp())), gaussian),
    "reparameterised": (
        lambda a, b: {"action": 2 * (a + b.exp() * torch.randn_like(a)).tanh()},
        squashed,
    ),
    "transformed": (lambda a, b: {"pi": transformed(a, b)}, squashed),
    "beta": (lambda a, b: {"pi": distributions.Beta(a.exp(), b.exp())}, beta),
}
HEADS = CHOICES | REALS
NAMES = {"probs": "probabilities", "pi": "distribution", "log_prob": "-", "log_std": "log-std"}


class Pack:
    """Returns the outputs in some order and container, and remembers which is which."""

    def __init__(self, container, seed):
        self.container, self.seed = container, seed

    def __call__(self, named):
        self.keys = [*np.random.default_rng(self.seed).permutation(sorted(named)).tolist()]
        values = [named[key] for key in self.keys]
        if self.container == "dict":
            return dict(zip(self.keys, values, strict=True))
        if self.container in ("tuple", "list"):
            return tuple(values) if self.container == "tuple" else values
        make = namedtuple if self.container == "namedtuple" else make_dataclass
        return make("Output", self.keys)(*values)

    def unpack(self, output):
        values = vars(output) if self.container == "dataclass" else output
        return dict(zip(self.keys, values.values() if isinstance(values, dict) else values))  # noqa: B905

    @property
    def names(self):
        return [NAMES.get(key, key) for key in self.keys]


@torch.no_grad()
def plain_return(policy, env, seed):
    """Its draws take the same random numbers as an evaluation's, so the returns can be equal."""
    seen, rng = env.reset(seed=seed)[0], action_noise(seed)
    last, action, reward, total, over = {}, None, 0.0, 0.0, False
    while not over:
        last = policy.pack.unpack(policy.step(torch.tensor(seen[None]), last, action, reward))
        action = HEADS[policy.kind][1](*policy.scores, rng)
        if isinstance(policy.acted, spaces.Box):
            action = action.clip(policy.acted.low, policy.acted.high).astype(np.float32)
        seen, reward, _, over, _ = env.step(action)
        total += reward
    return total
