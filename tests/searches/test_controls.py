"""Blaming the encoder, the reference of a supplied agent, and seeds as tries at one answer."""

import numpy as np
import pytest
from searches.toys import SMALL, Homing, Showing, best_agent, linear, rotated
from torch import nn

import regret


def clipping_agent():
    return regret.Agent(nn.Hardtanh(-3, 3), linear(-np.eye(3)))


def shown(change):
    return lambda: Showing(Homing(), change)


def split(test, agent, **options):
    return regret.decompose(Homing, test, agent=agent, **SMALL | options).to_dict()


def test_constant_features_are_the_encoders_fault():
    data = split(shown(lambda place: place / 10 + 8), clipping_agent(), optimal=0)
    assert (data["verdict"], data["evidence"]) == ("under-specific", ["features", "input-adapter"])


def test_a_prefilter_that_blinds_the_agent_is_shown_up_by_an_agent_without_it():
    options = {"train": "KeyDoorTrain", "test": "KeyDoorTest", "seeds": 1, "workers": 1}
    data = regret.decompose(
        **options, prefilter="Blind", head_steps="400k", search="exact"
    ).to_dict()
    assert data["summary"]["GR_rec"]["mean"] == pytest.approx(0.139, abs=0.005)
    assert data["evidence"] == ["from-nothing"]


def test_an_adapter_is_evidence_where_the_encoder_ignores_an_entry():
    hide_two = shown(lambda place: place / [1, 10, 10] + [0, 8, 8])
    data = split(hide_two, clipping_agent(), optimal=0, search=["decode", "imitate"])
    assert data["evidence"] == ["input-adapter"]
    [adapter] = [control for control in data["controls"] if control["name"] == "input-adapter"]
    assert adapter["value"] == pytest.approx(0, abs=0.01)
    assert data["summary"]["GR_rec"]["mean"] > 0.4


def test_an_adapter_alone_is_no_evidence_against_features_that_hold_everything():
    data = split(shown(rotated), best_agent(), optimal=0, search="paper", steps=256, head_steps=512)
    [adapter] = [control for control in data["controls"] if control["name"] == "input-adapter"]
    assert (adapter["value"], adapter["evidence"]) == (pytest.approx(0, abs=0.01), False)
    assert data["verdict"] == "inconclusive"


def test_the_reference_starts_from_the_agent_and_needs_no_optimal():
    data = split(shown(lambda place: place / 10 + 8), clipping_agent(), steps=512)
    assert (data["reference"]["by"], data["verdict"]) == ("affine-adapter", "under-specific")
    assert data["reference"]["value"] == pytest.approx(0, abs=0.01)


def test_a_reference_that_only_the_old_encoder_reaches_is_called_weak():
    lossy = regret.Agent(linear(np.eye(2, 3)), linear(-np.eye(3, 2)))
    data = split(shown(np.negative), lossy, steps=256, search="decode")
    assert any("reference is weak" in warning for warning in data["warnings"])


def test_one_large_feature_does_not_make_the_others_constant():
    agent = regret.Agent(lambda x: nn.functional.pad(x, (0, 1), value=3e6), linear(-np.eye(3, 4)))
    data = split(shown(np.negative), agent, optimal=0, search="decode")
    assert data["verdict"] == "over-specific"


def test_seeds_of_one_agent_share_one_head_and_pool_their_episodes(tmp_path):
    test, options = shown(lambda place: place * [1, 1, 0]), {"steps": 512, "head_steps": 512}
    one = split(test, best_agent(), optimal=0, control="none", **options)
    data = split(test, best_agent(), seeds=3, out=tmp_path, **options)
    assert len({row["winner"] for row in data["seeds"]}) == 1
    returns = []
    for row in data["seeds"]:
        file = tmp_path / f"heads/seed-{row['seed']}.safetensors"
        stored = regret.load_agent(best_agent(), head=file)
        returns += list(
            regret.evaluate(stored, test, episodes=32, seed=row["seed"], actions="greedy")
        )
        assert np.mean(returns[-32:]) == pytest.approx(row["V_retrained"], abs=1e-5)
    pooled, alone = data["summary"]["V_retrained"], one["summary"]["V_retrained"]
    margin = 1.985 * np.std(returns, ddof=1) / 96**0.5
    assert pooled["high"] - pooled["mean"] == pytest.approx(margin, rel=1e-3)
    assert pooled["high"] - pooled["low"] < alone["high"] - alone["low"]


def test_tries_that_differ_lower_only_the_lower_end_of_the_recognition_regret():
    options = {"seeds": 3, "optimal": 0, "search": "fresh", "control": "none", "head_steps": 512}
    data = split(shown(rotated), best_agent(), **options)
    tries = [head["value"] for head in data["candidates"] if head["candidate"] == "fresh"]
    gaps = [row["V_retrained"] - value for row, value in zip(data["seeds"], tries, strict=True)]
    raw, rec = data["summary"]["V_retrained"], data["summary"]["GR_rec"]  # The scale is −1 to 0.
    assert np.std(gaps) > 0.005
    assert rec["high"] == pytest.approx(-raw["low"])
    assert rec["low"] == pytest.approx(-raw["high"] - np.std(gaps, ddof=1))


def test_a_wide_untrained_encoder_carries_a_good_head_and_a_narrow_one_does_not():
    def untrained(agent):
        options = {"optimal": 0, "search": "decode", "control": ["untrained", "none"]}
        data = split(shown(rotated), agent, **options)
        assert data["winner"]["name"] == "decode"
        return next(c["value"] for c in data["controls"] if c["name"] == "untrained")

    wide = regret.Agent(linear(np.eye(16, 3)), linear(-np.eye(3, 16)))
    narrow = regret.Agent(linear([[1, 0, 0]]), linear([[-1], [0], [0]]))
    assert untrained(wide) == pytest.approx(0, abs=0.01)
    assert untrained(narrow) < -0.3
