"""Counting rows by level, with each patient as one unit, and allowing for censoring."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from sidelong.stats.tables.survival import CENSORED, Life, on_steps
from sidelong.tabular.follow_up import FollowUp
from sidelong.tabular.variables import Variable

FOLDS = 5
_GAIN_PATIENTS = 20_000  # enough to measure how alike a patient's rows are
_TESTED_STEPS, STATED_STEPS = 48, 5_000


@dataclass(frozen=True)
class Tally:
    """One variable or a pair against the target. Each patient's rows add up to 1."""

    tables: np.ndarray  # without each fold, and then with all: (folds + 1, levels..., target levels)
    rows: int  # those with every value present
    gain: float  # how many independent rows a patient is worth: 1 where a patient's rows are all alike

    def table(self, without: int | None = None) -> np.ndarray:
        """Effective counts, which can be tested as if rows were independent, perhaps less one fold."""
        return self.tables[FOLDS if without is None else without] * self.gain


class Counts:
    """The rows of a table, ready to be counted against one target."""

    censors = False

    def __init__(self, target: Variable, patients: np.ndarray | None = None, seed: int = 0) -> None:
        self.target = target
        self.patients = patients
        units = np.arange(len(target.codes)) if patients is None else patients
        self._sizes = np.bincount(units)
        # Patients are dealt out in order of outcome, so that a rare outcome reaches every fold.
        outcome = np.bincount(units, target.codes) / np.maximum(self._sizes, 1)
        shuffled = np.random.default_rng(seed).permutation(len(outcome))
        dealt = np.empty(len(outcome), np.int8)
        dealt[shuffled[np.argsort(outcome[shuffled], kind="stable")]] = np.arange(len(outcome)) % FOLDS
        self.folds = dealt[units]
        self._sort_into(target.codes + 1, target.size + 1)
        self._weights = None if patients is None else 1 / self._sizes[patients]
        self._sampled = np.flatnonzero((shuffled < _GAIN_PATIENTS)[units])
        self._sampled_patients = shuffled[units[self._sampled]]
        self._tallies: dict[tuple[int, ...], tuple[Sequence[Variable], Tally]] = {}

    def tally(self, variables: Sequence[Variable]) -> Tally:
        key = tuple(map(id, variables))  # the entry keeps the variables alive, so their ids stay theirs
        if key not in self._tallies:
            self._tallies[key] = variables, self._tally(variables)
        return self._tallies[key][1]

    def present(self, variables: Sequence[Variable]) -> np.ndarray:
        return reduce(np.bitwise_or, (variable.codes for variable in (*variables, self.target))) >= 0

    def _sort_into(self, states: np.ndarray, count: int) -> None:
        self._states, self._base = count, self.folds.astype(np.int16) * count + states.astype(np.int16)

    def _as_tables(self, counted: np.ndarray) -> np.ndarray:
        return counted[..., 1:]  # the first is of rows with no target

    def _tally(self, variables: Sequence[Variable]) -> Tally:
        weights = self._weights_among(variables)
        by_fold = self._counted(variables, self._base, (FOLDS, self._states), weights)
        parts = [np.delete(by_fold, fold, axis=0).sum(axis=0) for fold in range(FOLDS)]
        tables = self._as_tables(np.stack([*parts, by_fold.sum(axis=0)]))
        if weights is None:
            return Tally(tables, int(np.count_nonzero(self.present(variables))), 1.0)
        present = self.present(variables)
        kept = present[self._sampled]
        rows = self._sampled[kept]
        codes = [variable.codes[rows] for variable in variables]
        gain = _gain(codes, self.target.codes[rows], self._sampled_patients[kept], weights[rows])
        return Tally(tables, int(np.count_nonzero(present)), gain)

    def _weights_among(self, variables: Sequence[Variable]) -> np.ndarray | None:
        """Each patient's weight of 1, shared among their rows that have these values."""
        if self.patients is None or not len(absent := np.flatnonzero(~self.present(variables))):
            return self._weights
        left = self._sizes - np.bincount(self.patients[absent], minlength=len(self._sizes))
        return (1 / np.maximum(left, 1)).take(self.patients)

    @staticmethod
    def _counted(
        variables: Sequence[Variable], base: np.ndarray, parts: tuple[int, int], weights: np.ndarray | None
    ) -> np.ndarray:
        """Shaped (folds, levels..., states), where `base` numbers each row's fold and state."""
        # Each variable has a first slot for missing values, which is cheaper than filtering rows.
        shape = (*parts, *(variable.size + 1 for variable in variables))
        cell: np.ndarray = base.astype(np.int16 if np.prod(shape) < 2**15 else np.int32)
        for variable in variables:
            cell *= variable.size + 1
            cell += variable.codes + 1
        counted = np.bincount(cell, weights, minlength=int(np.prod(shape))).reshape(shape)
        return np.moveaxis(counted[:, :, *[slice(1, None)] * len(variables)], 1, -1).astype(float, order="C")


def _gain(codes: list[np.ndarray], target: np.ndarray, patients: np.ndarray, weights: np.ndarray) -> float:
    """The inverse of the largest design effect among the contrasts that the tests use.

    It compares each contrast's variance when summed within patients with its variance for one row a patient.
    """
    if not len(patients) or weights.min() == 1:
        return 1.0

    def centred(values: np.ndarray) -> np.ndarray:
        return values - weights @ values / weights.sum()

    def contrasts(levels: np.ndarray) -> list[np.ndarray]:
        commonest = np.argsort(-np.bincount(levels))[: 12 if levels.max() > 1 else 0]
        return [centred(levels), *(centred(levels == level) for level in commonest)]

    if len(codes) == 1:
        predictors, outcomes = contrasts(codes[0]), contrasts(target)
    else:
        predictors, outcomes = [centred(centred(codes[0]) * centred(codes[1]))], [centred(target)]
    worst = weights @ weights / weights.sum()  # that of independent rows
    for predictor in predictors:
        for outcome in outcomes:
            terms = predictor * outcome
            if (alone := weights @ terms**2) > 1e-12:
                worst = max(worst, (np.bincount(patients, weights * terms) ** 2).sum() / alone)
    return float(1 / min(worst, 1))


class FollowedCounts(Counts):
    """Its tables hold the uncensored patients that each cell is worth, so every test respects censoring."""

    censors = True

    def __init__(self, target: Variable, follow_up: FollowUp, patients: np.ndarray | None, seed: int) -> None:
        super().__init__(target, patients, seed)
        self.follow_up = follow_up
        times, ends, horizon = follow_up.times, follow_up.ends, follow_up.horizon
        rng = np.random.default_rng(seed)
        edges, states = on_steps(
            times, np.where(times > horizon, CENSORED, ends), horizon, _TESTED_STEPS, rng
        )
        self._sort_into(states, 3 * (len(edges) + 1))
        self._tested = Life(np.bincount(states, self._weights, self._states).reshape(-1, 3))
        self._edges, self._places = on_steps(times, ends, horizon, STATED_STEPS, rng)
        self.steps_to_horizon = int(np.searchsorted(self._edges, horizon, "right"))
        everyone = np.bincount(self._places, self._weights, 3 * (len(self._edges) + 1))
        self.everyone = Life(everyone.reshape(-1, 3)).until(self.steps_to_horizon)

    def life(self, variables: Sequence[Variable]) -> np.ndarray:
        """Life tables over the whole of follow-up, shaped (levels..., steps + 1, 3)."""
        parts = (1, 3 * (len(self._edges) + 1))
        counted = self._counted(variables, self._places, parts, self._weights_among(variables))[0]
        return counted.reshape(*counted.shape[:-1], -1, 3)

    def _as_tables(self, counted: np.ndarray) -> np.ndarray:
        return Life(counted.reshape(*counted.shape[:-1], -1, 3)).as_uncensored(self._tested)


def counts_of(target: Variable, follow_up: FollowUp | None, patients: np.ndarray | None, seed: int) -> Counts:
    return FollowedCounts(target, follow_up, patients, seed) if follow_up else Counts(target, patients, seed)
