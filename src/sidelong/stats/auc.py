"""How well the background predicts the label of patients that the model has not seen."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit

from sidelong.stats.permutation import strata
from sidelong.stats.study import Study, members

_RESAMPLES = 400
_STARK = 0.4  # from chance
# How much further such an AUC strays than resampling says, down and up. Near chance it is at most √2.
_CROSS_FITTED = (1.25, 1.38)


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def wins(negative: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """The weight of the pairs in which the positive scores higher, ties counting half.

    The last axis holds each class's weight at each level of the score, rising. Resampling calls this
    hundreds of times on scores that are ranked once; scikit-learn's AUC would sort them again each time.
    """
    return (positive * (negative.cumsum(axis=-1) - negative / 2)).sum(axis=-1)


def auc(scores: np.ndarray, study: Study, rng: np.random.Generator, cross_fitted: bool = False) -> Estimate:
    """The AUC, with a 95% interval over patients. With covariates, only like images are compared.

    `cross_fitted` scores come from models that were fitted to one another's patients. Each label then counts
    twice, in testing and in training, which resampling the scores cannot see. Their AUC also falls a little
    short of that on fresh patients, so the upper end is widened more.
    """
    _, unit = np.unique(study.units, return_inverse=True)
    count = unit.max() + 1
    groups = [
        (rows, np.unique(scores[rows], return_inverse=True)[1], study.y[rows])
        for rows in members(strata(study))
    ]

    def weighted(weights: np.ndarray) -> float:
        won = pairs = 0.0
        for rows, rank, y in groups:
            positive, negative = (np.bincount(rank, weights[rows] * side) for side in (y, 1 - y))
            won += wins(negative, positive) / len(rows)
            pairs += positive.sum() * negative.sum() / len(rows)
        return won / pairs if pairs else np.nan

    draws = [
        weighted(np.bincount(rng.integers(count, size=count), minlength=count)[unit])
        for _ in range(_RESAMPLES)
    ]
    if np.isnan(value := weighted(np.ones(len(unit)))):
        return Estimate(0.5, 0.0, 1.0)
    ends = np.nanquantile(draws, [0.025, 0.975])
    fewest = max(2, min(study.patients(side) for side in (0, 1)))
    wider = stdtrit(fewest - 1, 0.975) / ndtri(0.975) * np.array(_CROSS_FITTED if cross_fitted else 1)
    low, high = (value + wider * (ends - value)).clip(0, 1)
    if abs(value - 0.5) > _STARK:  # resampling a few patients who are all told apart shows no error at all
        near = _near_end(max(value, 1 - value), max(1, study.patients(0)), max(1, study.patients(1)))
        low, high = (min(low, near), high) if value > 0.5 else (low, max(high, 1 - near))
    return Estimate(float(value), float(low), float(high))


def _near_end(value: float, negatives: int, positives: int) -> float:
    """The least AUC that could give `value`, by a score interval on Hanley and McNeil's variance."""

    def excess(true: float) -> float:
        shared = ((negatives + positives) / 2 - 1) * ((1 - true) / (2 - true) + true / (1 + true))
        return value - true - ndtri(0.975) * (true * (1 - true) * (1 + shared) / negatives / positives) ** 0.5

    return float(brentq(excess, 0, value - 1e-9))
