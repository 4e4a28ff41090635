"""A table made ready for rules: the target, the other columns and the patients."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidelong.errors import InputError
from sidelong.io.tables.cells import as_text
from sidelong.io.tables.missing import without_missing
from sidelong.io.tables.numbers import decimal_mark, number, parse_numbers, shown
from sidelong.io.tables.table import Table, read_table
from sidelong.progress import track
from sidelong.stats.tables.regression import Sampling
from sidelong.stats.tables.survival import EVENT
from sidelong.tabular import follow_up as following
from sidelong.tabular.categories import MAX_VALUES, value_key
from sidelong.tabular.choices import Choice, Choices
from sidelong.tabular.columns import amounts_in, days_in, holds_dates, type_column
from sidelong.tabular.follow_up import FollowUp, first_rows, is_shared, patient_codes
from sidelong.tabular.options import RulesOptions, listed
from sidelong.tabular.outcome import read_ends, type_target
from sidelong.tabular.variables import Variable
from sidelong.wording import clipped, count, listing, quoted

LEAST_ROWS = 20
MAX_COLUMNS = 5_000
_MOST_PERIODS = 20
_ROLES = {
    "group": "names the patients or sampling units",
    "time": "the length of follow-up",
    "start": "the start of follow-up",
    "split": "names the splits",
    "weights": "the sampling weights",
    "strata": "names the strata",
}


@dataclass(frozen=True)
class Cohort:
    """Typed columns over the rows whose outcome is known."""

    table: Table
    row_numbers: np.ndarray  # in the table as it was given, from 0
    target: Variable
    roles: dict[str, str]  # by column, the flag that named it or might have
    notes: list[str]
    warnings: list[str]
    columns: Sequence[Variable] = ()  # every other one, used or not
    patients: np.ndarray | None = None
    guessed_patients: bool = False  # whether no flag named them
    follow_up: FollowUp | None = None
    survey: Sampling | None = None
    visits: Table | None = None  # all rows, where only one of each patient's is used

    @property
    def variables(self) -> list[Variable]:
        return [column for column in self.columns if column.kind != "unused"]

    @property
    def sampling(self) -> Sampling:
        repeats = self.patients is not None and self.patients.max() + 1 < len(self.patients)
        return self.survey or Sampling(units=self.patients if repeats else None)

    @property
    def has_intervals(self) -> bool:
        return self.follow_up is not None and self.follow_up.starts is not None

    def column_of(self, role: str) -> str | None:
        return next((name for name, own in self.roles.items() if own == role), None)

    def variable(self, given: str, flag: str) -> Variable:
        name = self.table.column(given)
        found = next((column for column in self.columns if column.name == name), None)
        if found is None or found.kind == "unused":
            raise InputError(
                f"{name!r} cannot be given to {flag} ({found.decision if found else 'the target'})."
            )
        return found

    def take(self, rows: np.ndarray) -> "Cohort":
        if np.array_equal(rows, np.arange(len(self.row_numbers))):
            return self
        return replace(
            self,
            table=replace(self.table, data=self.table.data.take(rows)),
            row_numbers=self.row_numbers[rows],
            target=self.target.take(rows),
            columns=[column.take(rows) for column in self.columns],
            patients=None
            if self.patients is None
            else np.unique(self.patients[rows], return_inverse=True)[1],
            follow_up=self.follow_up and self.follow_up.take(rows),
            survey=self.survey and self.survey.take(rows),
        )

    def ended(self, rows: np.ndarray, follow_up: FollowUp) -> "Cohort":
        """These rows, with other follow-up."""
        taken = self.take(rows)
        target = replace(taken.target, codes=(follow_up.ends == EVENT).astype(np.int8))
        return replace(taken, target=target, follow_up=follow_up)

    def at_entry(self) -> "Cohort":
        """Each patient's first row with their final outcome, where they have one outcome and several rows."""
        if self.patients is not None and self.follow_up and self.follow_up.is_history(self.patients):
            assert self.follow_up.starts is not None
            rows, last = (
                first_rows(self.patients, self.follow_up.starts),
                self.follow_up.last_rows(self.patients),
            )
            return self.ended(rows, replace(self.follow_up.take(last), starts=None))
        if self.patients is None or self.follow_up or not is_shared(self.patients, _outcomes(self.target)):
            return self
        return self.take(first_rows(self.patients, self.row_numbers))


def prepare(table: Table, target: str, options: RulesOptions, choices: Choices) -> Cohort:
    if table.data.num_columns > MAX_COLUMNS:
        raise InputError(
            f"{table.name} is over the limit of {MAX_COLUMNS:,} columns. Keep only those you need."
        )
    _check_size(table.data.num_rows, "rows", table.name)
    mark, choices = decimal_mark(table.data), choices.with_labels(table.labelled)
    cohort = _with_outcome(table, target, options, choices, mark)
    free = [name for name in table.data.column_names if name != target and not choices.of(name).ignore]
    cohort = _by_patient(cohort, [name for name in free if name not in cohort.roles], options, choices, mark)
    _check_size(len(cohort.row_numbers), "rows that can be used", table.name)
    if cohort.patients is not None:
        _check_size(int(cohort.patients.max()) + 1, f"patients in {cohort.column_of('group')!r}", table.name)
    if cohort.follow_up:
        follow_up = following.with_horizon(cohort.follow_up, options.horizon, cohort.patients, table.name)
        cohort = replace(cohort, follow_up=follow_up)

    others, by = (
        [name for name in table.data.column_names if name != target],
        options.by and table.column(options.by),
    )
    columns = [
        _sites(cohort.table, name, choices.of(name), mark)
        if name == by
        else Variable(name, "unused", _ROLES[cohort.roles[name]])
        if name in cohort.roles
        else type_column(name, cohort.table.data[name], choices.of(name), mark)
        for name in track(others, "Reading the columns", len(others))
    ]
    check_columns(table.name, cohort.target, columns)
    warnings = [
        *table.warnings,
        *unmatched(table, choices, [cohort.target, *columns], mark),
        *cohort.warnings,
    ]
    warnings += [
        f'{name} looks like follow-up time. If it is, use --time "{name}". '
        "Without that, a patient who was followed only briefly counts as having been spared."
        for name in (() if cohort.follow_up else following.untimed(cohort.target, columns))
    ]
    outcome, *columns = _labelled([cohort.target, *columns], table, options.codebook)
    columns = [_with_reference(column, choices.of(column.name).reference) for column in columns]
    return replace(cohort, target=outcome, columns=columns, warnings=warnings)


def _roles(table: Table, target: str, options: RulesOptions) -> dict[str, str]:
    flags = [(target, "target")]
    for flag in options.given(*_ROLES, "by"):
        given = listed(getattr(options, flag))
        flags += [
            (name, flag) for name in (table.named(given) if flag == "time" else [table.column(given[0])])
        ]
    for (column, first), (other, second) in combinations(flags, 2):
        if column == other and (first, second) != ("strata", "by"):
            raise InputError(f"{column!r} cannot be both the {first} and the --{second}.")
    return {column: flag for column, flag in flags if flag in _ROLES}


def _with_outcome(
    table: Table, name: str, options: RulesOptions, choices: Choices, mark: str | None
) -> Cohort:
    """The rows whose outcome is known, with their follow-up and their place in a survey."""
    roles, notes, follow_up = _roles(table, name, options), list(table.notes), None
    warnings: list[str] = []
    if options.time:
        named = tuple(column for column, role in roles.items() if role == "time")
        times = np.fmax.reduce([following.read_times(table, column, choices, mark) for column in named])
        competing = [str(value).strip() for value in listed(options.competing)]
        target, ends = read_ends(name, table.data[name], choices.of(name), competing, times, mark)
        follow_up = following.completed(FollowUp(named, times, ends), table, choices, mark)
        roles |= dict.fromkeys(follow_up.columns, "time")
        if len(follow_up.columns) > 1:
            notes.append(f"Each row's follow-up is the later of {' and '.join(follow_up.columns)}.")
        warnings += following.left_out(follow_up, table)
        known = (ends >= 0) & ~np.isnan(follow_up.times)
    else:
        target = type_target(name, table.data[name], choices.of(name), mark)
        if target.kind == "unused":
            check_columns(table.name, target, [])
        known = target.codes >= 0
    if target.missing:
        notes.append(f"Rows with no value of {name} were left out: {target.missing:,}.")
    survey = _survey(table, options, choices, mark) if options.weights or options.strata else None
    if survey and survey.weights is not None:
        if unweighted := int((known & ~(survey.weights > 0)).sum()):
            notes.append(f"Rows whose weight is 0 or missing were left out: {unweighted:,}.")
        known &= survey.weights > 0
    _check_size(int(known.sum()), f"rows with a known outcome in {name!r}", table.name)
    whole = Cohort(
        table, np.arange(len(known)), target, roles, notes, warnings, follow_up=follow_up, survey=survey
    )
    return whole.take(np.flatnonzero(known))


def _survey(table: Table, options: RulesOptions, choices: Choices, mark: str | None) -> Sampling:
    """Of the whole table, since the units whose rows are left out still count in the errors."""
    rows, weights = table.data.num_rows, None
    if options.weights:
        name = table.column(options.weights)
        weights = amounts_in(table.data[name], replace(choices.of(name), order=()), mark)
        if (weights < 0).any() or np.isnan(weights).all():
            raise InputError(
                f"{name!r} in {table.name} cannot be the --weights, which are numbers from 0 up."
            )
    used = np.ones(rows, bool) if weights is None else weights > 0
    for name in filter(None, (options.strata, options.group)):
        if gaps := without_missing(table.text(name))[0].filter(pa.array(used)).null_count:
            raise InputError(
                f"In {table.name}, {name!r} is empty in {count(gaps, 'row')}. A survey needs it in all."
            )
    strata = patient_codes(table.text(options.strata)) if options.strata else np.zeros(rows, int)
    units = patient_codes(table.text(options.group)) if options.group else np.arange(rows)
    # Surveys number their units afresh in each stratum.
    _, firsts, units = np.unique(strata * rows + units, return_index=True, return_inverse=True)
    return Sampling(weights, units, strata[firsts])


def _by_patient(
    cohort: Cohort, free: list[str], options: RulesOptions, choices: Choices, mark: str | None
) -> Cohort:
    """Tell whose each row is, and whether a patient's rows are visits or intervals of follow-up."""
    table, follow_up, group = cohort.table, cohort.follow_up, cohort.column_of("group")
    owners = {group: patient_codes(table.text(group))} if group and not cohort.survey else {}
    owners = owners or dict(following.repeated_identifiers(table, free))
    start = cohort.column_of("start")
    if (
        follow_up
        and not start
        and (start := following.find_start(table, free, follow_up, [*owners.values()], mark))
    ):
        cohort.roles[start] = "start"
        cohort.notes.append(
            f"Each row was read as an interval of follow-up, from {start} to {follow_up.column}."
        )
    if follow_up and start:
        follow_up = replace(follow_up, start=start, starts=following.read_times(table, start, choices, mark))
    outcomes = (follow_up.times, follow_up.ends) if follow_up else (_outcomes(cohort.target),)
    sharing = [name for name, own in owners.items() if is_shared(own, *outcomes)]
    histories = [name for name, own in owners.items() if follow_up and follow_up.is_history(own)]
    owner = group if group in owners else next(iter(sharing + histories), None)
    patients = owners[owner] if owner else None
    if owner and not group:
        cohort.roles[owner] = "group"
        cohort.notes.append(f"{owner} was taken to name the patients, who have several rows. See --group.")
    if cohort.survey and patients is not None and not group:
        strata = np.asarray(cohort.survey.strata)[cohort.survey.units][
            first_rows(patients, cohort.row_numbers)
        ]
        cohort = replace(cohort, survey=replace(cohort.survey, units=patients, strata=strata))
    cohort = replace(cohort, patients=patients, guessed_patients=bool(owner and not group))
    if follow_up and start:
        if patients is not None and owner in sharing:
            follow_up = following.until_next_visit(follow_up, patients)
        cohort = _with_intervals(cohort, follow_up)
    elif follow_up and patients is not None and owner in sharing:
        cohort.notes.append(
            f"All of a patient's rows repeat one follow-up, so only the first visit of each of the "
            f"{patients.max() + 1:,} was used. To use later ones, give their times to --start."
        )
        rows = first_rows(patients, following.visit_order(table, free, patients, mark))
        cohort = replace(cohort.take(np.sort(rows)), visits=table)
    if cohort.follow_up and options.landmark:
        rows, follow_up = following.at_landmark(cohort.follow_up, cohort.patients, options.landmark)
        _check_size(len(rows), f"patients who are followed past --landmark {options.landmark:g}", table.name)
        cohort = cohort.ended(rows, follow_up)
    return cohort


def _with_intervals(cohort: Cohort, follow_up: FollowUp) -> Cohort:
    assert follow_up.starts is not None
    usable = follow_up.starts < follow_up.times
    if usable.mean() < 0.5:
        raise InputError(
            f"In most rows of {cohort.table.name}, {follow_up.start!r} is missing or not before "
            f"{follow_up.column!r}. Give --start a row's first time, and --time its last."
        )
    if not usable.all():
        cohort.warnings.append(
            f"Rows in which {follow_up.start} is missing or not before the row's end were left out: "
            f"{(~usable).sum():,}, of which {(follow_up.ends[~usable] == EVENT).sum():,} had the event."
        )
    return cohort.ended(np.flatnonzero(usable), follow_up.take(usable))


def _outcomes(target: Variable) -> np.ndarray:
    return target.codes if target.values is None else target.values


def _sites(table: Table, name: str, choice: Choice, mark: str | None) -> Variable:
    """The column of --by, with a level for each site, each year of a date, or each bin of a number."""
    cells, text = table.data[name], without_missing(table.text(name))[0]
    if holds_dates(text):
        cells = text = as_text(pa.array(np.floor((days_in(text) - 2_451_544.5) / 365.2425 + 1e-3) + 2000))
    sites = type_column(name, cells, choice, mark)
    if not (choice.cuts or choice.bins or (sites.measured and len(text.unique()) > _MOST_PERIODS)):
        sites = type_column(name, cells, replace(choice, nominal=True, order=None), mark)
    if sites.kind == "unused":
        raise InputError(f"{name!r} cannot be given to --by ({sites.decision}). It needs two sites or more.")
    return Variable(
        name,
        "nominal",
        "the sites or periods of --by",
        sites.levels,
        sites.missing,
        codes=sites.codes,
        starts=sites.levels,
    )


def _labelled(columns: list[Variable], table: Table, codebook: Any) -> list[Variable]:
    labels, units = dict(table.labels), dict(table.units)
    if codebook is not None:
        book = read_table(codebook)
        named, described, measured = (
            next(filter(None, map(book.find, words.split("|"))), None)
            for words in (
                "variable|column|name|variable name|field|variable / field name",
                "label|variable label|field label|description",
                "unit|units",
            )
        )
        names = [name and table.find(name) for name in book.text(named).to_pylist()] if named else []
        if not any(names) or not (described or measured):
            raise InputError(
                f"The codebook {book.name} needs a column called variable, with names from {table.name}, "
                "and one called label or unit."
            )
        for found, column in ((labels, described), (units, measured)):
            cells = without_missing(book.text(column))[0].to_pylist() if column else []
            found |= {name: cell for name, cell in zip(names, cells, strict=False) if name and cell}
    labels = {name: clipped(label, 70) for name, label in labels.items()}
    uses = Counter(labels.values())
    labels = {name: label if uses[label] == 1 else f"{label} ({name})" for name, label in labels.items()}

    def labelled(column: Variable) -> Variable:
        label, unit = labels.get(column.name, ""), units.get(column.name, "") * (column.numbers is not None)
        finer = column.finer and replace(column.finer, label=label, unit=unit)
        return replace(column, label=label, unit=unit, finer=finer)

    return list(map(labelled, columns))


def _with_reference(column: Variable, level: str | None) -> Variable:
    if level is None:
        return column
    for names in (column.levels, column.starts):
        if value_key(level) in (keys := list(map(value_key, names))):
            return replace(column, reference=keys.index(value_key(level)))
    raise InputError(
        f"{column.name!r} has no level {quoted(level)}. Give --reference one of {listing(column.levels)}."
    )


def check_columns(source: str, target: Variable, columns: Sequence[Variable]) -> None:
    if target.kind == "unused":
        raise InputError(
            f"The target {target.name!r} in {source} cannot be used ({target.decision}). "
            "Choose a column of outcomes with at least two values."
        )
    if all(column.kind == "unused" for column in columns):
        reasons = "; ".join(clipped(f"{column.name}: {column.decision}") for column in columns[:10])
        raise InputError(f"{source} has no usable column besides the target. {reasons}".strip())


def _check_size(size: int, what: str, source: str) -> None:
    if size < LEAST_ROWS:
        raise InputError(f"{source} has too few {what}: {size}. Rules need at least {LEAST_ROWS}.")


def unmatched(table: Table, choices: Choices, typed: Sequence[Variable], mark: str | None) -> Iterator[str]:
    """A warning for each. `table` still has all its rows."""

    @cache
    def holds(column: str, value: str) -> bool:
        return _holds(as_text(table.data[column].unique()).drop_null(), value, mark)

    everywhere = choices.default.missing
    # Some row's ID may well be 999, which says nothing of the columns that rules are made of.
    used = [v.name for v in typed if v.kind != "unused" or v.holds == "nothing"]
    for value in everywhere:
        if not any(holds(name, choices.of(name).spelled(value)) for name in used):
            yield f"--missing {quoted(value)} matches no value in {table.name}. Check how it is written."
    for variable in typed:
        name, choice = variable.name, choices.of(variable.name)
        own = [value for value in choice.missing if value not in map(choice.spelled, everywhere)]
        for flag, values in (("--missing", own), ("--order", choice.order or ())):
            if absent := [value for value in values if not holds(name, value)]:
                yield f"{flag} names {listing(absent)}, which {quoted(name)} never is. Check the spelling."
        if choice.bins != choices.default.bins and variable.numbers is None:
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
