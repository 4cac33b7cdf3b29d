"""A small convolutional network from the picture shown to the clean one."""

import torch
from torch import Tensor
from torch.nn import functional

from regret._repairs.adapter import Map
from regret._repairs.examples import CHUNK, Examples, change_from
from regret._repairs.fitting import descend, random_weight
from regret._repairs.warp import fit_warp

_WIDTH = 32
_CELLS = 4  # Along the side of a training patch. A cell is stride × stride pixels.
_UPDATES, _BATCH, _RATE = 1000, 32, 5e-3
_MOST_WEIGHT = 10.0
_UNIFORM = 0.25
_BETA = 0.1


class Denoiser(Map):
    """Draws on the clean background what differs from the mean picture shown.

    Its convolutions do not pad, so it is trained on small patches and run on whole pictures.
    """

    mean: Tensor
    background: Tensor
    scales: Tensor
    """[3]: the spread of what is shown around its mean, and the clean values' mean and spread."""

    @property
    def stride(self) -> int:
        return _stride(self.background)

    @property
    def margin(self) -> int:
        """The pixels on each side that an output depends on."""
        return self.stride // 2 + 2 * self.stride

    def forward(self, pictures: Tensor) -> Tensor:
        height, width = pictures.shape[2:]
        margin, stride = self.margin, self.stride
        padding = margin, margin + -width % stride, margin, margin + -height % stride
        both = self.inputs(pictures, self.mean, self.background.expand_as(pictures))
        drawn = self.draw(functional.pad(both, padding, "replicate"))
        return self.background + drawn[:, :, :height, :width]

    def inputs(self, shown: Tensor, mean: Tensor, background: Tensor) -> Tensor:
        change, centre, spread = self.scales.unbind()
        return torch.cat([(shown - mean) / change, (background - centre) / spread], 1)

    def draw(self, inputs: Tensor) -> Tensor:
        def layer(number: int, values: Tensor, stride: int = 1) -> Tensor:
            weight, bias = getattr(self, f"weight{number}"), getattr(self, f"bias{number}")
            return functional.conv2d(values, weight, bias, stride)

        hidden = layer(0, inputs, self.stride).relu()
        for number in (1, 2):
            hidden = hidden[:, :, 1:-1, 1:-1] + layer(number, hidden).relu()
        cells = layer(4, layer(3, hidden).relu())
        return functional.pixel_shuffle(cells, self.stride) * self.scales[2]


def fit_denoiser(examples: Examples) -> list[Map]:
    """Behind a warp if there is one, since the network sees only a pixel's neighbourhood."""
    warps = fit_warp(examples)
    examples = examples.after(warps[0]) if warps else examples
    denoiser, device = _untrained(examples).to(examples.device), examples.device
    side, margin = _CELLS * denoiser.stride, denoiser.margin
    still = torch.cat([denoiser.mean.cpu(), examples.background, examples.usual_change[None]])
    inner = (..., slice(margin, -margin), slice(margin, -margin))

    def loss() -> Tensor:
        frames, *centres = examples.draw(_BATCH, _UNIFORM)
        rows, columns = (
            (centre - torch.randint(side, (_BATCH,)))[:, None]
            .add(torch.arange(-margin, side + margin))
            .clamp(0, length - 1)
            for centre, length in zip(centres, still.shape[1:], strict=True)
        )
        shown, clean, rest = (
            _patches(pictures, which, rows, columns).to(device, torch.float32)
            for pictures, which in (
                (examples.shown, frames),
                (examples.clean, frames),
                (still[None], 0 * frames),
            )
        )
        mean, background, usual = rest.split(shown.shape[1], 1)
        drawn = denoiser.draw(denoiser.inputs(shown, mean, background))
        clean, background = clean[inner], background[inner]
        surprise = change_from(background, clean)[:, None] / usual[inner]
        error = (background + drawn - clean) / denoiser.scales[2]
        error = functional.smooth_l1_loss(
            error, torch.zeros_like(error), reduction="none", beta=_BETA
        )
        return (surprise.clamp(1, _MOST_WEIGHT) * error).mean()

    weights = [each for name, each in denoiser.named_buffers() if name[-1].isdigit()]
    descend(weights, [_RATE] * len(weights), loss, round(_UPDATES * examples.effort))
    return [*warps, denoiser.cpu()]


def _stride(picture: Tensor) -> int:
    """Large pictures are worked on in cells, which is cheaper and sees further."""
    return min(max(min(picture.shape[-2:]) // 32, 1), 4)


def _untrained(examples: Examples) -> Denoiser:
    chunks, background = examples.shown.split(CHUNK), examples.background
    mean = torch.stack([each.float().sum(0) for each in chunks]).sum(0) / len(examples.shown)
    frames, rows, columns = examples.draw(10_000, uniform=0.5)
    change = examples.shown[frames, :, rows, columns] - mean[:, rows, columns].T
    clean = examples.clean[frames, :, rows, columns].float()
    scales = torch.stack([change.std() + 1e-6, clean.mean(), clean.std() + 1e-6])
    channels, stride = len(background), _stride(background)
    kernel = stride + stride // 2 * 2
    weights = [
        random_weight(_WIDTH, 2 * channels, kernel, kernel),
        random_weight(_WIDTH, _WIDTH, 3, 3) / 2,
        random_weight(_WIDTH, _WIDTH, 3, 3) / 2,
        random_weight(2 * _WIDTH, _WIDTH, 1, 1),
        torch.zeros(channels * stride**2, 2 * _WIDTH, 1, 1),
    ]
    tensors = {f"weight{number}": each for number, each in enumerate(weights)}
    tensors |= {f"bias{number}": torch.zeros(len(each)) for number, each in enumerate(weights)}
    return Denoiser(mean=mean, background=background, scales=scales, **tensors)


def _patches(pictures: Tensor, frames: Tensor, rows: Tensor, columns: Tensor) -> Tensor:
    """[B, C, h, w], from each frame's rows [B, h] and columns [B, w]."""
    return pictures[frames[:, None, None], :, rows[:, :, None], columns[:, None]].movedim(-1, 1)
