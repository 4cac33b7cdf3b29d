"""Hugging Face vision backbones, with their own preprocessing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from gymnasium import spaces
from torch import nn

from regret._base.errors import InputError, describe, import_extra, unknown
from regret._base.names import parse_call
from regret._base.settings import check_choice, check_count
from regret._base.types import Json
from regret._base.written import as_declared
from regret._readers import weights
from regret._readers.backbone import CHANNELS, GRID, Backbone, Patches, Processed, Stacked
from regret._readers.given import Given
from regret._readers.layers import InPieces
from regret._readers.policy import Policy
from regret._readers.request import Request

_FEATURES = {"pooled": Backbone, "patches": Patches}


@dataclass(frozen=True)
class _Arguments:
    """What may follow the name, as in `hf:NAME:features=patches,stack=3`."""

    features: str = "pooled"
    stack: int | None = None
    size: int | None = None
    trained: bool = True

    def __post_init__(self) -> None:
        check_choice("A backbone's features", self.features, _FEATURES)
        for name, least, most in (("stack", 1, 64), ("size", 16, 4096)):
            if (value := getattr(self, name)) is not None:
                check_count(f"A backbone's {name}", value, least, most)


def claims(given: Given) -> bool:
    if not given.is_folder:
        return given.name.startswith("hf:")
    return (given.path / "config.json").is_file() and not any(given.path.glob("*.zip"))


def stacked(source: object, count: int) -> object:
    """A backbone with a stack of this many frames, unless it names its own. Any other as it is."""
    if not (isinstance(source, str | os.PathLike) and claims(Given.of(source))):
        return source
    text = os.fspath(source).removeprefix("hf:")
    _, arguments = parse_call(text)
    return source if "stack" in arguments else f"hf:{text}{',' if arguments else ':'}stack={count}"


def read(given: Given, request: Request) -> Policy:
    name, written = parse_call(given.name.removeprefix("hf:"))
    known = [each.name for each in fields(_Arguments)]
    if others := [key for key in written if key not in known]:
        raise unknown("argument of a backbone,", others[0], known)
    arguments: Json = as_declared(_Arguments, written)
    policy = _policy(Path(name).expanduser().as_posix(), _Arguments(**arguments), request)
    return weights.as_it_is(policy, request)


def _policy(name: str, given: _Arguments, request: Request) -> Policy:
    processor, model, pooled = _from_hub(name, trained=given.trained)
    backbone = _FEATURES[given.features](model, pooled=pooled, resized=bool(given.size)).eval()
    seen = request.spaces[0]
    white = 1 if isinstance(seen, spaces.Box) and seen.high.max() <= 1 else 255
    kinds = ["untrained"] * (not given.trained) + ["patches"] * (given.features == "patches")
    policy = Policy(
        kind="Hugging Face",
        model=backbone,
        scaler=Processed(processor, white, given.size, newest=given.stack is not None),
        offered=_blocks(backbone),
        large=True,
        stand_in=lambda count: torch.rand(count, 32, 32, 3) * white,
        label=", ".join([Path(name).name, *kinds]),
        preprocessing=[f"Each frame is read as RGB from 0 to {white}.", *_steps(processor, given)],
    )
    if given.stack and given.stack > 1:
        example = policy.example(Request())
        assert example is not None
        try:
            width = backbone(example).shape[1]
        except (RuntimeError, ValueError) as error:
            raise policy.cannot_run(example, error) from error
        policy.model = Stacked(InPieces(backbone), given.stack, width)
        policy.opaque, policy.large = True, False
        policy.notes.append(f"The features of the last {given.stack} frames are stacked.")
    return policy


def _from_hub(name: str, *, trained: bool) -> tuple[Any, nn.Module, bool]:
    """The processor, the model, and whether it has a pooler. Its repository's code is never run."""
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
            model = model if trained else type(model)(model.config)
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
    return processor, getattr(model, "vision_model", model), not missing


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


def _steps(processor: Any, given: _Arguments) -> list[str]:
    settings = processor.to_dict() | {"patches": given.features == "patches"}
    if given.size:
        settings |= {"do_resize": True, "size": given.size, "do_center_crop": False}
    steps = {
        "do_resize": f"Frames are resized to {settings.get('size')}.",
        "do_center_crop": f"Frames are cropped to {settings.get('crop_size')}, hiding their edges.",
        "do_rescale": "Pixels are scaled to the range 0 to 1.",
        "do_normalize": "Channels are standardised with the model's own statistics.",
        "patches": f"Patches are pooled to at most {GRID}×{GRID} cells of {CHANNELS} numbers.",
    }
    return [sentence for flag, sentence in steps.items() if settings.get(flag)]
