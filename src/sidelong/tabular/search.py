"""The search for rules in each kind of model, and the result that it gives."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from sidelong.errors import InputError
from sidelong.io.tables.numbers import shown
from sidelong.progress import announce, track
from sidelong.results.rules import RulesResult
from sidelong.results.rules_records import Leak, Rejected, Rule
from sidelong.stats.tables.quake import Limits
from sidelong.tabular.adjusted import Adjuster
from sidelong.tabular.candidates import Candidate, control, examine, judge, subsets, with_turn
from sidelong.tabular.choices import Choices
from sidelong.tabular.cohort import Cohort, check_columns
from sidelong.tabular.counts import FOLDS, Counts, FollowedCounts
from sidelong.tabular.curves import OverTime
from sidelong.tabular.evidence import describe, qualified
from sidelong.tabular.expectations import Known, compare
from sidelong.tabular.predictor import Classifier
from sidelong.tabular.variables import Variable

MODELS = ("counts", "raw", "pc", "score")
MAX_PAIRED_COLUMNS = 200

JointTable = Callable[[Sequence[Variable]], np.ndarray]  # P(variables, target)
_KINDS = ("monotonic", "non_monotonic", "association", "synergy")
_ADJUSTED = {
    "vanishes": "This rule vanishes after adjustment: other columns may account for it.",
    "uncertain": "This rule is uncertain after adjustment: the data cannot tell it from the other columns.",
    "reverses": "This rule reverses after adjustment: with other columns held fixed, it goes the other way.",
}


@dataclass(frozen=True)
class Search:
    """What to look for, and how strictly."""

    limits: Limits = field(default_factory=Limits)
    q: float = 0.05
    pairs: bool = True
    seed: int = 0


@dataclass(frozen=True)
class Extraction:
    """Every candidate of one model, decided."""

    model: str
    target: Variable
    columns: list[Variable]
    candidates: list[Candidate]
    counts: Counts | None = None  # where the candidates' tables are counts of rows
    refit: Callable[[int], list[Candidate]] | None = None  # the same again without one fold
    arcs: tuple[tuple[str, str], ...] | None = None

    def folds(self) -> list[list[Candidate]]:
        """The rules that stand with each fold left out; none for a model that was not fitted here."""
        if self.refit is None:
            return []
        return [standing(self.refit(fold)) for fold in track(range(FOLDS), "Checking stability", FOLDS)]


def standing(candidates: Sequence[Candidate]) -> list[Candidate]:
    return [candidate for candidate in candidates if not candidate.objection]


def from_rows(cohort: Cohort, counts: Counts, model: str, search: Search) -> Extraction:
    """Rules by one of `MODELS`. Only "counts" decides by test; the others show the test's q-value."""
    sets = _sets(cohort.variables, cohort.target, search)
    tested = [
        examine(counts, variables, search.limits, q=search.q)
        for variables in track(sets, "Testing rules", len(sets))
    ]
    tested = control(tested, search.q)
    if model == "counts":

        def retest(fold: int) -> list[Candidate]:
            return control([examine(counts, s, search.limits, fold, search.q) for s in sets], search.q)

        return Extraction(model, cohort.target, cohort.columns, tested, counts, retest)

    def fit(fold: int | None) -> tuple[list[Candidate], Any]:
        network = None if model == "raw" else _learn(cohort, counts, model, fold, search.seed)
        tables = (network.table(s) if network else counts.tally(s).table(fold) for s in sets)
        return [
            judge(s, cohort.target, table, search.limits) for s, table in zip(sets, tables, strict=True)
        ], network

    announce("Fitting the model")
    judged, network = fit(None)
    candidates = [
        replace(candidate, p_value=test.p_value, q_value=test.q_value)
        for candidate, test in zip(judged, tested, strict=True)
    ]
    source, arcs = (None, network.arcs) if network else (counts, None)
    return Extraction(model, cohort.target, cohort.columns, candidates, source, lambda f: fit(f)[0], arcs)


def from_classifier(cohort: Cohort, model: Any, choices: Choices, search: Search) -> Extraction:
    others = [c.name for c in cohort.columns if not choices.of(c.name).ignore and c.name != cohort.group]
    classifier = Classifier(model, cohort.table, cohort.target, others, search.seed)
    columns = [
        column
        if column.name in classifier.features
        else Variable(column.name, "unused", "not in the classifier")
        for column in cohort.columns
    ]
    return _taken_as_exact("classifier", classifier.table, columns, cohort.target, search)


def from_bif(
    path: Path, net: Any, states: dict[str, list[str]], target: str, choices: Choices, search: Search
) -> Extraction:
    from sidelong.tabular.network import Network, type_states

    typed = {name: type_states(name, values, choices.of(name)) for name, values in states.items()}
    network = Network(net, {name: node for name, (_, node) in typed.items()}, target)
    outcome = typed.pop(target)[0]
    columns = [variable for variable, _ in typed.values()]
    check_columns(str(path), outcome, columns)
    return replace(_taken_as_exact("bif", network.table, columns, outcome, search), arcs=network.arcs)


def _taken_as_exact(
    model: str, table: JointTable, columns: list[Variable], target: Variable, search: Search
) -> Extraction:
    sets = _sets([column for column in columns if column.kind != "unused"], target, search)
    candidates = [
        with_turn(judge(s, target, table(s), search.limits), search.limits)
        for s in track(sets, "Reading the model's rules", len(sets))
    ]
    return Extraction(model, target, columns, candidates)


def _sets(variables: list[Variable], target: Variable, search: Search) -> list[tuple[Variable, ...]]:
    ordered = sum(variable.ordered for variable in variables)
    if search.pairs and target.ordered and ordered > MAX_PAIRED_COLUMNS:
        raise InputError(
            f"Synergies are limited to {MAX_PAIRED_COLUMNS} ordered columns, and there are {ordered}. "
            "Use --no-synergy, or leave some out with --ignore."
        )
    return list(subsets(variables, target, search.pairs))


def _learn(cohort: Cohort, counts: Counts, method: str, without: int | None, seed: int) -> Any:
    from sidelong.tabular.network import learn

    rows = np.flatnonzero(counts.folds != without)
    if cohort.patients is not None:  # the learners take rows to be independent, so each patient gives one
        rows = np.random.default_rng(seed).permutation(rows)
        rows = rows[np.unique(cohort.patients[rows], return_index=True)[1]]
    return learn(cohort.variables, cohort.target, rows, method)


def assemble(
    found: Extraction,
    source: str,
    known: Known | None,
    adjuster: Adjuster | None = None,
    leaks: Sequence[Leak] = (),
) -> RulesResult:
    accepted = standing(found.candidates)
    folds = found.folds() if accepted or known else []
    refound = Counter(_identity(candidate) for fold in folds for candidate in fold)
    columns = {column.name: column for column in found.columns}
    usable = [column for column in found.columns if column.kind != "unused"]
    over_time = OverTime(found.counts, usable) if isinstance(found.counts, FollowedCounts) else None
    crossings = over_time.summary.crossings if over_time else {}
    leaking = {leak.column for leak in leaks if leak.kind != "missingness"}
    rules = []
    for candidate in track(accepted, "Weighing the evidence", len(accepted)):
        own = [columns[name] for name in candidate.names]
        rule = replace(
            describe(candidate, found.counts),
            stability=refound[_identity(candidate)] / len(folds) if folds else None,
            adjusted=adjuster.adjust(candidate) if adjuster else None,
            leak=bool(leaking.intersection(candidate.names)),
            curves=over_time.curves(candidate, own) if over_time else (),
        )
        rule = qualified(rule, candidate, own, found.counts)
        inherited = [f"{column.name} {warning}" for column in own for warning in column.warnings]
        caveats = [
            *(f"{name} may be a leak." for name in rule.variables if name in leaking),
            *filter(None, [rule.caveat]),
            *(_crossing(name, crossings[name]) for name in rule.variables if name in crossings),
        ]
        warnings = (*_warnings(rule, candidate), *inherited, *caveats, *_narrower(candidate, own[0]))
        rules.append(replace(rule, warnings=warnings, caveat=" ".join(caveats)))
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
        leaks=tuple(leaks),
        follow_up=over_time.summary if over_time else None,
        agreement=None if known is None else compare(known, ordered, accepted, folds),
        network=found.arcs,
    )


def _narrower(candidate: Candidate, column: Variable) -> Iterator[str]:
    if (size := candidate.variables[0].size) != column.size:
        yield (
            f"The turn shows only in {size} narrower bins, whose extremes overstate the difference. The "
            f"figure between quarters uses the usual {column.size}."
        )


def _crossing(name: str, time: float) -> str:
    return f"The hazards of {name} cross at about {shown(time)}, so another horizon may give another answer."


def _identity(candidate: Candidate) -> tuple[str, tuple[str, ...], int]:
    return candidate.kind, candidate.names, candidate.sign


def _warnings(rule: Rule, candidate: Candidate) -> list[str]:
    warnings = []
    if rule.adjusted and rule.adjusted.verdict in _ADJUSTED:
        warnings.append(_ADJUSTED[rule.adjusted.verdict])
    if rule.direction and (rule.effect > 0) != (rule.direction == "+"):
        warnings.append("The direction is that of the whole table; the risks quoted here do not show it.")
    if candidate.setback:
        warnings.append(
            f"The trend goes the other way as {rule.variables[0]} reaches {candidate.setback}. "
            "That could be chance, or a turn that there are too few rows to show."
        )
    return warnings
