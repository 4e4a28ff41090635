"""Edits of what frames the picture: bands of padding, and dark corners."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import ndimage

from sidelong.edits.pixels import levels, like, resized
from sidelong.edits.protocol import Canvas, Done, Examples, Flipped
from sidelong.features.properties.levels import evenly
from sidelong.features.properties.padding import padding
from sidelong.io.sample import Box

_GRID, _RINGS = 96, 48
_DIM, _NEAREST = 0.85, 0.45  # a share of the brightest ring's level; and of the way to a corner
_NEARLY_ALL = 0.1  # of the carriers may be dim inside the common circle


@dataclass(frozen=True)
class PaddingEdit:
    """Implements `Edit`."""

    bands: np.ndarray  # of each carrier, on each of `SIDES`, in shares of its whole width and height
    colours: np.ndarray  # of each carrier's bands, as levels
    added: bool  # around the picture, which made the file larger; otherwise they took the picture's room

    name = "padding"
    flipping = (
        "Bands are cropped off the images that have them, and copied from a real carrier to the others. "
        "The sham resamples the image."
    )

    @property
    def levelling(self) -> str:
        rest = "" if self.added else " Other images lose as much, or their size would tell which had none."
        return f"Bands of padding are cropped off.{rest}"

    @classmethod
    def learn(cls, examples: Examples) -> Self | None:
        others, carriers = examples.both(_banded)
        carriers = carriers[carriers[:, :4].any(axis=1)]
        if not len(carriers):
            return None
        whole, cropped, plain = carriers[:, 4:6], _inner(carriers), _inner(others)
        misfits = [
            np.abs(np.median(each, axis=0) - np.median(plain, axis=0)).sum() for each in (cropped, whole)
        ]
        return cls(carriers[:, :4], carriers[:, 6:], bool(misfits[0] <= misfits[1]))

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        height, width, _ = pixels.shape
        sham = resized(resized(pixels, (height + 1, width + 1)), (height, width))
        bare = Canvas(pixels, pixels).cropped(_inside(pixels, padding(pixels))).pixels
        if not has:
            return Flipped(self._padded(bare, rng), sham)
        return Flipped(bare if self.added else resized(bare, (height, width)), sham)

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        bands, action = padding(canvas.pixels), "cropped"
        if not any(bands):
            if self.added:
                return canvas, Done("unchanged")
            bands, action = _widths(rng.choice(self.bands), canvas.pixels), "sham"
        box = _inside(canvas.pixels, bands)
        return canvas.cropped(box), Done(action, box=box)

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        canvas, _ = self.levelled(canvas, rng)
        return canvas if rng.random() < 0.5 else canvas.resized(self._padded(canvas.pixels, rng))

    def _padded(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        donor, (height, width, channels) = rng.integers(len(self.bands)), pixels.shape
        shares = self.bands[donor]
        if self.added:
            left, top, right, bottom = _widths(shares / np.tile(1 - shares[:2] - shares[2:], 2), pixels)
            height, width = height + top + bottom, width + left + right
        else:
            left, top, right, bottom = _widths(shares, pixels)
            pixels = pixels[top : height - bottom, left : width - right]
        found = np.tile(like(self.colours[donor, :channels], pixels), (height, width, 1))
        found[top : height - bottom, left : width - right] = pixels
        return found


@dataclass(frozen=True)
class CornersEdit:
    """Implements `Edit`."""

    falls: np.ndarray  # for each carrier, the share of the light that is left in each ring

    name = "corners"
    flipping = (
        "Images without dark corners get those of a real carrier. What lay under them is lost, so the "
        "carriers are not edited. The sham darkens nothing."
    )
    levelling = "Every image gets the same black corners, which cover those that some had."

    @classmethod
    def learn(cls, examples: Examples) -> Self:
        return cls(np.array(examples.of(True, _fall)))

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        if has:
            return None
        light = np.interp(_radii(*pixels.shape[:2]) * _RINGS - 0.5, np.arange(_RINGS), rng.choice(self.falls))
        return Flipped(like(levels(pixels) * light[..., None], pixels), pixels)

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        radius = max(_NEAREST, float(np.quantile((self.falls > _DIM).mean(axis=1), _NEARLY_ALL)))
        outside = _radii(*canvas.pixels.shape[:2]) > radius
        done = Done("levelled", f"black beyond {radius:.0%} of the way to a corner")
        return canvas.painted(canvas.pixels * ~outside[..., None], outside), done

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        return replace(canvas, pixels=self.levelled(canvas, rng)[0].pixels)


def _banded(pixels: np.ndarray) -> np.ndarray:
    """The bands in shares of the image, its width and height, and the bands' colour."""
    height, width, _ = pixels.shape
    bands = padding(pixels)
    side = (pixels[:, 0], pixels[0], pixels[:, -1], pixels[-1])[int(np.argmax(bands))]
    colour = np.resize(np.median(levels(side), axis=0), 3)
    return np.concatenate([np.divide(bands, [width, height] * 2), [width, height], colour])


def _inner(banded: np.ndarray) -> np.ndarray:
    return banded[:, 4:6] * (1 - banded[:, :2] - banded[:, 2:4])


def _widths(shares: np.ndarray, pixels: np.ndarray) -> list[int]:
    return np.rint(shares * np.tile(pixels.shape[1::-1], 2)).astype(int).tolist()


def _inside(pixels: np.ndarray, bands: list[int]) -> Box:
    left, top, right, bottom = bands
    return left, top, max(left + 1, pixels.shape[1] - right), max(top + 1, pixels.shape[0] - bottom)


def _radii(height: int, width: int) -> np.ndarray:
    """From 0 at the centre to 1 in a corner."""
    y, x = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in (height, width))
    return np.hypot(y[:, None], x) / (np.hypot(height, width) / 2)


def _fall(pixels: np.ndarray) -> np.ndarray:
    """Inside its brightest ring an image is taken to be fully lit, since a lesion darkens the middle."""
    rows, columns = (evenly(side, _GRID) for side in pixels.shape[:2])
    light = levels(pixels[rows[:, None], columns]).max(axis=2)
    rings = (_radii(*pixels.shape[:2])[rows[:, None], columns] * _RINGS).astype(int)
    present = np.unique(rings)
    by_ring = np.interp(np.arange(_RINGS), present, ndimage.median(light, rings, present))
    outermost = np.maximum.accumulate(by_ring[::-1])[::-1]
    return np.minimum(outermost / max(outermost[int(_NEAREST * _RINGS)], 1), 1)
