"""From made-up returns to verdicts and warnings: a real plan, with the training left out."""

from functools import cache
from unittest import mock

import numpy as np
import pytest
from exact.toys import Groups, head_with, random_pair
from torch import nn

import regret
from regret._base.record import Record
from regret._learning.fit import Curve
from regret._method.analysis.findings import findings
from regret._method.analysis.split import Split
from regret._method.method import measure
from regret._method.planning.plan import Plan, plans
from regret._method.planning.probed import EnvCache
from regret._method.results import Run
from regret._method.work.outcomes import Repairs, Retrained, StoredPairs, Trained
from regret._runs.awaiting import Task
from regret._searches.examination import Examined

PAIR = random_pair(0)
NOISE = np.tile([-0.02, 0.02], 8)
FAILS = object()
RISING = np.linspace(0, 1, 11)


@cache
def plan_of(**options):
    """Each seed stands for an encoder of its own, so that all its values can be made up."""
    agent = regret.Agent(Groups((0,) * 8), head_with([[0, 0]]))
    agent.recognition.encoder.unused = nn.Linear(1, 1)  # So that it can be fine-tuned.
    given = {"train": PAIR[0], "test": PAIR[1], "agent": agent, "sampled": True, "seeds": 3}
    return plans(given | {"optimal": 1, "worst": 0} | options, EnvCache())[0]


def returns(value, *, select=None, curve=None, **more):
    values = [value] * 11 if curve is None else (value * curve).tolist()
    return {
        **Retrained(name="").to_record().facts,
        "score": list(value + NOISE),
        "select": [value if select is None else select],
        "curve": {"steps": list(range(11)), "values": values, "errors": [0] * 11},
        "why_sampled": None,
        **more,
    }


def result(
    train=1.0,
    test=0.1,
    paper=0.1,
    fresh=1.0,
    random=0.0,
    reference=1.0,
    *,
    at_home=1.0,
    tuned=None,
    repair=None,
    blind=0.0,
    taught=None,
    features=None,
    **options,
):
    """Each value is a number, its job's facts, or a list with one of those for each seed."""
    plan, pairs = plan_of(**options), StoredPairs(Record({"checksum": ""}))
    made_up = {
        "Play at random": random,
        "the paper head": paper,
        "the fresh head": fresh,
        "the exact head": fresh,
        "the imitate head": taught,
        "a reference": reference,
        "fresh-in-training": at_home,
        "fine-tuned": tuned,
        "Repair": repair,
        "blind-replay": blind,
    }

    def outcome(job):
        fixed = {
            Examined: Examined(**features or {}),
            Trained: Trained(Curve(), Record()),
            StoredPairs: pairs,
        }
        if job.kind.returns in fixed:
            return fixed[job.kind.returns].to_record()
        given = next((each for words, each in made_up.items() if words in job.title), None)
        if job.title.startswith(f"Evaluate {plan.label}"):
            given = (
                train
                if job.arguments["evaluation"].value.task.source is plan.train.key.value
                else test
            )
        value = given[job.seed] if isinstance(given, list) else given
        if value is FAILS:
            return None
        name = getattr(job.arguments.get("search") or job.arguments.get("agent"), "name", "warp")
        facts = Repairs(Retrained(name=name, seed=job.seed), [], {}).to_record().facts
        found = value if isinstance(value, dict) else {} if value is None else returns(value)
        return Record(
            facts | found | {"name": name, "seed": job.seed, "own_shape": name != "imitate"}
        )

    with mock.patch.object(Plan, "pools_seeds", False):
        task = Task(measure(plan))
        while task.waiting:
            task.resume({job.identity: outcome(job) for job in task.waiting})
        return findings(Split(Run(plan, task.result(), []))).to_json()


def mean(data, key):
    return data["summary"][key]["mean"]


def warned(data, words):
    return any(words in warning for warning in data["warnings"])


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
