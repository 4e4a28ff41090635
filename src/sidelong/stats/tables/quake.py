"""QuaKE's degrees of monotonic and synergistic influence, and the tests of a synergy.

A table holds counts or probabilities, with an axis for each variable and the target's axis last.
Degrees are signed: positive where the target's higher values become more likely.
"""

from functools import cache

import numpy as np
from scipy import special

from sidelong.stats.tables.contingency import Z95

LEAST_IN_QUADRANT = 10


def exceedance(table: np.ndarray) -> np.ndarray:
    """P(Y > k | cell) for every k but the last; NaN for an empty cell."""
    upper = np.cumsum(table[..., ::-1], axis=-1)[..., ::-1]
    with np.errstate(invalid="ignore"):
        return upper[..., 1:] / upper[..., :1]


@cache
def level_pairs(levels: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(levels, 1)


def differences(table: np.ndarray) -> np.ndarray:
    """The terms of a degree: d for each pair of levels and each k, or -φ for each rectangle of cells."""
    terms = exceedance(table)
    if table.ndim == 3:
        terms = terms.sum(axis=-1)
    for axis in range(table.ndim - 1):
        lower, upper = level_pairs(table.shape[axis])
        terms = terms.take(upper, axis) - terms.take(lower, axis)
    return terms


def degree(table: np.ndarray, slack: float = np.inf) -> float:
    """The signed degree, or 0 where a term goes the other way by `slack` or more.

    Terms that touch an empty cell are left out.
    """
    terms = differences(table)
    terms = terms[~np.isnan(terms)]
    total = terms.sum()
    against = np.sign(total) * terms
    if np.any((against <= -slack) & (against < -1e-12)):  # a tie passes a slack of 0, despite rounding
        return 0.0
    return float(total / np.prod(table.shape[:-1]))


def middle(totals: np.ndarray) -> int:
    """The first level of the upper half: the cut that splits the rows most evenly."""
    return int(np.abs(np.cumsum(totals)[:-1] - totals.sum() / 2 - 1e-9).argmin()) + 1


def halves(table: np.ndarray) -> tuple[int, int]:
    return middle(table.sum(axis=(1, 2))), middle(table.sum(axis=(0, 2)))


def quadrants(table: np.ndarray, cuts: tuple[int, int]) -> np.ndarray:
    return np.add.reduceat(np.add.reduceat(table, [0, cuts[0]], axis=0), [0, cuts[1]], axis=1)


def synergy_test(table: np.ndarray) -> tuple[int, float]:
    """The sign and two-sided p-value of the product of the levels, beyond any additive effects of each.

    The variance is the larger of the additive fit's (a score test) and the cells' own (a Wald test).
    """
    additive, product = _design(*table.shape[:2])
    cells = table.reshape(len(product), -1)
    used = cells.sum(axis=1) > 0
    cells, additive, product = cells[used], additive[used], product[used]
    n, above = cells.sum(axis=1), exceedance(cells)
    weighted = additive.T * n
    gram = weighted @ additive + 1e-9 * np.eye(len(weighted))
    fitted = additive @ np.linalg.solve(gram, weighted @ np.column_stack([product, above]))
    contrast = product - fitted[:, 0]
    floor = 0.5 / (n[:, None] + 1)
    variance = max(
        n * contrast**2 @ _level_variance(np.clip(chances, floor, 1 - floor))
        for chances in (fitted[:, 1:], above)
    )
    if variance < 1e-9:
        return 0, 1.0
    score = n * contrast @ above.sum(axis=1)
    return int(np.sign(score)), float(special.chdtrc(1, score**2 / variance))


def synergy_reversal(table: np.ndarray, sign: int, slack: float) -> float:
    """The p-value, corrected for the search, of the rectangle of cells most against `sign` beyond `slack`."""
    n = table.sum(axis=-1)
    padded = table.astype(float)
    padded[..., [0, -1]] += 1  # Agresti and Caffo's two extra rows, for the variance of a small cell
    mean = exceedance(table).sum(axis=-1)
    with np.errstate(divide="ignore"):
        variance = _level_variance(exceedance(padded)) / n
    for axis in (0, 1):
        lower, upper = level_pairs(table.shape[axis])
        mean = mean.take(upper, axis) - mean.take(lower, axis)
        variance = variance.take(upper, axis) + variance.take(lower, axis)
    z = ((-sign * mean - slack) / np.sqrt(variance))[~np.isnan(mean)]
    return min(1.0, float(special.ndtr(-z.max())) * z.size) if z.size else 1.0


def odds_synergy_test(events: np.ndarray, n: np.ndarray) -> tuple[int, float]:
    """As `synergy_test`, beyond effects that multiply the odds."""
    used = n.ravel() > 0
    coefficients, covariance = firth(
        np.column_stack(_design(*n.shape))[used], events.ravel()[used], n.ravel()[used]
    )
    return int(np.sign(coefficients[-1])), float(
        special.chdtrc(1, coefficients[-1] ** 2 / covariance[-1, -1])
    )


def odds_interaction(events: np.ndarray, n: np.ndarray, cuts: tuple[int, int]) -> tuple[float, float, float]:
    """The ratio of odds ratios for both variables being high, with its 95% interval.

    A logistic model with an effect for every level of each, fitted with Firth's penalty.
    """
    first, second = np.indices(n.shape).reshape(2, -1)
    design = np.column_stack([_design(*n.shape)[0], (first >= cuts[0]) & (second >= cuts[1])])
    used = n.ravel() > 0
    coefficients, covariance = firth(design[used], events.ravel()[used], n.ravel()[used])
    half = Z95 * np.sqrt(covariance[-1, -1])
    ratio, low, high = np.exp(np.clip(coefficients[-1] + np.array([0, -half, half]), -50, 50))
    return float(ratio), float(low), float(high)


@cache
def _design(first: int, second: int) -> tuple[np.ndarray, np.ndarray]:
    a, b = np.indices((first, second)).reshape(2, -1)
    return np.hstack([np.eye(first)[a], np.eye(second)[b, 1:]]), (a * b).astype(float)


def _level_variance(above: np.ndarray) -> np.ndarray:
    """The variance of the target's level number, from P(Y > k)."""
    above = -np.sort(-above, axis=-1)
    return above @ (2 * np.arange(above.shape[-1]) + 1) - above.sum(axis=-1) ** 2


def firth(design: np.ndarray, events: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Logistic regression with Firth's penalty, which neither SciPy nor statsmodels has."""
    coefficients = np.zeros(design.shape[1])
    for _ in range(100):
        risk = special.expit(design @ coefficients)
        weight = n * risk * (1 - risk)
        covariance = np.linalg.inv(design.T * weight @ design + 1e-8 * np.eye(design.shape[1]))
        leverage = weight * (design @ covariance * design).sum(axis=1)
        step = covariance @ (design.T @ (events - n * risk + leverage * (0.5 - risk)))
        coefficients += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break
    return coefficients, covariance
