"""Inpainting that keeps the grain.

A smooth fill is itself a mark in speckle or skin. So each hole gets the texture of the most similar place
nearby, shaded to meet the hole's rim.
"""

from collections.abc import Iterator

import numpy as np
from scipy import ndimage

from sidelong.edits.pixels import bounds, grown, levels, like, plain

_RIM = 3  # pixels around a hole, by which a place is judged to be similar
_TURNS = np.exp(2j * np.pi * np.arange(12) / 12)
_DISTANCES = (1.0, 1.5, 2.2)  # in thicknesses of the hole
_RELAXED = 6  # rounds in which each filled pixel takes the mean of its four neighbours
_JUDGED = 1500  # pixels of a rim, and of a hole
_COARSEST = 16  # steps of the grid across a hole
_GRAIN = 5  # times the typical grain; what stands out more is an edge, and is not copied
_CALM = 0.15  # the weight of what a place has inside, which may be another mark or an edge

Place = tuple[slice, slice]


def filled(pixels: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """A copy that differs only inside `holes`."""
    result, pixels = pixels.copy(), plain(pixels)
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
    margins = [
        (side.start - wide.start, wide.stop - side.stop)
        for side, wide in zip(place, (rows, columns), strict=True)
    ]
    return (rows, columns), np.pad(own, margins)


def smooth_fill(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each unknown pixel as the mean of the known ones near it, relaxed so that no seam shows."""
    if known.all() or not known.any():
        return values
    weights = known[..., None].astype(np.float32)
    result = np.where(known[..., None], values, _pulled(values * weights, weights))
    rows, columns = np.nonzero(~known)
    up, down = np.maximum(rows - 1, 0), np.minimum(rows + 1, known.shape[0] - 1)
    left, right = np.maximum(columns - 1, 0), np.minimum(columns + 1, known.shape[1] - 1)
    for _ in range(_RELAXED):
        beside = result[up, columns] + result[down, columns] + result[rows, left] + result[rows, right]
        result[rows, columns] = beside / 4
    return result


def _pulled(sums: np.ndarray, weights: np.ndarray) -> np.ndarray:
    if weights.min() > 0:
        return sums / weights
    height, width, _ = sums.shape

    def halved(array: np.ndarray) -> np.ndarray:
        even = np.pad(array, ((0, height % 2), (0, width % 2), (0, 0)), "edge")
        return even[::2, ::2] + even[1::2, ::2] + even[::2, 1::2] + even[1::2, 1::2]

    coarse = _pulled(halved(sums), halved(weights)).repeat(2, 0).repeat(2, 1)[:height, :width]
    coarse = ndimage.uniform_filter(coarse, (3, 3, 1), mode="nearest")
    return np.where(weights > 0, sums / np.maximum(weights, 1), coarse)


def _patch(pixels: np.ndarray, hole: np.ndarray, holes: np.ndarray, thickness: int) -> np.ndarray:
    """The levels for the pixels of one `hole`, among all the `holes`.

    The shading is smooth, so for a thick hole it is worked out on a coarser grid.
    """
    step = max(1, thickness // _COARSEST)
    points, unknown, own = np.argwhere(hole), holes[::step, ::step], hole[::step, ::step]
    smooth = smooth_fill(levels(pixels[::step, ::step]) * ~unknown[..., None], ~unknown)
    rim = ndimage.maximum_filter(own, 2 * _RIM + 1) & ~unknown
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
