"""For pictures: what can no longer be decoded, what the choice rests on, and what is confused."""

from collections.abc import Callable

import numpy as np
import torch
from captum.attr import FeatureAblation
from torch import Tensor
from torch.nn import functional

from regret._agent import Agent, as_batch
from regret._agent.layers import AsImage
from regret._base.types import Array, Indices
from regret._explain.moments import Moments, Sample
from regret._explain.probes import Folds, Regressor
from regret._spaces.images import channel_axis, side_axes, sides

CELLS = 16
"""Along each side of a map."""
_SHOWN = 3
_BATCH = 64

Pictures = dict[str, Array]
Draw = Callable[[Array], Array | None]


def decoding_maps(sample: Sample, regressors: list[Regressor]) -> Pictures:
    """R² of each cell of the training picture, read from the features in each environment."""
    seen = sample.train.observations
    batches = (AsImage()(as_batch(seen[n : n + _BATCH])) for n in range(0, len(seen), _BATCH))
    cells = torch.cat([functional.adaptive_avg_pool2d(each, CELLS) for each in batches]).numpy()
    targets = cells.reshape(len(cells), -1).astype(float)
    # A rare frame, such as an Atari game's first, would outweigh all that moves in the others.
    median = np.median(targets, 0)
    oddness = np.linalg.norm(targets - median, axis=1)
    rare = oddness > 4 * (np.quantile(oddness, 0.95) or np.inf)
    targets[rare] = median
    scored = Folds.of(sample.train.episode).score & ~rare

    def by_cell(errors: Array) -> Array:
        return np.asarray(np.square(errors).sum(0).reshape(cells.shape[1:]).sum(0))

    total = by_cell(targets[scored] - targets[scored].mean(0))
    varies = total > 1e-6 * total.max()
    maps = {"map/picture": _rgb(_background(sample.train)[None], sample.train)[0]}
    for name, regressor in zip(("train", "test"), regressors, strict=True):
        left = by_cell(regressor.linear(targets, regressor.own[scored]) - targets[scored])
        maps[f"map/{name}"] = np.where(varies, 1 - left / np.where(varies, total, 1), 0).clip(0)
    return maps


def saliency(agent: Agent, sample: Sample, features: list[Tensor]) -> Pictures:
    """How far the output moves when one cell gives way to the usual background (occlusion).

    The moments are those of the most decided outputs in training, in different episodes.
    """
    found = {}
    for n, (name, moments) in enumerate((("train", sample.train), ("test", sample.test))):
        chooser = features[0 if sample.paired else n]
        outputs = _outputs(agent, chooser.to(moments.device))
        decided = (outputs - outputs.mean(0)).norm(dim=1).numpy()
        decided[_is_first(moments)] = 0
        rows = _one_an_episode(np.argsort(-decided), moments.episode)
        maps = [_occlusion(agent, moments, row) for row in rows]
        found[f"saliency/{name}"] = np.array(maps)
        found[f"saliency/{name}/picture"] = _rgb(moments.observations[rows], sample.train)
    return found


def confused_pairs(
    agent: Agent, sample: Sample, features: list[Tensor], chosen: Array | None, draw: Draw | None
) -> tuple[Pictures, list[dict[str, object]]]:
    """Moments that are neighbours in the test, though training parts them and acts differently.

    Args:
        chosen: The greedy actions in training, if there is a head.
    """
    episode, rng = sample.train.episode, torch.Generator().manual_seed(0)
    clean, shown = features
    distances = torch.cdist(shown, shown)
    distances[torch.from_numpy(episode[:, None] == episode)] = torch.inf
    # Of equally near neighbours, any: the first might always be of the same kind.
    order = torch.randperm(len(episode), generator=rng)
    nearest = order[distances[:, order].argmin(1)]

    def relative(rows: Tensor) -> Array:
        unit = (rows - rows[order]).norm(dim=1).mean().clamp(min=1e-12)
        return np.asarray((rows - rows[nearest]).norm(dim=1) / unit)

    before, after, partner = relative(clean), relative(shown), nearest.numpy()
    confused = (after < 0.25) & (after < before / 2)
    if chosen is not None:
        confused &= (chosen != chosen[partner]).any(-1)
    ranked = np.argsort(
        -relative(_outputs(agent, clean.to(sample.train.device))) * (before - after)
    )
    ranked = ranked[confused[ranked]]
    rows = _one_an_episode(ranked, np.minimum(episode, episode[partner]))
    pairs = np.stack([rows, partner[rows]], 1)
    facts: list[dict[str, object]] = [
        {"train": float(before[row]), "test": float(after[row])}
        | {"actions": None if chosen is None else chosen[pair].tolist()}
        for row, pair in zip(rows, pairs, strict=True)
    ]
    return {
        f"confused/{name}": _rgb(moments.observations[pairs.ravel()], sample.train, draw)
        for name, moments in (("train", sample.train), ("test", sample.test))
        if len(rows)
    }, facts


@torch.no_grad()
def _outputs(agent: Agent, features: Tensor) -> Tensor:
    """The head's output about its mean, since only differences of logits count; else features."""
    if agent.decision is None:
        return features.cpu()
    outputs: Tensor = agent.decision(features).cpu()
    return outputs - outputs.mean(1, keepdim=True) if outputs.shape[1] > 1 else outputs


def _occlusion(agent: Agent, moments: Moments, row: int) -> Array:
    recognition, shape = agent.recognition, moments.observations.shape[1:]
    seen, memory = as_batch(moments.observations[[row]]), moments.memory[[row]]

    def output(batch: Tensor) -> Tensor:
        repeated = memory.repeat_interleave(len(batch), 0).to(moments.device)
        return _outputs(agent, recognition.step(batch.clone().to(moments.device), repeated)[0])

    down, across = (torch.arange(side) * CELLS // side for side in sides(shape))
    cell = down[:, None] * CELLS + across
    mask = cell[..., None] if side_axes(shape)[1] == -2 else cell
    with torch.no_grad():
        plain = output(seen)
        changes = FeatureAblation(lambda batch: -(output(batch) - plain).norm(dim=1)).attribute(
            seen,
            baselines=as_batch(_background(moments)[None]),
            feature_mask=mask.expand(1, *shape),
            perturbations_per_eval=16,
        )
    corners = [torch.searchsorted(each, torch.arange(CELLS)) for each in (down, across)]
    return np.asarray(AsImage()(changes)[0, 0, corners[0]][:, corners[1]])


def _is_first(moments: Moments) -> Indices:
    return np.unique(moments.episode, return_index=True)[1]


def _one_an_episode(ranked: Indices, episode: Indices) -> Indices:
    firsts = np.unique(episode[ranked], return_index=True)[1]
    return ranked[np.sort(firsts)[:_SHOWN]]


def _background(moments: Moments) -> Array:
    return np.asarray(np.median(moments.observations[:: max(len(moments) // 63, 1)], 0))


def _rgb(observations: Array, usual: Moments, draw: Draw | None = None) -> Array:
    """[B, H, W, 3] of uint8, on the scale of the training pictures.

    Of a stack in colour the newest frame is shown, and of any other the mean of its channels.
    """
    drawn = [draw(each) for each in observations] if draw else [None]
    if all(each is not None for each in drawn):
        return np.array(drawn, np.uint8)
    shape, pictures = observations.shape[1:], AsImage()(as_batch(observations))
    in_colour = len(shape) > 2 and shape[channel_axis(shape)] == 3
    pictures = pictures[:, -3:] if in_colour else pictures.mean(1, True).expand(-1, 3, -1, -1)
    some = usual.observations[:: max(len(usual) // 63, 1)]
    low, high = float(min(some.min(), pictures.min())), float(max(some.max(), pictures.max()))
    levels = (pictures.movedim(1, -1).numpy() - low) / (high - low or 1)
    return np.asarray((255 * levels).round(), np.uint8)
