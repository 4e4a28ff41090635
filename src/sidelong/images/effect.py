"""How well the background predicts the label of patients that the model has not seen."""

from dataclasses import dataclass

import numpy as np

from sidelong.images.significance import residuals, strata
from sidelong.images.study import Study, members

_RESAMPLES = 400
_LIMIT = 3.0  # standard deviations at which a feature is clipped


@dataclass(frozen=True)
class Linear:
    """A score from pooled features: clip each to its range, then take a weighted sum."""

    low: np.ndarray
    high: np.ndarray
    weights: np.ndarray
    offset: float

    def __call__(self, pooled: np.ndarray) -> np.ndarray:
        return pooled.clip(self.low, self.high) @ self.weights + self.offset


@dataclass(frozen=True)
class Standardised:
    """Pooled features clipped and scaled without the labels."""

    low: np.ndarray
    high: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, pooled: np.ndarray, covariates: np.ndarray | None = None) -> "Standardised":
        low, high = np.quantile(pooled, [0.01, 0.99], axis=0).astype(np.float32)
        clipped = pooled.clip(low, high)
        mean, spread = clipped.mean(axis=0), clipped.std(axis=0) + np.float32(1e-4)
        return cls(low, high, mean, spread, residuals((clipped - mean) / spread, covariates))

    def model(self, weights: np.ndarray, offset: float = 0.0) -> Linear:
        raw = (weights / self.spread).astype(np.float32)
        return Linear(self.low, self.high, raw, float(offset - self.mean @ raw))


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def auc(scores: np.ndarray, study: Study, rng: np.random.Generator) -> Estimate:
    """The AUC with a 95% interval from resampling patients. With covariates, only like images are compared."""
    _, unit = np.unique(study.units, return_inverse=True)
    count = unit.max() + 1
    groups = [
        (rows, np.unique(scores[rows], return_inverse=True)[1], study.y[rows]) for rows in members(strata(study))
    ]

    def weighted(weights: np.ndarray) -> float:
        wins = pairs = 0.0
        for rows, rank, y in groups:
            positive, negative = (np.bincount(rank, weights[rows] * side) for side in (y, 1 - y))
            wins += positive @ (negative.cumsum() - negative / 2) / len(rows)
            pairs += positive.sum() * negative.sum() / len(rows)
        return wins / pairs if pairs else np.nan

    draws = [weighted(np.bincount(rng.integers(count, size=count), minlength=count)[unit]) for _ in range(_RESAMPLES)]
    if np.isnan(value := weighted(np.ones(len(unit)))):
        return Estimate(0.5, 0.0, 1.0)
    low, high = np.nanquantile(draws, [0.025, 0.975])
    return Estimate(float(value), float(low), float(high))
