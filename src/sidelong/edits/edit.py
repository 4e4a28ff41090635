"""What an edit is, and what it learns from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar, runtime_checkable

import numpy as np
from msgspec import Struct

from sidelong.cache import Cache
from sidelong.edits.canvas import Canvas, Done
from sidelong.features.workers import Mapper
from sidelong.io.sample import Box, Sample

T = TypeVar("T")


@dataclass(frozen=True)
class Sighting:
    score: float
    flag: bool
    box: Box


@runtime_checkable
class Detector(Protocol):
    """A cue's own detector, for one image in memory. It uses no mask, so a mask cannot steer an edit."""

    def __call__(self, pixels: np.ndarray) -> Sighting: ...


@dataclass(frozen=True)
class Flipped:
    """An image with its cue taken out or put in; and after the same operation, but with the cue as it was."""

    edited: Canvas
    sham: np.ndarray
    box: Box | None = None  # around the change, where that is in one place


class Edit(Struct, frozen=True, tag_field="kind"):
    """Plain data: its fields are numbers, text, arrays, or the cue's `Detector`, and it is stored by its tag.

    What it does to an image depends on that image's pixels and on `rng` alone.
    """

    @property
    def name(self) -> str:
        """What it changes. Of two edits with one name, only the first is made."""
        return str(self.__struct_config__.tag)

    @property
    def flipping(self) -> str:
        """A sentence on what `flipped` does."""
        raise NotImplementedError

    @property
    def levelling(self) -> str:
        """A sentence on what `levelled` does."""
        raise NotImplementedError

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        """Take the cue from an image that `has` it, or give it to another. None where that cannot be done."""
        raise NotImplementedError

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        """Make the image look the same whether or not it had the cue."""
        raise NotImplementedError

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        """Let chance decide whether the image has the cue."""
        return self.levelled(canvas, rng)[0]


@dataclass(frozen=True)
class Examples:
    """Some images that have a cue, and some that do not."""

    carriers: Sequence[Sample]
    others: Sequence[Sample]
    each: Mapper = map
    known: dict[tuple[Sample, Callable[[np.ndarray], Any]], Any] = field(default_factory=dict)
    cache: Cache | None = None

    def of(self, has: bool, measure: Callable[[np.ndarray], T], most: int | None = None) -> list[T]:
        return [value for (value,) in self.all_of(has, [measure], most)]

    def all_of(
        self, has: bool, measures: Sequence[Callable[[np.ndarray], Any]], most: int | None = None
    ) -> list[list[Any]]:
        """No image is measured twice by one function, even for another cue that shares `known`."""

        def measured(sample: Sample) -> list[Any]:
            if new := [measure for measure in measures if (sample, measure) not in self.known]:
                pixels = sample.read()
                self.known.update({(sample, measure): measure(pixels) for measure in new})
            return [self.known[sample, measure] for measure in measures]

        return list(self.each(measured, (self.carriers if has else self.others)[:most]))

    def both(self, measure: Callable[[np.ndarray], Any]) -> tuple[np.ndarray, np.ndarray]:
        """A row for each of the others, and for each carrier."""
        return np.array(self.of(False, measure)), np.array(self.of(True, measure))
