"""A small convolutional network from the picture shown to the clean one."""

import torch
from torch import Tensor
from torch.nn import functional

from regret._repairs.adapter import Map
from regret._repairs.examples import CHUNK, Examples, change_from
from regret._repairs.fitting import descend, new_layers
from regret._repairs.warp import fit_warp

_WIDTH = 32
_CELLS = 4  # Along the side of a training patch. A cell is stride × stride pixels.
_UPDATES, _BATCH, _RATE = 1000, 32, 5e-3
_UNIFORM = 0.25  # Of the patches. The others hold a surprising pixel.
_MOST_WEIGHT = 3.0  # Of such a pixel in the loss. More would fatten small objects.
_BETA = 0.1
_FLOOR = 1e-3


class Denoiser(Map):
    """Draws on the clean background what differs from the mean picture shown.

    Its convolutions do not pad, so it is trained on small patches and run on whole pictures.
    """

    mean: Tensor
    background: Tensor
    centre: Tensor
    spread: Tensor
    """Of the clean values."""
    weight0: Tensor

    def forward(self, pictures: Tensor) -> Tensor:
        height, width = pictures.shape[2:]
        stride, _, margin = _geometry(self.background)
        padding = margin, margin + -width % stride, margin, margin + -height % stride
        # With the channels last, convolutions need not reorder their inputs and outputs.
        pictures, mean, background = (
            each.contiguous(memory_format=torch.channels_last)
            for each in (pictures, self.mean[None], self.background[None])
        )
        both = (
            functional.pad(each, padding, "replicate") for each in (pictures - mean, background)
        )
        return self.draw(*both)[:, :, :height, :width] + background

    def draw(self, change: Tensor, background: Tensor) -> Tensor:
        """What to add to the background, within the margin."""
        stride, *_ = _geometry(self.background)
        setting = (background - self.centre) / self.spread
        hidden = functional.conv2d(change, *self.layer(0), stride)
        hidden = hidden.add_(functional.conv2d(setting, *self.layer(1), stride)).relu_()
        for number in (2, 3):
            more = functional.conv2d(hidden, *self.layer(number)).relu_()
            hidden = hidden[..., 1:-1, 1:-1] + more
        hidden = functional.conv2d(hidden, *self.layer(4)).relu_()
        weight, bias = self.layer(5)
        cells = functional.conv2d(hidden, weight * self.spread, bias * self.spread)
        return functional.pixel_shuffle(cells, stride)


def fit_denoiser(examples: Examples) -> list[Map]:
    """Behind a warp if there is one, since the network sees only a pixel's neighbourhood."""
    warps = fit_warp(examples)
    examples = examples.after(warps[0]) if warps else examples
    channels, device = len(examples.background), examples.device
    stride, kernel, margin = _geometry(examples.background)
    sums = [each.float().sum(0) for each in examples.shown.split(CHUNK)]
    mean = torch.stack(sums).sum(0) / len(examples.shown)
    still = torch.cat([mean, examples.background, examples.usual_change[None]])

    def patches(count: int, side: int, margin: int) -> tuple[Tensor, ...]:
        """The change shown, the clean picture, the background and its usual change."""
        frames, *centres = examples.draw(count, _UNIFORM)
        reach = torch.arange(-margin, side + margin)
        rows, columns = (
            (centre[:, None] - torch.randint(side, (count, 1)) + reach).clamp(0, length - 1)
            for centre, length in zip(centres, still.shape[1:], strict=True)
        )
        at = frames[:, None, None], slice(None), rows[:, :, None], columns[:, None]
        found = examples.shown[at], examples.clean[at], still[at[1:]].movedim(0, -1)
        shown, clean, rest = (each.movedim(-1, 1).to(device, torch.float32) for each in found)
        mean, background, usual = rest.split(channels, 1)
        return shown - mean, clean, background, usual

    change, clean, *_ = patches(4096, kernel, 0)
    whitening = _whitening(change.flatten(1))
    first, middle = (_WIDTH, channels, kernel, kernel), (_WIDTH, _WIDTH, 3, 3)
    last = (2 * _WIDTH, _WIDTH, 1, 1), (channels * stride**2, 2 * _WIDTH, 1, 1)
    trained = new_layers(first, first, middle, middle, *last, device=device)
    scales = {"centre": clean.mean(), "spread": clean.std() + 1e-6}
    denoiser = Denoiser(mean=mean, background=examples.background, **scales, **trained).to(device)

    def loss() -> Tensor:
        denoiser.weight0 = (trained["weight0"].flatten(1) @ whitening).reshape(first)
        change, *others = patches(_BATCH, _CELLS * stride, margin)
        drawn = denoiser.draw(change, others[1])
        clean, background, usual = (each[..., margin:-margin, margin:-margin] for each in others)
        surprise = change_from(background, clean)[:, None] / usual
        errors = functional.smooth_l1_loss(
            drawn / denoiser.spread,
            (clean - background) / denoiser.spread,
            reduction="none",
            beta=_BETA,
        )
        return (surprise.clamp(1, _MOST_WEIGHT) * errors).mean()

    descend(dict.fromkeys(trained.values(), _RATE), loss, round(_UPDATES * examples.effort))
    denoiser.weight0 = denoiser.weight0.detach()
    return [*warps, denoiser.cpu()]


def _geometry(picture: Tensor) -> tuple[int, int, int]:
    """The first layer's stride and kernel, and the pixels on each side that an output rests on.

    Large pictures get a longer stride, which is cheaper and sees further.
    """
    stride = min(max(min(picture.shape[-2:]) // 32, 1), 4)
    return stride, stride + stride // 2 * 2, stride // 2 + 2 * stride


def _whitening(patches: Tensor) -> Tensor:
    """ZCA. Blur leaves little variance in fine detail, where descent would be slow without it."""
    variances, axes = torch.linalg.eigh((patches.T @ patches / len(patches)).cpu().double())
    scales = (variances + _FLOOR * variances.mean() + 1e-12).rsqrt()
    whitening: Tensor = axes * scales @ axes.T
    return whitening.to(patches)
