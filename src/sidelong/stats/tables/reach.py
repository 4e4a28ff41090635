"""How far a trend reaches, and its size over like shares of the rows. `cells` holds (events, rows)."""

import numpy as np
from scipy import special

_ARM, _WINDOWS = 0.2, (0.8, 0.55, 0.4, 0.3)  # shares of the rows: at an end, and with their neighbours
_FITS = (0.2, 0.03)  # the p-value at which the lines fit: if they leave a fall open, and if they rule it out
_FALL = 0.1  # in risk; less for a rare outcome
_Z = 1.28  # one-sided, at 10%
_COMPARED = 0.25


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
    """The risk in the top quarter of the rows less that in the bottom one, by level or else by risk."""
    cells = cells[cells[:, 1] > 0]
    if by_risk:
        cells = cells[np.argsort(cells[:, 0] / cells[:, 1])]
    events, rows = np.vstack([[0, 0], np.cumsum(cells, axis=0) / cells[:, 1].sum()]).T
    low, all_but_high = np.interp([_COMPARED, 1 - _COMPARED], rows, events)
    return float((events[-1] - all_but_high - low) / _COMPARED)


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
