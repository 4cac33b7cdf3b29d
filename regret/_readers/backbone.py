"""A vision backbone as an encoder: its frames, its pooled or patch features, and their stack."""

import inspect
import math
import re
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from regret._base.errors import InputError

GRID, CHANNELS = 7, 32
"""Of patch features. A head needs positions more than it needs every channel."""


def as_frames(observations: Tensor) -> Tensor:
    """RGB frames [B, T, 3, H, W], from grey or RGB images, stacked or not, in either order."""
    shape = observations.shape[1:]
    if len(shape) not in (2, 3, 4):
        raise InputError(
            f"A vision backbone needs images, but the observations have the shape {tuple(shape)}. "
            "gymnasium.wrappers.AddRenderObservation shows an environment as images."
        )
    if len(shape) > 2 and shape[-1] < shape[-3]:
        observations = observations.movedim(-1, -3)
    depth = 3 if len(shape) > 2 and observations.shape[-3] % 3 == 0 else 1
    frames = observations.reshape(observations.shape[0], -1, depth, *observations.shape[-2:])
    return frames.expand(-1, -1, 3, -1, -1)


class Processed(nn.Module):
    """The model's own image processor, on each frame.

    Args:
        size: Resize the whole frame to this side instead, with no crop.
        newest: Of stacked frames, keep only the last.
    """

    def __init__(self, processor: Any, white: float, size: int | None, *, newest: bool) -> None:
        super().__init__()
        self.processor, self.white, self.size, self.newest = processor, white, size, newest

    def regret_key(self) -> bytes:
        return f"{self.white} {self.size} {self.newest} {self.processor.to_json_string()}".encode()

    def forward(self, observations: Tensor) -> Tensor:
        frames = as_frames(observations)[:, -1 if self.newest else 0 :] * (255 / self.white)
        pixels = (self._resized if self.size else self._by_processor)(frames.flatten(0, 1))
        return pixels.reshape(*frames.shape[:2], *pixels.shape[1:])

    def _by_processor(self, frames: Tensor) -> Tensor:
        given = list(frames.round().clamp(0, 255).byte().cpu().numpy())
        done = self.processor(given, input_data_format="channels_first", return_tensors="pt")
        pixels: Tensor = done["pixel_values"]
        return pixels.to(frames.device)

    def _resized(self, frames: Tensor) -> Tensor:
        pixels = functional.interpolate(frames, self.size, mode="bilinear", antialias=True) / 255
        if not getattr(self.processor, "do_normalize", False):
            return pixels
        mean, std = map(pixels.new_tensor, (self.processor.image_mean, self.processor.image_std))
        return (pixels - mean.view(-1, 1, 1)) / std.view(-1, 1, 1)


class Backbone(nn.Module):
    """The pooled features of each frame, side by side."""

    def __init__(self, model: nn.Module, *, pooled: bool, resized: bool) -> None:
        super().__init__()
        self.backbone, self.pooled = model, pooled
        names = (name for name, _ in model.named_parameters())
        self.has_class_token = any(re.search("cls_token|class_embedding", name) for name in names)
        takes = inspect.signature(model.forward).parameters
        self.interpolates = resized and "interpolate_pos_encoding" in takes
        self.patch_size = 0
        if hasattr(config := getattr(model, "config", None), "mask_ratio"):
            assert config is not None
            config.mask_ratio = 0.0  # ViT-MAE hides and shuffles patches, even when evaluating.
            self.patch_size = config.patch_size

    def forward(self, frames: Tensor) -> Tensor:
        pixels = frames.flatten(0, 1)
        more: dict[str, object] = {"interpolate_pos_encoding": True} if self.interpolates else {}
        if self.patch_size:
            order = torch.arange((pixels.shape[-1] // self.patch_size) ** 2, device=pixels.device)
            more["noise"] = order.expand(len(pixels), -1)
        features = self._features(self.backbone(pixel_values=pixels, **more))
        return features.reshape(frames.shape[0], -1)

    def _features(self, output: Any) -> Tensor:
        pooled: Tensor | None = output.get("pooler_output") if self.pooled else None
        hidden: Tensor = output["last_hidden_state"]
        if pooled is not None:
            return pooled
        if hidden.ndim == 3:
            return hidden[:, 0] if self.has_class_token else hidden.mean(1)
        return hidden.mean((-2, -1))


class Patches(Backbone):
    """The last layer on a grid, with each cell's channels under one fixed random projection."""

    def _features(self, output: Any) -> Tensor:
        hidden: Tensor = output["last_hidden_state"]
        if hidden.ndim == 3:  # Class and register tokens come first.
            side = math.isqrt(hidden.shape[1])
            hidden = hidden[:, -side * side :].mT.unflatten(2, (side, side))
        cells = functional.adaptive_avg_pool2d(hidden, min(GRID, hidden.shape[-1]))
        stream = torch.Generator().manual_seed(0)
        projection = torch.randn(cells.shape[1], CHANNELS, generator=stream) / cells.shape[1] ** 0.5
        return torch.matmul(cells.movedim(1, -1), projection.to(cells))


class Stacked(nn.Module):
    """The features of the last few frames, oldest first. Each frame is encoded once.

    The state is a flag for a begun episode, and the earlier features. An episode's first frame
    stands in for those before it.
    """

    def __init__(self, encoder: nn.Module, count: int, width: int) -> None:
        super().__init__()
        self.encoder, self.count, self.width = encoder, count, width

    def initial_state(self, batch_size: int) -> Tensor:
        return torch.zeros(batch_size, 1 + (self.count - 1) * self.width)

    def forward(self, frames: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        now, begun = self.encoder(frames), state[:, :1]
        earlier = state[:, 1:].where(begun > 0, now.repeat(1, self.count - 1))
        features = torch.cat([earlier, now], 1)
        return features, torch.cat([torch.ones_like(begun), features[:, self.width :]], 1)
