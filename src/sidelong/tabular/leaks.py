"""What a model could learn from a table and should not: its empty cells, identifiers, dates and order."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from statsmodels.stats.contingency_tables import StratifiedTable

from sidelong.io.tables.missing import without_missing
from sidelong.io.tables.numbers import shown
from sidelong.progress import announce
from sidelong.results.rules_records import Leak, LeakKind
from sidelong.stats.tables.contingency import association_test, trend_test
from sidelong.tabular.candidates import Candidate
from sidelong.tabular.choices import Choices
from sidelong.tabular.cohort import Cohort
from sidelong.tabular.columns import days_in, name_words
from sidelong.tabular.counts import Counts, counts_of
from sidelong.tabular.evidence import by_event, event_levels
from sidelong.tabular.giveaways import giveaways, repeats
from sidelong.tabular.sentences import outcome_of
from sidelong.tabular.variables import Variable, coded
from sidelong.wording import some

ROW_ORDER = "(row order)"
_LEVEL = 0.005  # for the empty cells of all columns together, and the same for all orders
_LEAST_GAP, _LEAST_RATIO = 0.05, 1.5  # either makes a difference in risk worth raising
_LEAST_ROWS = 5
_EXPLANATIONS, _LEAST_ODDS = 3, 2  # columns that may explain a gap, and the odds ratio that must outlast each
_TELLING_SITE, _STRONG = 0.2, 0.5  # the strengths of a balanced accuracy of 60% and of 75%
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
    "site": "Do the sites see different patients, or record the outcome differently? A model will learn the "
    "site from any column that betrays it. Adjust for it, and test on a site that was left out.",
}


def find_leaks(whole: Cohort, choices: Choices, sites: Variable | None, seed: int) -> list[Leak]:
    """The worst first."""
    announce("Looking for leaks")
    cohort = whole.at_entry() if whole.has_intervals else whole
    cohort = replace(cohort, follow_up=cohort.follow_up and replace(cohort.follow_up, starts=None))
    counts = counts_of(cohort.target, cohort.follow_up, cohort.patients, seed)
    kept = [column for column in cohort.columns if not choices.of(column.name).ignore]
    told = list(giveaways(cohort, kept, seed))
    honest = [each for each in cohort.variables if each.name not in {leak.column for leak in told}]
    found = _merged(_significant(list(_gaps(cohort, kept)), counts), counts, honest)
    found += _significant(list(_orders(cohort, kept)), counts)
    if sites:
        own = cohort.variable(sites.name, "--by")
        parts = replace(own, levels=tuple(f"at {level}" for level in own.levels))
        found += [
            each
            for each in _significant([_Probe("site", parts, own.name)], counts)
            if each.strength >= _TELLING_SITE
        ]
    found.sort(key=lambda probe: -probe.strength)
    by_rows = list(repeats(whole, [column for column in whole.columns if not choices.of(column.name).ignore]))
    strong = [_leak(probe, cohort, counts) for probe in found if probe.strength >= _STRONG]
    return [*told, *strong, *by_rows, *(_leak(probe, cohort, counts) for probe in found[len(strong) :])]


@dataclass(frozen=True)
class _Probe:
    kind: LeakKind
    parts: Variable
    what: str
    p_value: float = 1.0
    strength: float = 0.0  # how far apart the rows with and without the outcome are spread over the parts
    alike: tuple[str, ...] = ()  # other columns that are empty in much the same rows


def _cells(parts: Variable, counts: Counts, within: Variable | None = None) -> tuple[np.ndarray, np.ndarray]:
    """(events, rows) for each part, perhaps `within` each level of another column; and what the event is."""
    event = event_levels(Candidate("association", (parts,), counts.target, counts.tally([parts]).table()))
    return by_event(counts.tally([within, parts] if within else [parts]).table(), event), event


def _significant(probes: list[_Probe], counts: Counts) -> list[_Probe]:
    found, is_ordered = [], counts.target.ordered
    for probe in probes:
        table = counts.tally([probe.parts]).table()
        p_value = association_test(table, is_ordered)
        if probe.parts.size > 2 and is_ordered and probe.parts.ordered:
            p_value = min(1.0, 2 * p_value, 2 * trend_test(table)[1])
        if p_value > _LEVEL / len(probes):
            continue
        events, rows = _cells(probe.parts, counts)[0].T
        risks = events[rows > 0] / rows[rows > 0]
        if np.ptp(risks) >= _LEAST_GAP or risks.max() >= _LEAST_RATIO * risks.min():
            apart = np.abs(events / events.sum() - (rows - events) / (rows - events).sum()).sum() / 2
            found.append(replace(probe, p_value=p_value, strength=float(apart)))
    return found


def _merged(gaps: list[_Probe], counts: Counts, columns: Sequence[Variable]) -> list[_Probe]:
    """Without the gaps that another column explains, as age does those of a question put only to adults."""
    full = [each for each in columns if np.mean(each.codes < 0) < 0.05] if gaps else []
    strongest = sorted(full, key=lambda each: -_spread(_cells(each, counts)[0]))[:_EXPLANATIONS]
    kept: list[_Probe] = []
    for probe in sorted(gaps, key=lambda probe: -probe.strength):
        others = (each.finer or each for each in strongest if each.name != probe.parts.name)
        if any(_is_explained(_cells(probe.parts, counts, each)[0], _LEVEL / len(gaps)) for each in others):
            continue
        twin = next(
            (
                at
                for at, each in enumerate(kept)
                if np.corrcoef(each.parts.codes, probe.parts.codes)[0, 1] > 0.8
            ),
            None,
        )
        if twin is None:
            kept.append(probe)
        else:
            kept[twin] = replace(kept[twin], alike=(*kept[twin].alike, probe.parts.name))
    return kept


def _spread(cells: np.ndarray) -> float:
    events, rows = cells[cells[:, 1] > 0].T
    return float(rows @ (events / rows - events.sum() / rows.sum()) ** 2)


def _is_explained(cells: np.ndarray, level: float) -> bool:
    """Whether Mantel and Haenszel's odds ratio, within the levels of the first axis, is small or unclear."""
    cells = cells[(cells[..., 1] > 0).all(axis=1) & (cells[..., 1].sum(axis=1) > 1)]
    if not len(cells):
        return True
    tables = np.stack([cells[..., 0], cells[..., 1] - cells[..., 0]]).transpose(2, 0, 1)
    with np.errstate(all="ignore"):
        pooled = StratifiedTable(tables)
        return not (
            pooled.test_null_odds().pvalue <= level
            and abs(np.log(pooled.oddsratio_pooled)) >= np.log(_LEAST_ODDS)
        )


def _leak(probe: _Probe, cohort: Cohort, counts: Counts) -> Leak:
    cells, event = _cells(probe.parts, counts)
    seen = np.flatnonzero(cells[:, 1])
    risks = np.divide(*cells[seen].T)
    low, high = risks.argmin(), risks.argmax()
    outcome = outcome_of(cohort.target, event) + (f" {cohort.follow_up.by}" if cohort.follow_up else "")
    lowest, highest = (
        f"{risks[at]:.{int(risks[high] < 0.1)}%} {probe.parts.levels[seen[at]]}" for at in (low, high)
    )
    reason = f"{probe.what} predicts the target: {outcome} is {highest}, and {lowest}."
    if probe.kind == "row_order" and (by := _sorted_by(cohort)):
        reason += f" The file is sorted by {by}."
    if probe.alike:
        reason += f" Much the same rows lack {some(probe.alike)}."
    taints = probe.strength >= _STRONG if probe.kind == "missingness" else probe.kind != "site"
    return Leak(
        probe.parts.name, probe.kind, reason, _QUESTIONS[probe.kind], probe.p_value, probe.alike, taints
    )


def _sorted_by(cohort: Cohort) -> str | None:
    for column in (cohort.target, *cohort.variables):
        steps = np.diff(column.codes[column.codes >= 0])
        if np.count_nonzero(steps) < column.size:
            return column.name
    return None


def _gaps(cohort: Cohort, columns: Sequence[Variable]) -> Iterator[_Probe]:
    for column in columns:
        word = "missing"
        if column.name in cohort.roles:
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
        if column.holds == "dates":
            orders.append(("date", name, f"The date in {name}", days_in(_text(cohort, column))))
        elif (cohort.roles.get(name) == "group" and not cohort.survey) or column.holds in (
            "identifiers",
            "text",
        ):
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
