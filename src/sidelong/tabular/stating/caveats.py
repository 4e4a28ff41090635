"""How far a rule can be trusted as it is listed."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sidelong.io.tables.numbers import shown
from sidelong.results.rules_records import Rule
from sidelong.stats.tables.reach import between_quarters, shown_span
from sidelong.tabular.deciding.candidates import Candidate, examine
from sidelong.tabular.deciding.counts import Counts
from sidelong.tabular.reading.variables import Variable
from sidelong.tabular.stating.evidence import by_event, event_levels

_FIRM = 0.6
_TURN_LEVEL = 0.05


def qualified(rule: Rule, candidate: Candidate, columns: Sequence[Variable], counts: Counts | None) -> Rule:
    """`columns` are the rule's own, in the levels that the report lists, though a turn may use finer ones."""
    rule = replace(rule, firm=None if rule.stability is None else rule.stability >= _FIRM)
    if rule.kind == "synergy":
        return replace(rule, comparable_effect=rule.effect)
    column, event = columns[0], event_levels(candidate)
    cells = by_event(counts.tally(columns).table() if counts else candidate.table, event)
    rule = replace(rule, comparable_effect=between_quarters(cells, by_risk=not rule.direction))
    if counts and rule.kind == "monotonic":
        return _with_reach(rule, candidate, column, counts, event)
    if counts and rule.kind == "non_monotonic" and _turns_by_sentinel(column, counts):
        values = " or ".join(map(shown, column.sentinels))
        return replace(
            rule,
            caveat=f"It turns only because of the rows in which {column.name} is {values}, which may mean "
            f'"missing". If it does, use --missing "{column.name}={values.replace(" or ", ",")}".',
        )
    return replace(rule, throughout=True) if rule.kind == "monotonic" else rule


def _with_reach(
    rule: Rule, candidate: Candidate, column: Variable, counts: Counts, event: np.ndarray
) -> Rule:
    view = column.finer or column
    low, high = (column.values is not None and view.levels[end] != view.starts[end] for end in (0, -1))
    cells = by_event(counts.tally([view]).table(), event)
    first, last = shown_span(cells, candidate.sign, (low or column.at_cuts, high or column.at_cuts))
    span = (view.starts[first], view.levels[last].removeprefix(f"{view.starts[last]} to "))
    if (first, last) == (0, view.size - 1):
        return replace(rule, throughout=True, holds_over=span)
    if first >= last:
        caveat = "This is an overall trend: the data cannot show that it holds at either end."
        return replace(rule, throughout=False, caveat=caveat)
    beyond = " or ".join(["below"] * (first > 0) + ["above"] * (last < view.size - 1))
    caveat = f"The trend is shown for {column.name} from {span[0]} to {span[1]}; {beyond} that, it may turn."
    return replace(rule, throughout=False, holds_over=span, caveat=caveat)


def _turns_by_sentinel(column: Variable, counts: Counts) -> bool:
    if not column.sentinels or (numbers := column.numbers) is None:
        return False
    without = examine(counts, (column.without(np.isin(numbers, column.sentinels)),))
    return without.kind != "non_monotonic" or (without.p_value or 0) > _TURN_LEVEL
