"""Table 1: each column by outcome, with its missing values and its standardised difference."""

from itertools import combinations

import numpy as np

from sidelong.results.rules_paper import Described, Spread, TableOne
from sidelong.tabular.reading.cohort import Cohort
from sidelong.tabular.reading.variables import Variable

_FEW_NUMBERS = 6


def table_one(cohort: Cohort) -> TableOne:
    target, follow_up = cohort.target, cohort.follow_up
    codes, names = target.codes, [f"{target.name} = {level}" for level in target.levels]
    if follow_up:
        codes, names = follow_up.ends, ["Censored", f"Event ({names[1]})", "Competing event"]
    groups = {name: rows for at, name in enumerate(names) if len(rows := np.flatnonzero(codes == at))}
    members = list(groups.values())
    columns = [_described(variable, members) for variable in cohort.variables]
    if follow_up:
        columns.append(_of_numbers(follow_up.timing.column, follow_up.times, members))
    return TableOne(("All", *groups), (len(codes), *map(len, members)), tuple(columns))


def _described(variable: Variable, members: list[np.ndarray]) -> Described:
    numbers = variable.numbers
    if numbers is not None and not variable.at_cuts and not 0 < len(variable.amounts) <= _FEW_NUMBERS:
        return _of_numbers(variable.name, numbers, members)
    counted = np.array(
        [np.bincount(variable.codes[rows] + 1, minlength=variable.size + 1) for rows in members]
    )
    shares = [row[1:] / row[1:].sum() for row in counted if row[1:].any()]
    missing, *by_level = map(tuple, np.vstack([counted.sum(axis=0), counted]).T.tolist())
    difference = _mean([_between_shares(*pair) for pair in combinations(shares, 2)])
    return Described(
        variable.name, missing, (), dict(zip(variable.levels, by_level, strict=True)), difference
    )


def _of_numbers(name: str, numbers: np.ndarray, members: list[np.ndarray]) -> Described:
    groups = [numbers, *(numbers[rows] for rows in members)]
    spreads = tuple(_spread(values[~np.isnan(values)]) for values in groups)
    moments = [(spread.mean, spread.sd) for spread in spreads[1:] if spread and spread.sd is not None]
    differences = [
        abs(first - second) / pooled if (pooled := np.hypot(one, other) / np.sqrt(2)) else np.inf
        for (first, one), (second, other) in combinations(moments, 2)
    ]
    return Described(
        name, tuple(int(np.isnan(values).sum()) for values in groups), spreads, {}, _mean(differences)
    )


def _spread(values: np.ndarray) -> Spread | None:
    if not len(values):
        return None
    places, rising = np.array([0.25, 0.5, 0.75]) * (len(values) - 1), np.sort(values)  # quicker than quantile
    below, above = rising[np.floor(places).astype(int)], rising[np.ceil(places).astype(int)]
    low, middle, high = (below + places % 1 * (above - below)).tolist()
    return Spread(
        float(values.mean()), float(values.std(ddof=1)) if len(values) > 1 else None, (low, middle, high)
    )


def _between_shares(first: np.ndarray, second: np.ndarray) -> float:
    """Yang and Dalton's (2012) difference, which for two levels is the usual one."""
    if not (first * second).any():
        return np.inf
    covariance = sum(np.diag(shares) - np.outer(shares, shares) for shares in (first, second)) / 2
    return float(np.sqrt(max((first - second) @ np.linalg.pinv(covariance, 1e-12) @ (first - second), 0)))


def _mean(differences: list[float]) -> float | None:
    return float(np.mean(differences)) if differences and np.isfinite(differences).all() else None
