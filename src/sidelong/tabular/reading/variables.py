"""Columns once they are typed: a few levels, and a code for each row."""

from dataclasses import dataclass, field, replace

import numpy as np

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

    def summary(self) -> Column:
        return Column(self.name, self.kind, self.decision, self.levels, self.missing, self.warnings)
