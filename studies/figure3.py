"""Figure 3: random actions cause decision regret, and masked observations recognition regret."""

from itertools import product
from typing import Any

from regret import Results, Study
from regret.exhibits import PAGE_WIDTH, Exhibits, styled_figure
from regret.studies._comparison import comparison
from regret.studies._over_seeds import intervals
from regret.studies._sweeps import draw_sweep

_PERTURBATIONS = {"random_actions": "random actions", "masking": "masked observations"}
_CHANCES = {"quick": (0.1, 0.5), "standard": (0.1, 0.3, 0.5), "paper": (0.1, 0.2, 0.3, 0.4, 0.5)}
_SEEDS = {"quick": 1, "standard": 5, "paper": 5}


def _declare(preset: str) -> Study:
    one_point = {"train": "PongTrain", "prefilter": "JustGameField"}
    games = {
        "Minigrid": {"train": "Crossing"},
        "Pong": {"train": "PongFull"} if preset == "paper" else one_point,
    }
    agents = {
        f"{game}, {_PERTURBATIONS[option]}, p = {p}": {**games[game], option: p}
        for game, option, p in product(games, _PERTURBATIONS, _CHANCES[preset])
    }
    # All the searches and controls would take hours more.
    few: dict[str, Any] = {"search": ("paper", "fresh"), "control": "none"}
    options = few if preset == "standard" else {}
    return Study(agents=agents, seeds=_SEEDS[preset], exhibits=_exhibits, **options)


def _exhibits(results: Results) -> Exhibits:
    count = len(results) // 4
    with styled_figure(PAGE_WIDTH, 4.2) as figure:
        grid = figure.subplots(2, 2, sharex=True, sharey=True)
        for place, (axes, option) in enumerate(zip(grid.flat, [*_PERTURBATIONS] * 2, strict=True)):
            rows = results[place * count : (place + 1) * count]
            draw_sweep(axes, {row.findings.settings.others[option]: row for row in rows})
            axes.set(title=rows[0].findings.agent.rpartition(",")[0], xlabel="p")
            axes.set_ylabel("Regret")
            axes.label_outer()
        figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside right center")
    table = comparison(results, {}, "Equations 6 and 7.")
    return {"regrets": table, "intervals": intervals(results, {}), "figure3": figure}


STUDY = Study.by_preset(_declare)

if __name__ == "__main__":
    print(STUDY.run())
