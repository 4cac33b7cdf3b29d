"""An explanation as tables and pictures. docs/explain.md lists its keys."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from regret._base.findings import Findings
from regret._base.types import Array, Json
from regret._report.cells import DASH, Cell, Numeral
from regret._report.table import Table

MOST_SHOWN = 12
"""Variables in a figure or a short table. The worst off come first."""
KEPT, LOST, GLOW = "#5B7083", "#D55E00", "#00E5FF"

Pictures = Mapping[str, Array]


class Panel(NamedTuple):
    """An RGB picture and its title."""

    title: str
    picture: Array


class Gallery(NamedTuple):
    """Rows of panels under one heading."""

    key: str
    heading: str
    caption: str
    rows: list[list[Panel]]


def along(facts: Json, variable: str) -> list[Json]:
    """A variable's probes, from the input to the cut."""
    return [row for row in facts["probes"] if row["variable"] == variable]


def fate(variable: Json) -> str:
    return str(variable["status"]) + (f" at {variable['layer']}" if variable["layer"] else "")


def score(row: Json, key: str) -> Numeral:
    if row[key] is None:
        return Numeral(DASH)
    return Numeral("{:.2f} [{:.2f}, {:.2f}]".format(*(row[key + s] for s in ("", "_low", "_high"))))


def variables_table(facts: Json) -> Table:
    sides, variables = _sides(facts), facts["variables"]
    rows: list[list[Cell]] = [
        [
            each["variable"],
            fate(each),
            *(score(along(facts, each["variable"])[-1], s) for s in sides),
        ]
        for each in variables[:MOST_SHOWN]
    ]
    caption = "Read from the features: R², or accuracy above chance, with 95% intervals."
    if len(variables) > MOST_SHOWN:
        caption += f" The first {MOST_SHOWN} of {len(variables)} variables."
    return Table(["Variable", "Fate", *sides.values()], rows, caption)


def probes_table(facts: Json) -> Table:
    columns = {
        f"{side}_{probe}": f"{title}, {probe}"
        for side, title in _sides(facts).items()
        for probe in ("linear", "network")
    } | ({"transfer": "Training's probe in the test"} if facts["shifted"] else {})
    rows = [
        [r["variable"], r["layer"], *(score(r, key) for key in columns)] for r in facts["probes"]
    ]
    return Table(["Variable", "Layer", *columns.values()], rows)


def drift_table(facts: Json) -> Table:
    return Table(
        ["Layer", "Drift", "After a linear map"],
        [[row["layer"], row["distance"], row["after_map"]] for row in facts["drift"]],
        "How far the shift moves each layer's output. Two unrelated moments are 1 apart.",
    )


def first_lost(runs: Sequence[Findings]) -> Table:
    """For a sweep: under each shift, the variables that go first. Empty for other runs."""
    found: dict[tuple[str, str], list[Cell]] = {}
    for run in runs:
        if not (run.point and run.explained) or found.get(key := (run.agent, run.point.shift)):
            continue
        lost = [each for each in run.explained["variables"] if each["status"] == "lost"]
        lost.sort(key=lambda each: each["test"] / each["train"])
        names = ", ".join(each["variable"] for each in lost[:3]) + ", …" * (len(lost) > 3)
        found[key] = (
            [names, f"{run.point.argument}={run.point.value}", lost[0]["layer"]] if lost else []
        )
    several = len({agent for agent, _ in found}) > 1
    rows: list[list[Cell]] = [
        [agent if several else None, shift, *(first or ["none", None, None])]
        for (agent, shift), first in found.items()
    ]
    header = ["Agent", "Shift", "Lost first", "Under", "At layer"]
    caption = "The variables that probes first fail to read from the features."
    return Table(header, rows, caption).without_empty_columns()


def probed(run: Findings) -> list[tuple[str, str]]:
    """The line on probes in a split's report."""
    if not (facts := run.explained):
        return []
    words = [facts["sentence"], *facts["details"]]
    if run.verdict == "over-specific" and any(v["status"] == "lost" for v in facts["variables"]):
        words.insert(1, "Even so, a new head won back the larger share.")
    return [("Probes", " ".join(words))]


def remarks(facts: Json) -> list[tuple[str, str]]:
    kinds = (("Warning", "warnings"), ("Note", "notes"))
    return [(kind, text) for kind, key in kinds for text in facts.get(key, ())]


def galleries(facts: Json, pictures: Pictures) -> Iterator[Gallery]:
    sides = _sides(facts)
    if "map/picture" in pictures:
        picture = pictures["map/picture"].mean(-1, keepdims=True)
        maps = {f"{title}: decoded": pictures[f"map/{side}"] for side, title in sides.items()}
        peak = max(float(each.max()) for each in maps.values())
        row = [Panel(title, _lit(picture, each, peak, GLOW)) for title, each in maps.items()]
        if facts["shifted"]:
            gone = (pictures["map/train"] - pictures["map/test"]).clip(0)
            row.append(Panel("No longer decoded", _lit(picture, gone, peak, LOST)))
        yield Gallery(
            "map",
            "What the features show of the picture",
            "Each cell of the training picture is regressed on the features, and lit by its R² "
            f"on other episodes. The brightest stands for {peak:.2f}.",
            [row],
        )
    if "saliency/train" in pictures:
        peak = max(float(pictures[f"saliency/{side}"].max()) for side in sides)
        yield Gallery(
            "saliency",
            "What the output rests on",
            "A cell is lit by how far the output moves when the usual background replaces it. "
            "All share one scale. "
            + ("A column is one moment." if facts["paired"] else "The moments differ."),
            [
                [
                    Panel(title, _lit(picture, heat, peak, GLOW))
                    for picture, heat in zip(
                        pictures[f"saliency/{side}/picture"],
                        pictures[f"saliency/{side}"],
                        strict=True,
                    )
                ]
                for side, title in sides.items()
            ],
        )
    if facts["confused"] and "confused/test" in pictures:
        yield Gallery(
            "confused",
            "Moments that the encoder confuses",
            "In each row, A and B have nearly the same features in the test, though training "
            "tells them apart.",
            [
                [
                    Panel(
                        f"{sides[side]} {letter}" + _action(pair, n) * (side == "train"),
                        _enlarged(pictures[f"confused/{side}"][2 * index + n]),
                    )
                    for side in ("test", "train")
                    for n, letter in enumerate("AB")
                ]
                for index, pair in enumerate(facts["confused"])
            ],
        )


def _sides(facts: Json) -> dict[str, str]:
    return {"train": "Training"} | ({"test": "Test"} if facts["shifted"] else {})


def _action(pair: Json, which: int) -> str:
    if pair["actions"] is None:
        return ""
    return ": action " + ", ".join(f"{part:.2g}" for part in pair["actions"][which][:3])


def _enlarged(picture: Array) -> Array:
    factor = max(160 // max(picture.shape[:2]), 1)
    return picture.repeat(factor, 0).repeat(factor, 1)


def _lit(picture: Array, heat: Array, peak: float, colour: str) -> Array:
    """The picture dimmed, and the colour over it in proportion to the heat."""
    dim = _enlarged(picture) * 0.6
    cells = Image.fromarray(np.asarray(heat / (peak or 1), np.float32))
    level = 0.8 * np.asarray(cells.resize(dim.shape[1::-1], Image.Resampling.NEAREST))[..., None]
    ink = np.array(list(bytes.fromhex(colour[1:])))
    return np.asarray(dim * (1 - level / 2) + ink * level).clip(0, 255).astype(np.uint8)
