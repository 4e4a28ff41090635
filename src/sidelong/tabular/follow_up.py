"""Reading follow-up: when each row started and stopped, how it ended, and the horizon."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats

from sidelong.errors import InputError
from sidelong.io.tables.missing import without_missing
from sidelong.io.tables.numbers import shown
from sidelong.io.tables.table import Table
from sidelong.stats.tables.survival import CENSORED, EVENT
from sidelong.tabular.choices import Choices
from sidelong.tabular.columns import amounts_in, days_in, holds_dates, name_words, named_as_identifier
from sidelong.tabular.variables import Variable
from sidelong.wording import listing

LEAST_PATIENTS = 20
_STILL_FOLLOWED = 1 / 3  # at the default horizon, where a comparison of risks has about its most power
_LEAST_AT_HORIZON = 5
_HEAD = 2_000  # rows in which to look for intervals that follow one another
_FOLLOW_UP = re.compile(
    r"follow ?up|\bfu\b|\bsurv(ival)?\b|\b(os|pfs|dfs|rfs|efs|dss|tte)\b|last (contact|seen)|person years"
    r"|\b(time|days|weeks|months|years) (to|until) (death|event|relapse|recurrence|progression|failure)"
    r"|^(fu|s|rfs|surv|os|event|obs|r|d)?time( (in )?(days|weeks|months|years))?$|^lenfol$"
)
_SPAN = re.compile(r"time|\b(t|days?|weeks?|months?|years|duration)\b")
_START = re.compile(r"start|begin|\b(entry|enter|from)\b|^t(ime)? ?[01]$")
_STOP = re.compile(r"stop|\b(t?end|exit)\b|\bto$|^t(ime)? ?[12]$")
_VISIT = re.compile(r"visit|time|date|\b(days?|weeks?|months?|years?|period|wave|exam|round|cycle)\b")


@dataclass(frozen=True)
class FollowUp:
    columns: tuple[str, ...]  # that the times came from
    times: np.ndarray
    ends: np.ndarray  # CENSORED, EVENT or COMPETING
    start: str | None = None
    starts: np.ndarray | None = None  # where rows are intervals
    horizon: float = 0.0

    @property
    def column(self) -> str:
        return self.columns[0] if len(self.columns) == 1 else "follow-up"

    @property
    def by(self) -> str:
        return f"by {self.column} = {shown(self.horizon)}"

    def take(self, rows: np.ndarray) -> "FollowUp":
        starts = None if self.starts is None else self.starts[rows]
        return replace(self, times=self.times[rows], ends=self.ends[rows], starts=starts)

    def last_rows(self, patients: np.ndarray | None) -> np.ndarray:
        """Those with which someone's follow-up ends."""
        if patients is None or not self.is_history(patients):
            return np.arange(len(self.times))
        return first_rows(patients, -self.times)

    def is_history(self, patients: np.ndarray) -> bool:
        """Whether a patient's rows follow one another, and are not side by side as two eyes are."""
        if self.starts is None:
            return False
        order = np.lexsort((self.starts, patients))
        same = patients[order[1:]] == patients[order[:-1]]
        return bool((same & (self.starts[order[1:]] < self.times[order[:-1]])).sum() <= 0.05 * same.sum())


def first_rows(patients: np.ndarray, order: np.ndarray) -> np.ndarray:
    """Each patient's row with the least `order`, in the order of the patients' numbers."""
    rising = np.argsort(order, kind="stable")
    return rising[np.unique(patients[rising], return_index=True)[1]]


def read_times(table: Table, name: str, choices: Choices, mark: str | None) -> np.ndarray:
    """Each row's time, NaN where it has none that can be used."""
    if holds_dates(without_missing(table.text(name))[0]):
        raise InputError(
            f"{name!r} in {table.name} holds dates. Follow-up needs lengths of time, so subtract each "
            "patient's date of entry."
        )
    times = amounts_in(table.data[name], choices.of(name), mark)
    return np.where(times < 0, np.nan, times)


def completed(follow_up: FollowUp, table: Table, choices: Choices, mark: str | None) -> FollowUp:
    """Rows may lack a time by chance. If that goes with the outcome, another column must hold their times."""
    known, lacking, event = follow_up.ends >= 0, np.isnan(follow_up.times), follow_up.ends == EVENT
    if lacking[known].all():
        raise InputError(f"{follow_up.column!r} in {table.name} must be a number from 0 up in each row.")
    cells = np.bincount((2 * event + lacking)[known], minlength=4).reshape(2, 2)
    lost = cells[:, 1] / np.maximum(cells.sum(axis=1), 1)
    if np.ptp(lost) < 0.1 or stats.fisher_exact(cells).pvalue > 0.001:
        return follow_up
    needy, partners = known & (event == bool(lost.argmax())), {}
    for name in table.data.column_names:
        if name not in follow_up.columns and _is_time(name) and not choices.of(name).ignore:
            other = amounts_in(table.data[name], choices.of(name), mark)
            fills = np.mean(other[needy & lacking] >= 0) > 0.8
            # One of the two is kept for a single outcome, as days to death is.
            one_sided = lost.max() > 0.95 or np.mean(other[known & ~needy] >= 0) < 0.05
            if fills and one_sided and np.isnan(other).any() and _alike(other, follow_up.times):
                partners[name] = other
    if len(partners) != 1:
        raise InputError(
            f"In {table.name}, {follow_up.column!r} is missing, negative or a code in {cells[1, 1]:,} of the "
            f"{cells[1].sum():,} rows with the event, and in {cells[0, 1]:,} of the {cells[0].sum():,} "
            "others. Leaving them out would bias every risk. If another column holds their follow-up, name "
            f"both, as in --time {follow_up.columns[0]},OTHER. Otherwise fill their times in."
        )
    name, other = partners.popitem()
    times = np.fmax(follow_up.times, np.where(other < 0, np.nan, other))
    return replace(follow_up, columns=(*follow_up.columns, name), times=times)


def _is_time(name: str) -> bool:
    return bool(_FOLLOW_UP.search(name_words(name)) or _SPAN.search(name_words(name)))


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two columns of times can be in one unit."""
    return bool(np.nanmax(first) < 5 * np.nanmax(second) < 25 * np.nanmax(first))


def patient_codes(names: pa.StringArray) -> np.ndarray:
    """A number from 0 for each row's patient. A row that names none is a patient of its own."""
    coded = pc.utf8_lower(without_missing(names)[0]).dictionary_encode()
    codes = coded.indices.fill_null(-1).to_numpy().astype(np.int64)
    codes[codes < 0] = len(coded.dictionary) + np.arange(coded.null_count)
    return codes


def repeated_identifiers(table: Table, names: Sequence[str]) -> Iterator[tuple[str, np.ndarray]]:
    """The columns that may name patients who have several rows, with each row's number."""
    for name in names:
        if named_as_identifier(name) or name.casefold().endswith("id"):
            codes = patient_codes(table.text(name))
            if LEAST_PATIENTS <= codes.max() + 1 <= 0.9 * len(codes):
                yield name, codes


def is_shared(patients: np.ndarray, *outcomes: np.ndarray) -> bool:
    """Whether patients have several rows, all of which repeat one outcome, as a table of visits does."""
    firsts, own = np.unique(patients, return_index=True, return_inverse=True)[1:]
    later = np.flatnonzero(firsts[own] != np.arange(len(patients)))
    same = np.logical_and.reduce([each[later] == each[firsts[own[later]]] for each in outcomes])
    return bool(len(later) and same.mean() > 0.995 and any(np.ptp(each[later]) > 0 for each in outcomes))


def find_start(
    table: Table, names: Sequence[str], follow_up: FollowUp, owners: Sequence[np.ndarray], mark: str | None
) -> str | None:
    """The column at which rows start: it says so beside a "stop", or takes up where another row left off."""
    times, head = follow_up.times[:_HEAD], table.data.slice(0, _HEAD)
    for name in names:
        is_named = _START.search(name_words(name)) and _STOP.search(name_words(follow_up.column))
        starts = amounts_in(head[name], None, mark)
        if np.mean((starts >= 0) & (starts < times)) < 0.9:
            continue
        later = np.flatnonzero(starts > 0)
        chains = [starts[later] == times[later - 1]]
        chains += [np.isin(own[later] + 1j * starts[later], own[:_HEAD] + 1j * times) for own in owners]
        if is_named or (len(later) > 2 and max(map(np.mean, chains)) > 0.9):
            return name
    return None


def visit_order(table: Table, names: Sequence[str], patients: np.ndarray, mark: str | None) -> np.ndarray:
    """A column that puts each patient's rows in order of time, or else their order in the file."""
    for name in filter(lambda name: _VISIT.search(name_words(name)), names):
        text = without_missing(table.text(name))[0]
        order = days_in(text) if holds_dates(text) else amounts_in(table.data[name], None, mark)
        if np.isnan(order).mean() < 0.05 and len(np.unique(patients + 1j * order)) > 0.95 * len(order):
            return order
    return np.arange(len(patients))


def until_next_visit(follow_up: FollowUp, patients: np.ndarray) -> FollowUp:
    """Rows that each repeat the patient's whole follow-up, as intervals that end at the next one's start."""
    assert follow_up.starts is not None
    order = np.lexsort((follow_up.starts, patients))
    own, following = order[:-1], order[1:]
    goes_on = (patients[own] == patients[following]) & (follow_up.starts[following] < follow_up.times[own])
    times, ends = follow_up.times.copy(), follow_up.ends.copy()
    times[own[goes_on]], ends[own[goes_on]] = follow_up.starts[following[goes_on]], CENSORED
    return replace(follow_up, times=times, ends=ends)


def at_landmark(follow_up: FollowUp, patients: np.ndarray | None, time: float) -> tuple[np.ndarray, FollowUp]:
    """The rows that are in force at `time`, each followed to its patient's next event or last contact."""
    later = follow_up.times > time
    if follow_up.starts is None:
        return np.flatnonzero(later), follow_up.take(later)
    rows = np.flatnonzero(later & (follow_up.starts <= time))
    if patients is None:
        raise InputError("--landmark with --start needs --group, to tell which rows are one patient's.")
    if not follow_up.is_history(patients):
        return rows, replace(follow_up.take(rows), starts=None)
    ended = later & (follow_up.ends != CENSORED)
    fates = first_rows(
        patients, np.where(ended, follow_up.times - 3 * follow_up.times.max(), -follow_up.times)
    )
    fates = fates[np.unique(patients, return_inverse=True)[1][rows]]
    return rows, replace(follow_up.take(fates), starts=None)


def with_horizon(
    follow_up: FollowUp, asked: float | None, patients: np.ndarray | None, source: str
) -> FollowUp:
    times, name = follow_up.times[follow_up.last_rows(patients)], follow_up.column
    if not (follow_up.ends == EVENT).any():
        raise InputError(f"No row of {source} with a usable {name!r} has the event.")
    latest = np.sort(times)[-min(_LEAST_AT_HORIZON, len(times))]
    if not latest > 0:
        raise InputError(f"{name!r} in {source} is 0 throughout. Give --time the length of follow-up.")
    first = follow_up.times[follow_up.ends == EVENT].min()
    usual = _round_down(float(np.quantile(times[times > 0], 1 - _STILL_FOLLOWED, method="lower")))
    horizon = float(asked or usual)
    if horizon > latest:
        raise InputError(
            f"--horizon {shown(horizon)} is beyond the follow-up in {source}: the longest {name!r} "
            f"is {shown(times.max())}, and fewer than {_LEAST_AT_HORIZON} rows go past {shown(latest)}. "
            f"Give it in that column's unit, or leave it out to use {shown(usual)}."
        )
    if horizon < first:
        raise InputError(
            f"{source} has no event by {name} = {shown(horizon)}; the first is at {shown(first)}. "
            "Give a later --horizon, in that column's unit."
        )
    return replace(follow_up, horizon=horizon)


def _round_down(time: float) -> float:
    """To two digits."""
    unit = 10.0 ** (math.floor(math.log10(time)) - 1)
    return min(time, float(f"{math.floor(time / unit + 1e-9) * unit:.2g}"))


def left_out(follow_up: FollowUp, table: Table) -> Iterator[str]:
    """A warning that counts the rows which have an outcome and no time."""
    lacking = np.isnan(follow_up.times) & (follow_up.ends >= 0)
    if lacking.any():
        cells = table.text(follow_up.columns[0]).filter(pa.array(lacking)).drop_null().unique()[:3]
        examples = f", such as {listing(cells.to_pylist())}," if len(cells) else ""
        yield (
            f"Rows in which {follow_up.column} is missing or no length of time{examples} were left out: "
            f"{lacking.sum():,}, of which {(follow_up.ends[lacking] == EVENT).sum():,} had the event."
        )


def untimed(target: Variable, columns: Sequence[Variable]) -> Iterator[str]:
    """The columns that look like follow-up time, in a run without --time."""
    for column in columns:
        if target.size > 3 or not _is_time(column.name) or column.values is None:
            continue
        known = column.codes >= 0
        # An event cuts follow-up short, so the first quarter of the times holds more events than the last.
        events = np.bincount(column.codes[known], target.codes[known] > 0)
        first, *_, last = events / np.bincount(column.codes[known])
        is_named = _FOLLOW_UP.search(name_words(column.name))
        if np.nanmin(column.values) >= 0 and (is_named or first > 1.5 * last + 0.05):
            yield column.name
