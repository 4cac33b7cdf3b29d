"""How well sampled splits match the truth, on 105 problems where it is known."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np
import scipy

from regret import PPO, Result, Results, Study
from regret.exhibits import (
    PAGE_WIDTH,
    Cell,
    Exhibits,
    Numeral,
    Table,
    number,
    palette,
    styled_figure,
)
from regret.studies._calibration_problems import Problem, problems
from regret.studies._comparison import with_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PROTOCOLS = {"tight": "", "paper": "_paper"}
"""The suffix of each one's keys in a result."""
_THRESHOLD = 0.1
_ROUNDING = 1e-6


@dataclass(frozen=True)
class _Score:
    """One protocol's answer to one problem, against the truth."""

    problem: Problem
    result: Result
    suffix: str

    @cached_property
    def truth(self) -> dict[str, float]:
        total, rec = map(self.problem.regret, (self.problem.own, self.problem.retrained))
        return {"GR": total, "GR_rec": rec, "GR_dec": total - rec}

    @property
    def true_verdict(self) -> str:
        total, rec, dec = self.truth.values()
        if total < _THRESHOLD:
            return "generalizes"
        return "over-specific" if dec > rec else "under-specific"

    @property
    def verdict(self) -> str:
        return str(self.result.to_dict()[f"verdict{self.suffix}"])

    @property
    def outcome(self) -> str:
        """`mixed` is right wherever both regrets are above the threshold, since it says no more."""
        _, rec, dec = self.truth.values()
        both_high = min(rec, dec) > _THRESHOLD
        if self.verdict == self.true_verdict or (self.verdict == "mixed" and both_high):
            return "right"
        if self.verdict == ("under-specific" if dec > rec else "over-specific"):
            return "wrong half"
        return "inconclusive" if self.verdict == "inconclusive" else "otherwise wrong"

    def estimate(self, key: str) -> dict[str, float]:
        """NaN where a budget was too small to find a scale."""
        found = self.result.summary[key if key == "GR" else key + self.suffix]
        return {name: np.nan if value is None else value for name, value in found.items()}

    @property
    def error(self) -> float:
        return self.estimate("GR_rec")["mean"] - self.truth["GR_rec"]

    @property
    def error_on_true_scale(self) -> float:
        """Without the error in the two ends of the scale."""
        return self.problem.regret(self.estimate("V_retrained")["mean"]) - self.truth["GR_rec"]

    def width(self, key: str) -> float:
        return self.estimate(key)["high"] - self.estimate(key)["low"]

    def covers(self, key: str) -> bool:
        found = self.estimate(key)
        return found["low"] - _ROUNDING <= self.truth[key] <= found["high"] + _ROUNDING


_Scores = Mapping[str, Mapping[str, _Score]]
"""By protocol, then by problem."""


def _declare(preset: str, known: Mapping[str, Problem] | None = None) -> Study:
    """Each problem is told nothing but its environments and its agent, so V* is trained too."""
    known, quick = known or problems(), preset == "quick"
    # The tasks are tiny, so batches and budgets are too.
    steps = 512 if quick else 10_240
    return Study(
        agents={name: problem.options() for name, problem in known.items()},
        exhibits=partial(_exhibits, known),
        learner=PPO(envs=64, rollout=4, epochs=4, minibatches=1, learning_rate=3e-3),
        steps=steps,
        head_steps=steps,
        episodes=32 if quick else 256,
        seeds=1 if quick else 5,
    )


def _exhibits(known: Mapping[str, Problem], results: Results) -> Exhibits:
    scores = _scores(known, results)
    return {
        "problems": _problems(scores),
        "calibration": _summary(scores),
        "intervals": _intervals(scores),
        "errors": _plot(scores),
    }


def _scores(known: Mapping[str, Problem], results: Sequence[Result]) -> _Scores:
    tight = results[0].to_dict()["settings"]["protocol"] == "tight"
    named = dict(zip(known, results, strict=True))
    return {
        protocol: {name: _Score(known[name], result, suffix) for name, result in named.items()}
        for protocol, suffix in _PROTOCOLS.items()
        if tight or protocol == "paper"
    }


def _summary(scores: _Scores) -> Table:
    def measures(each: list[_Score]) -> dict[str, float]:
        errors, outcomes = np.array([s.error for s in each]), [s.outcome for s in each]
        on_true_scale = np.array([s.error_on_true_scale for s in each])
        kinds = ("right", "inconclusive", "wrong half", "otherwise wrong")
        return {
            "GR_rec: mean absolute error": abs(errors).mean(),
            "GR_rec: mean error": errors.mean(),
            "GR_rec: largest absolute error": abs(errors).max(),
            "GR_rec: mean absolute error, given the true scale": abs(on_true_scale).mean(),
            "GR_rec: errors above 0.1": int((abs(errors) > 0.1).sum()),
            "GR_rec: those with no warning": sum(
                abs(s.error) > 0.1 and not s.result.warnings for s in each
            ),
            **{f"Verdicts: {kind}": outcomes.count(kind) for kind in kinds},
            "Verdicts: share that is wrong": sum(map(outcomes.count, kinds[2:])) / len(each),
            **{
                f"Share of 95% intervals that cover {key}": sum(s.covers(key) for s in each)
                / len(each)
                for key in each[0].truth
            },
            **{
                f"Median width of the interval of {key}": float(
                    np.median([s.width(key) for s in each])
                )
                for key in each[0].truth
            },
        }

    columns = [measures(list(each.values())) for each in scores.values()]
    rows: list[list[Cell]] = [[name, *(column[name] for column in columns)] for name in columns[0]]
    return Table(["Measure", *scores], rows, f"Over {len(scores['paper'])} problems.")


def _intervals(scores: _Scores) -> Table:
    """The problems of one task share their episodes, so only the tasks are independent."""

    def over_tasks(each: Mapping[str, _Score], measure: Callable[[_Score], float]) -> Cell:
        tasks = groupby(each.values(), lambda score: id(score.problem.task))
        means = [fmean(map(measure, within)) for _, within in tasks]
        if len(means) == 1:
            return means[0]
        found = scipy.stats.ttest_1samp(means, 0).confidence_interval()
        return with_interval(fmean(means), float(found.low), float(found.high))

    measures: dict[str, Callable[[_Score], float]] = {
        "GR_rec: mean absolute error": lambda score: abs(score.error),
        "Share of intervals that cover GR": partial(_Score.covers, key="GR"),
        "Share of intervals that cover GR_rec": partial(_Score.covers, key="GR_rec"),
    }
    rows: list[list[Cell]] = [
        [name, *(over_tasks(each, measure) for each in scores.values())]
        for name, measure in measures.items()
    ]
    return Table(["Measure", *scores], rows, "Means with their 95% intervals over tasks.")


def _problems(scores: _Scores) -> Table:
    header = ["Problem", "True GR", "True GR_rec", "True verdict"]
    header += [f"{name}, {protocol}" for protocol in scores for name in ("GR_rec", "Verdict")]
    rows = []
    for name, first in scores["paper"].items():
        row: list[Cell] = [name, first.truth["GR"], first.truth["GR_rec"], first.true_verdict]
        for each in scores.values():
            rec = each[name].estimate("GR_rec")
            mean, low, high = (number(rec[key]) for key in ("mean", "low", "high"))
            row += [Numeral(f"{mean} [{low}, {high}]"), each[name].verdict]
        rows.append(row)
    return Table(header, rows, "Estimates with 95% intervals.")


def _plot(scores: _Scores) -> "Figure":
    with styled_figure(PAGE_WIDTH, 3.2) as figure:
        panels = figure.subplots(1, len(scores), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (protocol, each) in zip(panels, scores.items(), strict=True):
            found = [score.estimate("GR_rec") for score in each.values()]
            axes.axline((0, 0), slope=1, color=palette.MUTED, linewidth=0.6)
            axes.errorbar(
                [score.truth["GR_rec"] for score in each.values()],
                [rec["mean"] for rec in found],
                [[abs(rec[end] - rec["mean"]) for rec in found] for end in ("low", "high")],
                fmt="o",
                markersize=3,
                elinewidth=0.7,
            )
            axes.set(title=f"The {protocol} protocol", xlabel="True GR_rec")
        panels[0].set_ylabel("Estimated GR_rec")
    return figure


STUDY = Study.by_preset(_declare)
