"""An encoder's layers in the order in which they run, and their outputs at a size fit to probe."""

import math
import re
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from regret._agent import Recognition, as_batch
from regret._agent.layers import AsImage
from regret._explain.moments import Moments

_NUMBERS_A_BATCH = 2**22
_POOLED = 2048
_CONTINUING = tuple(
    f"torch.nn.modules.{family}"
    for family in ("activation", "batchnorm", "instancenorm", "normalization", "pooling")
)
"""Such a module counts as the end of the layer before it."""


@dataclass(frozen=True)
class Layer:
    name: str
    module: str | None = None
    """The path of the module whose output this is, unless it is the input or the features."""
    run: int = 0
    """Which of that module's calls within one forward pass."""
    channels_first: bool = False


INPUT, FEATURES = Layer("input"), Layer("features")


def layers_of(recognition: Recognition, moments: Moments, most: int) -> list[Layer]:
    """From the input to the features. Of more than `most`, some are taken at even distances."""
    found, runs = list[tuple[Layer, Tensor]](), Counter[str]()

    def note(path: str, module: nn.Module, output: Tensor) -> None:
        run, runs[path] = runs[path], runs[path] + 1
        if _same_numbers(output, found[-1][1]):
            return
        layer = Layer(_name(recognition, path), path, run, isinstance(module, nn.Conv2d))
        if type(module).__module__ in _CONTINUING and len(found) > 1:
            layer = replace(found.pop()[0], module=path, run=run)
        found.append((layer, output.clone()))

    seen = as_batch(moments.observations[:3], moments.device)
    found.append((INPUT, seen.clone()))
    features = _forward(recognition, seen, moments.memory[:3], note)
    if len(found) == 1 or not _same_numbers(features, found[-1][1]):
        found.append((FEATURES, features))
    layers = _distinctly_named([layer for layer, _ in found])
    chosen = np.linspace(0, len(layers) - 1, min(most, len(layers))).round().astype(int)
    return [layers[index] for index in chosen]


def activations(
    recognition: Recognition, layers: list[Layer], moments: Moments, width: int
) -> tuple[list[Tensor], Tensor]:
    """Each layer's output as [N, at most `width`], and the features whole. NaN counts as 0."""
    parts, features = {layer: list[Tensor]() for layer in layers}, list[Tensor]()
    wanted, runs = {(layer.module, layer.run): layer for layer in layers[1:-1]}, Counter[str]()

    def note(path: str, _: nn.Module, output: Tensor) -> None:
        if layer := wanted.get((path, runs[path])):
            parts[layer].append(folded(_pooled(output, layer.channels_first), width))
        runs[path] += 1

    size = min(max(_NUMBERS_A_BATCH // moments.observations[0].size, 1), 512)
    for start in range(0, len(moments), size):
        runs.clear()
        seen = as_batch(moments.observations[start : start + size], moments.device)
        is_index = moments.observations.ndim == 1 and moments.observations.dtype.kind in "iu"
        shown = functional.one_hot(seen.long() % width, width) if is_index else seen
        parts[layers[0]].append(folded(_pooled(shown), width))
        features.append(_forward(recognition, seen, moments.memory[start : start + size], note))
        parts[layers[-1]].append(folded(features[-1], width))
    outputs = [torch.cat(parts.pop(layer)).nan_to_num_(0, 0, 0) for layer in layers]
    return outputs, torch.cat(features).nan_to_num_(0, 0, 0)


def folded(rows: Tensor, width: int) -> Tensor:
    """A count sketch: entries are added up in `width` random groups, with random signs.

    It keeps distances on average, and all that lies in a subspace of far fewer dimensions.
    """
    if (size := rows.shape[1]) <= width:
        return rows.clone()  # The next layer may work in place.
    rng = torch.Generator().manual_seed(0)
    groups = torch.randperm(size, generator=rng) % width
    signs = torch.randint(2, (size,), generator=rng) * 2.0 - 1
    return rows.new_zeros(len(rows), width).index_add_(1, groups, rows * signs)


def _pooled(output: Tensor, channels_first: bool = False) -> Tensor:
    """[B, ...] to [B, X]. A large picture is averaged over a coarser grid."""
    output = output.float()
    if output.ndim > 2 and output[0].numel() > _POOLED:
        picture = output if channels_first else AsImage()(output)
        side = max(math.isqrt(_POOLED // picture.shape[1]), 7)
        grid = min(side, picture.shape[2]), min(side, picture.shape[3])
        output = functional.adaptive_avg_pool2d(picture, grid)
    return output.reshape(len(output), -1).cpu()


@torch.no_grad()
def _forward(
    recognition: Recognition,
    seen: Tensor,
    memory: Tensor,
    note: Callable[[str, nn.Module, Tensor], None],
) -> Tensor:
    """One step of ρ, which shows `note` the output of each innermost module."""

    def hook(path: str, module: nn.Module, _: object, output: object) -> None:
        output = output[0] if isinstance(output, tuple) else output
        if isinstance(module, nn.RNNBase) and isinstance(output, Tensor) and output.ndim == 3:
            output = output.select(int(module.batch_first), -1)
        if isinstance(output, Tensor) and output.shape[:1] == seen.shape[:1]:
            note(path, module, output)

    with ExitStack() as hooks:
        for path, module in recognition.named_modules():
            innermost = all(name == "parametrizations" for name, _ in module.named_children())
            if innermost and not isinstance(module, torch.jit.ScriptModule):
                hooks.enter_context(module.register_forward_hook(partial(hook, path)))
        return recognition.step(seen, memory.to(seen.device))[0].cpu()


def _same_numbers(first: Tensor, second: Tensor) -> bool:
    """Whether one is only the other rearranged."""
    ours, theirs = (each.float().flatten().sort().values.cpu() for each in (first, second))
    return torch.equal(ours, theirs)


def _name(recognition: Recognition, path: str) -> str:
    """What its owner calls a module; where that is a number or our own word, its kind."""
    own = path.rpartition(".")[2]
    if not (own.isdigit() or own in ("core", "embedding")):  # Those two are `Recurrent`'s.
        return re.sub(r"^((encoder|embedding|model)\.)+", "", path)
    kind = type(recognition.get_submodule(path))
    if kind.__module__.startswith("torch."):
        return re.sub(r"\dd$|cell$", "", kind.__name__.lower())
    return kind.__name__.strip("_")


def _distinctly_named(layers: list[Layer]) -> list[Layer]:
    """Namesakes are numbered from 1."""
    total, so_far, named = Counter(layer.name for layer in layers), Counter[str](), []
    for layer in layers:
        so_far[layer.name] += 1
        number = so_far[layer.name] if total[layer.name] > 1 else ""
        named.append(replace(layer, name=f"{layer.name}{number}"))
    return named
