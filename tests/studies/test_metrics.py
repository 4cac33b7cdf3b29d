import json

import numpy as np
import pandas as pd
import pytest
from metrics.toys import TINY, Targets
from scipy import stats

from regret._cli.studies import find_study
from regret.envs import _control
from regret.objectives._resolve import resolve
from regret.studies import (
    metric_ablation,
    metric_benchmark,
    metric_isolated,
    metric_noise,
    metric_pixels,
)
from regret.studies._metric_effects import Mean, benchmark, changes
from regret.studies._metric_exhibits import correlation_table, ranked


def test_the_paper_preset_has_the_case_study_s_noise_and_layernorm_rows():
    ablation = metric_ablation._declare("paper")
    agents = dict(ablation._agents)
    assert {test["train_shift"] for _, test in ablation._tests} == {
        "gaussian-dimensions:dimensions=32,std=8"
    }
    for method in ("SAC", "DeepMDP", "DBC", "DBC-normed", "MICo", "RAP"):
        objective = resolve(agents[f"{method} with LayerNorm, projected"]["recognition"])
        assert objective.normalisation.startswith("layernorm")


@pytest.mark.usefixtures("dm_control")
@pytest.mark.parametrize(
    ("study", "tasks", "settings", "seeds"),
    # The sweeps' ten settings have one in common.
    [(metric_benchmark, 20, 1, 12), (metric_noise, 20, 9, 12), (metric_pixels, 14, 6, 5)],
)
def test_the_paper_preset_has_the_published_grid(study, tasks, settings, seeds):
    declared = study._declare("paper")
    assert len({_control.find(test["train"]).args for _, test in declared._tests}) == tasks
    assert (len(declared._tests), len(declared._agents)) == (tasks * settings, 7)
    assert declared._options["seeds"] == seeds


@pytest.fixture(scope="module")
def ablation(tmp_path_factory):
    # The toy stands in for DeepMind Control, which is slow to load.
    out, scale = tmp_path_factory.mktemp("run"), {"optimal": 0, "worst": -14, "protocol": "paper"}
    small = {"seeds": 1, "steps": 10, "head_steps": 2, "episodes": 2, "workers": 1, "learner": TINY}
    return find_study("metric-ablation").run(train=Targets, out=out, **small, **scale), out


def test_a_study_writes_its_tables_and_figures(ablation):
    rows, out = ablation
    assert len((out / "ablation.csv").read_text().splitlines()) == len(rows) + 1 == 12
    assert {"ablation.md", "ablation.tex", "effects.png"} <= {f.name for f in out.iterdir()}
    assert len(metric_isolated._exhibits(rows)["correlation"].rows) == 1


def test_nothing_is_compared_where_the_baseline_did_not_learn(ablation):
    exhibits = benchmark(ablation[0], most=100, caption="")
    assert list(exhibits) == ["baselines"]
    assert exhibits["baselines"].rows[0][-1] == "no"


def test_a_change_from_the_baseline_is_paired_by_seed():
    runs = pd.DataFrame(
        {"agent": agent, "test": "a", "seed": seed, "DF": 10 * seed + gain}
        for agent, gains in {"SAC": [0] * 4, "RAP": [1, 2, 3, 4]}.items()
        for seed, gain in enumerate(gains)
    )
    expected = stats.ttest_1samp([1, 2, 3, 4], 0).confidence_interval()
    assert changes(runs, "DF") == {"RAP": pytest.approx((2.5, *expected))}


def test_an_interval_over_settings_holds_only_the_spread_of_their_seeds():
    low, high = [1, 2, 4], [101, 105, 106]
    mean = Mean.of(pd.DataFrame({"test": [*"aaabbb"], "DF": low + high}), "DF")
    # Half the sum of two means is as uncertain as half their difference.
    expected = stats.ttest_ind(high, low).confidence_interval()
    assert mean.value == pytest.approx(np.mean(low + high))
    assert mean.high - mean.low == pytest.approx((expected.high - expected.low) / 2)


def test_a_difference_between_settings_does_not_pass_for_a_correlation():
    factors, regrets = [0.1, 0.2, 0.3, 0.7, 0.8, 0.9], [0.7, 0.8, 0.9, 0.1, 0.2, 0.3]
    runs = pd.DataFrame({"test": [*"aaabbb"], "DF": factors, "DF_ood": factors, "GR_rec": regrets})
    assert correlation_table(runs).rows[-1] == ["All", 6, pytest.approx(1), pytest.approx(1)]


def test_a_rank_correlation_s_interval_covers_the_truth():
    rng, covered = np.random.default_rng(0), []
    truth = 6 / np.pi * np.arcsin(0.6 / 2)  # Of two normals that correlate by 0.6.
    for sample in rng.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], (600, 21)):
        cell = ranked(stats.spearmanr(*sample.T).statistic, 21).replace("\N{MINUS SIGN}", "-")
        low, high = json.loads(cell[cell.index("[") :])
        covered.append(low <= truth <= high)
    assert np.mean(covered) == pytest.approx(0.95, abs=0.025)
