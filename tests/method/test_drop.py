"""The drop, and verdicts without V*, from made-up returns."""

import pytest
from method.made_up import FAILS, NOISE, mean, result, returns, warned


def shares(data):
    return [mean(data, f"drop{part}") for part in ("", "_head", "_encoder", "_unrecovered")]


def test_a_fall_that_nothing_wins_back_is_unrecovered_though_no_regret_counts_it():
    data = result(test=0.6, paper=0.6, fresh=0.6, optimal=None, reference=0.3)
    assert (mean(data, "GR"), data["at_least"]) == (pytest.approx(0), True)
    assert (data["verdict"], data["verdict_paper"]) == ("unrecovered", "inconclusive")
    assert shares(data) == pytest.approx([0.4, 0, 0, 0.4])
    assert not data["overfit"]


@pytest.mark.parametrize(
    ("head", "repair", "expected", "verdict"),
    [
        (0.9, 1.0, [0.8, 0.7, 0.1, 0], "over-specific"),
        (1.3, None, [0.8, 0.8, 0, 0], "over-specific"),
        (0.3, 1.2, [0.8, 0.1, 0.7, 0], "under-specific"),
        (0.3, 0.5, [0.8, 0.1, 0.2, 0.5], "unrecovered"),
        (0.6, 0.4, [0.8, 0.4, 0, 0.4], "mixed"),
    ],
)
@pytest.mark.parametrize("seeds", [1, 3])
def test_without_v_star_the_verdict_follows_the_drop(head, repair, expected, verdict, seeds):
    unknown = {"optimal": None, "reference": 0.1, "seeds": seeds, "at_home": 1.2}
    data = result(test=0.2, fresh=head, repair=repair, **unknown)
    assert (shares(data), data["verdict"]) == (pytest.approx(expected), verdict)
    assert "features hold" not in data["explanation"]


def test_only_a_head_that_wins_the_drop_back_ends_a_search_for_the_drop():
    lean = {"optimal": None, "drop_only": True, "seeds": 1, "tuned": 0.1, "reference": 0.1}
    assert result(paper=0.1, fresh=1.0, **lean)["verdict"] == "over-specific"
    done = result(paper=1.0, **lean)
    assert [head["candidate"] for head in done["candidates"]] == ["original", "paper"]


def test_a_failed_blind_replay_costs_no_number():
    assert mean(result(blind=FAILS), "GR_dec") == pytest.approx(0.9)


def test_a_share_that_noise_may_have_capped_keeps_its_interval():
    noisy = returns(1.01, score=list(1.01 - 5 * NOISE))
    rest = result(fresh=noisy, optimal=None, reference=0.1, seeds=1)["summary"]["drop_unrecovered"]
    assert (rest["low"], rest["mean"]) == (0, 0)
    assert rest["high"] == pytest.approx(-0.01 + 2.131 * 0.12 / 15**0.5, abs=2e-3)


@pytest.mark.parametrize(
    ("agreement", "verdict"),
    [([], "inconclusive"), ([0.2, 0.4], "inconclusive"), ([0.2, 0.4, 0.41], "under-specific")],
)
def test_a_repair_blames_a_pixel_encoder_once_taught_heads_have_levelled_off(agreement, verdict):
    heads = {"taught": returns(0.2, agreement=agreement), "fresh": 0.1, "at_home": 0.1}
    assert result(repair=1.0, optimal=None, reference=0.1, **heads)["verdict"] == verdict


def test_only_a_head_that_is_near_v_star_and_needs_to_see_clears_the_features():
    cleared = ["features hold" in result(**each)["explanation"] for each in ({}, {"fresh": 0.7})]
    assert cleared == [True, False]
    by_heart = result(blind=1.0)
    assert by_heart["verdict"] == "over-specific"
    assert "by heart" in by_heart["explanation"]
    assert "features hold" not in by_heart["explanation"]


def test_retraining_the_head_is_advised_only_if_one_of_its_own_shape_suffices():
    data = result(taught=returns(1.0, size=5000), paper=0.4)
    assert (mean(data, "V_retrained"), mean(data, "V_retrained_own")) == pytest.approx((1, 0.4))
    assert data["next_step"].startswith("It took a head of 5,000 weights")


def test_what_a_head_reaches_in_the_test_shows_the_regret_in_training():
    mediocre = {"train": 0.4, "optimal": None, "reference": 0.2, "seeds": 1}
    data = result(**mediocre)
    assert (mean(data, "R"), data["overfit"]) == (pytest.approx(0.6), False)
    perhaps_easier = result(**mediocre, features={"paired": False})
    assert (mean(perhaps_easier, "R"), perhaps_easier["overfit"]) == (None, False)


def test_one_seed_that_never_learned_is_named():
    data = result(train=[1.0, 0.01, 1.0])
    assert warned(data, "agent of seed 1 never learned")
    assert not data["untrained"]
