"""How well the three shares of the drop match the truth, with no V* given."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import TYPE_CHECKING

from regret import Result, Results, Study
from regret.exhibits import (
    PAGE_WIDTH,
    Cell,
    Exhibits,
    Numeral,
    Symbol,
    Table,
    number,
    palette,
    styled_figure,
)
from regret.studies._calibration_problems import Problem, problems
from regret.studies._comparison import with_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

BUDGETS: dict[str, dict[str, object]] = {
    "sweep": {"seeds": 1, "steps": 24_000, "head_steps": 24_000, "episodes": 24, "drop_only": True},
    "decompose": {},
}
"""The defaults of each command."""
_VERDICTS = {
    "drop_head": "over-specific",
    "drop_encoder": "under-specific",
    "drop_unrecovered": "unrecovered",
}
_COLOURS = palette.DECISION, palette.RECOGNITION, palette.UNRECOVERED
_OUTCOMES = "right", "inconclusive", "wrong share", "otherwise wrong"
_ROUNDING = 1e-6


@dataclass(frozen=True)
class Score:
    """One answer against the truth. A share that was not computed counts as 0, and as missed."""

    problem: Problem
    result: Result

    def truth(self, key: str) -> float:
        return self.problem.truth.shares()[key]

    def estimate(self, key: str) -> float:
        return self.result.findings.estimate(key).mean or 0.0

    def error(self, key: str) -> float:
        return abs(self.estimate(key) - self.truth(key))

    def interval(self, key: str) -> tuple[float, float] | None:
        return self.result.findings.estimate(key).interval

    def covers(self, key: str) -> bool:
        ends = self.interval(key)
        return ends is not None and ends[0] - _ROUNDING <= self.truth(key) <= ends[1] + _ROUNDING

    @property
    def outcome(self) -> str:
        """`mixed` is right wherever two shares are above the threshold, since it says no more."""
        verdict, threshold = self.result.verdict, self.result.findings.settings.threshold
        right = {"generalizes"}
        if self.truth("drop") >= threshold:
            right = {_VERDICTS[max(_VERDICTS, key=self.truth)]}
        if sum(self.truth(key) > threshold for key in _VERDICTS) > 1:
            right.add("mixed")
        if verdict in right:
            return "right"
        if verdict in _VERDICTS.values():
            return "wrong share"
        return "inconclusive" if verdict == "inconclusive" else "otherwise wrong"


def study(chosen: Iterable[Problem], budgets: Iterable[str] = BUDGETS) -> Study:
    """Each problem is told nothing but its two environments and its agent."""
    return Study(
        test={name: BUDGETS[name] for name in budgets},
        agents={problem.name: problem.options() for problem in chosen},
        exhibits=_exhibits,
    )


def _declare(preset: str) -> Study:
    every = [*problems().values()]
    return study(every[2:4], ["decompose"]) if preset == "quick" else study(every)


def _exhibits(results: Results) -> Exhibits:
    known = problems()
    scores = [Score(known[result.findings.agent], result) for result in results]
    groups: dict[str, list[Score]] = {}
    for score in sorted(scores, key=lambda score: not score.problem.set_aside):
        part = "Set aside" if score.problem.set_aside else "Others"
        groups.setdefault(f"{part}, {score.result.findings.test}", []).append(score)
    return {"problems": _problems(scores), "calibration": _summary(groups), "errors": _plot(groups)}


def _summary(groups: dict[str, list[Score]]) -> Table:
    def measures(scores: list[Score]) -> dict[str, Cell]:
        outcomes = Counter(score.outcome for score in scores)
        shares = [(score, key) for score in scores for key in _VERDICTS]
        above_0 = [score.error(key) for score, key in shares if score.truth(key) > _ROUNDING]
        widths = [ends[1] - ends[0] for score, key in shares if (ends := score.interval(key))]
        return {
            "Problems": len(scores),
            "Seeds": len(scores[0].result.findings.seeds),
            **{f"Verdicts: {outcome}": outcomes[outcome] for outcome in _OUTCOMES},
            **{f"Mean error of {key}": fmean(s.error(key) for s in scores) for key in _VERDICTS},
            "Mean error of true shares above 0": fmean(above_0) if above_0 else None,
            "Largest error": max(score.error(key) for score, key in shares),
            **{f"Coverage of {key}": fmean(s.covers(key) for s in scores) for key in _VERDICTS},
            "Coverage of all three": fmean(score.covers(key) for score, key in shares),
            "Median width of an interval": median(widths) if widths else None,
        }

    columns = [measures(scores) for scores in groups.values()]
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    caption = "Errors are absolute. Coverage is the share of 95% intervals that hold the truth."
    return Table(["Measure", *groups], rows, caption)


def _problems(scores: Sequence[Score]) -> Table:
    def cell(score: Score, key: str) -> Cell:
        found = score.result.findings.estimate(key)
        estimate = with_interval(found.mean, found.low, found.high)
        return Numeral(f"{number(score.truth(key))}: {estimate}")

    rows = [
        [
            score.problem.name,
            score.problem.task,
            "yes" if score.problem.set_aside else "no",
            score.result.findings.test,
            *(cell(score, key) for key in _VERDICTS),
            score.result.verdict,
            score.outcome,
        ]
        for score in scores
    ]
    header = ["Problem", "Task", "Set aside", "Budget", *map(Symbol, _VERDICTS), "Verdict", "Is"]
    return Table(header, rows, "The truth, then the estimate with its 95% interval.")


def _plot(groups: dict[str, list[Score]]) -> "Figure":
    with styled_figure(PAGE_WIDTH, 2.6) as figure:
        panels = figure.subplots(1, len(groups), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (title, scores) in zip(panels, groups.items(), strict=True):
            axes.axline((0, 0), slope=1, color=palette.MUTED, linewidth=0.6)
            for key, colour in zip(_VERDICTS, _COLOURS, strict=True):
                truths = [score.truth(key) for score in scores]
                ends = [score.interval(key) or (0.0, 0.0) for score in scores]
                lows, highs = zip(*ends, strict=True)
                axes.vlines(truths, lows, highs, color=colour, linewidth=0.7)
                found = [score.estimate(key) for score in scores]
                axes.plot(truths, found, "o", ms=3, color=colour, label=key)
            axes.set(title=title, xlabel="True share")
        panels[0].set_ylabel("Estimated share")
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


STUDY = Study.by_preset(_declare)
