"""Where in the image a cue sits."""

import numpy as np
from PIL import Image
from scipy import ndimage

from sidelong.features import regions

MAP = 24  # cells along each side of a map
ANYWHERE = "in no fixed place"

_ZONES = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)
_MOSTLY, _MOSTLY_IN_BAND, _AT_EDGE = 0.6, 0.75, 0.95
_BESIDE = 0.08  # of the image's side
_BEYOND_CHANCE = 0.2


def occurrence(boxes: np.ndarray) -> np.ndarray:
    """The share of the boxes that cover each cell of the image. They are x0 y0 x1 y1, from 0 to 1."""
    at = (np.arange(MAP) + 0.5) / MAP
    across, down = ((boxes[:, [axis]] <= at) & (at < boxes[:, [axis + 2]]) for axis in (0, 1))
    return down.T.astype(float) @ across / max(len(boxes), 1)


def place(boxes: np.ndarray) -> tuple[str, str]:
    """The name of the place that holds most of the boxes, and a phrase for it."""
    if not len(boxes):
        return "anywhere", ANYWHERE
    column, row = ((boxes[:, :2] + boxes[:, 2:]).T * 1.5).astype(int).clip(0, 2)
    shares = np.bincount(3 * row + column, minlength=9).reshape(3, 3) / len(boxes)
    if shares.max() >= _MOSTLY:
        row, column = divmod(int(shares.argmax()), 3)
        name = _ZONES[row][column]
        return name, f"mostly {'in' if name == 'centre' else 'at'} the {name}"
    bands = {"top": shares[0], "bottom": shares[2], "left": shares[:, 0], "right": shares[:, 2]}
    name = max(bands, key=lambda side: bands[side].sum())
    if bands[name].sum() >= _MOSTLY_IN_BAND:
        return name, f"mostly along the {name}"
    if np.mean((boxes[:, :2].min(axis=1) <= 0) | (boxes[:, 2:].max(axis=1) >= 1)) >= _AT_EDGE:
        return "edge", "along the edges"
    return "anywhere", ANYWHERE


def by_lesion(boxes: np.ndarray, lesions: np.ndarray) -> str | None:
    """Whether the boxes keep "below" or "beside" their own images' lesions, or neither.

    Chance is how often they would against the other images' lesions, so a mark in a fixed place is neither.
    """
    masked = regions.area(lesions) > 0
    if masked.sum() < max(2, len(boxes) / 2):
        return None
    cells = np.rint(boxes[masked] * regions.CELLS).astype(int)
    cells[:, 2:] = np.maximum(cells[:, 2:], cells[:, :2] + 1)
    covered, lesions = regions.from_boxes(cells, regions.CELLS, regions.CELLS), lesions[masked]
    zones = {"below": np.bitwise_or.accumulate(lesions, axis=1), "beside": regions.grow(lesions, _BESIDE)}
    for name, zone in zones.items():
        touches = (covered[:, None] & zone).any(axis=2)
        own = touches.diagonal().mean()
        chance = touches[~np.eye(len(zone), dtype=bool)].mean()
        if own >= _MOSTLY_IN_BAND and own - chance >= _BEYOND_CHANCE:
            return name
    return None


_SIDE = 32  # pixels, at which a tile is looked at
_WIDEST = 21  # of those; whatever is wider in both directions is no small mark


def smallness(pixels: np.ndarray, box: np.ndarray, bright: bool) -> tuple[float, float]:
    """Of the height of the box's brightest or darkest spot, the share that lies in small things.

    Both that share and the small things' height run from 0 to 1.
    """
    x0, y0, x1, y1 = box.tolist()
    across, down = x1 - x0, y1 - y0
    left, top = max(0, x0 - across), max(0, y0 - down)
    around = pixels[top : y1 + down, left : x1 + across].mean(axis=2, dtype=np.float32)
    x, y = _SIDE / across, _SIDE / down
    size = round(around.shape[1] * x), round(around.shape[0] * y)
    grey = np.asarray(Image.fromarray(around if bright else -around).resize(size, Image.Resampling.BOX))
    inside = np.s_[round((y0 - top) * y) :, round((x0 - left) * x) :]
    tile, small = (each[inside][:_SIDE, :_SIDE] for each in (grey, ndimage.white_tophat(grey, _WIDEST)))
    share = min(1, small.max() / max(tile.max() - np.median(tile), 1e-6))
    return float(share), float(small.max()) / (255 if pixels.dtype == np.uint8 else 1)
