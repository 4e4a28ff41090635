"""Reading the outcome: which value is the event, where it is not known, and the length of follow-up."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidelong.errors import InputError
from sidelong.io.tables import events
from sidelong.io.tables.cells import as_text
from sidelong.io.tables.events import event_among
from sidelong.io.tables.missing import may_be_missing, without_missing
from sidelong.io.tables.numbers import number, parse_numbers, respelled, shown
from sidelong.stats.tables.survival import CENSORED, COMPETING, EVENT
from sidelong.tabular.categories import stated_order, value_key
from sidelong.tabular.choices import Choice
from sidelong.tabular.columns import holds_dates, in_days, name_words, type_column
from sidelong.tabular.variables import Variable
from sidelong.wording import listing, quoted

_MOST_VALUES = 40
_SENTINEL = re.compile(r"-\d+|9*[789]|7+|8+")
_STILL_FOLLOWED = 1 / 3  # at the default horizon, where a comparison of risks has about its most power
_LEAST_AT_HORIZON = 5
_MOST_ENDS = 40
_LEFT = re.compile(r"\b(lost|lt?fu|ltf|withdr\w+|moved|emigrat\w+|dropped out|drop.?out)\b", re.IGNORECASE)
_TURNED_ROUND = re.compile(r"cens|cnsr|alive|surviv(ed|or)")
_FOLLOW_UP = re.compile(
    r"follow ?up|\bfu\b|\bsurv(ival)?\b|\b(os|pfs|dfs|rfs|efs|dss|tte)\b|last (contact|seen)|person years"
    r"|\b(time|days|weeks|months|years) (to|until) (death|event|relapse|recurrence|progression|failure)"
    r"|^(fu|s|rfs|surv|os|event|obs|r|d)?time( (in )?(days|weeks|months|years))?$|^lenfol$"
)
_SPAN = re.compile(r"time|\b(t|days?|weeks?|months?|years|duration)\b")


def type_target(name: str, cells: pa.ChunkedArray, choice: Choice, mark: str | None) -> Variable:
    warnings = []
    if unknown := _unknown_outcomes(cells, choice):
        choice = replace(choice, missing=(*choice.missing, *unknown))
        warnings.append(
            f"is {listing(unknown)} in some rows, which was taken to mean that the outcome is not known. "
            "To keep those rows, list every value in --order."
        )
    target = type_column(name, cells, choice, mark)
    if target.kind == "binary" and choice.positive is None:
        decision = "two values, of which one is the event by its words or its code"
        if (event := events.event_among(target.levels)) is None:
            decision = "two values with no order"
            event = target.levels[int(np.bincount(target.codes[target.codes >= 0]).argmin())]
            warnings.append(
                f"has two values with no known order. Rules are about the rarer, {quoted(event)}; "
                "see --positive."
            )
        target = replace(type_column(name, cells, replace(choice, positive=event), mark), decision=decision)
    if target.levels == ("-1", "0", "1") and choice.order is None:
        warnings.append(
            f'is taken to run from -1 to 1. If -1 means that it is not known, use --missing "{name}=-1".'
        )
    return replace(target, warnings=(*warnings, *target.warnings))


def _unknown_outcomes(cells: pa.ChunkedArray, choice: Choice) -> list[str]:
    """Values that are no outcome, though they could be a level of any other column: 9 beside 0 and 1."""
    distinct = without_missing(as_text(cells.unique()))[0].drop_null().unique()
    if choice.order is not None or choice.nominal or len(distinct) > _MOST_VALUES:
        return []
    declared = set(map(value_key, choice.missing))
    values = [v for v in dict.fromkeys(respelled(distinct.to_pylist())) if value_key(v) not in declared]
    doubted = [v for v in values if _is_doubted(v) and value_key(v) != value_key(choice.positive or "")]
    known = [value for value in values if value not in doubted]
    amounts = {amount for value in known if (amount := number(value)) is not None}
    if amounts == {0, 1}:  # words beside them are remarks, unless they say yes or no
        doubted += [value for value in known if number(value) is None and not stated_order(["0", "1", value])]
        known = [value for value in known if value not in doubted]
    order = stated_order(known) if len(known) > 1 else None
    levels = max(order[0]) + 1 if order else len(set(map(value_key, known)))
    # A target of more levels may really reach 9 or -1, but none of its values may pass for "no event".
    in_codes = levels == 2 or (choice.positive is not None and 2 < levels <= 5)

    def is_unknown(value: str) -> bool:
        if (amount := number(value)) is None:
            return levels > 1 and (bool(amounts or order) or not may_be_missing(value))
        apart = amount < 0 <= min(amounts, default=0) or amount >= max(amounts, default=0) + 4
        three_way = amount == -1 and choice.positive is None and bool(amounts)
        return in_codes and apart and amounts <= {0, 1, 2, 3, 4, 5} and not three_way

    return sorted(value for value in doubted if is_unknown(value) and value != choice.positive)


def _is_doubted(value: str) -> bool:
    is_code = may_be_missing(value) and value not in "YNTFIV"  # as in yes, no, true, false and stages
    return is_code or events.is_unknown(value) or bool(_SENTINEL.fullmatch(value_key(value)))


@dataclass(frozen=True)
class Timing:
    """What the user says about follow-up."""

    column: str
    horizon: float | None = None
    competing: tuple[str, ...] = ()


@dataclass(frozen=True)
class FollowUp:
    timing: Timing
    times: np.ndarray
    ends: np.ndarray  # CENSORED, EVENT or COMPETING
    horizon: float

    @property
    def by(self) -> str:
        return f"by {self.timing.column} = {shown(self.horizon)}"


def read_times(
    name: str, cells: pa.ChunkedArray, choice: Choice, mark: str | None, source: str
) -> tuple[np.ndarray, list[str]]:
    """Each row's time, NaN where it has none that can be used, and warnings that count those."""
    text = without_missing(as_text(in_days(cells)))[0]
    if holds_dates(text):
        raise InputError(
            f"{name!r} in {source} holds dates. --time needs the length of follow-up, so subtract each "
            "patient's date of entry."
        )
    numbers = parse_numbers(text, mark)
    times = numbers.values.copy()
    strays = text.filter(pa.array(np.isnan(times))).drop_null()
    codes = [code for value in choice.missing if (code := number(value)) is not None]
    times[np.isin(times, codes) | np.isinf(times)] = np.nan
    examples = f", such as {listing(strays.unique()[:3].to_pylist())}" if len(strays) else ""
    faults = {
        f"Rows with no number for {name}{examples}": int(np.isnan(times).sum()),
        f"Rows in which {name} is negative": int((times < 0).sum()),
    }
    counted = [f"{which} were left out: {rows:,}." for which, rows in faults.items() if rows]
    if sum(faults.values()) > len(times) / 2:
        raise InputError(
            f"{name!r} in {source} cannot be the follow-up time, which must be a number from 0 up for "
            f"patients with and without the event. {' '.join(counted).replace(' were left out', '')}"
        )
    times[times < 0] = np.nan
    return times, [*counted, *(f"{name} {warning}" for warning in numbers.warnings)]


def read_ends(
    name: str, cells: pa.ChunkedArray, choice: Choice, timing: Timing, mark: str | None
) -> tuple[Variable, np.ndarray]:
    """The target as "was the event seen", and how each row's follow-up ended, or -1."""
    text = as_text(cells)
    values = without_missing(text)[0].drop_null().unique()[: _MOST_ENDS + 1].to_pylist()
    if len(values) > _MOST_ENDS:
        raise InputError(
            f"With --time, the target says whether the event was seen, but {name!r} has many values. "
            "Were --target and --time swapped?"
        )

    def rows_of(value: str) -> np.ndarray:
        return type_column(name, cells, replace(choice, positive=choice.spelled(value)), mark).codes == 1

    ends = np.full(len(cells), -1, np.int8)
    spoken_for = {value_key(value) for value in (*choice.missing, choice.positive or "")}
    left = [value for value in values if _LEFT.search(value) and value_key(value) not in spoken_for]
    ends[np.asarray(pc.is_in(text, pa.array(left, pa.string())))] = CENSORED
    for value in timing.competing if len(values) > 1 else ():
        try:
            ends[rows_of(value)] = COMPETING
        except InputError as error:
            raise InputError(str(error).replace("--positive", "--competing")) from error
    if (
        choice.positive is not None
        and len(values) > 1
        and (ends[rows_of(choice.positive)] == COMPETING).any()
    ):
        raise InputError(f"{quoted(choice.positive)} cannot be both --positive and --competing.")
    rest = cells if (ends < 0).all() else pa.chunked_array([pc.if_else(pa.array(ends < 0), text, None)])
    target = type_target(name, rest, choice, mark)
    if target.kind == "unused":
        target = _all_alike(name, without_missing(as_text(rest))[0], choice)
    if target.size != 2 or "rare ones joined" in target.decision:
        raise InputError(
            f"With --time, {name!r} must say whether the event was seen, but it holds "
            f"{listing(sorted(values))}. Name the event with --positive, and any event that rules it out "
            "with --competing."
        )
    ends = np.where(ends < 0, target.codes, ends)
    warnings = [warning.replace("as no event", "as censored") for warning in target.warnings]
    if choice.positive is None and _TURNED_ROUND.search(name.casefold()):
        warnings.append(
            f"was taken to be {target.levels[1]} where the event was seen. If that means that it was not, "
            f"use --positive {target.levels[0]}."
        )
    codes = np.where(ends < 0, -1, ends == EVENT).astype(np.int8)
    return replace(target, codes=codes, missing=int((ends < 0).sum()), warnings=tuple(warnings)), ends


def followed(timing: Timing, times: np.ndarray, ends: np.ndarray, source: str) -> FollowUp:
    if not (ends == EVENT).any():
        raise InputError(f"No row of {source} with a usable {timing.column!r} has the event.")
    usual = _round_down(float(np.quantile(times, 1 - _STILL_FOLLOWED, method="lower")))
    horizon, first = timing.horizon or usual, times[ends == EVENT].min()
    latest = np.partition(times, -_LEAST_AT_HORIZON)[-_LEAST_AT_HORIZON]
    if horizon > latest:
        raise InputError(
            f"--horizon {shown(horizon)} is beyond the follow-up in {source}: the longest {timing.column!r} "
            f"is {shown(times.max())}, and fewer than {_LEAST_AT_HORIZON} rows go past {shown(latest)}. "
            f"Give it in that column's unit, or leave it out to use {shown(usual)}."
        )
    if horizon < first:
        raise InputError(
            f"{source} has no event by {timing.column} = {shown(horizon)}; the first is at {shown(first)}. "
            "Give a later --horizon, in that column's unit."
        )
    return FollowUp(timing, times, ends, horizon)


def untimed(target: Variable, columns: Sequence[Variable]) -> Iterator[str]:
    """A warning for each column that looks like follow-up time, in a run without --time."""
    for column in columns:
        words = name_words(column.name)
        is_named = _FOLLOW_UP.search(words)
        if target.size > 3 or not (is_named or _SPAN.search(words)) or column.values is None:
            continue
        known = column.codes >= 0
        # An event cuts follow-up short, so the first quarter of the times holds more events than the last.
        first, *_, last = np.bincount(column.codes[known], target.codes[known] > 0) / np.bincount(
            column.codes[known]
        )
        if np.nanmin(column.values) >= 0 and (is_named or first > 1.5 * last + 0.05):
            yield (
                f'{column.name} looks like follow-up time. If it is, use --time "{column.name}". '
                "Without that, a patient who was followed only briefly counts as having been spared."
            )


def _all_alike(name: str, text: pa.StringArray, choice: Choice) -> Variable:
    """A target with one value, which is sound if that is the event."""
    absent = pc.is_in(pc.utf8_lower(text), pa.array([value.lower() for value in choice.missing], pa.string()))
    text = pc.if_else(absent, None, text)
    value = next(iter(text.drop_null()[:1].to_pylist()), "")
    if choice.positive is not None:
        is_event = value_key(value) == value_key(choice.positive)
    else:
        is_event = number(value) == 1 or event_among([value, "?"]) == value
    if not is_event:
        advice = " If that value is the event, name it with --positive." * bool(value)
        raise InputError(
            f"No row has the event: {name!r} is {f'{quoted(value)} throughout' if value else 'empty'}, "
            f"so there is no risk to estimate.{advice}"
        )
    codes = np.where(np.asarray(text.is_valid()), 1, -1).astype(np.int8)
    levels = ("any other", value)
    return Variable(name, "binary", "one value, which is the event", levels, codes=codes, starts=levels)


def _round_down(time: float) -> float:
    """To two digits."""
    if time <= 0:
        return 0.0
    unit = 10.0 ** (math.floor(math.log10(time)) - 1)
    return min(time, float(f"{math.floor(time / unit + 1e-9) * unit:.2g}"))
