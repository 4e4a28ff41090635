"""Association with the label, with patients as the unit, under relabellings that keep the study's design.

Between patients, their labels are permuted. Within a patient who has images of both labels, the sign of the
difference is flipped. Both happen inside blocks of patients, so a dataset is read one block at a time.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.stats import rankdata

from sidelong.stats.study import FEWEST_PATIENTS, Study, members

PILOT, SETTLED = 400, 0.2  # a test ends after so many resamples if its p-value is then above this
_BLOCK = 1000  # images
_RESAMPLES = (10_000, 30_000)  # for the largest studies, and for the smallest
_SHUFFLED = 10_000_000  # labels, over all resamples; between those bounds it sets their number
_SHORT = 2048  # patients, whose places leave 21 random bits in 32
_ALIKE = 0.1  # patients whose chances of being positive differ by this much of the label's spread may swap


@dataclass(frozen=True)
class Evened:
    """A study, with a boolean for each image that says whether a test counts it."""

    study: Study
    between: np.ndarray  # in comparing one patient with another
    within: np.ndarray  # in comparing a patient's positive images with that patient's negative ones

    def take(self, rows: np.ndarray) -> "Evened":
        """`rows` must hold whole patients."""
        return Evened(self.study.take(rows), self.between[rows], self.within[rows])


Block = tuple[np.ndarray, Evened]  # (images, columns) values, and whose they are


@dataclass(frozen=True)
class Sums:
    """Each column's sum of products with the label. Those of two blocks add up to those of both."""

    totals: np.ndarray  # (resamples, columns); row 0 is for the labels as they are
    variance: np.ndarray  # over all relabellings
    third: np.ndarray  # the third moment

    def __add__(self, other: "Sums") -> "Sums":
        return Sums(self.totals + other.totals, self.variance + other.variance, self.third + other.third)

    def z(self) -> np.ndarray:
        return self.totals / (np.sqrt(self.variance) + np.float32(1e-4))

    def skew(self) -> np.ndarray:
        return self.third / (np.sqrt(self.variance) + np.float32(1e-4)) ** 3


def column_p(
    values: np.ndarray,
    study: Study,
    rng: np.random.Generator,
    *,
    either_way: bool = False,
    resamples: int = 0,
) -> np.ndarray:
    """For each of a few columns, (images, columns), the p-value of its being higher in positives.

    The p-values allow for the number of columns, by Westfall and Young's least p. So a column too rare to
    pass costs the others nothing, and one yes-or-no column gets Fisher's exact test. With `either_way`, being
    lower counts too. The least p-value there can be is 0.0001, or less if more `resamples` are asked for.
    """
    resamples = max(resamples, int(np.clip(_SHUFFLED // len(np.unique(study.units)), *_RESAMPLES)))
    ranked, fair = rankdata(values, axis=0) / len(values), evened(study, rng)
    blocks = [(ranked[rows], fair.take(rows)) for rows in study.blocks(_BLOCK, rng)]
    for count in (PILOT, resamples):
        if not values.shape[1] or not (tests := relabelled(blocks, count, rng)):
            return np.ones(values.shape[1])
        z = np.hstack([test.z() * sign for test in tests for sign in (1, -1)[: 1 + either_way]]).round(3)
        # The share of resamples that are as high; how far one stands out breaks ties between columns.
        rarity = rankdata(-z, "max", axis=0) - z.astype(float) / (1 + np.abs(z)) / 2
        observed = rarity[0].reshape(-1, values.shape[1]).min(axis=0)
        p_values = np.searchsorted(np.sort(rarity.min(axis=1)), observed, "right") / count
        if p_values.min() > SETTLED + z.shape[1] / PILOT:  # with few resamples, no column can look rarer
            break
    return p_values


def relabelled(blocks: Iterable[Block], resamples: int, rng: np.random.Generator) -> list[Sums]:
    """The sums for each test that applies: between patients, within them, and the two together."""
    sums: dict[str, Sums] = {}
    for values, fair in blocks:
        for name, counted, test in (("between", fair.between, _between), ("within", fair.within, _within)):
            rows = np.flatnonzero(counted)
            if len(rows) and (
                part := test(values[rows].astype(np.float32), fair.study.take(rows), resamples, rng)
            ):
                sums[name] = sums[name] + part if name in sums else part
    tests = [sums[name] for name in sorted(sums)]
    return [*tests, tests[0] + tests[1]] if len(tests) == 2 else tests


def residuals(values: np.ndarray, covariates: np.ndarray | None) -> np.ndarray:
    """What is left of `values` once their mean and the covariates' linear part are taken out."""
    values = values - values.mean(axis=0)
    if covariates is None:
        return values
    directions, lengths, _ = np.linalg.svd(covariates - covariates.mean(axis=0), full_matrices=False)
    basis = directions[:, lengths > 1e-6].astype(values.dtype)
    return values - basis @ (basis.T @ values)


def strata(study: Study, count: int = 8) -> np.ndarray:
    """For each image, a bin of images whose covariates make the positive label about equally likely."""
    if study.covariates is None:
        return np.zeros(len(study), int)
    return _bins(study.y - residuals(study.y.astype(float), study.covariates), count)


def _bins(values: np.ndarray, count: int) -> np.ndarray:
    values = values.round(4)
    distinct = np.unique(values)
    count = max(1, min(count, len(values) // 10))
    edges = distinct[:-1] if len(distinct) <= count else np.quantile(values, np.arange(1, count) / count)
    return np.searchsorted(edges, values)


def _between(x: np.ndarray, study: Study, resamples: int, rng: np.random.Generator) -> Sums | None:
    mean = _by_patient(study)
    x, y = (
        mean @ residuals(x, study.covariates),
        mean @ residuals(study.y.astype(np.float32), study.covariates),
    )
    expected = np.zeros(len(y))
    if study.covariates is not None:
        expected = ((mean @ study.y - y - study.y.mean()) / (_ALIKE * study.y.std() + 1e-9)).round()
    shuffled = np.empty((resamples, len(y)), np.float32)
    variance, third = np.zeros((2, x.shape[1]), np.float32)
    for patients in members(_bins(expected, 8)):
        labels, own = y[patients] - y[patients].mean(), x[patients] - x[patients].mean(axis=0)
        shuffled[:, patients] = labels.take(_orders(resamples, len(labels), rng))
        shuffled[0, patients] = labels
        variance += labels @ labels * np.einsum("ij,ij->j", own, own) / max(len(labels) - 1, 1)
        third += (labels**3).mean() * np.einsum("ij,ij->j", own * own, own)
    return Sums(shuffled @ x, variance, third) if np.abs(shuffled[0]).max() > 1e-4 else None


def _orders(count: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """Random permutations, by sorting random numbers that end in each place. NumPy's own are slower."""
    kind = np.dtype(np.uint32 if length <= _SHORT else np.uint64)
    place = kind.type(2 ** (length - 1).bit_length() - 1)
    keys = rng.bit_generator.random_raw(count * length * kind.itemsize // 8 + 1).view(kind)[: count * length]
    keys = keys.reshape(count, length) & ~place | np.arange(length, dtype=kind)
    keys.sort(axis=1)
    return keys & place


def _within(x: np.ndarray, study: Study, resamples: int, rng: np.random.Generator) -> Sums | None:
    mean, unit = _by_patient(study), np.unique(study.units, return_inverse=True)[1]
    covariates = study.covariates
    if covariates is not None:
        covariates = covariates - (mean @ covariates)[unit]
    x, y = (residuals(each - (mean @ each)[unit], covariates) for each in (x, study.y.astype(np.float32)))
    differences = mean @ (x * y[:, None])
    signs = rng.choice(np.array([-1, 1], np.float32), (resamples, len(differences)))
    signs[0] = 1
    return Sums(signs @ differences, (differences**2).sum(axis=0), np.zeros_like(x[0]))


def _by_patient(study: Study) -> sparse.csr_array:
    """The matrix that averages each patient's images."""
    _, unit, sizes = np.unique(study.units, return_inverse=True, return_counts=True)
    return sparse.csr_array(((1 / sizes[unit]).astype(np.float32), (unit, np.arange(len(unit)))))


def evened(study: Study, rng: np.random.Generator) -> Evened:
    """Choose images so that their number says nothing of the label. No pixel has a say.

    The mean of six images is steadier than one image, so patients can swap labels fairly only once both
    classes have as many images a patient. As few are left out as will do, and no patient is.
    """
    patients = members(study.units)
    _, unit, sizes = np.unique(study.units, return_inverse=True, return_counts=True)
    positives = np.bincount(unit, study.y)
    kinds = (positives > 0).astype(int) + (positives == sizes)  # all negative, mixed, all positive
    between, within = np.ones(len(study), bool), np.zeros(len(study), bool)
    quotas = _quotas(sizes, kinds, rng)
    for patient in np.flatnonzero(quotas < sizes):
        between[patients[patient]] = False
        between[_spaced(patients[patient], quotas[patient], rng)] = True
    for patient in np.flatnonzero(kinds == 1):
        sides = [patients[patient][study.y[patients[patient]] == side] for side in (0, 1)]
        for images in sides:
            within[_spaced(images, min(map(len, sides)), rng)] = True
    return Evened(study, between, within)


def _quotas(sizes: np.ndarray, kinds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each patient keeps as many images as the patient of the same rank has in the poorest kind.

    A handful of patients sets no limit for the others, unless it is the whole of a class.
    """
    groups = members(kinds)
    limits = [np.sort(sizes[group]) for group in groups if len(group) >= FEWEST_PATIENTS or len(groups) == 2]
    quotas = sizes.copy()
    for group in groups:
        ranked = group[np.lexsort((rng.random(len(group)), sizes[group]))]
        places = (np.arange(len(group)) + 0.5) / len(group)
        for limit in limits:
            quotas[ranked] = np.minimum(quotas[ranked], limit[(places * len(limit)).astype(int)])
    return quotas


def _spaced(images: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """A single one is drawn by lot."""
    return rng.choice(images, 1) if count == 1 else end_to_end(images, count)


def end_to_end(images: np.ndarray, count: int) -> np.ndarray:
    """`count` of them from first to last, as the slices of a shallower volume lie."""
    return images[np.linspace(0, len(images) - 1, count).round().astype(int)]
