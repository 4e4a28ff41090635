"""A short code for each image, by which it can be known again but not seen.

Each bit says on which side of a fixed random plane the image's fine texture lies. Copies agree in nearly all
bits, and other images in about half. Saved audits hold these codes, so what decides them must not change.
"""

import hashlib
from collections.abc import Iterable
from functools import cache
from itertools import islice

import numpy as np

from sidelong.copies.likeness import grain_of, turn
from sidelong.features.thumbnails import is_blank

BYTES = 32
_BATCH = 64
_DIFFERING, _DIFFERING_IF_TINY = 36, 6  # bits
_TINY = 48  # pixels; smaller pictures have so little texture that unrelated ones can agree well
_MOST_ALIKE = 64  # codes that are compared for each two bytes in common


def signatures(thumbnails: Iterable[np.ndarray]) -> np.ndarray:
    """In sorted order, so that a code's place tells nothing. Blank images have none."""
    grains, codes = (
        (_grain(each) for each in thumbnails if not is_blank(each)),
        [np.zeros((0, BYTES), np.uint8)],
    )
    while batch := list(islice(grains, _BATCH)):
        codes.append(_codes(batch))
    return np.unique(np.vstack(codes), axis=0)


def among(known: np.ndarray, pictures: Iterable[tuple[np.ndarray, tuple[int, int]]]) -> np.ndarray:
    """For each thumbnail and the shape of its image, whether it is `known`, even flipped or turned."""
    bands = np.ascontiguousarray(known).view("<u2")
    orders = np.argsort(bands, axis=0, kind="stable")
    sorted_bands = np.take_along_axis(bands, orders, axis=0).T.copy()
    found = []
    for thumbnail, shape in pictures:
        grain = _grain(thumbnail)
        codes, near = _codes([turn(grain, way) for way in range(8)]), [np.zeros(0, int)]
        for band, values in enumerate(codes.view("<u2").T):
            starts, ends = (np.searchsorted(sorted_bands[band], values, side) for side in ("left", "right"))
            near += [
                orders[start:end, band][:_MOST_ALIKE]
                for start, end in zip(starts, ends, strict=True)
                if end > start
            ]
        differing = np.bitwise_count(known[np.concatenate(near), None] ^ codes).sum(axis=2)
        most = _DIFFERING if min(shape) >= _TINY else _DIFFERING_IF_TINY
        found.append(not is_blank(thumbnail) and (differing <= most).any())
    return np.array(found, bool)


def _grain(thumbnail: np.ndarray) -> np.ndarray:
    return grain_of(thumbnail.astype(np.float32))[4:-4, 4:-4]


def _codes(grains: list[np.ndarray]) -> np.ndarray:
    flat = np.reshape(grains, (len(grains), -1))
    return np.ascontiguousarray(np.packbits(flat @ _planes(flat.shape[1]) > 0, axis=1))


@cache
def _planes(size: int) -> np.ndarray:
    """From a hash, since a library's random numbers may change between its releases."""
    bits = np.unpackbits(
        np.frombuffer(hashlib.shake_256(b"sidelong signatures 1").digest(size * BYTES), np.uint8)
    )
    return bits.reshape(size, -1).astype(np.float32) * 2 - 1
