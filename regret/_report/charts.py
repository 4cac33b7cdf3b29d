"""What the bars and curves show. matplotlib and the HTML page both draw from this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from regret._report import palette
from regret._report.cells import finite
from regret._report.run import Run, split_labels, split_names

TERMS = {
    "_rec": ("Recognition", palette.RECOGNITION),
    "_dec": ("Decision", palette.DECISION),
    "": ("Total", palette.INK),
}
CURVE_TITLES = {
    "agent": "Agent in training",
    "reference": "Reference agent",
    "paper": "Paper head",
    "fresh": "Fresh head",
    "exact": "Exact ascent",
}
NO_SPLIT = "no regret computed"
# Two seeds can give an interval many times the scale, which would flatten every bar.
LONGEST_OVERHANG = 0.3


class Span(NamedTuple):
    low: float
    high: float

    @classmethod
    def around(cls, values: Iterable[float], margin: float) -> "Span":
        values = list(values)
        low, high = min(values), max(values)
        size = high - low or abs(high) or 1
        return cls(low - margin * size, high + margin * size)

    def clip(self, value: float) -> float:
        return min(max(value, self.low), self.high)


@dataclass(frozen=True)
class Term:
    """The recognition, decision or total regret of one run."""

    name: str
    colour: str
    lane: int
    mean: float
    interval: tuple[float, float] | None
    seeds: list[float]
    start: float | None  # Of its part of the bar. The total has none.


@dataclass(frozen=True)
class Bar:
    label: str
    verdict: str
    terms: list[Term]
    paper: float | None
    floor: float | None


@dataclass(frozen=True)
class SplitChart:
    bars: list[Bar]
    span: Span
    threshold: float | None
    axis_label: str


def split_chart(runs: Sequence[Run]) -> SplitChart:
    bars = list(map(_bar, runs, split_labels(runs)))
    terms = [term for bar in bars for term in bar.terms]
    points = [0.0, 1.0]
    points += [mark for bar in bars for mark in (bar.paper, bar.floor) if mark is not None]
    points += [x for term in terms for x in ((term.start or 0) + term.mean, *term.seeds)]
    limit = Span.around(points, LONGEST_OVERHANG)
    points += [limit.clip(end) for term in terms for end in term.interval or ()]
    thresholds = {finite(run.settings.get("threshold")) for run in runs}
    return SplitChart(
        bars,
        Span.around(points, 0.02),
        thresholds.pop() if len(thresholds) == 1 else None,
        f"Regret {split_names(runs)}, as a fraction of V* − worst",
    )


def _bar(run: Run, label: str) -> Bar:
    recognition = run.estimate(f"{run.split}_rec").mean or 0.0
    terms = []
    for lane, (suffix, (name, colour)) in enumerate(TERMS.items()):
        key = run.split + suffix
        estimate = run.estimate(key)
        if estimate.mean is not None:
            # Terms of opposite signs both start at zero, so that neither covers the other.
            stacked = suffix == "_dec" and recognition * estimate.mean > 0
            start = (recognition if stacked else 0.0) if suffix else None
            seeds = run.per_seed(key)
            terms.append(Term(name, colour, lane, estimate.mean, estimate.interval(), seeds, start))
    tight = run.settings.get("protocol") != "paper"
    return Bar(
        label=label,
        verdict=run.brief_verdict(),
        terms=terms,
        paper=run.estimate(f"{run.split}_rec_paper").mean if tight else None,
        floor=run.estimate(f"{run.split}_rec_floor").mean,
    )


@dataclass(frozen=True)
class CurvePanel:
    """The curves of one candidate: a line of (step, raw return) for each seed."""

    candidate: str
    title: str
    colour: str
    unit: str
    lines: list[list[tuple[float, float]]]
    steps: Span
    best: float | None  # V*, in the environment where this candidate learns.
    original: float | None  # The mean return before retraining.


@dataclass(frozen=True)
class CurveChart:
    panels: list[CurvePanel]
    span: Span


def curve_chart(run: Run) -> CurveChart | None:
    """A panel for each candidate, on one scale of returns; None if nothing was trained."""
    lines: dict[str, list[list[tuple[float, float]]]] = {name: [] for name in CURVE_TITLES}
    for curve in run.data.get("curves") or []:
        points = zip(curve["steps"], map(finite, curve["values"]), strict=True)
        if line := [(step, value) for step, value in points if value is not None]:
            lines.setdefault(curve["candidate"], []).append(line)
    panels = [_panel(run, candidate, found) for candidate, found in lines.items() if found]
    if not panels:
        return None
    values = [value for panel in panels for line in panel.lines for _, value in line]
    values += [y for panel in panels for y in (panel.best, panel.original) if y is not None]
    return CurveChart(panels, Span.around(values, 0.06))


def _panel(run: Run, candidate: str, lines: list[list[tuple[float, float]]]) -> CurvePanel:
    in_training = candidate == "agent" and run.split == "GR"
    reference = (run.data.get("train_reference") or {}) if in_training else run.reference
    original = run.estimate("V_test" if run.split == "GR" else "V_train").mean
    return CurvePanel(
        candidate=candidate,
        title=CURVE_TITLES.get(candidate, candidate),
        colour=palette.CANDIDATES.get(candidate, palette.INK),
        unit="Gradient steps" if candidate == "exact" else "Transitions",
        lines=lines,
        steps=Span(0, max(step for line in lines for step, _ in line) or 1),
        best=finite(reference.get("value")),
        original=None if candidate in ("agent", "reference") else original,
    )


def short_count(count: float) -> str:
    """3200000 as 3.2M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(count) >= size:
            return f"{count / size:g}{suffix}"
    return f"{count:g}"
