"""What an edit does, and what it learns from."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self, TypeVar

import numpy as np

from sidelong.edits.pixels import resized_mask
from sidelong.io.sample import Box, Sample

T = TypeVar("T")


@dataclass(frozen=True)
class Flipped:
    """An image with its cue taken out or put in; and after the same operation, but with the cue as it was."""

    edited: np.ndarray
    sham: np.ndarray
    box: Box | None = None  # around the change, where that is in one place


@dataclass(frozen=True)
class Done:
    """A line in the log of edits."""

    action: str
    detail: str = ""
    box: Box | None = None


@dataclass(frozen=True)
class Canvas:
    """An image on its way through several edits. The lesion only follows along, to keep count of harm."""

    pixels: np.ndarray
    original: np.ndarray
    lesion: np.ndarray | None = None
    touched: np.ndarray | None = None  # the part of `lesion` that was painted over
    kept: float = 1.0  # the share of the lesion that no crop has cut off
    reshaped: bool = False

    def painted(self, pixels: np.ndarray, where: np.ndarray) -> Self:
        if self.lesion is None:
            return replace(self, pixels=pixels)
        touched = where & self.lesion
        return replace(
            self, pixels=pixels, touched=touched if self.touched is None else touched | self.touched
        )

    def cropped(self, box: Box) -> Self:
        x0, y0, x1, y1 = box
        part = self._moved(self.pixels[y0:y1, x0:x1], lambda mask: mask[y0:y1, x0:x1])
        if self.lesion is None or part.lesion is None or not self.lesion.any():
            return part
        return replace(part, kept=self.kept * part.lesion.sum() / self.lesion.sum())

    def resized(self, pixels: np.ndarray) -> Self:
        return self._moved(pixels, lambda mask: resized_mask(mask, pixels.shape[:2]))

    @property
    def harm(self) -> float:
        """The share of the lesion that was painted over or cut off."""
        if self.lesion is None or self.touched is None or not self.lesion.any():
            return 1 - self.kept
        return float(1 - self.kept * (1 - self.touched.sum() / self.lesion.sum()))

    def _moved(self, pixels: np.ndarray, move: Callable[[np.ndarray], np.ndarray]) -> Self:
        lesion, touched = (None if mask is None else move(mask) for mask in (self.lesion, self.touched))
        reshaped = self.reshaped or pixels.shape[:2] != self.pixels.shape[:2]
        return replace(self, pixels=pixels, lesion=lesion, touched=touched, reshaped=reshaped)


class Edit(Protocol):
    """It is picklable, and what it does to an image depends on that image's pixels and on `rng` alone."""

    @property
    def name(self) -> str:
        """What it changes: one of `ORDER`."""

    @property
    def flipping(self) -> str:
        """A sentence on what `flipped` does."""

    @property
    def levelling(self) -> str:
        """A sentence on what `levelled` does."""

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        """Take the cue from an image that `has` it, or give it to another. None where that cannot be done."""

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        """Make the image look the same whether or not it had the cue."""

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        """Let chance decide whether the image has the cue."""


# Several edits are made in this order. Marks are found in untouched pixels, and a file is compressed last.
ORDER = (
    *("mark", "inversion", "padding", "corners", "shape", "shading", "colour", "tone"),
    *("size", "blur", "noise", "compression"),
)


@dataclass(frozen=True)
class Examples:
    """Some images that have a cue, and some that do not."""

    carriers: Sequence[Sample]
    others: Sequence[Sample]
    each: Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]] = map

    def of(self, has: bool, measure: Callable[[np.ndarray], T], most: int | None = None) -> list[T]:
        samples = (self.carriers if has else self.others)[:most]
        return list(self.each(lambda sample: measure(sample.read()), samples))

    def both(self, measure: Callable[[np.ndarray], Any]) -> tuple[np.ndarray, np.ndarray]:
        """A row for each of the others, and for each carrier."""
        return np.array(self.of(False, measure)), np.array(self.of(True, measure))
