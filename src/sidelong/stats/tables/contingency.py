"""One column against the target: whether there is a trend, whether it turns, and how far it reaches.

A table is counts, shaped (levels, target levels). `cells` holds (events, rows) for each level.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np
import scipy
from scipy import special

Z95 = float(special.ndtri(0.975))
_DRAWS = (1_000, 20_000)
# The p-value that both arms must reach, by how large the quadratic term is beside the linear one. Over
# evenly filled levels, no monotone curve passes the first ratio, and only a late, sharp rise the second.
_LEVELS_BY_BEND = (((5 / 3) ** 0.5, 0.25), (2 / 3, 0.04), (0, 0.005))
_ARM, _WINDOWS = 0.2, (0.8, 0.55, 0.4, 0.3)  # shares of the rows: at an end, and with their neighbours
_FITS = (0.2, 0.03)  # the p-value at which the lines fit: if they leave a fall open, and if they rule it out
_FALL = 0.1  # in risk; less for a rare outcome
_Z = 1.28  # one-sided, at 10%
_COMPARED = 0.25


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


@dataclass(frozen=True)
class Step:
    """The clearest change one way, from the levels [start, middle) to the levels [middle, end)."""

    start: int
    middle: int
    end: int
    p_value: float  # one-sided, and not corrected for the search
    searched: int


@dataclass(frozen=True)
class Arms:
    """The two trends that meet where a fitted parabola turns."""

    p_value: float = 1.0  # one-sided, of the weaker
    level: float = 0.0  # what it must reach for the trend to count as turning


def clearest_step(table: np.ndarray, sign: int, slack: float) -> Step:
    """Search all neighbouring blocks of levels, at each cut of the target, for a change beyond `slack`."""
    start, middle, end = _blocks(len(table))
    upper = np.cumsum(table[:, ::-1], axis=1)[:, ::-1]
    running = np.vstack([np.zeros(table.shape[1]), np.cumsum(upper, axis=0)])
    left, right = running[middle] - running[start], running[end] - running[middle]
    with np.errstate(invalid="ignore", divide="ignore"):
        change = sign * (right[:, 1:] / right[:, :1] - left[:, 1:] / left[:, :1])
        deviance = 2 * (_log_likelihood(left) + _log_likelihood(right) - _log_likelihood(left + right))
        z = np.where(change > slack, np.sqrt(np.maximum(deviance, 0)) * (1 - slack / change), 0)
    best = int(z.max(axis=1).argmax())
    p_value = float(special.ndtr(-z.max())) if z.max() > 0 else 1.0
    return Step(int(start[best]), int(middle[best]), int(end[best]), p_value, z.size)


def arms(table: np.ndarray) -> Arms:
    """Test each side of a U on its own, as a bend alone does not show that a trend turns."""
    table = table[table.sum(axis=1) > 0]
    if len(table) < 3 or not varies(table):
        return Arms()
    shares = table.sum(axis=1) / table.sum()
    linear = midranks(shares)
    quadratic = linear**2 - 1 - linear * (shares @ linear**3)
    quadratic /= np.sqrt(shares @ quadratic**2)
    scores = table @ midranks(table.sum(axis=0))
    slope, bend = linear @ scores, quadratic @ scores
    way = 1 if bend > 0 else -1
    vertex = int((way * (slope * linear + bend * quadratic)).argmin())
    if vertex in (0, len(table) - 1):
        return Arms()
    weaker = 0.0
    for expected, side in ((-way, table[: vertex + 1]), (way, table[vertex:])):
        sign, p_value = trend_test(side)
        weaker = max(weaker, p_value / 2 if sign == expected else 1.0)
    return Arms(weaker, next(level for ratio, level in _LEVELS_BY_BEND if abs(bend) >= ratio * abs(slope)))


@cache
def _blocks(levels: int) -> np.ndarray:
    return np.array(list(combinations(range(levels + 1), 3))).T


def _log_likelihood(upper: np.ndarray) -> np.ndarray:
    n, events = upper[:, :1], upper[:, 1:]
    others = np.maximum(n - events, 0)
    return special.xlogy(events, events / n) + special.xlogy(others, others / n)


def shown_span(cells: np.ndarray, sign: int, ranges: tuple[bool, bool]) -> tuple[int, int]:
    """The first and the last level over which the data show the trend.

    An end is included only if the data speak against a fall of ten points over its fifth of the rows.
    `ranges` says of each end whether its level spans several values.
    """
    seen = np.flatnonzero(cells[:, 1] > 0)
    risk, n = cells[seen, 0] / cells[seen, 1], cells[seen, 1]
    if len(cells) < 3:
        return 0, len(cells) - 1
    rising = risk if sign > 0 else 1 - risk
    first, last = _start(rising, n, ranges[0]), _start(1 - rising[::-1], n[::-1], ranges[1])
    return int(seen[first]), int(seen[-1 - last])


def between_quarters(cells: np.ndarray, by_risk: bool) -> float:
    """The risk in the top quarter of the rows less that in the bottom one, by level or else by risk.

    Neither takes in the middle level unless that is its end, so a rare factor is set against its absence.
    """
    cells = cells[cells[:, 1] > 0]
    if by_risk:
        cells = cells[np.argsort(cells[:, 0] / cells[:, 1])]
    events, rows = np.vstack([[0, 0], np.cumsum(cells, axis=0) / cells[:, 1].sum()]).T
    middle = int(np.searchsorted(rows, 0.5))
    below, above = (min(share or 1, _COMPARED) for share in (rows[middle - 1], round(1 - rows[middle], 12)))
    low, all_but_high = np.interp([below, 1 - above], rows, events)
    return float((events[-1] - all_but_high) / above - low / below)


def _start(risk: np.ndarray, n: np.ndarray, is_range: bool) -> int:
    """The level from which a rising trend is shown."""
    shares = n / n.sum()
    below = np.cumsum(shares) - shares
    middles, overall = below + shares / 2, float(shares @ risk)
    fall = min(_FALL, overall / 2, (1 - overall) / 2)
    padded = (risk * n + 1) / (n + 2)
    variances = padded * (1 - padded) / n
    change, variance = risk[1] - risk[0], variances[:2].sum()
    # Two straight lines that meet where the arm would end, over as many rows as they fit.
    for window in _WINDOWS if is_range or shares[0] <= _ARM / 2 else ():
        if (near := middles < window).sum() < 3:
            break
        beyond = (below[near, None] + shares[near, None] * np.arange(0.025, 1, 0.05) - _ARM) / _ARM
        design = np.mean([np.minimum(beyond, 0), np.maximum(beyond, 0), np.ones_like(beyond)], axis=2).T
        contrasts = np.linalg.pinv(design * np.sqrt(n[near, None])) * np.sqrt(n[near])
        change, variance = contrasts[0] @ risk[near], contrasts[0] ** 2 @ variances[near]
        misfit = (risk[near] - design @ contrasts @ risk[near]) ** 2 / variances[near]
        is_shown = change + fall >= _Z * np.sqrt(variance)
        if special.chdtrc(max(near.sum() - 3, 1), misfit.sum()) > _FITS[int(is_shown)]:
            break
    if change + fall >= _Z * np.sqrt(variance):
        return 0
    lowest = int(np.argmin(np.where(middles < 0.5, risk, np.inf)))
    return max(1, lowest, int((middles < _ARM).sum()))
