"""Turn observations of any shape into something to look at."""

import colorsys
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from regret._base.types import Array
from regret._report import palette
from regret._report.charts import Span
from regret._spaces.images import channel_axis

TITLES = {
    "train/raw": "Training",
    "train/filtered": "Training, prefiltered",
    "test/raw": "Test",
    "test/filtered": "Test, prefiltered",
}
MOST_BARS = 256
MOST_TILES = 16
MOST_IMAGE_CHANNELS = 4


@dataclass(frozen=True)
class View:
    """Either an RGB picture [H, W, 3] of uint8, or a vector to draw as bars within `span`."""

    key: str
    title: str
    note: str
    content: Array
    span: Span

    @property
    def is_vector(self) -> bool:
        return self.content.ndim == 1

    @property
    def aspect(self) -> float:
        """Height over width. A thin strip is stretched until it can be seen."""
        return Span(1 / 4, 4).clip(self.content.shape[0] / self.content.shape[1])


def views_of(observations: Mapping[str, Array]) -> list[View]:
    """The views in the order of `TITLES`.

    Training and test share their scale and colours, or a shift such as dimming would not show.
    """
    arrays = {
        key: np.nan_to_num(observations[key], posinf=0, neginf=0)
        for key in TITLES
        if key in observations and np.size(observations[key])
    }
    views = []
    for key, array in arrays.items():
        stage = key.partition("/")[2]
        peers = [
            other
            for name, other in arrays.items()
            if name.endswith(stage) and (other.shape, other.dtype) == (array.shape, array.dtype)
        ]
        ends = [float(end) for peer in peers for end in (peer.min(), peer.max())]
        span = Span(min(0, *ends), max(0, *ends)) if any(ends) else Span(0, 1)
        if _is_ready_to_show(array):
            content, note = array, ""
        else:
            content, kind = _drawn(np.atleast_1d(array.squeeze()), span, peers)
            size = "×".join(map(str, array.shape))
            note = kind if array.size == 1 else f"{size} values, {kind}"
        views.append(View(key, TITLES[key], note, content, span))
    return views


def _drawn(array: Array, span: Span, peers: Sequence[Array]) -> tuple[Array, str]:
    """The content of a view, and how to read it."""
    values = f"{float(array.min()):.3g} to {float(array.max()):.3g}"
    if array.size == 1:
        return array, f"{float(array[0]):.3g}"
    if array.ndim == 1 and array.size <= MOST_BARS:
        return array, values
    if array.ndim == 1:
        side = math.isqrt(array.size - 1) + 1
        square = np.pad(array, (0, -array.size % side)).reshape(-1, side)
        return _shaded(square, span), f"folded, {values}"
    if array.ndim == 2:
        return _shaded(array, span), values
    if array.ndim > 3:
        frames = array.reshape(-1, *array.shape[-3:])[:MOST_TILES]
        return _tiled([_drawn(frame, span, [frame])[0] for frame in frames]), f"frames, {values}"
    axis = channel_axis(array.shape)
    grid = np.moveaxis(array, axis, -1)
    channels = grid.shape[-1]
    if channels == 3:
        return _shaded(grid, span), f"as RGB, {values}"
    if channels > MOST_IMAGE_CHANNELS and all(map(_is_binary, peers)) and _is_small(grid):
        grids = [np.moveaxis(peer.squeeze(), axis, -1) for peer in peers]
        return _coloured_by_kind(grid, grids), "a colour per kind of cell"
    tiles = [_shaded(grid[..., channel], span) for channel in range(min(channels, MOST_TILES))]
    shown = "channels" if channels <= MOST_TILES else f"first {MOST_TILES} channels"
    return _tiled(tiles), f"{shown}, {values}"


def _is_ready_to_show(array: Array) -> bool:
    is_rgb = array.shape[2:] == (3,) and channel_axis(array.shape) == -1
    return is_rgb and array.dtype == np.uint8


def _is_binary(array: Array) -> bool:
    return bool(((array == 0) | (array == 1)).all())


def _is_small(grid: Array) -> bool:
    """Whether this is a board of cells, and not a stack of black and white screens."""
    return bool(max(grid.shape[:2]) <= 64)


def _shaded(image: Array, span: Span) -> Array:
    """[H, W] in greys or [H, W, 3] in colour, from black at the low end of the span."""
    level = (image.astype(float) - span.low) / (span.high - span.low)
    pixels = (255 * level).round().astype(np.uint8)
    return pixels if pixels.ndim == 3 else np.stack([pixels] * 3, -1)


def _coloured_by_kind(grid: Array, grids: Sequence[Array]) -> Array:
    cells = np.concatenate([each.reshape(-1, grid.shape[-1]) for each in (grid, *grids)])
    kinds = np.unique(cells, axis=0, return_inverse=True)[1].ravel()
    own, shared = np.split(kinds, [grid.shape[0] * grid.shape[1]])
    ranks = np.argsort(np.argsort(-np.bincount(shared), kind="stable"))
    colours = np.array([_kind_colour(int(rank)) for rank in ranks], np.uint8)
    picture: Array = colours[own].reshape(*grid.shape[:2], 3)
    return picture


def _kind_colour(rank: int) -> list[int]:
    """Greys for the two commonest kinds, which tend to be floor and wall."""
    named = (palette.GRID, "#8C8C8C", *palette.SERIES)
    if rank < len(named):
        return list(bytes.fromhex(named[rank][1:]))
    return [round(255 * part) for part in colorsys.hsv_to_rgb(rank * 0.618 % 1, 0.5, 0.7)]


def _tiled(tiles: Sequence[Array]) -> Array:
    """Pictures of one size in a near-square sheet, with white between them."""
    columns = math.isqrt(len(tiles) - 1) + 1
    rows = math.ceil(len(tiles) / columns)
    height, width, _ = tiles[0].shape
    gap = 1 + width // 40
    sheet = np.full((rows * (height + gap) - gap, columns * (width + gap) - gap, 3), 255, np.uint8)
    for index, tile in enumerate(tiles):
        top, left = index // columns * (height + gap), index % columns * (width + gap)
        sheet[top : top + height, left : left + width] = tile
    return sheet
