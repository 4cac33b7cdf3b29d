"""How well the loss that probes see predicts the encoder's true share of the drop.

It runs `regret.explain`, with its defaults, on each of the calibration's problems.
"""

import numpy as np
import pandas as pd
from scipy.stats import bootstrap, pearsonr

import regret
from regret.studies._calibration_problems import Problem, problems

PREDICTIONS = (
    ("encoder_loss", "drop_encoder"),
    ("loss", "drop_encoder"),
    ("loss", "beyond_head"),
)


def measured(problem: Problem) -> dict[str, object]:
    facts, truth = regret.explain(**problem.options()).to_dict(), problem.truth.shares()
    return {
        "problem": problem.name,
        "case": f"{problem.encoder}: {problem.shift}",
        "loss": facts["loss"],
        "encoder_loss": facts["encoder_loss"],
        "lost": sum(each["status"] == "lost" for each in facts["variables"]),
        "drop_encoder": truth["drop_encoder"],
        "beyond_head": truth["drop_encoder"] + truth["drop_unrecovered"],
    }


def correlation(rows: pd.DataFrame, seen: str, true: str) -> str:
    """Pearson's r. A case's vectors and pictures are alike, so they are resampled together."""
    cases = [group[[seen, true]].to_numpy() for _, group in rows.groupby("case")]

    def r(chosen: np.ndarray) -> float:
        pairs = np.concatenate([cases[index] for index in chosen]).round(9)
        return float(pearsonr(*pairs.T).statistic) if np.ptp(pairs, axis=0).all() else 0.0

    every, rng = np.arange(len(cases)), np.random.default_rng(0)
    found = bootstrap([every], r, n_resamples=2000, method="percentile", random_state=rng)
    low, high = found.confidence_interval
    return f"{seen} and {true}: r = {r(every):.2f} [{low:.2f}, {high:.2f}]"


if __name__ == "__main__":
    rows = pd.DataFrame(map(measured, problems().values()))
    print(rows.drop(columns="case").round(2).to_string(index=False))
    print(*(correlation(rows, *pair) for pair in PREDICTIONS), sep="\n")
