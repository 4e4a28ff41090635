"""A cohort's regression models. Rules, ratios and sites are all read from these, so they tell one story."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import patsy
from scipy import linalg, special

from sidelong.errors import InputError
from sidelong.stats.tables import likelihoods, quake, regression
from sidelong.stats.tables.survival import COMPETING
from sidelong.tabular.cohort import Cohort
from sidelong.tabular.sentences import outcome_of
from sidelong.tabular.variables import Variable

MAX_TERMS = 400
EVENTS_PER_TERM, LEAST_EVENTS = 10, 3  # for each term: enough to spare some for splines, and to test a rule
Measure = Literal["odds ratio", "hazard ratio", "cause-specific hazard ratio", "mean difference"]
Link = Callable[
    [np.ndarray], tuple[np.ndarray, np.ndarray]
]  # a linear predictor's risk or mean, and its slope

_KNOTS = {2: (0.1, 0.5, 0.9), 3: (0.05, 0.35, 0.65, 0.95), 4: (0.05, 0.275, 0.5, 0.725, 0.95)}  # Harrell's
_DETERMINED = 0.95  # the share of a column's variance that others explain, past which it cannot vary alone
_BACKGROUND = 10_000  # rows over which predictions are averaged


@dataclass(frozen=True, eq=False)
class Term:
    """A column as it enters a model: a line, with a natural spline if it has knots, or else its levels."""

    variable: Variable
    line: tuple[float, float] | None = None  # the mean and SD of its numbers
    knots: tuple[float, ...] = ()

    @classmethod
    def of(cls, variable: Variable, freedom: int) -> "Term":
        if not is_amount(variable) or (variable.values is None and freedom > 1):
            return cls(variable)
        numbers = np.asarray(variable.numbers)[variable.codes >= 0]
        line, knots = (float(numbers.mean()), float(numbers.std() or 1)), np.empty(0)
        if freedom > 1 and len(knots := np.unique(np.quantile(numbers, _KNOTS[freedom]))) < 3:
            others = numbers[numbers != np.median(numbers)]  # most share one value, as a dose of 0
            knots = np.unique(
                [np.median(numbers), *np.quantile(others if len(others) else numbers, _KNOTS[2])]
            )
        return cls(variable, line, tuple(knots.tolist()) if len(knots) > 2 else ())

    @property
    def size(self) -> int:
        return max(len(self.knots) - 1, 1) if self.line else self.variable.size - 1

    @property
    def straight(self) -> np.ndarray:
        """The coefficients of a rise of 1 with each unit, or with each level of words."""
        if self.line:
            return np.eye(self.size)[0] * self.line[1]
        amounts = np.array(self.variable.amounts or range(self.variable.size))
        return amounts[1:] - amounts[0]

    def at(self, rows: np.ndarray) -> np.ndarray:
        if not self.line:
            return np.eye(self.variable.size, dtype=np.float32)[self.variable.codes[rows], 1:]
        numbers = np.asarray(self.variable.numbers)[rows]
        distinct, places = np.unique(numbers, return_inverse=True) if self.knots else (numbers, slice(None))
        basis = ((distinct - self.line[0]) / self.line[1])[:, None]
        if self.knots:  # the line and the intercept stand for the spline's first and last functions
            first, *inner, last = self.knots
            basis = np.hstack(
                [basis, patsy.cr(distinct, knots=inner, lower_bound=first, upper_bound=last)[:, 1:-1]]
            )
        return basis.astype(np.float32)[places]


def is_amount(variable: Variable) -> bool:
    """Whether a column's ratio is for a rise of 1, and not for each of its levels."""
    is_numbers = variable.values is not None or len(variable.amounts) > 2
    return is_numbers and not variable.at_cuts and variable.reference is None


@dataclass(frozen=True, eq=False)
class Model:
    fit: regression.Fit
    terms: dict[str, Term]
    places: dict[str, slice]  # of each term among the coefficients; "" is that of any extra columns
    rows: np.ndarray  # whether each was used
    events: int
    information: int  # the events or rows that limit how many terms it can bear
    residuals: np.ndarray
    curvature: np.ndarray
    background: np.ndarray  # some rows of the design
    shares: np.ndarray  # their weights
    intercept: int  # the coefficient that gives the outcome which is quoted
    link: Link
    drift: tuple[np.ndarray, np.ndarray] | None  # for the test of proportional hazards

    def contrast(self, name: str, weights: np.ndarray) -> np.ndarray:
        """Weights on one term's coefficients, as weights on all."""
        whole = np.zeros((*weights.shape[:-1], len(self.fit.coefficients)))
        whole[..., self.places[name]] = weights
        return whole

    def slope(self, name: str, shape: np.ndarray) -> np.ndarray:
        """The contrast that best estimates by how much to multiply `shape` to get the term's coefficients."""
        own = self.places[name]
        known = np.linalg.pinv(self.fit.plain[own, own], 1e-12, hermitian=True) @ shape
        return self.contrast(name, known / (known @ shape or 1))

    def predicted(self, settings: dict[str, np.ndarray], groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean outcome if everyone had these terms, over each group of settings; and its gradient."""
        others, given = self.background.astype(float), np.zeros((groups.shape[1], self.background.shape[1]))
        for name, values in settings.items():
            others[:, self.places[name]], given[:, self.places[name]] = 0, values
        terms, coefficients = others.shape[1], self.fit.coefficients
        offsets = others @ coefficients[:terms] + coefficients[self.intercept]
        offsets, kinds = np.unique(offsets, return_inverse=True)
        means, slopes = self.link((given @ coefficients[:terms])[:, None] + offsets)
        shares, gradient = np.bincount(kinds, self.shares), np.zeros((len(groups), len(coefficients)))
        gradient[:, :terms] = ((groups @ slopes)[:, kinds] * self.shares) @ others
        gradient[:, :terms] += (groups * (slopes @ shares)) @ given
        gradient[:, self.intercept] = groups @ slopes @ shares
        return groups @ means @ shares, gradient

    def is_determined(self, name: str) -> bool:
        """Whether the other terms all but fix this one, so that to vary it alone is to leave the data."""
        own = np.arange(self.background.shape[1])[self.places[name]]
        rows = self.background[:: len(self.background) // 2_000 + 1]
        rows = rows - rows.mean(axis=0, dtype=float)
        values, others = rows[:, own] @ self.terms[name].straight, np.delete(rows, own, axis=1)
        if len(values) < 3 * others.shape[1] or not others.size:
            return False
        left = values - others @ np.linalg.lstsq(others.T @ others, others.T @ values, 1e-12)[0]
        return bool(left @ left < (1 - _DETERMINED) * (values @ values))

    def proportional(self, name: str) -> float | None:
        """The p-value of the test that a term's hazard ratios stay the same over time."""
        if self.drift is None:
            return None
        own = self.places[name]
        score, variance = self.drift[0][own], self.drift[1][own, own]
        inflation = max(
            np.trace(self.fit.covariance[own, own]) / (np.trace(self.fit.plain[own, own]) or 1), 1
        )
        inverse, rank = linalg.pinvh(variance, atol=1e-6, return_rank=True)
        return regression.wald(score @ inverse @ score / inflation, rank, np.inf)


class Models:
    """Each holds the `covariates` fixed, and is fitted to the rows that have all its columns."""

    def __init__(self, cohort: Cohort, covariates: Sequence[Variable] = (), level: int | None = None) -> None:
        """`level` is one value of a target with no order, to set against the others."""
        self.cohort, self.covariates, target = cohort, list(covariates), cohort.target
        self._cut = 1 if level is not None else quake.middle(np.bincount(target.codes, minlength=target.size))
        self._outcomes = target.codes if level is None else (target.codes == level).astype(np.int8)
        self.is_graded = level is None and target.size > 2 and not target.measured
        self.scale: tuple[float, float] | None = None
        self.measure: Measure = "odds ratio"
        levels = np.arange(target.size)
        self.outcome = outcome_of(target, levels >= self._cut if level is None else levels == level)
        if cohort.follow_up:
            competes = (cohort.follow_up.ends == COMPETING).any()
            self.measure = "cause-specific hazard ratio" if competes else "hazard ratio"
            self.outcome += f" {cohort.follow_up.by}"
        elif target.measured and target.values is not None:
            self._outcomes, self.scale = (
                target.values,
                (float(target.values.mean()), float(target.values.std())),
            )
            self.measure, self.outcome = "mean difference", f"the mean of {target.title}"
        # Splines get the terms that the events can spare.
        curved = sum(each.values is not None and is_amount(each) for each in covariates) + 1
        others = sum(each.size - 1 for each in covariates if each.values is None or not is_amount(each))
        events = self.information(self.complete(covariates))
        spare = (events / EVENTS_PER_TERM - others) / curved
        self.freedom = int(np.clip(spare, 1 + (events >= 5 * (others + 2 * curved)), max(_KNOTS)))
        self._terms: dict[str, Term] = {}
        self._fitted: dict[frozenset[str], Model | None] = {}

    def complete(self, variables: Sequence[Variable]) -> np.ndarray:
        return np.logical_and.reduce([each.codes >= 0 for each in (self.cohort.target, *variables)])

    def information(self, rows: np.ndarray) -> int:
        outcomes = self._outcomes[rows]
        if self.scale:
            return len(outcomes)
        return int(
            outcomes.sum()
            if self.cohort.follow_up
            else len(outcomes) - np.bincount(outcomes, minlength=1).max()
        )

    def term(self, variable: Variable) -> Term:
        if variable.name not in self._terms:
            self._terms[variable.name] = Term.of(variable, self.freedom)
        return self._terms[variable.name]

    def with_(self, *variables: Variable) -> Model | None:
        """None if there are too few rows or events for its terms."""
        terms = self.terms(*variables)
        if (key := frozenset(terms)) not in self._fitted:
            self._fitted[key] = self.fitted(terms)
        return self._fitted[key]

    def terms(self, *variables: Variable) -> dict[str, Term]:
        return {each.name: self.term(each) for each in (*self.covariates, *variables)}

    def fitted(
        self,
        terms: dict[str, Term],
        extra: np.ndarray | None = None,
        period: tuple[float, float] | None = None,
    ) -> Model | None:
        """`extra` columns are NaN in the rows to leave out. A `period` is the follow-up to use."""
        used = self.complete([term.variable for term in terms.values()])
        used &= True if extra is None else ~np.isnan(extra[:, 0])
        if period and self.cohort.follow_up:
            starts = self.cohort.follow_up.starts
            used &= (self.cohort.follow_up.times > period[0]) & (starts is None or starts < period[1])
        sizes = {name: term.size for name, term in terms.items()} | {
            "": 0 if extra is None else extra.shape[1]
        }
        ends, rows = np.cumsum([0, *sizes.values()]).tolist(), np.flatnonzero(used)
        if ends[-1] > 2 * MAX_TERMS or self.information(rows) <= (ends[-1] if self.covariates else 1):
            return None
        places = dict(zip(sizes, map(slice, ends, ends[1:]), strict=False))
        design = np.empty((len(rows), ends[-1]), np.float32, order="F")
        for name, term in terms.items():
            design[:, places[name]] = term.at(rows)
        design[:, places[""]] = 0 if extra is None else extra[rows]
        sampling = self.cohort.sampling.take(rows)
        weights = (
            np.ones(len(rows)) if sampling.weights is None else sampling.weights / sampling.weights.mean()
        )
        likelihood = self._likelihood(rows, weights, period)
        if not (likelihood.outcome.any() if self.cohort.follow_up else np.ptp(likelihood.outcome)):
            return None
        fit = regression.fit(design, likelihood, sampling)
        link: Link = _linear if self.scale else _logistic
        intercept, drift = ends[-1], None
        if isinstance(likelihood, likelihoods.Ordinal):
            intercept += (
                int(np.clip(np.searchsorted(likelihood.grades, self._cut), 1, len(likelihood.grades) - 1)) - 1
            )
        if isinstance(likelihood, likelihoods.Cox):
            link = self._risk_by_horizon(likelihood, rows)
            drift = None if period or extra is not None else likelihood.drift(design, fit.plain[:-1, :-1])
        some = np.arange(len(rows))
        if len(rows) > _BACKGROUND:
            some = np.random.default_rng(0).choice(len(rows), _BACKGROUND, replace=False)
        events = 0 if self.scale else int((likelihood.outcome >= self._cut).sum())
        return Model(
            fit=fit,
            terms=terms,
            places=places,
            rows=used,
            events=events,
            information=self.information(rows),
            residuals=likelihood.residuals.astype(np.float32),
            curvature=likelihood.curvature.astype(np.float32),
            background=design[some],
            shares=weights[some] / weights[some].sum(),
            intercept=intercept,
            link=link,
            drift=drift,
        )

    def _likelihood(
        self, rows: np.ndarray, weights: np.ndarray, period: tuple[float, float] | None
    ) -> likelihoods.Likelihood:
        outcomes, follow_up = self._outcomes[rows].astype(float), self.cohort.follow_up
        if self.scale:
            return likelihoods.Linear(outcomes, weights)
        if follow_up is None:
            return (likelihoods.Ordinal if self.is_graded else likelihoods.Logistic)(outcomes, weights)
        own = follow_up.take(rows)
        outcomes *= period is None or own.times <= period[1]
        return likelihoods.Cox(outcomes, weights, own.times, own.starts, own.horizon)

    def _risk_by_horizon(self, cox: likelihoods.Cox, rows: np.ndarray) -> Link:
        """Any competing event is given everyone's hazard, so that the risk follows the hazard ratio."""
        assert self.cohort.follow_up
        accrued, unspent = np.array([0.0, 1.0]), np.ones(1)
        competing, early = self.cohort.follow_up.ends[rows] == COMPETING, cox.times[cox.times <= cox.horizon]
        if competing.any() and len(early):
            other, times = replace(cox, outcome=competing * 1.0), np.quantile(early, np.linspace(0, 1, 41))
            other.move(np.zeros(len(rows)), np.empty(0))
            accrued = np.append(0, cox.accrued(times[2::2]))
            unspent = np.exp(
                -np.exp(other.baseline(np.empty((len(rows), 0)))[0]) * other.accrued(times[1::2])
            )
        grid = np.linspace(-25, 10, 7_001)
        risks = np.diff(-np.expm1(-np.exp(grid)[:, None] * accrued)) @ unspent
        slopes = np.gradient(risks, grid)

        def link(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            return np.interp(linear, grid, risks), np.interp(linear, grid, slopes)

        return link

    def limits(self, model: Model, values: np.ndarray, gradient: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """95% limits of predictions; those of a risk are worked out on its log odds."""
        half = model.fit.z95 * model.fit.error(gradient)
        if self.scale:
            return values - half, values + half
        risks = values.clip(1e-12, 1 - 1e-12)
        half /= risks * (1 - risks)
        return special.expit(special.logit(risks) - half), special.expit(special.logit(risks) + half)


def _linear(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return linear, np.ones_like(linear)


def _logistic(linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    risks = special.expit(linear)
    return risks, risks * (1 - risks)


def named_covariates(cohort: Cohort, names: Sequence[str]) -> list[Variable]:
    covariates = [cohort.variable(name, "--adjust") for name in names]
    if sum(max(each.size - 1, 1) for each in covariates) > MAX_TERMS:
        raise InputError(f"--adjust is limited to columns with {MAX_TERMS} levels in all. Name fewer.")
    if not Models(cohort, covariates, None if cohort.target.ordered else 0).with_():
        raise InputError(
            f"Too few rows or events of {cohort.table.name} have all the columns given to --adjust. "
            "Name fewer, or leave out those with many gaps."
        )
    return covariates


def bearable_covariates(cohort: Cohort, columns: Sequence[Variable]) -> list[Variable]:
    """As many as leave half of the rows complete and three events for each term, the fullest first.

    `columns` start with the strongest. Of those that all but fix one another, as height, weight and body
    mass index do, the weakest is passed over.
    """
    models = Models(cohort, (), None if cohort.target.ordered else 0)
    rows, terms, names = models.complete([]), 0, set()
    for column in sorted(columns, key=lambda column: round(float(np.mean(column.codes < 0)), 1)):
        left, more = rows & (column.codes >= 0), terms + (1 if is_amount(column) else column.size - 1)
        if left.mean() >= 0.5 and more <= min(models.information(left) / LEAST_EVENTS, MAX_TERMS / 2):
            rows, terms = left, more
            names.add(column.name)
    some = np.flatnonzero(rows)[:: rows.sum() // 5_000 + 1]
    by_worth = sorted(columns, key=lambda each: not each.measured)  # a measure says more than its classes
    amounts = {each.name: (each.codes if each.values is None else each.values)[some] for each in by_worth}
    varied = [name for name, own in amounts.items() if name in names and np.ptp(own)]
    while len(varied) > 1:
        correlations = np.corrcoef([amounts[name] for name in varied])
        inflation = np.diag(np.linalg.inv(correlations + 1e-3 * np.eye(len(varied))))
        if inflation.max() < 1 / (1 - _DETERMINED):
            break
        varied.pop(np.flatnonzero(inflation > max(inflation.max() / 10, 0.5 / (1 - _DETERMINED)))[-1])
    return [column for column in cohort.variables if column.name in varied]
