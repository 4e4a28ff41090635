"""How common a cue is, and whether that differs between two sets of images. Patients are the unit."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import ndtri

from sidelong.stats.tables.contingency import Z95, contrast_interval, wilson

Change = Literal["more_common", "less_common", "similar", "unclear"]

_LARGE = 0.25  # "similar" rules out a difference in share as large as this


@dataclass(frozen=True)
class Rate:
    share: float
    images: int
    independent: float  # how many unrelated images they are worth

    @classmethod
    def of(cls, flags: np.ndarray, units: np.ndarray) -> "Rate":
        if not len(flags):
            return cls(0.0, 0, 0.0)
        _, unit, sizes = np.unique(units, return_inverse=True, return_counts=True)
        share, count = float(flags.mean()), len(flags)
        fewest = count**2 / float(sizes @ sizes)  # were all of a patient's images alike
        variance = float((np.bincount(unit, flags - share) ** 2).sum()) / count**2
        if variance < 1e-12:
            return cls(share, count, fewest)
        worth = share * (1 - share) / variance * (1 - 1 / len(sizes))
        return cls(share, count, float(np.clip(worth, fewest, count)))


def difference(before: Rate, after: Rate, level: float = 0.05) -> tuple[float, float]:
    """Newcombe's interval for the rise in share, which misses it with the chance `level`."""
    if not before.images or not after.images:
        return -1.0, 1.0
    # Wilson's interval depends on z and n only through z² / n.
    sizes = np.array([before.independent, after.independent]) * (Z95 / ndtri(level / 2)) ** 2
    shares = np.array([before.share, after.share])
    return contrast_interval(shares, *wilson(shares, sizes), np.array([-1, 1]))


def change(before: Rate, after: Rate, level: float) -> Change:
    """`level` is the chance of calling a change where there is none."""
    low, high = difference(before, after, level)
    if low > 0 or high < 0:
        return "more_common" if low > 0 else "less_common"
    return "similar" if max(map(abs, difference(before, after))) < _LARGE else "unclear"
