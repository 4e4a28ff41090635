"""Rows that come more than once, and patients on both sides of a split."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc
from scipy import stats

from sidelong.errors import InputError
from sidelong.io.tables.missing import without_missing
from sidelong.results.rules_records import Leak
from sidelong.tabular.reading.cohort import Cohort, patient_codes
from sidelong.tabular.reading.variables import Variable
from sidelong.wording import count, listing, some

REPEATED = "(repeated rows)"
_LEVEL = 0.001
_SLACK = 1.3  # columns go together in more ways than the estimate of chance allows for
_MOST_SPLITS = 50
_VARIED = 8  # columns
_MOST_MATCHES = 0.7  # the chance that two rows agree in one of them
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def find(cohort: Cohort, columns: Sequence[Variable]) -> Iterator[Leak]:
    values = [_numbers(column) for column in (cohort.target, *columns) if column.kind != "unused"]
    values += [cohort.follow_up.times] if cohort.follow_up else []
    keys = sum((_hashed(column, salt) for salt, column in enumerate(values)), np.uint64(0))
    assert isinstance(keys, np.ndarray)
    rows = np.arange(len(keys))
    if cohort.patients is not None:  # a patient's own rows count once already
        rows = np.sort(np.unique(keys + _hashed(cohort.patients, -1), return_index=True)[1])
    repeated = _repeated(values, keys, rows)
    if repeated:
        yield repeated
    if cohort.split:
        yield from _across(cohort, cohort.split, columns, keys if repeated else None)


def _numbers(column: Variable) -> np.ndarray:
    return column.codes if column.values is None else column.values


def _hashed(values: np.ndarray, salt: int) -> np.ndarray:
    mixed = np.nan_to_num(values.astype(float) + 0.0, copy=False, nan=-1e300).view(np.uint64)
    mixed += np.uint64(salt + 2)
    for _ in range(2):
        mixed ^= mixed >> np.uint64(31)
        mixed *= _MIXER
    return mixed ^ (mixed >> np.uint64(29))


def _twins(keys: np.ndarray) -> np.ndarray:
    """For each row, the number of others with its key."""
    _, which, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    return sizes[which] - 1


def _repeated(values: list[np.ndarray], keys: np.ndarray, rows: np.ndarray) -> Leak | None:
    """Where rows agree by chance, many more agree in every column but one. Copies have no such neighbours."""
    keys = keys[rows]
    if (twins := _twins(keys)).sum() < 4:
        return None
    rarity, matches = np.zeros(len(rows)), []
    for column in values:
        _, which, sizes = np.unique(column[rows], return_inverse=True, return_counts=True)
        rarity -= np.log(sizes / len(rows))[which]
        matches.append(float(sizes @ (sizes - 1)) / len(rows) / (len(rows) - 1))
    # A column that others decide has too few neighbours, so the most generous column sets the chance.
    by_chance = [
        (_twins(keys - _hashed(values[at][rows], at)) - twins) * matches[at] / (1 - matches[at])
        for at in np.argsort(matches)[:_VARIED].tolist()
        if matches[at] < _MOST_MATCHES
    ]
    by_chance.append(len(rows) * np.exp(-rarity))  # were the columns independent
    p_value = 1.0
    for share in (1, 0.5, 0.25):  # a copy of an unusual row stands out where common rows abound
        among = rarity >= np.quantile(rarity, 1 - share)
        expected = _SLACK * max(each[among].sum() for each in by_chance) / 2 + 0.2
        p_value = min(p_value, 3 * float(stats.poisson.sf(twins[among].sum() // 2 - 1, expected)))
    if p_value > _LEVEL:
        return None
    _, firsts, which = np.unique(keys, return_index=True, return_inverse=True)
    copies = np.flatnonzero(firsts[which] != np.arange(len(keys)))
    rarest = copies[np.argsort(-rarity[copies], kind="stable")[:3]]
    examples = ", ".join(f"{rows[firsts[which[at]]] + 1:,} and {rows[at] + 1:,}" for at in rarest)
    return Leak(
        REPEATED,
        "repeated_rows",
        f"{count(len(copies), 'row')} of {len(rows):,} repeat an earlier row in every column used, which is "
        f"more than chance explains. Among the rows with a known outcome, see those numbered {examples}.",
        "Were records entered twice, joined twice or oversampled? A copy in the test set flatters any model. "
        "Remove the copies, or give --group if they are visits of one patient.",
        p_value,
    )


def _across(
    cohort: Cohort, split: str, columns: Sequence[Variable], keys: np.ndarray | None
) -> Iterator[Leak]:
    sides = pc.utf8_lower(without_missing(cohort.table.text(split))[0]).dictionary_encode()
    if not 2 <= len(sides.dictionary) <= _MOST_SPLITS:
        raise InputError(
            f"--split needs a column of 2 to {_MOST_SPLITS} values, such as train and test, but {split!r} "
            f"holds {listing(sides.dictionary[:_MOST_SPLITS].to_pylist(), 4) or 'none'}."
        )
    side = sides.indices.fill_null(-1).to_numpy()

    def straddling(units: np.ndarray) -> np.ndarray:
        """A row of each unit that is on more than one side."""
        known = np.flatnonzero(side >= 0)
        known = known[np.unique(units[known] * _MOST_SPLITS + side[known], return_index=True)[1]]
        _, firsts, sizes = np.unique(units[known], return_index=True, return_counts=True)
        return known[firsts[sizes > 1]]

    advice = "A model can recognise them, so its test score is too high. Split again by patient."
    named = [cohort.group] if cohort.group else [c.name for c in columns if c.decision == "an identifier"]
    for name in named:
        text = cohort.table.text(name)
        if len(both := straddling(patient_codes(text))):
            who = count(len(both), "patient") if cohort.group else f"{count(len(both), 'value')} of {name}"
            reason = f"More than one side of {split} holds {who}: {some(text.take(both).to_pylist())}."
            asked = "Was the table split by row?" if cohort.group else f"Does {name} name the patients?"
            yield Leak(split, "split", reason, f"{asked} {advice}")
    if keys is not None and len(both := straddling(np.unique(keys, return_inverse=True)[1])):
        reason = f"More than one side of {split} holds {len(both):,} of the repeated rows."
        yield Leak(split, "split", reason, f"Are they the same patients? {advice}")
