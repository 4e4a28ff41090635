"""`sidelong rules`."""

import csv
import inspect
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

import sidelong
from sidelong.cli.terminal import say
from sidelong.commands.given import described
from sidelong.errors import InputError
from sidelong.tabular.options import RulesOptions
from sidelong.wording import count, some

if TYPE_CHECKING:
    from sidelong.results.rules import RulesResult
    from sidelong.results.rules_records import Rule

_SHOWN = 10  # of each kind of line; the report has the rest
_everyday = Parameter(group=Group("Everyday flags", sort_key=0))
_censored = Parameter(group=Group("Censored outcomes", sort_key=1))
_survey = Parameter(group=Group("Surveys", sort_key=2))
_reading = Parameter(group=Group("How columns are read", sort_key=3))
_deciding = Parameter(group=Group("How rules are decided", sort_key=4))
_signed = Parameter(allow_leading_hyphen=True)


def rules(
    table: Annotated[Path, _everyday],
    /,
    *,
    target: Annotated[str, _everyday],
    out: Annotated[Path, _everyday],
    positive: Annotated[str | None, _everyday, _signed] = None,
    exposure: Annotated[str | None, _everyday] = None,
    by: Annotated[str | None, _everyday] = None,
    group: Annotated[str | None, _everyday] = None,
    time: Annotated[str | None, _censored] = None,
    start: Annotated[str | None, _censored] = None,
    landmark: Annotated[float | None, _censored] = None,
    horizon: Annotated[float | None, _censored] = None,
    competing: Annotated[list[str] | None, _censored, _signed] = None,
    split: Annotated[str | None, _everyday] = None,
    adjust: Annotated[list[str] | None, _everyday, Parameter(consume_multiple=True)] = None,
    expect: Annotated[Path | None, _everyday] = None,
    weights: Annotated[str | None, _survey] = None,
    strata: Annotated[str | None, _survey] = None,
    codebook: Annotated[Path | None, _reading] = None,
    reference: Annotated[list[str] | None, _reading] = None,
    sheet: Annotated[str | None, _reading] = None,
    order: Annotated[list[str] | None, _reading] = None,
    nominal: Annotated[list[str] | None, _reading] = None,
    bins: Annotated[list[str] | None, _reading] = None,
    missing: Annotated[list[str] | None, _reading, _signed] = None,
    ignore: Annotated[list[str] | None, _reading] = None,
    model: Annotated[str, _deciding] = RulesOptions.model,
    no_synergy: Annotated[bool, _deciding] = False,
    q: Annotated[float, _deciding] = RulesOptions.q,
    monotonic_slack: Annotated[float, _deciding] = RulesOptions.monotonic_slack,
    synergy_slack: Annotated[float, _deciding] = RulesOptions.synergy_slack,
    monotonic_threshold: Annotated[float, _deciding] = RulesOptions.monotonic_threshold,
    synergy_threshold: Annotated[float, _deciding] = RulesOptions.synergy_threshold,
    seed: Annotated[int, _deciding] = 0,
) -> None:
    """Find which columns of a table an outcome rises or falls with, alone and in pairs.

    Args:
        table: A CSV, workbook, Parquet, SAS, SPSS or Stata file, or a Bayesian network in a .bif file.
        target: The column of outcomes.
        out: The folder for report.html, result.json and the tables.
        no_synergy: Do not look at pairs of columns.
    """
    flags = dict(locals())
    flags |= {
        "synergy": not flags.pop("no_synergy"),
        "adjust": False if adjust is None else adjust or True,
        "order": _by_column(order, bare_is_column=True),
        "bins": {column: _bins(column, values) for column, values in _by_column(bins).items()},
        "missing": _by_column(missing),
        "reference": {
            name: ",".join(level) for name, level in _by_column(reference, bare_is_column=True).items()
        },
    }
    _summarise(sidelong.rules(**flags))
    say(f"\nReport: {out / 'report.html'}", "bold")


rules.__doc__ = (inspect.getdoc(rules) or "") + "".join(
    f"\n    {name}: {text}" for name, text in described(RulesOptions).items() if name != "synergy"
)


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
            f"\nRisks are given by {followed.column} = {followed.horizon:g}"
            f"{', which --horizon changes' * followed.by_default}. The event is {result.target.name} = "
            f"{result.target.levels[1]}, seen in {count(followed.events, 'row')}."
        )
    found = result.ranked
    firm = [rule for rule in found if rule.firm is not False]
    if not found:
        say(f"\nNo rule was found for {result.target.name}.", "bold")
    _section("Monotonic rules", [_line(rule) for rule in firm if rule.kind == "monotonic"])
    _section("Synergies", [_line(rule) for rule in firm if rule.kind == "synergy" and rule.matters])
    _section("Findings with no direction", [_line(rule) for rule in firm if not rule.direction])
    _section(
        "Seldom found again in parts of the table", [_line(rule) for rule in found if rule.firm is False]
    )
    gone = [each.variables[0] for each in result.rejected if each.crude]
    _section("Gone after adjustment", [some(gone, _SHOWN)] * bool(gone))
    if result.exposure and not any(rule.variables == (result.exposure,) for rule in found):
        say(f"\nThe exposure, {result.exposure}, has no rule. The report gives its estimate.", "bold")
    if found and result.model in ("raw", "pc", "score"):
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
    evidence += " It holds across the sites." * bool(rule.replicates)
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
