"""Weights, and a subset, under which no cue predicts the label.

Both make every bin of every cue equally common in the two classes. The bins start as "has the cue" and "lacks
it", and are divided further only while a cue's score still tells the classes apart.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse, special

from sidelong.stats.auc import wins
from sidelong.stats.study import members

_GOOD, _TOLERATED = 0.025, 0.1  # a cue's AUC for the label, as its distance from 0.5
_RIDGE = 1e-3
_FEWEST = 10  # effective images in each class; with fewer, no figure under the weights means anything
# In a small subset, chance alone leaves a cue's AUC off 0.5. Another draw mends that at no cost in images.
_DRAWS, _DRAWN_IMAGES = 200, 100_000


@dataclass(frozen=True)
class Cues:
    """(images, cues) each."""

    scores: np.ndarray
    flags: np.ndarray

    def take(self, rows: np.ndarray) -> "Cues":
        return Cues(self.scores[rows], self.flags[rows])

    def aucs(self, y: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """Each cue's AUC for the label."""
        found = []
        for column in self.scores.T:
            level = np.unique(column, return_inverse=True)[1]
            negative, positive = (np.bincount(level, weights * (y == side)) for side in (0, 1))
            found.append(wins(negative, positive) / (positive.sum() * negative.sum()))
        return np.array(found)

    def bins(self, parts: int) -> sparse.csr_array:
        """Indicators, (images, bins): for each cue, `parts` bins with it and `parts` without."""
        columns = np.zeros_like(self.scores, int)
        for cue, (scores, flags) in enumerate(zip(self.scores.T, self.flags.T, strict=True)):
            for rows in members(flags):
                edges = np.quantile(scores[rows], np.arange(1, parts) / parts)
                columns[rows, cue] = (2 * cue + flags[rows]) * parts + np.searchsorted(edges, scores[rows])
        images = np.repeat(np.arange(len(columns)), self.scores.shape[1])
        return sparse.csr_array((np.ones(columns.size), (images, columns.ravel())))


def weights(cues: Cues, y: np.ndarray) -> np.ndarray | None:
    """Overlap weights: each image counts by the chance that one with its cues has the other label.

    Each class keeps its total. None where the cues part the classes too well for any weights to balance them.
    """
    return _balanced(cues, y, lambda bins: _overlap(bins, y)) if y.min() < y.max() else None


def subset(cues: Cues, y: np.ndarray, files: np.ndarray, rng: np.random.Generator) -> np.ndarray | None:
    """1 for each image that is kept, else 0. Images with the same code in `files` stay or go together."""
    return _balanced(cues, y, lambda bins: _largest(cues, bins, y, files, rng))


def _balanced(
    cues: Cues, y: np.ndarray, method: Callable[[sparse.csr_array], np.ndarray]
) -> np.ndarray | None:
    best, least = None, _TOLERATED
    for parts in (1, 2, 4, 8, 16):
        found = method(cues.bins(parts))
        total, squares = np.bincount(y, found, 2), np.bincount(y, found**2, 2)
        if (total**2 <= _FEWEST * squares).any():
            break
        if (left := np.abs(cues.aucs(y, found) - 0.5).max()) < least:
            best, least = found, left
        if left <= _GOOD:
            break
    return best


def _overlap(bins: sparse.csr_array, y: np.ndarray) -> np.ndarray:
    """A logistic regression's residuals are orthogonal to every bin, which is exact balance."""

    def loss(slopes: np.ndarray) -> tuple[float, np.ndarray]:
        odds = bins @ slopes
        value = np.logaddexp(0, odds).sum() - y @ odds + _RIDGE * slopes @ slopes / 2
        return value, bins.T @ (special.expit(odds) - y) + _RIDGE * slopes

    def curvature(slopes: np.ndarray) -> np.ndarray:
        chance = special.expit(bins @ slopes)
        return (bins.T * (chance * (1 - chance)) @ bins).toarray() + _RIDGE * np.eye(len(slopes))

    fit = optimize.minimize(loss, np.zeros(bins.shape[1]), jac=True, hess=curvature, method="trust-exact")
    found = np.abs(y - special.expit(bins @ fit.x))
    return found * (np.bincount(y, minlength=2) / np.maximum(np.bincount(y, found, 2), 1e-300))[y]


def _largest(
    cues: Cues, bins: sparse.csr_array, y: np.ndarray, files: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """For each ratio of positives to negatives, a linear programme finds the most images that can be kept.

    Equal classes would waste images and a lopsided ratio would waste a class, so the subset is taken
    that holds the most information, n₀n₁ / (n₀ + n₁).
    """
    file = np.unique(files, return_inverse=True)[1]
    by_class = [sparse.csr_array(((y == side) * 1.0, (file, np.arange(len(y))))) @ bins for side in (0, 1)]
    kinds, kind, stock = np.unique(
        sparse.hstack(by_class).astype(np.int32).toarray(), axis=0, return_inverse=True, return_counts=True
    )
    negative, positive = np.split(kinds.T.astype(float), 2)
    sizes = np.array([negative.sum(axis=0), positive.sum(axis=0)])
    within = np.maximum(positive @ stock, 0.5) / np.maximum(negative @ stock, 0.5)
    bounds = np.column_stack([np.zeros(len(stock)), stock])
    choices = [
        optimize.linprog(
            -sizes.sum(axis=0), A_eq=positive - ratio * negative, b_eq=np.zeros(len(positive)), bounds=bounds
        ).x
        for ratio in np.quantile(within, np.linspace(0, 1, 17))
    ]
    kept = np.array(choices) @ sizes.T
    information = kept.prod(axis=1) / np.maximum(kept.sum(axis=1), 1)
    quota = choices[information.argmax()]
    quotas = list(zip(members(kind.ravel()), quota.round().astype(int), strict=True))

    def draw() -> np.ndarray:
        chosen = np.zeros(len(kind))
        for alike, wanted in quotas:
            chosen[rng.permutation(alike)[:wanted]] = 1
        return chosen[file]

    if not np.bincount(y, first := draw(), 2).all():
        return first
    draws = [first, *(draw() for _ in range(min(_DRAWS, _DRAWN_IMAGES // len(y))))]
    return min(draws, key=lambda drawn: np.abs(cues.aucs(y, drawn) - 0.5).max())
