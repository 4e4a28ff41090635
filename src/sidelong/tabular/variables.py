"""Columns once they are typed: a few levels, and a code for each row."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

# "binary" is two values with no known order. A rule on it names both, so their order says nothing.
Kind = Literal["ordinal", "binary", "nominal", "unused"]

FEW_WHOLE_NUMBERS = "holds a few whole numbers, taken as ordered. If they are codes, use --nominal."


@dataclass(frozen=True)
class Column:
    """How one column of the table was read."""

    name: str
    kind: Kind
    decision: str
    levels: tuple[str, ...] = ()  # lowest first, where they have an order
    missing: int = 0
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Variable(Column):
    """A column with its data. `codes` holds each row's level, or -1 where the value is missing."""

    codes: np.ndarray = field(default_factory=lambda: np.empty(0, np.int8))
    starts: tuple[str, ...] = ()  # the lowest value of each level
    values: np.ndarray | None = None  # the numbers behind binned levels; NaN where missing
    finer: "Variable | None" = None  # narrower bins, in which to look for a turn that the levels hide

    @property
    def size(self) -> int:
        return len(self.levels)

    @property
    def ordered(self) -> bool:
        return self.kind in ("ordinal", "binary")

    def summary(self) -> Column:
        return Column(self.name, self.kind, self.decision, self.levels, self.missing, self.warnings)
