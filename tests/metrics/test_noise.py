from functools import partial

import numpy as np
import pytest
from metrics.toys import BLUE, RED, Dot, Targets, stacked_dots, task_of
from PIL import Image

from regret._base.errors import InputError
from regret.envs import _SHIFTS


def shift(name, **arguments):
    return partial(_SHIFTS[name], **arguments)


def play(factory, *shifts, run_seed=0, seed=0, steps=6, redraw=False):
    env = task_of(factory, *shifts).source.make(run_seed)
    seen = [env.reset(seed=seed)[0]]
    for _ in range(steps):
        if redraw:
            env.redraw(env.clean_observation, np.random.default_rng(1))
        seen.append(env.step(np.ones(1))[0])
    assert seen[-1] in env.observation_space
    return np.stack(seen)


def corners(*arguments, **options):
    """A part of each picture that the dot never covers."""
    return play(Dot, *arguments, **options)[:, :, 16:]


def test_gaussian_dimensions_follow_the_untouched_state():
    seen = play(Targets, shift("gaussian-dimensions", dimensions=500, std=3, mean=2))
    assert np.array_equal(seen[:, :2], play(Targets))
    assert (seen[:, 2:].mean(), seen[:, 2:].std(0, ddof=1).mean()) == pytest.approx((2, 3), abs=0.2)


def test_a_projection_is_fixed_by_the_run_and_loses_nothing():
    projected = shift("random-projection", dimensions=3)
    matrices = [task_of(Targets, projected).source.make(seed).matrix for seed in (0, 0, 1)]
    assert np.array_equal(matrices[0], matrices[1])
    assert not np.array_equal(matrices[0], matrices[2])
    recovered = np.linalg.solve(matrices[2], play(Targets, projected, run_seed=1, seed=5).T).T
    np.testing.assert_allclose(recovered[:, :2], play(Targets, seed=5), atol=1e-4)


@pytest.mark.parametrize("name", _SHIFTS)
def test_the_reset_seed_fixes_the_noise_and_redrawing_does_not_disturb_it(name, clips):
    arguments = {"folder": clips} if name.startswith(("image", "video")) else {}
    factory, noise = stacked_dots if "background" in name else Targets, shift(name, **arguments)
    assert np.array_equal(play(factory, noise), play(factory, noise, redraw=True))
    assert np.array_equal(play(factory, noise), play(factory, noise, noise))  # It is replaced.


def test_a_gaussian_background_covers_only_the_blue_and_slides_with_the_stack():
    seen, clean = play(stacked_dots, shift("gaussian-background")), play(stacked_dots)
    assert (seen[(clean == RED).all(-1)] == RED).all()
    assert (seen[(clean == BLUE).all(-1)] == 0).mean() == pytest.approx(0.5, abs=0.03)
    assert np.array_equal(seen[1:, :2], seen[:-1, 1:])
    assert not np.array_equal(corners(shift("gaussian-background"), seed=1), seen[:, -1, :, 16:])


@pytest.mark.parametrize("name", ["image", "video", "wave", "gaussian"])
@pytest.mark.parametrize("grey", [False, True])
def test_grey_and_colour(name, grey, clips):
    arguments = {} if name in ("wave", "gaussian") else {"folder": clips}
    seen = corners(shift(f"{name}-background", grey=grey, **arguments))
    assert (seen == seen[..., :1]).all() == grey


def test_an_image_stays_for_the_run_but_a_held_out_one_for_the_episode(clips):
    def pictures(ood, runs, episodes):
        image = shift("image-background", folder=clips, ood=ood)
        seen = [corners(image, run_seed=r, seed=e, steps=2) for r in runs for e in episodes]
        assert all((episode == episode[0]).all() for episode in seen)
        return {episode[0].tobytes() for episode in seen}

    assert len(pictures(False, [0], range(5))) == 1
    training, held_out = pictures(False, range(4), [0]), pictures(True, [0], range(8))
    assert min(len(training), len(held_out)) > 1
    assert not training & held_out


def test_a_video_plays_its_bank_in_order_and_held_out_clips_stay_apart(clips):
    banks = []
    for ood in (False, True):
        video = shift("video-background", folder=clips, ood=ood)
        bank = [frame[:, 16:].tobytes() for frame in video(Dot()).bank]
        played = [bank.index(frame.tobytes()) for frame in corners(video, steps=14)]
        assert set(np.diff(played) % len(bank)) == {1}
        banks.append(set(bank))
    assert [len(bank) for bank in banks] == [12, 6]
    assert not banks[0] & banks[1]


def test_waves_are_fixed_by_the_run_and_held_out_ones_stay_apart():
    def frames(ood, run_seed, seed):
        waves = shift("wave-background", ood=ood)
        return {each.tobytes() for each in corners(waves, run_seed=run_seed, seed=seed, steps=999)}

    training = frames(False, 0, 0)
    assert len(training) == 1000
    assert training == frames(False, 0, 1)
    assert not training & (frames(True, 0, 0) | frames(False, 1, 0))


@pytest.mark.parametrize(
    ("files", "name", "arguments", "message"),
    [
        ([], "image", {}, "holds no pictures or videos"),
        (["notes.txt", ".hidden.png"], "video", {}, "holds no pictures or videos"),
        (["broken.png"], "image", {}, r"Could not read the background .*broken\.png"),
        (["broken.mp4"], "video", {}, r"Could not read the background .*broken\.mp4 [^\n]*$"),
        (["a.jpg", "b.jpg"], "video", {}, "only still pictures"),
        (["a.jpg"], "image", {"ood": True}, "none can be held out"),
        ([], "image", {"folder": None}, "folder=PATH"),
        ([], "image", {"folder": "no/such/folder"}, "Could not read the background folder"),
    ],
)
@pytest.mark.usefixtures("clips")
def test_a_bad_folder_gets_a_message(tmp_path, files, name, arguments, message):
    for file in files:
        if file.endswith(".jpg"):
            Image.new("RGB", (4, 4)).save(tmp_path / file)
        else:
            (tmp_path / file).write_text("not a picture")
    with pytest.raises(InputError, match=message):
        play(Dot, shift(f"{name}-background", **{"folder": tmp_path, **arguments}))


def test_noise_of_the_wrong_kind_gets_a_message():
    with pytest.raises(InputError, match="needs RGB pictures"):
        _SHIFTS["gaussian-background"](Targets())
    with pytest.raises(InputError, match="vector observations"):
        _SHIFTS["random-projection"](Dot())
