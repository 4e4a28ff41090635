"""Edits of an image's size and shape."""

from dataclasses import dataclass

import numpy as np

from sidelong.edits.pixels import resized
from sidelong.edits.protocol import Canvas, Done, Flipped
from sidelong.io.sample import Box

_SMALLEST = 0.05  # the quantile of the sizes from which the common one is taken
_SHRINK = 0.8  # of that; so every image is resampled, and none is sharper for having been left alone


@dataclass(frozen=True)
class SizeEdit:
    """Implements `Edit`."""

    shapes: tuple[np.ndarray, np.ndarray]  # of some images without the cue, and with it

    name = "size"
    flipping = (
        "The larger images are reduced to the size of the others. Enlarging would not bring back detail, so "
        "the others are not edited. The sham resamples an image without reducing it much."
    )

    @property
    def levelling(self) -> str:
        return f"Every image is resized to the area of a square of {self._common:.0f} pixels a side."

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        own, other = (np.median(_sizes(self.shapes[each])) for each in (has, not has))
        if other >= own:
            return None
        sham = resized(pixels, np.maximum(np.subtract(pixels.shape[:2], 1), 1))
        return Flipped(_at_size(pixels, rng.choice(_sizes(self.shapes[not has]))), sham)

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        """A larger image goes by way of the smaller group's size, and so loses what those have lost."""
        pixels, smaller = canvas.pixels, min(np.median(_sizes(each)) for each in self.shapes)
        if _SHRINK**0.5 * (pixels.shape[0] * pixels.shape[1]) ** 0.5 > smaller:
            pixels = _at_size(pixels, smaller)
        pixels = _at_size(pixels, self._common)
        return canvas.resized(pixels), Done("resized", f"to {pixels.shape[1]} × {pixels.shape[0]}")

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        return canvas.resized(_at_size(canvas.pixels, self._common * rng.uniform(0.9, 1 / _SHRINK)))

    @property
    def _common(self) -> float:
        return _SHRINK * float(np.quantile(_sizes(np.vstack(self.shapes)), _SMALLEST))


@dataclass(frozen=True)
class ShapeEdit:
    """Implements `Edit`."""

    shapes: tuple[np.ndarray, np.ndarray]

    name = "shape"
    flipping = (
        "Each image is cropped to the proportions of the other group. The sham crops as much, but keeps the "
        "proportions."
    )

    @property
    def levelling(self) -> str:
        return (
            f"Every image is cropped about its centre until it is {self._common:.2f} times as wide as high."
        )

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        canvas, (height, width) = Canvas(pixels, pixels), pixels.shape[:2]
        edited = canvas.cropped(_centred(pixels, rng.choice(_aspects(self.shapes[not has])))).pixels
        sham = canvas.cropped(_centred(pixels, width / height, (edited.size / pixels.size) ** 0.5))
        return Flipped(edited, sham.pixels)

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        box = _centred(canvas.pixels, self._common)
        return canvas.cropped(box), Done("cropped", box=box)

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        return canvas.cropped(_centred(canvas.pixels, rng.choice(_aspects(self.shapes[rng.integers(2)]))))

    @property
    def _common(self) -> float:
        """Midway between the groups, so that both lose as much."""
        return float(np.prod([np.median(_aspects(each)) for each in self.shapes]) ** 0.5)


def _sizes(shapes: np.ndarray) -> np.ndarray:
    return np.sqrt(shapes.prod(axis=1))


def _aspects(shapes: np.ndarray) -> np.ndarray:
    return shapes[:, 1] / shapes[:, 0]


def _at_size(pixels: np.ndarray, size: float) -> np.ndarray:
    shape = np.array(pixels.shape[:2])
    return resized(pixels, np.rint(shape * size / shape.prod() ** 0.5).clip(1))


def _centred(pixels: np.ndarray, aspect: float, zoom: float = 1.0) -> Box:
    height, width, _ = pixels.shape
    across, down = (
        max(1, round(zoom * side)) for side in (min(width, height * aspect), min(height, width / aspect))
    )
    left, top = (width - across) // 2, (height - down) // 2
    return left, top, left + across, top + down
