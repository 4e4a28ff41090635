"""Columns that all but give the target away. A strong, honest predictor must not be among them."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc
from scipy import special, stats

from sidelong.io.tables.missing import without_missing
from sidelong.results.rules_records import Leak
from sidelong.stats.tables.survival import EVENT
from sidelong.tabular.reading.binning import even_starts
from sidelong.tabular.reading.cohort import Cohort
from sidelong.tabular.reading.column_types import DATES
from sidelong.tabular.reading.variables import Variable
from sidelong.wording import quoted

_MOST_ROWS = 20_000  # of each level of the target
_LEAST_IN_CLASS = 8
# Balanced accuracy. A measurement must reach more than a code, since the best honest ones pass 0.92.
_BY_CODE, _BY_MEASURE = 0.9, 0.95
_AUC, _CORRELATION = 0.985, 0.98
_PURE, _COVERED = 0.99, 0.3
_CHANCE = 1e-6
_QUESTION = (
    "Was it recorded after the outcome was known, or worked out from it? If so, leave it out with --ignore. "
    "If it is known beforehand, it is simply a very strong predictor."
)


def find(cohort: Cohort, columns: Sequence[Variable], seed: int) -> Iterator[Leak]:
    target, rng = cohort.target, np.random.default_rng(seed)
    chances = _MOST_ROWS / np.maximum(np.bincount(target.codes), 1)
    rows = np.flatnonzero(rng.random(len(target.codes)) < chances[target.codes])
    if cohort.patients is not None:  # or a value that marks a patient would seem to tell their outcome
        rows = rng.permutation(rows)
        rows = rows[np.unique(cohort.patients[rows], return_index=True)[1]]
    weights = 1 / np.minimum(chances, 1)[target.codes[rows]]
    questions = list(_questions(target, target.codes[rows], weights))
    roles = (cohort.group, cohort.split, cohort.follow_up and cohort.follow_up.timing.column)
    for column in columns:
        if column.name in roles or column.decision.startswith((DATES, "constant", "empty")):
            continue
        codes, is_measure = _levels(cohort, column, rows)
        known = codes >= 0
        reasons = (
            _told(column, codes[known], is_measure, answer[known], weights[known], question)
            for question, answer in questions
        )
        if reason := next(filter(None, reasons), None) or _tells_time(cohort, column, rows):
            yield Leak(column.name, "gives_away", reason, _QUESTION)


def _questions(target: Variable, codes: np.ndarray, weights: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The ways to cut the target in two. A rare grade of several is too easily told by chance."""
    for level in range(1 if target.ordered else 0, target.size):
        answer = codes >= level if target.ordered else codes == level
        above = " or above" * ((target.ordered and level < target.size - 1) or target.values is not None)
        if target.size == 2 or 0.1 <= np.average(answer, weights=weights) <= 0.9:
            yield f"{target.name} is {target.starts[level] if above else target.levels[level]}{above}", answer


def _levels(cohort: Cohort, column: Variable, rows: np.ndarray) -> tuple[np.ndarray, bool]:
    """Each row's place among the column's distinct values, or -1; and whether they lie on a scale."""
    if column.kind == "unused":  # such as a billing code with too many values to carry a rule
        text = pc.utf8_lower(without_missing(cohort.table.text(column.name).take(rows))[0])
        return text.dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64), False
    if column.values is None:
        return column.codes[rows].astype(np.int64), column.ordered and column.size > 3
    values = column.values[rows]
    return np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1]), True


def _told(
    column: Variable,
    codes: np.ndarray,
    is_measure: bool,
    answer: np.ndarray,
    weights: np.ndarray,
    question: str,
) -> str | None:
    if min(answer.sum(), (~answer).sum()) < _LEAST_IN_CLASS:
        return None
    table = np.bincount(codes * 2 + answer, minlength=2 * (codes.max() + 1)).reshape(-1, 2)
    accuracy, needed = _left_out_accuracy(table), _BY_MEASURE if is_measure else _BY_CODE
    auc = 0.5
    if is_measure:
        shares = table / table.sum(axis=0)
        below = np.cumsum(shares, axis=0)
        auc = float(shares[:, 1] @ (below[:, 0] - shares[:, 0] / 2))
        coarse = np.add.reduceat(table, even_starts(table.sum(axis=1), min(30, len(codes) // 10)))
        accuracy = max(accuracy, _left_out_accuracy(coarse), 0.5 + np.abs(np.diff(below)).max() / 2)
    # Hoeffding's bound on so high an accuracy coming of chance.
    is_clear = np.exp(-8 * max(accuracy - 0.5, 0) ** 2 / (1 / table.sum(axis=0)).sum()) < _CHANCE**0.5
    if is_clear and (accuracy >= needed or abs(auc - 0.5) >= _AUC - 0.5):
        return (
            f"{column.name} all but gives the target away: by itself, it tells whether {question} with a "
            f"balanced accuracy of {accuracy:.1%}."
        )
    if column.kind == "unused" or (is_measure and table.sum(axis=1).max() < len(codes) / 2):
        return None
    return _one_sided(column, codes, is_measure, answer, weights, question)


def _left_out_accuracy(table: np.ndarray) -> float:
    """Balanced accuracy, when each row is told by the other rows that share its value."""
    totals = table.sum(axis=0)
    lead = (table - 1) / (totals - 1) - (table / totals)[:, ::-1]
    return float((table * (np.sign(lead) + 1) / 2 / totals).sum() / 2)


def _one_sided(
    column: Variable,
    codes: np.ndarray,
    is_measure: bool,
    answer: np.ndarray,
    weights: np.ndarray,
    question: str,
) -> str | None:
    """As a treatment is given only to the ill, though not to all of them."""
    share = np.average(answer, weights=weights)
    sizes = np.bincount(codes, weights)
    if is_measure:  # such as a dose, which is 0 for most
        marked, which = codes != sizes.argmax(), "is not at its commonest value"
    else:
        level = int(np.argmax(np.bincount(codes, weights * answer) / (sizes + 3 * weights.mean())))
        marked = codes == level
        which = f"is {quoted(column.levels[level])}"
    hits = int((marked & answer).sum())
    if share > 0.6 or hits < _COVERED * answer.sum() or special.xlogy(hits, share) > np.log(_CHANCE):
        return None
    if np.average(answer[marked], weights=weights[marked]) < _PURE:
        return None
    return (
        f"{column.name} gives the target away for some rows: where it {which}, {question} almost without "
        f"exception. That covers {hits / answer.sum():.0%} of such rows."
    )


def _tells_time(cohort: Cohort, column: Variable, rows: np.ndarray) -> str | None:
    if cohort.follow_up is None or column.values is None:
        return None
    rows = rows[(cohort.follow_up.ends[rows] == EVENT) & (column.codes[rows] >= 0)]
    values, times = column.values[rows], cohort.follow_up.times[rows]
    if len(rows) < 2 * _LEAST_IN_CLASS or not np.ptp(values) or not np.ptp(times):
        return None
    if abs(correlation := stats.spearmanr(values, times).statistic) < _CORRELATION:
        return None
    return f"{column.name} all but gives the time of the event away: their correlation is {correlation:.2f}."
