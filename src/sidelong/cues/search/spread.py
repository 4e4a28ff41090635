"""Cues spread over the image: directions among pooled features."""

import numpy as np
from scipy.optimize import isotonic_regression

from sidelong.cues.search.trial import Trial
from sidelong.stats import ridge
from sidelong.stats.cuts import best_cuts
from sidelong.stats.permutation import residuals

_ROUNDS = 4  # the last is fitted to the flags themselves
_MOST = 3  # cues
_PROMISING = 3.5  # the held-out z value that a further cue needs
_FEATURES = 4  # tried alone
_GAP = 0.3
_RIDGE = 0.4  # less than for the label, which is the noisier target
_PLATEAUS = (0.25, 0.8)  # quantiles of the score that stand for images without the cue, and with it


def propose(x: np.ndarray, y: np.ndarray, target: np.ndarray, folds: np.ndarray) -> list[Trial]:
    """The cues, and plainer guesses that need fewer images: the best fit, and the best features."""
    found = _trial(y, target, ridge.cross_fitted(x, target, folds), *ridge.fit(x, target))
    association = target @ x
    for column in np.argsort(-np.abs(association))[:_FEATURES]:
        weights = np.zeros_like(x[0])
        weights[column] = np.sign(association[column])
        found += _trial(y, target, x @ weights, weights, 0.0)
    return found + cues(x, y, target, folds)


def cues(x: np.ndarray, y: np.ndarray, target: np.ndarray, folds: np.ndarray) -> list[Trial]:
    """One after another, each to explain what the earlier ones left of `target`."""
    found: list[Trial] = []
    left = target
    while len(found) < _MOST:
        scores = ridge.cross_fitted(x, left, folds)
        if found and scores @ left <= _PROMISING * scores.std() * np.linalg.norm(left):
            break
        if not (cue := _sharpened(x, y, left, folds, scores)):
            break
        found += cue
        left = residuals(target, np.column_stack([each.evidence for each in found]))
    return found


def following(
    x: np.ndarray, y: np.ndarray, target: np.ndarray, folds: np.ndarray, flags: np.ndarray
) -> list[Trial]:
    """The cue whose carriers are about the flagged images."""
    carries = flags.astype(float)
    return _trial(y, target, ridge.cross_fitted(x, carries, folds, _RIDGE), *ridge.fit(x, carries, _RIDGE))


def _sharpened(
    x: np.ndarray, y: np.ndarray, target: np.ndarray, folds: np.ndarray, scores: np.ndarray
) -> list[Trial]:
    """Turn a predictor of `target` into a score for the images that carry the cue.

    The label is a noisy guide to which those are. The mean label at each score is a better one, so each round
    is fitted to that. Features are still chosen by the label, or the fit would drift to any natural cluster.
    """
    for round_ in range(_ROUNDS):
        if round_ < _ROUNDS - 1:
            carries = _carriers(scores, target)
        else:
            carries = (scores > best_cuts(scores[:, None], target, _GAP)[0]).astype(float)
        scores = ridge.cross_fitted(x, carries, folds, _RIDGE, target)
    return _trial(y, target, scores, *ridge.fit(x, carries, _RIDGE, target))


def _carriers(scores: np.ndarray, target: np.ndarray) -> np.ndarray:
    order, level = np.argsort(scores), np.empty(len(scores))
    level[order] = isotonic_regression(target[order]).x
    low, high = np.quantile(level, _PLATEAUS)
    # A rare cue lifts only the last few images.
    rare = high - low < (np.quantile(level, 0.97) - np.quantile(level, 0.03)) / 2
    return level.clip(*(np.quantile(level, [0.03, 0.97]) if rare else (low, high)))


def _trial(
    y: np.ndarray, target: np.ndarray, scores: np.ndarray, weights: np.ndarray, offset: float
) -> list[Trial]:
    """Turned so that the carriers are the smaller group, with the classes weighted alike."""
    (cut,), (z,), (clean,) = best_cuts(scores[:, None], target, _GAP)
    if z <= 0:
        return []
    side = int(sum((scores[y == label] > cut).mean() for label in (0, 1)) <= 1)
    sign = 2 * side - 1
    return [Trial(side, sign * weights, sign * offset, False, sign * scores, sign * cut, z, clean)]
