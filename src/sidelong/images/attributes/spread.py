"""Cues spread over the image: directions among pooled features."""

import numpy as np
from scipy import special

from sidelong.images import linear
from sidelong.images.attributes.candidate import Candidate
from sidelong.images.attributes.cuts import best_cuts
from sidelong.images.significance import residuals

_ROUNDS = 4
_MOST = 2  # cues sought one after another
_GAP = 0.3


def propose(x: np.ndarray, y: np.ndarray, target: np.ndarray, folds: np.ndarray) -> list[Candidate]:
    """The direction that predicts `target`, and the cues behind it. Each next cue explains what is left."""
    scores = linear.cross_fitted(x, target, folds)
    found = _candidate(x, y, target, target, scores)
    explained: list[np.ndarray] = []
    for _ in range(_MOST):
        if not (cues := refit(x, y, target, folds, scores)) or cues[0].z < 3:
            break
        found += cues
        explained.append(cues[0].evidence)
        scores = linear.cross_fitted(x, residuals(target, np.column_stack(explained)), folds)
    return found


def refit(
    x: np.ndarray, y: np.ndarray, target: np.ndarray, folds: np.ndarray, scores: np.ndarray
) -> list[Candidate]:
    """Sharpen `scores`, which rise with `target`, into a detector of the images that carry the cue.

    The label is a noisy guide to which those are. So each round works out who carries it, from the label
    and the score together, and the next is fitted to that.
    """
    for round_ in range(_ROUNDS):
        carries = _carriers(scores, y, target, by_label=round_ < _ROUNDS - 1)
        scores = linear.cross_fitted(x, carries, folds)
    return _candidate(x, y, target, carries, scores)


def _carriers(scores: np.ndarray, y: np.ndarray, target: np.ndarray, by_label: bool) -> np.ndarray:
    """The chance that each image is in the upper of two normal groups, whose shares differ by class."""
    chance = (scores > best_cuts(scores[:, None], target, _GAP)[0]).astype(float)
    for _ in range(8):
        upper, lower = (np.average(scores, weights=side + 1e-6) for side in (chance, 1 - chance))
        variance = np.mean(chance * (scores - upper) ** 2 + (1 - chance) * (scores - lower) ** 2) + 1e-9
        odds = (upper - lower) * (scores - (upper + lower) / 2) / variance
        shares = (np.bincount(y, chance, 2) + 1) / (np.bincount(y, minlength=2) + 2)
        chance = special.expit(odds + special.logit(shares[y]))
    return chance if by_label else special.expit(odds + special.logit(shares[y].mean()))


def _candidate(
    x: np.ndarray, y: np.ndarray, target: np.ndarray, fitted_to: np.ndarray, scores: np.ndarray
) -> list[Candidate]:
    """Turned so that the carriers are the smaller group, with the classes weighted alike."""
    (cut,), (z,), (clean,) = best_cuts(scores[:, None], target, _GAP)
    if z <= 0:
        return []
    side = int(sum((scores[y == label] > cut).mean() for label in (0, 1)) <= 1)
    sign = 2 * side - 1
    weights, offset = linear.fit(x, fitted_to)
    return [Candidate(side, sign * weights, sign * offset, False, sign * scores, sign * cut, z, clean)]
