"""The encoders and heads that are trained here."""

import itertools
import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from regret._agent import Decision
from regret._agent.layers import Affine, AsImage, AsVector, Standardize, image_shape
from regret._base.errors import InputError
from regret._base.settings import Network
from regret._base.types import Shape
from regret._spaces.actions import Actions

SMALLEST_SIDE = {"mlp": 0, "grid": 7, "small-cnn": 18, "nature": 36}
_CONVOLUTIONS = {  # Channels, kernel and stride.
    "small-cnn": ((16, 4, 2), (32, 4, 2), (32, 3, 1)),
    "nature": ((32, 8, 4), (64, 4, 2), (64, 3, 1)),
}


def build_scaler(network: Network, shape: Shape, categories: range | None) -> nn.Module:
    if categories is not None:
        return AsVector(categories)
    if network.scaler:
        return Standardize(*shape)
    # A prefilter may have changed the channels that the divisor was meant for.
    fits = len(network.divisor) in (1, *shape[-1:])
    return Affine(1 / torch.tensor(network.divisor)) if fits else nn.Identity()


def build_encoder(network: Network, shape: Shape, categories: range | None) -> nn.Sequential:
    """From scaled observations of this shape to `network.width` features."""
    if network.encoder == "mlp":
        inputs = len(categories) if categories else math.prod(shape)
        return _orthogonal(nn.Sequential(AsVector(), *_tanh_layers([inputs, network.width])))
    channels, *sides = image_shape(shape)
    if min(sides) < (smallest := SMALLEST_SIDE[network.encoder]):
        raise InputError(
            f"The {network.encoder} encoder needs pictures of at least {smallest}×{smallest}, but "
            f"the observations have shape {shape}. Try --network encoder={suited_encoder(shape)}."
        )
    if network.encoder == "grid":
        layers = nn.Sequential(
            AsImage(),
            *(nn.Conv2d(channels, 16, 2), nn.ReLU(), nn.MaxPool2d(2)),
            *(nn.Conv2d(16, 32, 2), nn.ReLU()),
            *(nn.Conv2d(32, network.width, 2), nn.ReLU(), nn.Flatten()),
        )
        return layers if max(sides) <= 8 else _projected(layers, shape, network.width)
    layers = nn.Sequential(AsImage())
    for outputs, kernel, stride in _CONVOLUTIONS[network.encoder]:
        layers.extend([nn.Conv2d(channels, outputs, kernel, stride), nn.ReLU(inplace=True)])
        channels = outputs
    return _orthogonal(_projected(layers.append(nn.Flatten()), shape, network.width))


def last_inputs(network: Network, shape: Shape) -> int:
    """About how many inputs the encoder's last layer has, which holds nearly all its weights."""
    if network.encoder == "mlp":
        return math.prod(shape)
    layers = _CONVOLUTIONS.get(network.encoder, ((network.width, 2, 2),))
    strides = math.prod(stride for *_, stride in layers)
    return layers[-1][0] * math.prod(side // strides for side in image_shape(shape)[1:])


def suited_encoder(shape: Shape) -> str:
    """`mlp` for vectors, `grid` for small grids and `small-cnn` for images."""
    side = min(image_shape(shape)[1:])
    return next(name for name in ("small-cnn", "grid", "mlp") if side >= SMALLEST_SIDE[name])


def build_decision(
    width: int, hidden: Sequence[int], actions: Actions, first: nn.Module | None = None
) -> Decision:
    """A head that starts close to a uniform policy, after the layer `first` if there is one."""
    last = nn.Linear([width, *hidden][-1], actions.outputs)
    with torch.no_grad():
        last.weight.mul_(0.1)
        last.bias.zero_()
    layers = nn.Sequential(*([first] if first else []), *_tanh_layers([width, *hidden]), last)
    if (scale := actions.scale) is not None:
        centre, reach = scale
        layers.append(Affine(reach, centre))
    return Decision(layers, log_std=initial_log_std(actions))


def initial_log_std(actions: Actions) -> Tensor | None:
    """None for actions that are not real numbers."""
    return None if actions.scale is None else (actions.scale[1] / 2).log()


class Critic(nn.Module):
    """The value head. It predicts standardised returns, which `scale.inverse` turns back."""

    def __init__(self, width: int, hidden: Sequence[int], first: nn.Module | None = None) -> None:
        super().__init__()
        last = nn.Linear([width, *hidden][-1], 1)
        self.layers = nn.Sequential(
            *([first] if first else []), *_tanh_layers([width, *hidden]), last
        )
        self.scale = Standardize()

    def forward(self, features: Tensor) -> Tensor:
        values: Tensor = self.layers(features)
        return values.squeeze(-1)


def _tanh_layers(sizes: Sequence[int]) -> list[nn.Module]:
    return [part for pair in itertools.pairwise(sizes) for part in (nn.Linear(*pair), nn.Tanh())]


def _projected(layers: nn.Sequential, shape: Shape, width: int) -> nn.Sequential:
    flat = layers(torch.zeros(1, *shape)).shape[1]
    return layers.extend([nn.Linear(flat, width), nn.ReLU()])


def _orthogonal(layers: nn.Sequential) -> nn.Sequential:
    for layer in layers:
        if isinstance(layer, nn.Linear | nn.Conv2d) and layer.bias is not None:
            nn.init.orthogonal_(layer.weight, math.sqrt(2))
            nn.init.zeros_(layer.bias)
    return layers
