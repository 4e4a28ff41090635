"""A fitted classifier as a joint model."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa

from sidelong.errors import InputError, require
from sidelong.io.tables.cells import as_text
from sidelong.io.tables.missing import without_missing
from sidelong.io.tables.numbers import decimal_mark, parse_numbers
from sidelong.io.tables.table import Table
from sidelong.tabular.categories import value_key
from sidelong.tabular.variables import Variable
from sidelong.wording import clipped

_BACKGROUND_ROWS = 300


class Classifier:
    """Partial dependence: a variable is set to each level in turn, while the others keep their values.

    Averaging the predictions of the rows that have a level would credit the classifier with a rule on
    any column that merely goes with one it uses.
    """

    def __init__(self, model: Any, table: Table, target: Variable, others: Sequence[str], seed: int) -> None:
        self._model, self._target = model, target
        self._names = [str(name) for name in getattr(model, "feature_names_in_", [])]
        self.features = [table.column(name) for name in self._names] or list(others)
        if getattr(model, "n_features_in_", len(self.features)) != len(self.features):
            raise InputError(
                f"The classifier takes {model.n_features_in_} columns, but the table has "
                f"{len(self.features)} besides the target. Give the others to ignore=, and keep the order "
                "it was fitted in."
            )
        mark = decimal_mark(table.data)
        self._columns = {name: _as_fitted(table.data[name], mark) for name in self.features}
        self._classes = _class_levels(model, table, target)
        self._background = np.random.default_rng(seed).permutation(len(target.codes))[:_BACKGROUND_ROWS]
        self._typical: dict[str, list[int]] = {}

    def table(self, variables: Sequence[Variable]) -> np.ndarray:
        cells = np.array(list(product(*map(self._typical_rows, variables))))
        rows = dict.fromkeys(self.features, np.tile(self._background, len(cells)))
        for position, variable in enumerate(variables):
            rows[variable.name] = np.repeat(cells[:, position], len(self._background))
        columns = [self._columns[name].take(rows[name]) for name in self.features]
        if self._names:
            require("pandas", "pandas", "A classifier fitted on a DataFrame")
            features = pa.table(columns, names=self._names).to_pandas()
        else:
            features = np.column_stack([column.to_numpy(zero_copy_only=False) for column in columns])
        try:
            chances = np.asarray(self._model.predict_proba(features), float) @ self._classes
        except (ValueError, TypeError) as error:
            raise InputError(f"The classifier refused the table's rows: {clipped(str(error))}") from error
        shape = [variable.size for variable in variables]
        return chances.reshape(*shape, len(self._background), self._target.size).mean(axis=-2)

    def _typical_rows(self, variable: Variable) -> list[int]:
        """For each level, the row that holds its median value."""
        if variable.name not in self._typical:
            members = [np.flatnonzero(variable.codes == level) for level in range(variable.size)]
            if variable.values is not None:
                members = [rows[np.argsort(variable.values[rows])] for rows in members]
            self._typical[variable.name] = [int(rows[len(rows) // 2]) for rows in members]
        return self._typical[variable.name]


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
