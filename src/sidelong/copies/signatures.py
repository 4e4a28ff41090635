"""A short code for each image, by which it can be known again but not seen.

Each bit says on which side of a fixed random plane the image's fine texture lies. Copies agree in nearly all
bits, and other images in about half. Saved audits hold these codes, so what decides them must not change.
"""

import hashlib
from collections.abc import Iterable
from functools import cache, partial

import numpy as np
from numpy.typing import ArrayLike

from sidelong.copies.likeness import grain_of, turn
from sidelong.features.thumbnails import is_blank
from sidelong.features.workers import Mapper

BYTES = 32
_NONE = np.zeros((0, BYTES), np.uint8)
_DIFFERING, _DIFFERING_IF_TINY = 36, 6  # bits
_TINY = 48  # pixels; smaller pictures have so little texture that unrelated ones can agree well
_MOST_ALIKE = 64  # codes that are compared for each two bytes in common


def signatures(thumbnails: Iterable[ArrayLike], spread: Mapper = map) -> np.ndarray:
    """In sorted order, so that a code's place tells nothing. Blank images have none."""
    return np.unique(np.vstack([_NONE, *spread(partial(_codes, 1), thumbnails)]), axis=0)


def among(
    known: np.ndarray,
    thumbnails: Iterable[ArrayLike],
    shapes: Iterable[tuple[int, int]],
    spread: Mapper = map,
) -> np.ndarray:
    """For each thumbnail and the shape of its image, whether it is `known`, even flipped or turned."""
    bands = np.ascontiguousarray(known).view("<u2")
    orders = np.argsort(bands, axis=0, kind="stable")
    sorted_bands = np.take_along_axis(bands, orders, axis=0).T.copy()
    found = []
    for codes, shape in zip(spread(partial(_codes, 8), thumbnails), shapes, strict=True):
        near = [np.zeros(0, int)]
        for band, values in enumerate(codes.view("<u2").T):
            starts, ends = (np.searchsorted(sorted_bands[band], values, side) for side in ("left", "right"))
            near += [
                orders[start:end, band][:_MOST_ALIKE]
                for start, end in zip(starts, ends, strict=True)
                if end > start
            ]
        differing = np.bitwise_count(known[np.concatenate(near), None] ^ codes).sum(axis=2)
        most = _DIFFERING if min(shape) >= _TINY else _DIFFERING_IF_TINY
        found.append((differing <= most).any())
    return np.array(found, bool)


def _codes(ways: int, thumbnail: ArrayLike) -> np.ndarray:
    """For so many ways to turn it."""
    if is_blank(picture := np.asarray(thumbnail)):
        return _NONE
    grain = grain_of(picture.astype(np.float32))[4:-4, 4:-4]
    flat = np.reshape([turn(grain, way) for way in range(ways)], (ways, -1))
    return np.ascontiguousarray(np.packbits(flat @ _planes(flat.shape[1]) > 0, axis=1))


@cache
def _planes(size: int) -> np.ndarray:
    """From a hash, since a library's random numbers may change between its releases."""
    bits = np.unpackbits(
        np.frombuffer(hashlib.shake_256(b"sidelong signatures 1").digest(size * BYTES), np.uint8)
    )
    return bits.reshape(size, -1).astype(np.float32) * 2 - 1
