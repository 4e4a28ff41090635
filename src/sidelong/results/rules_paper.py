"""What a paper takes from a table: its Table 1, and its ratios."""

from dataclasses import dataclass
from typing import Literal

from sidelong.results.rules_records import Interval


@dataclass(frozen=True)
class Spread:
    """A column of numbers in one group."""

    mean: float
    sd: float | None
    quartiles: tuple[float, float, float]


@dataclass(frozen=True)
class Described:
    """One column of the data. Each tuple has everyone first, and then each group."""

    column: str
    missing: tuple[int, ...]
    spreads: tuple[Spread | None, ...]  # empty for a column of levels
    counts: dict[str, tuple[int, ...]]  # by level; empty for a column of numbers
    standardised_difference: float | None  # without sign; the mean over pairs, for more than two groups


@dataclass(frozen=True)
class TableOne:
    groups: tuple[str, ...]  # everyone, and then each outcome
    rows: tuple[int, ...]
    columns: tuple[Described, ...]


@dataclass(frozen=True)
class Estimate:
    """One ratio, and what it rests on."""

    ratio: float | None
    interval: Interval | None  # 95%
    p_value: float | None
    rows: int
    events: int
    missing: str  # how missing values were treated
    note: str = ""  # why there is no ratio, or what to know about it


@dataclass(frozen=True)
class Ratio:
    """For one level against the `reference`, or for a rise of 1 in a column of numbers."""

    column: str
    level: str | None
    reference: str | None
    spread: float | None  # of a column of numbers: the rise for which the plot is drawn
    crude: Estimate
    adjusted: Estimate | None


@dataclass(frozen=True)
class Ratios:
    kind: Literal["odds ratio", "hazard ratio", "cause-specific hazard ratio"]
    outcome: str
    terms: tuple[Ratio, ...]
    notes: tuple[str, ...]
