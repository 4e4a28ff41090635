"""Colour and stain normalisation, after Reinhard and others (2001): one mean and one spread for all images.

Unlike a `PropertyEdit`, it measures the whole of the tissue, so it may level away some of the disease too.
Only a trial can say whether that is worth it.
"""

from typing import Self

import numpy as np

from sidelong.edits.canvas import Canvas, Done
from sidelong.edits.edit import Edit, Examples
from sidelong.edits.pixels import AIR, levels, like
from sidelong.features.properties.levels import evenly

_GRID = 96  # samples along a side
_MOST_GAIN = 3  # beyond this, a nearly flat channel would become noise
# Brightness, yellow against blue, and red against green. The rows are orthonormal.
_AXES = (np.array([[1, 1, 1], [1, 1, -2], [1, -1, 0]]) / np.sqrt([[3], [6], [2]])).astype(np.float32)


class StainEdit(Edit, frozen=True, tag="stain"):
    common: np.ndarray  # the mean and the standard deviation along each of the axes

    levelling = "The brightness, contrast and colours of every image are brought to one mean and spread."

    @classmethod
    def learn(cls, examples: Examples) -> Self:
        return cls(np.median(np.concatenate(examples.both(moments)), axis=0))

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        values, (mean, spread) = levels(canvas.pixels), moments(canvas.pixels)
        gain = np.minimum(self.common[1] / np.maximum(spread, 1e-3), _MOST_GAIN)
        moved = ((_opponent(values) - mean) * gain + self.common[0]) @ _AXES
        moved = moved if values.shape[2] == 3 else moved.mean(axis=2, keepdims=True)
        lit = values.max(axis=2, keepdims=True) > AIR
        return canvas.showing(like(np.where(lit, moved, values), canvas.pixels)), Done("levelled")


def moments(pixels: np.ndarray) -> np.ndarray:
    """(2, 3), of all that is not black."""
    rows, columns = (evenly(side, _GRID) for side in pixels.shape[:2])
    values = levels(pixels[rows[:, None], columns]).reshape(_GRID**2, -1)
    lit = values.max(axis=1) > AIR
    own = _opponent(values[lit] if lit.any() else values)
    return np.array([own.mean(axis=0), own.std(axis=0)])


def _opponent(values: np.ndarray) -> np.ndarray:
    return np.broadcast_to(values, (*values.shape[:-1], 3)) @ _AXES.T
