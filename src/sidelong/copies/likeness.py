"""The close look that decides whether two thumbnails show the same capture.

Different patients share anatomy but not fine texture, so the test is on texture, block by block. What a
rival (a third image that merely looks alike) shares too is frame, overlay or anatomy, and is no evidence.

A *warp* is a 3 x 3 affine matrix, from the (x, y, 1) of one thumbnail's pixels to those of another's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from sidelong.features.thumbnails import SIDE

_GRAIN = 64  # the side at which texture is compared
_BLOCKS = 16  # along each axis
_MEAN = np.repeat(np.eye(_BLOCKS, dtype=np.float32), _GRAIN // _BLOCKS, axis=1) * (_BLOCKS / _GRAIN)
_PLACES = np.vstack(
    [(np.indices((_BLOCKS,) * 2)[::-1].reshape(2, -1) + 0.5) * SIDE / _BLOCKS - 0.5, np.ones(_BLOCKS**2)]
)
_FLOOR = 0.2  # grey levels; fainter detail is mostly rounding
_OVERLAP = 0.55  # the least share of a picture that its copy shows; neighbouring tiles often share a half
_CENTRE = 0.21  # a radius that no frame reaches, as a share of the side
_UNCORNERED = 0.45  # one that leaves out the corners, which a tilt fills with black, streaks or a reflection
_DISC = (np.hypot(*np.indices((SIDE, SIDE)) - (SIDE - 1) / 2) < _UNCORNERED * SIDE).astype(np.float32)
_ALTERED = 0.2  # the share of blocks that annotations may spoil
_CHANCE = 0.6  # unrelated blocks seldom agree better
_SAME = 0.9  # only copies agree so well throughout
_QUIET = 0.35  # in their quiet parts, look-alikes agree at under 0.25, and copies at 0.7 or more
_SHARED = 0.95  # a block in which a rival agrees this well says nothing

# The agreement needed falls as texture grows: two handwritten digits, with a texture of up to 10, can agree
# well by chance; two scans, with 40 to 80, cannot.
_TEXTURE, _AGREEMENT = (4.0, 16.0), (0.95, 0.5)


@dataclass(frozen=True)
class Blocks:
    """Two aligned pictures, compared block by block."""

    warp: np.ndarray
    agreement: np.ndarray  # the correlation of their fine detail
    texture: np.ndarray  # in proportion to the number of grains: 0 where flat, or for a straight edge
    used: np.ndarray  # whether both show the block, and either has detail in it

    def worst(self, spoiled: float = _ALTERED) -> float:
        values = np.sort(self.agreement[self.used])
        return float(values[int(spoiled * len(values))]) if len(values) else 0.0

    def convincing(self) -> bool:
        texture = self.texture[self.used].sum()
        return bool(texture >= _TEXTURE[0] and self.worst() >= np.interp(texture, _TEXTURE, _AGREEMENT))

    def certain(self) -> bool:
        """Whether the agreement is so close and so wide that no rival could explain it."""
        inner = self.within(_UNCORNERED)
        return (
            inner.texture[inner.used].sum() >= _TEXTURE[1]
            and inner.worst() > _SAME
            and inner.worst(0.02) > _CHANCE
        )

    def within(self, radius: float) -> "Blocks":
        """The blocks that lie within this share of the side from the centres of both pictures."""
        offsets = np.stack([_PLACES, self.warp @ _PLACES])[:, :2] / (SIDE - 1) - 0.5
        return replace(self, used=self.used & (np.linalg.norm(offsets, axis=1) < radius).all(axis=0))

    def beyond(self, rival: "Blocks") -> "Blocks":
        """Agreement on a scale from the rival's (0) to perfect (1)."""
        base = np.where(rival.agreement > _CHANCE, np.minimum(rival.agreement, _SHARED), 0)
        return replace(
            self, agreement=(self.agreement - base) / (1 - base), used=self.used & (base < _SHARED)
        )


def compare(picture: np.ndarray, other: np.ndarray, guess: np.ndarray) -> tuple[bool, np.ndarray | None]:
    """Whether two thumbnails are certainly copies, and the warp between them if they at least seem to be."""
    picture, other = picture.astype(np.float32), other.astype(np.float32)
    if (
        _level(picture, warped := _warped(other, guess))
        and _blocks(picture, warped, np.eye(3)).worst() > _SAME
    ):
        return True, guess
    warp = _aligned(picture, other, guess)
    if warp is None or (evidence := _evidence(picture, other, warp)) is None:
        return False, None
    return evidence.certain(), warp


def survives(
    picture: np.ndarray, other: np.ndarray, warp: np.ndarray, rivals: Sequence[tuple[np.ndarray, np.ndarray]]
) -> bool:
    """Whether two still seem to be copies, less what each rival, a thumbnail with its warp, shares too."""
    picture = picture.astype(np.float32)
    if (evidence := _evidence(picture, other.astype(np.float32), warp)) is None:
        return False
    for thumbnail, in_place in rivals:
        rival = thumbnail.astype(np.float32)
        # A frame stays where it is, however the anatomy inside it is best aligned.
        for each in (in_place, _aligned(picture, rival, in_place)):
            if each is not None and not evidence.beyond(_blocks(picture, rival, each)).convincing():
                return False
    return True


def _evidence(picture: np.ndarray, other: np.ndarray, warp: np.ndarray) -> Blocks | None:
    """The blocks by which two aligned pictures seem to be copies, if they do."""
    blocks = _blocks(picture, other, warp)
    shown = _inside(warp).mean() * max(1, abs(np.linalg.det(warp)))
    centre = blocks.within(_CENTRE)
    if shown < _OVERLAP or (centre.used.any() and centre.worst(0.5) < _AGREEMENT[1]):
        return None
    evidence = next((part for part in (blocks, blocks.within(_UNCORNERED)) if part.convincing()), None)
    return evidence if evidence and _quiet_agreement(picture, other, warp) > _QUIET else None


def _quiet_agreement(picture: np.ndarray, other: np.ndarray, warp: np.ndarray) -> float:
    """The mean cosine between the two pictures' slopes, over the quarter of them that has least contrast.

    Bones, text and grids can make different images agree block by block. The tissue between them cannot.
    """
    pair = np.stack([picture, _warped(other, warp)])
    contrast = np.stack([cv2.morphologyEx(each, cv2.MORPH_GRADIENT, np.ones((5, 5))) for each in pair])
    shown = (_DISC * _warped(_DISC, warp) > 0.5) & (contrast.min(axis=0) > 2)  # not flat, but for rounding
    if not shown.any():
        return 0.0
    quiet = shown & (contrast.max(axis=0) <= np.quantile(contrast.max(axis=0)[shown], 0.25))
    slopes = np.stack(np.gradient(blur(pair, 0.8), axis=(1, 2)))[:, :, quiet]
    slopes /= np.linalg.norm(slopes, axis=0) + 1e-6
    return float(slopes.prod(axis=1).sum(axis=0).mean())


def grain_of(picture: np.ndarray) -> np.ndarray:
    """The finest detail that survives resizing and compression, at even contrast."""
    return detail(blur(picture, 1.0, _GRAIN), 1.5, _FLOOR, reach=1.0)


def detail(picture: np.ndarray, sigma: float, floor: float, reach: float | None = None) -> np.ndarray:
    """What is finer than `sigma`, at even contrast, so that bright marks weigh no more than faint tissue.

    Contrast is evened over `reach` pixels (by default `sigma`). Detail below `floor` grey levels stays weak.
    """
    fine = picture - blur(picture, sigma)
    return fine / np.sqrt(blur(fine * fine, reach or sigma) + floor**2)


def blur(picture: np.ndarray, sigma: float, side: int | None = None) -> np.ndarray:
    """A square picture, or a stack of them, blurred and optionally resized. Saved signatures rest on it."""
    matrix = _gaussian(sigma, picture.shape[-1], side or picture.shape[-1])
    return matrix @ picture @ matrix.T


def turn(picture: np.ndarray, way: int) -> np.ndarray:
    """One of the eight ways to flip a picture or turn it by right angles. Way 0 leaves it as it is."""
    return np.ascontiguousarray(np.rot90(picture.T if way >= 4 else picture, way))


@cache
def _gaussian(sigma: float, source: int, target: int) -> np.ndarray:
    """The (target, source) matrix that blurs an axis by `sigma` source pixels and resizes it."""
    centres = (np.arange(target) + 0.5) * source / target - 0.5
    weights = np.exp(-0.5 * ((centres[:, None] - np.arange(source)) / sigma) ** 2)
    weights[weights < 1e-6] = 0  # subnormal numbers slow the products down many times over
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _level(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether, brightness and contrast apart, no spot differs by more than 4% of the range."""
    first, second = blur(np.stack([one - one.mean(), other - other.mean()]), 1.5, _GRAIN).reshape(2, -1)
    gain = (first @ second) / (first @ first + 1e-9)
    return bool(gain > 0 and np.abs(second - gain * first).max() <= 0.04 * np.ptp(second))


def _warped(picture: np.ndarray, warp: np.ndarray) -> np.ndarray:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(picture, warp[:2], (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)


def _inside(warp: np.ndarray) -> np.ndarray:
    """The blocks that the other picture shows."""
    return (np.abs((warp @ _PLACES)[:2] - (SIDE - 1) / 2) < SIDE / 2 - 2).all(axis=0)


def _aligned(picture: np.ndarray, other: np.ndarray, warp: np.ndarray) -> np.ndarray | None:
    """The warp, refined from coarse to fine. None if the two have too little in common to be aligned."""
    pair = np.stack([picture, other])
    for side in (32, _GRAIN):
        step = SIDE / side
        zoom = np.array([[step, 0, (step - 1) / 2], [0, step, (step - 1) / 2], [0, 0, 1]])
        start = (np.linalg.inv(zoom) @ warp @ zoom)[:2].astype(np.float32)
        stop = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 2e-3
        one, two = detail(blur(pair, 0.8 * step, side), 3.0, 1.0)
        try:
            likeness, found = cv2.findTransformECC(
                one, two, start, cv2.MOTION_AFFINE, stop, np.ones_like(two, np.uint8), 1
            )
        except cv2.error:  # its way to say that they do not correlate
            return None
        warp = zoom @ np.vstack([found, (0, 0, 1)]) @ np.linalg.inv(zoom)
        if not (likeness > 0.3 and is_plausible(warp)):
            return None
    return warp


def is_plausible(warp: np.ndarray) -> bool:
    """Whether it stretches and shrinks no direction by more than an export does."""
    return bool((np.abs(np.log(np.linalg.svd(warp[:2, :2], compute_uv=False) + 1e-9)) < np.log(2)).all())


def _blocks(picture: np.ndarray, other: np.ndarray, warp: np.ndarray) -> Blocks:
    one, two = grain_of(np.stack([picture, _warped(other, warp)]))
    down, across = np.gradient((one + two) / 2)
    products = np.stack([one * one, two * two, one * two, down * down, across * across, down * across])
    first, second, both, downs, acrosses, mixed = (_MEAN @ products @ _MEAN.T).reshape(6, -1)
    return Blocks(
        warp,
        agreement=both / np.sqrt(first * second + 1e-9),
        texture=np.sqrt(np.maximum(downs * acrosses - mixed**2, 0)),
        used=(np.maximum(first, second) > 0.25) & _inside(warp),
    )
