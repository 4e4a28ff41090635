"""What a person's marks teach: a score for any image, from the whole of it and with no mask."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import linalg

from sidelong.features.bags import pool
from sidelong.features.described import Described
from sidelong.features.marks import KINDS
from sidelong.features.measures import NAMES
from sidelong.methods import unmasked
from sidelong.stats.ridge import Linear, Standardised

_FOCUS, _RIDGE = 4, 0.5
_NAMED = (
    100.0  # the odds that a named measure, such as the score for calipers, is the cue; against any feature
)
_BLOCK = 1000  # images in memory at a time


@dataclass(frozen=True)
class Lesson:
    model: Linear  # of `columns`

    @classmethod
    def fit(
        cls, scaled: Standardised, rows: np.ndarray, target: np.ndarray, y: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """`target` and the classes `y` are those of the marked `rows`. Also gives each one's held-out score.

        Only differences within a class are learned from, so examples that are mostly ill teach no disease.
        """
        x = scaled.values[rows]
        weights, offset = _fitted(x, target, y)
        folds, held_out = np.argsort(np.lexsort((y, target))) % 10, np.zeros(len(rows))
        for fold in np.unique(folds) if len(rows) > 1 else ():
            held = folds == fold
            own, start = _fitted(x[~held], target[~held], y[~held])
            held_out[held] = x[held] @ own + start
        return cls(scaled.model(weights, offset)), held_out

    def shifted(self, by: float) -> Self:
        model = self.model
        return type(self)(Linear(model.low, model.high, model.weights, model.offset + by))

    def scores(self, images: Described) -> tuple[np.ndarray, np.ndarray]:
        """And for each image, the box of the tile that adds most to its score."""
        bags, width = unmasked.whole(images), images.extractor.describer.width
        by_tile = self.model.weights[:width] + self.model.weights[width : 2 * width]
        blocks = np.array_split(np.arange(len(images)), -(-len(images) // _BLOCK))
        scores = np.concatenate([self.model(columns(images.take(rows))) for rows in blocks])
        boxes = [
            (bag := bags[image]).boxes[np.argmax(bag.features @ by_tile)] for image in range(len(images))
        ]
        return scores.astype(float), np.array(boxes)

    def arrays(self, at: int) -> dict[str, np.ndarray]:
        return self.model.arrays(f"review.{at + 1}")

    @classmethod
    def load(cls, arrays: dict[str, np.ndarray], at: int) -> Self:
        return cls(Linear.load(arrays, f"review.{at + 1}"))


def columns(images: Described) -> np.ndarray:
    """Each image's pooled tiles, then its measures. A mark's score counts only near its threshold."""
    bags, measures = unmasked.whole(images), images.measures().values.copy()
    measures[:, : len(KINDS)] = measures[:, : len(KINDS)].clip(-3, 8)
    return np.hstack([[pool(bags[image]) for image in range(len(images))], measures])


def _fitted(x: np.ndarray, target: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """A ridge regression that leans on the columns that go with the target most."""
    within, aim = x.astype(float), target.astype(float)
    for side in np.unique(y):
        within[y == side] -= within[y == side].mean(axis=0)
        aim[y == side] -= aim[y == side].mean()
    prior = (np.abs(aim @ within) / np.sqrt((within**2).sum(axis=0) + 0.1 * len(x))) ** _FOCUS
    prior[-len(NAMES) : len(KINDS) - len(NAMES)] *= _NAMED
    if not prior.sum() > 1e-12:
        return np.zeros(x.shape[1]), float(target.mean())
    prior /= prior.sum()
    weights = prior * (
        within.T @ linalg.solve((within * prior) @ within.T + _RIDGE * np.eye(len(x)), aim, assume_a="pos")
    )
    return weights, float((target - x @ weights).mean())
