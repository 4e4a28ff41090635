"""A coarse comparison that tolerates cropping, to choose the few pairs worth a close look."""

from functools import cache
from itertools import product

import numpy as np

from sidelong.copies.resampling import blur, detail

SKETCH_SIDE = 32
WAVES = 12  # cosines along each axis of a descriptor

# The spans of an axis that are tried, as (start, end). Beyond 0 and 1, this image is the cropped one.
_CUTS = (-0.1, -0.05, 0.0, 0.05, 0.1)
_SPANS = np.array([(start, 1 - end) for start, end in product(_CUTS, _CUTS)])
_WHOLE = len(_SPANS) // 2


def sketch(thumbnail: np.ndarray) -> np.ndarray:
    """The thumbnail's larger shapes at even contrast, as (32, 32) int8."""
    shapes = detail(blur(thumbnail.astype(np.float32), 2.0, SKETCH_SIDE), 4.0, 1.0)
    return np.rint(np.clip(shapes * 40, -127, 127)).astype(np.int8)


def describe(sketches: np.ndarray) -> np.ndarray:
    """A unit vector for each sketch: its slow cosine coefficients, with the border faded out."""
    basis = _bases()[_WHOLE]
    return _unit((basis @ sketches.astype(np.float32) @ basis.T).reshape(len(sketches), -1))


def search_keys(sketches: np.ndarray, waves: int) -> np.ndarray:
    """Unit vectors of the slowest `waves` cosines each way, less what the whole dataset has in common."""
    keys = np.empty((len(sketches), waves**2), np.float32)
    for start in range(0, len(sketches), 1024):
        whole = describe(sketches[start : start + 1024]).reshape(-1, WAVES, WAVES)
        keys[start : start + 1024] = whole[:, :waves, :waves].reshape(len(whole), -1)
    keys -= keys.mean(axis=0)
    return _unit(keys)


def turn(picture: np.ndarray, way: int) -> np.ndarray:
    """One of the eight ways to flip a picture or turn it by right angles. Way 0 leaves it as it is."""
    return np.ascontiguousarray(np.rot90(picture.T if way >= 4 else picture, way))


def turnless_keys(sketches: np.ndarray) -> np.ndarray:
    """As `search_keys`, but the same for all eight ways.

    A flip changes only the signs of the odd cosines, and a turn swaps the axes as well.
    """
    rows, columns = np.triu_indices(WAVES)
    keys = np.empty((len(sketches), 2 * len(rows)), np.float32)
    even = (np.arange(WAVES)[:, None] % 2 == 0) & (np.arange(WAVES) % 2 == 0)
    for start in range(0, len(sketches), 1024):
        waves = describe(sketches[start : start + 1024]).reshape(-1, WAVES, WAVES)
        waves = np.where(even, waves, np.abs(waves))
        one, other = waves[:, rows, columns], waves[:, columns, rows]
        keys[start : start + 1024] = np.hstack([one + other, np.abs(one - other)])
    keys -= keys.mean(axis=0)
    return _unit(keys)


def best_turns(one: np.ndarray, others: np.ndarray, limit: float) -> list[tuple[int, int]]:
    """Those of the others that one sketch comes within `limit` of, once it is turned; and the way."""
    distances = 1 - describe(others) @ describe(np.stack([turn(one, way) for way in range(8)])).T
    ways, least = distances.argmin(axis=1), distances.min(axis=1)
    return [(int(at), int(ways[at])) for at in np.argsort(least) if ways[at] and least[at] <= limit]


def best_crops(one: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far each of the others is from one sketch, under the crop that brings them closest.

    Returns the distances (1 − cosine), and the part of each that `one` shows, as `align` takes it.
    """
    bases, spans = _bases().reshape(-1, SKETCH_SIDE), len(_SPANS)
    views = (bases @ one.astype(np.float32) @ bases.T).reshape(spans, WAVES, spans, WAVES)
    views = views.transpose(0, 2, 1, 3).reshape(spans**2, -1)
    cosines = describe(others) @ views.T / _lengths(views)
    parts = _SPANS[np.stack(np.divmod(cosines.argmax(axis=1), spans), axis=1)]  # of `one`, so turn them round
    return 1 - cosines.max(axis=1), (np.array([0, 1]) - parts[..., :1]) / np.diff(parts)


@cache
def _bases() -> np.ndarray:
    """Faded cosines laid over each span, shaped (span, wave, pixel)."""
    pixels = (np.arange(SKETCH_SIDE) + 0.5) / SKETCH_SIDE
    at = np.clip((pixels - _SPANS[:, :1]) / np.diff(_SPANS), 0, 1)[:, None, :]
    return (np.sin(np.pi * at) * np.cos(np.pi * at * np.arange(WAVES)[:, None])).astype(np.float32)


def _lengths(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows)) + 1e-9


def _unit(rows: np.ndarray) -> np.ndarray:
    rows /= _lengths(rows)[:, None]
    return rows
