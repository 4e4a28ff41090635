"""What is measured of a whole image, lesion included: its drawn marks, its properties and its fingerprint."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from sidelong import shortcuts
from sidelong.features.marks import DETECTORS, KINDS, Marks
from sidelong.features.properties import FINGERPRINT, PROPERTIES, measure_properties
from sidelong.shortcuts.shortcut import Picture, Shortcut

BOXED = (*KINDS, *PROPERTIES)
NAMES = (*BOXED, *(name for name in FINGERPRINT if name not in PROPERTIES))  # those of the feature recipes
_SAVED = "measures."


@cache
def names() -> tuple[str, ...]:
    """`NAMES`, then those that the shortcuts measure for themselves."""
    return (*NAMES, *(name for each in _measuring() for name in (*each.measures, *each.also)))


@cache
def code_digest() -> str:
    """Of the shortcuts' own measures, for a cache's key."""
    files = sorted(Path(shortcuts.__file__).parent.glob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]


def _measuring() -> list[Shortcut]:
    return [each for each in shortcuts.known().values() if each.measure]


def _boxed() -> tuple[str, ...]:
    return (*BOXED, *(each.name for each in _measuring() if each.drawn))


@dataclass(frozen=True)
class Measures:
    """Of a set of images."""

    values: np.ndarray  # (images, `names()`); NaN where an image has no such measure
    boxes: np.ndarray  # (images, those with a place, 4)
    shapes: np.ndarray  # (images, 2): height and width

    @classmethod
    def of(cls, entries: Sequence[dict[str, np.ndarray]]) -> "Measures":
        return cls.unpacked(list(map(packed, entries)))

    @classmethod
    def unpacked(cls, rows: Sequence[bytes]) -> "Measures":
        """From what `packed` gave for each image."""
        widths = np.cumsum([len(names()), 4 * len(_boxed()), 2])
        table = np.frombuffer(b"".join(rows), np.float32).reshape(len(rows), widths[-1])
        values, boxes, shapes = np.split(table, widths[:-1], axis=1)
        return cls(
            values.copy(), boxes.astype(np.int32).reshape(len(rows), len(_boxed()), 4), shapes.astype(int)
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {_SAVED + name: self[name] for name in names()}

    def after(self, arrays: dict[str, np.ndarray]) -> "Measures | None":
        """Those that `arrays` saved, then these, all without their boxes. None if it lacks any."""
        if any(_SAVED + name not in arrays for name in names()):
            return None
        values = np.vstack([np.column_stack([arrays[_SAVED + name] for name in names()]), self.values])
        return Measures(
            values, np.zeros((len(values), len(_boxed()), 4), int), np.zeros((len(values), 2), int)
        )

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[:, names().index(name)]

    def columns(self, wanted: Sequence[str]) -> np.ndarray:
        return self.values[:, [names().index(name) for name in wanted]]

    def take(self, rows: np.ndarray) -> "Measures":
        return Measures(self.values[rows], self.boxes[rows], self.shapes[rows])

    def boxes_of(self, name: str) -> np.ndarray:
        """Where each image shows this best. What has no place gets the whole image."""
        if name in _boxed():
            return self.boxes[:, _boxed().index(name)]
        return np.hstack([np.zeros_like(self.shapes), self.shapes[:, ::-1]])


def measure(pixels: np.ndarray, recipe: int | None = max(DETECTORS)) -> dict[str, np.ndarray]:
    """One image's entry in the cache. Without a `recipe` no mark is sought, so no network is needed."""
    marks = DETECTORS[recipe].find(pixels) if recipe else Marks.none(*pixels.shape[:2])
    properties = measure_properties(pixels)
    values = dict(zip(FINGERPRINT, properties.fingerprint, strict=True))
    values |= zip(BOXED, (*marks.scores, *properties.scores), strict=True)
    boxes, picture = [*marks.boxes, *properties.boxes], Picture(pixels)
    for shortcut in _measuring():
        assert shortcut.measure
        reading = shortcut.measure(picture)
        values |= reading.values
        boxes += [reading.box or (0, 0, *marks.shape[::-1])] * shortcut.drawn
    return {
        "values": np.array([values.get(name, np.nan) for name in names()], np.float32),
        "boxes": np.array(boxes, np.int32),
        "shape": np.array(marks.shape),
        "cells": marks.cells if marks.cells.any() else np.zeros((1, 1), np.uint8),
    }


def packed(entry: dict[str, np.ndarray]) -> bytes:
    """Without the marks' cells, and small enough to keep for every image."""
    return np.concatenate(
        [entry[key].ravel() for key in ("values", "boxes", "shape")], dtype=np.float32
    ).tobytes()


def marks_in(entry: dict[str, np.ndarray]) -> Marks:
    height, width = entry["shape"].tolist()
    return Marks((height, width), entry["values"][: len(KINDS)], entry["boxes"][: len(KINDS)], entry["cells"])
