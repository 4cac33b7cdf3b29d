"""From made-up returns to verdicts and warnings."""

import pytest
from method.made_up import FAILS, NOISE, RISING, mean, result, returns, warned


def test_a_stuck_head_is_not_held_against_the_encoder():
    data = result(paper=0.1, fresh=1.0)
    assert (data["verdict"], data["verdict_paper"]) == ("over-specific", "under-specific")
    assert (mean(data, "GR_rec"), mean(data, "GR_rec_paper")) == pytest.approx((0, 0.9))
    assert data["overfit"]
    assert data["warnings"] == []
    assert data["next_step"].startswith("Keep the encoder")
    assert ["failed retraining" in note for note in data["notes"]] == [True]


def test_protocols_that_agree_need_no_note():
    assert result(paper=0.98, fresh=1.0)["notes"] == []


def test_the_papers_protocol_trains_only_its_own_head():
    data = result(paper=0.3, protocol="paper")
    assert {row["winner"] for row in data["seeds"]} == {"paper"}
    assert mean(data, "GR_rec") == mean(data, "GR_rec_paper") == pytest.approx(0.7)


def test_the_winner_is_chosen_on_other_episodes_than_it_is_scored_on():
    data = result(paper=returns(0.9, select=0.5), fresh=returns(0.6, select=0.7))
    assert mean(data, "V_retrained") == pytest.approx(0.6)


def test_the_original_head_is_a_candidate():
    data = result(test=0.5, paper=0.2, fresh=0.3)
    assert (mean(data, "GR_dec"), data["verdict"]) == (0, "under-specific")


def test_the_difference_of_the_two_regrets_is_paired_by_seed():
    # GR runs from 0.3 to 0.9, and in every seed the head's share is larger by 0.1.
    data = result(test=[0.7, 0.4, 0.1], fresh=[0.9, 0.75, 0.6])
    assert data["summary"]["GR_rec"]["high"] > data["summary"]["GR_dec"]["mean"]
    assert data["verdict"] == "over-specific"


def test_the_threshold_is_adjustable():
    assert result(test=0.8)["verdict"] == "over-specific"
    assert result(test=0.8, threshold=0.3)["verdict"] == "generalizes"


def test_seeds_that_disagree_ask_for_more():
    data = result(fresh=[0.2, 0.6, 1.0])
    assert data["verdict"] == "inconclusive"
    assert "--seeds 6" in data["next_step"]


def test_the_encoder_is_not_blamed_while_a_head_is_improving():
    data = result(fresh=returns(0.4, curve=RISING))
    assert data["verdict"] == "inconclusive"
    assert warned(data, "still improving")
    assert "--head-steps" in data["next_step"]
    assert data["curves"][1]["values"] == pytest.approx(0.4 * RISING)


def test_the_head_is_blamed_even_while_it_is_improving():
    data = result(fresh=returns(0.8, curve=RISING))
    assert data["verdict"] == "over-specific"
    assert warned(data, "still improving")


def test_a_head_that_outscores_the_winner_is_named_but_not_chosen():
    data = result(paper=0.3, fresh=returns(0.7, select=0.2))
    assert mean(data, "GR_rec") == pytest.approx(0.7)
    assert warned(data, "fresh head lost on the selection episodes")
    assert warned(data, "outscored the winner by 0.40 of the scale, so")


def test_a_head_that_only_some_seeds_tried_outscores_the_winner_in_those():
    data = result(paper=0.3, fresh=[returns(0.7, select=0.2), None, None])
    assert warned(data, "by 0.40 of the scale in seed 0, so")


@pytest.mark.parametrize("score", [0.33 + NOISE, 0.4 + 50 * NOISE], ids=["slightly", "by luck"])
def test_a_head_that_barely_outscores_the_winner_is_not_named(score):
    data = result(paper=0.3, fresh=returns(0.2, score=list(score)))
    assert not warned(data, "outscored")


def test_a_failed_search_that_passes_its_control_blames_the_encoder():
    data = result(fresh=0.2, at_home=0.95)
    assert (data["verdict"], data["evidence"]) == ("under-specific", ["fresh-in-training"])
    assert not data["at_most"]
    assert [control["value"] for control in data["controls"]] == pytest.approx([0.95, 0] * 3)


def test_a_search_that_fails_in_training_too_proves_nothing():
    data = result(fresh=0.2, at_home=0.3)
    assert (data["verdict"], data["evidence"], data["at_most"]) == ("inconclusive", [], True)
    assert warned(data, "only an upper bound")
    assert "0.80" in data["explanation"]
    assert "--head-steps 320000" in data["next_step"]
    assert data["verdict_paper"] == "under-specific"


def test_a_control_in_an_easier_task_needs_a_whole_agent_beside_it():
    apart = {"features": {"paired": False}, "fresh": 0.2}
    assert result(**apart, tuned=0.2)["verdict"] == "inconclusive"
    assert result(**apart, tuned=0.4)["evidence"] == ["fresh-in-training"]


def test_a_whole_agent_that_needed_more_steps_than_the_heads_had_is_no_evidence():
    slow = returns(0.9)
    slow["curve"] |= {"steps": list(range(0, 33, 3)), "values": list(0.9 * RISING)}
    assert result(fresh=0.2, at_home=0.3, tuned=slow)["verdict"] == "inconclusive"


def test_matching_a_poor_agent_in_training_is_not_passing_the_control():
    assert result(train=0.3, fresh=0.3, at_home=0.3)["verdict"] == "inconclusive"


def test_a_whole_agent_that_does_what_no_head_could_is_evidence():
    assert result(fresh=0.2, at_home=0.3, tuned=0.9)["verdict"] == "under-specific"
    assert result(fresh=0.2, at_home=0.3, tuned=0.4)["verdict"] == "inconclusive"


def test_a_weak_reference_that_beats_weaker_heads_is_no_evidence():
    data = result(test=0.1, fresh=0.1, at_home=0.2, optimal=None, reference=0.3)
    assert (mean(data, "GR_rec"), data["evidence"]) == (pytest.approx(2 / 3), [])


def test_constant_features_are_evidence_however_the_head_trains():
    data = result(fresh=returns(0.3, curve=RISING), at_home=None, features={"constant": True})
    assert (data["verdict"], data["evidence"]) == ("under-specific", ["features"])


def test_a_high_recognition_regret_is_flagged_even_where_the_head_is_blamed():
    data = result(fresh=0.75, at_home=0.3)
    assert (data["verdict"], data["at_most"]) == ("over-specific", True)


def test_the_papers_protocol_needs_no_evidence():
    data = result(paper=0.2, protocol="paper")
    assert (data["verdict"], data["controls"], data["at_most"]) == ("under-specific", [], False)


def test_a_reference_is_not_raised_to_a_lucky_score():
    lucky = returns(0.9, select=0.7)
    data = result(optimal=None, reference=0.8, fresh=[0.7, lucky, 0.7])
    assert (data["reference"]["value"], data["reference"]["weak"]) == (pytest.approx(0.8), False)
    as_published = result(optimal=None, reference=0.8, paper=[0.7, lucky, 0.7], protocol="paper")
    assert as_published["reference"]["value"] == pytest.approx(0.9)


def test_intervals_carry_the_noise_of_a_trained_reference():
    known, trained = result(fresh=0.5), result(fresh=0.5, optimal=None, reference=1.0)
    assert known["summary"]["GR_rec"]["high"] == pytest.approx(0.5)
    # ∂GR_rec/∂V* = 0.5, and V* has 16 episodes with a deviation of 0.02.
    margin = 0.5 * 2.131 * 0.02 / 15**0.5
    assert trained["summary"]["GR_rec"]["high"] == pytest.approx(0.5 + margin, abs=1e-4)


def test_a_floor_proves_the_encoders_fault_however_the_head_trains():
    data = result(test=returns(0.1, ceiling=0.45, uniform=0), fresh=returns(0.4, curve=RISING))
    assert (data["verdict"], mean(data, "GR_rec_floor")) == ("under-specific", pytest.approx(0.55))


def test_a_table_of_actions_that_no_head_matched_withholds_the_blame():
    data = result(fresh=returns(0.4, table=0.9), sampled=False)
    assert data["verdict"] == "inconclusive"


def test_heads_that_never_beat_a_random_policy_draw_a_warning():
    assert warned(result(random=0.1, fresh=0.1), "No retrained head beat a random policy")


def test_an_agent_near_random_is_untrained_and_not_overfitted():
    data = result(train=0.92, random=0.92)
    assert (data["untrained"], data["overfit"]) == (True, False)
    assert warned(data, "never learned")


def test_an_agent_that_is_poor_in_training_too_is_not_overfitted():
    data = result(train=0.5)
    assert (data["untrained"], data["overfit"]) == (False, False)


def test_a_trained_reference_rises_to_the_best_value_seen():
    data = result(optimal=None, reference=0.6, fresh=[0.7, 0.8, 0.7])
    assert (data["reference"]["value"], data["reference"]["weak"]) == (pytest.approx(0.8), True)
    assert min(row["GR_rec"] for row in data["seeds"]) == pytest.approx(0)
    assert data["train_reference"]["source"] == "best seed"
    assert warned(data, "reference is weak")


def test_an_agent_that_keeps_its_return_generalizes_however_weak_the_reference():
    data = result(test=1.0, optimal=None, reference=0.3)
    assert (data["verdict"], data["notes"]) == ("generalizes", [])


def test_blaming_the_encoder_against_a_given_optimum_says_what_it_assumes():
    data = result(fresh=0.1)
    assert data["verdict"] == "under-specific"
    assert ["some agent can reach 1 " in note for note in data["notes"]] == [True]


def test_an_optimum_no_better_than_random_play_is_to_be_corrected():
    assert result(worst=None, random=1.5)["next_step"].startswith("Raise --optimal")
    assert "more --episodes" in result(worst=None, random=0.999)["next_step"]


def test_a_given_reference_that_is_beaten_leaves_the_negative_regret():
    data = result(fresh=1.2)
    assert (data["reference"]["value"], mean(data, "GR_rec")) == (1, pytest.approx(-0.2))
    assert warned(data, "is too low")


def test_a_scale_within_noise_gives_raw_values_only():
    data = result(optimal=None, worst=None, reference=0.11, fresh=0.1, random=0.1, train=0.1)
    assert (mean(data, "GR"), mean(data, "V_test")) == (None, pytest.approx(0.1))
    assert data["verdict"] == "inconclusive"
    assert warned(data, "within noise")


def test_negative_returns_give_the_same_split():
    data = result(-150, -1050, -1050, -400, -1150, optimal=-150, worst=None)
    assert (mean(data, "GR_rec"), mean(data, "GR_dec")) == pytest.approx((0.25, 0.65))
    assert data["reference"]["worst_source"] == "random"


def test_one_seed_has_an_interval_over_its_episodes():
    data = result(seeds=1)
    assert data["summary"]["GR"]["high"] == pytest.approx(0.9 + 2.131 * 0.02 / 15**0.5, abs=1e-4)
    assert "episode noise only" in data["interval"]


def test_a_failed_seed_is_named_and_left_out():
    data = result(fresh=[1.0, FAILS, 1.0])
    assert [row["seed"] for row in data["seeds"]] == [0, 2]
    assert warned(data, "2 of 3 seeds")
