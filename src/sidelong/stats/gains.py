"""The gains of several models over one, with the best of them unflattered by having been chosen."""

import numpy as np
from scipy.special import ndtri

from sidelong.stats.auc import Estimate, wins
from sidelong.stats.study import Study

COVERAGE = 0.9  # so that an interval above 0 is a one-sided test at 5%
_DRAWS, _CLUSTERS = 1000, 1000


def resampled_aucs(
    scores: np.ndarray, study: Study, weights: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """(draws, models), by a Bayesian bootstrap of patients. Draw 0 is the data as they are.

    `scores` are (models, repeats, images), and a model's AUC is the mean over its repeats.
    """
    distinct, unit = np.unique(study.units, return_inverse=True)
    draws = rng.exponential(size=(1 + _DRAWS, min(len(distinct), _CLUSTERS)))
    draws[0] = 1
    drawn = draws[:, rng.permutation(len(distinct))[unit] % _CLUSTERS] * weights
    by_class = [own / own.sum(axis=1, keepdims=True) for own in (drawn * (study.y == y) for y in (0, 1))]

    def aucs(own: np.ndarray) -> np.ndarray:
        order = np.argsort(own)
        starts = np.unique(own[order], return_index=True)[1]
        return wins(*(np.add.reduceat(each[:, order], starts, axis=1) for each in by_class))

    return np.column_stack([np.mean(list(map(aucs, repeats)), axis=0) for repeats in scores])


def gains(draws: np.ndarray) -> list[Estimate]:
    """From (draws, models) of gains, of which draw 0 is as measured.

    Each is lowered by the luck that the best of a draw has on average, counted in standard errors. Among
    equals, the measured gains scatter as widely as a draw does about them, so a draw shows 1/√2 of that luck.
    """
    value, errors = draws[0], draws[1:] - draws[1:].mean(axis=0)
    error = np.maximum(errors.std(axis=0), 1e-9)
    luck = 2**0.5 * (errors / error)[np.arange(len(errors)), (value + errors).argmax(axis=1)].mean()
    value, reach = value - max(0.0, luck) * error, ndtri(0.5 + COVERAGE / 2) * error
    return [Estimate(*each) for each in np.column_stack([value, value - reach, value + reach]).tolist()]
