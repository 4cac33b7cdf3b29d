"""New weights for the encoder's first layers. See Lee et al., arXiv 2210.11466."""

from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from regret._agent import Recognition
from regret._base.record import weights_of
from regret._base.types import Indices
from regret._pairs import Side
from regret._repairs.fitting import descend, evenly, least_squares
from regret._repairs.problem import LARGEST_VECTOR, RepairProblem

_RATE = 0.05  # Of a layer's typical weight.
_FEW_INPUTS = 16
_SHRINK = 1e-2  # Without it, a hidden unit that is nearly dead gets huge weights.
_MOST_INPUTS = 1024  # Of a layer that is fitted by least squares.
_MOST_ROWS = 20_000


def shifted_layers(problem: RepairProblem) -> list[str]:
    """The layers with weights whose outputs the shift changes, in the order that they run."""
    old, rows = problem.agent.recognition, problem.fitted[evenly(len(problem.fitted), 16)]
    names = [
        name
        for name, layer in old.named_modules()
        if list(layer.parameters(recurse=False)) and not isinstance(layer, torch.jit.ScriptModule)
    ]
    clean, shown = (
        _calls(problem, old, names, side, rows)
        for side in (problem.pairs.clean, problem.pairs.shown)
    )
    return [name for name in shown if name in clean and not shown[name][1].equal(clean[name][1])]


def refit(problem: RepairProblem, new: Recognition, names: Sequence[str]) -> None:
    """Least squares, one layer at a time, and then imitation. A step that harms is taken back."""
    large = problem.size > LARGEST_VECTOR
    updates, batch, checked = (250, 16, 128) if large else (600, 128, 4096)
    # Least squares can fit a wide layer to its own examples perfectly, so others judge each step.
    solved, rows = np.array_split(np.random.permutation(problem.fitted)[: 2 * checked], 2)
    imitation = _Imitation(problem, new, rows)

    steps = [
        partial(_match_outputs, problem, new, name, solved, _SHRINK if place else 0)
        for place, name in enumerate(names)
    ]
    if imitation.is_differentiable():
        steps.append(partial(imitation.train, names, round(updates * problem.effort), batch))
    least, kept = float(imitation.loss(rows)), weights_of(new)
    for step in steps:
        step()
        if (loss := float(imitation.loss(rows))) < least:
            least, kept = loss, weights_of(new)
        new.load_state_dict(kept)


class _Imitation:
    """KL(teacher ‖ pupil), or the squared error of real actions, plus that of the features.

    Each is divided by its size between unrelated moments. Features are also the memory of a
    recurrent encoder, so they matter beyond this step's action.
    """

    def __init__(self, problem: RepairProblem, pupil: Recognition, rows: Indices) -> None:
        self._problem, self._pupil = problem, pupil
        taught = problem.taught(rows)
        self._chance = self._errors(taught.roll(1, 0), taught).clamp(min=1e-8)

    def loss(self, rows: Indices) -> Tensor:
        features = self._problem.features(self._pupil, self._problem.pairs.shown, rows)
        return (self._errors(features, self._problem.taught(rows)) / self._chance).sum()

    def is_differentiable(self) -> bool:
        """It is not where the agent samples its features, or leaves torch on the way."""
        try:
            with torch.enable_grad():
                self._pupil.requires_grad_()
                return self.loss(self._problem.fitted[:2]).requires_grad
        except RuntimeError:
            return False
        finally:
            self._pupil.freeze()

    def train(self, names: Sequence[str], updates: int, batch: int) -> None:
        rates: dict[Tensor, float] = {}
        for name in names:
            weights = list(self._pupil.get_submodule(name).parameters(recurse=False))
            typical = float(nn.utils.parameters_to_vector(weights).square().mean().sqrt())
            # Adam moves every weight alike, so an output with many inputs moves further.
            inputs = max(weight[:1].numel() for weight in weights)
            rates |= dict.fromkeys(weights, _RATE * typical * min(_FEW_INPUTS / inputs, 1) ** 0.5)
        # cuDNN has no gradient for a recurrent layer in evaluation mode.
        with torch.backends.cudnn.flags(enabled=not self._pupil.recurrent):
            descend(
                rates,
                lambda: self.loss(np.random.choice(self._problem.fitted, batch)),
                updates,
            )

    def _errors(self, features: Tensor, taught: Tensor) -> Tensor:
        ours, theirs = self._problem.outputs(features), self._problem.outputs(taught)
        choices = self._problem.actions.choices
        acting = theirs.exp() * (theirs - ours) if choices else (theirs - ours).square()
        return torch.stack([acting.mean(), (features - taught).square().mean()])


def _match_outputs(
    problem: RepairProblem, new: Recognition, name: str, rows: Indices, shrink: float
) -> None:
    """Make a plain linear layer or convolution give what it gave on the clean observations."""
    layer = new.get_submodule(name)
    if type(layer) is not nn.Linear and type(layer) is not nn.Conv2d:
        return
    if layer.weight[0].numel() > _MOST_INPUTS:
        return
    inputs, _ = _calls(problem, new, [name], problem.pairs.shown, rows)[name]
    _, targets = _calls(problem, problem.agent.recognition, [name], problem.pairs.clean, rows)[name]
    if isinstance(layer, nn.Conv2d):
        if layer.groups > 1 or isinstance(layer.padding, str):
            return
        shape = layer.kernel_size, layer.dilation, layer.padding, layer.stride
        inputs, targets = functional.unfold(inputs, *shape).mT, targets.flatten(2).mT
    inputs, targets = inputs.flatten(0, -2), targets.flatten(0, -2)
    some = torch.randperm(len(inputs))[:_MOST_ROWS]
    weight, bias = least_squares(
        inputs[some],
        targets[some],
        layer.weight.flatten(1),
        intercept=layer.bias is not None,
        shrink=shrink,
    )
    layer.weight.copy_(weight.reshape(layer.weight.shape))
    if layer.bias is not None:
        layer.bias.copy_(bias)


def _calls(
    problem: RepairProblem, encoder: Recognition, names: Sequence[str], side: Side, rows: Indices
) -> dict[str, tuple[Tensor, Tensor]]:
    """The first input and output of each of these layers, in the order that they ran."""
    calls: dict[str, tuple[Tensor, Tensor]] = {}
    named = {encoder.get_submodule(name): name for name in names}

    def note(layer: nn.Module, inputs: tuple[object, ...], output: object) -> None:
        first = output[0] if isinstance(output, tuple) else output
        if inputs and isinstance(inputs[0], Tensor) and isinstance(first, Tensor):
            calls.setdefault(named[layer], (inputs[0].clone(), first.clone()))

    with ExitStack() as hooks:
        for layer in named:
            hooks.enter_context(layer.register_forward_hook(note))
        problem.features(encoder, side, rows)
    return calls
