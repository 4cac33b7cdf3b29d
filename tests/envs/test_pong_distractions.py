import hashlib

import numpy as np
import pytest
import torch
from torch import nn

from regret._base.seeding import global_state
from regret.envs._pong_distractions import basis_images, distraction, orthogonal_weights
from regret.envs._pong_geometry import GEOMETRIES

COORDINATES = np.array([[126, 130, 109, 130], [205, 44, 38, 203], [255, 0, 255, 0]], np.uint8)
every_size = pytest.mark.parametrize("geometry", GEOMETRIES.values(), ids=GEOMETRIES)


@every_size
def test_the_picture_is_the_published_networks_output(geometry):
    network = nn.Sequential(
        nn.Linear(4, 49, bias=False),
        nn.Unflatten(1, (1, 7, 7)),
        *[nn.ConvTranspose2d(1, 1, *layer, bias=False) for layer in [(3, 1), (4, 2), (8, 4)]],
        nn.AvgPool2d(geometry.pooling),
    )
    weights = orthogonal_weights(3, 1)
    assert torch.allclose(weights[0].T @ weights[0], torch.eye(4).double())
    network.load_state_dict(dict(zip(network.state_dict(), weights, strict=True)))
    output = network(torch.tensor(COORDINATES).float()).detach().numpy()
    expected = output[:, 0, : geometry.side, : geometry.side].ravel()

    basis = basis_images(3, 1, geometry)
    shown = np.concatenate([distraction(basis, each) for each in COORDINATES]) - 128.0
    contrast = shown @ expected / (expected @ expected)
    assert contrast > 0
    assert np.abs(shown - contrast * expected).max() < 0.6


@every_size
@pytest.mark.parametrize("index", range(4))
def test_the_picture_holds_the_games_state(geometry, index):
    basis = basis_images(0, index, geometry)
    for coordinates in COORDINATES:
        recovered = np.linalg.lstsq(basis.T, distraction(basis, coordinates) - 128.0)[0]
        assert np.abs(recovered - coordinates).max() < 1


def test_generators_differ_by_seed_and_number_and_leave_global_state_alone():
    before = global_state()
    bases = [basis_images(seed, n, GEOMETRIES["small"]) for seed in (91, 92) for n in range(4)]
    assert len({basis.tobytes() for basis in bases}) == 8
    assert global_state() == before


def test_every_process_draws_the_same_picture():
    picture = distraction(basis_images(0, 0, GEOMETRIES["small"]), COORDINATES[0])
    assert hashlib.sha256(picture.tobytes()).hexdigest()[:16] == "a90d8c60c00ff88c"
