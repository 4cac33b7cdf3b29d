"""SAC's encoders, actor and critics, as in Luo et al. (2025)."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from regret._agent.layers import Standardize
from regret._base.settings import SAC
from regret._spaces.actions import Actions
from regret.objectives import Objective
from regret.objectives._normalisation import normalisation

_LEAST_SIDE = 15  # Four convolutions leave one pixel of this.
LOG_STD = (-10.0, 2.0)


def is_picture(shape: tuple[int, ...]) -> bool:
    """Whether observations are [H, W, C], [K, H, W] or [K, H, W, C], and big enough to convolve."""
    return len(shape) in (3, 4) and min(_sides(shape)) >= _LEAST_SIDE


def stacked_frames(shape: tuple[int, ...]) -> int:
    """K for a stack of pictures, else 0."""
    return shape[0] if is_picture(shape) and (len(shape) == 4 or not _has_colour(shape)) else 0


def convolved_width(shape: tuple[int, ...], settings: SAC) -> int:
    """The numbers that the convolutions make of one picture."""
    trimmed = 2 * (settings.convolutions - 1)
    return settings.channels * math.prod((side - 1) // 2 - trimmed for side in _sides(shape))


def _has_colour(shape: tuple[int, ...]) -> bool:
    """Not `channel_axis`, which reads [K, C, H, W] and deep grids otherwise than stored weights."""
    return len(shape) == 4 or shape[-1] < shape[0]


def _sides(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[-3:-1] if _has_colour(shape) else shape[-2:]


class _Convolutions(nn.Module):
    """Pictures with values from 0 to 255 in, a flat map of features out."""

    def __init__(self, shape: tuple[int, ...], settings: SAC) -> None:
        super().__init__()
        self.sides = _sides(shape)
        places = torch.arange(math.prod(shape)).view(max(stacked_frames(shape), 1), *self.sides, -1)
        # No buffer, since stored heads know their encoder by a digest of those.
        self._order = places.movedim(0, 2).flatten()
        self.layers = nn.Sequential()
        channels = math.prod(shape) // math.prod(self.sides)
        for depth in range(settings.convolutions):
            layer = _convolution(channels, settings.channels, stride=1 if depth else 2)
            self.layers.extend([layer, nn.ReLU(inplace=True)])
            channels = settings.channels

    def forward(self, pictures: Tensor) -> Tensor:
        # Channels stay last in memory throughout, which is the faster layout on a CPU.
        flat = pictures.reshape(len(pictures), len(self._order))
        # A look-up puts the frames there in a fifth of the time that a transpose takes.
        pixels = flat.index_select(1, self._order.to(flat.device))
        planes = pixels.unflatten(1, (*self.sides, -1)).permute(0, 3, 1, 2)
        maps: Tensor = self.layers(planes / 255)
        return maps.permute(0, 2, 3, 1).flatten(1)


class Encoder(nn.Module):
    """A trunk, which the actor and the critic share, then a linear layer and a normalisation."""

    def __init__(self, trunk: nn.Module, projection: nn.Module, width: int) -> None:
        super().__init__()
        self.trunk, self.projection, self.width = trunk, projection, width

    @property
    def convolutional(self) -> bool:
        return isinstance(self.trunk, _Convolutions)

    def forward(self, observations: Tensor) -> Tensor:
        features: Tensor = self.projection(self.trunk(observations))
        return features


def new_encoder(
    shape: tuple[int, ...], settings: SAC, objective: Objective, action_repeat: int
) -> Encoder:
    """The pixel encoder for pictures, and the state encoder for anything else."""
    trunk: nn.Module
    if pixels := is_picture(shape):
        trunk = _Convolutions(shape, settings)
        hidden = convolved_width(shape, settings)
    else:
        hidden = settings.encoder_hidden
        trunk = nn.Sequential(
            nn.Flatten(),
            _linear(math.prod(shape), hidden),
            nn.LeakyReLU(inplace=True),
            _linear(hidden, hidden),
            nn.LeakyReLU(inplace=True),
        )
    width = max(1, round(settings.features * objective.width_factor))
    last = normalisation(objective, width, action_repeat, pixels=pixels)
    return Encoder(trunk, nn.Sequential(_linear(hidden, width), last), width)


class Actor(nn.Module):
    """A tanh-squashed Gaussian. Called as a head, it gives the greedy action within the bounds."""

    centre: Tensor
    reach: Tensor

    def __init__(
        self, features: int, hidden: int, actions: Actions, *, scaled: bool = False
    ) -> None:
        super().__init__()
        assert actions.scale is not None
        centre, reach = actions.scale
        self.scaler = Standardize(features) if scaled else nn.Identity()
        self.features, self.hidden, self.actions = features, hidden, actions.outputs
        self.register_buffer("centre", centre)
        self.register_buffer("reach", reach)
        self.layers = nn.Sequential(
            _linear(features, hidden),
            nn.ReLU(inplace=True),
            _linear(hidden, hidden),
            nn.ReLU(inplace=True),
            _linear(hidden, 2 * self.actions),
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.within_bounds(self.layers(self.scaler(features))[:, : self.actions].tanh())

    def sample(self, features: Tensor, noise: Tensor) -> Tensor:
        """An action within the bounds for standard normal noise [B, A]."""
        return self.within_bounds(self.draw(self.scaler(features), noise)[0])

    def draw(self, features: Tensor, noise: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """A reparameterised action [B, A] from −1 to 1, and its log-probability [B].

        These features have been through the scaler already, since the critics take them too.
        """
        mean, spread = self.layers(features).chunk(2, -1)
        low, high = LOG_STD
        log_std = spread.tanh() * ((high - low) / 2) + (high + low) / 2
        noise = torch.randn_like(mean) if noise is None else noise
        raw = torch.addcmul(mean, log_std.exp(), noise)
        # −ln π = ½ noise² + ln σ + ½ ln 2π + ln(1 − tanh²u). The last term is written as
        # ln 4 + 2u − 2 softplus(2u), which stays finite as tanh saturates.
        surprise = log_std.addcmul(noise, noise, value=0.5).add(raw, alpha=2)
        surprise = surprise.sub(F.softplus(raw, beta=2), alpha=4).sum(-1)
        return raw.tanh(), -self.actions * math.log(4 * math.sqrt(2 * math.pi)) - surprise

    def within_bounds(self, actions: Tensor) -> Tensor:
        return self.centre + self.reach * actions


class TwinQ(nn.Module):
    """Two independent Q heads, which run as one batch of matrix products."""

    def __init__(self, features: int, actions: int, hidden: int) -> None:
        super().__init__()
        sizes = list(pairwise((features + actions, hidden, hidden, 1)))
        self.weights = nn.ParameterList(
            torch.stack([nn.init.orthogonal_(torch.empty(size)) for _ in range(2)])
            for size in sizes
        )
        self.biases = nn.ParameterList(torch.zeros(2, 1, outputs) for _, outputs in sizes)
        self._layers = list(zip(self.weights, self.biases, strict=True))  # Faster to walk.

    def forward(self, features: Tensor, actions: Tensor) -> Tensor:
        """Q_1 and Q_2, [2, B]."""
        values = torch.cat([features, actions], -1).expand(2, -1, -1)
        for depth, (weight, bias) in enumerate(self._layers):
            values = torch.baddbmm(bias, values.relu_() if depth else values, weight)
        return values.squeeze(-1)


def _linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs)
    nn.init.orthogonal_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


@torch.no_grad()
def _convolution(inputs: int, outputs: int, stride: int) -> nn.Conv2d:
    """Orthogonal at the centre tap and zero elsewhere."""
    layer = nn.Conv2d(inputs, outputs, 3, stride)
    assert layer.bias is not None
    layer.bias.zero_()
    centre = nn.init.orthogonal_(torch.empty(outputs, inputs), gain=math.sqrt(2))
    layer.weight.zero_()[:, :, 1, 1] = centre
    return layer
