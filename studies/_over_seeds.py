"""How far a table's rows hang on their seeds."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import scipy
from numpy.typing import NDArray

from regret import Result
from regret.exhibits import (
    PAGE_WIDTH,
    Cell,
    Numeral,
    Symbol,
    Table,
    figure_text,
    number,
    palette,
    styled_figure,
)
from regret.studies._comparison import per_seed, protocols, verdict_of, with_interval
from regret.studies._published import Published

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Floats = NDArray[np.float64]

_SPLIT = ("GR", "GR_rec", "GR_dec")
_DRAWN, _DRAWS, _RESAMPLES = 5, 100_000, 1_000


def intervals(results: Sequence[Result], published: Mapping[str, Published]) -> Table:
    rows: list[list[Cell]] = []
    total = results[0].findings.split
    split = total, f"{total}_rec", f"{total}_dec"
    for result in results:
        agent = result.findings.agent
        if printed := published.get(agent):
            means = (number(float(getattr(printed, key)[0])) for key in split)
            rows.append([agent, "published", *means, printed.verdict])
        for protocol, ending in protocols(result).items():
            found = (result.findings.estimate(key + ending * (key != total)) for key in split)
            cells = (with_interval(each.mean, each.low, each.high) for each in found)
            rows.append([agent, f"ours, {protocol}", *cells, verdict_of(result, ending)])
    caption = "Means with their 95% intervals over seeds."
    caption += " Published means are from Hüyük et al." * bool(published)
    return Table(["Agent", "Source", *map(Symbol, split), "Verdict"], rows, caption)


def draws(results: Sequence[Result], published: Mapping[str, Published]) -> Table:
    """Empty unless there are more seeds than the paper's five."""
    rows: list[list[Cell]] = []
    for result in results:
        agent = result.findings.agent
        printed, count = published.get(agent), len(per_seed(result, "GR"))
        if printed is None or printed.verdict is None or count <= _DRAWN:
            continue
        for protocol, ending in protocols(result).items():
            rec, dec = (np.array(per_seed(result, key, ending)) for key in _SPLIT[1:])
            given = rec, dec, printed.verdict, result.findings.settings.threshold
            shares = zip(agreement(*given), *agreement_interval(*given), strict=True)
            percents = (Numeral("{:.0%} [{:.0%}, {:.0%}]".format(*each)) for each in shares)
            rows.append([agent, printed.verdict, protocol, *percents])
    caption = (
        f"How often {_DRAWN} of the seeds give the published verdict, in {_DRAWS:,} random draws: "
        "by their means alone, as the paper judges, and beyond their 95% interval. Brackets hold "
        "each share's own 95% interval, from resampling the seeds."
    )
    header = ["Agent", "Published verdict", "Protocol", "By the means", "Beyond the interval"]
    return Table(header, rows, caption)


def agreement(
    rec: _Floats, dec: _Floats, verdict: str, threshold: float, count: int = _DRAWS
) -> _Floats:
    """The shares of draws without replacement in which the verdict holds, and holds clearly.

    The seeds lie along the last axis.
    """
    drawn = np.random.default_rng(0).random((count, rec.shape[-1])).argsort(-1)[:, :_DRAWN]
    rec, dec = rec[..., drawn], dec[..., drawn]
    room = threshold - rec - dec
    lead = {"generalizes": room, "over-specific": dec - rec, "under-specific": rec - dec}[verdict]
    margin = scipy.stats.t.ppf(0.975, _DRAWN - 1) * scipy.stats.sem(lead, axis=-1)
    at_stake = (verdict == "generalizes") | (room.mean(-1) < 0)
    return np.array([np.mean(at_stake & (lead.mean(-1) > least), -1) for least in (0, margin)])


def agreement_interval(rec: _Floats, dec: _Floats, verdict: str, threshold: float) -> _Floats:
    """The lows and the highs of both shares, by a percentile bootstrap."""
    seeds = np.random.default_rng(1).integers(len(rec), size=(_RESAMPLES, len(rec)))
    shares = agreement(rec[seeds], dec[seeds], verdict, threshold, count=1_000)
    return np.quantile(shares, [0.025, 0.975], axis=-1)


def spread(results: Sequence[Result], published: Mapping[str, Published]) -> "Figure":
    """Each seed's GR_rec, with a panel for each protocol."""
    agents, endings = [result.findings.agent for result in results], protocols(results[0])
    with styled_figure(PAGE_WIDTH, 0.9 + 0.45 * len(results)) as figure:
        panels = figure.subplots(1, len(endings), sharex=True, sharey=True, squeeze=False)[0]
        for axes, (protocol, ending) in zip(panels, endings.items(), strict=True):
            for line, (agent, result) in enumerate(zip(agents, results, strict=True)):
                values = per_seed(result, "GR_rec", ending)
                heights = line + np.linspace(-0.3, 0.3, len(values) + 2)[1:-1]
                axes.plot(
                    values, heights, "o", ms=3, alpha=0.6, c=palette.SERIES[0], label="A seed"
                )
                axes.plot(np.mean(values), line, "|", ms=20, c=palette.INK, label="Our mean")
                if printed := published.get(agent):
                    look = {"c": palette.SERIES[2], "label": "Published mean"}
                    axes.plot(printed.GR_rec[0], line, "D", ms=5, **look)
            axes.set(title=f"{protocol} protocol", xlabel="Recognition regret")
        panels[0].set_yticks(range(len(agents)), [figure_text(agent) for agent in agents])
        panels[0].set_ylim(len(agents) - 0.5, -0.5)
        marks = {mark.get_label(): mark for mark in panels[0].lines}
        figure.legend(handles=list(marks.values()), loc="outside upper center", ncols=3)
    return figure
