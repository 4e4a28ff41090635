"""`sidelong.rules`."""

import inspect
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from numbers import Real
from pathlib import Path
from typing import Any

import pyarrow as pa

from sidelong.commands.given import command
from sidelong.commands.rules.recording import recorded
from sidelong.commands.rules.steps import from_cohort
from sidelong.errors import InputError
from sidelong.io.tables.table import Table, read_table
from sidelong.progress import announce
from sidelong.report.rules.sections import rules_page
from sidelong.results.rules import RulesResult
from sidelong.stats.tables.quake import Limits
from sidelong.tabular.models import engine
from sidelong.tabular.reading.choices import listed, read_choices
from sidelong.tabular.reading.cohort import prepare
from sidelong.tabular.reading.follow_up import Timing
from sidelong.tabular.stating.assemble import assemble
from sidelong.tabular.stating.expectations import read_expectations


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
    search = engine.Search(limits, q, synergy, seed)
    model = model.strip().lower() if isinstance(model, str) else model
    _check_options(model, search)
    _check_timing(time, horizon, listed(competing), model)

    announce("Reading the table")
    is_network = isinstance(table, str | os.PathLike) and Path(table).suffix.lower() == ".bif"
    if is_network:
        from sidelong.tabular.models.bayesian import read_bif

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
        found = engine.from_bif(Path(table), net, states, target, choices, search)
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


def _check_options(model: Any, search: engine.Search) -> None:
    if not (model in engine.MODELS if isinstance(model, str) else hasattr(model, "predict_proba")):
        raise InputError(
            f"The model must be one of {', '.join(engine.MODELS)} or, from Python, a classifier with "
            f"predict_proba; not {model!r}. A .bif file goes in place of the table."
        )
    if not 0 < search.q < 1:
        raise InputError(f"--q is a share between 0 and 1, such as 0.05; not {search.q}.")
    for name, value in {**asdict(search.limits), "seed": search.seed}.items():
        if not value >= 0:
            raise InputError(f"--{name.replace('_', '-')} must be 0 or more, not {value}.")
