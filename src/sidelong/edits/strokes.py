"""A mark's own pixels: its strokes and dots, without the tissue between them.

A detector gives a region, and may take anatomy for a mark. Only what looks like paint there is taken.
"""

from itertools import pairwise

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage, special

from sidelong.edits.edit import Detector
from sidelong.edits.inpaint import Place, around, filled, parts_of, smooth_fill
from sidelong.edits.pixels import brightest, grown, levels, plain, radii, reduced, resized_mask
from sidelong.features.marks import KINDS, THRESHOLDS, log_odds
from sidelong.io.sample import Box

_EIGHT_WAYS = np.ones((3, 3), bool)
_LENIENCE = 0.5  # in log-odds, by which a mark may fall short of being flagged
_CERTAIN, _SURE, _LIKELY, _FRINGE = 0.98, 0.85, 0.5, 0.25  # chances that a cell holds a mark
_ROUNDS, _RINGS = 2, 2  # of searching; and of soft edge
_OPAQUE, _HAIRLINE = 0.8, 0.35  # of the way to the paint's colour: from the background, and from the median
_BUSY = 0.05  # of the pixels around a mark may look like hairlines
_ENOUGH = 500  # pixels a side; the detector of drawn marks sees no more
_FAINTEST = 12  # grey levels by which paint stands out
_BROADEST = 0.035  # of the image's side: a stroke is no broader
_MIDDLE = 0.55  # of the way to a corner
_SIDE, _WIDEST = 48, 25  # a tile is searched at this many pixels a side, for things up to so many wide
_COLOURED = ("ink", "doppler")


def drawn_marks(pixels: np.ndarray, kinds: tuple[str, ...], box: Box | None = None) -> np.ndarray:
    """The pixels of the marks of these kinds. In a `box` that another detector gave, a faint one will do.

    Anatomy can pass for a faint mark, so only calipers, which come in pairs, are sought below the detector's
    threshold. Erasing a mark can lay bare its lesser parts, so the search is repeated next to it.
    """
    found, sought = np.zeros(pixels.shape[:2], bool), [KINDS.index(kind) for kind in kinds]
    least = special.expit(min(THRESHOLDS[kind] for kind in kinds) - _LENIENCE)
    cells = None
    for _ in range(_ROUNDS):
        rest = filled(pixels, found)
        shares = special.expit(log_odds(reduced(rest, _ENOUGH)))
        own, total = shares[sought].sum(axis=0), shares.sum(axis=0)
        seeds = (own > least) | ((own > _FRINGE) & (total > _CERTAIN))
        if box:
            seeds |= (own > _FRINGE) & _cells_of(box, pixels.shape, own.shape)
        if cells is not None:
            seeds |= grown(cells, 4) & (total > _LIKELY)
        if "caliper" in kinds and (seeds.any() or found.any()):
            seeds |= shares[KINDS.index("caliper")] > _SURE
        new = ndimage.binary_propagation(seeds, _EIGHT_WAYS, total > _FRINGE)
        cells = new if cells is None else cells | new
        more = paint_in(rest, _as_pixels(new, pixels.shape), blots=bool(set(kinds) & set(_COLOURED)))
        if found.any() and more.any():  # what is left is paint only if it stands out as the first did
            first = np.quantile(_height(pixels, rest, found), 0.75)
            more[more] = _height(rest, filled(rest, more), more) > first / 2
        if not (more & ~found).any():
            break
        found |= more
    return found


def spotted_marks(pixels: np.ndarray, detector: Detector) -> np.ndarray:
    """The pixels of what stands out in the tiles that a cue's own detector points at."""
    found = np.zeros(pixels.shape[:2], bool)
    for _ in range(_ROUNDS):
        rest = filled(pixels, found)
        if (
            not (seen := detector(rest)).flag
            or not (more := paint_in(rest, _standing_out(rest, seen.box))).any()
        ):
            break
        found |= more
    return found


def boxed_mark(pixels: np.ndarray, detector: Detector) -> np.ndarray:
    """The pixels of a mark that fills its detector's box, such as an inset, with a little to spare."""
    found, seen = np.zeros(pixels.shape[:2], bool), detector(pixels)
    x0, y0, x1, y1 = seen.box
    found[y0:y1, x0:x1] = seen.flag
    return grown(found, max(found.shape) // 100 + 1)


def kinds_in(pixels: np.ndarray, box: Box) -> np.ndarray:
    """For each kind, whether the box holds a mark that is likeliest to be of that kind."""
    shares = special.expit(log_odds(reduced(pixels, _ENOUGH)))
    sure = (shares.sum(axis=0) > _SURE) & _cells_of(box, pixels.shape, shares.shape[1:])
    return (np.arange(len(KINDS)) == shares[:, sure].sum(axis=1).argmax()) & sure.any()


def paint_in(pixels: np.ndarray, region: np.ndarray, blots: bool = False) -> np.ndarray:
    """The pixels of `region` that are paint. A blot may be a lesion, and is left unless `blots`."""
    found, side = np.zeros_like(region), region.size**0.5
    reach = max(1, round(side / _ENOUGH))  # of a soft edge, a shadow or the ringing of JPEG
    pixels = plain(pixels)
    for place, part in parts_of(region):
        near, own = around(place, part, 6 * reach, region.shape)
        paint = _paint(levels(pixels[near]), own, region[near], reach)
        if paint.any() and not blots:
            paint &= ~_blots(paint, max(3, round(_BROADEST * side)), near, region.shape)
        found[near] |= paint
    return found


def _paint(values: np.ndarray, own: np.ndarray, region: np.ndarray, reach: int) -> np.ndarray:
    """What has the paint's full colour, or a colour foreign to the tissue, or is a hairline of the paint."""
    under = smooth_fill(values, ~region)[own]
    rise = values[own] - under
    height = np.linalg.norm(rise, axis=1) / values.shape[2] ** 0.5
    found = np.zeros_like(own)
    if (peak := np.quantile(height, 0.98)) < _FAINTEST:
        return found
    top = height >= 0.8 * peak
    brighter = rise[top].sum(axis=1) > 0
    way = np.median(values[own][top][brighter == (brighter.mean() >= 0.5)], axis=0) - under
    way /= np.maximum((way**2).sum(axis=1, keepdims=True), _FAINTEST**2)
    hairline = (_above_median(values, own, reach) * way).sum(axis=1) > _HAIRLINE
    around_it = (
        _above_median(values, grown(own, 4 * reach) & ~region, reach) @ np.median(way, axis=0) > _HAIRLINE
    )
    if around_it.sum() > max(_BUSY, hairline.mean() / 2) * len(around_it):  # the grain of the tissue itself
        return found
    tint = np.ptp(rise, axis=1)
    found[own] = (
        hairline | ((rise * way).sum(axis=1) > _OPAQUE) | (tint > max(2 * _FAINTEST, 0.3 * tint.max()))
    )
    return _with_fringe(values, found, reach)


def _above_median(values: np.ndarray, where: np.ndarray, reach: int) -> np.ndarray:
    """For each pixel of a mask, its levels less the median of a small square around it."""
    medians = np.empty_like(values)
    for row, column in np.ndindex(*np.minimum(reach, where.shape)):
        own = values[row::reach, column::reach]
        medians[row::reach, column::reach] = cv2.medianBlur(own, 5).reshape(own.shape)
    return values[where] - medians[where]


def _with_fringe(values: np.ndarray, paint: np.ndarray, reach: int) -> np.ndarray:
    """Ring by ring, for as long as a ring stands out more than the one beyond it."""
    if not paint.any():
        return paint
    rings = [grown(paint, step * reach) for step in range(_RINGS + 2)]
    off = []
    for inner, outer in pairwise(rings):
        ring = outer & ~inner
        off.append(np.abs(values - smooth_fill(values, ~outer))[ring].mean() if ring.any() else 0)
    return rings[max((step + 1 for step in range(_RINGS) if off[step] > 1.3 * off[-1] + 0.5), default=0)]


def _blots(paint: np.ndarray, broadest: int, near: Place, shape: tuple[int, ...]) -> np.ndarray:
    """The parts that are too broad for a stroke, lie in the middle of the image, and are no rectangle."""
    solid = ndimage.minimum_filter(paint, broadest, mode="constant")
    if not solid.any():
        return solid
    found = np.zeros_like(paint)
    central = radii(*shape)[near] < _MIDDLE
    for place, part in parts_of(paint):
        if (solid[place] & part & central[place]).any() and part.mean() < 0.9:
            found[place] |= part
    return found


def _height(marked: np.ndarray, erased: np.ndarray, where: np.ndarray) -> np.ndarray:
    return brightest(np.abs(levels(marked[where][None]) - levels(erased[where][None])))[0]


def _as_pixels(cells: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """With half a cell to spare."""
    return resized_mask(grown(cells.repeat(2, 0).repeat(2, 1), 1), shape)


def _cells_of(box: Box, shape: tuple[int, ...], grid: tuple[int, ...]) -> np.ndarray:
    x0, y0, x1, y1 = np.rint(np.multiply(box, np.tile(np.divide(grid, shape[:2])[::-1], 2))).astype(int)
    cells = np.zeros(grid, bool)
    cells[y0:y1, x0:x1] = True
    return cells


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
