import numpy as np
import pytest
import torch

from regret._agent import as_batch
from regret._base.errors import InputError
from regret.envs import OnePointPong
from regret.prefilters import JustCounter, JustGameField, NoCounter

PREFILTERS = [NoCounter, JustCounter, JustGameField]
every_size = pytest.mark.parametrize("size", ["small", "paper"])


def episode(size, action=0, **arguments):
    env = OnePointPong(size, **{"distractions": [0], **arguments})
    return as_batch([env.reset(seed=0)[0], *(env.step(action)[0] for _ in range(20))])


@every_size
def test_just_counter_tells_steps_apart_and_nothing_else(size):
    bars = JustCounter()(episode(size))
    assert len(bars.unique(dim=0)) == len(bars)
    assert torch.equal(bars, JustCounter()(episode(size, 2, null_actions=[9, 9], distractions=[3])))


@every_size
@pytest.mark.parametrize("prefilter", [NoCounter, JustGameField])
def test_the_counter_is_hidden_and_the_game_is_not(size, prefilter):
    early, late = episode(size), episode(size, null_actions=[5, 5])
    assert not torch.equal(early[10], late[5])
    assert torch.equal(prefilter()(early)[10], prefilter()(late)[5])
    assert len(prefilter()(early).unique(dim=0)) == len(early)


@every_size
def test_only_just_game_field_hides_the_distractions(size):
    one, other = episode(size), episode(size, distractions=[1])
    assert torch.equal(JustGameField()(one), JustGameField()(other))
    assert not torch.equal(NoCounter()(one), NoCounter()(other))


@pytest.mark.parametrize(
    ("size", "shapes"),
    [
        ("small", [(4, 42, 42), (2, 18, 42), (2, 42, 42)]),
        ("paper", [(4, 164, 82), (4, 36, 82), (4, 84, 82)]),
    ],
)
def test_outputs_fit_the_encoders_can_be_drawn_and_leave_the_input_alone(size, shapes):
    observations = episode(size)
    for prefilter, shape in zip(PREFILTERS, shapes, strict=True):
        filtered = prefilter()(observations)[-1].numpy()
        picture = OnePointPong.regret_traits.draw(filtered)
        assert filtered.shape == shape
        assert (picture.dtype, picture.shape[1:]) == (np.uint8, (shape[-1], 3))
        assert np.array_equal(picture[-shape[1] :, :, 0], filtered[-1])
    assert torch.equal(observations, episode(size))


@pytest.mark.parametrize("prefilter", PREFILTERS)
def test_another_shape_gets_a_message(prefilter):
    with pytest.raises(InputError, match=rf"{prefilter.__name__} takes .* found \(7, 7, 3\)"):
        prefilter()(torch.zeros(2, 7, 7, 3))
