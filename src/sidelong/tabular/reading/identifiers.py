"""Telling identifiers and codes from amounts, by a column's name and by its numbers."""

import re

import numpy as np

from sidelong.tabular.reading.variables import Variable
from sidelong.wording import folded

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
    return Variable(name, "unused", "an identifier", (), missing, (warning,) * repeats)


def name_words(name: str) -> str:
    return folded(re.sub(r"(?<=[a-z])(?=[A-Z])|[_.-]|(?<=\w)(?=#)", " ", name))
