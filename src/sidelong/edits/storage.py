"""Edits of how an image was stored: its compression, and which way up its grey levels run."""

import io
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image

from sidelong.edits.detector import Detector
from sidelong.edits.pixels import levels, like
from sidelong.edits.protocol import Canvas, Done, Examples, Flipped
from sidelong.features import tiles
from sidelong.features.properties.jpeg import jpeg_quality

_NEARLY_ALL = 0.1  # of the more compressed images may be worse than the common quality


@dataclass(frozen=True)
class CompressionEdit:
    """Implements `Edit`."""

    qualities: np.ndarray  # of the more compressed group
    carriers: bool  # whether that is the group with the cue

    name = "compression"
    flipping = (
        "The less compressed images are saved as JPEG at the quality of the others. That cannot be undone, "
        "so the others are not edited. The sham saves at the best quality."
    )

    @property
    def levelling(self) -> str:
        return (
            f"Every image passes through JPEG at quality {self._common}, since its traces cannot be undone."
        )

    @classmethod
    def learn(cls, examples: Examples) -> Self | None:
        others, carriers = examples.both(lambda pixels: jpeg_quality(pixels)[0])
        gap = np.median(others) - np.median(carriers)
        return cls(carriers if gap > 0 else others, bool(gap > 0)) if gap else None

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        if has == self.carriers:
            return None
        quality = int(rng.choice(self.qualities[self.qualities <= np.quantile(self.qualities, 0.8)]))
        return Flipped(_compressed(pixels, quality), _compressed(pixels, 100))

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        done = Done("levelled", f"JPEG quality {self._common}")
        return replace(canvas, pixels=_compressed(canvas.pixels, self._common)), done

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        return replace(canvas, pixels=_compressed(canvas.pixels, int(rng.choice(self.qualities))))

    @property
    def _common(self) -> int:
        return int(np.quantile(self.qualities, _NEARLY_ALL, method="lower"))


@dataclass(frozen=True)
class InversionEdit:
    """Implements `Edit`."""

    detector: Detector

    name = "inversion"
    flipping = "Black and white change places. That loses nothing, so the sham is the image itself."
    levelling = "Images that look like negatives are inverted."

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        return Flipped(_inverted(pixels), pixels)

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        if not self.detector(canvas.original).flag:
            return canvas, Done("unchanged")
        return replace(canvas, pixels=_inverted(canvas.pixels)), Done("inverted")

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        return replace(canvas, pixels=_inverted(canvas.pixels)) if rng.random() < 0.5 else canvas


def _compressed(pixels: np.ndarray, quality: int) -> np.ndarray:
    """A deeper image keeps its depth, and is changed by as much as its 8-bit form would be."""
    file = io.BytesIO()
    tiles.to_image(pixels).save(file, "JPEG", quality=quality)
    found = np.atleast_3d(np.asarray(Image.open(file)))
    if pixels.dtype == np.uint8:
        return found
    return like(levels(pixels) + found - tiles.to_bytes(pixels), pixels)


def _inverted(pixels: np.ndarray) -> np.ndarray:
    return like(255 - levels(pixels), pixels)
