"""An image on its way through several edits, and the measure of what they did to its anatomy."""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Self

import cv2
import numpy as np
from msgspec import Struct

from sidelong.edits.pixels import AIR, brightest, grown, levels, radii, resized, resized_mask
from sidelong.io.sample import Box

LEAST_DETAIL, MOST_LOST = 0.9, 0.06
_BLUR = 2  # pixels; fine detail is what a blur of this width takes away
_GRID = 256  # samples along a side, at least, from which the loss is summed


class Harm(Struct, frozen=True):
    """What edits did to an image's anatomy."""

    detail: float = 1.0  # the correlation of its fine detail with the original's, where it was not painted
    lost: float = 0.0  # the share of its tissue that was painted over or cut off; the middle counts most

    @property
    def excess(self) -> str | None:
        """What is past its limit, as a clause to follow "it would"."""
        if self.lost > MOST_LOST:
            return f"paint over or cut off {self.lost:.0%} of the tissue (the limit is {MOST_LOST:.0%})"
        if self.detail < LEAST_DETAIL:
            return (
                f"leave fine detail that correlates at only {np.floor(100 * self.detail) / 100:.2f} with the "
                f"original's (the limit is {LEAST_DETAIL})"
            )
        return None


@dataclass(frozen=True)
class Done:
    """A line in the log of edits."""

    action: str
    detail: str = ""
    box: Box | None = None


@dataclass(frozen=True)
class Canvas:
    """The masks are of the original's height and width."""

    pixels: np.ndarray
    original: np.ndarray
    box: Box  # what `pixels` show of the original; it reaches outside where bands were added
    painted: np.ndarray  # where the pixels owe nothing to the original's
    lost: np.ndarray  # where tissue may have been painted over or cut off
    log: dict[str, Done] = field(default_factory=dict)  # by the cue's id

    @classmethod
    def of(cls, pixels: np.ndarray) -> Self:
        nowhere = np.zeros(pixels.shape[:2], bool)
        return cls(pixels, pixels, (0, 0, pixels.shape[1], pixels.shape[0]), nowhere, nowhere)

    @property
    def moved(self) -> bool:
        """Whether a mask of the original no longer fits."""
        height, width = self.lost.shape
        return self.pixels.shape[:2] != (height, width) or self.box != (0, 0, width, height)

    def showing(self, pixels: np.ndarray) -> Self:
        """The same view, with other values or at another size."""
        return replace(self, pixels=pixels)

    def painting(self, pixels: np.ndarray, where: np.ndarray, tissue: bool = True) -> Self:
        """Without `tissue`, what is painted over is known to be none."""
        x0, y0, x1, y1 = self.box
        height, width = self.lost.shape
        there = cut(resized_mask(where, (y1 - y0, x1 - x0)), (-x0, -y0, width - x0, height - y0))
        return replace(self, pixels=pixels, painted=self.painted | there, lost=self.lost | (there & tissue))

    def cropped(self, box: Box, tissue: bool = True) -> Self:
        """`box` is in the present pixels. Where it reaches outside them, they are padded with zeros."""
        corner, far = np.reshape(self.box, (2, 2))
        ends = corner + np.reshape(box, (2, 2)) * (far - corner) / self.pixels.shape[1::-1]
        x0, y0, x1, y1 = np.rint(ends).astype(int).ravel().tolist()
        view = x0, y0, max(x1, x0 + 1), max(y1, y0 + 1)
        gone = self._within(self.box) & ~self._within(view) & tissue
        return replace(self, pixels=cut(self.pixels, box), box=view, lost=self.lost | gone)

    def harm(self) -> Harm:
        return Harm(self._detail(), self.share_lost())

    def share_lost(self) -> float:
        if not self.lost.any():
            return 0.0
        step = max(1, min(self.lost.shape) // _GRID)
        lit = levels(brightest(self.original[::step, ::step])) > AIR
        weights = lit * (1 - radii(*lit.shape))
        return float(weights[self.lost[::step, ::step]].sum() / max(weights.sum(), 1))

    def _detail(self) -> float:
        before, painted = cut(self.original, self.box), cut(self.painted, self.box)
        after = resized(self.pixels, before.shape)
        if not (brightest(before != after) & ~painted).any():
            return 1.0
        kept, one, other = (~grown(painted, 3 * _BLUR)).view(np.uint8), _fine(before), _fine(after)
        (mean, spread), (new_mean, new_spread), (product, _) = (
            np.ravel(cv2.meanStdDev(each, mask=kept)) for each in (one, other, one * other)
        )
        if spread < 1e-3:  # a flat picture has none to lose
            return 1.0
        shared = abs(product - mean * new_mean)  # a negative keeps it all
        return min(1.0, float(shared / (spread * new_spread))) if new_spread else 0.0

    def _within(self, box: Box) -> np.ndarray:
        x0, y0, x1, y1 = (max(0, each) for each in box)
        inside = np.zeros_like(self.lost)
        inside[y0:y1, x0:x1] = True
        return inside


def _fine(pixels: np.ndarray) -> np.ndarray:
    grey = reduce(np.add, levels(pixels).transpose(2, 0, 1)) / pixels.shape[2]
    return grey - cv2.GaussianBlur(grey, (0, 0), _BLUR, borderType=cv2.BORDER_REFLECT)


def cut(array: np.ndarray, box: Box) -> np.ndarray:
    """The part of an array in a box, with zeros where the box reaches outside it."""
    x0, y0, x1, y1 = box
    part = array[max(0, y0) : y1, max(0, x0) : x1]
    if part.shape[:2] == (y1 - y0, x1 - x0):
        return part
    whole = np.zeros((y1 - y0, x1 - x0, *array.shape[2:]), array.dtype)
    whole[max(0, -y0) :, max(0, -x0) :][: part.shape[0], : part.shape[1]] = part
    return whole
