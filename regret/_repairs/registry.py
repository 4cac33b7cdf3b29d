"""Every repair, from the smallest and cheapest to the largest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from regret._base.seeding import seeded
from regret._repairs.adapter import Adapter, Map, Part
from regret._repairs.colours import fit_colour_matrix, fit_colour_table, fit_palette
from regret._repairs.denoiser import fit_denoiser
from regret._repairs.examples import Examples
from regret._repairs.problem import LARGEST_VECTOR, RepairProblem
from regret._repairs.refit import refit, shifted_layers
from regret._repairs.repaired import Repaired, behind
from regret._repairs.vectors import fit_vector_matrix, fit_vector_network
from regret._repairs.warp import fit_warp, fit_warp_and_colours

Fit = Callable[[Examples], list[Map]]

_FOR_CHOICE, _LEAST_GAIN = 96, 0.02


class Repair(Protocol):
    @property
    def name(self) -> str:
        """Stored in results, and seeds the fit, so it never changes."""

    @property
    def title(self) -> str:
        """What it is, for a sentence such as "The return was won back by ..."."""

    def applies(self, problem: RepairProblem) -> bool: ...

    def fit(self, problem: RepairProblem) -> Repaired | None:
        """None where it finds nothing of its kind to undo."""


@dataclass(frozen=True)
class _Adapting:
    name: str
    title: str
    fit_part: Fit
    of_pictures: bool

    def applies(self, problem: RepairProblem) -> bool:
        return any(part.is_picture == self.of_pictures for part in self._parts(problem))

    @torch.no_grad()
    def fit(self, problem: RepairProblem) -> Repaired | None:
        with seeded(problem.seed, self.name):
            parts = self._parts(problem)
            maps = {part: self._maps(part, examples) for part, examples in parts.items()}
            if not any(maps[part] for part in parts if part.is_picture == self.of_pictures):
                return None
            adapters = _finished(
                problem, parts, {part: each for part, each in maps.items() if each}
            )
            new = behind(adapters, problem.agent.recognition).to(problem.device)
            agreement = problem.agreement(new, problem.scored)
        return Repaired(name=self.name, recognition=new, agreement=agreement, adapters=adapters)

    def _maps(self, part: Part, examples: Examples) -> list[Map]:
        """Vectors beside a picture get an affine map."""
        fit = self.fit_part if part.is_picture == self.of_pictures else fit_vector_matrix
        return fit(examples)

    def _parts(self, problem: RepairProblem) -> dict[Part, Examples]:
        """A small observation is one vector, so that any entry can tell of any other."""
        if not self.of_pictures and problem.changed and problem.size <= LARGEST_VECTOR:
            whole = Part(0, (problem.size,))
            return {whole: problem.examples(whole)}
        return {
            part: examples
            for part, examples in problem.changed.items()
            if (self.of_pictures if part.is_picture else part.shape[0] <= LARGEST_VECTOR)
        }


def _finished(
    problem: RepairProblem, parts: dict[Part, Examples], maps: dict[Part, list[Map]]
) -> tuple[Adapter, ...]:
    """Each adapter ends in the clean range, or in the clean palette where that helps the agent."""
    plain = tuple(Adapter(part, [*maps[part], parts[part].quantise()]) for part in maps)
    palettes = {part: fit_palette(parts[part]) for part in maps if part.is_picture}
    if not any(palettes.values()):
        return plain
    snapped = tuple(
        Adapter(each.part, [*maps[each.part], *last]) if (last := palettes.get(each.part)) else each
        for each in plain
    )
    rows = np.random.permutation(problem.fitted)[:_FOR_CHOICE]
    without, with_palette = (
        problem.agreement(behind(each, problem.agent.recognition).to(problem.device), rows)
        for each in (plain, snapped)
    )
    return snapped if with_palette > without + _LEAST_GAIN else plain


@dataclass(frozen=True)
class _Refitting:
    name: str
    title: str
    fewest: int
    """With fewer layers than this, an earlier repair has refitted them all."""
    most: int | None

    @torch.no_grad()
    def applies(self, problem: RepairProblem) -> bool:
        with seeded(problem.seed, self.name):
            return problem.has_data and len(shifted_layers(problem)) >= self.fewest

    @torch.no_grad()
    def fit(self, problem: RepairProblem) -> Repaired | None:
        with seeded(problem.seed, self.name):
            layers = tuple(shifted_layers(problem)[: self.most])
            new = behind([], problem.agent.recognition)
            refit(problem, new, layers)
            agreement = problem.agreement(new, problem.scored)
        return Repaired(name=self.name, recognition=new, agreement=agreement, layers=layers)


REPAIRS: dict[str, Repair] = {
    repair.name: repair
    for repair in (
        _Adapting("colour-matrix", "an affine map of colours", fit_colour_matrix, True),
        _Adapting("warp", "a warp of the picture", fit_warp, True),
        _Adapting("colour-table", "a table of colours", fit_colour_table, True),
        _Adapting("warp-and-colours", "a warp and a table of colours", fit_warp_and_colours, True),
        _Adapting("affine-adapter", "an affine map of the observation", fit_vector_matrix, False),
        _Adapting("input-adapter", "a small network on the observation", fit_vector_network, False),
        _Adapting("denoiser", "a small convolutional denoiser", fit_denoiser, True),
        _Refitting("first-layer", "new weights in the encoder's first layer", 1, 1),
        _Refitting("two-layers", "new weights in the encoder's first two layers", 2, 2),
        _Refitting("all-layers", "new weights in all the encoder's layers", 3, None),
    )
}
