"""Hugging Face vision backbones, with their own preprocessing."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from gymnasium import spaces
from torch import Tensor, nn

from regret._base.errors import InputError, describe, import_extra
from regret._base.types import Json
from regret._readers import weights
from regret._readers.given import Given
from regret._readers.policy import Policy
from regret._readers.request import Request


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
    frames = observations.reshape(len(observations), -1, depth, *observations.shape[-2:])
    return frames.expand(-1, -1, 3, -1, -1)


class Processed(nn.Module):
    """The model's own image processor, on each frame."""

    def __init__(self, processor: Any, white: float) -> None:
        super().__init__()
        self.processor, self.white = processor, white

    def regret_key(self) -> bytes:
        return f"{self.white} {self.processor.to_json_string()}".encode()

    def forward(self, observations: Tensor) -> Tensor:
        frames = as_frames(observations * (255 / self.white)).round().clamp(0, 255).byte().cpu()
        pixels: Tensor = self.processor(
            list(frames.flatten(0, 1).numpy()),
            input_data_format="channels_first",
            return_tensors="pt",
        )["pixel_values"]
        return pixels.reshape(*frames.shape[:2], *pixels.shape[1:]).to(observations.device)


class Backbone(nn.Module):
    """The pooled features of each frame, side by side."""

    def __init__(self, model: nn.Module, *, pooled: bool) -> None:
        super().__init__()
        self.backbone, self.pooled = model, pooled
        names = (name for name, _ in model.named_parameters())
        self.has_class_token = any(re.search("cls_token|class_embedding", name) for name in names)
        self.patches = 0
        if hasattr(config := getattr(model, "config", None), "mask_ratio"):
            assert config is not None
            config.mask_ratio = 0.0  # ViT-MAE hides and shuffles patches, even when evaluating.
            self.patches = (config.image_size // config.patch_size) ** 2

    def forward(self, frames: Tensor) -> Tensor:
        return self._features(frames.flatten(0, 1)).reshape(len(frames), -1)

    def _features(self, pixels: Tensor) -> Tensor:
        order = torch.arange(self.patches, device=pixels.device).expand(len(pixels), -1)
        output = self.backbone(pixel_values=pixels, **({"noise": order} if self.patches else {}))
        pooled: Tensor | None = output.get("pooler_output") if self.pooled else None
        hidden: Tensor = output["last_hidden_state"]
        if pooled is not None:
            return pooled
        if hidden.ndim == 3:
            return hidden[:, 0] if self.has_class_token else hidden.mean(1)
        return hidden.mean((-2, -1))


def claims(given: Given) -> bool:
    if not given.is_folder:
        return given.name.startswith("hf:")
    return (given.path / "config.json").is_file() and not any(given.path.glob("*.zip"))


def read(given: Given, request: Request) -> Policy:
    name = Path(given.name.removeprefix("hf:")).expanduser().as_posix()
    return weights.as_it_is(_from_hub(name, request), request)


def _from_hub(name: str, request: Request) -> Policy:
    """A model on the hub or in a folder. Code in its repository is never run."""
    transformers = import_extra("transformers", "hub", "Loading a Hugging Face model")
    automatic = import_extra("transformers.models.auto.image_processing_auto", "hub", "Images")
    try:
        with _quiet(transformers.utils.logging):
            processor = automatic.AutoImageProcessor.from_pretrained(
                name, trust_remote_code=False, backend="pil"
            )
            model, report = transformers.AutoModel.from_pretrained(
                name, trust_remote_code=False, output_loading_info=True, dtype=torch.float32
            )
    except Exception as error:
        raise InputError(
            f"Could not load {name} as a Hugging Face vision model "
            f"({' '.join(describe(error).split())[:300]}). Check the name and the connection; a "
            "folder needs config.json, preprocessor_config.json and the weights."
        ) from error
    # A classifier's checkpoint has no pooler, and a random one must not be used.
    missing = sorted(report["missing_keys"])
    if lacking := [key for key in missing if "pooler" not in key]:
        raise InputError(f"The checkpoint of {name} lacks weights, such as {lacking[0]}.")
    backbone = Backbone(getattr(model, "vision_model", model), pooled=not missing).eval()
    seen = request.spaces[0]
    white = 1 if isinstance(seen, spaces.Box) and seen.high.max() <= 1 else 255
    return Policy(
        kind="Hugging Face",
        model=backbone,
        scaler=Processed(processor, white),
        offered=_blocks(backbone),
        large=True,
        stand_in=lambda count: torch.rand(count, 32, 32, 3) * white,
        label=Path(name).name,
        preprocessing=[
            f"Each frame is read as RGB from 0 to {white}.",
            *_steps(processor.to_dict()),
        ],
    )


@contextmanager
def _quiet(logging: ModuleType) -> Iterator[None]:
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def _blocks(model: nn.Module) -> list[str]:
    """The members of the first list of layers: a transformer's blocks, or a CNN's stages."""
    for name, part in model.named_modules():
        if isinstance(part, nn.ModuleList):
            return [f"{name}.{index}" for index in range(len(part))]
    return []


def _steps(settings: Json) -> list[str]:
    steps = {
        "do_resize": f"Frames are resized to {settings.get('size')}.",
        "do_center_crop": f"Frames are cropped to {settings.get('crop_size')}, hiding their edges.",
        "do_rescale": "Pixels are scaled to the range 0 to 1.",
        "do_normalize": "Channels are standardised with the model's own statistics.",
    }
    return [sentence for flag, sentence in steps.items() if settings.get(flag)]
