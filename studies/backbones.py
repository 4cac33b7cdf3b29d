"""Pretrained and untrained vision backbones on Breakout and a point mass, taught by good agents.

The Breakout agent is not shipped. Set REGRET_AGENTS to the folder that holds it.
"""

import math
import os
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING

import scipy
import torch
from torch import nn

import regret
from regret import InputError, Result, Results, Study
from regret.exhibits import PAGE_WIDTH, Cell, Exhibits, Symbol, Table, palette, styled_figure
from regret.studies._comparison import with_interval
from regret.studies._metric_exhibits import ranked

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MODELS = {"DINOv2-small": ("facebook/dinov2-small", 70), "ResNet-18": ("microsoft/resnet-18", 96)}
"""With the side of their pictures, which sets what the study costs."""
_SHIFTS = {"clean": None, "colour": "color:severity=0.5", "background": "wave-background"}
_POINT_MASS, _BRIEF = "dmc/point_mass-easy", {"action_repeat": 8, "max_episode_steps": 50}
_WEIGHTS = "breakout-a3c.safetensors"
_OWN, _UNTRAINED = "the agent's own", ", untrained"


@dataclass(frozen=True)
class _WithBreakout:
    """A name that is looked for only when it is opened, so that `--from` needs no agent."""

    name: str

    def __fspath__(self) -> str:
        for folder in os.environ.get("REGRET_AGENTS", "").split(os.pathsep):
            if (Path(folder).expanduser() / _WEIGHTS).is_file():
                return str(Path(folder).expanduser() / self.name)
        raise InputError(f"Name the folder of {_WEIGHTS} in the variable REGRET_AGENTS.")


def controller() -> regret.Agent:
    """It pushes the point mass to the target: force = −20 position − 2 velocity."""
    head = nn.Linear(4, 2, bias=False)
    head.weight.data = -torch.cat([20 * torch.eye(2), 2 * torch.eye(2)], 1)
    return regret.Agent(nn.Identity(), head)


def _declare(preset: str) -> Study:
    quick, on_the_state = preset == "quick", f"{__name__}:controller"
    models = {label: (name, 28) for label, (name, _) in _MODELS.items()} if quick else _MODELS
    backbones: dict[str, object] = {
        f"{label}{kind}": f"hf:{name}:features=patches,trained={not kind},size={side}"
        for label, (name, side) in models.items()
        for kind in ("", _UNTRAINED)
    }
    breakout: dict[str, object] = {
        "train": "Breakout-v4",
        "train_arg": {"max_episode_steps": 150 if quick else 300},
        "teacher": _WithBreakout("agents.py:breakout"),
        "episodes": 2 if quick else 8,
        "head_steps": 512 if quick else 8000,
    }
    point_mass: dict[str, object] = {
        "train": f"{_POINT_MASS}-pixels",
        "train_arg": {"sketch": True, "frames": 1, **_BRIEF},
        "teacher": on_the_state,
        "teacher_env": _POINT_MASS,
        "teacher_arg": _BRIEF,
        "actions": "greedy",
        "episodes": 2 if quick else 16,
        "head_steps": 512 if quick else 16_000,
    }
    tasks: dict[str, tuple[dict[str, object], dict[str, object]]] = {
        "point mass": (point_mass, {}),
        "Breakout": (breakout, {_OWN: breakout["teacher"]}),
    }
    rows = {
        f"{task}, {seen}: {label}": options | {"encoder": encoder, "train_shift": shift}
        for task, (options, own) in tasks.items()
        for seen, shift in _SHIFTS.items()
        for label, encoder in (backbones | own).items()
    }
    state = {"train": _POINT_MASS, "train_arg": _BRIEF, "encoder": on_the_state}
    rows[f"point mass, state: {_OWN}"] = point_mass | state
    if quick:
        rows = {name: rows[name] for name in [*rows][::7]}
    return Study(agents=rows, seeds=1, exhibits=_exhibits)


def _probed(row: Result) -> float | None:
    """The mean score with which the true state is read from the features."""
    variables = (row.findings.explained or {}).get("variables")
    return fmean(each["test"] or 0 for each in variables) if variables else None


def _denoising(row: Result) -> float | None:
    return row.findings.estimate("DF").mean


def _agreement(row: Result) -> float | None:
    """The closest that a head came to the teacher's actions. It is finer than a return."""
    heads = row.findings.candidates
    return max((head.agreement[-1] for head in heads if head.agreement), default=None)


_MEASURES = {"Probes": _probed, "DF": _denoising, "Agreement": _agreement}


def _exhibits(results: Results) -> Exhibits:
    def line(row: Result) -> list[Cell]:
        found, rec = row.findings, row.findings.estimate("R_rec")
        values = found.estimate("V_retrained").mean, found.reference.value
        measures = (measure(row) for measure in _MEASURES.values())
        regrets = with_interval(rec.mean, rec.low, rec.high)
        return [*found.agent.split(": "), *values, regrets, *measures, row.verdict]

    header = ["Setting", "Encoder", *map(Symbol, ("V_retrained", "V*", "R_rec")), *_MEASURES]
    caption = "One seed; the 95% intervals cover the episodes alone."
    return {
        "encoders": Table([*header, "Verdict"], [*map(line, results)], caption),
        "pretraining": _pretraining(results),
        "prediction": _prediction(results),
        "regrets": _figure(results),
    }


def _pretraining(results: Results) -> Table:
    regrets = {row.findings.agent: row.findings.estimate("R_rec") for row in results}
    lines = list[list[Cell]]()
    for name, trained in regrets.items():
        blank = regrets.get(name + _UNTRAINED)
        if blank and blank.interval and trained.interval:
            (a, b), (c, d) = blank.interval, trained.interval
            gain, margin = (a + b - c - d) / 2, math.hypot(b - a, d - c) / 2
            clear = "no" if abs(gain) > margin else "yes"
            lines.append(
                [*name.split(": "), with_interval(gain, gain - margin, gain + margin), clear]
            )
    caption = "The untrained copy's R_rec less the pretrained one's, with a 95% interval."
    return Table(["Setting", "Backbone", "Gain", "Within noise"], lines, caption)


def _prediction(results: Results) -> Table:
    """Within each task, since tasks differ in both, and over the backbones alone."""
    by_task: dict[str, list[Result]] = {}
    for row in results:
        if not row.findings.agent.endswith(_OWN):
            by_task.setdefault(row.findings.agent.split(",")[0], []).append(row)
    lines = list[list[Cell]]()
    for (task, rows), (name, measure) in product(by_task.items(), _MEASURES.items()):
        points = [(measure(row), row.findings.estimate("R_rec").mean) for row in rows]
        known = [(x, y) for x, y in points if x is not None and y is not None]
        found = float(scipy.stats.spearmanr(known).statistic) if len(known) > 3 else None
        lines.append([task, name, len(known), None if found is None else ranked(found, len(known))])
    caption = "Spearman's correlation with R_rec over rows. It is negative if the measure predicts."
    return Table(["Task", "Measure", "Rows", "Correlation"], lines, caption)


def _figure(results: Results) -> "Figure":
    with styled_figure(PAGE_WIDTH, 0.8 + 0.17 * len(results)) as figure:
        axes = figure.subplots()
        for place, row in enumerate(results):
            rec = row.findings.estimate("R_rec")
            colour = palette.MUTED if _UNTRAINED in row.findings.agent else palette.RECOGNITION
            if rec.mean is not None and rec.interval:
                axes.plot(rec.interval, [place] * 2, color=colour, linewidth=0.8)
                axes.plot(rec.mean, place, "o", ms=3, color=colour)
        axes.set(yticks=range(len(results)), yticklabels=[row.findings.agent for row in results])
        axes.set_xlabel("Recognition regret, with its 95% interval")
        axes.invert_yaxis()
    return figure


STUDY = Study.by_preset(_declare)
