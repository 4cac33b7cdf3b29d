import pytest
import torch
from readers.helpers import assert_close, cartpole, proved
from torch import nn

from regret._agent.recurrent import Recurrent
from regret._base.errors import InputError


def last_features(encoder, steps):
    state = encoder.initial_state(steps.shape[1])
    for observations in steps:
        features, state = encoder(observations, state)
    return features


@pytest.mark.parametrize("batch_first", [False, True])
@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_stepping_equals_running_the_whole_sequence(kind, batch_first):
    core, embedding = kind(6, 5, num_layers=2, batch_first=batch_first), nn.Linear(4, 6)
    steps = torch.randn(7, 3, 4)
    whole = core(embedding(steps).transpose(0, int(batch_first)))[0]
    expected = whole.transpose(0, int(batch_first))[-1]
    assert_close(last_features(Recurrent(core, embedding), steps), expected)


@pytest.mark.parametrize("kind", [nn.RNNCell, nn.GRUCell, nn.LSTMCell])
def test_cells(kind):
    cell, steps, state = kind(4, 5), torch.randn(7, 3, 4), None
    for observations in steps:
        state = cell(observations, state)
    loaded = proved(Recurrent(cell), cartpole, encoder_only=True).recognition.encoder
    assert_close(last_features(loaded, steps), state[0] if kind is nn.LSTMCell else state)


@pytest.mark.parametrize("core", [nn.Linear(4, 5), nn.GRU(4, 5, bidirectional=True)])
def test_other_layers_are_refused(core):
    with pytest.raises(InputError, match=r"Linear|future"):
        Recurrent(core)
