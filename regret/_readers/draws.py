"""The random draws in a network's own code: fixing them, and seeing what they choose from."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from regret._base.types import Json
from regret._readers.layers import log


class Noise(TorchFunctionMode):
    """Makes draws a function of standard normal noise.

    Args:
        noise: A number stands for every draw, and 0 gives the mean. A tensor stands for the first
            draw of its size, and the others stay random.
    """

    def __init__(self, noise: Tensor | float = 0.0) -> None:
        super().__init__()
        self.noise: Tensor | float | None = noise

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Json | None = None,
    ) -> object:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        if name == "_sample_dirichlet":
            return self._dirichlet(func, args[0])
        result = func(*args, **kwargs)
        if name == "multinomial" and isinstance(self.noise, float) and result.shape[-1] == 1:
            return _first(args, kwargs).argmax(-1, keepdim=True)
        if name == "bernoulli" and isinstance(self.noise, float):
            return (_first(args, kwargs) > 0.5).to(result.dtype)
        if name not in _FROM_NOISE or (noise := self._taken(result)) is None:
            return result
        in_place = name.endswith("_")
        drawn = _FROM_NOISE[name](noise, *args[in_place:], **kwargs)
        return result.copy_(drawn) if in_place else drawn

    def _taken(self, like: Tensor) -> Tensor | None:
        noise = self.noise
        if isinstance(noise, float):
            return torch.full_like(like, noise)
        if noise is None or noise.numel() != like.numel():
            return None
        self.noise = None
        return noise.reshape(like.shape).to(like)

    def _dirichlet(self, draw: Callable[[Tensor], Tensor], concentration: Tensor) -> Tensor:
        """torch draws a Beta as a Dirichlet of two."""
        if isinstance(self.noise, float) and not self.noise:
            return concentration / concentration.sum(-1, keepdim=True)
        if concentration.shape[-1] != 2 or (noise := self._taken(concentration[..., 0])) is None:
            return draw(concentration)
        from scipy.special import betaincinv  # Slow to import, and seldom needed.

        alpha, beta = (each.double().numpy(force=True) for each in concentration.unbind(-1))
        quantile = torch.special.ndtr(noise.double()).numpy(force=True)
        drawn = torch.as_tensor(betaincinv(alpha, beta, quantile)).to(concentration)
        limits = torch.finfo(drawn.dtype)
        drawn = drawn.clamp(limits.tiny, 1 - limits.eps)  # A Beta never gives its ends.
        return torch.stack([drawn, 1 - drawn], -1)


def _gaussian(noise: Tensor, mean: Any = 0.0, std: Any = 1.0, *_: object, **__: object) -> Any:
    return mean + std * noise


def _uniform(noise: Tensor, low: float = 0.0, high: float = 1.0, **_: object) -> Any:
    return low + (high - low) * torch.special.ndtr(noise)


def _standard(noise: Tensor, *_: object, **__: object) -> Tensor:
    return noise


def _unit(noise: Tensor, *_: object, **__: object) -> Any:
    return _uniform(noise)


_FROM_NOISE: dict[str, Callable[..., Tensor]] = {
    "normal": _gaussian,
    "normal_": _gaussian,
    "randn": _standard,
    "randn_like": _standard,
    "uniform_": _uniform,
    "rand": _unit,
    "rand_like": _unit,
}


class Reparameterised(nn.Module):
    """A `Box` head that draws by its owner's code, whatever distribution and squashing that has."""

    def __init__(self, body: nn.Module) -> None:
        super().__init__()
        self.body = body

    def forward(self, features: Tensor) -> object:
        with Noise():
            return self.body(features)

    def sample(self, features: Tensor, noise: Tensor) -> object:
        with Noise(noise):
            return self.body(features)


class Choices(TorchFunctionMode):
    """Notes the scores from which discrete choices are made, and changes nothing."""

    def __init__(self) -> None:
        super().__init__()
        self.sampled: list[Tensor] = []
        self.maximised: list[Tensor] = []
        self.switches: Tensor | None = None

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: Json | None = None,
    ) -> object:
        name, kwargs = getattr(func, "__name__", ""), kwargs or {}
        result = func(*args, **kwargs)
        if name == "multinomial":
            self.sampled.append(_first(args, kwargs))
        elif name == "bernoulli":
            self.switches = _first(args, kwargs)
        elif name == "argmax" or (name in ("max", "topk") and isinstance(result, tuple)):
            self.maximised.append(_first(args, kwargs))
        return result

    def scores(self, action: Tensor, rows: int) -> Tensor | None:
        """The logits that an action was sampled from, or else the values that it maximised."""
        if self.switches is not None and self.switches.numel() == action.numel():
            return (log(self.switches) - log(1 - self.switches)).reshape(rows, -1)
        if not (made := self.sampled or self.maximised):
            return None
        # An action's parts are chosen all at once, or one after another.
        count = max(action.numel() * made[-1].shape[-1] // made[-1].numel(), 1)
        last = made[-1:] if action.is_floating_point() else made[-count:]
        last = [log(each) for each in last] if self.sampled else last
        if len(last) == 1 and last[0].ndim == 2 and len(last[0]) == rows:
            return last[0]
        return torch.cat([each.reshape(rows, -1) for each in last], -1)


def _first(args: Sequence[Tensor], kwargs: Json) -> Tensor:
    return args[0] if args else kwargs["input"]
