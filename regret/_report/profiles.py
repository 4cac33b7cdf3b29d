"""The rows of sweeps as profiles: what their panels show, and where each half breaks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from regret._report import palette
from regret._report.cells import Cell, Numeral, Symbol, finite, one_line
from regret._report.charts import LONGEST_OVERHANG, Span
from regret._report.run import Run
from regret._report.table import Table

_LEAST_GAP = 0.13
_METHOD_COLOURS = (palette.INK, *palette.SERIES[2:6])
"""Blue and orange are left out: they mean recognition and decision."""


class Level(NamedTuple):
    """A point of a line, with the band around it."""

    x: float
    mean: float
    low: float
    high: float
    at_most: bool = False


@dataclass(frozen=True)
class Series:
    """One method under one shift."""

    method: str
    colour: str
    recognition: list[Level]
    total: list[Level]
    """Decision regret and its band, on top of the recognition regret."""
    lost: list[Level]
    """The return lost. Regret leaves out whatever the reference loses too."""


@dataclass(frozen=True)
class Panel:
    shift: str
    argument: str
    ticks: dict[float, str]
    series: list[Series]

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
    panels: list[Panel]
    colours: dict[str, str]
    """By method. Several are overlaid as lines, and one alone is filled."""
    span: Span
    threshold: float | None
    has_bounds: bool


def profile_chart(runs: Sequence[Run]) -> ProfileChart | None:
    """None unless every run is a row of a sweep."""
    if not is_profile(runs):
        return None
    methods = dict.fromkeys(run.method for run in runs)
    colours = {name: _METHOD_COLOURS[i % len(_METHOD_COLOURS)] for i, name in enumerate(methods)}
    panels = [_panel(*key, rows, colours) for key, rows in _by_shift(runs).items()]
    lines = [line for p in panels for each in p.series for line in (each.recognition, each.total)]
    levels = [level for line in lines for level in line]
    means = [0.0, 1.0, *(level.mean for level in levels)]
    means += [level.mean for p in panels for each in p.series for level in each.lost]
    limit = Span.around(means, LONGEST_OVERHANG / 2)
    ends = [limit.clip(end) for level in levels for end in (level.low, level.high)]
    thresholds = {finite(run.settings.get("threshold")) for run in runs}
    return ProfileChart(
        panels,
        colours,
        Span.around([*means, *ends], 0.02),
        thresholds.pop() if len(thresholds) == 1 else None,
        any(level.at_most for level in levels),
    )


def is_profile(runs: Sequence[Run]) -> bool:
    return all("shift" in run.data for run in runs)


def breaking_points(runs: Sequence[Run]) -> Table:
    several = len({run.method for run in runs}) > 1
    rows: list[list[Cell]] = []
    for (shift, argument), swept in _by_shift(runs).items():
        name = shift if argument == "severity" else f"{shift}: {argument}"
        for method in dict.fromkeys(run.method for run in swept):
            own = [run for run in swept if run.method == method]
            points = [_breaking_point(own, key) for key in ("GR", "GR_rec", "GR_dec")]
            fallen = (r for r in own if (r.return_lost() or 0) > r.settings["threshold"])
            lost = next((_value(run) for run in fallen), None)
            rows.append(
                [
                    name,
                    *[method] * several,
                    lost,
                    *points,
                    _first_to_break(own, fell=lost is not None),
                ]
            )
    caption = (
        "Breaking points: where the return lost, and each regret, first exceeds the threshold, "
        "beyond any regret at severity 0. ? marks what may be noise, or only an upper bound. "
        "In part: some of the return stays lost with the best head, and with the reference."
    )
    keys = map(Symbol, ("GR", "GR_rec", "GR_dec"))
    return Table(["Shift", *["Agent"] * several, "Return", *keys, "Breaks first"], rows, caption)


def _by_shift(runs: Sequence[Run]) -> dict[tuple[str, str], list[Run]]:
    """Severities rise. Another argument may grow harder either way, so it stays as it was given."""
    found: dict[tuple[str, str], list[Run]] = {}
    for run in runs:
        found.setdefault((one_line(run.data["shift"]), run.data["argument"]), []).append(run)
    return {k: sorted(rows, key=lambda r: r.data["severity"] or 0) for k, rows in found.items()}


def _panel(shift: str, argument: str, runs: Sequence[Run], colours: dict[str, str]) -> Panel:
    values = list(dict.fromkeys(run.data["value"] for run in runs))
    numeric = not any(isinstance(value, str) for value in values)
    places = {value: value if numeric else place for place, value in enumerate(values)}
    series = []
    for method, colour in colours.items():
        own = [(places[run.data["value"]], run) for run in runs if run.method == method]
        pairs = sorted(pair for x, run in own if (pair := _levels(x, run)))
        lost = [Level(x, y, y, y) for x, run in own if (y := run.return_lost()) is not None]
        lower, upper = [rec for rec, _ in pairs], [top for _, top in pairs]
        series.append(Series(method, colour, lower, upper, sorted(lost)))
    return Panel(shift, argument, {x: _spelt(value) for value, x in places.items()}, series)


def _levels(x: float, run: Run) -> tuple[Level, Level] | None:
    rec, dec = run.estimate("GR_rec"), run.estimate("GR_dec")
    if rec.mean is None or dec.mean is None:
        return None
    low, high = dec.interval() or (dec.mean, dec.mean)
    return (
        Level(x, rec.mean, *(rec.interval() or (rec.mean, rec.mean)), run.is_bound("GR_rec")),
        Level(x, rec.mean + dec.mean, rec.mean + low, rec.mean + high),
    )


def _spelt(value: float | str) -> str:
    return one_line(value) if isinstance(value, str) else f"{value:g}"


def _break(runs: Sequence[Run], key: str) -> tuple[int, str] | None:
    """The place of the first run that is broken, and a mark if that is in doubt.

    What the agent regrets with no shift at all is not the shift's doing.
    """
    unshifted = runs[0].estimate(key).mean if runs[0].data["severity"] == 0 else None
    for place, run in enumerate(runs):
        limit, regret = max(unshifted or 0, 0) + run.settings["threshold"], run.estimate(key)
        if regret.mean is not None and regret.mean > limit:
            return place, "?" * (regret.low is None or regret.low <= limit or run.is_bound(key))
    return None


def _breaking_point(runs: Sequence[Run], key: str) -> Cell:
    found = _break(runs, key)
    return found and _value(runs[found[0]], found[1])


def _value(run: Run, mark: str = "") -> Cell:
    text = _spelt(value := run.data["value"]) + mark
    return text if isinstance(value, str) else Numeral(text)


def _first_to_break(runs: Sequence[Run], *, fell: bool) -> str:
    """A row with no scale shows nothing, so it must not pass for one that held."""
    unscaled = [_spelt(run.data["value"]) for run in runs if run.estimate("GR").mean is None]
    gaps = f" (no scale at {', '.join(unscaled)})" * bool(unscaled)
    halves = {"encoder": _break(runs, "GR_rec"), "head": _break(runs, "GR_dec")}
    broken = {half: found for half, found in halves.items() if found}
    first = min((place for place, _ in broken.values()), default=0)
    names = [half + mark for half, (place, mark) in broken.items() if place == first]
    if not names:
        return ("unclear" if fell else "neither") + gaps
    in_part = names in (["head"], ["head?"]) and _stays_lost(runs[first])
    return " and ".join(names) + ", in part" * in_part + gaps


def _stays_lost(run: Run) -> bool:
    """With the best head too. A V* that fell with the agent keeps that loss out of both regrets."""
    return (run.return_lost("V_retrained") or 0) > float(run.settings["threshold"])
