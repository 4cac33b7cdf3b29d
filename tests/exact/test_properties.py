"""What must hold in every finite problem, tried on random ones."""

from functools import cache

import numpy as np
import pytest
from exact.toys import TINY, random_agent, random_pair

import regret
from regret._base.estimates import standard_error
from regret._values.exact import verify

REGRETS = ("R", "GE", "GR", "GR_rec", "GR_dec", "GR_rec_floor")


@pytest.fixture(autouse=True)
def _short_replay(monkeypatch):
    for name in ("_RANDOM_STEPS", "_GUIDED_STEPS"):
        monkeypatch.setattr(verify, name, 50)


@cache
def split(seed, stochastic=False, scale=1, shift=0, ends=True, **options):
    pair = random_pair(seed, horizon=3, scale=scale, shift=shift, ends=ends)
    agent = random_agent(seed, stochastic)
    return regret.decompose(*pair, agent=agent, **TINY | options)


@pytest.mark.parametrize(
    ("seed", "stochastic", "discount", "actions"),
    [
        (0, False, 1, "sample"),
        (1, False, 0.7, "greedy"),
        (2, True, 1, "greedy"),
        (3, True, 0.7, "sample"),
    ],
)
def test_exact_splits_add_up_and_agree_with_episodes(seed, stochastic, discount, actions):
    how = {"discount": discount, "actions": actions}
    result = split(seed, stochastic, **how)
    data = result.to_dict()
    (row,) = data["seeds"]
    assert (data["reference"]["source"], data["settings"]["values"]) == ("exact", "exact")
    assert row["GR"] == pytest.approx(row["GR_rec"] + row["GR_dec"])
    assert row["GR"] == pytest.approx(row["GR_rec_paper"] + row["GR_dec_paper"])
    assert -1e-9 <= row["GR_rec_floor"] <= row["GR_rec"] <= row["GR_rec_paper"] <= row["GR"]
    agents = {"V_test": random_agent(seed, stochastic), "V_retrained": result.retrained_agent()}
    for key, agent in agents.items():
        returns = regret.evaluate(
            agent, random_pair(seed, horizon=3)[1], episodes=600, num_envs=64, **how
        )
        assert abs(returns.mean() - row[key]) < 4 * standard_error(returns)


@pytest.mark.parametrize(("scale", "shift"), [(1e-6, 0), (1e3, -1e5)])
def test_rescaling_or_shifting_returns_changes_no_regret(scale, shift):
    # Episodes of one length, so that a shift of every reward is a shift of every return.
    plain = split(4, ends=False)
    changed = split(4, ends=False, scale=scale, shift=shift)
    assert changed.verdict == plain.verdict
    for key in REGRETS:
        assert changed.summary[key]["mean"] == pytest.approx(plain.summary[key]["mean"], abs=1e-3)


def test_a_sampled_split_adds_up_in_every_seed():
    data = split(5, sampled=True, seeds=2, episodes=16, optimal=5).to_dict()
    assert data["settings"]["values"] == "sampled"
    for row in data["seeds"]:
        assert row["GR"] == pytest.approx(row["GR_rec"] + row["GR_dec"])
        assert row["GR_rec_floor"] is None


def test_masking_makes_values_sampled_even_if_the_encoder_lists_its_outcomes():
    data = split(6, stochastic=True, masking=0.5, episodes=8).to_dict()
    assert data["settings"]["values"] == "sampled"
    assert np.isfinite(data["seeds"][0]["GR_rec"])
