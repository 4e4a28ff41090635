"""Inpainting that keeps the grain.

A smooth fill is itself a mark in speckle or skin. So each hole gets the texture of the most similar place
nearby, shaded to meet the hole's rim.
"""

import numpy as np
from scipy import ndimage

from sidelong.edits.pixels import levels, like

_RIM = 3  # pixels around a hole, by which a place is judged to be similar
_TURNS = np.exp(2j * np.pi * np.arange(12) / 12)
_DISTANCES = (1.0, 1.5, 2.2)  # in thicknesses of the hole
_JUDGED = 1500  # pixels of a rim, and of a hole
_CALM = 0.15  # the weight of what a place has inside, which may be another mark or an edge


def filled(pixels: np.ndarray, holes: np.ndarray) -> np.ndarray:
    """A copy that differs only inside `holes`."""
    result = pixels.copy()
    parts, _ = ndimage.label(holes, np.ones((3, 3)))
    for number, place in enumerate(ndimage.find_objects(parts), 1):
        thickness = 2 * int(ndimage.distance_transform_cdt(np.pad(parts[place] == number, 1)).max()) + _RIM
        reach = int(max(_DISTANCES) * thickness) + 2 * _RIM
        near = tuple(slice(max(0, side.start - reach), side.stop + reach) for side in place)
        hole = parts[near] == number
        result[near][hole] = like(_patch(levels(pixels[near]), hole, holes[near], thickness), pixels)
    return result


def smooth_fill(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Each unknown pixel as the mean of the known ones, at the finest scale that has some near it."""
    if known.all() or not known.any():
        return values
    weights = known[..., None].astype(np.float32)
    return np.where(known[..., None], values, _pulled(values * weights, weights))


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


def _patch(values: np.ndarray, hole: np.ndarray, holes: np.ndarray, thickness: int) -> np.ndarray:
    """The levels for the pixels of one `hole`, among all the `holes`."""
    smooth = smooth_fill(values, ~holes)
    rim = ndimage.maximum_filter(hole, 2 * _RIM + 1) & ~holes
    if not rim.any():
        return smooth[hole]
    shift = _best_shift(smooth, np.argwhere(rim), np.argwhere(hole), holes, thickness)
    rows, columns = (
        _mirrored(np.arange(side) + step, side) for side, step in zip(hole.shape, shift, strict=True)
    )
    moved = smooth[rows][:, columns]
    return (moved + smooth_fill(values - moved, rim))[hole]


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

    (around, _), (within, blocked) = compared(rim), compared(inside)
    return shifts[np.argmin((around + _CALM * within + 1) * (1 + 30 * blocked))]


def _mirrored(places: np.ndarray, length: int) -> np.ndarray:
    places = places % (2 * length)
    return np.minimum(places, 2 * length - 1 - places)
