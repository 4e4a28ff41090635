"""Putting a model's decided candidates together as a result."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from sidelong.io.tables.numbers import shown
from sidelong.progress import track
from sidelong.results.rules import RulesResult
from sidelong.results.rules_records import Leak, Rejected, Rule
from sidelong.tabular.deciding.candidates import Candidate
from sidelong.tabular.deciding.followed import FollowedCounts
from sidelong.tabular.models.engine import Extraction, standing
from sidelong.tabular.reading.variables import Variable
from sidelong.tabular.stating.adjust import Adjuster
from sidelong.tabular.stating.caveats import qualified
from sidelong.tabular.stating.evidence import describe
from sidelong.tabular.stating.expectations import Known, compare
from sidelong.tabular.stating.over_time import OverTime

_KINDS = ("monotonic", "non_monotonic", "association", "synergy")
_ADJUSTED = {
    "vanishes": "This rule vanishes after adjustment: other columns may account for it.",
    "uncertain": "This rule is uncertain after adjustment: the data cannot tell it from the other columns.",
    "reverses": "This rule reverses after adjustment: with other columns held fixed, it goes the other way.",
}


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
