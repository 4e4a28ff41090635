"""The detector of drawn marks: a score, a box and a mask for each kind, from an image's pixels alone."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from sidelong.features.workers import ready_torch
from sidelong.io.sample import Box

KINDS = ("caliper", "text", "ruler", "ink", "doppler", "other")

_WEIGHTS = Path(__file__).with_name("mark_weights")
_STROKES = [KINDS.index(kind) for kind in ("caliper", "text", "ruler", "other")]
_NEAR = 15  # the side, in cells, of the square within which strokes may belong to one mark
_EIGHT_WAYS = np.ones((3, 3), bool)


@dataclass(frozen=True)
class Marks:
    """The marks of one image. The arrays `scores` and `boxes` have a row for each of `KINDS`."""

    shape: tuple[int, int]  # the image's height and width
    scores: np.ndarray  # float32 log-odds
    boxes: np.ndarray  # int32 x0, y0, x1, y1 around a flagged kind, or else around its likeliest place
    cells: np.ndarray  # uint8 grid stretched over the image: 0, or 1 + the index of a flagged kind

    @classmethod
    def none(cls, height: int, width: int) -> "Marks":
        kinds = len(KINDS)
        return cls((height, width), np.zeros(kinds), np.zeros((kinds, 4), int), np.zeros((1, 1), np.uint8))

    @property
    def flags(self) -> np.ndarray:
        return np.bincount(self.cells.ravel(), minlength=1 + len(KINDS))[1:] > 0

    @property
    def kinds(self) -> tuple[str, ...]:
        """The kinds that are flagged."""
        return tuple(kind for kind, flag in zip(KINDS, self.flags, strict=True) if flag)

    def box(self, kind: str) -> Box:
        x0, y0, x1, y1 = self.boxes[KINDS.index(kind)].tolist()
        return x0, y0, x1, y1

    def mask(self, kind: str | None = None, shape: tuple[int, int] | None = None) -> np.ndarray:
        """The cells of this kind, or any kind, as booleans of the image's height and width or of `shape`."""
        cells = self.cells > 0 if kind is None else self.cells == 1 + KINDS.index(kind)
        height, width = shape or self.shape
        return np.asarray(Image.fromarray(cells).resize((width, height), Image.Resampling.NEAREST))


@dataclass(frozen=True)
class MarkDetector:
    """The network of one feature recipe, and how its answers are read.

    Pixels are (height, width, 1 or 3), and are uint8, or floats from 0 to 1.
    """

    weights: Path
    thresholds: Mapping[str, float]  # an image is flagged when its score for a kind is above this
    pooled: Mapping[str, int]  # a score is the mean of so many of the highest cells: a small mark's size

    @cached_property
    def digest(self) -> str:
        """Identifies all that decides the answers, for a cache's key."""
        reading = repr((self.thresholds, self.pooled)).encode()
        return hashlib.sha256(self.weights.read_bytes() + reading).hexdigest()[:16]

    def log_odds(self, pixels: np.ndarray) -> np.ndarray:
        """Each kind against all else, in each cell: (kinds, rows, columns)."""
        ready_torch()
        from sidelong.features import segmenter

        shares = segmenter.shares(pixels, self.weights)
        _absorb(shares.numpy())
        return shares.logit(1e-6).numpy()

    def find(self, pixels: np.ndarray) -> Marks:
        odds, (height, width) = self.log_odds(pixels), pixels.shape[:2]
        cells = np.zeros(odds.shape[1:], np.uint8)
        scores, boxes = np.zeros(len(KINDS), np.float32), np.zeros((len(KINDS), 4), np.int32)
        zoom = np.divide((width, height), cells.shape[::-1])
        for index, (kind, plane) in enumerate(zip(KINDS, odds, strict=True)):
            pooled, threshold = min(self.pooled[kind], plane.size), self.thresholds[kind]
            scores[index] = np.partition(plane.ravel(), -pooled)[-pooled:].mean()
            if scores[index] > threshold:
                where = ndimage.binary_propagation(plane > threshold, _EIGHT_WAYS, plane > 0)
                cells[where] = 1 + index
                corners = np.argwhere(where)[:, ::-1]
            else:
                corners = np.array([divmod(int(plane.argmax()), plane.shape[1])[::-1]])
            boxes[index] = *np.floor(corners.min(0) * zoom), *np.ceil((corners.max(0) + 1) * zoom - 1e-6)
        return Marks((height, width), scores, boxes, cells)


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


DETECTORS = {
    2: MarkDetector(
        _WEIGHTS / "recipe-2.safetensors",
        thresholds={"caliper": 4.0, "text": 3.0, "ruler": 2.5, "ink": 2.0, "doppler": 2.0, "other": 3.0},
        pooled={"caliper": 8, "text": 8, "ruler": 16, "ink": 24, "doppler": 4, "other": 4},
    ),
    3: MarkDetector(
        _WEIGHTS / "recipe-3.safetensors",
        thresholds={"caliper": 4.5, "text": 3.0, "ruler": 2.5, "ink": 3.5, "doppler": 2.0, "other": 3.0},
        pooled={"caliper": 8, "text": 8, "ruler": 16, "ink": 24, "doppler": 4, "other": 4},
    ),
}
_LATEST = DETECTORS[max(DETECTORS)]
find_marks, log_odds, THRESHOLDS = _LATEST.find, _LATEST.log_odds, _LATEST.thresholds

# How often the latest detector flags an image without the mark: the highest share in any true class of any
# dataset, and the highest upper 95% confidence bound. `benchmarks/marks.py` measures them.
FALSE_FLAGS = {
    "caliper": (0.0, 0.042),
    "text": (0.118, 0.162),
    "ruler": (0.057, 0.126),
    "ink": (0.027, 0.06),
    "doppler": (0.007, 0.042),
    "other": (0.047, 0.087),
}
