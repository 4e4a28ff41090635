"""The close look that decides whether two thumbnails show the same capture.

Different patients share anatomy but not fine texture, so the test is on texture, block by block. What a
rival (a third image that merely looks alike) shares too is frame, overlay or anatomy, and is no evidence.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from sidelong.copies.alignment import align, cut
from sidelong.copies.resampling import blur, detail

_SIDE = 64
_BLOCKS = 16  # along each axis
_MEAN = np.repeat(np.eye(_BLOCKS, dtype=np.float32), _SIDE // _BLOCKS, axis=1) * (_BLOCKS / _SIDE)
_CENTRE = np.pad(np.ones((6, 6), bool), 5)  # the blocks that no frame reaches
_FLOOR = 0.2  # grey levels; fainter detail is mostly rounding
_ALIKE = 0.35  # beyond this sketch distance, a rival shares too little to be worth aligning
_ALTERED = 0.2  # the share of blocks that annotations may spoil
_CHANCE = 0.6  # unrelated blocks seldom agree better
_SHARED = 0.95  # a block in which a rival agrees this well says nothing

# The agreement needed falls as texture grows: two handwritten digits, with a texture of up to 10, can agree
# well by chance; two scans, with 40 to 80, cannot.
_TEXTURE, _AGREEMENT = (4.0, 16.0), (0.95, 0.5)


@dataclass(frozen=True)
class Candidate:
    """A thumbnail, and a first guess at the part of it that the image under study shows."""

    thumbnail: np.ndarray
    crop: np.ndarray
    distance: float  # between their sketches


@dataclass(frozen=True)
class _Blocks:
    """Two aligned pictures, compared block by block."""

    agreement: np.ndarray  # the correlation of their fine detail
    texture: np.ndarray  # in proportion to the number of grains: 0 where flat, or for a straight edge
    used: np.ndarray  # whether either has any detail

    def convincing(self) -> bool:
        texture = self.texture[self.used].sum()
        return bool(texture >= _TEXTURE[0] and self.worst() >= np.interp(texture, _TEXTURE, _AGREEMENT))

    def worst(self) -> float:
        values = np.sort(self.agreement[self.used])
        return float(values[int(_ALTERED * len(values))]) if len(values) else 0.0

    def agree_in_centre(self) -> bool:
        values = self.agreement[self.used & _CENTRE]
        return not len(values) or bool(np.median(values) >= _AGREEMENT[1])

    def beyond(self, rival: "_Blocks") -> "_Blocks":
        """Agreement on a scale from the rival's (0) to perfect (1)."""
        base = np.where(rival.agreement > _CHANCE, np.minimum(rival.agreement, _SHARED), 0)
        return _Blocks((self.agreement - base) / (1 - base), self.texture, self.used & (base < _SHARED))


def is_copy(thumbnail: np.ndarray, candidate: Candidate, rivals: Iterable[Candidate]) -> bool:
    """Whether the candidate is a copy of the thumbnail. The rivals are only fetched if it seems to be."""
    picture = thumbnail.astype(np.float32)
    grain = grain_of(picture)
    other = candidate.thumbnail.astype(np.float32)
    if _level(picture, other) and _compare(grain, grain_of(other)).worst() > 0.9:
        return True
    blocks = _overlay(picture, grain, candidate)
    if not (blocks.convincing() and blocks.agree_in_centre()):
        return False
    for rival in rivals:
        # A frame stays where it is, however the anatomy inside it is best aligned.
        in_place = _compare(grain, grain_of(rival.thumbnail.astype(np.float32)))
        if not blocks.beyond(in_place).convincing():
            return False
        if rival.distance < _ALIKE and not blocks.beyond(_overlay(picture, grain, rival)).convincing():
            return False
    return True


def _level(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether, brightness and contrast apart, no spot differs by more than 4% of the range."""
    first, second = blur(np.stack([one - one.mean(), other - other.mean()]), 1.5, _SIDE).reshape(2, -1)
    gain = (first @ second) / (first @ first + 1e-9)
    return bool(gain > 0 and np.abs(second - gain * first).max() <= 0.04 * np.ptp(second))


def _overlay(picture: np.ndarray, grain: np.ndarray, candidate: Candidate) -> _Blocks:
    other = candidate.thumbnail.astype(np.float32)
    warped, inside = cut(other, align(other, picture, candidate.crop))
    step = len(picture) // _SIDE
    return _compare(grain * inside[::step, ::step], grain_of(warped) * inside[::step, ::step])


def grain_of(picture: np.ndarray) -> np.ndarray:
    """The finest detail that survives resizing and compression, at even contrast."""
    return detail(blur(picture, 1.0, _SIDE), 1.5, _FLOOR, reach=1.0)


def _compare(one: np.ndarray, other: np.ndarray) -> _Blocks:
    down, across = np.gradient((one + other) / 2)
    products = np.stack([one * one, other * other, one * other, down * down, across * across, down * across])
    first, second, both, downs, acrosses, mixed = _MEAN @ products @ _MEAN.T
    return _Blocks(
        agreement=both / np.sqrt(first * second + 1e-9),
        texture=np.sqrt(np.maximum(downs * acrosses - mixed**2, 0)),
        used=np.maximum(first, second) > 0.25,
    )
