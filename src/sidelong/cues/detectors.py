"""The ways to tell whether an image has a cue. Each is plain data, so it is saved with the audit.

A detector gives each image a score, and the box that shows the cue best.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import msgspec
import numpy as np
import pyarrow as pa

from sidelong.cues.direction import Direction, score_directions
from sidelong.cues.lesson import Lesson
from sidelong.features.described import Described
from sidelong.features.measures import Measures
from sidelong.hiding.background import Background, whole
from sidelong.results.saved import Condition
from sidelong.stats.forest import Trees

Scores = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Scene:
    """Some images, as a detector may see them."""

    background: Background  # with their lesions hidden as the audit hid them
    in_view: bool = False  # the audit hid lesions, but these images have no masks
    tags: pa.Table | None = None  # their metadata
    keys: Callable[[], Scores | None] | None = (
        None  # a trained network's embedding of each key tile, and its box
    )

    @property
    def images(self) -> Described:
        return self.background.images

    @cached_property
    def measures(self) -> Measures:
        return self.images.measures()


class _Plain(msgspec.Struct, frozen=True, tag=str.lower): ...


class Measured(_Plain, frozen=True):
    """It needs only the whole image's measures, and its tags."""

    def read(self, measures: Measures, tags: pa.Table | None = None) -> np.ndarray:
        raise NotImplementedError

    def boxes(self, measures: Measures) -> np.ndarray:
        return measures.boxes_of("")

    def __call__(self, scene: Scene) -> Scores:
        return self.read(scene.measures, scene.tags), self.boxes(scene.measures)


class Rule(Measured, frozen=True):
    """How amply an image meets the condition that it meets least."""

    conditions: tuple[Condition, ...]

    def read(self, measures: Measures, tags: pa.Table | None = None) -> np.ndarray:
        margins = [c.sign * (measures[c.measure].astype(float) - c.cut) / c.unit for c in self.conditions]
        return np.min(margins, axis=0)

    def boxes(self, measures: Measures) -> np.ndarray:
        return measures.boxes_of(self.conditions[0].measure if len(self.conditions) == 1 else "")


class Axis(Measured, frozen=True):
    measures: tuple[str, ...]
    weights: np.ndarray

    def read(self, measures: Measures, tags: pa.Table | None = None) -> np.ndarray:
        return measures.columns(self.measures) @ self.weights.astype(float)


class Forest(Measured, frozen=True):
    """From −1 to 1, by how typical a view is of the class that carries the cue; 0 where it is missing."""

    measures: tuple[str, ...]
    trees: Trees
    sign: int

    def read(self, measures: Measures, tags: pa.Table | None = None) -> np.ndarray:
        values = measures.columns(self.measures)
        return self.sign * (2 * self.trees(values) - 1) * ~np.isnan(values).any(axis=1)


class Tag(Measured, frozen=True):
    """1 where a tag in the file's header has one of `values`, and −1 elsewhere. No pixel shows it."""

    column: str
    values: tuple[str, ...]

    def read(self, measures: Measures, tags: pa.Table | None = None) -> np.ndarray:
        if tags is None or self.column not in tags.column_names:
            return -np.ones(len(measures))
        return 2.0 * np.isin(tags[self.column].fill_null("").to_numpy(), self.values) - 1


class Searched(_Plain, frozen=True):
    """A direction among the tiles' features. Its `twin` has learned to overlook a lesion in view."""

    direction: Direction
    twin: Direction | None = None

    def __call__(self, scene: Scene) -> Scores:
        return _by_twin(self.twin, scene) or _along(self.direction, scene.background)


class Embedded(_Plain, frozen=True):
    """A direction in KlotskiNet's embedding of an image's key tile."""

    weights: np.ndarray
    offset: float
    twin: Direction | None = None

    def __call__(self, scene: Scene) -> Scores:
        if found := _by_twin(self.twin, scene):
            return found
        keys = scene.keys and scene.keys()
        assert keys
        embeddings, boxes = keys
        return embeddings @ self.weights + self.offset, boxes


class Taught(_Plain, frozen=True):
    """A fit to a person's marks: by itself, or added to the score of the cue that they corrected."""

    lesson: Lesson
    corrected: "Detector | None" = None

    def __call__(self, scene: Scene) -> Scores:
        added, boxes = self.lesson.scores(scene.images)
        scores, boxes = self.corrected(scene) if self.corrected else (0, boxes)
        return scores + added, boxes


Detector = Rule | Axis | Forest | Tag | Searched | Embedded | Taught


def _by_twin(twin: Direction | None, scene: Scene) -> Scores | None:
    return _along(twin, whole(scene.images)) if twin and scene.in_view else None


def _along(direction: Direction, background: Background) -> Scores:
    scores, boxes = score_directions([direction], background)
    return scores[:, 0], boxes[:, 0]
