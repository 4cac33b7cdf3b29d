"""The rows of sweeps as profiles: what their panels show, and where each part breaks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from regret._base.findings import Findings, SweepPoint
from regret._report import palette
from regret._report.cells import Cell, Numeral, Symbol
from regret._report.charts import DROP, LONGEST_OVERHANG, REGRET, Span, Stack, shared_threshold
from regret._report.table import Table
from regret._report.wording import bound, has_drop

_Rows: TypeAlias = list[tuple[SweepPoint, Findings]]

_LEAST_GAP = 0.13
_METHOD_COLOURS = (palette.INK, *palette.SERIES[2:6])
"""Blue and orange are left out: they mean the encoder and the head."""


class Level(NamedTuple):
    """A point of a line, with its interval."""

    x: float
    mean: float
    low: float
    high: float
    is_bound: bool = False


@dataclass(frozen=True)
class Line:
    colour: str
    levels: list[Level]
    below: list[Level] | None = None
    """The area down to these is filled."""
    dotted: bool = False


@dataclass(frozen=True)
class Panel:
    shift: str
    argument: str
    ticks: dict[float, str]
    lines: list[Line]

    @property
    def span(self) -> Span:
        return Span.around(self.ticks, 0.04)

    @property
    def legible_ticks(self) -> dict[float, str]:
        """Without those whose text would run into the one before."""
        kept: dict[float, str] = {}
        for x, text in sorted(self.ticks.items()):
            if not kept or x - max(kept) >= _LEAST_GAP * (self.span.high - self.span.low):
                kept[x] = text
        return kept


@dataclass(frozen=True)
class ProfileChart:
    stack: Stack
    panels: list[Panel]
    agents: list[str]
    """One alone has its parts stacked. Several are overlaid as lines."""
    swatches: dict[str, str]
    """The legend's colours, by name."""
    strokes: dict[str, bool]
    """The legend's lines, and whether each is dotted."""
    span: Span
    threshold: float | None
    has_bounds: bool


def is_profile(runs: Sequence[Findings]) -> bool:
    return all(run.point for run in runs)


def profile_chart(runs: Sequence[Findings]) -> ProfileChart | None:
    """None unless every run is a row of a sweep."""
    if not is_profile(runs):
        return None
    stack, agents = _stack_of(runs), [*dict.fromkeys(run.agent for run in runs)]
    colours = {name: _METHOD_COLOURS[i % len(_METHOD_COLOURS)] for i, name in enumerate(agents)}
    panels = [_panel(*key, rows, stack, colours) for key, rows in _by_shift(runs).items()]
    lines = [line for panel in panels for line in panel.lines]
    levels = [level for line in lines for level in line.levels]
    means = [0.0, 1.0, *(level.mean for level in levels)]
    limit = Span.around(means, LONGEST_OVERHANG / 2)
    ends = [limit.clip(end) for level in levels for end in (level.low, level.high)]
    swatches = {part.name: part.colour for part in stack.parts}
    strokes = {"Return lost": True} if any(line.dotted for line in lines) else {}
    if len(agents) > 1:
        swatches, strokes = colours, {stack.total.name: False, stack.parts[0].name: True}
    span, has_bounds = Span.around([*means, *ends], 0.02), any(e.is_bound for e in levels)
    return ProfileChart(
        stack, panels, agents, swatches, strokes, span, shared_threshold(runs), has_bounds
    )


def _stack_of(runs: Sequence[Findings]) -> Stack:
    """Returns under an environment's own argument may not compare, which leaves only regrets."""
    shifted = [run for run in runs if run.point and run.point.severity != 0]
    return DROP if any(map(has_drop, shifted or runs)) else REGRET


def _by_shift(runs: Sequence[Findings]) -> dict[tuple[str, str], _Rows]:
    """Severities rise. Another argument may grow harder either way, so it stays as it was given."""
    found: dict[tuple[str, str], _Rows] = {}
    for run in runs:
        assert run.point is not None
        found.setdefault((run.point.shift, run.point.argument), []).append((run.point, run))
    return {key: sorted(rows, key=lambda row: row[0].severity or 0) for key, rows in found.items()}


def _panel(shift: str, argument: str, rows: _Rows, stack: Stack, colours: dict[str, str]) -> Panel:
    values = list(dict.fromkeys(point.value for point, _ in rows))
    numeric = not any(isinstance(value, str) for value in values)
    places = {value: float(value if numeric else place) for place, value in enumerate(values)}
    lines = []
    for agent, colour in colours.items():
        own = {places[point.value]: run for point, run in rows if run.agent == agent}
        own = dict(sorted(own.items()))
        if len(colours) == 1:
            lines += _stacked(own, stack)
        else:
            lines.append(Line(colour, _levels(own, stack.total.key)))
            lines.append(Line(colour, _levels(own, stack.parts[0].key), dotted=True))
    ticks = {x: _spelt(value) for value, x in places.items()}
    return Panel(shift, argument, ticks, [line for line in lines if line.levels])


def _stacked(runs: dict[float, Findings], stack: Stack) -> list[Line]:
    """From the top down, so that a part which is empty does not paint over the one below."""
    heights, lines = dict.fromkeys(runs, 0.0), list[Line]()
    for part in stack.parts:
        levels = _levels(runs, part.key, heights)
        below = [level._replace(mean=heights[level.x]) for level in levels]
        lines.insert(0, Line(part.colour, levels, below))
        heights |= {level.x: level.mean for level in levels}
    lost = [Level(x, y, y, y) for x, run in runs.items() if (y := _return_lost(run)) is not None]
    return [Line(palette.INK, lost, dotted=True), *lines]


def _levels(
    runs: dict[float, Findings], key: str, heights: dict[float, float] | None = None
) -> list[Level]:
    levels = []
    for x, run in runs.items():
        found, base = run.estimate(key), heights[x] if heights else 0.0
        if (mean := found.mean) is not None:
            low, high = found.interval or (mean, mean)
            levels.append(Level(x, base + mean, base + low, base + high, bool(bound(run, key))))
    return levels


def _return_lost(run: Findings) -> float | None:
    """For results of formats 1 and 2, whose regrets leave out what their V* lost too."""
    best, worst = run.train_reference.value, run.train_reference.worst
    before, after = run.estimate("V_train").mean, run.estimate("V_test").mean
    if best is None or worst is None or before is None or after is None or "drop" in run.summary:
        return None
    return None if run.estimate("R").mean is None else (before - after) / (best - worst)


def _spelt(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def breaking_points(runs: Sequence[Findings]) -> Table:
    stack, several = _stack_of(runs), len({run.agent for run in runs}) > 1
    parts = [stack.total, *stack.parts]
    rows: list[list[Cell]] = []
    for (shift, argument), swept in _by_shift(runs).items():
        name = shift if argument == "severity" else f"{shift}: {argument}"
        for agent in dict.fromkeys(run.agent for _, run in swept):
            own = [(point, run) for point, run in swept if run.agent == agent]
            points = [_breaking_point(own, part.key) for part in parts]
            rows.append([name, *[agent] * several, *points, _first_to_break(own, stack)])
    caption = (
        "Breaking points: where each quantity first exceeds the threshold, beyond its value at "
        "severity 0. ? marks what may be noise, or only an upper bound."
    )
    keys = [Symbol(part.key) for part in parts]
    return Table(["Shift", *["Agent"] * several, *keys, "Breaks first"], rows, caption)


def _break(rows: _Rows, key: str) -> tuple[int, str] | None:
    """The place of the first row that is broken, and a mark if that is in doubt.

    What the agent regrets with no shift at all is not the shift's doing.
    """
    unshifted = rows[0][1].estimate(key).mean if rows[0][0].severity == 0 else None
    for place, (_, run) in enumerate(rows):
        limit, found = max(unshifted or 0, 0) + run.settings.threshold, run.estimate(key)
        if found.mean is not None and found.mean > limit:
            sure = found.low is not None and found.low > limit and bound(run, key) in ("", "≥")
            return place, "" if sure else "?"
    return None


def _breaking_point(rows: _Rows, key: str) -> Cell:
    if (found := _break(rows, key)) is None:
        return None
    text = _spelt(value := rows[found[0]][0].value) + found[1]
    return text if isinstance(value, str) else Numeral(text)


def _first_to_break(rows: _Rows, stack: Stack) -> str:
    """A row with no scale shows nothing, so it must not pass for one that held."""
    total = stack.total.key
    unscaled = [_spelt(point.value) for point, run in rows if run.estimate(total).mean is None]
    gaps = f" (no scale at {', '.join(unscaled)})" * bool(unscaled)
    broken = {part.blames: found for part in stack.parts if (found := _break(rows, part.key))}
    first = min((place for place, _ in broken.values()), default=0)
    names = [name + mark for name, (place, mark) in broken.items() if place == first]
    fell = any((_return_lost(run) or 0) > run.settings.threshold for _, run in rows)
    return (" and ".join(names) or ("unclear" if fell or _break(rows, total) else "none")) + gaps
