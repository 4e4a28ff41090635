"""Columns that all but give the target away, and rows that come twice or are on both sides of a split."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc
from scipy import special, stats

from sidelong.errors import InputError
from sidelong.io.tables.missing import without_missing
from sidelong.results.rules_records import Leak
from sidelong.stats.tables.survival import EVENT
from sidelong.tabular.cohort import Cohort
from sidelong.tabular.follow_up import patient_codes
from sidelong.tabular.variables import Variable, even_starts
from sidelong.wording import count, listing, quoted, some

_MOST_ROWS = 20_000  # of each level of the target
_LEAST_IN_CLASS = 8
# Balanced accuracy. A measurement must reach more than a code, since the best honest ones pass 0.92.
_BY_CODE, _BY_MEASURE = 0.9, 0.95
_AUC, _CORRELATION = 0.985, 0.98
_PURE, _COVERED = 0.99, 0.3
_CHANCE = 1e-6
_QUESTION = (
    "Was it recorded after the outcome was known, or worked out from it? If so, leave it out with --ignore. "
    "If it is known beforehand, it is simply a very strong predictor."
)
REPEATED = "(repeated rows)"
_LEVEL = 0.001
_SLACK = 1.3  # columns go together in more ways than the estimate of chance allows for
_MOST_SPLITS = 50
_VARIED = 8  # columns
_MOST_MATCHES = 0.7  # the chance that two rows agree in one of them
_MIXER = np.uint64(0x9E3779B97F4A7C15)


def giveaways(cohort: Cohort, columns: Sequence[Variable], seed: int) -> Iterator[Leak]:
    target, rng = cohort.target, np.random.default_rng(seed)
    chances = _MOST_ROWS / np.maximum(np.bincount(target.codes), 1)
    rows = np.flatnonzero(rng.random(len(target.codes)) < chances[target.codes])
    if cohort.patients is not None:  # or a value that marks a patient would seem to tell their outcome
        rows = rng.permutation(rows)
        rows = rows[np.unique(cohort.patients[rows], return_index=True)[1]]
    weights = 1 / np.minimum(chances, 1)[target.codes[rows]]
    questions = list(_questions(target, target.codes[rows], weights))
    later = _later_events(cohort, columns)
    for column in columns:
        if column.name in cohort.roles or column.holds in ("dates", "nothing"):
            continue
        codes, is_measure = _levels(cohort, column, rows)
        known = codes >= 0
        reasons = (
            _told(column, codes[known], is_measure, answer[known], weights[known], question)
            for question, answer in questions
        )
        if (
            reason := next(filter(None, reasons), None)
            or _tells_time(cohort, column, rows)
            or later.get(column.name)
        ):
            yield Leak(column.name, "gives_away", reason, _QUESTION, taints=True)


def _questions(target: Variable, codes: np.ndarray, weights: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The ways to cut the target in two. A rare grade of several is too easily told by chance."""
    for level in range(1 if target.ordered else 0, target.size):
        answer = codes >= level if target.ordered else codes == level
        above = " or above" * ((target.ordered and level < target.size - 1) or target.measured)
        if target.size == 2 or 0.1 <= np.average(answer, weights=weights) <= 0.9:
            yield f"{target.name} is {target.starts[level] if above else target.levels[level]}{above}", answer


def _levels(cohort: Cohort, column: Variable, rows: np.ndarray) -> tuple[np.ndarray, bool]:
    """Each row's place among the column's distinct values, or -1; and whether they lie on a scale."""
    if column.kind == "unused":  # such as a billing code with too many values to carry a rule
        text = pc.utf8_lower(without_missing(cohort.table.text(column.name).take(rows))[0])
        return text.dictionary_encode().indices.fill_null(-1).to_numpy().astype(np.int64), False
    if column.values is None:
        return column.codes[rows].astype(np.int64), column.ordered and column.size > 3
    values = column.values[rows]
    return np.where(np.isnan(values), -1, np.unique(values, return_inverse=True)[1]), True


def _told(
    column: Variable,
    codes: np.ndarray,
    is_measure: bool,
    answer: np.ndarray,
    weights: np.ndarray,
    question: str,
) -> str | None:
    if min(answer.sum(), (~answer).sum()) < _LEAST_IN_CLASS:
        return None
    table = np.bincount(codes * 2 + answer, minlength=2 * (codes.max() + 1)).reshape(-1, 2)
    accuracy, needed = _left_out_accuracy(table), _BY_MEASURE if is_measure else _BY_CODE
    auc = 0.5
    if is_measure:
        shares = table / table.sum(axis=0)
        below = np.cumsum(shares, axis=0)
        auc = float(shares[:, 1] @ (below[:, 0] - shares[:, 0] / 2))
        coarse = np.add.reduceat(table, even_starts(table.sum(axis=1), min(30, len(codes) // 10)))
        accuracy = max(accuracy, _left_out_accuracy(coarse), 0.5 + np.abs(np.diff(below)).max() / 2)
    # Hoeffding's bound on so high an accuracy coming of chance.
    is_clear = np.exp(-8 * max(accuracy - 0.5, 0) ** 2 / (1 / table.sum(axis=0)).sum()) < _CHANCE**0.5
    if is_clear and (accuracy >= needed or abs(auc - 0.5) >= _AUC - 0.5):
        return (
            f"{column.name} all but gives the target away: by itself, it tells whether {question} with a "
            f"balanced accuracy of {accuracy:.1%}."
        )
    if column.kind == "unused" or (is_measure and table.sum(axis=1).max() < len(codes) / 2):
        return None
    return _one_sided(column, codes, is_measure, answer, weights, question)


def _left_out_accuracy(table: np.ndarray) -> float:
    """Balanced accuracy, when each row is told by the other rows that share its value."""
    totals = table.sum(axis=0)
    lead = (table - 1) / (totals - 1) - (table / totals)[:, ::-1]
    return float((table * (np.sign(lead) + 1) / 2 / totals).sum() / 2)


def _one_sided(
    column: Variable,
    codes: np.ndarray,
    is_measure: bool,
    answer: np.ndarray,
    weights: np.ndarray,
    question: str,
) -> str | None:
    """As a treatment is given only to the ill, though not to all of them."""
    share = np.average(answer, weights=weights)
    sizes = np.bincount(codes, weights)
    if is_measure:  # such as a dose, which is 0 for most
        marked, which = codes != sizes.argmax(), "is not at its commonest value"
    else:
        level = int(np.argmax(np.bincount(codes, weights * answer) / (sizes + 3 * weights.mean())))
        marked = codes == level
        which = f"is {quoted(column.levels[level])}"
    hits = int((marked & answer).sum())
    if share > 0.6 or hits < _COVERED * answer.sum() or special.xlogy(hits, share) > np.log(_CHANCE):
        return None
    if np.average(answer[marked], weights=weights[marked]) < _PURE:
        return None
    return (
        f"{column.name} gives the target away for some rows: where it {which}, {question} almost without "
        f"exception. That covers {hits / answer.sum():.0%} of such rows."
    )


def _later_events(cohort: Cohort, columns: Sequence[Variable]) -> dict[str, str]:
    """The times of other events, which equal follow-up for those who were spared them, and their flags."""
    found: dict[str, str] = {}
    for column in columns:
        if cohort.follow_up is None or column.values is None:
            continue
        begun, equal = column.values > 0, column.values == cohort.follow_up.times
        if equal.mean() < _COVERED or len(np.unique(column.values[begun])) < 30:
            continue
        found[column.name] = (
            f"{column.name} is known only afterwards: it equals follow-up in {equal.mean():.0%} of rows."
        )
        earlier = begun & (column.values < cohort.follow_up.times)
        for flag in (each for each in columns if each.size == 2):
            marked, others = (flag.codes[rows] == 1 for rows in (earlier, begun & ~earlier))
            if len(marked) > 2 * _LEAST_IN_CLASS and marked.mean() > max(0.9, others.mean() + 0.6):
                found[flag.name] = (
                    f"{flag.name} seems to happen during follow-up, at the time in {column.name}."
                )
    return found


def _tells_time(cohort: Cohort, column: Variable, rows: np.ndarray) -> str | None:
    if cohort.follow_up is None or column.values is None:
        return None
    rows = rows[(cohort.follow_up.ends[rows] == EVENT) & (column.codes[rows] >= 0)]
    values, times = column.values[rows], cohort.follow_up.times[rows]
    if len(rows) < 2 * _LEAST_IN_CLASS or not np.ptp(values) or not np.ptp(times):
        return None
    if abs(correlation := stats.spearmanr(values, times).statistic) < _CORRELATION:
        return None
    return f"{column.name} all but gives the time of the event away: their correlation is {correlation:.2f}."


def repeats(cohort: Cohort, columns: Sequence[Variable]) -> Iterator[Leak]:
    values = [_numbers(column) for column in (cohort.target, *columns) if column.kind != "unused"]
    values += [cohort.patients] if cohort.patients is not None and cohort.guessed_patients else []
    values += [cohort.follow_up.times] if cohort.follow_up else []
    keys = sum((_hashed(column, salt) for salt, column in enumerate(values)), np.uint64(0))
    assert isinstance(keys, np.ndarray)
    rows = np.arange(len(keys))
    if cohort.patients is not None and not cohort.guessed_patients:  # their own rows count once already
        rows = np.sort(np.unique(keys + _hashed(cohort.patients, -1), return_index=True)[1])
    gaps = sum(
        (column.codes < 0).astype(np.int16) for column in (cohort.target, *columns) if column.kind != "unused"
    )
    repeated = _repeated(
        values, keys, rows[np.asarray(gaps)[rows] <= len(values) / 2]
    )  # empty rows are all alike
    if repeated:
        yield repeated
    if split := cohort.column_of("split"):
        yield from _across(cohort, split, columns, keys if repeated and not cohort.visits else None)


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
    table, group = cohort.visits or cohort.table, None if cohort.survey else cohort.column_of("group")
    sides = pc.utf8_lower(without_missing(table.text(split))[0]).dictionary_encode()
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
    named = [group] if group else [c.name for c in columns if c.holds == "identifiers"]
    for name in named:
        text = table.text(name)
        if len(both := straddling(patient_codes(text))):
            who = count(len(both), "patient") if group else f"{count(len(both), 'value')} of {name}"
            reason = f"More than one side of {split} holds {who}: {some(text.take(both).to_pylist())}."
            asked = "Was the table split by row?" if group else f"Does {name} name the patients?"
            yield Leak(split, "split", reason, f"{asked} {advice}")
    if keys is not None and len(both := straddling(np.unique(keys, return_inverse=True)[1])):
        reason = f"More than one side of {split} holds {len(both):,} of the repeated rows."
        yield Leak(split, "split", reason, f"Are they the same patients? {advice}")
