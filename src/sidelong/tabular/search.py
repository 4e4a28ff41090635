"""The search for rules: in counts, in regression models, in a Bayesian network or in a user's own model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sidelong.errors import InputError
from sidelong.progress import announce, track
from sidelong.results.rules_records import Rule
from sidelong.stats.tables import quake
from sidelong.stats.tables.contingency import association_test, trend_test
from sidelong.tabular import evidence
from sidelong.tabular.adjusted import Fitted
from sidelong.tabular.candidates import MULTIPLIED, Candidate, control, examine, judge, subsets, with_turn
from sidelong.tabular.choices import Choices
from sidelong.tabular.cohort import Cohort, check_columns
from sidelong.tabular.counts import FOLDS, Counts, counts_of
from sidelong.tabular.expectations import Known
from sidelong.tabular.models import Models
from sidelong.tabular.options import RulesOptions
from sidelong.tabular.predictor import Predictor
from sidelong.tabular.variables import Variable

MAX_PAIRED_COLUMNS = 200
_FOR_FITTED_PAIRS = 0.2  # of the false discovery rate


@dataclass(frozen=True)
class Search:
    """Every candidate of one model, decided."""

    model: str
    target: Variable
    columns: Sequence[Variable]
    candidates: list[Candidate]
    describe: Callable[[Candidate], Rule]
    refit: Callable[[int], list[Candidate]] | None = None  # the same again without one fold
    arcs: tuple[tuple[str, str], ...] | None = None
    regression: bool = False

    @property
    def standing(self) -> list[Candidate]:
        return [candidate for candidate in self.candidates if not candidate.objection]

    def folds(self) -> list[list[Candidate]]:
        """The rules that stand with each fold left out; none for a model that is not fitted again."""
        if self.refit is None:
            return []
        refitted = map(self.refit, track(range(FOLDS), "Checking stability", FOLDS))
        return [[candidate for candidate in fold if not candidate.objection] for fold in refitted]


def in_table(models: Models, options: RulesOptions) -> Search:
    """Counts serve for a risk that is not adjusted, if rows are followed from 0 and not weighted."""
    cohort = models.cohort
    if options.is_tested and (models.covariates or models.scale or cohort.survey or cohort.has_intervals):
        return _in_models(models, options)
    counts = counts_of(cohort.target, cohort.follow_up, cohort.patients, options.seed)
    sets, exposure = _sets(cohort.variables, cohort.target, options), _exposure(cohort, options)

    def tested(fold: int | None) -> list[Candidate]:
        own = sets if fold is not None else track(sets, "Testing rules", len(sets))
        return control(
            [_as_stated(examine(counts, each, options, fold, options.q), options.q) for each in own],
            options.q,
            exposure,
        )

    def describer(source: Counts | None) -> Callable[[Candidate], Rule]:
        return lambda each: evidence.qualified(
            evidence.describe(each, source), each, cohort.variable(each.names[0], ""), source
        )

    if options.is_tested:
        return Search("counts", cohort.target, cohort.columns, tested(None), describer(counts), tested)

    def judged(fold: int | None) -> tuple[list[Candidate], Any]:
        network = None if options.model == "raw" else _learn(cohort, counts, options, fold)
        tables = (network.table(each) if network else counts.tally(each).table(fold) for each in sets)
        return [
            judge(each, cohort.target, table, options) for each, table in zip(sets, tables, strict=True)
        ], network

    announce("Fitting the model")
    found, network = judged(None)
    found = [
        replace(each, p_value=test.p_value, q_value=test.q_value)
        for each, test in zip(found, tested(None), strict=True)
    ]
    describe = describer(None if network else counts)
    return Search(
        options.model,
        cohort.target,
        cohort.columns,
        found,
        describe,
        lambda fold: judged(fold)[0],
        network and network.arcs,
    )


def _as_stated(candidate: Candidate, q: float) -> Candidate:
    """No rule is clearer than the contrast that it states, and a synergy must stand on the odds too."""
    is_pair = candidate.kind == "synergy"
    if (
        candidate.objection
        or (candidate.p_value or 0) > q
        or not (is_pair or candidate.target.size > 2)
        or candidate.steps
    ):
        return candidate
    events, rows = np.moveaxis(evidence.by_event(candidate.table, evidence.event_levels(candidate)), -1, 0)
    table = np.stack([rows - events, events], axis=-1)
    if not is_pair:
        p_stated = trend_test(table)[1] if candidate.sign else association_test(table, ordered_target=True)
        return replace(candidate, p_value=max(candidate.p_value or 0, p_stated))
    sign, p_odds = quake.odds_synergy_test(events, rows)
    p_odds = p_odds if sign == candidate.sign else 1.0
    sign, p_stated = quake.synergy_test(quake.quadrants(table, candidate.halves))
    p_value = max(candidate.p_value or 0, p_odds, quake.synergy_test(table)[1])
    if sign != candidate.sign or p_stated > q:
        return replace(
            candidate, p_value=p_value, objection="it does not show when each column is cut in two"
        )
    return replace(candidate, p_value=p_value, objection=MULTIPLIED * (p_odds > q))


def _in_models(models: Models, options: RulesOptions) -> Search:
    """A target with no order has a model for each value, and a column is judged by the clearest."""
    cohort, target = models.cohort, models.cohort.target
    levels = [] if target.ordered else range(target.size)
    searches = [
        Fitted(each, options) for each in [Models(cohort, models.covariates, at) for at in levels] or [models]
    ]
    sets, found = _sets(cohort.variables, target, options), []
    for variable in track(cohort.variables, "Testing rules", len(cohort.variables)):
        best = min(
            (each.examine(variable) for each in searches),
            key=lambda each: 2 if each.p_value is None else each.p_value,
        )
        found.append(replace(best, p_value=best.p_value and min(best.p_value * len(searches), 1)))
    found += searches[0].examine_pairs(sets[len(found) :])
    found = control(found, options.q, _exposure(cohort, options), _FOR_FITTED_PAIRS)

    def describe(candidate: Candidate) -> Rule:
        return next(each for each in searches if each.models.outcome == candidate.outcome).describe(candidate)

    def refit(fold: int) -> list[Candidate]:
        part = cohort.take(np.flatnonzero(Counts(target, cohort.patients, options.seed).folds != fold))
        return _in_models(
            Models(part, [part.variable(each.name, "") for each in models.covariates]), options
        ).candidates

    return Search(
        "counts",
        target,
        cohort.columns,
        found,
        describe,
        refit if options.expect is not None else None,
        regression=True,
    )


def in_predictor(cohort: Cohort, choices: Choices, options: RulesOptions, known: Known) -> Search:
    others = [each.name for each in cohort.columns if not choices.of(each.name).ignore]
    predictor = Predictor(cohort, [name for name in others if name not in cohort.roles], options)
    columns = [
        each
        if each.name in predictor.features
        else Variable(each.name, "unused", f"not in the {predictor.kind}")
        for each in cohort.columns
    ]
    sets = _sets([each for each in columns if each.kind != "unused"], cohort.target, options)
    found = [
        predictor.examine(each, known.get((each[0].name,)))
        for each in track(sets, "Reading the model's rules", len(sets))
    ]
    return Search(predictor.kind, cohort.target, columns, found, predictor.describe)


def in_bif(
    path: Path, net: Any, states: dict[str, list[str]], target: str, choices: Choices, options: RulesOptions
) -> Search:
    from sidelong.tabular.network import Network, type_states

    typed = {name: type_states(name, values, choices.of(name)) for name, values in states.items()}
    network = Network(net, {name: node for name, (_, node) in typed.items()}, target)
    outcome = typed.pop(target)[0]
    columns = [variable for variable, _ in typed.values()]
    check_columns(str(path), outcome, columns)
    sets = _sets([each for each in columns if each.kind != "unused"], outcome, options)
    found = [
        with_turn(judge(each, outcome, network.table(each), options), options)
        for each in track(sets, "Reading the network's rules", len(sets))
    ]

    def describe(candidate: Candidate) -> Rule:
        return evidence.qualified(evidence.describe(candidate, None), candidate, candidate.variables[0], None)

    return Search("bif", outcome, columns, found, describe, arcs=network.arcs)


def _exposure(cohort: Cohort, options: RulesOptions) -> str | None:
    return cohort.variable(options.exposure, "--exposure").name if options.exposure else None


def _sets(variables: list[Variable], target: Variable, options: RulesOptions) -> list[tuple[Variable, ...]]:
    ordered = sum(variable.ordered for variable in variables)
    if options.synergy and target.ordered and ordered > MAX_PAIRED_COLUMNS:
        raise InputError(
            f"Synergies are limited to {MAX_PAIRED_COLUMNS} ordered columns, and there are {ordered}. "
            "Use --no-synergy, or leave some out with --ignore."
        )
    return list(subsets(variables, target, options.synergy))


def _learn(cohort: Cohort, counts: Counts, options: RulesOptions, without: int | None) -> Any:
    from sidelong.tabular.network import learn

    rows = np.flatnonzero(counts.folds != without)
    if cohort.patients is not None:  # the learners take rows to be independent, so each patient gives one
        rows = np.random.default_rng(options.seed).permutation(rows)
        rows = rows[np.unique(cohort.patients[rows], return_index=True)[1]]
    return learn(cohort.variables, cohort.target, rows, options.model)
