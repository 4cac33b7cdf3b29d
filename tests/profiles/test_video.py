import pytest
from PIL import Image
from profiles.toys import BRIEF, FAST, Naming, namer
from searches.toys import Homing, best_agent

import regret


def test_the_episode_is_won_in_training_lost_in_the_test_and_won_again(tmp_path):
    options = BRIEF | {"agent": namer(), "seeds": 1, "out": tmp_path}
    regret.decompose(Naming, test_shift="rewire", video=True, **options)
    with Image.open(tmp_path / "video.gif") as film:
        film.seek(film.n_frames - 1)
        middles = [(film.width * sixths // 6, film.height // 2) for sixths in (1, 3, 5)]
        assert [film.convert("L").getpixel(each) > 128 for each in middles] == [True, False, True]
    regret.decompose(Naming, test_shift="mask", **options | FAST)
    assert [file.parts[-3] for file in tmp_path.rglob("video.gif")] == ["earlier"]


def test_what_cannot_be_filmed_is_refused_before_any_work(tmp_path):
    with pytest.raises(regret.InputError, match="cannot film Homing"):
        regret.decompose(Homing, agent=best_agent(), video=True, out=tmp_path)
    assert not (tmp_path / "jobs").exists()
