"""Every repair, from the smallest and cheapest to the largest."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import torch

from regret._base.seeding import seeded
from regret._repairs.adapter import Adapter, Map, Part
from regret._repairs.colours import fit_colour_matrix, fit_colour_table
from regret._repairs.denoiser import fit_denoiser
from regret._repairs.examples import Examples
from regret._repairs.problem import LARGEST_VECTOR, RepairProblem
from regret._repairs.refit import refit, shifted_layers
from regret._repairs.repaired import Repaired, behind
from regret._repairs.vectors import fit_vector_matrix, fit_vector_network
from regret._repairs.warp import fit_warp, fit_warp_and_colours

Fit = Callable[[Examples], list[Map]]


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
        adapters = []
        with seeded(problem.seed, self.name):
            for part, examples in self._parts(problem).items():
                fit = self.fit_part if part.is_picture == self.of_pictures else fit_vector_matrix
                if maps := fit(examples):
                    adapters.append(Adapter(part, [*maps, examples.quantise()]))
            if not any(each.part.is_picture == self.of_pictures for each in adapters):
                return None
            new = behind(adapters, problem.agent.recognition).to(problem.device)
            agreement = problem.agreement(new)
        return Repaired(
            name=self.name, recognition=new, agreement=agreement, adapters=tuple(adapters)
        )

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
            agreement = problem.agreement(new)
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
