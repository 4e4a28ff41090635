"""A table made ready for rules: the target, the other columns and the patients."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidelong.errors import InputError
from sidelong.io.tables.cells import as_text
from sidelong.io.tables.missing import without_missing
from sidelong.io.tables.numbers import decimal_mark, number, parse_numbers, shown
from sidelong.io.tables.table import Table
from sidelong.progress import track
from sidelong.tabular.categories import MAX_VALUES, value_key
from sidelong.tabular.choices import Choices
from sidelong.tabular.columns import type_column
from sidelong.tabular.outcome import FollowUp, Timing, followed, read_ends, read_times, type_target, untimed
from sidelong.tabular.variables import Variable
from sidelong.wording import clipped, listing, quoted

LEAST_ROWS = 20
MAX_COLUMNS = 5_000


@dataclass(frozen=True)
class Cohort:
    """Typed columns over the rows whose target is known."""

    table: Table
    target: Variable
    columns: list[Variable]  # every other one, used or not
    group: str | None
    patients: np.ndarray | None
    notes: list[str]
    warnings: list[str]
    follow_up: FollowUp | None = None
    split: str | None = None

    @property
    def variables(self) -> list[Variable]:
        return [column for column in self.columns if column.kind != "unused"]


def prepare(
    table: Table,
    target: str,
    group: str | None,
    choices: Choices,
    timing: Timing | None = None,
    split: str | None = None,
) -> Cohort:
    if table.data.num_columns > MAX_COLUMNS:
        raise InputError(
            f"{table.name} is over the limit of {MAX_COLUMNS:,} columns. Keep only those you need."
        )
    roles = _roles(target, group, timing.column if timing else None, split)
    _check_size(table.data.num_rows, "rows", table.name)
    mark, notes = decimal_mark(table.data), list(table.notes)
    whole, choices = table, choices.with_labels(table.labelled)
    outcome, known, follow_up, warnings = _outcome(table, target, choices, timing, mark)
    if outcome.missing:
        notes.append(f"Rows with no value of {target} were left out: {outcome.missing:,}.")
    if not known.all():
        table = replace(table, data=table.data.filter(pa.array(known)))
        outcome = replace(outcome, codes=outcome.codes[known], values=None, finer=None)
    patients = patient_codes(table.text(group)) if group else None
    if patients is not None:
        _check_size(int(patients.max()) + 1, f"patients in {group!r}", table.name)

    others = [name for name in table.data.column_names if name != target]
    columns = [
        Variable(name, "unused", roles[name])
        if name in roles
        else type_column(name, table.data[name], choices.of(name), mark)
        for name in track(others, "Reading the columns", len(others))
    ]
    check_columns(table.name, outcome, columns)
    warnings = [*table.warnings, *unmatched(whole, choices, [outcome, *columns], mark), *warnings]
    warnings += [] if timing else untimed(outcome, columns)
    return Cohort(table, outcome, columns, group, patients, notes, warnings, follow_up, split)


def _roles(target: str, group: str | None, time: str | None, split: str | None) -> dict[str, str]:
    """Why each column that a flag names carries no rule."""
    flags = {"the target": target, "the --group": group, "the --time": time, "the --split": split}
    for (first, column), (second, other) in combinations(flags.items(), 2):
        if column and column == other:
            raise InputError(f"{column!r} cannot be both {first} and {second}.")
    roles = ((group, "names the patients"), (time, "the length of follow-up"), (split, "names the splits"))
    return {column: role for column, role in roles if column}


def _outcome(
    table: Table, target: str, choices: Choices, timing: Timing | None, mark: str | None
) -> tuple[Variable, np.ndarray, FollowUp | None, list[str]]:
    """The target, the rows whose outcome is known, their follow-up, and warnings about the others."""
    if timing is None:
        outcome = type_target(target, table.data[target], choices.of(target), mark)
        if outcome.kind == "unused":
            check_columns(table.name, outcome, [])
        _check_size(int((outcome.codes >= 0).sum()), f"rows with a value of {target!r}", table.name)
        return outcome, outcome.codes >= 0, None, []
    time = timing.column
    outcome, ends = read_ends(target, table.data[target], choices.of(target), timing, mark)
    times, warnings = read_times(time, table.data[time], choices.of(time), mark, table.name)
    known = (ends >= 0) & ~np.isnan(times)
    _check_size(int(known.sum()), f"rows with values of {target!r} and {time!r}", table.name)
    if (ends == 0).any() and not (ends[known] == 0).any():
        raise InputError(
            f"In {table.name}, {time!r} is given only where the event was seen. For the other rows, fill in "
            "how long the patient was followed."
        )
    return outcome, known, followed(timing, times[known], ends[known], table.name), warnings


def check_columns(source: str, target: Variable, columns: Sequence[Variable]) -> None:
    if target.kind == "unused":
        raise InputError(
            f"The target {target.name!r} in {source} cannot be used ({target.decision}). "
            "Choose a column of outcomes with at least two values."
        )
    if all(column.kind == "unused" for column in columns):
        reasons = "; ".join(clipped(f"{column.name}: {column.decision}") for column in columns[:10])
        raise InputError(f"{source} has no usable column besides the target. {reasons}".strip())


def patient_codes(names: pa.StringArray) -> np.ndarray:
    """A number from 0 for each row's patient. A row that names none is a patient of its own."""
    coded = pc.utf8_lower(without_missing(names)[0]).dictionary_encode()
    codes = coded.indices.fill_null(-1).to_numpy().astype(np.int64)
    codes[codes < 0] = len(coded.dictionary) + np.arange(coded.null_count)
    return codes


def _check_size(count: int, what: str, source: str) -> None:
    if count < LEAST_ROWS:
        raise InputError(f"{source} has too few {what}: {count}. Rules need at least {LEAST_ROWS}.")


def unmatched(table: Table, choices: Choices, typed: Sequence[Variable], mark: str | None) -> Iterator[str]:
    """A warning for each. `table` still has all its rows."""

    @cache
    def holds(column: str, value: str) -> bool:
        return _holds(as_text(table.data[column].unique()).drop_null(), value, mark)

    everywhere = choices.default.missing
    # Some row's ID may well be 999, which says nothing of the columns that rules are made of.
    used = [v.name for v in typed if v.kind != "unused" or v.decision.startswith(("constant", "empty"))]
    for value in everywhere:
        if not any(holds(name, choices.of(name).spelled(value)) for name in used):
            yield f"--missing {quoted(value)} matches no value in {table.name}. Check how it is written."
    for variable in typed:
        name, choice = variable.name, choices.of(variable.name)
        own = [value for value in choice.missing if value not in map(choice.spelled, everywhere)]
        for flag, values in (("--missing", own), ("--order", choice.order or ())):
            if absent := [value for value in values if not holds(name, value)]:
                yield f"{flag} names {listing(absent)}, which {quoted(name)} never is. Check the spelling."
        if choice.bins != choices.default.bins and not variable.decision.startswith("numbers"):
            yield f"--bins does nothing for {quoted(name)}, which was read as {variable.decision}."
        idle = [shown(cut) for cut in choice.cuts if shown(cut) not in variable.starts]
        if idle and variable.kind == "ordinal":
            yield f"--bins cuts {quoted(name)} at {', '.join(idle)}, where it has no values to part."
        if choice.nominal and variable.kind == "unused":
            yield f"--nominal does nothing for {quoted(name)}, which is not used ({variable.decision})."


def _holds(distinct: pa.StringArray, value: str, mark: str | None) -> bool:
    if not value or pc.any(pc.equal(pc.utf8_lower(distinct), value.lower())).as_py():
        return True
    if (amount := number(value)) is not None:
        return bool(np.isclose(parse_numbers(distinct, mark).values, amount, rtol=1e-12, atol=1e-12).any())
    return len(distinct) <= MAX_VALUES and value_key(value) in map(value_key, distinct.to_pylist())
