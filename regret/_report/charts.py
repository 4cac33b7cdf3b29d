"""What the bars and curves show. matplotlib and the HTML page both draw from this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from regret._base.findings import Findings
from regret._report import palette, wording

CURVE_TITLES = {
    "agent": "Agent in training",
    "reference": "Reference agent",
    "paper": "Paper head",
    "fresh": "Fresh head",
    "exact": "Exact ascent",
}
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


class Part(NamedTuple):
    key: str
    name: str
    colour: str
    blames: str = ""


class Stack(NamedTuple):
    """A quantity and the parts that add up to it."""

    parts: tuple[Part, ...]
    total: Part
    unit: str


REGRET = Stack(
    (
        Part("GR_rec", "Recognition (encoder)", palette.RECOGNITION, "encoder"),
        Part("GR_dec", "Decision (head)", palette.DECISION, "head"),
    ),
    Part("GR", "Regret", palette.INK),
    wording.REGRET_UNIT,
)
DROP = Stack(
    (
        Part("drop_encoder", "Won back by another encoder", palette.RECOGNITION, "encoder"),
        Part("drop_head", "Won back by a new head", palette.DECISION, "head"),
        Part("drop_unrecovered", "Unrecovered", palette.UNRECOVERED, "unrecovered"),
    ),
    Part("drop", "Drop", palette.INK),
    wording.DROP_UNIT,
)


@dataclass(frozen=True)
class Term:
    """One part of one run's stack, or its total."""

    name: str
    colour: str
    lane: int
    mean: float
    interval: tuple[float, float] | None
    seeds: list[float]
    start: float | None  # Of its part of the bar. The total has none.
    bound: str


@dataclass(frozen=True)
class Bar:
    label: str
    verdict: str
    terms: list[Term]
    paper: float | None = None
    floor: float | None = None


@dataclass(frozen=True)
class SplitChart:
    stack: Stack
    bars: list[Bar]
    threshold: float | None
    axis_label: str

    @property
    def span(self) -> Span:
        terms = [term for bar in self.bars for term in bar.terms]
        points = [0.0, 1.0]
        points += [mark for bar in self.bars for mark in (bar.paper, bar.floor) if mark is not None]
        points += [x for term in terms for x in ((term.start or 0) + term.mean, *term.seeds)]
        limit = Span.around(points, LONGEST_OVERHANG)
        points += [limit.clip(end) for term in terms for end in term.interval or ()]
        return Span.around(points, 0.02)

    @property
    def when_empty(self) -> str:
        return f"no {self.stack.total.name.lower()} computed"


def split_chart(runs: Sequence[Findings]) -> SplitChart:
    bars = [
        Bar(
            label,
            wording.brief_verdict(run),
            _terms(run, REGRET),
            run.estimate(f"{run.split}_rec_paper").mean
            if run.settings.protocol != "paper"
            else None,
            run.estimate(f"{run.split}_rec_floor").mean,
        )
        for run, label in zip(runs, wording.split_labels(runs), strict=True)
    ]
    title = f"Regret {wording.split_names(runs)}, as a fraction of {REGRET.unit}"
    return SplitChart(REGRET, bars, shared_threshold(runs), title)


def drop_chart(runs: Sequence[Findings]) -> SplitChart | None:
    """None if no run has a drop."""
    if not any(map(wording.has_drop, runs)):
        return None
    bars = [Bar(run.label, wording.brief_verdict(run), _terms(run, DROP)) for run in runs]
    title = f"The drop from training, as a fraction of {DROP.unit}"
    return SplitChart(DROP, bars, shared_threshold(runs), title)


def shared_threshold(runs: Sequence[Findings]) -> float | None:
    thresholds = {run.settings.threshold for run in runs}
    return thresholds.pop() if len(thresholds) == 1 else None


def _terms(run: Findings, stack: Stack) -> list[Term]:
    # Each sign has a stack of its own from zero, so that no part covers another.
    ends, terms = {True: 0.0, False: 0.0}, []
    for lane, part in enumerate([*stack.parts, stack.total]):
        key = part.key.replace("GR", run.split)
        found, start = run.estimate(key), None
        if (mean := found.mean) is None:
            continue
        if part is not stack.total:
            start = ends[mean > 0]
            ends[mean > 0] += mean
        seeds, sign = run.per_seed(key), wording.bound(run, key)
        terms.append(Term(part.name, part.colour, lane, mean, found.interval, seeds, start, sign))
    return terms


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


def curve_chart(run: Findings) -> CurveChart | None:
    """A panel for each candidate, on one scale of returns; None if nothing was trained."""
    lines: dict[str, list[list[tuple[float, float]]]] = {name: [] for name in CURVE_TITLES}
    for curve in run.curves:
        points = zip(curve.steps, curve.values, strict=True)
        if line := [(float(step), value) for step, value in points if value is not None]:
            lines.setdefault(curve.candidate, []).append(line)
    panels = [_panel(run, candidate, found) for candidate, found in lines.items() if found]
    if not panels:
        return None
    values = [value for panel in panels for line in panel.lines for _, value in line]
    values += [y for panel in panels for y in (panel.best, panel.original) if y is not None]
    return CurveChart(panels, Span.around(values, 0.06))


def _panel(run: Findings, candidate: str, lines: list[list[tuple[float, float]]]) -> CurvePanel:
    in_training = candidate == "agent" and run.split == "GR"
    reference = run.train_reference if in_training else run.reference
    original = run.estimate("V_test" if run.split == "GR" else "V_train").mean
    return CurvePanel(
        candidate=candidate,
        title=CURVE_TITLES.get(candidate, candidate),
        colour=palette.CANDIDATES.get(candidate, palette.INK),
        unit="Gradient steps" if candidate == "exact" else "Transitions",
        lines=lines,
        steps=Span(0, max(step for line in lines for step, _ in line) or 1),
        best=reference.value,
        original=None if candidate in ("agent", "reference") else original,
    )


def short_count(count: float) -> str:
    """3200000 as 3.2M."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if abs(count) >= size:
            return f"{count / size:g}{suffix}"
    return f"{count:g}"
