"""Typing a column: whether it holds amounts, codes or identifiers."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidelong.errors import InputError
from sidelong.io.tables.cells import as_text
from sidelong.io.tables.events import event_among, is_unknown
from sidelong.io.tables.missing import may_be_missing, without_missing
from sidelong.io.tables.numbers import Numbers, number, parse_numbers, shown, without_rounding
from sidelong.results.rules_records import FEW_WHOLE_NUMBERS
from sidelong.tabular.categories import categorical, stated_order
from sidelong.tabular.choices import Choice
from sidelong.tabular.variables import (
    Variable,
    coded,
    cut_labels,
    even_starts,
    number_labels,
    sentinels,
    sure_codes,
    without_small,
)
from sidelong.wording import folded, listing

_DATES = "dates; derive a number, such as an age or a year, to use them"
_DEFAULT_BINS = 4
_OLDEST = 125
_FEW_VALUES = 6  # up to this many numbers are each a level
_FEW_RANGES = 8  # up to this many values, of which some are like <5 or 5+, are read as ranges or stages
_MAX_FINER_BINS, _ROWS_PER_FINER_BIN = 12, 40
_DATE = (
    r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d"
    r"|\d\d?[- ]?(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]?\d{2,4})([ T].*)?$"
)
FEW_IDS = 12  # up to this many identifiers name sites or scanners, and not patients
_THINGS = "patient|pat|pt|subject|subj|participant|record|case|study|sample|visit|encounter|person|hospital"
_IDENTIFIER = re.compile(
    rf"\b(id|uid|uuid|guid|mrn|identifier|barcode|({_THINGS}|usubj)id|(patient|pat|subject|record|case)n[or])$"
    r"|\b(id|code|patient|subject|participant|record|case|accession|serial|sequence|registration|chart|nhs|row"
    r"|s|sl|sr) (no|nr|nbr|num|number|#)$|^unnamed|^index level|^id "
    r"|^(patient|subject|participant|record|case|index|row|row ?names?|serial|seqn|accession|eid)$"
)
# These are identifiers only where no whole number comes twice: "no" is also a gas, and "lipid" ends in "id".
_PERHAPS_IDENTIFIER = re.compile(r"id$|\b(no|nr|key|seq|obs|sn|s/n)$|^(#|number|column 1|1)$")
_CODE = re.compile(
    r"\b(race|ethnicity|site|cent(er|re)|hospital|clinic|scanner|region|country|zip|postcode|code|type)$"
)
_AMOUNT = re.compile(r"\b(in|to|at|per|from|of|days|time|distance|n|num|number)\b")  # "days in hospital"
_MEASURE = re.compile(r"\b(age|years?|months?|weeks?|days?|time|dose|score|rank|count|cost|income|size)\b")
_LEAST_STEPS = 19
_LEAST_RUNS = 150  # more than a table that is sorted by age or by a score has
_LEAST_SORTED = 100
_LEAST_DIGITS = 7


def type_column(
    name: str,
    cells: pa.Array | pa.ChunkedArray,
    choice: Choice | None = None,
    decimal_mark: str | None = None,
) -> Variable:
    """Decide what a column of any Arrow type holds. One that cannot carry a rule has the kind "unused"."""
    choice = choice or Choice()
    if choice.ignore:
        return Variable(name, "unused", "left out by --ignore")
    if pa.types.is_dictionary(cells.type) and cells.type.ordered and choice.order is None and not choice.cuts:
        choice = choice if choice.nominal else replace(choice, order=_own_order(cells))
    cells = in_days(cells)
    if pa.types.is_float32(cells.type) and (choice.cuts or choice.missing):  # 27.3, and not 27.299999
        cells = cells.cast(pa.string()).cast(pa.float64())
    by_value = bool(choice.order) or choice.nominal or choice.positive is not None
    if (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)) and not by_value:
        values = np.asarray(cells.cast(pa.float64(), safe=False))
        return _numeric(name, Numbers(values), choice) or _codes(name, *_text(cells, choice), choice)

    text, remarks = _text(cells, choice)
    if not by_value:
        if holds_dates(text):
            return Variable(name, "unused", _DATES, holds="dates")
        if named_as_identifier(name) and choice.order is None and not choice.cuts:
            distinct = len(text.drop_null().unique())
            if distinct > FEW_IDS:
                return identifier(name, text.null_count, distinct < len(text) - text.null_count)
        numbers = _if_numbers(text, parse_numbers(text, decimal_mark), choice)
        if numbers is None and choice.cuts:
            raise InputError(f"--bins gives cut points for {name!r}, which does not hold numbers.")
        if numbers:
            numbers = replace(numbers, remarks=numbers.remarks + remarks)
            return _numeric(name, numbers, choice) or _codes(name, text, remarks, choice)
    variable = categorical(name, text, remarks, choice)
    if choice.order == () and not variable.ordered:
        raise InputError(
            f"{name!r} does not hold numbers. List its values: --order '{name}=lowest,...,highest'."
        )
    return variable


def in_days(cells: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """Durations as numbers. Any other column stays as it is."""
    if not pa.types.is_duration(cells.type):
        return cells
    per_day = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}[cells.type.unit] * 86_400
    return pc.divide(cells.cast(pa.int64()).cast(pa.float64(), safe=False), float(per_day))


def holds_dates(text: pa.StringArray) -> bool:
    return bool(pc.all(pc.match_substring_regex(text.slice(0, 500), _DATE)).as_py())


def _own_order(cells: pa.Array | pa.ChunkedArray) -> tuple[str, ...] | None:
    """An ordered category's values. pandas orders any labelled column, be it "yes", "no", "unknown"."""
    categories = without_missing(as_text(pa.chunked_array(cells).combine_chunks().dictionary))[0]
    values = categories.drop_null().to_pylist()
    known = [value for value in values if not is_unknown(value)]
    return None if len(values) < 2 or event_among(known, both_say=True) else tuple(values)


def _codes(name: str, text: pa.StringArray, remarks: tuple[str, ...], choice: Choice) -> Variable:
    variable = categorical(name, text, remarks, replace(choice, nominal=True))
    if variable.kind == "unused":
        return variable
    warning = f'holds codes, to judge by its name. If they have an order, use --order "{name}".'
    return replace(variable, decision="; ".join(["codes with no order", *remarks]), warnings=(warning,))


def _text(cells: pa.Array | pa.ChunkedArray, choice: Choice) -> tuple[pa.StringArray, tuple[str, ...]]:
    """The cells as text with missing values nulled, and a remark on how those were spelled."""
    given = as_text(cells)
    text, spellings = without_missing(given)
    wanted = {folded(value) for value in choice.order or ()}
    if kept := [spelling for spelling in spellings if folded(spelling) in wanted]:
        text = pc.if_else(pc.is_in(given, pa.array(kept)), given, text)
        spellings = [spelling for spelling in spellings if spelling not in kept]
    if choice.missing:
        absent = pc.is_in(pc.utf8_lower(text), pa.array([value.lower() for value in choice.missing]))
        spellings += text.filter(absent).unique().to_pylist()
        text = pc.if_else(absent, None, text)
    return text, (f"{listing(spellings)} read as missing",) if spellings else ()


def _if_numbers(text: pa.StringArray, numbers: Numbers, choice: Choice) -> Numbers | None:
    """The numbers, unless so many cells are something else that the column is not one of numbers."""
    unread = np.isnan(numbers.values)
    strays = text.filter(pa.array(unread)).drop_null()
    if not len(strays):
        if not numbers.qualified or choice.cuts or len(distinct := text.drop_null().unique()) > _FEW_RANGES:
            return numbers
        return None if stated_order(distinct.to_pylist()) else numbers
    read = numbers.values[~unread]
    measured = len(np.unique(read)) > 12 and len(read) > len(strays)
    coded = (
        len(read) > len(strays)
        and np.ptp(read) > 0
        and all(map(may_be_missing, strays.unique()[:30].to_pylist()))
    )
    if not (measured or coded or len(read) > 50 * len(strays) or (len(read) and choice.cuts)):
        return None
    examples = listing(strays.unique()[:3].to_pylist())
    warning = f"has cells that are not numbers, and were read as missing: {len(strays)}, such as {examples}."
    return replace(numbers, warnings=(*numbers.warnings, warning))


def _numeric(name: str, numbers: Numbers, choice: Choice) -> Variable | None:
    """A column of numbers as ordered levels; None where its name says that they are codes."""
    values, distinct, counts, remarks = _usable(numbers, choice)
    missing = len(values) - int(counts.sum())
    if len(distinct) < 2:
        decision = "; ".join(["constant" if len(distinct) else "empty", *remarks])
        return Variable(name, "unused", decision, missing=missing, holds="nothing")

    warnings = list(numbers.warnings)
    if (
        choice.order is None
        and not choice.cuts
        and len(distinct) > 2
        and np.all(distinct == np.rint(distinct))
    ):
        if numbers_identify(name, values, distinct):
            return identifier(name, missing, bool(counts.max() > 1))
        if named_as_code(name):
            return None
        if len(distinct) <= 8:
            warnings.append(FEW_WHOLE_NUMBERS)
    if choice.order is None and (codes := sure_codes(distinct)):
        spelled = tuple(shown(code, 12) for code in codes)
        warning = (
            f"is {' or '.join(spelled)} in {counts[np.isin(distinct, codes)].sum():,} rows, far from "
            f'its other values. That was read as missing; to keep it, use --order "{name}".'
        )
        numbers = replace(numbers, values=np.where(np.isin(values, codes), np.nan, values))
        return _numeric(name, replace(numbers, warnings=(*numbers.warnings, warning)), choice)
    living = distinct[distinct <= _OLDEST]
    if choice.order is None and _are_masked_ages(name, living, distinct[len(living) :]):
        warning = (
            f"is {shown(distinct[len(living)])} or more in {counts[len(living) :].sum():,} rows, as where "
            f"the ages of the very old are masked. Those were read as {shown(living[-1] + 1)}."
        )
        numbers = replace(numbers, values=np.minimum(values, living[-1] + 1))
        return _numeric(name, replace(numbers, warnings=(*numbers.warnings, warning)), choice)
    suspects = sentinels(distinct, counts)
    for value, count in suspects:
        warnings.append(
            f"is {shown(value)} in {count:,} of its rows, apart from its other values. "
            f'If that means "missing", use --missing "{name}={shown(value)}".'
        )

    def binned(starts: list[int]) -> Variable:
        levels, lows = number_labels(distinct, starts)
        codes = coded(values, distinct[starts[1:]])
        return Variable(name, "ordinal", "", levels, codes=codes, starts=lows)

    if choice.cuts:
        variable, decision = _at_cuts(name, values, distinct, choice.cuts), "numbers, at the given cut points"
    elif len(distinct) <= (choice.bins or _FEW_VALUES):
        variable = binned(without_small(range(len(distinct)), counts))
        decision = "numbers, each a level" + ", with rare ones joined" * (variable.size < len(distinct))
    else:
        variable = binned(without_small(even_starts(counts, choice.bins or _DEFAULT_BINS), counts))
        decision = f"numbers, in {variable.size} bins by quantile"
        bins = min(_MAX_FINER_BINS, int(counts.sum()) // _ROWS_PER_FINER_BIN)
        if len(starts := without_small(even_starts(counts, bins), counts)) > variable.size:
            variable = replace(variable, finer=binned(starts))
    return replace(
        variable,
        decision="; ".join([decision, *remarks]),
        missing=missing,
        warnings=tuple(warnings),
        values=values if len(distinct) > variable.size else None,
        amounts=() if len(distinct) > variable.size else tuple(distinct.tolist()),
        measured=not choice.cuts and len(distinct) > (choice.bins or _FEW_VALUES),
        joined=not choice.cuts and variable.size < len(distinct) <= (choice.bins or _FEW_VALUES),
        at_cuts=bool(choice.cuts),
        sentinels=tuple(value for value, _ in suspects),
    )


def _are_masked_ages(name: str, living: np.ndarray, others: np.ndarray) -> bool:
    """Whether ages stop at about 89 and go on far beyond any life, as de-identified records have them."""
    is_age = re.search(r"\bage\b", name_words(name)) and len(living) > 10 and 80 <= living[-1] < 100
    return bool(is_age and len(others) and others[0] >= 1.5 * living[-1])


def amounts_in(cells: pa.Array | pa.ChunkedArray, choice: Choice | None, mark: str | None) -> np.ndarray:
    """A column's numbers, with NaN for words, for missing values and for codes that stand for them."""
    cells = in_days(cells)
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        numbers = Numbers(np.asarray(cells.cast(pa.float64(), safe=False)))
    else:
        numbers = parse_numbers(without_missing(as_text(cells))[0], mark)
    values, distinct, *_ = _usable(numbers, choice or Choice())
    return np.where(
        np.isin(values, [] if choice and choice.order == () else sure_codes(distinct)), np.nan, values
    )


def days_in(text: pa.StringArray) -> np.ndarray:
    """Dates as Julian days. The month is first unless some date shows that the day is."""
    import pandas as pd

    encoded = pc.replace_substring_regex(text, r"[ T]\d\d?:\d\d.*", "").dictionary_encode()
    day_first = pc.any(pc.match_substring_regex(encoded.dictionary, r"^(1[3-9]|[23]\d)\D")).as_py()
    dates = pd.to_datetime(
        encoded.dictionary.to_pylist(), format="mixed", dayfirst=bool(day_first), errors="coerce"
    )
    return np.append(dates.to_julian_date(), np.nan)[encoded.indices.fill_null(-1).to_numpy()]


def _usable(numbers: Numbers, choice: Choice) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
    """The values, NaN where missing; the distinct ones and their counts; and remarks on what was changed."""
    values, remarks = numbers.values, list(numbers.remarks)
    given, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    meant = given.copy() if numbers.qualified else without_rounding(given)  # <5 is only a last digit below 5
    if len(residues := given[(meant == 0) & (given != 0)]):
        remarks.append(f"numbers such as {shown(residues[-1], 2)} read as 0")
    codes_for_missing = [value for text in choice.missing if (value := number(text)) is not None]
    if (declared := np.isin(meant, codes_for_missing)).any():
        remarks.append(f"{', '.join(map(shown, np.unique(meant[declared])))} read as missing")
    if np.isinf(meant).any():
        remarks.append("infinite values read as missing")
    meant[declared | np.isinf(meant)] = np.nan
    if np.array_equal(meant, given):
        return values, given, counts, remarks
    values = np.append(meant, np.nan)[np.searchsorted(given, values)]  # NaN sorts last
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    return values, distinct, counts, remarks


def _at_cuts(name: str, values: np.ndarray, distinct: np.ndarray, cuts: tuple[float, ...]) -> Variable:
    # A cut with no value between it and the next would leave an empty level.
    used = list(
        {
            int(np.searchsorted(distinct, cut)): cut for cut in cuts if distinct[0] < cut <= distinct[-1]
        }.values()
    )
    if not used:
        raise InputError(
            f"No cut point given for {name!r} lies among its values, {shown(distinct[0])} to "
            f"{shown(distinct[-1])}. After a column's name, --bins takes cut points, not a number of bins."
        )
    levels, starts = cut_labels(used)
    return Variable(name, "ordinal", "", levels, codes=coded(values, used), starts=starts)


def named_as_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.search(name_words(name)))


def named_as_code(name: str) -> bool:
    words = name_words(name)
    return bool(_CODE.search(words) and not _AMOUNT.search(words)) or named_as_identifier(name)


def numbers_identify(name: str, values: np.ndarray, distinct: np.ndarray) -> bool:
    """Whether a column of whole numbers, NaN where missing, names its rows or patients."""
    if len(distinct) <= FEW_IDS:
        return False
    values, gaps = values[~np.isnan(values)], np.diff(distinct)
    repeats, words = len(values) - len(distinct), name_words(name)
    if named_as_identifier(name) or (_PERHAPS_IDENTIFIER.search(words) and not repeats):
        return True
    counts_rows = len(values) > _LEAST_STEPS and values[0] < 2 and np.all(np.diff(values) == 1)
    if counts_rows or _MEASURE.search(words):
        return bool(counts_rows)
    # Crowded measurements are equal half as often as they are neighbours. Serial numbers never are.
    steps = int((gaps == gaps.min()).sum())
    if steps >= _LEAST_STEPS and repeats <= steps / 20:
        return True
    in_order = np.all(np.diff(values) >= 0) or np.all(np.diff(values) <= 0)
    low, high = np.quantile(distinct, [0.25, 0.75])
    is_even = high - low > 0.44 * np.ptp(distinct)  # a half for serial numbers; a measurement has tails
    if in_order and is_even and not repeats and len(distinct) >= _LEAST_SORTED:
        return True
    if in_order and len(distinct) >= _LEAST_RUNS and steps >= 0.95 * len(gaps):  # several rows to a patient
        return True
    digits = {len(f"{value:.0f}") for value in distinct[[0, -1]]}
    return not repeats and len(digits) == 1 and min(digits) >= (5 if in_order else _LEAST_DIGITS)


def identifier(name: str, missing: int, repeats: bool) -> Variable:
    warning = "has repeated values. If it names patients, give it to --group."
    return Variable(name, "unused", "an identifier", (), missing, (warning,) * repeats, holds="identifiers")


def name_words(name: str) -> str:
    return folded(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]|(?<=\w)(?=#)", " ", name))
