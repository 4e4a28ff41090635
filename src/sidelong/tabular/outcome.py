"""Reading the outcome: which value is the event, where it is not known, and how follow-up ended."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import stats

from sidelong.errors import InputError
from sidelong.io.tables import events
from sidelong.io.tables.cells import as_text
from sidelong.io.tables.events import event_among
from sidelong.io.tables.missing import may_be_missing, without_missing
from sidelong.io.tables.numbers import number, respelled
from sidelong.stats.tables.survival import CENSORED, COMPETING, EVENT
from sidelong.tabular.categories import stated_order, value_key
from sidelong.tabular.choices import Choice
from sidelong.tabular.columns import name_words, type_column
from sidelong.tabular.variables import Variable
from sidelong.wording import listing, quoted

_MOST_VALUES = 40
_SENTINEL = re.compile(r"-\d+|9*[789]|7+|8+")
_MOST_ENDS = 40
_LEFT = re.compile(r"\b(lost|lt?fu|ltf|withdr\w+|moved|emigrat\w+|dropped out|drop.?out)\b", re.IGNORECASE)
# Flags whose "yes" means that the event was not seen. A bare "cens" or "censor" is used both ways.
_SPARED = re.compile(r"cnsr|censored|censorship|alive|surviv(ed|or)|event free")
_EITHER_WAY = re.compile(r"\bcens(or(ing)?)?\b")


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


def read_ends(
    name: str,
    cells: pa.ChunkedArray,
    choice: Choice,
    competing: Sequence[str],
    times: np.ndarray,
    mark: str | None,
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
    for value in competing if len(values) > 1 else ():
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
    said = []
    if choice.positive is None and _is_turned(target, times):
        said = [f"marks censoring, so {target.levels[0]} was taken for the event. --positive changes that."]
        target = replace(
            type_target(name, rest, replace(choice, positive=target.levels[0]), mark), warnings=()
        )
    if target.kind == "unused":
        target = _all_alike(name, without_missing(as_text(rest))[0], choice)
    if target.size != 2 or target.joined:
        raise InputError(
            f"With --time, {name!r} must say whether the event was seen, but it holds "
            f"{listing(sorted(values))}. Name the event with --positive, and any event that rules it out "
            "with --competing."
        )
    ends = np.where(ends < 0, target.codes, ends)
    warnings = [*said, *(warning.replace("as no event", "as censored") for warning in target.warnings)]
    codes = np.where(ends < 0, -1, ends == EVENT).astype(np.int8)
    return replace(target, codes=codes, missing=int((ends < 0).sum()), warnings=tuple(warnings)), ends


def _is_turned(target: Variable, times: np.ndarray) -> bool:
    """Whether the column flags the censored, so that its 0 or "no" is the event."""
    words = name_words(target.name)
    if not target.levels or target.levels[0].casefold() not in ("0", "no", "n", "false", "f"):
        return False
    if _SPARED.search(words) or not _EITHER_WAY.search(words):
        return bool(_SPARED.search(words))
    # An event cuts follow-up short, so the rows with the shorter times are those that had it.
    unflagged, flagged = (times[rows & ~np.isnan(times)] for rows in (target.codes == 0, target.codes > 0))
    if not (
        len(unflagged) and len(flagged) and (test := stats.mannwhitneyu(unflagged, flagged)).pvalue < 1e-3
    ):
        raise InputError(
            f"In a column called {target.name!r}, {target.levels[1]} may mean that the event was seen or "
            f"that it was not, and the times do not show which. Name the event with --positive "
            f"{target.levels[0]} or --positive {target.levels[1]}."
        )
    return bool(test.statistic < len(unflagged) * len(flagged) / 2)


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
