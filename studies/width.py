"""The maze's regrets against the width of the encoder's last layer."""

from regret import Results, Study
from regret.exhibits import Exhibits, styled_figure
from regret.studies._comparison import comparison
from regret.studies._sweeps import draw_sweep

_WIDTHS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)
_SEEDS = {"quick": 1, "standard": 3, "paper": 10}


def _declare(preset: str) -> Study:
    widths = (1, 8, 64) if preset == "quick" else _WIDTHS
    agents = {f"width {width}": {"network": {"width": width}} for width in widths}
    return Study(
        "KeyDoorTrain", "KeyDoorTest", agents=agents, seeds=_SEEDS[preset], exhibits=_exhibits
    )


def _exhibits(results: Results) -> Exhibits:
    by_width = {row.findings.settings.others["features"]: row for row in results}
    with styled_figure(5.2, 2.8) as figure:
        axes = figure.subplots()
        draw_sweep(axes, by_width)
        axes.set(xscale="log", xlabel="Width of the encoder's last layer", ylabel="Regret")
        axes.set_xticks(list(by_width), [str(width) for width in by_width])
        axes.minorticks_off()
        figure.legend(loc="outside right center")
    return {"widths": comparison(results, {}, "The key-door maze, in grey."), "width": figure}


STUDY = Study.by_preset(_declare)

if __name__ == "__main__":
    print(STUDY.run())
