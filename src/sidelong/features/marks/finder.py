"""From an image's pixels to a score, a box and a mask for each kind of mark."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from sidelong.features.marks.found import KINDS, THRESHOLDS, Marks
from sidelong.features.workers import ready_torch

WEIGHTS = Path(__file__).with_name("weights.safetensors")

# A kind's score is the mean of this many of its highest cells: about the size of its smallest real marks.
_POOLED = {"caliper": 8, "text": 8, "ruler": 16, "ink": 24, "doppler": 4, "other": 4}

_STROKES = [KINDS.index(kind) for kind in ("caliper", "text", "ruler", "other")]
_NEAR = 15  # the side, in cells, of the square within which strokes may belong to one mark


@cache
def weights_digest() -> str:
    """Identifies the shipped weights and thresholds, for a cache's key."""
    return hashlib.sha256(WEIGHTS.read_bytes() + repr((THRESHOLDS, _POOLED)).encode()).hexdigest()[:16]


def log_odds(pixels: np.ndarray) -> np.ndarray:
    """Each kind against all else, in each cell: (kinds, rows, columns)."""
    ready_torch()
    from sidelong.features.marks import segmenter

    shares = segmenter.shares(pixels, WEIGHTS)
    _absorb(shares.numpy())
    return shares.logit(1e-6).numpy()


def _absorb(shares: np.ndarray) -> None:
    """Give a mark's lesser parts, such as a caliper's number or a ruler's "mm", to the kind around them."""
    present = [index for index in _STROKES if shares[index].max() > 0.5]
    if len(present) < 2:
        return
    own = shares[present]
    around = ndimage.uniform_filter(own**4, (1, _NEAR, _NEAR), mode="constant")
    moved = own * (around.max(axis=0) > np.maximum(1.5 * around, 1 / _NEAR**2))
    strongest = np.arange(len(present))[:, None, None] == around.argmax(axis=0)
    shares[present] = own - moved + strongest * moved.sum(axis=0)


def find_marks(pixels: np.ndarray) -> Marks:
    """The marks in (height, width, 1 or 3) pixels, which are uint8, or floats from 0 to 1."""
    odds, (height, width) = log_odds(pixels), pixels.shape[:2]
    cells = np.zeros(odds.shape[1:], np.uint8)
    scores, boxes = np.zeros(len(KINDS), np.float32), np.zeros((len(KINDS), 4), np.int32)
    zoom = np.divide((width, height), cells.shape[::-1])
    for index, (kind, plane) in enumerate(zip(KINDS, odds, strict=True)):
        pooled = min(_POOLED[kind], plane.size)
        scores[index] = np.partition(plane.ravel(), -pooled)[-pooled:].mean()
        if scores[index] > THRESHOLDS[kind]:
            where = _grown(plane, THRESHOLDS[kind])
            cells[where] = 1 + index
            corners = np.argwhere(where)[:, ::-1]
        else:
            corners = np.array([divmod(int(plane.argmax()), plane.shape[1])[::-1]])
        boxes[index] = *np.floor(corners.min(0) * zoom), *np.ceil((corners.max(0) + 1) * zoom - 1e-6)
    return Marks((height, width), scores, boxes, cells)


def _grown(plane: np.ndarray, threshold: float) -> np.ndarray:
    """The patches that are likelier than not to be of this kind, and somewhere pass the threshold."""
    patches, count = ndimage.label(plane > 0, np.ones((3, 3)))
    sure = np.zeros(count + 1, bool)
    sure[patches[plane > threshold]] = True
    return sure[patches]
