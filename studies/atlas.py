"""Published agents under the standard suite of shifts: which share of the drop leads where.

The agents are not shipped. Set REGRET_AGENTS to their folders, separated as in PATH.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import numpy as np

from regret import InputError, Result, Results, Sweeps
from regret.exhibits import PAGE_WIDTH, Cell, Exhibits, Symbol, Table, palette, styled_figure
from regret.studies._comparison import with_interval
from regret.studies._pixel_agents import PIXEL_AGENTS, pixel_agent

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

SEVERITY = 0.5
_SHARES = {
    "drop_head": palette.DECISION,
    "drop_encoder": palette.RECOGNITION,
    "drop_unrecovered": palette.UNRECOVERED,
}
_VERDICTS = "generalizes over-specific under-specific unrecovered mixed inconclusive"
_DRAWS = 2000


def _agents_in(folder: Path) -> Iterator[tuple[str, dict[str, object]]]:
    """Each RL Zoo folder at any depth, and the published Atari agents, with a sweep's options."""
    for config in sorted(folder.rglob("config.yml")):
        run = config.parents[1]
        yield f"{run.parent.name}/{run.name}", {"agent": str(run)}
    for name in PIXEL_AGENTS:
        if (folder / f"{name}.safetensors").is_file():
            yield name, pixel_agent(folder, name)


def _sweeps() -> dict[str, dict[str, object]]:
    named = os.environ.get("REGRET_AGENTS", "").split(os.pathsep)
    found: dict[str, dict[str, object]] = {}
    for folder in [Path(each).expanduser() for each in named if each]:
        if not (agents := dict(_agents_in(folder))):
            raise InputError(f"{folder}, in REGRET_AGENTS, holds no folder of the RL Zoo's kind.")
        found |= agents
    if not found:
        raise InputError(
            "Name a folder of agents in the environment variable REGRET_AGENTS, such as a part of "
            "github.com/DLR-RM/rl-trained-agents."
        )
    return {label: options | {"severities": SEVERITY} for label, options in found.items()}


def _exhibits(results: Results) -> Exhibits:
    by_shift: dict[str, list[Result]] = {}
    by_agent: dict[str, list[Result]] = {}
    for row in results:
        by_agent.setdefault(row.findings.agent, []).append(row)
        by_shift.setdefault(f"{_shift(row)}, on {_sees(row)}", []).append(row)
    return {
        "by-shift": _means("Shift", dict(sorted(by_shift.items()))),
        "by-agent": _means("Agent", by_agent),
        "rows": _every_row(results),
        "atlas": _figure(by_agent),
    }


def _shift(row: Result) -> str:
    assert row.findings.point is not None
    return row.findings.point.shift


def _sees(row: Result) -> str:
    return str((row.findings.facts or {})["sees"])


def _facts(row: Result) -> dict[str, str]:
    return {"sees": "pictures" if row.findings.views["train/raw"].ndim > 1 else "vectors"}


def _means(title: str, groups: dict[str, list[Result]]) -> Table:
    """Rows with no scale count only among the verdicts."""

    def mean(rows: Sequence[Result], key: str) -> Cell:
        values = [x for row in rows if (x := row.findings.estimate(key).mean) is not None]
        if len(values) < 3:
            return fmean(values) if values else None
        resampled = np.random.default_rng(0).choice(values, (_DRAWS, len(values))).mean(1)
        return with_interval(fmean(values), *np.quantile(resampled, [0.025, 0.975]))

    keys, lines = ["drop", *_SHARES], list[list[Cell]]()
    for name, rows in groups.items():
        verdicts = Counter(row.verdict for row in rows)
        counted = ", ".join(f"{verdicts[v]} {v}" for v in _VERDICTS.split() if verdicts[v])
        lines.append([name, *(mean(rows, key) for key in keys), counted])
    caption = "Means over rows, with 95% bootstrap intervals where there are three or more."
    return Table([title, *map(Symbol, keys), "Verdicts"], lines, caption)


def _every_row(results: Results) -> Table:
    def cell(row: Result, key: str) -> Cell:
        found = row.findings.estimate(key)
        return with_interval(found.mean, found.low, found.high)

    keys = ["drop", *_SHARES]
    lines: list[list[Cell]] = [
        [row.findings.agent, _shift(row), *(cell(row, key) for key in keys), row.verdict]
        for row in results
    ]
    caption = "With one seed, the 95% intervals cover the episodes alone."
    return Table(["Agent", "Shift", *map(Symbol, keys), "Verdict"], lines, caption)


def _figure(by_agent: dict[str, list[Result]]) -> "Figure":
    """A line of panels for vectors and one for pictures, since each has its own suite."""
    by_kind: dict[str, dict[str, list[Result]]] = {}
    for agent, rows in by_agent.items():
        by_kind.setdefault(_sees(rows[0]), {})[agent] = rows
    heights = [len(agents) for agents in by_kind.values()]
    with styled_figure(PAGE_WIDTH, 0.6 + 0.5 * len(heights) + 0.2 * sum(heights)) as figure:
        lines = figure.add_gridspec(len(heights), 1, height_ratios=heights)
        for line, agents in enumerate(by_kind.values()):
            shifts = [*dict.fromkeys(_shift(row) for rows in agents.values() for row in rows)]
            grid = lines[line].subgridspec(1, len(shifts))
            panels = grid.subplots(sharex=True, sharey=True, squeeze=False)[0]
            for place, rows in enumerate(agents.values()):
                for row in rows:
                    _draw_bar(panels[shifts.index(_shift(row))], place, row)
            for axes, shift in zip(panels, shifts, strict=True):
                axes.set(title=shift, xlim=(0, 1.3), xticks=[0, 1])
            panels[0].set(yticks=range(len(agents)), yticklabels=[*agents])
            panels[0].set_ylim(len(agents) - 0.5, -0.5)
        figure.supxlabel("Share of the return lost; · is none, and ? is inconclusive")
        bars = figure.axes[0].patches[: len(_SHARES)]
        figure.legend(bars, [*_SHARES], loc="outside upper center", ncols=len(_SHARES))
    return figure


def _draw_bar(axes: "Axes", place: int, row: Result) -> None:
    start = 0.0
    for key, colour in _SHARES.items():
        share = max(row.findings.estimate(key).mean or 0, 0)
        axes.barh(place, share, left=start, color=colour)
        start += share
    mark = "?" if row.verdict == "inconclusive" else "·" * (start < 0.05)
    axes.text(min(start, 1.1) + 0.03, place, mark, va="center", color=palette.INK)


STUDY = Sweeps(_sweeps, exhibits=_exhibits, facts=_facts)
