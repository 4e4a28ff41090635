"""A real mark, lifted from its image so that it can be put on another."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image
from scipy import ndimage

from sidelong.edits.filling import around, parts_of, smooth_fill
from sidelong.edits.pixels import bounds, levels, like, resized_mask

_SAME_SCALE = 1.2  # within this ratio of sizes a mark is moved as it is, since resampling would blur it
_SOLID = 0.75  # the opacity from which a pixel keeps its own colour
_PEAK = 0.9  # the quantile, among a mark's pixels, that shows its paint


@dataclass(frozen=True)
class Stamp:
    """The arrays list the pixels of the mark's mask."""

    shape: tuple[int, int]  # of the image that it came from
    corner: tuple[int, int]  # the row and column at which its box begins there
    mask: np.ndarray  # packed, of that box
    sides: tuple[int, int]  # of that box
    paint: np.ndarray  # uint8 levels, (pixels, channels)
    opacity: np.ndarray  # uint8

    @classmethod
    def lifted(cls, pixels: np.ndarray, mask: np.ndarray) -> Self:
        x0, y0, x1, y1 = bounds(mask)
        paint, opacity = np.zeros(pixels.shape, np.uint8), np.zeros(mask.shape, np.uint8)
        for place, part in parts_of(mask):
            near, own = around(place, part, 4, mask.shape)
            paint[near][own], opacity[near][own] = _unmixed(levels(pixels[near]), own, mask[near])
        height, width = mask.shape
        packed = np.packbits(mask[y0:y1, x0:x1])
        return cls((height, width), (y0, x0), packed, (y1 - y0, x1 - x0), paint[mask], opacity[mask])

    @property
    def share(self) -> float:
        """Of its image."""
        return len(self.opacity) / (self.shape[0] * self.shape[1])

    def place(self, shape: tuple[int, ...], stray: np.ndarray) -> tuple[slice, slice]:
        """Its box in an image of this shape: where it was, but for `stray`, in shares of the sides."""
        ratios = np.divide(shape[:2], self.shape)
        zoom = float(ratios.min())
        zoom = 1.0 if 1 / _SAME_SCALE < zoom < _SAME_SCALE else zoom
        sides = np.rint(np.multiply(self.sides, zoom)).astype(int).clip(1, shape[:2])
        room = np.subtract(self.shape, self.sides)
        along = np.where(room > 0, np.divide(self.corner, np.maximum(room, 1)), 0.5)
        spare = np.subtract(shape[:2], sides)
        top, left = np.rint(along * spare + stray * shape[:2]).astype(int).clip(0, spare)
        return slice(top, top + sides[0]), slice(left, left + sides[1])

    def footprint(self, shape: tuple[int, ...], place: tuple[slice, slice]) -> np.ndarray:
        found = np.zeros(shape[:2], bool)
        found[place] = resized_mask(self._mask(), found[place].shape)
        return found

    def pressed(
        self, pixels: np.ndarray, place: tuple[slice, slice], paint: np.ndarray | None = None
    ) -> np.ndarray:
        """A copy with the mark in `place`; or with the same strokes, showing the image `paint` there."""
        under = levels(pixels[place])
        opacity = self._spread(self.opacity[:, None], under.shape) / 255
        if paint is not None:
            colour = opacity * levels(paint[place])
        else:
            colour = self._spread(self.paint * (self.opacity[:, None] / 255), under.shape)
            colour = colour.mean(axis=2, keepdims=True) if pixels.shape[2] == 1 else colour
        result = pixels.copy()
        result[place] = np.where(opacity > 0, like(under * (1 - opacity) + colour, pixels), pixels[place])
        return result

    def _mask(self) -> np.ndarray:
        return np.unpackbits(self.mask, count=self.sides[0] * self.sides[1]).reshape(self.sides).astype(bool)

    def _spread(self, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        planes = np.zeros((values.shape[1], *self.sides), np.float32)
        planes[:, self._mask()] = values.T
        size = shape[1], shape[0]
        return np.dstack(
            [np.asarray(Image.fromarray(each).resize(size, Image.Resampling.BILINEAR)) for each in planes]
        )


def _unmixed(values: np.ndarray, own: np.ndarray, masked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The paint and the opacity that turn the background into one mark. The tissue's grain is left out."""
    under = smooth_fill(ndimage.uniform_filter(smooth_fill(values, ~masked), (3, 3, 1)), ~masked)[own]
    seen, rise = values[own], values[own] - under
    height = np.linalg.norm(rise, axis=1)
    paint = (
        np.median(seen[height >= np.quantile(height, _PEAK) * 0.5 + height.max() * 0.35], axis=0)
        if height.any()
        else seen[0]
    )
    way = paint - under
    length = np.maximum(np.linalg.norm(way, axis=1), 1)
    along = (rise * way).sum(axis=1) / length
    grain = (values - ndimage.uniform_filter(values, (5, 5, 1)))[~masked]
    noise = 3 * 1.48 * float(np.median(np.linalg.norm(grain, axis=1))) if len(grain) else 0.0
    floor = np.clip(noise, 0.12 * length, 0.5 * length)
    opacity = np.where(along > floor, along / length, 0).clip(0, 1)
    solid = (opacity >= _SOLID) | (height > _SOLID * np.median(length))
    colours = np.where(solid[:, None], seen, paint)
    return np.rint(colours).astype(np.uint8), np.rint(255 * np.where(solid, 1, opacity)).astype(np.uint8)
