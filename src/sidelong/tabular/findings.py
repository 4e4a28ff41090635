"""From a cohort to its result: the leaks, the rules, and all that qualifies each rule."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from sidelong.errors import InputError
from sidelong.io.tables.numbers import shown
from sidelong.progress import track
from sidelong.results.rules import RulesResult
from sidelong.results.rules_records import Adjusted, Leak, Ratios, Rejected, Rule, Survey
from sidelong.stats.tables import quake
from sidelong.stats.tables.contingency import between_quarters
from sidelong.tabular import sites
from sidelong.tabular.candidates import CHANCE, Candidate
from sidelong.tabular.choices import Choices, named
from sidelong.tabular.cohort import Cohort
from sidelong.tabular.curves import OverTime
from sidelong.tabular.evidence import by_event
from sidelong.tabular.expectations import Known, compare
from sidelong.tabular.follow_up import untimed
from sidelong.tabular.leaks import find_leaks
from sidelong.tabular.models import Models, bearable_covariates, named_covariates
from sidelong.tabular.options import RulesOptions, listed
from sidelong.tabular.paper import ratios, table_one
from sidelong.tabular.search import Search, in_predictor, in_table
from sidelong.tabular.variables import Variable
from sidelong.wording import some

_KINDS = ("monotonic", "non_monotonic", "association", "synergy")
_FIRM = 0.6
_ALIKE = 0.8  # the correlation between two rules' risks for each row
_CRUDE = {"+": "rises", "-": "falls", "other": "has no one direction", "none": "shows no rule"}


def from_cohort(cohort: Cohort, choices: Choices, options: RulesOptions, known: Known | None) -> RulesResult:
    by = cohort.variable(options.by, "--by") if options.by else None
    if by and not cohort.target.ordered:
        raise InputError(
            f"--by needs an order for {cohort.target.name!r}. Give one with --order, or use --positive."
        )
    leaks, notes, crude = find_leaks(cohort, choices, by, options.seed), list(cohort.notes), Models(cohort)
    models, unadjusted = crude, None
    if options.given("adjust"):
        unadjusted = in_table(crude, replace(options, synergy=False, model="counts"))
        models = Models(cohort, _covariates(cohort, options, leaks, unadjusted, notes))
    found = (
        in_table(models, options)
        if isinstance(options.model, str)
        else in_predictor(cohort, choices, options, known or {})
    )
    result = from_search(found, Path(cohort.table.name).name, known)
    candidates = {candidate.names: candidate for candidate in found.candidates}
    rules = [*result.rules, *result.undirected]

    if unadjusted and models.covariates:
        held = found if found.regression else in_table(models, replace(options, model="counts"))
        rules = [_beside_crude(rule, unadjusted, held, found.regression) for rule in rules]
        vanished = {candidate.names for candidate in unadjusted.standing} if found.regression else set()
        rejected = (replace(each, crude=each.variables in vanished) for each in result.rejected)
        result = replace(result, rejected=tuple(rejected))
    if by:
        for at, rule in enumerate(track(rules, "Checking each site", len(rules))):
            if by.name not in rule.variables:
                rules[at] = sites.replicated(rule, candidates[rule.variables], models, by)
        notes += _cancelled(found, models, by)
    first = [name for rule in rules for name in rule.variables]
    estimates = ratios(crude, models if models.covariates else None, first) if cohort.target.ordered else None
    if cohort.follow_up and estimates:
        over_time = OverTime(cohort, options)
        rules = [replace(rule, curves=over_time.curves(candidates[rule.variables])) for rule in rules]
        result = replace(result, follow_up=replace(over_time.summary, crossings=_crossings(estimates)))
    leaking = {leak.column for leak in leaks if leak.taints}
    rules = [_with_caveats(rule, leaking, estimates) for rule in rules]
    rules = _with_likes(rules, candidates) if options.is_tested else rules
    weights, strata, units = map(cohort.column_of, ("weights", "strata", "group"))
    return replace(
        result,
        rules=tuple(rule for rule in rules if rule.direction),
        undirected=tuple(rule for rule in rules if not rule.direction),
        q=options.q if options.is_tested else None,
        rows=len(cohort.row_numbers),
        patients=None if cohort.patients is None else int(cohort.patients.max()) + 1,
        notes=(*notes, *result.notes),
        warnings=tuple(cohort.warnings),
        leaks=tuple(leaks),
        adjusted_for=tuple(variable.name for variable in models.covariates),
        table_one=table_one(cohort),
        ratios=estimates,
        exposure=options.exposure and cohort.table.column(options.exposure),
        by=by.name if by else None,
        survey=Survey(weights, strata, units, int(cohort.survey.freedom)) if cohort.survey else None,
    )


def from_search(found: Search, source: str, known: Known | None) -> RulesResult:
    accepted = found.standing
    folds = found.folds() if accepted or known else []
    refound = Counter((each.kind, each.names, each.sign) for fold in folds for each in fold)
    columns, rules = {column.name: column for column in found.columns}, []
    for candidate in track(accepted, "Weighing the evidence", len(accepted)):
        rule = found.describe(candidate)
        if folds:
            stability = refound[candidate.kind, candidate.names, candidate.sign] / len(folds)
            rule = replace(rule, stability=stability, firm=stability >= _FIRM)
        inherited = (f"{name} {warning}" for name in candidate.names for warning in columns[name].warnings)
        rules.append(replace(rule, warnings=(*_warnings(rule, candidate), *inherited)))
    rules.sort(
        key=lambda rule: (_KINDS.index(rule.kind), not rule.on_both_scales, -round(abs(rule.effect), 9))
    )
    ordered = {column.name for column in found.columns if column.kind == "ordinal" and found.target.ordered}
    rejected = [Rejected(c.kind, c.names, c.objection, c.q_value) for c in found.candidates if c.objection]
    unordered = (
        f"{found.target.name} has no known order, so no rule has a direction. "
        "Give its order with --order, or one value with --positive."
    )
    return RulesResult(
        source=source,
        model=found.model,
        q=None,
        rows=None,
        patients=None,
        target=found.target.summary(),
        rules=tuple(rule for rule in rules if rule.direction),
        undirected=tuple(rule for rule in rules if not rule.direction),
        rejected=tuple(
            sorted(rejected, key=lambda item: (len(item.variables), item.q_value is None, item.q_value))
        ),
        columns=tuple(column.summary() for column in found.columns),
        notes=() if found.target.ordered else (unordered,),
        agreement=None if known is None else compare(known, ordered, accepted, folds),
        network=found.arcs,
        regression=found.regression,
    )


def _warnings(rule: Rule, candidate: Candidate) -> Iterator[str]:
    low, high = rule.effect_interval or (rule.effect, rule.effect)
    if rule.direction and not (low > 0 if rule.direction == "+" else high < 0):
        yield "The trend is that of all the rows. The figures quoted here would not show it by themselves."
    if candidate.setback:
        yield (
            f"The trend goes the other way as {rule.variables[0]} reaches {candidate.setback}. "
            "That could be chance, or a turn that there are too few rows to show."
        )


def _covariates(
    cohort: Cohort, options: RulesOptions, leaks: Sequence[Leak], crude: Search, notes: list[str]
) -> list[Variable]:
    if options.adjust is not True and (listed(options.adjust) != ["all"] or cohort.table.find("all")):
        return named_covariates(cohort, named(options.adjust, cohort.table.column))
    leaking = {name for leak in leaks if leak.kind != "site" for name in (leak.column, *leak.alike)}
    leaking |= set() if cohort.follow_up else set(untimed(cohort.target, cohort.variables))
    p_values = {each.names[0]: 1 if each.p_value is None else each.p_value for each in crude.candidates}
    honest = sorted(
        (each for each in cohort.variables if each.name not in leaking), key=lambda each: p_values[each.name]
    )
    chosen = bearable_covariates(cohort, honest)
    for why, names in (
        ("they may leak", [each.name for each in cohort.variables if each.name in leaking]),
        (
            "they repeat others, or would leave too few complete rows or events",
            [each.name for each in honest if each.name not in {own.name for own in chosen}],
        ),
    ):
        notes += [f"These were not held fixed, since {why}: {some(names, 8)}."] * bool(names)
    return chosen


def _beside_crude(rule: Rule, unadjusted: Search, adjusted: Search, is_adjusted: bool) -> Rule:
    """A rule with what is found before adjusting or, if it comes from a network or from raw counts, after."""
    other = next(
        (
            each
            for each in (unadjusted if is_adjusted else adjusted).candidates
            if each.names == rule.variables
        ),
        None,
    )
    if not is_adjusted:
        held = adjusted.describe(other) if other and not other.objection else None
        if held is None:
            return replace(rule, adjusted=Adjusted(rule.effect, None, None, "uncertain"))
        verdict: Literal["holds", "reverses", "uncertain"] = (
            "holds"
            if held.direction == rule.direction
            else "reverses"
            if held.direction and rule.direction
            else "uncertain"
        )
        return replace(rule, adjusted=Adjusted(rule.effect, held.effect, held.effect_interval, verdict))
    direction: Literal["+", "-", "other", "none"] | None = None
    before = None
    if other:
        direction = "none" if other.objection else "+" if other.sign > 0 else "-" if other.sign else "other"
        before = _between_ends(other) if rule.direction else None
    return replace(
        rule,
        sentence=f"After adjustment, {rule.sentence[0].lower()}{rule.sentence[1:]}",
        adjusted=Adjusted(before, rule.effect, rule.effect_interval, "holds"),
        crude_direction=direction,
    )


def _between_ends(candidate: Candidate) -> float | None:
    """The outcome at a column's highest level less that at its lowest."""
    if not candidate.table.size or not candidate.table.any():
        return None
    event = np.arange(candidate.table.shape[-1]) >= (
        1 if candidate.outcome else quake.middle(candidate.table.sum(axis=0))
    )
    cells = by_event(candidate.table, event)
    cells = cells[cells[:, 1] > 0]
    size = (
        between_quarters(cells, by_risk=False)
        if candidate.steps
        else cells[-1, 0] / cells[-1, 1] - cells[0, 0] / cells[0, 1]
    )
    return float(size * (candidate.scale or (0, 1))[1])


def _cancelled(found: Search, models: Models, by: Variable) -> list[str]:
    """A note on the columns that have no rule, but whose trend differs from site to site."""
    idle = [
        each.variables[0]
        for each in found.candidates
        if each.kind == "monotonic" and each.objection == CHANCE
    ]
    names = [each.name for each in idle if sites.heterogeneity(each, models, by) < 0.01 / len(idle)]
    return [f"These have no rule overall, but their effect differs by {by.name}: {some(names, 8)}."] * bool(
        names
    )


def _crossings(estimates: Ratios) -> dict[str, float]:
    """The columns for which one ratio is clearly above 1 in one period, and clearly below it in the other."""
    return {
        term.column: estimates.midway or 0
        for term in estimates.terms
        if len(limits := [each.interval for each in term.periods or () if each.interval]) == 2
        if max(low for low, _ in limits) > 1 > min(high for _, high in limits)
    }


def _with_likes(rules: list[Rule], candidates: dict[tuple[str, ...], Candidate]) -> list[Rule]:
    """Mark the rules that repeat a larger one, as an age in months does one in years."""
    leaders: dict[str, np.ndarray] = {}
    likes: dict[tuple[str, ...], str] = {}
    for rule in sorted(
        (rule for rule in rules if rule.kind != "synergy" and not rule.leak), key=lambda rule: -rule.size
    ):
        codes = candidates[rule.variables].variables[0].codes
        risks = np.array([*(cell.risk for cell in rule.risks), None], float)[
            codes[:: len(codes) // 20_000 + 1]
        ]
        if like := next((name for name, other in leaders.items() if _are_alike(risks, other)), None):
            likes[rule.variables] = like
        elif len(leaders) < 50:
            leaders[rule.variables[0]] = risks
    return [replace(rule, like=likes.get(rule.variables)) for rule in rules]


def _are_alike(first: np.ndarray, second: np.ndarray) -> bool:
    both = ~np.isnan(first + second)
    return bool(
        both.any()
        and np.ptp(first[both])
        and np.ptp(second[both])
        and np.corrcoef(first[both], second[both])[0, 1] > _ALIKE
    )


def _with_caveats(rule: Rule, leaking: set[str], estimates: Ratios | None) -> Rule:
    caveats = [f"{name} may be a leak." for name in rule.variables if name in leaking]
    if rule.crude_direction and rule.crude_direction != (rule.direction or "other"):
        caveats.append(f"Without adjustment, it {_CRUDE[rule.crude_direction]}.")
    if rule.sites and rule.sites.contradicted_by:
        caveats.append(f"It does not hold at {some(rule.sites.contradicted_by)}.")
    if estimates and any(term.periods for term in estimates.terms if (term.column,) == rule.variables):
        caveats.append(
            f"Its effect changes with time: read its ratios before and after {shown(estimates.midway or 0)}."
        )
    caveats += filter(None, [rule.caveat])
    is_leak = bool(leaking.intersection(rule.variables))
    return replace(rule, leak=is_leak, caveat=" ".join(caveats), warnings=(*caveats, *rule.warnings))
