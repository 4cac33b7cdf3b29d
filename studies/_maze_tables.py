"""What Tables 1 and 3 show: regrets, each prefilter's picture, and the similarity matrices."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from regret import Result, Results
from regret.envs import KeyDoor
from regret.exhibits import PAGE_WIDTH, Cell, Exhibits, Table, figure_text, styled_figure
from regret.studies import _over_seeds as over_seeds
from regret.studies import _similarity as similarity
from regret.studies._comparison import comparison
from regret.studies._published import MAZE

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Matrices = dict[str, similarity.Matrix]
View = NDArray[np.float32]

_TITLES = {"all": "All mazes", "colour": "By colour", "door": "By door"}
_TICKS = {
    "all": [f"{colour} {door[0].upper()}" for colour, door in similarity.MAZES],
    "colour": list(similarity.COLOURS),
    "door": list(similarity.DOORS),
}
_MEASURES = {"solving": similarity.while_solving, "opening": similarity.at_the_start}


def maze_facts(result: Result) -> dict[str, object]:
    """The distances between mazes, and what the prefilter leaves of one view."""
    encoders = [result.retrained_agent(seed).cpu() for seed in result.to_frame()["seed"]]
    seen = similarity.views(encoders[0], ("red", "north"), [similarity.RIGHT])
    facts: dict[str, object] = {"view": encoders[0].recognition.prefilters(seen)[-1].tolist()}
    for measure, between in _MEASURES.items():
        found = similarity.matrices(encoders, between)
        facts[measure] = {grouping: matrix.tolist() for grouping, matrix in found.items()}
    return facts


def maze_exhibits(name: str, results: Results) -> Exhibits:
    facts = {row.findings.agent: row.findings.facts or {} for row in results}
    views = {agent: np.array(each["view"], np.float32) for agent, each in facts.items()}
    exhibits: dict[str, Table | Figure] = {
        name: comparison(results, MAZE, "The key-door maze, tested in grey."),
        "intervals": over_seeds.intervals(results, MAZE),
        "split": results.plot("split"),
        "spread": over_seeds.spread(results, MAZE),
    }
    if (draws := over_seeds.draws(results, MAZE)).rows:
        exhibits["draws"] = draws
    distances = {}
    for measure in _MEASURES:
        found = {
            agent: {grouping: np.array(each[measure][grouping]) for grouping in _TITLES}
            for agent, each in facts.items()
        }
        exhibits[f"similarity-{measure}"] = _figure(found, views)
        distances[measure] = found
    return exhibits | {"distances": _distance_table(distances)}


def _distance_table(distances: dict[str, dict[str, Matrices]]) -> Table:
    colours, doors = (np.equal.outer(part, part) for part in np.array(similarity.MAZES).T)
    pairs = (doors & ~colours, colours & ~doors, ~colours & ~doors)
    rows: list[list[Cell]] = [
        [measure, agent, *(float(found["all"][chosen].mean()) for chosen in pairs)]
        for measure, agents in distances.items()
        for agent, found in agents.items()
    ]
    header = ["Views", "Agent", "Colour differs", "Door differs", "Both differ"]
    return Table(header, rows, "Mean distance between two mazes, as a share of the largest.")


def _figure(matrices: dict[str, Matrices], views: dict[str, View]) -> "Figure":
    with styled_figure(PAGE_WIDTH, 0.7 + 1.25 * len(matrices)) as figure:
        grid = figure.subplots(len(matrices), 1 + len(_TITLES), squeeze=False)
        for (picture, *panels), (agent, found) in zip(grid, matrices.items(), strict=True):
            _draw_prefilter(picture, views[agent])
            picture.set_ylabel(figure_text(agent, 16))
            for axes, (grouping, matrix) in zip(panels, found.items(), strict=True):
                image = axes.imshow(matrix, vmin=0, vmax=1, cmap="viridis_r")
                names, size = _TICKS[grouping], 5.5 if grouping == "all" else 7
                below = names if axes in grid[-1] else [""] * len(names)
                axes.set_xticks(range(len(names)), below, rotation=90, fontsize=size)
                axes.set_yticks(range(len(names)), names, fontsize=size)
                axes.tick_params(length=0)
                axes.spines[:].set_visible(False)
        for axes, title in zip(grid[0], ["After the prefilter", *_TITLES.values()], strict=True):
            axes.set_title(title)
        figure.colorbar(image, ax=grid, shrink=0.5, aspect=30, label="Distance (0 is identical)")
    return figure


def _draw_prefilter(axes: "Axes", view: View) -> None:
    draw = KeyDoor().regret_traits.draw
    if draw is None or (picture := draw(view)) is None:
        shape = "×".join(map(str, view.shape))
        axes.text(0.5, 0.5, f"{shape}\nvalues", ha="center", va="center")
    else:
        axes.imshow(picture)
    axes.set(xticks=[], yticks=[], box_aspect=1)
    axes.spines[:].set_visible(False)
