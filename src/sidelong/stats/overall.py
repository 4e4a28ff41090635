"""One test of thousands of columns: is any of them associated with the label?

The statistic is a weighted mean of likelihood ratios, one for each way in which a cue might show. The ways
and their weights are chosen without the labels, so relabelling calibrates it however well they are chosen.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import linalg
from scipy.special import softmax
from scipy.stats import rankdata

from sidelong.stats.permutation import PILOT, SETTLED, Block, relabelled

RESAMPLES = 2000  # the observed labelling included
_SPLITS, _COLUMNS, _COMPONENTS, _TOGETHER = 0.8, 0.07, 0.09, 0.04  # shares of the weight
_AXES = 16
_AXES_FROM = 500  # images
_TURNS = 30
_LEADS = 20
_CHUNK = 100  # resamples weighed at a time
_HOPELESS = 0.1  # the test stops once its p-value is plainly above this


_FEWEST = 4  # images on the smaller side
_BAND = 1.5  # each column is cut once in each band of sizes, whose ends have this ratio
_KEPT = 1500
_EVEN = 0.05  # of the weight is spread evenly over the kept splits
# A split's weight is a product of powers, chosen on cues planted in ultrasound scans and radiographs.
_CLEAN, _GAP, _SHARE = 2.0, 2.7, 1.6
_ABOVE = 3.0  # a cue more often adds to a column than takes from it


@dataclass(frozen=True)
class Splits:
    columns: np.ndarray
    cuts: np.ndarray
    weights: np.ndarray  # they add up to 1

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """Whether each image lies above each cut."""
        return values[:, self.columns] > self.cuts


def likely_splits(values: np.ndarray, odds: np.ndarray) -> Splits:
    """`values` is (images, columns), and `odds` says how much likelier each column is to detect a cue.

    An image has a cue or lacks it, so a column that detects one falls into two groups with a gap between
    them. Anatomy seldom does. A test that spends its false alarms there pays for tens of splits only.
    """
    count, every = len(values), np.arange(values.shape[1])
    ordered = np.sort(values, axis=0)
    outliers = min(_FEWEST, count // 2) - 1
    scaled = ordered.clip(ordered[outliers], ordered[-1 - outliers])
    scaled = (scaled - scaled.mean(axis=0)) / (scaled.std(axis=0) + np.float32(1e-9))

    below = np.arange(1, count)  # each place for a cut has this many images under it
    smaller = np.minimum(below, count - below)
    reach = np.minimum(max(1, round(0.015 * count)), smaller // 3)
    step, gap = np.diff(scaled, axis=0), scaled[below + reach] - scaled[below - 1 - reach]
    room = (step + gap / 2) * (step > 0) * np.sqrt(smaller, dtype=np.float32)[:, None]
    bands = np.where(
        smaller > outliers, np.log(smaller / count * 2) // -np.log(_BAND) * 2 + (below > count / 2), -1
    )
    places = (np.flatnonzero(bands == band) for band in np.unique(bands[bands >= 0]))
    at = np.stack([band[room[band].argmax(axis=0)] for band in places])  # (bands, columns)

    explained = scaled.cumsum(axis=0)[at, every] ** 2 / (below * (count - below))[at]
    merit = (
        _GAP * np.log(gap[at, every] + 0.05)
        - _CLEAN * np.log(1.05 - explained.clip(0, 1))
        + _SHARE * np.log(smaller[at])
        + np.log(odds * np.where(below[at] > count / 2, _ABOVE, 1))
        - 100 * (step[at, every] == 0)
    )
    # Each band keeps its best, so that a rare cue is tried however many common splits outweigh it.
    standing = (-merit).argsort(axis=1).argsort(axis=1)
    band, columns = np.nonzero(
        (standing < _KEPT // 3 // len(at)) | (merit > np.sort(merit, axis=None)[-_KEPT:][0])
    )
    at = at[band, columns]
    weights = (1 - _EVEN) * softmax(merit[band, columns]) + _EVEN / len(at)
    return Splits(columns, (ordered[at, columns] + ordered[at + 1, columns]) / 2, weights)


@dataclass(frozen=True)
class Hypotheses:
    """What is tested: splits, each column's ranks, and a few components of those ranks."""

    splits: Splits
    odds: np.ndarray  # for each column
    loadings: np.ndarray  # (columns, components): the principal ones, then as many independent ones

    @classmethod
    def of(cls, values: np.ndarray, odds: np.ndarray) -> "Hypotheses":
        """`values` must be of images that were chosen blind to the label. `odds` is as in `likely_splits`."""
        ranks = _ranks(values[:: -(-len(values) // _AXES_FROM)])
        count = min(_AXES, len(ranks) - 1)
        variances, axes = linalg.eigh(ranks @ ranks.T, subset_by_index=(len(ranks) - count, len(ranks) - 1))
        turn = np.eye(count, dtype=np.float32)
        for _ in range(_TURNS):  # towards the most lopsided components, as a cue in a minority is
            turn = linalg.polar(axes.T @ (axes @ turn) ** 2)[0]
        principal = ranks.T @ axes / (np.abs(variances) + 1e-3) * np.float32(len(ranks) ** 0.5)
        return cls(likely_splits(values, odds), odds, np.hstack([principal, principal @ turn]))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        ranks = _ranks(values)
        return np.hstack([self.splits(values), ranks, ranks @ self.loadings], dtype=np.float32)

    def terms(self, z: np.ndarray, skew: np.ndarray) -> np.ndarray:
        """Weighted log likelihood ratios, (resamples, hypotheses). The last is of the principal components
        together, for a cue that shows faintly in many."""
        count = self.loadings.shape[1]
        parts = (
            _SPLITS * self.splits.weights,
            _COLUMNS * self.odds / self.odds.sum(),
            [_COMPONENTS / count] * count,
        )
        terms = np.empty((len(z), z.shape[1] + 1), np.float32)
        # Bernstein's bound: a rare split reaches a high z by chance more easily where one class is rare too.
        np.divide(z * z, 2 + np.maximum(z * (skew * 2 / 3), 0), out=terms[:, :-1])
        terms[:, -1] = terms[:, -1 - count : -1 - count // 2].sum(axis=1) / 2 - count / 4 * np.log(2) + 1
        terms += np.log(np.concatenate([*parts, [_TOGETHER]]), dtype=np.float32)
        return terms


@dataclass(frozen=True)
class Lead:
    """A split that goes with the label."""

    column: int
    cut: float
    p_value: float  # allowing for all the hypotheses


def overall_p(
    hypotheses: Hypotheses,
    views: Sequence[Callable[[], Iterable[Block]]],
    rng: np.random.Generator,
    resamples: int = RESAMPLES,
    piloted: bool = False,
) -> tuple[float, list[Lead]]:
    """The p-value, and the strongest splits. Each view reads the same images in blocks.

    An association counts only as far as it holds, in one direction, in every view.
    `piloted` holds the first view in memory, and tries a few resamples first, which mostly settle a null.
    """

    def tested(view: Callable[[], Iterable[Block]]) -> Iterator[Block]:
        return ((hypotheses(values), fair) for values, fair in view())

    first = list(tested(views[0])) if piloted else tested(views[0])
    if piloted and (tests := relabelled(first, PILOT, rng)):
        means, _, _ = _weighed(hypotheses, [t.z() for t in tests], [t.skew() for t in tests], slice(None))
        if (rough := float(np.mean(means >= means[0] - 1e-3))) > SETTLED:
            return rough, []
    tests = relabelled(first, resamples, rng)
    if not tests:
        return 1.0, []
    z, skews = [test.z() for test in tests], [test.skew() for test in tests]
    (mean,), _, _ = _weighed(hypotheses, z, skews, slice(1))
    parts = []
    for start in range(1, resamples, _CHUNK):
        parts.append(_weighed(hypotheses, z, skews, slice(start, start + _CHUNK))[:2])
        means, highest = np.hstack(parts)
        as_high = np.sum(means >= mean - 1e-3)
        if as_high >= _HOPELESS * resamples / 4 and as_high > _HOPELESS * len(means):
            return float(as_high / len(means)), []
    for view in views[1:]:
        for own, other in zip(z, relabelled(tested(view), 1, rng), strict=True):
            own[0] = np.median([own[0], other.z()[0], np.zeros_like(own[0])], axis=0)
    (mean,), _, (terms,) = _weighed(hypotheses, z, skews, slice(1))

    def p_value(observed: float, null: np.ndarray) -> float:
        return float((1 + np.sum(null >= observed - 1e-3)) / resamples)

    splits = hypotheses.splits
    best = np.argsort(-terms[: len(splits.cuts)])[:_LEADS]
    leads = [
        Lead(int(splits.columns[at]), float(splits.cuts[at]), p_value(terms[at], highest)) for at in best
    ]
    return p_value(mean, means), leads


def _weighed(
    hypotheses: Hypotheses, z: list[np.ndarray], skews: list[np.ndarray], rows: slice
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For these resamples: the log of the weighted mean, the highest term, and each at its best test."""
    terms = reduce(
        np.maximum, (hypotheses.terms(own[rows], skew) for own, skew in zip(z, skews, strict=True))
    )
    highest = terms.max(axis=1)
    return highest + np.log(np.exp(np.maximum(terms - highest[:, None], -30)).sum(axis=1)), highest, terms


def _ranks(values: np.ndarray) -> np.ndarray:
    return (rankdata(values, axis=0) / (len(values) + 1) - 0.5).astype(np.float32)
