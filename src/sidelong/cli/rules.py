"""`sidelong rules`."""

import csv
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

import sidelong
from sidelong.cli.terminal import say
from sidelong.errors import InputError
from sidelong.wording import count, some

if TYPE_CHECKING:
    from sidelong.results.rules import RulesResult
    from sidelong.results.rules_records import Rule

_SHOWN = 12  # of each kind of line; the report has the rest
_everyday = Parameter(group=Group("Everyday flags", sort_key=0))
_censored = Parameter(group=Group("Censored outcomes", sort_key=1))
_reading = Parameter(group=Group("How columns are read", sort_key=2))
_deciding = Parameter(group=Group("How rules are decided", sort_key=3))
_signed = Parameter(allow_leading_hyphen=True)


def rules(
    table: Annotated[Path, _everyday],
    /,
    *,
    target: Annotated[str, _everyday],
    out: Annotated[Path, _everyday],
    positive: Annotated[str | None, _everyday, _signed] = None,
    group: Annotated[str | None, _everyday] = None,
    time: Annotated[str | None, _censored] = None,
    horizon: Annotated[float | None, _censored] = None,
    competing: Annotated[list[str] | None, _censored, _signed] = None,
    split: Annotated[str | None, _everyday] = None,
    adjust: Annotated[list[str] | None, _everyday, Parameter(consume_multiple=True)] = None,
    expect: Annotated[Path | None, _everyday] = None,
    sheet: Annotated[str | None, _reading] = None,
    order: Annotated[list[str] | None, _reading] = None,
    nominal: Annotated[list[str] | None, _reading] = None,
    bins: Annotated[list[str] | None, _reading] = None,
    missing: Annotated[list[str] | None, _reading, _signed] = None,
    ignore: Annotated[list[str] | None, _reading] = None,
    model: Annotated[str, _deciding] = "counts",
    no_synergy: Annotated[bool, _deciding] = False,
    q: Annotated[float, _deciding] = 0.05,
    monotonic_slack: Annotated[float, _deciding] = 0.003,
    synergy_slack: Annotated[float, _deciding] = 0.02,
    monotonic_threshold: Annotated[float, _deciding] = 0.005,
    synergy_threshold: Annotated[float, _deciding] = 0.001,
    seed: Annotated[int, _deciding] = 0,
) -> None:
    """Find which columns of a table an outcome rises or falls with, alone and in pairs.

    Args:
        table: A CSV, workbook, Parquet, SAS, SPSS or Stata file, or a Bayesian network in a .bif file.
        target: The column of outcomes.
        out: The folder for report.html, result.json and the tables.
        positive: The value of the target to set against all others.
        group: The column that names each row's patient.
        time: The column of follow-up times. The target then says whether the event was seen.
        horizon: The time by which risks are given. By default, when a third are still followed.
        competing: A value of the target that names a competing event. Repeat for each.
        split: The column that says which rows are for training and which for testing.
        adjust: Columns to hold fixed, as in age,sex; with none named, all. Also writes constraints.json.
        expect: A table of known directions, with the columns variable and direction (+, - or 0).
        sheet: The sheet of a workbook, by its name or its place from 1, or the file in a zip.
        order: A column's values from lowest to highest, as in stage=early,mid,late. Repeat for each column.
        nominal: Columns whose values have no order, as in race,site.
        bins: The number of bins, as in 5; or for one column, bmi=q5; or its cut points, bmi=25,30.
        missing: Values that mean "missing": everywhere, as in -1,999; or in some columns, glucose,bmi=0.
        ignore: Columns to leave out.
        model: counts tests each rule; pc (the paper's setting) and score learn a network; raw tests nothing.
        no_synergy: Do not look at pairs of columns.
        q: The false discovery rate, over all rules together.
        monotonic_slack: How far the risk may move against a monotonic rule.
        synergy_slack: How far a rectangle of cells may go against a synergy.
        monotonic_threshold: The least degree of a monotonic rule.
        synergy_threshold: The least degree of a synergy.
        seed: For the folds, and for any sample of rows.
    """
    result = sidelong.rules(
        table,
        target,
        out,
        model=model,
        sheet=sheet,
        positive=positive,
        group=group,
        time=time,
        horizon=horizon,
        competing=competing or (),
        split=split,
        adjust=False if adjust is None else adjust or True,
        expect=expect,
        order=_by_column(order, bare_is_column=True),
        nominal=nominal or (),
        bins={column: _bins(column, values) for column, values in _by_column(bins).items()},
        missing=_by_column(missing),
        ignore=ignore or (),
        synergy=not no_synergy,
        q=q,
        monotonic_slack=monotonic_slack,
        synergy_slack=synergy_slack,
        monotonic_threshold=monotonic_threshold,
        synergy_threshold=synergy_threshold,
        seed=seed,
    )
    _summarise(result)
    say(f"\nReport: {out / 'report.html'}", "bold")


def _by_column(entries: list[str] | None, bare_is_column: bool = False) -> dict[str, list[str]]:
    """Entries of the form COLUMN=A,B. One with no = is values for every column, or else a column."""
    found: dict[str, list[str]] = {}
    for entry in entries or ():
        column, equals, values = entry.partition("=")
        if not equals and not bare_is_column:
            column, values = "*", entry
        found.setdefault(column, []).extend(next(csv.reader(values.splitlines(), skipinitialspace=True), []))
    return found


def _bins(column: str, values: list[str]) -> Any:
    if count := re.fullmatch(r"q?(\d{1,9})" if column == "*" else r"q(\d{1,9})", ",".join(values)):
        return int(count[1])
    if column == "*":
        raise InputError(f"--bins takes one number of bins, or cut points as in bmi=25,30; not {values}.")
    return values


def _summarise(result: "RulesResult") -> None:
    _section("Warnings", list(result.warnings), "yellow")
    _section("Possible leaks", [f"{leak.reason} {leak.question}" for leak in result.leaks], "yellow")
    if followed := result.follow_up:
        say(
            f"\nRisks are {followed.estimator} estimates by {followed.column} = {followed.horizon:g}"
            f"{', which --horizon changes' * followed.by_default}. The event is {result.target.name} = "
            f"{result.target.levels[1]}, seen in {count(followed.events, 'row')}."
        )
    found = sorted(
        [*result.rules, *result.undirected], key=lambda rule: (not rule.on_both_scales, -rule.size)
    )
    firm = [rule for rule in found if rule.firm is not False]
    if not found:
        say(f"\nNo rule was found for {result.target.name}.", "bold")
    _section("Monotonic rules", [_line(rule) for rule in firm if rule.kind == "monotonic"])
    _section("Synergies", [_line(rule) for rule in firm if rule.kind == "synergy"])
    _section("Findings with no direction", [_line(rule) for rule in firm if not rule.direction])
    _section(
        "Seldom found again in parts of the table", [_line(rule) for rule in found if rule.firm is False]
    )
    if found and result.rows and result.q is None:
        say("\nNo test decided these rules, so some may be chance. Check each one's q-value.", "yellow")
    if agreement := result.agreement:
        by_verdict: dict[str, list[str]] = {}
        for item in agreement.expectations:
            by_verdict.setdefault(item.verdict.replace("_", " "), []).append(" & ".join(item.variables))
        lines = [f"{verdict}: {', '.join(names)}" for verdict, names in by_verdict.items()]
        if agreement.fold_mean is not None:
            lines.append(f"precision over five folds: {agreement.fold_mean:.2f}")
        _section("Against the known directions", lines)
    unused = [f"{column.name} ({column.decision})" for column in result.columns if column.kind == "unused"]
    notes = [*result.cautions[len(result.warnings) :], *[f"Not used: {some(unused, _SHOWN)}."] * bool(unused)]
    _section("Check how the table was read", notes, "yellow")


def _line(rule: "Rule") -> str:
    evidence = "" if rule.q_value is None else f" q = {max(rule.q_value, 1e-300):.1g}."
    if rule.kind == "synergy" and not rule.on_both_scales:
        evidence += " Not on the odds scale."
    if rule.adjusted and rule.adjusted.verdict != "holds":
        evidence += f" After adjustment: {rule.adjusted.verdict}."
    return f"{rule.sentence}{evidence} {rule.caveat}".strip()


def _section(title: str, lines: list[str], style: str | None = None) -> None:
    if lines:
        say(f"\n{title}", "bold")
    for line in lines[:_SHOWN]:
        say(f"  {line}", style)
    if len(lines) > _SHOWN:
        say(f"  ... and {len(lines) - _SHOWN} more.")
