"""What is measured of a whole image, lesion included: its drawn marks, its properties and its fingerprint."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sidelong.features.marks import DETECTORS, KINDS, Marks
from sidelong.features.properties import FINGERPRINT, PROPERTIES, measure_properties

BOXED = (*KINDS, *PROPERTIES)
NAMES = (*BOXED, *(name for name in FINGERPRINT if name not in PROPERTIES))


@dataclass(frozen=True)
class Measures:
    """Of a set of images."""

    values: np.ndarray  # (images, NAMES)
    boxes: np.ndarray  # (images, BOXED, 4)
    shapes: np.ndarray  # (images, 2): height and width

    @classmethod
    def of(cls, entries: Sequence[dict[str, np.ndarray]]) -> "Measures":
        shapes = {"values": (len(NAMES),), "boxes": (len(BOXED), 4), "shape": (2,)}
        return cls(*(np.reshape([each[key] for each in entries], (-1, *own)) for key, own in shapes.items()))

    def __getitem__(self, name: str) -> np.ndarray:
        return self.values[:, NAMES.index(name)]

    def take(self, rows: np.ndarray) -> "Measures":
        return Measures(self.values[rows], self.boxes[rows], self.shapes[rows])

    def boxes_of(self, name: str) -> np.ndarray:
        """Where each image shows this best. What has no place gets the whole image."""
        if name in BOXED:
            return self.boxes[:, BOXED.index(name)]
        return np.hstack([np.zeros_like(self.shapes), self.shapes[:, ::-1]])


def measure(pixels: np.ndarray, recipe: int = max(DETECTORS)) -> dict[str, np.ndarray]:
    """One image's entry in the cache."""
    marks, properties = DETECTORS[recipe].find(pixels), measure_properties(pixels)
    values = dict(zip(FINGERPRINT, properties.fingerprint, strict=True))
    values |= zip(BOXED, (*marks.scores, *properties.scores), strict=True)
    return {
        "values": np.array([values[name] for name in NAMES], np.float32),
        "boxes": np.vstack([marks.boxes, properties.boxes]).astype(np.int32),
        "shape": np.array(marks.shape),
        "cells": marks.cells if marks.cells.any() else np.zeros((1, 1), np.uint8),
    }


def marks_in(entry: dict[str, np.ndarray]) -> Marks:
    height, width = entry["shape"].tolist()
    return Marks((height, width), entry["values"][: len(KINDS)], entry["boxes"][: len(KINDS)], entry["cells"])
