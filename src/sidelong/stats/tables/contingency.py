"""Tests on one variable against the target. A table is counts, shaped (levels, target levels)."""

from collections.abc import Callable

import numpy as np
import scipy
from scipy import special

Z95 = float(special.ndtri(0.975))
_DRAWS = (1_000, 20_000)


def midranks(totals: np.ndarray) -> np.ndarray:
    """Each level's mid-rank, scaled to mean 0 and variance 1 over the rows."""
    shares = totals / totals.sum()
    ranks = np.cumsum(shares) - shares / 2 - 0.5
    return ranks / np.sqrt(shares @ ranks**2)


def varies(table: np.ndarray) -> bool:
    return all(np.count_nonzero(table.sum(axis=axis)) > 1 for axis in (0, 1))


def trend_test(table: np.ndarray) -> tuple[int, float]:
    """The sign of the trend and its two-sided p-value: a score test on mid-ranks, exact where sparse."""
    if not varies(table):
        return 0, 1.0
    rows, columns, n = table.sum(axis=1), table.sum(axis=0), table.sum()
    x, y = midranks(rows), midranks(columns)
    score = x @ table @ y
    p_value = float(special.chdtrc(1, score**2 * max(n - 1, 0) / n**2))
    # The product of the kurtoses, over n, is how far the score's tails are from normal.
    if n < 50 or (rows @ x**4) * (columns @ y**4) / n**3 > 0.1:
        p_value = _exact(table, lambda tables: np.abs(tables @ y @ x), p_value)
    return int(np.sign(score)), p_value


def association_test(table: np.ndarray, ordered_target: bool) -> float:
    """Kruskal-Wallis for an ordered target, or else Pearson's test; exact where sparse."""
    if not varies(table):
        return 1.0
    table = table[table.sum(axis=1) > 0][:, table.sum(axis=0) > 0]
    rows, columns, n = table.sum(axis=1), table.sum(axis=0), table.sum()
    expected = np.outer(rows, columns) / n

    def statistic(tables: np.ndarray) -> np.ndarray:
        if ordered_target:
            return ((tables @ midranks(columns)) ** 2 / rows).sum(axis=-1)
        return ((tables - expected) ** 2 / expected).sum(axis=(-2, -1))

    freedom = (len(rows) - 1) * (1 if ordered_target else len(columns) - 1)
    p_value = float(special.chdtrc(freedom, statistic(table) * max(n - 1, 0) / n))
    return _exact(table, statistic, p_value) if expected.min() < 5 else p_value


def wilson(risk: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval. SciPy's takes one whole count, and these are arrays of effective counts."""
    with np.errstate(invalid="ignore", divide="ignore"):
        centre = (risk * n + Z95**2 / 2) / (n + Z95**2)
        half = Z95 * np.sqrt(risk * (1 - risk) * n + Z95**2 / 4) / (n + Z95**2)
    return np.clip(centre - half, 0, risk), np.clip(centre + half, risk, 1)


def contrast_interval(
    risk: np.ndarray, low: np.ndarray, high: np.ndarray, signs: np.ndarray
) -> tuple[float, float]:
    """Newcombe's interval for a sum of independent risks, each with its own limits and a sign."""
    down, up = np.where(signs > 0, risk - low, high - risk), np.where(signs > 0, high - risk, risk - low)
    return float(signs @ risk - np.linalg.norm(down)), float(signs @ risk + np.linalg.norm(up))


def _exact(table: np.ndarray, statistic: Callable[[np.ndarray], np.ndarray], approximate: float) -> float:
    """The p-value among tables with the same margins, where the approximation might make a discovery."""
    if approximate > 0.1:
        return approximate
    whole = np.rint(table).astype(np.int64)
    if not varies(whole):
        return 1.0
    if whole.shape == (2, 2):
        return float(scipy.stats.fisher_exact(whole).pvalue)
    rows, columns = whole.sum(axis=1), whole.sum(axis=0)
    deviance = 2 * special.rel_entr(whole, np.outer(rows, columns) / whole.sum()).sum()
    # Past the reach of sampling, the likelihood ratio is the safer guide to the tail.
    tail = max(approximate, float(special.chdtrc((len(rows) - 1) * (len(columns) - 1), deviance)))
    if tail < 1e-12:
        return tail
    tables = scipy.stats.random_table(rows, columns, seed=np.random.default_rng(0))
    observed = min(statistic(whole), statistic(table)) * (1 - 1e-9)
    for draws in _DRAWS:
        reached = sum(int((statistic(tables.rvs(1_000)) >= observed).sum()) for _ in range(draws // 1_000))
        if reached >= 20:
            break
    return (reached + 1) / (draws + 1) if reached else min(tail, 1 / (draws + 1))
