"""A typed column: a few levels, and a code for each row. Also how numbers are cut into levels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from itertools import pairwise
from typing import Literal

import numpy as np

from sidelong.io.tables.numbers import shown
from sidelong.results.rules_records import Column


@dataclass(frozen=True, eq=False)
class Variable(Column):
    """A column with its data. `codes` holds each row's level, or -1 where the value is missing."""

    codes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int8))
    starts: tuple[str, ...] = ()  # the lowest value of each level
    values: np.ndarray | None = None  # the numbers behind binned levels; NaN where missing
    finer: "Variable | None" = None  # narrower bins, in which to look for a turn that the levels hide
    amounts: tuple[float, ...] = ()  # of each level, where each is one number
    at_cuts: bool = False  # whether the user chose its levels
    sentinels: tuple[float, ...] = ()  # numbers that look like a code for "missing"
    holds: Literal["identifiers", "text", "dates", "nothing"] | None = None  # if it is not used for that
    reference: int | None = None  # the level that the user wants the others compared with

    @property
    def size(self) -> int:
        return len(self.levels)

    @property
    def ordered(self) -> bool:
        return self.kind in ("ordinal", "binary")

    @property
    def numbers(self) -> np.ndarray | None:
        """Each row's number, NaN where missing; None for a column of words."""
        return np.array([*self.amounts, np.nan])[self.codes] if self.amounts else self.values

    def without(self, rows: np.ndarray) -> "Variable":
        """As if these rows had no value."""
        codes = np.where(rows, -1, self.codes).astype(np.int8)
        return replace(self, codes=codes, finer=self.finer and self.finer.without(rows))

    def take(self, rows: np.ndarray) -> "Variable":
        if self.kind == "unused":
            return self
        values = None if self.values is None else self.values[rows]
        return replace(
            self, codes=self.codes[rows], values=values, finer=self.finer and self.finer.take(rows)
        )

    def summary(self) -> Column:
        return Column(**{each.name: getattr(self, each.name) for each in fields(Column)})


def even_starts(counts: np.ndarray, bins: int) -> list[int]:
    """Where each bin starts among the distinct values, so that bins hold about as many rows each.

    Without ties these are the quantiles. A value that fills more than its share takes one bin, and the
    other bins share the rest, so that a column of mostly zeros keeps more than one level.
    """
    below = np.concatenate([[0], np.cumsum(counts)])
    starts = [0]
    for remaining in range(bins, 1, -1):
        if starts[-1] + 1 >= len(counts):
            break
        goal = below[starts[-1]] + (below[-1] - below[starts[-1]]) / remaining
        after = int(np.searchsorted(below, np.ceil(goal)))
        nearest = after if below[after] - goal <= goal - below[after - 1] else after - 1
        starts.append(min(max(nearest, starts[-1] + 1), len(counts) - 1))
    return starts


def without_small(starts: Sequence[int], counts: np.ndarray) -> list[int]:
    """Join each level with too few rows to its smaller neighbour, keeping at least two levels."""
    least = 10 if counts.sum() >= 200 else 5
    kept = list(starts)
    while len(kept) > 2 and (sizes := np.add.reduceat(counts, kept)).min() < least:
        small = int(sizes.argmin())
        leftwards = small == len(kept) - 1 or (small > 0 and sizes[small - 1] <= sizes[small + 1])
        del kept[small if leftwards else small + 1]
    return kept


def span_labels(lows: Sequence[str], highs: Sequence[str]) -> tuple[str, ...]:
    return tuple(low if low == high else f"{low} to {high}" for low, high in zip(lows, highs, strict=True))


def number_labels(distinct: np.ndarray, starts: Sequence[int]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Each bin's range and its lowest value, with enough digits to tell the bins apart."""
    for digits in (4, 6, 10, 17):
        lows = [shown(distinct[start], digits) for start in starts]
        if len(set(lows)) == len(lows):
            break
    highs = [shown(distinct[end - 1], digits) for end in [*starts[1:], len(distinct)]]
    return span_labels(lows, highs), tuple(lows)


def cut_labels(cuts: Sequence[float]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    marks = [shown(cut) for cut in cuts]
    between = [f"{low} to under {high}" for low, high in pairwise(marks)]
    return (f"under {marks[0]}", *between, f"{marks[-1]} or more"), (f"under {marks[0]}", *marks)


def coded(values: np.ndarray, cuts: Sequence[float] | np.ndarray) -> np.ndarray:
    """How many cut points each value reaches; -1 for NaN."""
    codes = -np.isnan(values).astype(np.int8)
    for cut in cuts:
        codes += values >= cut
    return codes


def _is_code(value: float) -> bool:
    return bool(re.fullmatch(r"-?(9{2,}[789]?|8{3,}|7{3,})(\.9+)?", shown(value, 12)))


def sure_codes(distinct: np.ndarray) -> list[float]:
    """Numbers such as 999 and -99 that are further from the other values than those are from each other."""
    ends = [value for value in {*distinct[:3].tolist(), *distinct[-4:].tolist()} if _is_code(value)]
    rest = np.setdiff1d(distinct, ends)
    if len(rest) < 3:
        return []
    return sorted(value for value in ends if max(rest[0] - value, value - rest[-1]) > np.ptp(rest) + 10)


def sentinels(distinct: np.ndarray, counts: np.ndarray) -> list[tuple[float, int]]:
    """Extreme values, with their counts, that look like a code for "missing" and not a measurement."""
    if len(distinct) < 3:
        return []
    found = []
    for end, inward in ((0, 1), (-1, -1)):
        value, rest = distinct[end], distinct[::inward][1:]
        gap = abs(rest[0] - value)
        near = rest[:20]
        step = abs(near[-1] - near[0]) / (len(near) - 1)
        if _is_code(value):
            suspect = gap > 4 * step and (counts[end] > 1 or gap > abs(rest[-1] - rest[0]))
        elif value == 9:  # beside the codes 1, 2 and 3
            suspect = end == -1 and gap >= 4 and rest[-1] >= 0 and np.all(rest == np.rint(rest))
        elif value == 0:  # a count starts at 0 and goes on in ones; a measurement starts far from it
            suspect = end == 0 and len(distinct) > 10 and counts[0] > 1 and gap > 4 * step
        else:
            suspect = end == 0 and value in (-1, -7, -8, -9) and rest[0] >= 0 and counts[0] > 1
            suspect = suspect and list(distinct) != [-1, 0, 1]
        if suspect:
            found.append((float(value), int(counts[end])))
    return found
