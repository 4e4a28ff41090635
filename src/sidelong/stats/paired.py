"""The mean of a change that was measured image by image, with patients as the unit."""

import numpy as np
from scipy.special import stdtrit

from sidelong.stats.auc import Estimate


def mean_change(changes: np.ndarray, units: np.ndarray, weights: np.ndarray) -> Estimate:
    """With a 95% interval from the jackknife over patients, of whom there must be two."""
    _, unit = np.unique(units, return_inverse=True)
    sums, sizes = np.bincount(unit, weights * changes), np.bincount(unit, weights)
    mean, count = sums.sum() / sizes.sum(), len(sizes)
    without = (sums.sum() - sums) / (sizes.sum() - sizes)
    effective = max(2, sizes.sum() ** 2 / (sizes @ sizes))
    reach = stdtrit(effective - 1, 0.975) * np.sqrt((count - 1) * without.var())
    return Estimate(float(mean), float(mean - reach), float(mean + reach))
