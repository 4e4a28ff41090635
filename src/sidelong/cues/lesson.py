"""What a person's marks teach: a score for any image, from the whole of it and with no mask."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import linalg, special

from sidelong.features.bags import pool
from sidelong.features.described import Described
from sidelong.features.marks import KINDS
from sidelong.features.measures import NAMES
from sidelong.hiding.background import whole

_FOCUS, _RIDGE, _FOLDS = 6, 1.0, 10
_LEVELS = np.linspace(-2.4, 2.4, 9)
_MARKS = slice(-len(NAMES), len(KINDS) - len(NAMES))  # among the columns
_TELLING = (-3, 8)  # the part of a mark's score that tells; it is not ranked, since its gap is real
_NAMED = (
    100.0  # the odds that a named measure, such as the score for calipers, is the cue; against any feature
)
_BLOCK = 1000  # images in memory at a time


@dataclass(frozen=True)
class Ranked:
    """Some images' `columns` as normal scores of their ranks, so that no skewed feature rules a small fit."""

    knots: np.ndarray  # for each of `_LEVELS`, the value of each column that maps to it
    values: np.ndarray

    @classmethod
    def of(cls, raw: np.ndarray) -> Self:
        knots = np.quantile(raw, special.ndtr(_LEVELS), axis=0).astype(np.float32)
        knots[:, _MARKS] = np.linspace(*_TELLING, len(_LEVELS))[:, None]
        return cls(knots, _ranked(raw, knots))


@dataclass(frozen=True)
class Lesson:
    knots: np.ndarray
    weights: np.ndarray
    offset: float

    @classmethod
    def fit(
        cls, ranked: Ranked, rows: np.ndarray, target: np.ndarray, y: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """`target` and the classes `y` are those of the marked `rows`. Also gives each one's held-out score.

        Only differences within a class are learned from, so examples that are mostly ill teach no disease.
        """
        x = ranked.values[rows]
        folds, held_out = np.argsort(np.lexsort((y, target))) % _FOLDS, np.zeros(len(rows))
        for fold in np.unique(folds) if len(rows) > 1 else ():
            held = folds == fold
            weights, offset = _fitted(x[~held], target[~held], y[~held])
            held_out[held] = x[held] @ weights + offset
        return cls(ranked.knots, *_fitted(x, target, y)), held_out

    def shifted(self, by: float) -> Self:
        return replace(self, offset=self.offset + by)

    def scores(self, images: Described) -> tuple[np.ndarray, np.ndarray]:
        """And for each image, the box of the tile that adds most to its score."""
        bags, width = whole(images), images.extractor.describer.width
        slopes = self.weights / (self.knots[-1] - self.knots[0] + 1e-3)
        by_tile = slopes[:width] + slopes[width : 2 * width]
        blocks = np.array_split(np.arange(len(images)), -(-len(images) // _BLOCK))
        scores = np.concatenate(
            [_ranked(columns(images.take(rows)), self.knots) @ self.weights for rows in blocks]
        )
        boxes = [
            (bag := bags[image]).boxes[np.argmax(bag.features @ by_tile)] for image in range(len(images))
        ]
        return scores + self.offset, np.array(boxes)


def columns(images: Described) -> np.ndarray:
    """Each image's pooled tiles; their upper quartile, for what lies in several; and its measures."""
    bags = map(whole(images).__getitem__, range(len(images)))
    tiles = [np.append(pool(bag), np.sort(bag.features, axis=0)[3 * len(bag.features) // 4]) for bag in bags]
    return np.hstack([tiles, images.measures().columns(NAMES)])


def _ranked(raw: np.ndarray, knots: np.ndarray) -> np.ndarray:
    found = np.full(raw.shape, _LEVELS[0], np.float32)
    for low, high in pairwise(knots):
        found += ((raw - low) / (high - low + np.float32(1e-6))).clip(0, 1) * np.float32(
            _LEVELS[1] - _LEVELS[0]
        )
    return found


def _fitted(x: np.ndarray, target: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, float]:
    """A ridge regression that leans on the columns that go with the target most."""
    within, aim = x.astype(float), target.astype(float)
    for side in np.unique(y):
        within[y == side] -= within[y == side].mean(axis=0)
        aim[y == side] -= aim[y == side].mean()
    prior = (np.abs(aim @ within) / np.sqrt((within**2).sum(axis=0) + 0.1 * len(x))) ** _FOCUS
    prior[_MARKS] *= _NAMED
    if not prior.sum() > 1e-12:
        return np.zeros(x.shape[1]), float(target.mean())
    prior /= prior.sum()
    weights = prior * (
        within.T @ linalg.solve((within * prior) @ within.T + _RIDGE * np.eye(len(x)), aim, assume_a="pos")
    )
    return weights, float((target - x @ weights).mean())
