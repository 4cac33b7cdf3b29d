import json

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import regret
from regret.envs import ThreeStates
from regret.envs._three_states import DIGIT, STAMP
from regret.studies._recognisers import Colour, Shape, Timestamp, agent
from regret.studies.worked_examples import _COLOUR, _NOISY, _TIMESTAMP, STUDY

CORRECT = {
    (_NOISY, "V*"): 4.2632,
    (_NOISY, "V_retrained"): 3.9919,
    (_NOISY, "R_rec"): 0.2713,
    (_NOISY, "V_train"): 3.7051,
    (_NOISY, "R_dec"): 0.2867,
    (_COLOUR, "V*"): 4.7368,
    (_COLOUR, "V_test"): 2.3596,
    (_COLOUR, "GR"): 2.3773,
    (_COLOUR, "V_retrained"): 3.3210,
    (_COLOUR, "GR_rec"): 1.4158,
    (_COLOUR, "GR_dec"): 0.9615,
    (_TIMESTAMP, "V_test"): 0.9,
    (_TIMESTAMP, "GR"): 3.8368,
    (_TIMESTAMP, "GR_rec"): 0,
    (_TIMESTAMP, "GR_dec"): 3.8368,
}


def test_the_study_gives_the_known_answers_and_accounts_for_every_printed_figure(tmp_path):
    data = STUDY.run(out=tmp_path, workers=1).to_dict()
    rows = {(row["example"], row["quantity"]): row for row in data["rows"]}
    assert {key: round(row["computed"], 4) for key, row in rows.items()} == CORRECT
    assert round(rows[_NOISY, "V_train"]["with_erratum"], 4) == 3.6796
    assert sum(row["erratum"] is not None for row in rows.values()) == 5
    for row in rows.values():
        assert round(row["with_erratum"] or row["computed"], 3) == row["printed"]
    assert json.loads((tmp_path / "result.json").read_text()) == data
    assert "| 3.7051 | 3.680 | 3.6796 |" in (tmp_path / "worked-examples.md").read_text()


def test_the_examples_cannot_be_changed_under_their_printed_figures():
    with pytest.raises(regret.InputError, match="--discount does not apply"):
        STUDY.run(discount=0.5)


@pytest.mark.parametrize(
    ("recogniser", "name", "value"),
    [
        (Shape(0), "ThreeStatesTest", 4.7368),
        (Colour(), "ThreeStatesTrain", 4.2632),
        (Timestamp(), "ThreeStatesTest", 0.9),
    ],
)
def test_real_episodes_give_the_same_values(recogniser, name, value):
    returns = regret.evaluate(agent(recogniser), name, episodes=1, discount=0.9)
    assert returns == pytest.approx([value], abs=5e-5)


def test_the_picture_shows_the_state_in_colour_and_the_time_in_black():
    coloured, grey = ThreeStates(), ThreeStates(grey=True)
    pictures = [[env.reset()[0], env.step(1)[0], env.step(1)[0]] for env in (coloured, grey)]
    for state, (picture, drab) in enumerate(zip(*pictures, strict=True)):
        inked = (picture[DIGIT] != 255).any(-1)
        assert (picture[DIGIT][inked] == 255 * np.eye(3)[state]).all()
        assert (drab[DIGIT][inked] == 128).all()
        assert np.array_equal(picture[STAMP], drab[STAMP])
    assert len({picture[STAMP].tobytes() for picture in pictures[0]}) == 3


def test_pixel_noise_follows_the_seed_and_ends_exact_values():
    env = ThreeStates(noise=20)
    check_env(env, skip_render_check=True)
    assert not np.array_equal(env.reset(seed=0)[0], env.reset(seed=1)[0])
    assert not env.regret_traits.finite
