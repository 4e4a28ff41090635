"""Fitting a likelihood, with errors that allow for patients or for a survey's design."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg, special, stats

from sidelong.stats.tables.likelihoods import Cox, Likelihood, Linear, blocks, gram

_MANY_ROWS, _DRAFT = 100_000, slice(None, None, 20)  # so many rows start from a fit to a few of them
_MANY_PATIENTS = 100  # past which their number is not counted as degrees of freedom


@dataclass(frozen=True)
class Sampling:
    """How the rows were drawn. With nothing given they are independent."""

    weights: np.ndarray | None = None
    units: np.ndarray | None = None  # each row's patient or sampling unit, from 0
    strata: np.ndarray | None = (
        None  # each unit's, in a survey. It keeps the units that have lost their rows.
    )

    def take(self, rows: np.ndarray) -> "Sampling":
        weights, units = (None if each is None else each[rows] for each in (self.weights, self.units))
        return replace(self, weights=weights, units=units)

    @property
    def freedom(self) -> float:
        if self.units is None:
            return np.inf
        used = np.flatnonzero(np.bincount(self.units))
        if self.strata is None:
            return np.inf if len(used) > _MANY_PATIENTS else max(len(used) - 1, 1)
        return max(len(used) - len(np.unique(self.strata[used])), 1)

    def variance(self, scores: Iterable[np.ndarray], shape: tuple[int, int]) -> np.ndarray:
        """Of the scores' totals. A unit that is alone in its stratum is set against zero."""
        count = shape[0] if self.units is None else self.units.max() + 1
        totals = np.empty(
            (count if self.strata is None else len(self.strata), shape[1]), np.float32, order="F"
        )
        sizes = np.ones(1) if self.strata is None else np.bincount(self.strata)[self.strata]
        for at, own in enumerate(scores):
            own = own if self.units is None else np.bincount(self.units, own, len(totals))
            if self.strata is not None:
                own = own - np.bincount(self.strata, own)[self.strata] / sizes * (sizes > 1)
            totals[:, at] = own
        return gram(totals, np.broadcast_to(sizes / np.maximum(sizes - 1, 1), len(totals)))


@dataclass(frozen=True)
class Fit:
    """The terms' coefficients, and then the intercepts. A Cox model's is its log hazard by the horizon."""

    coefficients: np.ndarray
    covariance: np.ndarray
    plain: np.ndarray  # the covariance if the model is right and the rows are independent
    hidden: np.ndarray  # columns that span the directions which the data say nothing about
    freedom: float
    penalised: np.ndarray  # which coefficients would have run to infinity

    def estimable(self, contrasts: np.ndarray) -> np.ndarray:
        size = np.linalg.norm(contrasts, axis=-1)
        return (size > 0) & (np.linalg.norm(contrasts @ self.hidden, axis=-1) <= 1e-4 * size)

    def error(self, contrasts: np.ndarray, cautious: bool = False) -> np.ndarray:
        """Robust errors are too small where a level has few rows, so `cautious` takes the larger."""
        variances = [((contrasts @ each) * contrasts).sum(axis=-1) for each in (self.covariance, self.plain)]
        cautious = cautious or bool(self.penalised[np.atleast_2d(contrasts).any(axis=0)].any())
        return np.sqrt(np.maximum(np.maximum(*variances) if cautious else variances[0], 1e-300))

    @property
    def z95(self) -> float:
        return float(special.stdtrit(self.freedom, 0.975))

    def p_value(
        self, contrasts: np.ndarray, cautious: bool = True, values: np.ndarray | None = None
    ) -> float:
        """Wald's test that the contrasts are all zero, or that the `values` are, whose gradients they are."""
        contrasts = np.atleast_2d(contrasts)
        values = contrasts @ self.coefficients if values is None else values
        found = []
        for covariance in (self.covariance, self.plain)[: 1 + cautious]:
            inverse, rank = linalg.pinvh(contrasts @ covariance @ contrasts.T, rtol=1e-10, return_rank=True)
            found.append(wald(values @ inverse @ values, rank, self.freedom))
        return max(found)


def wald(statistic: float, rank: int, freedom: float) -> float:
    if not 0 < rank <= freedom:
        return 1.0
    if np.isinf(freedom):
        return float(special.chdtrc(rank, max(statistic, 0)))
    return float(stats.f.sf(statistic * (freedom - rank + 1) / freedom / rank, rank, freedom - rank + 1))


def fit(design: np.ndarray, likelihood: Likelihood, sampling: Sampling) -> Fit:
    """Terms should be on the scale of 0 and 1, or of a standard deviation. `likelihood` is left at the fit.

    A coefficient that would run to infinity, as for a level with no events, gets the log-F(1, 1) prior of
    Greenland and Mansournia (2015). The others get none.
    """
    coefficients, inverse, hidden, penalised = _estimated(design, likelihood)
    rows, terms = design.shape
    scores: Iterable[np.ndarray] = likelihood.scores(design)
    plain, freedom, inflation = inverse, sampling.freedom, 1.0
    if isinstance(likelihood, Cox):
        baseline, gradient, influence, variance = likelihood.baseline(design)
        coefficients, penalised = np.append(coefficients, baseline), np.append(penalised, False)
        follows = np.block([[np.eye(terms), np.zeros((terms, 1))], [gradient, 1]])
        plain = follows @ linalg.block_diag(inverse, variance) @ follows.T
        inverse, hidden = follows @ linalg.block_diag(inverse, 1), follows[:, :-1] @ hidden
        scores = (each for part in (scores, [influence]) for each in part)
    if isinstance(likelihood, Linear):
        left = max(rows - len(coefficients) + hidden.shape[1], 1)
        plain = inverse * (likelihood.residuals @ likelihood.errors) / left
        freedom, inflation = min(freedom, left), rows / left if sampling.strata is None else 1
    covariance = plain
    if isinstance(likelihood, Linear) or sampling.units is not None:
        covariance = inflation * inverse @ sampling.variance(scores, (rows, len(coefficients))) @ inverse.T
    return Fit(coefficients, covariance, plain, hidden, freedom, penalised)


def _estimated(design: np.ndarray, likelihood: Likelihood) -> tuple[np.ndarray, ...]:
    start = np.append(np.zeros(design.shape[1]), likelihood.intercepts())
    if len(design) > _MANY_ROWS and len(np.unique(likelihood.outcome[_DRAFT])) > 1:
        draft = _estimated(design[_DRAFT], likelihood.take(_DRAFT))[0]
        start = draft if len(draft) == len(start) else start
    penalised, is_term = np.zeros(len(start), bool), np.arange(len(start)) < design.shape[1]
    for _ in range(3):
        coefficients, inverse, hidden, runaway = _newton(design, likelihood, start, penalised)
        if not runaway.any():
            break
        penalised = is_term & (runaway | penalised.any())
    return coefficients, inverse, hidden, penalised


def _newton(
    design: np.ndarray, likelihood: Likelihood, start: np.ndarray, penalised: np.ndarray
) -> tuple[np.ndarray, ...]:
    """The coefficients, the inverse of their information, its null space, and which of them run away."""
    terms, close = design.shape[1], 5e-3 if len(design) > _MANY_ROWS else 1e-6

    def height(at: np.ndarray) -> float:
        linear = np.concatenate([block @ at[:terms] for _, block in blocks(design)])
        return likelihood.move(linear, at[terms:]) + penalised @ (at / 2 - np.logaddexp(0, at))

    at, level, seen, hidden = start, height(start), None, np.empty(0)
    for turn in range(50):
        prior, information = special.expit(at), likelihood.information(design)
        if seen is None:
            sizes, axes = np.linalg.eigh(information)
            known = sizes > 1e-10 * max(sizes.max(initial=0), 1)
            seen, hidden = axes[:, known], axes[:, ~known]
        information += np.diag(penalised * prior * (1 - prior))
        inverse = seen @ np.linalg.pinv(seen.T @ information @ seen, 1e-14, hermitian=True) @ seen.T
        score = likelihood.score(design) + penalised * (0.5 - prior)
        step = inverse @ score
        if turn and (np.abs(step).max(initial=0) < close or isinstance(likelihood, Linear)):
            return at + step, inverse, hidden, np.zeros(len(at), bool)
        if turn > 5 and step @ score < 1e-4 and np.abs(step).max() > 0.1:  # far to go, and nothing to gain
            break
        for _ in range(30):  # a skewed term can make a full step overshoot
            if (reached := height(at + step)) >= level - 1e-9 * abs(level):
                break
            step /= 2
        at, level = at + step, reached
    return at, inverse, hidden, np.abs(step) > 0.01
