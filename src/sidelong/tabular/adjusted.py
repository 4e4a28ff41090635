"""A rule's effect with other columns held fixed: a linear model of risk, with errors robust by patient."""

from collections.abc import Sequence

import numpy as np
from scipy import linalg, special

from sidelong.errors import InputError
from sidelong.results.rules_records import Adjusted, AdjustedVerdict
from sidelong.stats.tables import quake
from sidelong.tabular.candidates import Candidate
from sidelong.tabular.counts import FOLDS, Counts
from sidelong.tabular.evidence import event_levels
from sidelong.tabular.variables import Variable

MAX_ROWS = 100_000
MAX_TERMS = 1_000


class Adjuster:
    """The columns to hold fixed, coded once for all rules."""

    def __init__(self, counts: Counts, covariates: Sequence[Variable], seed: int) -> None:
        self._counts = counts
        rows = len(counts.folds)
        patients = np.arange(rows) if counts.patients is None else counts.patients
        drawn = np.random.default_rng(seed).random(patients.max() + 1) < MAX_ROWS / rows
        drawn[:100] = True
        self._rows = np.flatnonzero(drawn[patients])
        self._patients = np.unique(patients[self._rows], return_inverse=True)[1]
        self._roots = np.bincount(self._patients)[self._patients] ** -0.5  # of each row's weight
        if sum(variable.size + 1 for variable in covariates) > MAX_TERMS:
            raise InputError(f"--adjust is limited to columns with {MAX_TERMS:,} levels in all. Name fewer.")
        blocks = [self._terms(variable) for variable in covariates]
        self._owners = np.repeat([None, *(v.name for v in covariates)], [1, *(b.shape[1] for b in blocks)])
        self._design = np.hstack([np.ones((len(self._rows), 1)), *blocks])
        self._design *= self._roots[:, None]
        self._gram = self._design.T @ self._design

    def adjust(self, candidate: Candidate) -> Adjusted:
        present = self._counts.present(candidate.variables)[self._rows]
        codes = [variable.codes[self._rows] for variable in candidate.variables]
        event = event_levels(candidate)
        outcome = self._counts.outcomes(event)[self._rows]
        if candidate.sign:
            exposure, own = _exposure(candidate, codes)
        else:
            exposure, own = self._risk_elsewhere(candidate, codes[0], event), np.empty((len(outcome), 0))
        both = np.column_stack([exposure, outcome, own]) * (self._roots * present)[:, None]
        others = ~np.isin(self._owners, candidate.names)
        crude = self._fit(both, present, np.arange(len(others)) == 0)
        unadjusted = crude[0] if crude else 0.0
        if not (fit := self._fit(both, present, others)):
            return Adjusted(unadjusted, None, None, "uncertain")
        effect, half = fit
        verdict = _verdict(abs(unadjusted), effect * (candidate.sign or 1), half)
        return Adjusted(unadjusted, effect, (effect - half, effect + half), verdict)

    def _risk_elsewhere(self, candidate: Candidate, codes: np.ndarray, event: np.ndarray) -> np.ndarray:
        """Each row's level as its risk in the other folds, so that noise does not outlast adjustment."""
        tally = self._counts.tally(candidate.variables)
        tables = np.array([tally.table(fold) for fold in (*range(FOLDS), None)])
        events, n = tables[..., event].sum(axis=-1), tables.sum(axis=-1)
        risks = (events + events[-1].sum() / n[-1].sum()) / (n + 1)  # one average row fills an empty level
        return (risks / (np.ptp(risks[-1]) or 1))[self._counts.folds[self._rows], codes]

    def _fit(self, both: np.ndarray, present: np.ndarray, used: np.ndarray) -> tuple[float, float] | None:
        """The slope of column 1 on column 0, given `both`'s other columns and the `used` covariates."""
        design = self._design if used[1:].any() else self._design[:, :1]
        used = used[: design.shape[1]]
        absent = design[~present]
        gram = (self._gram[: len(used), : len(used)] - absent.T @ absent)[np.ix_(used, used)]
        coefficients = np.zeros((len(used), both.shape[1]))
        coefficients[used], _, rank, _ = linalg.lstsq(
            gram, (design.T @ both)[used], 1e-10, lapack_driver="gelsy"
        )
        left = (both - design @ coefficients) * present[:, None]
        if both.shape[1] > 2:
            left = left[:, :2] - left[:, 2:] @ np.linalg.lstsq(left[:, 2:], left[:, :2], 1e-8)[0]
        x, y = left.T
        rows, patients = int(present.sum()), np.count_nonzero(np.bincount(self._patients[present]))
        freedom = rows - rank - (both.shape[1] - 1)
        if x @ x < 1e-6 or freedom < 5 or patients < 3:
            return None
        slope = x @ y / (x @ x)
        scores = np.bincount(self._patients, x * (y - slope * x))
        error = np.sqrt(scores @ scores * rows / freedom * patients / (patients - 1)) / (x @ x)
        return float(slope), float(special.stdtrit(min(freedom, patients - 1), 0.975) * error)

    def _terms(self, variable: Variable) -> np.ndarray:
        """An indicator for each level and for "missing", and a slope that follows numbers within bins."""
        codes = variable.codes[self._rows]
        terms = [codes == level for level in np.unique(codes)[1:]]
        if variable.values is not None and (codes >= 0).any():
            values = variable.values[self._rows]
            values = np.clip(values, *np.nanquantile(values, [0.005, 0.995]))
            terms.append(np.nan_to_num((values - np.nanmean(values)) / (np.nanstd(values) or 1)))
        return np.column_stack(terms) if terms else np.empty((len(codes), 0))


def _verdict(before: float, after: float, half_width: float) -> AdjustedVerdict:
    """`after` is positive where it goes the rule's way."""
    # A trace of the effect outlasts any adjustment, and with enough rows is significant.
    if abs(after) > max(half_width, before / 10):
        return "holds" if after > 0 else "reverses"
    return "vanishes" if after < before / 2 and after + half_width < before else "uncertain"


def _exposure(candidate: Candidate, codes: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """A rule with a direction as a term from 0 to 1, and the terms that it must be taken beyond."""
    if candidate.kind == "monotonic":
        return codes[0] / (candidate.variables[0].size - 1), np.empty((len(codes[0]), 0))
    first, second = quake.halves(candidate.table)
    levels = [
        column == level
        for column, variable in zip(codes, candidate.variables, strict=True)
        for level in range(1, variable.size)
    ]
    return (codes[0] >= first) & (codes[1] >= second), np.column_stack(levels)
