"""Cues fitted for new images that have no masks.

An audit's own fitted cues have never seen a lesion, and can take one for a mark. So each gets a twin, which
learns to repeat its flags from the same images with nothing hidden. The twins play no part in the audit.
"""

from functools import reduce

import numpy as np
from scipy import linalg

from sidelong.cues.cue import Cue
from sidelong.cues.direction import Direction
from sidelong.features.bags import pool_all, spread_of
from sidelong.features.described import Described
from sidelong.hiding.background import Background, whole
from sidelong.stats import ridge
from sidelong.stats.study import Study

_IMAGES, _CARRIERS = 500, 100  # to learn from: of all, and of each cue besides
_FOLDS = 5
_RIDGE = 0.1
_CHUNK = 64  # images read at a time


def fit(images: Described, study: Study, cues: list[Cue]) -> list[Direction]:
    """At its cue's threshold, each twin flags as many of these images, held out, as the cue does."""
    if not cues:
        return []
    rng = np.random.default_rng(0)
    carriers = (rng.permutation(np.flatnonzero(cue.flags))[:_CARRIERS] for cue in cues)
    rows = reduce(np.union1d, carriers, study.sample(_IMAGES, rng))
    bags, folds = whole(images.take(rows)), study.take(rows).folds(_FOLDS, rng)
    pooled = ridge.Standardised.of(pool_all(bags, np.arange(len(rows))))
    twins = []
    for cue, (tile, held_out) in zip(cues, _by_tile(bags, rows, cues, folds), strict=True):
        flags = cue.flags[rows]
        if cue.name.local:
            twin = Direction(tile, cue.threshold - _cut(held_out, flags))
        else:
            held_out = ridge.cross_fitted(pooled.values, flags.astype(float), folds)
            weights, offset = ridge.fit(pooled.values, flags.astype(float))
            twin = Direction(tile, 0.0, pooled.model(weights, offset + cue.threshold - _cut(held_out, flags)))
        twins.append(twin)
    return twins


def _by_tile(
    bags: Background, rows: np.ndarray, cues: list[Cue], folds: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """For each cue, the discriminant between its tiles and all others, and each image's held-out score."""
    centre, covariance = spread_of(bags, np.arange(len(bags)), _CHUNK)
    factor = linalg.cho_factor(covariance + np.diag(_RIDGE * np.diag(covariance).clip(0) + 1e-6))

    directions = np.zeros((len(cues), _FOLDS + 1, len(centre)))  # without each fold, then with all
    for at, cue in enumerate(cues):
        carriers = np.flatnonzero(cue.flags[rows])
        keys = np.array(
            [bags[i].features[_tile_at(bags, i, cue.boxes[rows[i]])] - centre for i in carriers.tolist()]
        )
        used = folds[carriers] != np.arange(_FOLDS + 1)[:, None]
        means = used @ keys.reshape(-1, len(centre)) / used.sum(axis=1, keepdims=True).clip(1)
        solved = linalg.cho_solve(factor, means.T).T
        directions[at] = solved / (solved[-1] @ means[-1] + 1e-9)  # a typical key tile scores 1
    held_out = np.array(
        [((bags[i].features - centre) @ directions[:, folds[i]].T).max(axis=0) for i in range(len(bags))]
    )
    final = directions[:, -1].astype(np.float32)
    return list(zip(final, (held_out + final @ centre).T, strict=True))


def _tile_at(bags: Background, image: int, box: np.ndarray) -> int:
    return int(np.abs(bags.images.boxes(image) - box).sum(axis=1).argmin())


def _cut(scores: np.ndarray, flags: np.ndarray) -> float:
    """The score that as many images pass as are flagged."""
    return float(np.quantile(scores, np.clip((len(scores) - flags.sum() - 0.5) / (len(scores) - 1), 0, 1)))
