"""Each repair undoes a shift of its own kind, for an agent that watches one small ball."""

import json

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from scipy import ndimage
from torch import nn

from regret import Agent, Recurrent
from regret._agent import as_batch
from regret._base.record import Record
from regret._base.seeding import seeded
from regret._environments.source import resolve
from regret._environments.task import Task
from regret._pairs import Pairs, Side, collect_pairs
from regret._pairs.agreement import agreement, learned_share
from regret._repairs import REPAIRS, Repaired, RepairProblem
from regret._repairs.adapter import Adapter, Map
from regret._repairs.colours import fit_palette
from regret._spaces.actions import actions_of
from regret._spaces.layout import Layout
from regret.shifts import Affine

COURT, BALL, WALL = (140, 70, 20), (240, 240, 240), (30, 120, 200)
CHOICES = actions_of(spaces.Discrete(3))


def courts(count=250, height=24, width=20):
    rng = np.random.default_rng(0)
    screens = np.full((count, height, width, 3), COURT, np.uint8)
    screens[:, :2] = WALL
    for screen in screens:
        row, column = rng.integers(4, height - 5), rng.integers(3, width - 5)
        screen[row : row + 2, column : column + 2] = BALL
    return screens


def vectors(count=500):
    return np.random.default_rng(0).normal(size=(count, 4)).astype(np.float32)


class Centred(nn.Module):
    def __init__(self, observations):
        super().__init__()
        self.mean = nn.Buffer(as_batch(observations).mean(0))
        self.spread = float((as_batch(observations) - self.mean).std())

    def forward(self, observations):
        return ((observations - self.mean) / self.spread).flatten(1)


def watcher(clean, memory=False):
    """A random network, whose actions depend only on what varies."""
    with seeded(0):
        first = nn.Sequential(Centred(clean), nn.Linear(clean[0].size, 16), nn.Tanh())
        rest = [nn.Linear(16, 16), nn.Tanh(), nn.Linear(16, 16)]
        encoder = Recurrent(nn.GRUCell(16, 16), first) if memory else first.extend(rest)
        return Agent(encoder, nn.Linear(16, 3)).requires_grad_(False)


def problem_of(clean, shown, agent=None, actions=CHOICES, **more):
    agent, rows = agent or watcher(clean), np.arange(len(clean))
    memory = agent.recognition.initial_state(len(clean))
    memory += torch.randn(memory.shape, generator=torch.Generator().manual_seed(0))
    sides = [
        Side(agent.recognition.step(as_batch(each), memory)[0], each, memory)
        for each in (clean, np.ascontiguousarray(shown))
    ]
    pairs = Pairs(*sides, kept=rows, actions=0 * rows, episode=rows % 5)
    return RepairProblem(agent=agent, pairs=pairs, actions=actions, **more)


def fit(name, problem):
    assert REPAIRS[name].applies(problem)
    return REPAIRS[name].fit(problem)


def restores(repaired, problem):
    """Whether the held-out observations come back exactly."""
    shown, clean = (
        as_batch(side.observations[problem.scored])
        for side in (problem.pairs.shown, problem.pairs.clean)
    )
    return torch.allclose(repaired.recognition.prefilters(shown), clean, atol=1e-3)


def repainted(screens, colour):
    return np.where((screens == BALL).all(-1, keepdims=True), colour, screens).astype(np.uint8)


def faded(screens):
    lit = screens * np.linspace(0.5, 1, len(screens))[:, None, None, None]
    return lit, 0.3 * lit + 0.7 * lit.mean((1, 2), keepdims=True)


def noisy(screens):
    return screens + np.random.default_rng(1).normal(0, 25, screens.shape)


@pytest.mark.parametrize(
    ("name", "shift"),
    [
        ("colour-matrix", lambda x: 255 - x[..., ::-1]),
        ("colour-table", lambda x: repainted(x, (20, 70, 140))),
        ("colour-table", lambda x: repainted(x, (141, 70, 20))),
        ("warp", lambda x: np.roll(x, (3, -2), (1, 2))),
        ("warp", lambda x: x[:, :, ::-1]),
        ("warp", lambda x: x[:, ::-1]),
        ("warp-and-colours", lambda x: 255 - np.roll(x, 2, 1)),
    ],
)
def test_a_shift_that_loses_nothing_is_undone_exactly(name, shift):
    problem = problem_of(courts(), shift(courts()))
    repaired = fit(name, problem)
    assert restores(repaired, problem)
    assert problem.unrepaired < 0.5
    assert repaired.agreement == pytest.approx(1, abs=1e-3)
    assert repaired.layers == ()


def test_contrast_around_each_pictures_own_mean_takes_21_weights():
    problem = problem_of(*faded(courts()))
    repaired = fit("colour-matrix", problem)
    assert repaired.agreement > 0.99
    assert repaired.weights == 21


def test_a_turn_and_a_zoom_are_measured():
    clean = courts(height=40, width=40)
    matrix = 0.8 * np.array([[np.cos(0.5), -np.sin(0.5)], [np.sin(0.5), np.cos(0.5)]])
    whole = np.eye(4)
    whole[1:3, 1:3], offset = matrix, 19.5 - matrix.sum(1) * 19.5
    shown = ndimage.affine_transform(clean, whole, [0, *offset, 0], order=1)
    [adapter] = fit("warp", problem_of(clean, shown)).adapters
    inverse = np.linalg.inv(matrix)[::-1, ::-1]  # The warp has columns first.
    assert adapter.maps[0].matrix[:, :2].numpy() == pytest.approx(inverse, abs=0.02)


def test_no_warp_is_found_where_nothing_moved():
    assert fit("warp", problem_of(courts(), 255 - courts())) is None


@pytest.mark.parametrize(
    "arranged",
    [
        lambda x: x.transpose(0, 3, 1, 2) / np.float32(255),
        lambda x: x[..., 2],
        lambda x: np.stack([x, np.roll(x, 1, 0)], 1),
        lambda x: np.concatenate([x, np.roll(x, 1, 0)], -1),
        lambda x: np.stack([np.roll(x[..., 0], lag, 0) for lag in range(4)], 1).astype(np.int64),
    ],
    ids=["channels first", "grey", "stacked", "stacked along the channels", "grey stack"],
)
def test_pictures_of_any_layout(arranged):
    shown = (255 * (courts()[:, :, ::-1] / 255) ** 2).astype(np.uint8)
    problem = problem_of(arranged(courts()), arranged(shown))
    assert restores(fit("warp-and-colours", problem), problem)


@pytest.mark.parametrize(
    "shift", [noisy, lambda x: ndimage.gaussian_filter(x, 1, axes=(1, 2))], ids=["noise", "blur"]
)
def test_the_denoiser_keeps_the_ball(shift):
    problem = problem_of(courts(), shift(courts()), effort=0.15)
    assert problem.unrepaired < 0.5
    assert fit("denoiser", problem).agreement > 0.9


def test_the_denoiser_draws_the_same_with_its_channels_first(monkeypatch):
    clean = courts(120, 16, 14)
    [adapter] = fit("denoiser", problem_of(clean, noisy(clean), effort=0.01)).adapters
    shown = as_batch(noisy(clean)[:5])
    fast = adapter(shown)
    monkeypatch.setattr(torch, "channels_last", torch.contiguous_format)
    assert torch.allclose(fast, adapter(shown), atol=1e-2)  # Of 255.
    assert not torch.allclose(fast, shown, atol=1)


def test_nothing_brings_back_what_the_picture_hides():
    problem = problem_of(courts(), repainted(courts(), COURT), effort=0.03)
    fitted = [each.fit(problem) for each in REPAIRS.values() if each.applies(problem)]
    assert max(each.agreement for each in fitted if each) < 0.1


def test_vectors_need_the_network_only_for_what_is_not_affine():
    mixed = problem_of(vectors(), 3 * vectors()[:, ::-1] + 1)
    assert restores(fit("affine-adapter", mixed), mixed)
    assert not REPAIRS["colour-table"].applies(mixed)
    bent = problem_of(vectors(), np.exp(vectors()), effort=0.4)
    assert fit("affine-adapter", bent).agreement < 0.6
    assert fit("input-adapter", bent).agreement > 0.85


def test_each_entry_of_a_dict_is_repaired_by_its_kind():
    box = spaces.Box(0, 255, (24, 20, 3), np.uint8)
    layout = Layout.of(spaces.Dict(a=spaces.Discrete(2), b=box, c=spaces.Box(-9, 9, (4,))))

    def packed(screens, numbers):
        return np.concatenate([np.eye(2)[np.arange(250) % 2], screens.reshape(250, -1), numbers], 1)

    clean = packed(courts(), vectors(250))
    problem = problem_of(clean, packed(courts()[:, ::-1], -vectors(250)), layout=layout)
    repaired = fit("warp", problem)
    assert restores(repaired, problem)
    assert [each.part.shape for each in repaired.adapters] == [(24, 20, 3), (4,)]
    problem = problem_of(clean, packed(courts(), -vectors(250)), layout=layout)
    assert not REPAIRS["warp"].applies(problem)
    assert restores(fit("affine-adapter", problem), problem)


@pytest.mark.parametrize("memory", [False, True])
def test_the_first_layer_absorbs_an_affine_shift_and_the_agent_is_left_as_it_was(memory):
    agent = watcher(vectors(), memory)
    before = agent.recognition.digests()
    real = actions_of(spaces.Box(-1, 1, (3,)))
    repaired = fit("first-layer", problem_of(vectors(), 1 - vectors(), agent, real, effort=0.05))
    assert repaired.agreement > 0.999
    assert repaired.weights == 4 * 16 + 16
    after = repaired.recognition.digests()
    changed = {name.rpartition(".")[0] for name in before if before[name] != after[name]}
    assert changed == set(repaired.layers)
    assert agent.recognition.digests() == before


def test_a_first_convolution_absorbs_new_colours():
    with seeded(0):
        encoder = nn.Sequential(nn.Conv2d(3, 4, 4, 2), nn.ReLU(inplace=True), nn.Flatten())
        agent = Agent(encoder, nn.Linear(396, 3)).requires_grad_(False)
    clean = courts().transpose(0, 3, 1, 2) / 255
    assert fit("first-layer", problem_of(clean, 1 - clean, agent, effort=0)).agreement > 0.99


def test_imitation_gains_on_least_squares():
    solved, trained = (
        fit("all-layers", problem_of(vectors(), np.exp(vectors()), effort=effort))
        for effort in (0, 0.3)
    )
    assert trained.layers == ("encoder.1", "encoder.3", "encoder.5")
    assert trained.agreement > solved.agreement + 0.03


def test_an_agent_without_gradients_is_refitted_by_least_squares():
    agent = Agent(watcher(vectors()).recognition, lambda features: features.numpy()[:, :3])
    assert fit("first-layer", problem_of(vectors(), -vectors(), agent)).agreement > 0.999


def test_nothing_applies_where_the_observations_are_the_same():
    problem = problem_of(courts(), courts())
    assert not any(each.applies(problem) for each in REPAIRS.values())


def test_pairs_from_a_real_environment():
    train = Task(resolve("CartPole-v1"))
    test = Task(resolve(lambda: Affine(gym.make("CartPole-v1"))))
    agent = Agent(watcher(vectors(), memory=True).recognition, nn.Linear(16, 2))
    pairs = collect_pairs(agent, train, test, 400)
    problem = RepairProblem(agent=agent, pairs=pairs, actions=actions_of(spaces.Discrete(2)))
    assert fit("affine-adapter", problem).agreement > 0.999


@pytest.mark.parametrize("name", REPAIRS)
def test_a_repair_is_reproducible_and_stored(name):
    clean = courts(120, 16, 14)
    problem, again = (problem_of(clean, 255 - clean[:, ::-1], effort=0.01) for _ in range(2))
    REPAIRS["colour-matrix"].fit(again)  # What ran earlier must not matter.
    repaired, shown = fit(name, problem), as_batch(problem.pairs.shown.observations[:5])
    features = repaired.recognition(shown)
    assert torch.equal(fit(name, again).recognition(shown), features)

    record = repaired.to_record()
    stored = Record(json.loads(json.dumps(record.facts)), record.tensors)
    rebuilt = Repaired.from_record(stored, problem.agent.recognition)
    assert torch.equal(rebuilt.recognition(shown), features)
    assert rebuilt.to_record().facts == record.facts


def test_every_map_exports_for_any_batch_size():
    clean = courts(120, 16, 14)
    problem = problem_of(clean, 255 - clean[:, ::-1], effort=0.01)
    [(part, examples)] = problem.changed.items()
    names = "colour-matrix", "warp-and-colours", "input-adapter", "denoiser"
    adapters = nn.Sequential(*(fit(name, problem).adapters[0] for name in names))
    adapters.append(Adapter(part, fit_palette(examples)))
    assert all(
        any(isinstance(each, kind) for each in adapters.modules()) for kind in Map.kinds.values()
    )
    shown, batch = as_batch(problem.pairs.shown.observations[:5]), {0: torch.export.Dim.DYNAMIC}
    program = torch.export.export(adapters, (shown[:3].clone(),), dynamic_shapes=(batch,))
    assert torch.equal(program.module()(shown), adapters(shown))


def test_agreement_runs_from_the_best_constant_to_the_teacher():
    real, teacher = actions_of(spaces.Box(-9, 9, (1,))), torch.tensor([[0.0], [1.0], [5.0]])
    assert agreement(teacher, teacher, real) == 1
    assert agreement(torch.ones(3, 1), teacher, real) == 0
    assert agreement(teacher + 1, teacher, real) == pytest.approx(1 - 3 / 5)
    assert agreement(teacher * torch.nan, teacher, real) == -1


def test_a_student_that_is_too_sure_of_itself_shows_what_it_has_learned():
    choices, right = actions_of(spaces.Discrete(2)), torch.arange(100) % 2
    teacher = (1e4 * torch.eye(2)[right]).log_softmax(-1)

    def share(mistakes):
        chosen = torch.where(torch.arange(100) < mistakes, 1 - right, right)
        return learned_share((1e4 * torch.eye(2)[chosen]).log_softmax(-1), teacher, choices)

    bits = 1 + 0.4 * np.log2(0.4) + 0.6 * np.log2(0.6)  # Through a channel that flips two in five.
    assert [share(n) for n in (0, 40, 50, 80)] == pytest.approx([1, bits, 0, 0], abs=1e-5)


def test_the_learned_share_of_real_actions_forgives_overshooting():
    real, teacher = actions_of(spaces.Box(-99, 99, (1,))), torch.tensor([[-1.0], [0.0], [2.0]])
    shares = [learned_share(factor * teacher, teacher, real) for factor in (1, 5, 0.5, -1, np.nan)]
    assert shares == pytest.approx([1, 1, 0.5, 0, 0])
