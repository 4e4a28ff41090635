"""The tables that a journal asks for: Table 1, and each column's crude and adjusted ratios."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy import special

from sidelong.progress import track
from sidelong.results.rules_records import Described, Estimate, Ratio, Ratios, Spread, TableOne
from sidelong.stats.tables import quake, regression
from sidelong.stats.tables.contingency import Z95
from sidelong.tabular.cohort import Cohort
from sidelong.tabular.sentences import outcome_of
from sidelong.tabular.variables import Variable

MAX_COLUMNS, MAX_TERMS = 100, 200
MAX_CELLS = 2_500_000  # rows by columns, past which the ratios come from a sample; half as many for Cox
MAX_TIMES, _GROUPED_TIMES = 2_000, 100
_EVENTS_PER_TERM = 10
_FEW_NUMBERS = 6


@dataclass(frozen=True)
class _Terms:
    """A column as it enters a model: as a number, or as each level against the first or the commonest."""

    values: np.ndarray  # NaN where missing
    levels: list[str | None]
    reference: str | None = None
    spread: float | None = None


def ratios(cohort: Cohort, covariates: Sequence[Variable], first: Sequence[str], seed: int) -> Ratios | None:
    """Where not all columns can be given, those named in `first` are."""
    target, follow_up = cohort.target, cohort.follow_up
    if not target.ordered:
        return None
    wanted = set(list(dict.fromkeys([*first, *(v.name for v in cohort.variables)]))[:MAX_COLUMNS])
    variables = [variable for variable in cohort.variables if variable.name in wanted]
    event = np.arange(target.size) >= quake.middle(np.bincount(target.codes, minlength=target.size))
    models = _Models(cohort, event, len(variables), seed)
    if len(variables) < len(cohort.variables):
        models.notes.append(f"Ratios are given for {MAX_COLUMNS} columns, those with rules first.")
    found = []
    for variable in track(variables, "Estimating ratios", len(variables)):
        terms = models.terms(variable)
        crude = models.estimates(variable, [])
        adjusted = models.estimates(variable, covariates) if covariates else [None] * len(crude)
        found += [
            Ratio(variable.name, level, terms.reference, terms.spread, alone, held)
            for level, alone, held in zip(terms.levels, crude, adjusted, strict=True)
        ]
    outcome = outcome_of(target, event).removeprefix("the risk of ").removeprefix("the chance that ")
    if follow_up is None:
        return Ratios("odds ratio", outcome, tuple(found), tuple(models.notes))
    competes = bool(follow_up.timing.competing)
    return Ratios(
        "cause-specific hazard ratio" if competes else "hazard ratio",
        outcome,
        tuple(found),
        tuple(models.notes),
    )


class _Models:
    """Each set of columns is fitted once, on the rows that have them all."""

    def __init__(self, cohort: Cohort, event: np.ndarray, columns: int, seed: int) -> None:
        self.notes: list[str] = []
        rows = len(cohort.target.codes)
        units = np.arange(rows) if cohort.patients is None else cohort.patients
        drawn = (
            np.random.default_rng(seed).random(units.max() + 1)
            < MAX_CELLS / (1 + bool(cohort.follow_up)) / columns / rows
        )
        drawn[:100] = True
        self._rows = np.flatnonzero(drawn[units])
        if len(self._rows) < rows:
            self.notes.append(
                f"The ratios come from a random sample of {len(self._rows):,} rows. With fewer columns it "
                "is larger."
            )
        self._events = event[cohort.target.codes[self._rows]].astype(float)
        self._patients = (
            None if cohort.patients is None else np.unique(units[self._rows], return_inverse=True)[1]
        )
        self._times = cohort.follow_up.times[self._rows] if cohort.follow_up else None
        if self._times is not None and len(np.unique(self._times[self._events > 0])) > MAX_TIMES:
            self._times = regression.coarsened(self._times, self._events, _GROUPED_TIMES)
            self.notes.append(f"For the ratios, the event times were grouped into {_GROUPED_TIMES} periods.")
        self._terms: dict[str, _Terms] = {}
        self._fitted: dict[frozenset[str], dict[str, list[Estimate]]] = {}

    def terms(self, variable: Variable) -> _Terms:
        if variable.name not in self._terms:
            self._terms[variable.name] = _terms(variable, self._rows)
        return self._terms[variable.name]

    def estimates(self, variable: Variable, covariates: Sequence[Variable]) -> list[Estimate]:
        columns = list({each.name: each for each in (*covariates, variable)}.values())
        key = frozenset(each.name for each in columns)
        if key not in self._fitted:
            self._fitted[key] = self._fit(columns)
        return self._fitted[key][variable.name]

    def _fit(self, columns: list[Variable]) -> dict[str, list[Estimate]]:
        blocks = [self.terms(column).values for column in columns]
        whole = np.flatnonzero(~np.any([np.isnan(block[:, 0]) for block in blocks], axis=0))
        events, size = self._events[whole], sum(block.shape[1] for block in blocks)
        left_out, seen = len(self._rows) - len(whole), int(events.sum())
        missing = f"complete cases; {left_out:,} left out" if left_out else "no value is missing"
        fewer = seen if self._times is not None else min(seen, len(whole) - seen)
        design = np.hstack([block[whole] for block in blocks]) if size <= MAX_TERMS else None
        if design is None or fewer <= (size if len(columns) > 1 else 0) or not np.ptp(design, axis=0).any():
            why = (
                f"over the limit of {MAX_TERMS} terms"
                if design is None
                else "too few complete rows or events"
            )
            found = [Estimate(None, None, None, len(whole), seen, missing, why)] * size
        else:
            patients = None if self._patients is None else self._patients[whole]
            if self._times is None:
                fit = regression.odds(design, events, patients)
            else:
                fit = regression.hazards(design, self._times[whole], events, patients)
            notes = ["Firth's penalty, because of separation or an empty cell"] * fit.penalised
            notes += [f"under {_EVENTS_PER_TERM} events for each term"] * (fewer < _EVENTS_PER_TERM * size)
            found = [
                _estimate(log, error, len(whole), seen, missing, "; ".join(notes))
                for log, error in zip(fit.logs, fit.errors, strict=True)
            ]
        remaining = iter(found)
        return {c.name: [next(remaining) for _ in block.T] for c, block in zip(columns, blocks, strict=True)}


def _terms(variable: Variable, rows: np.ndarray) -> _Terms:
    numbers = variable.numbers
    if numbers is not None and not variable.at_cuts and len(variable.amounts) != 2:
        low, high = np.nanquantile(numbers[rows], [0.25, 0.75])
        apart = np.abs(numbers[np.abs(numbers - low) > 0] - low)  # for where most rows share one value
        return _Terms(numbers[rows, None], [None], spread=float(high - low or np.median(apart)))
    codes = variable.codes[rows]
    reference = 0 if variable.ordered else int(np.bincount(codes + 1, minlength=2)[1:].argmax())
    others = [level for level in range(variable.size) if level != reference]
    values = np.where(codes[:, None] < 0, np.nan, codes[:, None] == others)
    return _Terms(values, [variable.levels[level] for level in others], variable.levels[reference])


def _estimate(log: float, error: float, rows: int, events: int, missing: str, note: str) -> Estimate:
    if np.isnan(log):
        return Estimate(
            None, None, None, rows, events, missing, "it does not vary apart from the other terms"
        )
    if not abs(log) + Z95 * error < 700:
        why = "no finite ratio, as when a level has no events"
        return Estimate(None, None, None, rows, events, missing, why)
    ratio, low, high = np.exp(log + Z95 * error * np.array([0, -1, 1])).tolist()
    p_value = float(2 * special.ndtr(-abs(log) / max(error, 1e-300)))
    return Estimate(ratio, (low, high), p_value, rows, events, missing, note)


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
