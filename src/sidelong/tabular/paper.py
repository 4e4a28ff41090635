"""The tables that a journal asks for: Table 1, and each column's crude and adjusted ratios."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats

from sidelong.progress import track
from sidelong.results.rules_records import Described, Estimate, Ratio, Ratios, Spread, TableOne
from sidelong.tabular.cohort import Cohort
from sidelong.tabular.models import EVENTS_PER_TERM, Model, Models, Term, is_amount
from sidelong.tabular.variables import Variable

MAX_COLUMNS = 100
_REFIT_CELLS = 500_000  # rows by terms, past which a number's adjusted ratio is read from its spline
_DRIFT = 0.05, np.log(1.2)  # the false discovery rate, and the least change in a ratio, for hazards to drift
_FEW_NUMBERS = 6


def ratios(crude: Models, adjusted: Models | None, first: Sequence[str]) -> Ratios:
    """Where not all columns can be given, those named in `first` are."""
    cohort, main = crude.cohort, adjusted or crude
    wanted = set(list(dict.fromkeys([*first, *(v.name for v in cohort.variables)]))[:MAX_COLUMNS])
    variables = [variable for variable in cohort.variables if variable.name in wanted]
    notes = [f"Ratios are given for {MAX_COLUMNS} columns, those with rules first."]
    by_column = []
    for variable in track(variables, "Estimating ratios", len(variables)):
        alone, proportional = _estimates(crude, variable)
        held, proportional = _estimates(adjusted, variable) if adjusted else (None, proportional)
        reference, others = _compared(variable)
        names = [None] if reference is None else [variable.levels[level] for level in others]
        against, rise = (
            (None, _typical_rise(variable)) if reference is None else (variable.levels[reference], None)
        )
        by_column.append(
            [
                Ratio(variable.name, name, against, rise, alone[at], held[at] if held else None, proportional)
                for at, name in enumerate(names)
            ]
        )
    midway = None
    if cohort.follow_up:
        midway = float(f"{np.median(cohort.follow_up.times[cohort.target.codes > 0]):.2g}")
        q_values = stats.false_discovery_control(
            [1.0 if own[0].proportional is None else own[0].proportional for own in by_column]
        )
        for at in np.flatnonzero(q_values <= _DRIFT[0]):
            by_column[at] = _by_period(by_column[at], main, variables[at], midway)
    outcome = main.outcome.removeprefix("the risk of ").removeprefix("the chance that ")
    outcome = outcome.removesuffix(f" {cohort.follow_up.by}") if cohort.follow_up else outcome
    return Ratios(
        main.measure,
        f"a higher {cohort.target.title}" if main.is_graded else outcome,
        tuple(term for own in by_column for term in own),
        tuple(notes * (len(variables) < len(cohort.variables))),
        midway,
        main.is_graded,
        {name: term.knots for name, term in main.terms().items() if term.line},
    )


def _compared(variable: Variable) -> tuple[int | None, list[int]]:
    """The reference level (the user's, the lowest, or else the commonest), and the others."""
    if is_amount(variable):
        return None, []
    usual = 0 if variable.ordered else int(np.bincount(variable.codes + 1, minlength=2)[1:].argmax())
    reference = usual if variable.reference is None else variable.reference
    return reference, [level for level in range(variable.size) if level != reference]


def _typical_rise(variable: Variable) -> float:
    numbers = np.asarray(variable.numbers)[variable.codes >= 0]
    low, high = np.quantile(numbers, [0.25, 0.75])
    return float(high - low or np.median(np.abs(numbers[numbers != low] - low)))  # where most share one value


def _estimates(
    models: Models, variable: Variable, period: tuple[float, float] | None = None
) -> tuple[list[Estimate], float | None]:
    """A column's ratios, and the p-value of their being constant over time."""
    name, terms = variable.name, models.terms(variable)
    reference, others = _compared(variable)
    if reference is None and not (
        period is None and models.covariates and len(variable.codes) * len(terms) > _REFIT_CELLS
    ):
        model = models.fitted(terms | {name: Term.of(variable, 1)}, period=period)
    else:
        model = models.fitted(terms, period=period) if period else models.with_(variable)
    if model is None:
        rows = models.complete([variable, *models.covariates])
        found = Estimate(
            None, None, None, int(rows.sum()), 0, _missing(rows), "too few complete rows or events"
        )
        return [found] * max(len(others), 1), None
    if reference is None:
        contrasts = model.slope(name, model.terms[name].straight)[None]
    else:
        levels = np.eye(variable.size)[:, 1:]
        contrasts = model.contrast(name, levels[others] - levels[reference])
    return [_estimate(model, contrast, bool(models.scale)) for contrast in contrasts], model.proportional(
        name
    )


def _estimate(model: Model, contrast: np.ndarray, is_difference: bool) -> Estimate:
    fit, basis = model.fit, (int(model.rows.sum()), model.events, _missing(model.rows))
    if not fit.estimable(contrast):
        return Estimate(None, None, None, *basis, "it does not vary apart from the other terms")
    error, penalised = float(fit.error(contrast)), bool(fit.penalised[contrast != 0].any())
    limits = contrast @ fit.coefficients + fit.z95 * error * np.array([0, -1, 1])
    value, low, high = (limits if is_difference else np.exp(limits.clip(-700, 700))).tolist()
    notes = ["shrunk towards 1, since some level has only one outcome"] * penalised
    notes += [f"under {EVENTS_PER_TERM} {'rows' if is_difference else 'events'} for each term"] * (
        model.information < EVENTS_PER_TERM * model.background.shape[1]
    )
    return Estimate(
        value,
        (low, high),
        fit.p_value(contrast, cautious=penalised),
        *basis,
        "; ".join(notes),
        error,
        penalised,
    )


def _missing(rows: np.ndarray) -> str:
    return "no value is missing" if rows.all() else f"complete cases; {(~rows).sum():,} left out"


def _by_period(terms: list[Ratio], models: Models, variable: Variable, midway: float) -> list[Ratio]:
    """With the ratios before and after `midway`, unless those differ too little to matter."""
    early, late = (
        _estimates(models, variable, period)[0] for period in ((-np.inf, midway), (midway, np.inf))
    )
    changes = (
        abs(np.log(first.ratio / second.ratio)) * (term.spread or 1)
        for term, first, second in zip(terms, early, late, strict=True)
        if first.ratio and second.ratio
    )
    if max(changes, default=0) < _DRIFT[1]:
        return terms
    return [replace(term, periods=(early[at], late[at])) for at, term in enumerate(terms)]


def table_one(cohort: Cohort) -> TableOne:
    """In a survey, shares, means and quartiles are weighted, and counts are not."""
    cohort = cohort.at_entry()
    target, follow_up, weights = cohort.target, cohort.follow_up, cohort.sampling.weights
    codes, names = target.codes, [f"{target.title} = {level}" for level in target.levels]
    if follow_up:
        codes, names = follow_up.ends, ["Censored", f"Event ({names[1]})", "Competing event"]
    groups = {name: rows for at, name in enumerate(names) if len(rows := np.flatnonzero(codes == at))}
    members = list(groups.values())
    columns = [_described(variable, members, weights) for variable in cohort.variables]
    if follow_up:
        columns.append(_of_numbers(follow_up.column, follow_up.times, members, weights))
    return TableOne(("All", *groups), (len(codes), *map(len, members)), tuple(columns))


def _described(variable: Variable, members: list[np.ndarray], weights: np.ndarray | None) -> Described:
    numbers = variable.numbers
    if numbers is not None and not variable.at_cuts and not 0 < len(variable.amounts) <= _FEW_NUMBERS:
        return _of_numbers(variable.name, numbers, members, weights)
    everyone = np.arange(len(variable.codes))
    counted, weighed = (
        np.array(
            [
                np.bincount(variable.codes[rows] + 1, None if each is None else each[rows], variable.size + 1)
                for rows in (everyone, *members)
            ]
        )
        for each in (None, weights)
    )
    shares = [row[1:] / row[1:].sum() if row[1:].any() else None for row in weighed]
    known = [each for each in shares[1:] if each is not None]
    missing, *by_level = map(tuple, counted.T.tolist())
    return Described(
        variable.name,
        missing,
        (),
        dict(zip(variable.levels, by_level, strict=True)),
        _mean([_between_shares(*pair) for pair in combinations(known, 2)]),
        {
            level: tuple(None if each is None else float(each[at]) for each in shares)
            for at, level in enumerate(variable.levels)
        },
    )


def _of_numbers(
    name: str, numbers: np.ndarray, members: list[np.ndarray], weights: np.ndarray | None
) -> Described:
    everyone = np.arange(len(numbers))
    groups = [numbers[rows] for rows in (everyone, *members)]
    spreads = tuple(
        _spread(numbers[rows], None if weights is None else weights[rows]) for rows in (everyone, *members)
    )
    moments = [(spread.mean, spread.sd) for spread in spreads[1:] if spread and spread.sd is not None]
    differences = [
        abs(first - second) / pooled if (pooled := np.hypot(one, other) / np.sqrt(2)) else np.inf
        for (first, one), (second, other) in combinations(moments, 2)
    ]
    return Described(
        name, tuple(int(np.isnan(values).sum()) for values in groups), spreads, {}, _mean(differences)
    )


def _spread(values: np.ndarray, weights: np.ndarray | None) -> Spread | None:
    known = ~np.isnan(values)
    if not (count := int(known.sum())):
        return None
    values, weights = values[known], None if weights is None else weights[known]
    method: Any = "linear" if weights is None else "inverted_cdf"
    low, middle, high = np.quantile(values, [0.25, 0.5, 0.75], method=method, weights=weights).tolist()
    mean = float(np.average(values, weights=weights))
    variance = np.average((values - mean) ** 2, weights=weights) * count / max(count - 1, 1)
    return Spread(mean, float(np.sqrt(variance)) if count > 1 else None, (low, middle, high))


def _between_shares(first: np.ndarray, second: np.ndarray) -> float:
    """Yang and Dalton's (2012) difference, which for two levels is the usual one."""
    if not (first * second).any():
        return np.inf
    covariance = sum(np.diag(shares) - np.outer(shares, shares) for shares in (first, second)) / 2
    return float(np.sqrt(max((first - second) @ np.linalg.pinv(covariance, 1e-12) @ (first - second), 0)))


def _mean(differences: list[float]) -> float | None:
    return float(np.mean(differences)) if differences and np.isfinite(differences).all() else None
