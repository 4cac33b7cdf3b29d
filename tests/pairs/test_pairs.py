"""Pairs hold the same moments twice, within their room, and survive storing."""

import numpy as np
import pytest
import torch
from searches.toys import Acting, Homing, Showing, best_agent, rotated
from torch import nn

import regret
from regret._base.record import Record
from regret._base.storage import encode, read_record
from regret._environments.source import Source
from regret._environments.task import Task
from regret._pairs import Lockstep, Pairs, Side, collect_pairs

TRAIN = Task(Source(Homing, label="train"))
SHOWN = Task(Source(lambda: Showing(Homing(), rotated), label="test"))


def test_both_sides_show_the_same_moment_and_survive_storing(tmp_path):
    agent = best_agent()
    pairs = collect_pairs(agent, TRAIN, SHOWN, 400)
    (file := tmp_path / "pairs").write_bytes(encode(pairs.to_record()))
    stored = Pairs.from_record(read_record(file))
    clean = stored.clean.observations
    assert np.allclose([rotated(each) for each in clean], stored.shown.observations)
    assert torch.equal(agent.recognition(torch.from_numpy(clean)), stored.clean.features)
    assert np.array_equal(stored.state["observation[0]"], clean[:, 0])
    assert 0 < stored.held_out.mean() < 0.3
    assert not set(stored.episode[stored.held_out]) & set(stored.episode[~stored.held_out])


def test_environments_that_part_are_seen_to():
    agent, test = best_agent(), Task(Source(lambda: Acting(Homing(), rotated), label="test"))
    with Lockstep(agent, agent.recognition, test, TRAIN, 2, np.random.default_rng(0)) as both:
        both.play(None, 40)
    assert both.apart > 0


def test_kept_observations_fit_their_room_and_give_their_features_from_their_memory():
    agent = regret.Agent(regret.Recurrent(nn.GRUCell(3, 5)), nn.Linear(5, 3))
    with Lockstep(agent, agent.recognition, SHOWN, TRAIN, 4, np.random.default_rng(0)) as both:
        pairs = both.play(None, 400, room=24 * 60)
    assert (len(pairs), len(pairs.kept)) == (400, 60)
    for side in (pairs.clean, pairs.shown):
        again, _ = agent.recognition.step(torch.from_numpy(side.observations), side.memory)
        assert torch.allclose(again, side.features[pairs.kept], atol=1e-6)


def test_a_play_stops_before_wide_features_fill_the_memory(monkeypatch):
    monkeypatch.setattr("regret._pairs.lockstep._MOST_FEATURES", 6 * 80)
    pairs = collect_pairs(best_agent(), TRAIN, SHOWN, 400)
    assert pairs.shown.features.shape == pairs.clean.features.shape == (80, 6)
    assert len(pairs) == len(pairs.kept) == len(pairs.shown.observations)


@pytest.mark.parametrize(("levels", "most"), [(1, 0.01), (256, 1.001)], ids=["plain", "noise"])
def test_large_pictures_are_stored_whole(levels, most):
    pictures = np.random.default_rng(0).integers(levels, size=(9, 210, 160, 3), dtype=np.uint8)
    Side(torch.zeros(9, 1), pictures, torch.zeros(9, 0)).store(record := Record(), "shown")
    assert np.array_equal(Side.load(record, "shown", large=True).observations, pictures)
    assert len(record.group("shown")["observations"]) < most * pictures.size
