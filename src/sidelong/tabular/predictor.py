"""A user's fitted classifier or regressor: its rules, and the patients for whom it breaks them."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Any, Literal

import numpy as np
import pyarrow as pa

from sidelong.errors import InputError
from sidelong.io.tables.cells import as_text
from sidelong.io.tables.missing import without_missing
from sidelong.io.tables.numbers import decimal_mark, parse_numbers, shown
from sidelong.io.tables.table import Table
from sidelong.results.rules_records import Breaks, Case, Profile, Rule
from sidelong.stats.tables import quake
from sidelong.stats.tables.contingency import Step
from sidelong.tabular import evidence
from sidelong.tabular.candidates import Candidate, judge, sized
from sidelong.tabular.categories import value_key
from sidelong.tabular.cohort import Cohort
from sidelong.tabular.options import RulesOptions
from sidelong.tabular.sentences import outcome_of
from sidelong.tabular.variables import Variable
from sidelong.wording import clipped

_PAIR_ROWS, _SWEPT_ROWS, _BATCH = 300, 10_000, 200_000
_QUANTILES, _EVEN_STEPS = 41, 15  # the values that a column of numbers is set to
_TURN = 0.2  # of the larger of a mean curve's rise and fall, which the smaller must reach
_WORST = 5


class Predictor:
    """One column is set to each of its values in turn, while each row's other columns keep theirs.

    Averaging the predictions of the rows that have a value would credit the model with a rule on any
    column that merely goes with one it uses.
    """

    def __init__(self, cohort: Cohort, others: Sequence[str], options: RulesOptions) -> None:
        model, table, target = options.model, cohort.table, cohort.target
        self._cohort, self._options = cohort, options
        self._names = [str(name) for name in getattr(model, "feature_names_in_", [])]
        self.features = [table.column(name) for name in self._names] or list(others)
        self.kind = "classifier" if hasattr(model, "predict_proba") else "regressor"
        if getattr(model, "n_features_in_", len(self.features)) != len(self.features):
            raise InputError(
                f"The {self.kind} takes {model.n_features_in_} columns, but the table has "
                f"{len(self.features)} besides the target. Give the others to ignore=, and keep the order "
                "it was fitted in."
            )
        mark = decimal_mark(table.data)
        self._columns = {name: _as_fitted(table.data[name], mark) for name in self.features}
        self._rows = np.random.default_rng(options.seed).permutation(len(target.codes))[:_SWEPT_ROWS]
        self._breaks: dict[str, tuple[Breaks, Profile | None]] = {}
        self._scale: tuple[float, float] | None = None
        if self.kind == "classifier":
            event = np.arange(target.size) >= quake.middle(np.bincount(target.codes, minlength=target.size))
            self._event, self._outcome = (
                _class_levels(model, table, target) @ event,
                outcome_of(target, event),
            )
        elif hasattr(model, "classes_"):
            raise InputError("The classifier gives no chances. It needs predict_proba.")
        else:
            usual = self._predicted({}, self._rows)
            self._scale, self._outcome = (usual.mean(), usual.std() or 1.0), f"the predicted {target.title}"

    def examine(self, variables: tuple[Variable, ...], expected: str | None) -> Candidate:
        """`expected` is the direction to check a column against, in place of the model's own."""
        target = self._cohort.target
        if not (variables[0].ordered and target.ordered):
            return judge(variables, target, np.empty(0), self._options)
        cells = np.array(list(product(*map(_typical_rows, variables))))
        settings = {each.name: cells[:, at] for at, each in enumerate(variables)}
        means = self._predicted(settings, self._rows[:_PAIR_ROWS]).mean(axis=1)
        table = self._as_table(means.reshape([each.size for each in variables]))
        candidate = replace(
            judge(variables, target, table, self._options), outcome=self._outcome, scale=self._scale
        )
        return candidate if len(variables) > 1 else self._swept(candidate, expected)

    def describe(self, candidate: Candidate) -> Rule:
        rule = evidence.describe(candidate, None)
        if candidate.kind == "synergy":
            return rule
        breaks, profile = self._breaks[candidate.names[0]]
        rule = replace(rule, breaks=breaks, profile=profile, rows=breaks.rows)
        rule = replace(rule, throughout=not breaks.share) if candidate.sign else rule
        if not breaks.where:
            return rule
        way, size = (
            "rising" if breaks.direction == "+" else "falling",
            shown(breaks.size * (1 if self._scale else 100), 2),
        )
        return replace(
            rule,
            caveat=f"The model breaks a {way} rule for {breaks.share:.1%} of {breaks.rows:,} rows, "
            f"typically by {size}{'' if self._scale else ' points'} "
            f"between {breaks.where[0]} and {breaks.where[1]}.",
        )

    def _swept(self, candidate: Candidate, expected: str | None) -> Candidate:
        variable = candidate.variables[0]
        rows, labels = _grid(variable)
        predictions = self._predicted({variable.name: rows}, self._rows)
        mean, slack = predictions.mean(axis=1), self._options.monotonic_slack * (self._scale or (0, 1))[1]
        (rise, up), (fall, down) = (_clearest(way * mean) for way in (1, -1))
        sign = candidate.sign or (1 if rise >= fall else -1)
        checked = {"+": 1, "-": -1}.get(expected or "", sign)
        profile = (
            None
            if variable.values is None
            else Profile(tuple(variable.values[rows].tolist()), tuple(mean.tolist()))
        )
        self._breaks[variable.name] = self._broken(predictions, checked, slack, labels), profile
        view = replace(variable, levels=labels, starts=labels)
        if min(rise, fall) > max(slack, _TURN * max(rise, fall)):
            table = self._as_table(mean) * 100
            return replace(
                candidate,
                kind="non_monotonic",
                variables=(view,),
                table=table,
                steps=(up, down),
                sign=0,
                degree=None,
                objection="",
            )
        candidate = sized(replace(candidate, sign=sign), self._options)
        if candidate.objection and max(rise, fall) > max(
            slack, self._options.monotonic_threshold * (self._scale or (0, 1))[1]
        ):
            # It moves only at an end, which the typical values of its levels miss.
            narrow = replace(
                candidate, variables=(view,), table=self._as_table(mean), sign=1 if rise >= fall else -1
            )
            return sized(narrow, self._options)
        return candidate

    def _broken(self, predictions: np.ndarray, sign: int, slack: float, labels: tuple[str, ...]) -> Breaks:
        direction: Literal["+", "-"] = "+" if sign > 0 else "-"
        rising = sign * predictions
        against = np.maximum.accumulate(rising) - rising
        sizes = against.max(axis=0)
        if not len(broken := np.flatnonzero(sizes > max(slack, 1e-12))):
            return Breaks(direction, len(sizes), 0.0)
        ends, steps = against[:, broken].argmax(axis=0), np.arange(len(rising))[:, None]
        starts = len(rising) - 1 - np.where(steps < ends, rising[:, broken], -np.inf)[::-1].argmax(axis=0)
        worst = (
            Case(
                int(self._cohort.row_numbers[self._rows[broken[at]]]) + 1,
                (labels[starts[at]], labels[ends[at]]),
                (float(predictions[starts[at], broken[at]]), float(predictions[ends[at], broken[at]])),
            )
            for at in np.argsort(-sizes[broken], kind="stable")[:_WORST]
        )
        start, end = divmod(
            int(np.bincount(starts * len(labels) + ends, sizes[broken]).argmax()), len(labels)
        )
        size = float(np.median(sizes[broken]))
        return Breaks(
            direction, len(sizes), len(broken) / len(sizes), (labels[start], labels[end]), size, tuple(worst)
        )

    def _as_table(self, means: np.ndarray) -> np.ndarray:
        centre, spread = self._scale or (0, 1)
        return np.stack([1 - (means - centre) / spread, (means - centre) / spread], axis=-1)

    def _predicted(self, settings: dict[str, np.ndarray], rows: np.ndarray) -> np.ndarray:
        """Shaped (settings, rows). A setting gives a column the value that it has in some other row."""
        count, found = len(next(iter(settings.values()), [0])), []
        for first in range(0, count * len(rows), _BATCH):
            setting, row = np.divmod(np.arange(first, min(first + _BATCH, count * len(rows))), len(rows))
            columns = [
                self._columns[name].take(settings[name][setting] if name in settings else rows[row])
                for name in self.features
            ]
            if self._names:
                features = pa.table(columns, names=self._names).to_pandas()
            else:
                features = np.column_stack([column.to_numpy(zero_copy_only=False) for column in columns])
            try:
                if self.kind == "classifier":
                    found.append(np.asarray(self._options.model.predict_proba(features), float) @ self._event)
                else:
                    found.append(np.asarray(self._options.model.predict(features), float).reshape(len(row)))
            except (ValueError, TypeError) as error:
                raise InputError(
                    f"The {self.kind} refused the table's rows: {clipped(str(error))}"
                ) from error
        if not np.isfinite(predictions := np.concatenate(found)).all():
            raise InputError(
                f"The {self.kind} gave no number for some rows. Remove the rows that it cannot take."
            )
        return predictions.reshape(count, -1)


def _typical_rows(variable: Variable) -> list[int]:
    """For each level, the row that holds its median value."""
    members = [np.flatnonzero(variable.codes == level) for level in range(variable.size)]
    if variable.values is not None:
        members = [rows[np.argsort(variable.values[rows])] for rows in members]
    return [int(rows[len(rows) // 2]) for rows in members]


def _grid(variable: Variable) -> tuple[np.ndarray, tuple[str, ...]]:
    """Rows whose values span the column from its least to its greatest, and those values in words."""
    if variable.values is None:
        return np.array(_typical_rows(variable)), variable.levels
    known = np.flatnonzero(variable.codes >= 0)
    distinct, firsts = np.unique(variable.values[known], return_index=True)
    places = np.arange(len(distinct))
    if len(distinct) > _QUANTILES + _EVEN_STEPS:
        quantiles = np.quantile(variable.values[known], np.linspace(0, 1, _QUANTILES), method="nearest")
        places = np.unique(
            np.searchsorted(distinct, [*quantiles, *np.linspace(distinct[0], distinct[-1], _EVEN_STEPS)[:-1]])
        )
    return known[firsts[places]], tuple(shown(value, 4) for value in distinct[places])


def _clearest(curve: np.ndarray) -> tuple[float, Step]:
    """The largest rise along a curve."""
    gains = curve - np.minimum.accumulate(curve)
    end = int(gains.argmax())
    return float(gains[end]), Step(int(curve[: end + 1].argmin()), end, end + 1, 0.0, len(curve))


def _as_fitted(cells: pa.ChunkedArray, mark: str | None) -> pa.Array:
    """A typed column as it is; a file's text as numbers, where all of it is."""
    if not pa.types.is_string(cells.type):
        return cells.combine_chunks()
    text = without_missing(as_text(cells))[0]
    values = parse_numbers(text, mark).values
    return pa.array(values) if np.isnan(values).sum() == text.null_count else cells.combine_chunks()


def _class_levels(model: Any, table: Table, target: Variable) -> np.ndarray:
    """A row for each column of `predict_proba`, with a 1 under the target's level that it belongs to."""
    if not hasattr(model, "classes_"):
        raise InputError("The classifier has no classes_. Fit it first.")
    coded = table.text(target.name).dictionary_encode()
    first_rows = np.unique(coded.indices.to_numpy(), return_index=True)[1]
    levels = dict(zip(map(value_key, coded.dictionary.to_pylist()), target.codes[first_rows], strict=True))
    classes = as_text(pa.array(np.asarray(model.classes_).tolist())).to_pylist()
    if unknown := [name for name in classes if value_key(name) not in levels]:
        raise InputError(
            f"The classifier predicts {unknown[0]!r}, which is not a value of {target.name!r}. "
            "Give the table with the target coded as it was for fitting."
        )
    return np.eye(target.size)[[levels[value_key(name)] for name in classes]]
