"""What a model could learn from a table and should not: its empty cells, identifiers, dates and order."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidelong.io.tables.missing import without_missing
from sidelong.io.tables.numbers import shown
from sidelong.progress import announce
from sidelong.results.rules_records import Leak, LeakKind
from sidelong.stats.tables.contingency import association_test, trend_test
from sidelong.tabular.candidates import Candidate
from sidelong.tabular.choices import Choices
from sidelong.tabular.cohort import Cohort
from sidelong.tabular.columns import DATES, name_words
from sidelong.tabular.counts import Counts
from sidelong.tabular.evidence import by_event, event_levels
from sidelong.tabular.giveaways import giveaways, repeats
from sidelong.tabular.sentences import outcome_of
from sidelong.tabular.variables import Variable, coded

ROW_ORDER = "(row order)"
_LEVEL = 0.005  # for the empty cells of all columns together, and the same for all orders
_LEAST_GAP, _LEAST_RATIO = 0.05, 1.5  # either makes a difference in risk worth raising
_LEAST_ROWS = 5
_MOST_PARTS, _ROWS_PER_PART = 10, 30
_QUESTIONS: dict[LeakKind, str] = {
    "missingness": "Is it measured only when illness is suspected, or filled in once the outcome is known? "
    "If so, a model will learn who was tested. It is safe only if the same habit holds wherever it is used.",
    "identifier": "Were the ill and the well numbered apart, or drawn from different sources? Keep the "
    "column from any model, and check whether those sources differ in other ways.",
    "date": "Were the ill and the well gathered at different times, or did care or coding change? Keep the "
    "column from any model, and test on a later period.",
    "row_order": "Was the file sorted, or joined from several sources? Shuffle it before you split it, and "
    "never give a model the row's number.",
}


def find_leaks(cohort: Cohort, counts: Counts, choices: Choices, seed: int) -> list[Leak]:
    announce("Looking for leaks")
    kept = [column for column in cohort.columns if not choices.of(column.name).ignore]
    return [
        *giveaways(cohort, kept, seed),
        *_bookkeeping(cohort, kept, counts),
        *repeats(cohort, kept),
    ]


@dataclass(frozen=True)
class _Probe:
    kind: LeakKind
    parts: Variable
    what: str


def _bookkeeping(cohort: Cohort, columns: Sequence[Variable], counts: Counts) -> Iterator[Leak]:
    for probes in (list(_gaps(cohort, columns)), list(_orders(cohort, columns))):
        for probe in probes:
            if leak := _tested(probe, cohort, counts, _LEVEL / len(probes)):
                yield leak


def _tested(probe: _Probe, cohort: Cohort, counts: Counts, level: float) -> Leak | None:
    target, table = cohort.target, counts.tally([probe.parts]).table()
    p_value = association_test(table, target.ordered)
    if probe.parts.size > 2 and target.ordered:
        p_value = min(1.0, 2 * p_value, 2 * trend_test(table)[1])
    if p_value > level:
        return None
    event = event_levels(Candidate("association", (probe.parts,), target, table))
    seen = np.flatnonzero(table.sum(axis=1))
    risks = np.divide(*by_event(table[seen], event).T)
    low, high = risks.argmin(), risks.argmax()
    if risks[high] - risks[low] < _LEAST_GAP and risks[high] < _LEAST_RATIO * risks[low]:
        return None
    outcome = outcome_of(target, event) + (f" {cohort.follow_up.by}" if cohort.follow_up else "")
    lowest, highest = (
        f"{risks[at]:.{int(risks[high] < 0.1)}%} {probe.parts.levels[seen[at]]}" for at in (low, high)
    )
    reason = f"{probe.what} predicts the target: {outcome} is {highest}, and {lowest}."
    if probe.kind == "row_order" and (by := _sorted_by(cohort)):
        reason += f" The file is sorted by {by}."
    return Leak(probe.parts.name, probe.kind, reason, _QUESTIONS[probe.kind], p_value)


def _sorted_by(cohort: Cohort) -> str | None:
    for column in (cohort.target, *cohort.variables):
        steps = np.diff(column.codes[column.codes >= 0])
        if np.count_nonzero(steps) < column.size:
            return column.name
    return None


def _gaps(cohort: Cohort, columns: Sequence[Variable]) -> Iterator[_Probe]:
    time = cohort.follow_up and cohort.follow_up.timing.column
    for column in columns:
        word = "missing"
        if column.name in (time, cohort.split):
            continue
        if column.kind == "unused":
            absent = np.asarray(_text(cohort, column).is_null())
        else:
            absent = column.codes < 0
            if column.sentinels and (numbers := column.numbers) is not None:
                word = " or ".join(["missing"] * bool(absent.any()) + list(map(shown, column.sentinels)))
                absent = absent | np.isin(numbers, column.sentinels)
        if min(gaps := int(absent.sum()), len(absent) - gaps) >= _LEAST_ROWS:
            levels = (f"in the other {len(absent) - gaps:,} rows", f"in the {gaps:,} rows where it is {word}")
            parts = Variable(column.name, "binary", "", levels, codes=absent.astype(np.int8))
            yield _Probe("missingness", parts, f"Whether {column.name} is {word}")


def _orders(cohort: Cohort, columns: Sequence[Variable]) -> Iterator[_Probe]:
    rows = np.arange(len(cohort.target.codes), dtype=float)
    orders: list[tuple[LeakKind, str, str, np.ndarray]] = [
        ("row_order", ROW_ORDER, "The order of the rows", rows)
    ]
    for column in columns:
        name = column.name
        if column.decision == DATES:
            orders.append(("date", name, f"The date in {name}", _days(_text(cohort, column))))
        elif name == cohort.group or column.decision.startswith("an identifier"):
            orders.append(("identifier", name, f"The identifier {name}", _ranks(_text(cohort, column))))
        elif column.values is not None and re.search(r"\bdate\b", name_words(name)):
            orders.append(("date", name, f"The date in {name}", column.values))
    for kind, name, what, values in orders:
        known = values[~np.isnan(values)]
        count = min(_MOST_PARTS, max(len(known) // _ROWS_PER_PART, 2))
        if len(known) >= 2 * _LEAST_ROWS:
            cuts = np.unique(np.quantile(known, np.arange(1, count) / count, method="higher"))
            levels = tuple(f"in part {part + 1} of {len(cuts) + 1}" for part in range(len(cuts) + 1))
            yield _Probe(kind, Variable(name, "ordinal", "", levels, codes=coded(values, cuts)), what)


def _text(cohort: Cohort, column: Variable) -> pa.StringArray:
    return without_missing(cohort.table.text(column.name))[0]


def _ranks(text: pa.StringArray) -> np.ndarray:
    """In the order in which a person would sort them, with P9 before P10."""
    encoded = text.dictionary_encode()
    names = pc.utf8_lower(encoded.dictionary)
    parts = pc.extract_regex(names, r"^(?P<letters>\D*)(?P<digits>\d*)")
    keys = {"letters": parts.field(0), "length": pc.utf8_length(parts.field(1)), "name": names}
    order = pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]).to_numpy()
    return np.append(np.argsort(order), np.nan)[encoded.indices.fill_null(-1).to_numpy()]


def _days(text: pa.StringArray) -> np.ndarray:
    """Only their order is used, so little is lost where nothing says if the day or the month is first."""
    import pandas as pd

    encoded = pc.replace_substring_regex(text, r"[ T]\d\d?:\d\d.*", "").dictionary_encode()
    day_first = pc.any(pc.match_substring_regex(encoded.dictionary, r"^(1[3-9]|[23]\d)\D")).as_py()
    dates = pd.to_datetime(
        encoded.dictionary.to_pylist(), format="mixed", dayfirst=bool(day_first), errors="coerce"
    )
    return np.append(dates.to_julian_date(), np.nan)[encoded.indices.fill_null(-1).to_numpy()]
