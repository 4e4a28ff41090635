"""Inpainting that keeps the grain.

A smooth fill is itself a mark in speckle or skin. So each hole gets the texture of the most similar place
nearby, shaded to meet the hole's rim.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy import ndimage

from sidelong.edits.pixels import bounds, grown, levels, like, plain

_RIM = 3  # pixels around a hole, by which a place is judged to be similar
_TURNS = np.exp(2j * np.pi * np.arange(12) / 12)
_DISTANCES = (1.0, 1.5, 2.2)  # in thicknesses of the hole
_RELAXED = 6  # rounds in which each filled pixel takes the mean of its four neighbours
_BESIDE = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], np.float32) / 4
_JUDGED = 1500  # pixels of a rim, and of a hole
_COARSEST = 16  # steps of the grid across a hole
_GRAIN = 5  # times the typical grain; what stands out more is an edge, and is not copied
_CALM = 0.15  # the weight of what a place has inside, which may be another mark or an edge

Place = tuple[slice, slice]


def filled(pixels: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """A copy that differs only inside `holes`."""
    result, pixels = pixels.copy(), plain(pixels) if holes.any() else pixels
    for place, own in parts_of(holes, _RIM):
        thickness = 2 * int(ndimage.distance_transform_cdt(np.pad(own, 1)).max()) + _RIM
        near, hole = around(place, own, int(max(_DISTANCES) * thickness) + 2 * _RIM, holes.shape)
        result[near][hole] = like(_patch(pixels[near], hole, holes[near], thickness), pixels)
    return result


def parts_of(mask: np.ndarray, gap: int = 0) -> Iterator[tuple[Place, np.ndarray]]:
    """The box of each part of a mask, and that part within it. Pieces up to twice `gap` apart are one."""
    if not mask.any():
        return
    x0, y0, x1, y1 = bounds(mask)
    inner = mask[y0:y1, x0:x1]
    parts = ndimage.label(grown(inner, gap), np.ones((3, 3)))[0] * inner
    for number, (rows, columns) in enumerate(ndimage.find_objects(parts), 1):
        place = slice(y0 + rows.start, y0 + rows.stop), slice(x0 + columns.start, x0 + columns.stop)
        yield place, parts[rows, columns] == number


def around(place: Place, own: np.ndarray, reach: int, shape: tuple[int, ...]) -> tuple[Place, np.ndarray]:
    """A box with `reach` more on each side, inside the image, and the part within that."""
    rows, columns = (
        slice(max(0, side.start - reach), min(length, side.stop + reach))
        for side, length in zip(place, shape, strict=False)
    )
    padded = np.zeros((rows.stop - rows.start, columns.stop - columns.start), bool)
    padded[place[0].start - rows.start :, place[1].start - columns.start :][: len(own), : own.shape[1]] = own
    return (rows, columns), padded


def smooth_fill(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each unknown pixel as the mean of the known ones near it, relaxed so that no seam shows."""
    if known.all() or not known.any():
        return values
    holes = (~known).astype(np.uint8)
    result = _pulled(np.dstack([values * known[..., None], known]).astype(np.float32))
    for _ in range(_RELAXED):
        result = cv2.copyTo(cv2.filter2D(result, -1, _BESIDE, borderType=cv2.BORDER_REPLICATE), holes, result)
    return result.reshape(values.shape)


def _pulled(sums: np.ndarray) -> np.ndarray:
    """The means, from a coarser grid where there are none. The last channel counts what the others sum."""
    height, width, _ = sums.shape
    weights = sums[..., -1:]
    means = sums[..., :-1] / np.where(weights > 0, weights, 1)
    if weights.all():
        return means
    even = cv2.copyMakeBorder(sums, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    coarse = _pulled(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    coarse = cv2.resize(coarse, None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)[:height, :width]
    coarse = cv2.blur(coarse, (3, 3), borderType=cv2.BORDER_REPLICATE)
    return np.where(weights > 0, means, coarse.reshape(means.shape))


def _patch(pixels: np.ndarray, hole: np.ndarray, holes: np.ndarray, thickness: int) -> np.ndarray:
    """The levels for the pixels of one `hole`, among all the `holes`.

    The shading is smooth, so for a thick hole it is worked out on a coarser grid.
    """
    step = max(1, thickness // _COARSEST)
    points, unknown, own = np.argwhere(hole), holes[::step, ::step], hole[::step, ::step]
    smooth = smooth_fill(levels(pixels[::step, ::step]) * ~unknown[..., None], ~unknown)
    rim = grown(own, _RIM) & ~unknown
    if not rim.any():
        return _at(smooth, points, step)
    shift = _best_shift(smooth, np.argwhere(rim), np.argwhere(own), unknown, thickness // step)
    rows, columns = (_mirrored(np.arange(side) + by, side) for side, by in zip(own.shape, shift, strict=True))
    sources = _mirrored(points + step * shift, np.array(hole.shape))
    there = tuple(sources.T)
    taken = np.where(holes[there][:, None], _at(smooth, sources, step), levels(pixels[there]))
    texture = taken - _at(smooth_fill(smooth[rows][:, columns], rim), points, step)
    most = _GRAIN * np.median(np.abs(texture)) + 1
    return _at(smooth, points, step) + texture.clip(-most, most)


def _at(values: np.ndarray, points: np.ndarray, step: int) -> np.ndarray:
    """The values of a grid at points of one that is `step` times finer."""
    if step == 1:
        return values[tuple(points.T)]
    planes = values.transpose(2, 0, 1)
    return np.column_stack(
        [ndimage.map_coordinates(each, points.T / step, order=1, mode="nearest") for each in planes]
    )


def _best_shift(
    smooth: np.ndarray, rim: np.ndarray, inside: np.ndarray, holes: np.ndarray, thickness: int
) -> np.ndarray:
    steps = np.outer(_DISTANCES, _TURNS).ravel() * thickness
    shifts = np.rint(np.column_stack([steps.imag, steps.real])).astype(int)

    def compared(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each shift, how the levels there differ from those here, and the share that lies in a hole."""
        points = points[:: -(-len(points) // _JUDGED)]
        rows, columns = (_mirrored(points[:, at] + shifts[:, [at]], holes.shape[at]) for at in (0, 1))
        difference = smooth[rows, columns] - smooth[tuple(points.T)]
        spread = difference.var(axis=1) + 0.1 * difference.mean(axis=1) ** 2
        return spread.mean(axis=1), holes[rows, columns].mean(axis=1)

    (outside, _), (within, blocked) = compared(rim), compared(inside)
    return shifts[np.argmin((outside + _CALM * within + 1) * (1 + 30 * blocked))]


def _mirrored(places: np.ndarray, length: int | np.ndarray) -> np.ndarray:
    places = places % (2 * length)
    return np.minimum(places, 2 * length - 1 - places)
