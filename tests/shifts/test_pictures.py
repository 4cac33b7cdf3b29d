import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, stats
from shifts.toys import Still, first, image, vector

from regret._base.errors import InputError
from regret.envs import _SHIFTS
from regret.shifts import Blur, Brightness, Contrast, Noise, Occlusion, Translation

CAMERA = [Blur, Brightness, Contrast, Occlusion, Translation]


@pytest.mark.parametrize(
    ("shift", "arguments", "expected"),
    [
        (Contrast, {"factor": 0.5}, [[50, 60, 70], [80, 165, 175]]),
        (Brightness, {"share": 0.2}, [[51, 71, 91], [111, 255, 255]]),
        (Brightness, {"share": -0.2}, [[0, 0, 0], [9, 179, 199]]),
        (Translation, {"right": 1}, [[0, 0, 20], [60, 60, 230]]),
        (Translation, {"down": -1}, [[60, 230, 250], [60, 230, 250]]),
    ],
)
def test_known_answers(shift, arguments, expected):
    picture = Still(np.array([[0, 20, 40], [60, 230, 250]], np.uint8))
    assert first(shift(picture, **arguments)).tolist() == expected


def test_a_point_is_blurred_by_sigma_in_its_own_channel():
    point = np.zeros((41, 41, 2), np.float32)
    point[20, 20, 0] = 1
    shown = first(Blur(Still(point), sigma=3))
    assert shown[..., 0].sum(0) @ (np.arange(41) - 20) ** 2 == pytest.approx(9, rel=0.01)
    assert not shown[..., 1].any()


@pytest.mark.parametrize("sigma", [0, 0.7, 4, 40])
@pytest.mark.parametrize(
    ("shape", "axes"), [((70, 45, 3), (0, 1)), ((4, 33, 64), (1, 2)), ((2, 40, 9, 3), (1, 2))]
)
def test_a_blur_equals_scipys(shape, axes, sigma):
    picture = np.random.default_rng(0).random(shape, np.float32)
    shown = first(Blur(Still(picture), sigma))
    np.testing.assert_allclose(shown, ndimage.gaussian_filter(picture, sigma, axes=axes), atol=1e-6)


def test_an_occlusion_stays_for_an_episode():
    env = Occlusion(Still(np.ones((20, 30), np.uint8)), area=0.25)
    shown = first(env)
    assert (shown == 0).sum() == 150
    assert np.array_equal(env.step(0)[0], shown)
    assert not np.array_equal(first(env, seed=1), shown)


@pytest.mark.parametrize("shift", CAMERA)
def test_channels_may_come_first_and_frames_be_stacked(shift):
    pixels = image().shown
    expected = first(shift(Still(pixels)))
    stack = np.stack([np.moveaxis(pixels, -1, 0)] * 2)
    assert (np.moveaxis(first(shift(Still(stack))), 1, -1) == expected).all()
    with pytest.raises(InputError, match="needs pictures"):
        shift(vector())


@pytest.mark.parametrize(("level", "std"), [(128, 1), (128, 25), (10, 25), (250, 500)])
def test_pixel_noise_is_rounded_and_clipped_gaussian_noise(level, std):
    env = Noise(Still(np.full((201, 167, 3), level, np.uint8)), std=std)
    shown, later = first(env).ravel(), env.step(0)[0].ravel()
    below = np.bincount(shown, minlength=256).cumsum()[:-1] / shown.size
    assert below == pytest.approx(stats.norm(level, std).cdf(np.arange(255) + 0.5), abs=0.006)
    assert np.abs(np.corrcoef([shown[1:], shown[:-1], later[1:]]) - np.eye(3)).max() < 0.015


def test_a_background_fades_in_over_the_blue_or_over_another(folder):
    sky = np.full((8, 8, 3), [0, 0, 200], np.uint8)
    still, held_out = ({"folder": folder, "ood": ood} for ood in (False, True))
    picture = _SHIFTS["image-background"]
    old, new = (first(picture(Still(sky), **each)).astype(float) for each in (still, held_out))
    faint = first(picture(Still(sky), **still, severity=0.25))
    assert faint == pytest.approx(0.75 * sky + 0.25 * old, abs=0.51)
    for severity in (0, 0.25, 1):
        shown = first(picture(picture(Still(sky), **still), **held_out, severity=severity))
        assert shown == pytest.approx((1 - severity) * old + severity * new, abs=0.51)


def test_a_repainted_background_is_read_again(tmp_path):
    for level, side in ((10, 2), (90, 30)):
        Image.new("RGB", (side, side), (level,) * 3).save(tmp_path / "only.png")
        sky = Still(np.full((4, 4, 3), [0, 0, 200], np.uint8))
        assert (first(_SHIFTS["image-background"](sky, folder=tmp_path)) == level).all()
