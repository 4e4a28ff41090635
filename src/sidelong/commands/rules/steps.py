"""From a cohort to its leaks, its rules and its tables."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from sidelong.errors import InputError
from sidelong.results.rules import RulesResult
from sidelong.tabular.deciding.counts import Counts
from sidelong.tabular.deciding.followed import FollowedCounts
from sidelong.tabular.leaks.search import find_leaks
from sidelong.tabular.models import engine
from sidelong.tabular.paper.ratios import ratios
from sidelong.tabular.paper.table_one import table_one
from sidelong.tabular.reading.choices import Choices, listed, named
from sidelong.tabular.reading.cohort import Cohort
from sidelong.tabular.reading.variables import Variable
from sidelong.tabular.stating.adjust import MAX_ROWS, Adjuster
from sidelong.tabular.stating.assemble import assemble
from sidelong.tabular.stating.expectations import Known


def from_cohort(
    cohort: Cohort, model: Any, search: engine.Search, choices: Choices, adjust: Any, known: Known | None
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
        found = engine.from_rows(cohort, counts, model, search)
    else:
        found = engine.from_classifier(cohort, model, choices, search)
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
