"""Pixels as `Sample.read` gives them, and as the float levels from 0 to 255 that edits work on."""

from collections.abc import Sequence
from functools import lru_cache, reduce

import cv2
import numpy as np
from PIL import Image

from sidelong.features.held import digest
from sidelong.features.properties.levels import levels as levels
from sidelong.features.tiles import to_image
from sidelong.io.formats.pixels import scaled
from sidelong.io.sample import Box

AIR = 4  # grey levels up to which a pixel shows no tissue


def like(values: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Levels in the depth of `pixels`."""
    if pixels.dtype == np.uint8:
        rounded = np.rint(values)
        return rounded.clip(0, 255, out=rounded).astype(np.uint8)
    return (values / 255).clip(0, 1).astype(np.float32)


def resized(pixels: np.ndarray, shape: Sequence[int] | np.ndarray) -> np.ndarray:
    found = scaled(pixels, int(shape[0]), int(shape[1]), Image.Resampling.BICUBIC)
    return found if found.dtype == np.uint8 else found.clip(0, 1)


def resized_mask(mask: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    return np.asarray(Image.fromarray(mask).resize((shape[1], shape[0]), Image.Resampling.NEAREST))


def bounds(mask: np.ndarray) -> Box:
    columns, rows = (np.flatnonzero(mask.any(axis=axis)) for axis in (0, 1))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def plain(pixels: np.ndarray) -> np.ndarray:
    """One channel, where all three are the same."""
    first, *others = pixels.transpose(2, 0, 1)
    return pixels[..., :1] if all(np.array_equal(first, other) for other in others) else pixels


def brightest(values: np.ndarray) -> np.ndarray:
    """Each pixel's highest channel. Numpy's own maximum along so short an axis is ten times slower."""
    return reduce(np.maximum, values.transpose(2, 0, 1))


def grown(mask: np.ndarray, reach: int) -> np.ndarray:
    square = np.ones((2 * reach + 1,) * 2, np.uint8)
    return cv2.dilate(mask.astype(np.uint8), square).view(bool) if reach and mask.size else mask


@lru_cache(maxsize=2)
def radii(height: int, width: int) -> np.ndarray:
    """Each pixel's distance from the centre: from 0 there to 1 in a corner."""
    y, x = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in (height, width))
    distances = np.hypot(y[:, None], x) / np.float32(np.hypot(height, width) / 2)
    distances.flags.writeable = False
    return distances


def chance(pixels: np.ndarray, *seeds: int) -> np.random.Generator:
    """Random numbers that belong to a picture, whatever its name, its label and its place in a list."""
    return np.random.default_rng([int(digest(pixels)[:16], 16), *seeds])


def reduced(pixels: np.ndarray, side: int) -> np.ndarray:
    """Reduced by the greatest whole factor that leaves the root of its area at `side` or more."""
    if (factor := int((pixels.shape[0] * pixels.shape[1]) ** 0.5 / side)) < 2:
        return pixels
    if pixels.dtype == np.uint8:
        return np.atleast_3d(np.asarray(to_image(pixels).reduce(factor)))
    return np.dstack(
        [np.asarray(Image.fromarray(plane).reduce(factor)) for plane in pixels.transpose(2, 0, 1)]
    )
