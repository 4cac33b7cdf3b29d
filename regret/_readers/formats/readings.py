"""Ways to get one tensor, [B, N], out of a call of a user's network."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, distributions, nn

from regret._base.seeding import seeded
from regret._base.types import Array
from regret._readers import nests
from regret._readers.draws import Choices, Noise
from regret._readers.formats.calls import Call
from regret._readers.layers import log

Run = Callable[[], list[Any]]
"""Calls the network, and gives the leaves of its output."""


@dataclass(frozen=True)
class Reading:
    """A `Forward`. It can be pickled, since a half that hooks cut carries it along."""

    call: Call
    read: Callable[[nn.Module, Run, int], Tensor]
    """Also takes the batch size."""
    after: Sequence[Callable[[Tensor], Tensor]] = ()

    def then(self, function: Callable[[Tensor], Tensor]) -> "Reading":
        return replace(self, after=(*self.after, function))

    def output(self, model: nn.Module, *inputs: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Also the next memory, if there is one."""
        memory: list[Tensor] = []

        def run() -> list[Any]:
            output, after = self.call(model, *inputs)
            memory.extend([] if after is None else [after])
            return nests.leaves(output)

        value = self.read(model, run, len(inputs[0]))
        for function in self.after:
            value = function(value)
        return value, memory

    def __call__(self, model: nn.Module, *inputs: Tensor) -> object:
        value, memory = self.output(model, *inputs)
        return (value, *memory) if memory else value


def as_rows(rows: int, leaf: Any) -> Tensor:
    value = leaf if isinstance(leaf, Tensor) else torch.as_tensor(leaf)
    return value if value.ndim == 2 and len(value) == rows else value.reshape(rows, -1)


def at(call: Call, *places: int, convert: Callable[..., Tensor] = as_rows) -> Reading:
    """Some of the outputs. `convert` takes the batch size and then those."""
    return Reading(call, partial(_at, places, convert))


def _at(
    places: Sequence[int], convert: Callable[..., Tensor], _: nn.Module, run: Run, rows: int
) -> Tensor:
    leaves = run()
    return convert(rows, *(leaves[place] for place in places))


def of_layer(call: Call, name: str) -> Reading:
    """What a layer gives on the way, with whatever preprocessing the method does."""
    return Reading(call, partial(_of_layer, name))


def _of_layer(name: str, model: nn.Module, run: Run, rows: int) -> Tensor:
    outputs: list[object] = []
    with model.get_submodule(name).register_forward_hook(lambda *call: outputs.append(call[-1])):
        run()
    return as_rows(rows, nests.leaves(outputs[-1])[0])


def chosen(call: Call, place: int) -> Reading:
    """The scores from which the code chose the action that it returns."""
    return Reading(call, partial(_chosen, place))


def _chosen(place: int, _: nn.Module, run: Run, rows: int) -> Tensor:
    with (choices := Choices()):
        action = action_of(rows, run()[place])
    scores = choices.scores(action, rows)
    assert scores is not None
    return scores


def scores_behind(
    model: nn.Module, inputs: Sequence[Tensor], action: Reading
) -> tuple[Tensor | None, bool]:
    """The same if there are any, and whether the action was drawn from them or is their best."""
    with seeded(0, "proof"), Noise(), Choices() as choices:
        taken = action.output(model, *(each.clone() for each in inputs))[0]
    return choices.scores(taken, len(taken)), bool(choices.sampled) or choices.switches is not None


def expected(call: Call, place: int, support: str, from_logits: bool) -> Reading:
    """Each action's value, from its distribution over the atoms of a support, as in C51."""
    return Reading(call, partial(_expected, place, support, from_logits))


def _expected(
    place: int, support: str, from_logits: bool, model: nn.Module, run: Run, rows: int
) -> Tensor:
    atoms: Tensor = getattr(model, support)
    mass: Tensor = run()[place].reshape(rows, -1, atoms.numel())
    return ((mass.softmax(-1) if from_logits else mass) * atoms.flatten()).sum(-1)


def action_of(rows: int, leaf: Any) -> Tensor:
    return as_rows(rows, leaf.sample() if hasattr(leaf, "sample") else leaf)


def side_by_side(rows: int, *leaves: Any) -> Tensor:
    parts = [as_rows(rows, leaf) for leaf in leaves]
    return parts[0] if len(parts) == 1 else torch.cat(parts, -1)


def inside(distribution: Any) -> Any:
    """`Independent` only sums log-probabilities."""
    independent = type(distribution) is distributions.Independent
    return inside(distribution.base_dist) if independent else distribution


def logits_of(rows: int, *parts: Any) -> Tensor:
    return side_by_side(rows, *(inside(part).logits for part in parts))


def mean_and_spread(rows: int, normal: Any) -> Tensor:
    return with_spread(rows, inside(normal).loc, inside(normal).scale, logged=False)


def with_spread(rows: int, mean: Tensor, spread: Tensor, *, logged: bool) -> Tensor:
    return side_by_side(rows, mean, (spread if logged else spread.log()).expand_as(mean))


def beta_draw(bounds: tuple[Array, Array] | None, rows: int, alpha: Tensor, beta: Tensor) -> Tensor:
    """Stretched to the actions' bounds."""
    drawn = distributions.Beta(as_rows(rows, alpha), as_rows(rows, beta)).rsample()
    low, high = (drawn.new_tensor(end) for end in bounds or (0, 1))
    stretched: Tensor = low + drawn * (high - low)
    return stretched


def log_odds(probabilities: Tensor) -> Tensor:
    return log(probabilities) - log(1 - probabilities)


def two_logits(log_odds: Tensor) -> Tensor:
    """From those of action 1."""
    return torch.cat([torch.zeros_like(log_odds), log_odds], -1)
