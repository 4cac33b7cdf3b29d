"""Networks, shifts and reports agree on which axis holds the channels."""

import numpy as np
import pytest
from shifts.toys import Still, first

from regret._agent.layers import image_shape
from regret._report.pictures import views_of
from regret.envs import _SHIFTS
from regret.shifts import Mask


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((7, 7, 20), -1),
        ((20, 7, 7), 0),
        ((3, 3, 8), -1),
        ((8, 3, 3), 0),
        ((21, 16, 4), -1),
        ((4, 21, 16), 0),
        ((5, 5, 5), -1),
    ],
)
def test_one_axis_holds_the_channels(shape, axis):
    shown = first(Mask(Still(np.ones(shape, np.uint8)), indices=0))
    assert not shown.take(0, axis).any()
    assert np.delete(shown, 0, axis).all()
    assert image_shape(shape) == np.moveaxis(shown, axis, 0).shape
    [view] = views_of({"test/raw": shown * 2})
    height, width = image_shape(shape)[1:]
    assert not view.content[:height, :width].any()  # The first tile.
    assert view.content[:height, width : 2 * width].all()


def test_a_background_takes_channels_first_or_last():
    sky = np.full((5, 6, 3), [0, 0, 255], np.uint8)
    last, front = (first(_SHIFTS["gaussian-background"](Still(s))) for s in (sky, sky.T))
    assert (last.shape, front.shape) == (sky.shape, sky.T.shape)
    assert (last != sky).any(-1).mean() > 0.5 < (front != sky.T).any(0).mean()
