"""Small modules for what training libraries do around their networks."""

from collections.abc import Callable, Mapping

import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._agent import Decision
from regret._agent.recurrent import Recurrent
from regret._base.types import Array
from regret._spaces.layout import Layout


class FixedScaler(nn.Module):
    """(x − mean) / std, clipped, with statistics that never move."""

    mean: Tensor
    std: Tensor

    def __init__(self, mean: Tensor | Array, std: Tensor | Array, clip: float) -> None:
        super().__init__()
        self.register_buffer("mean", torch.as_tensor(mean).float().clone())
        self.register_buffer("std", torch.as_tensor(std).float().clone())
        self.clip = float(clip)

    def forward(self, observations: Tensor) -> Tensor:
        return ((observations - self.mean) / self.std).clamp(-self.clip, self.clip)


class ChannelsFirst(nn.Module):
    """Images in a given shape [C, H, W], from either channel order."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.shape = shape

    def forward(self, images: Tensor) -> Tensor:
        return images if images.shape[1:] == self.shape else images.permute(0, 3, 1, 2)


class UnitPixels(nn.Module):
    """From 0–255 to 0–1."""

    def forward(self, images: Tensor) -> Tensor:
        return images / 255


class OneHot(nn.Module):
    def __init__(self, count: int) -> None:
        super().__init__()
        self.count = count

    def forward(self, states: Tensor) -> Tensor:
        return nn.functional.one_hot(states.long().flatten(), self.count).float()


class PerEntry(nn.Module):
    """Passes some entries of a packed observation through modules that keep their size."""

    def __init__(self, layout: Layout, steps: Mapping[str, nn.Module]) -> None:
        super().__init__()
        self.sizes = [entry.stop - entry.start for entry in layout.entries]
        self.steps = nn.ModuleList(steps.get(entry.name, nn.Identity()) for entry in layout.entries)

    def forward(self, packed: Tensor) -> Tensor:
        parts = zip(self.steps, packed.split(self.sizes, -1), strict=True)
        return torch.cat([step(part) for step, part in parts], -1)


class Log(nn.Module):
    """From probabilities to logits."""

    def forward(self, probabilities: Tensor) -> Tensor:
        return log(torch.as_tensor(probabilities))


def log(probabilities: Tensor) -> Tensor:
    return probabilities.clamp(min=torch.finfo(torch.float32).tiny).log()


def are_probabilities(output: Tensor) -> bool:
    return bool((output >= 0).all() and ((output.sum(-1) - 1).abs() < 1e-5).all())


class InPieces(nn.Module):
    """Runs a module on a few rows at a time, to bound its memory."""

    def __init__(self, inner: nn.Module, rows: int = 16) -> None:
        super().__init__()
        self.inner, self.rows = inner, rows

    def forward(self, inputs: Tensor) -> Tensor:
        return torch.cat([self.inner(piece) for piece in inputs.split(self.rows)])


class Remembering(nn.Module):
    """A recurrent encoder, and memoryless layers after it."""

    def __init__(self, memory: Recurrent, after: nn.Module) -> None:
        super().__init__()
        self.memory, self.after = memory, after

    def initial_state(self, batch_size: int) -> Tensor:
        return self.memory.initial_state(batch_size)

    def forward(self, observations: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        features, state = self.memory(observations, state)
        return self.after(features), state


class Stretched(nn.Module):
    """From −1 and 1 to the bounds of a `Box`."""

    bounds: Tensor

    def __init__(self, space: spaces.Box) -> None:
        super().__init__()
        self.register_buffer("bounds", _bounds_of(space))

    def forward(self, action: Tensor) -> Tensor:
        return _stretched(action, self.bounds)


class Gaussian(nn.Module):
    """A `Box` head whose spread depends on the features.

    Args:
        body: Returns the mean and the log standard deviation side by side, [B, 2A].
        bounds: The lowest and highest action, to squash into with tanh.
    """

    bounds: Tensor | None

    def __init__(self, body: nn.Module, bounds: Tensor | None = None) -> None:
        super().__init__()
        self.body = body
        self.register_buffer("bounds", bounds)

    def forward(self, features: Tensor) -> Tensor:
        return self._squashed(self.body(features).chunk(2, -1)[0])

    def sample(self, features: Tensor, noise: Tensor) -> Tensor:
        mean, log_std = self.body(features).chunk(2, -1)
        return self._squashed(mean + log_std.exp() * noise)

    def _squashed(self, action: Tensor) -> Tensor:
        return action if self.bounds is None else _stretched(action.tanh(), self.bounds)


def gaussian(squash_into: spaces.Box | None = None) -> Callable[[nn.Module], Decision]:
    """Makes the decision policy for a `Gaussian` body, squashed if given a `Box`."""
    if squash_into is None:
        return lambda body: Decision(Gaussian(body))
    return lambda body: Decision(Gaussian(body, _bounds_of(squash_into)))


def _bounds_of(space: spaces.Box) -> Tensor:
    return torch.stack([torch.tensor(end).float().flatten() for end in (space.low, space.high)])


def _stretched(action: Tensor, bounds: Tensor) -> Tensor:
    return bounds[0] + (action + 1) * (bounds[1] - bounds[0]) / 2
