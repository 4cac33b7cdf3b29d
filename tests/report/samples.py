"""Findings with known numbers, in each shape that a run can take."""

import numpy as np
from scipy import stats

from regret._base.findings import Findings

AWKWARD_LABELS = ["<b>a&b</b>", "50%_x", "=1+1", "$x$", "[red]", "a|b", "_x", "*x* \\ --y"]
_SHORT_CURVE = {"seed": 0, "candidate": "fresh", "steps": [0, 64], "values": [1.0, None]}


def _summary(seeds):
    summary = {}
    for key in [key for key in seeds[0] if key not in ("seed", "winner")]:
        values = [seed[key] for seed in seeds]
        summary[key] = dict.fromkeys(["mean", "std", "low", "high"])
        if None not in values and len(values) == 1:
            summary[key]["mean"] = values[0]
        elif None not in values:
            mean, std = float(np.mean(values)), float(np.std(values, ddof=1))
            margin = float(stats.t.ppf(0.975, len(values) - 1) * std / len(values) ** 0.5)
            summary[key] = {"mean": mean, "std": std, "low": mean - margin, "high": mean + margin}
    return summary


def _seed(seed, split, rec, dec, blank):
    """On a scale from 0 to 2, with seeds 0.02 apart around the given means."""
    rec, dec = rec + 0.02 * (seed - 1), dec + 0.02 * (seed - 1)
    achieved = 2 * (1 - rec - dec)
    line = {
        "seed": seed,
        "V_train": 2.0 if split == "GR" else achieved,
        "V_test": achieved if split == "GR" else None,
        "V_retrained": 2 * (1 - rec),
        "V_retrained_paper": 2 * (0.75 - rec),
        "R": 0.0,
        "GE": rec + dec if split == "GR" else None,
        "GR": None,
        split: rec + dec,
        f"{split}_rec": rec,
        f"{split}_dec": dec,
        f"{split}_rec_paper": rec + 0.25,
        f"{split}_dec_paper": dec - 0.25,
        f"{split}_rec_floor": 0.03,
        "winner": "exact" if seed else "fresh",
    }
    return {key: None if blank(key) else value for key, value in line.items()}


def _drop(seed, shares):
    if shares is None:
        return {}
    shares = [share * (1 + 0.05 * (seed - 1)) for share in shares]
    parts = dict(zip(("drop_head", "drop_encoder", "drop_unrecovered"), shares, strict=True))
    return {"V_repaired": 2 - 2 * shares[2], "V_retrained_own": 0.5, "drop": sum(shares)} | parts


def findings(
    name="HideDoor",
    *,
    split="GR",
    rec=0.2,
    dec=0.6,
    blank=lambda key: False,
    views=None,
    count=3,
    drop=None,
    **changes,
):
    """`count` seeds. `blank` says which quantities are null; `changes` replace top-level keys.

    `drop` is the head's, the encoder's and the unrecovered share.
    """
    seeds = [_seed(seed, split, rec, dec, blank) | _drop(seed, drop) for seed in range(count)]
    scale = {"value": 2.0, "worst": 0.0, "worst_source": "declared", "weak": False}
    data = {
        "format": 1,
        "split": split,
        "verdict": "over-specific",
        "explanation": "The encoder keeps what matters, but the head relies on something else.",
        "next_step": "Keep the encoder and use the retrained head.",
        "overfit": split == "GR",
        "untrained": False,
        "reference": {**scale, "source": "exact"},
        "train_reference": {**scale, "source": "best seed"},
        "interval": "The intervals cover training, retraining and episodes.",
        "seeds": seeds,
        "summary": _summary(seeds),
        "curves": [
            {
                "seed": seed,
                "candidate": name,
                "steps": [0, end // 2, end],
                "values": [0.5, top, 1.5],
            }
            for seed, top in enumerate([0.75, 1.0, 1.25])
            for name, end in [
                ("agent", 200_000),
                ("paper", 50_000),
                ("fresh", 50_000),
                ("exact", 300),
            ]
        ],
        "candidates": [
            {"seed": 0, "candidate": "paper", "validation": 1.2, "value": 1.14, "improving": True},
            {"seed": 0, "candidate": "fresh", "validation": 1.7, "value": 1.64, "improving": False},
        ],
        "warnings": [],
        "notes": [],
        "failures": [],
        "settings": {
            "agent": name,
            "train": "KeyDoorTrain",
            "test": "KeyDoorTest" if split == "GR" else None,
            "protocol": "tight",
            "preset": "standard",
            "actions": "sample",
            "discount": 1.0,
            "threshold": 0.1,
            "values": "exact",
            "learner": {"rate": 0.0003, "layers": [64, 64]},
        },
        "versions": {"torch": "2.10.0"},
    }
    return Findings.from_json(data | changes, views)


def headless(label="Encoder"):
    missing = ("V_train", "R", "R_dec", "R_dec_paper")
    return findings(label, split="R", blank=missing.__contains__, verdict="inconclusive")


def unscaled(label="Flat"):
    """The scale was within noise, so only raw values remain."""
    return findings(label, blank=lambda key: key.startswith(("R", "G")), verdict="inconclusive")


def repaired(label="Negative picture", drop=(0.1, 0.6, 0.2), **changes):
    """A supplied agent whose V* is only the best agent found."""
    repairs = [
        {"name": "colour", "seed": 0, "title": "a map of colours", "weights": 12, "value": 0.9},
        {"name": "first-layer", "seed": 0, "title": "the first layer", "layers": ["conv1"]}
        | {"weights": 2080, "value": 1.6, "chosen": True},
    ]
    found = {"verdict": "under-specific", "at_least": True, "repairs": repairs}
    return findings(label, drop=drop, **found | changes)


def swept(severity, shift="fog", **changes):
    point = {"shift": shift, "argument": "severity", "severity": severity, "value": severity}
    row = {"agent": "PPO", "test": f"{shift} {severity}", "label": f"{shift} {severity}"}
    return findings(**point | row | changes)


def every_shape():
    return [
        findings(),
        findings("Same", split="R"),
        headless(),
        unscaled(),
        findings("Negative", rec=-0.15, dec=0.4),
        findings("Single", count=1, curves=[_SHORT_CURVE]),
        findings("Lost", seeds=[], summary={}, curves=[], reference={}, verdict="inconclusive"),
        repaired(),
    ]
