"""`sidelong.rules`: which risks rise or fall with which columns?"""

import csv
import hashlib
import inspect
import io
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import pyarrow as pa

from sidelong.commands.given import command, paths_among
from sidelong.commands.provenance import argument, dataset_name, provenance
from sidelong.errors import InputError
from sidelong.io.tables.table import Table, read_table
from sidelong.progress import announce
from sidelong.report.rules.page import rules_page
from sidelong.results.provenance import Provenance
from sidelong.results.rules import RulesResult
from sidelong.stats.tables.quake import Limits
from sidelong.tabular.adjusted import MAX_ROWS, Adjuster
from sidelong.tabular.choices import EVERY_COLUMN, Choices, listed, named, read_choices
from sidelong.tabular.cohort import Cohort, prepare
from sidelong.tabular.counts import Counts, FollowedCounts
from sidelong.tabular.expectations import Known, read_expectations
from sidelong.tabular.leaks import find_leaks
from sidelong.tabular.outcome import Timing
from sidelong.tabular.paper import ratios, table_one
from sidelong.tabular.search import MODELS, Search, assemble, from_bif, from_classifier, from_rows
from sidelong.tabular.variables import Variable

_LIBRARIES = ("numpy", "scipy", "statsmodels")


@command()
def rules(
    table: Any,
    target: str,
    out: str | os.PathLike[str] | None = None,
    *,
    model: Any = "counts",
    sheet: str | int | None = None,
    positive: str | float | None = None,
    group: str | None = None,
    time: str | None = None,
    horizon: float | None = None,
    competing: str | float | Sequence[str | float] = (),
    split: str | None = None,
    adjust: bool | str | Sequence[str] = False,
    expect: Any = None,
    order: Mapping[str, Sequence[Any]] | None = None,
    nominal: str | Sequence[str] = (),
    bins: int | Mapping[str, int | Sequence[float]] | None = None,
    missing: Any = None,
    ignore: str | Sequence[str] = (),
    synergy: bool = True,
    q: float = 0.05,
    monotonic_slack: float = Limits.monotonic_slack,
    synergy_slack: float = Limits.synergy_slack,
    monotonic_threshold: float = Limits.monotonic_threshold,
    synergy_threshold: float = Limits.synergy_threshold,
    seed: int = 0,
) -> RulesResult:
    """Find which columns the target rises or falls with, alone and in pairs.

    Args:
        table: A CSV, workbook, Parquet, SAS, SPSS or Stata file, which may be compressed; a DataFrame; or a
            Bayesian network in a .bif file.
        target: The column of outcomes.
        out: A folder for report.html, result.json and the tables. Without it nothing is written.
        model: "counts" tests each rule. "pc" and "score" learn a network, and "raw" takes the counts as
            they are; these three decide by slack and threshold alone, as does a fitted classifier.
        sheet: The sheet of a workbook, by its name or its place from 1, or the file in a zip.
        positive: The value of the target to set against all others.
        group: The column that names each row's patient.
        time: The column of follow-up times. The target then says whether the event was seen.
        horizon: The time by which risks are given, in that column's unit. By default it is the time at which
            a third of the patients are still followed, rounded down.
        competing: Values of the target that name an event after which the one of interest cannot happen.
        split: The column that says which rows are for training and which for testing.
        adjust: Columns to hold fixed in each rule's adjusted effect and in each ratio, or True for all.
        expect: Known directions, as {"bmi": "+"} or a table with the columns variable and direction.
        order: Each column's values from lowest to highest.
        nominal: Columns whose values have no order.
        bins: A number of bins for all columns, or for each column a number or a list of cut points.
        missing: Values that mean "missing": a list for all columns, or a list for each. In `bins` and
            `missing`, the key "*" stands for every column.
        ignore: Columns to leave out.
        synergy: Whether to look at pairs of columns.
        q: The false discovery rate, over all rules together.
        monotonic_slack: How far the risk may move against a monotonic rule.
        synergy_slack: How far a rectangle of cells may go against a synergy.
        monotonic_threshold: The least degree of a monotonic rule.
        synergy_threshold: The least degree of a synergy.
        seed: For the folds, and for any sample of rows.

    Raises:
        InputError: The table or an option cannot be used.
    """
    given = dict(locals())
    limits = Limits(monotonic_slack, synergy_slack, monotonic_threshold, synergy_threshold)
    search = Search(limits, q, synergy, seed)
    model = model.strip().lower() if isinstance(model, str) else model
    _check_options(model, search)
    _check_timing(time, horizon, listed(competing), model)

    announce("Reading the table")
    is_network = isinstance(table, str | os.PathLike) and Path(table).suffix.lower() == ".bif"
    if is_network:
        from sidelong.tabular.network import read_bif

        if group or adjust or sheet or time or split or model != "counts":
            raise InputError(
                f"{table} is a network, so --group, --adjust, --sheet, --time, --split and --model do not "
                "apply."
            )
        net, states = read_bif(Path(table))
        data = Table(pa.table(dict.fromkeys(states, pa.nulls(0))), str(table))
    else:
        data = read_table(table, sheet)
    target = data.column(str(target))
    choices = read_choices(
        data.column, order=order, nominal=nominal, bins=bins, missing=missing, ignore=ignore
    )
    if positive is not None:
        choices = choices.with_(target, positive=str(positive).strip())
    known = None if expect is None else read_expectations(expect, data.column)

    if is_network:
        found = from_bif(Path(table), net, states, target, choices, search)
        result = assemble(found, Path(table).name, known)
    else:
        group, time, split = (data.column(name) if name else None for name in (group, time, split))
        others = tuple(str(value).strip() for value in listed(competing))
        timing = Timing(time, horizon and float(horizon), others) if time else None
        cohort = prepare(data, target, group, choices, timing, split)
        result = from_cohort(cohort, model, search, choices, adjust, known)
    announce("Writing the report")
    result = replace(result, provenance=recorded(given, inspect.unwrap(rules).__kwdefaults__, data))
    page = rules_page(result)
    result = replace(result, _page=page.html, _files=page.files)
    if out is not None:
        result.save(out)
    return result


def _check_timing(time: str | None, horizon: Any, competing: list[Any], model: Any) -> None:
    if not time and (horizon is not None or competing):
        raise InputError("--horizon and --competing need --time, which names the column of follow-up times.")
    if time and model != "counts":
        raise InputError("Only the default model allows for censoring. Leave --model out, or --time.")
    if horizon is not None and not (isinstance(horizon, Real) and float(horizon) > 0):
        raise InputError(f"--horizon is a time above 0, in the unit of {time!r}; not {horizon!r}.")


def _check_options(model: Any, search: Search) -> None:
    if not (model in MODELS if isinstance(model, str) else hasattr(model, "predict_proba")):
        raise InputError(
            f"The model must be one of {', '.join(MODELS)} or, from Python, a classifier with "
            f"predict_proba; not {model!r}. A .bif file goes in place of the table."
        )
    if not 0 < search.q < 1:
        raise InputError(f"--q is a share between 0 and 1, such as 0.05; not {search.q}.")
    for name, value in {**asdict(search.limits), "seed": search.seed}.items():
        if not value >= 0:
            raise InputError(f"--{name.replace('_', '-')} must be 0 or more, not {value}.")


def from_cohort(
    cohort: Cohort, model: Any, search: Search, choices: Choices, adjust: Any, known: Known | None
) -> RulesResult:
    counts = counts_of(cohort, search.seed)
    rows, notes = len(counts.folds), list(cohort.notes)
    covariates = _covariates(cohort, adjust)
    if covariates and not isinstance(model, str):
        raise InputError("A classifier's rules already hold its other columns fixed. Leave adjust out.")
    adjuster = Adjuster(counts, covariates, search.seed) if covariates else None
    if adjuster and rows > MAX_ROWS:
        notes.append(f"Adjusted effects come from a random sample of about {MAX_ROWS:,} rows.")
    leaks = find_leaks(cohort, counts, choices, search.seed)
    if isinstance(model, str):
        found = from_rows(cohort, counts, model, search)
    else:
        found = from_classifier(cohort, model, choices, search)
    result = assemble(found, Path(cohort.table.name).name, known, adjuster, leaks)
    with_rules = [name for rule in result.rules + result.undirected for name in rule.variables]
    return replace(
        result,
        q=search.q if found.model == "counts" else None,
        rows=rows,
        patients=None if cohort.patients is None else int(cohort.patients.max()) + 1,
        notes=(*notes, *result.notes),
        warnings=tuple(cohort.warnings),
        adjusted_for=tuple(variable.name for variable in covariates),
        table_one=table_one(cohort),
        ratios=ratios(cohort, covariates, with_rules, search.seed),
    )


def counts_of(cohort: Cohort, seed: int) -> Counts:
    if cohort.follow_up:
        return FollowedCounts(cohort.target, cohort.follow_up, cohort.patients, seed)
    return Counts(cohort.target, cohort.patients, seed)


def _covariates(cohort: Cohort, adjust: Any) -> list[Variable]:
    if adjust is True or (listed(adjust) == ["all"] and not cohort.table.find("all")):
        return cohort.variables
    usable = {variable.name: variable for variable in cohort.variables}
    names = named(adjust or None, cohort.table.column)
    for name in names:
        if name not in usable:
            reason = next((column.decision for column in cohort.columns if column.name == name), "the target")
            raise InputError(f"Rules cannot be adjusted for {name!r} ({reason}).")
    return [usable[name] for name in names]


def recorded(given: Mapping[str, Any], usual: Mapping[str, Any], table: Table) -> Provenance:
    """`given` holds the arguments of `sidelong.rules`, and `usual` the defaults of its keywords."""
    words = ["rules", argument(given["table"], "TABLE"), "--target", str(given["target"])]
    for name, default in usual.items():
        value = given[name]
        if value is not default and not (isinstance(value, str | float | int) and value == default):
            words += _flags(name, value)
    return provenance(
        dataset_name(given["table"]), _digest(given["table"], table), given["seed"], words, _LIBRARIES
    )


def _flags(name: str, value: Any) -> list[str]:
    flag = f"--{name.replace('_', '-')}"
    if name == "synergy":
        return [] if value else ["--no-synergy"]
    if value is True:
        return [flag, "all"]
    return [
        word
        for text in _values(name, value)
        for word in ([f"{flag}={text}"] if text[:1] == "-" else [flag, text])
    ]


def _values(name: str, value: Any) -> Iterator[str]:
    if name in ("model", "expect"):
        yield argument(value, name.upper())
    elif name in ("order", "bins", "missing"):
        for column, own in (value if isinstance(value, Mapping) else {EVERY_COLUMN: value}).items():
            csv.writer(line := io.StringIO(), lineterminator="").writerow(listed(own))
            if column == EVERY_COLUMN:
                yield line.getvalue()
            else:
                yield f"{column}={'q' * (name == 'bins' and isinstance(own, Integral))}{line.getvalue()}"
    else:
        yield from map(str, listed(value))


def _digest(source: Any, table: Table) -> str:
    for path in filter(Path.is_file, paths_among(source)):
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    found = hashlib.sha256()
    for batch in table.data.to_batches(100_000):
        found.update(batch.serialize())
    found.update(pa.schema(list(table.data.schema)).serialize())
    return found.hexdigest()
