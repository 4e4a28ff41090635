"""The pixels of a cue that is a mark."""

from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage, special

from sidelong.edits.detector import Detector
from sidelong.edits.filling import filled
from sidelong.edits.pixels import levels, reduced, resized_mask
from sidelong.features.marks import KINDS, THRESHOLDS, log_odds
from sidelong.io.sample import Box

_EIGHT_WAYS = np.ones((3, 3), bool)
_LENIENCE = 0.5  # in log-odds, by which a mark may fall short of being flagged
_CERTAIN, _SURE, _LIKELY, _FRINGE = 0.98, 0.85, 0.5, 0.25  # chances that a cell holds a mark
_OWN_KIND = 0.25  # the chance, somewhere in a mark, of its being the kind that is sought
_ROUNDS = 3
_ENOUGH = 500  # pixels a side; the detector of drawn marks sees no more
_MOST = 0.35  # of the image; more is no mark
_SIDE, _WIDEST = 48, 25  # a tile is searched at this many pixels a side, for things up to so many wide
_FAINTEST = 12  # grey levels


@dataclass(frozen=True)
class Drawn:
    """Finds marks of some kinds with the detector of drawn marks."""

    kinds: tuple[str, ...]

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """Only an image with a plain mark is searched for fainter ones, since anatomy can pass for those.

        Erasing a mark can lay bare its lesser parts, so the search is repeated next to it.
        """
        small = reduced(pixels, _ENOUGH)
        shares, own = self._shares(small)
        plain = special.expit(min(THRESHOLDS[kind] for kind in self.kinds) - _LENIENCE)
        seeds = (own > plain) | ((own > _OWN_KIND) & (shares.sum(axis=0) > _CERTAIN))
        cells = _patches(shares, seeds | ((own > _SURE) & seeds.any()))
        if not cells.any() or cells.mean() > _MOST:
            return np.zeros(pixels.shape[:2], bool)
        for _ in range(_ROUNDS - 1):
            shares, own = self._shares(filled(small, _as_pixels(cells, small.shape)))
            beside = ndimage.maximum_filter(cells, 9) & (shares.sum(axis=0) > _LIKELY)
            if not ((more := _patches(shares, beside | (own > _SURE))) & ~cells).any():
                break
            cells = cells | more
        return _as_pixels(cells, pixels.shape)

    def _shares(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """In each cell, the chance of each kind, and that of those that are sought."""
        shares = special.expit(log_odds(pixels))
        return shares, shares[[KINDS.index(kind) for kind in self.kinds]].sum(axis=0)


@dataclass(frozen=True)
class Spotted:
    """Finds what stands out in the tile that a cue's own detector points at, until it points at none."""

    detector: Detector
    most: float = _MOST  # of the image

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        found, rest = np.zeros(pixels.shape[:2], bool), pixels
        for _ in range(_ROUNDS):
            if not (seen := self.detector(rest)).flag:
                break
            more = _drawn_in(rest, seen.box)
            more = more if (more & ~found).any() else _standing_out(rest, seen.box)
            if not (more & ~found).any() or (more | found).mean() > self.most:
                break
            found |= more
            rest = filled(pixels, found)
        return found


def kinds_in(pixels: np.ndarray, box: Box) -> np.ndarray:
    """For each kind, whether the box holds a mark that is likeliest to be of that kind."""
    shares = special.expit(log_odds(pixels))
    sure = (shares.sum(axis=0) > _SURE) & _cells_of(box, pixels.shape, shares.shape[1:])
    return (np.arange(len(KINDS)) == shares[:, sure].sum(axis=1).argmax()) & sure.any()


def _patches(shares: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """The whole of each mark that has a seed in it."""
    return ndimage.binary_propagation(seeds, _EIGHT_WAYS, shares.sum(axis=0) > _FRINGE)


def _as_pixels(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """With half a cell to spare, for soft edges, shadows and the ringing of JPEG."""
    return resized_mask(ndimage.maximum_filter(cells.repeat(2, 0).repeat(2, 1), 3), shape)


def _cells_of(box: Box, shape: tuple[int, ...], grid: tuple[int, ...]) -> np.ndarray:
    x0, y0, x1, y1 = np.rint(np.multiply(box, np.tile(np.divide(grid, shape[:2])[::-1], 2))).astype(int)
    cells = np.zeros(grid, bool)
    cells[y0:y1, x0:x1] = True
    return cells


def _drawn_in(pixels: np.ndarray, box: Box) -> np.ndarray:
    shares = special.expit(log_odds(pixels))
    seeds = (shares.sum(axis=0) > _LIKELY) & _cells_of(box, pixels.shape, shares.shape[1:])
    return _as_pixels(_patches(shares, seeds), pixels.shape[:2])


def _standing_out(pixels: np.ndarray, box: Box) -> np.ndarray:
    """What differs most from its surroundings in the box, with whatever like it is joined on or close by."""
    x0, y0, x1, y1 = box
    across, down = x1 - x0, y1 - y0
    near = np.s_[max(0, y0 - down) : y1 + down, max(0, x0 - across) : x1 + across]
    part = levels(pixels[near])
    zoom = min(1, _SIDE / max(across, down))
    size = max(1, round(part.shape[1] * zoom)), max(1, round(part.shape[0] * zoom))
    small = np.dstack(
        [
            np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.BOX))
            for plane in part.transpose(2, 0, 1)
        ]
    )
    widest = max(3, round(_WIDEST * zoom * max(across, down) / _SIDE)) | 1
    rough = ndimage.median_filter(small[::2, ::2], (widest, widest, 1), mode="reflect")
    height = np.abs(small - rough.repeat(2, 0).repeat(2, 1)[: size[1], : size[0]]).max(axis=2)
    left, top = x0 - near[1].start, y0 - near[0].start
    inside = _cells_of((left, top, left + across, top + down), part.shape, height.shape)
    found = np.zeros(pixels.shape[:2], bool)
    if (peak := height[inside].max(initial=0)) >= _FAINTEST:
        joined = ndimage.maximum_filter(height > 0.5 * peak, 5)
        mark = ndimage.binary_propagation(inside & (height > 0.8 * peak), _EIGHT_WAYS, joined)
        found[near] = resized_mask(mark, part.shape)
    return found
