"""What a result says of each column and each rule, and the tables that a paper takes from it."""

from dataclasses import dataclass, field
from typing import Literal

RuleKind = Literal["monotonic", "non_monotonic", "association", "synergy"]
Interval = tuple[float, float]
AdjustedVerdict = Literal["holds", "uncertain", "vanishes", "reverses"]
ExpectedVerdict = Literal["agrees", "contradicts", "not_found", "not_monotonic", "no_order"]
LeakKind = Literal[
    "gives_away", "missingness", "identifier", "date", "row_order", "repeated_rows", "split", "site"
]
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
    label: str = ""  # from the file or a codebook
    unit: str = ""
    measured: bool = False  # whether its levels are bins of a measurement
    joined: bool = False  # whether rare values were joined to their neighbours

    @property
    def title(self) -> str:
        return self.label or self.name


@dataclass(frozen=True)
class Risk:
    """The chance of the rule's outcome, or a numeric target's mean, at one level or at one pair of levels."""

    levels: tuple[str, ...]
    risk: float | None  # None where no row has these levels, or too few were followed to the horizon
    interval: Interval | None = None  # 95%
    n: float | None = None  # rows, or patients where rows are grouped
    at_least: float | None = None  # the risk when the level's follow-up ended, if that was before the horizon


@dataclass(frozen=True)
class Curve:
    """The risk over time in one group. It steps up at each time, and ends with the last patient at risk."""

    label: str
    times: tuple[float, ...]
    risks: tuple[float, ...]
    at_risk: tuple[int, ...]  # at the times that `Followed.marks` lists


@dataclass(frozen=True)
class Followed:
    """How a censored outcome was read."""

    column: str
    horizon: float
    by_default: bool
    estimator: str
    events: int  # this and the next two count rows, over the whole of follow-up
    competing_events: int
    censored: int
    competing: tuple[str, ...]
    risk: float  # everyone's, by the horizon
    interval: Interval
    marks: tuple[float, ...]
    longest: float
    crossings: dict[str, float]  # for each column whose hazards cross, about when
    start: str | None = None  # the column, where rows are intervals
    landmark: float | None = None


@dataclass(frozen=True)
class Leak:
    """Something that a model could learn from this table, and perhaps should not."""

    column: str  # or "(row order)" or "(repeated rows)"
    kind: LeakKind
    reason: str  # the evidence
    question: str  # the likely cause, which only the user can confirm
    p_value: float | None = None
    alike: tuple[str, ...] = ()  # other columns that are empty in much the same rows
    taints: bool = False  # whether a rule on the column cannot be taken at face value


@dataclass(frozen=True)
class Adjusted:
    """A rule's effect, as a difference in risk, before and after other columns are held fixed."""

    unadjusted: (
        float | None
    )  # None for a synergy, or a finding with no direction, that was found after adjusting
    effect: float | None  # None where the other columns leave the rule's own nothing to vary
    interval: Interval | None
    verdict: AdjustedVerdict


@dataclass(frozen=True)
class Profile:
    """A risk or a mean along a column of numbers."""

    values: tuple[float, ...]
    outcomes: tuple[float, ...]
    low: tuple[float, ...] = ()  # 95% limits
    high: tuple[float, ...] = ()


@dataclass(frozen=True)
class SiteEffect:
    site: str
    rows: int
    effect: float | None  # None where the column does not vary at this site
    interval: Interval | None


@dataclass(frozen=True)
class Sites:
    """A rule at each site or period: its highest level against its lowest."""

    measure: str  # a kind of ratio, or "mean difference"
    effects: tuple[SiteEffect, ...]
    heterogeneity: float | None  # the p-value of the test that they are all the same
    contradicted_by: tuple[str, ...]


@dataclass(frozen=True)
class Case:
    """A patient for whom a model's prediction goes against the rule, between two values of its column."""

    row: int  # counted from 1, below the header
    values: tuple[str, str]
    predictions: tuple[float, float]


@dataclass(frozen=True)
class Breaks:
    """Where a user's model breaks a rule, when one column is varied for each real row."""

    direction: Literal["+", "-"]  # that was checked
    rows: int
    share: float
    where: tuple[str, str] | None = None  # the values between which it typically breaks
    size: float = 0.0  # the median move against the rule, among the rows for which it breaks
    worst: tuple[Case, ...] = ()


@dataclass(frozen=True)
class Rule:
    """One accepted rule and its evidence. Fields that a model cannot give are None."""

    kind: RuleKind
    variables: tuple[str, ...]
    direction: Literal["+", "-"] | None
    degree: float | None
    q_value: float | None
    p_value: float | None
    sentence: str
    outcome: str  # what `risks` are the chance of
    effect: float  # the difference in risk, or in a numeric target's mean, that the sentence states
    effect_interval: Interval | None
    levels: tuple[tuple[str, ...], ...]  # of each variable
    risks: tuple[Risk, ...]  # the last variable's levels change fastest
    rows: int | None = None
    missing: int | None = None  # rows left out of this rule for a missing value
    stability: float | None = None  # the share of folds without which the rule is still found
    odds_ratio: float | None = None  # for a synergy, the ratio of odds ratios
    odds_interval: Interval | None = None
    adjusted: Adjusted | None = None
    warnings: tuple[str, ...] = ()
    comparable_effect: float | None = None  # between the top and the bottom quarter of the rows
    firm: bool | None = None  # whether it is found again in most folds
    throughout: bool | None = None  # whether a monotonic rule is shown over the column's whole range
    holds_over: tuple[str, str] | None = None  # the lowest and highest values over which it is shown
    caveat: str = ""  # what must be said wherever the sentence is
    leak: bool = False  # whether one of its columns may give the target away
    curves: tuple[Curve, ...] = ()
    mean_difference: float | None = None  # `effect`, where that is in a numeric target's own units
    crude_direction: Literal["+", "-", "other", "none"] | None = None  # what is found without adjusting
    like: str | None = None  # a column with a larger rule that says much the same of each row
    profile: Profile | None = None
    replicates: bool | None = None  # with `by`: whether it holds at every site; None if that cannot be told
    sites: Sites | None = None
    breaks: Breaks | None = None

    @property
    def size(self) -> float:
        """What rules are ranked by."""
        return abs(self.effect if self.comparable_effect is None else self.comparable_effect)

    @property
    def matters(self) -> bool:
        """Whether a synergy is large enough to change a decision, and sound enough to act on."""
        outcomes = [cell.risk for cell in self.risks if cell.risk is not None]
        spread = max(outcomes) - min(outcomes)
        is_large = self.size >= spread / 4 and (
            self.mean_difference is not None or self.size >= min(0.05, spread / 2)
        )
        is_clear = self.on_both_scales or self.mean_difference is not None
        return is_large and is_clear and not self.leak and self.firm is not False

    @property
    def on_both_scales(self) -> bool:
        """Whether a synergy stands on the odds scale too. Two plain logistic effects do not."""
        if self.odds_ratio is None:
            return False
        low, high = self.odds_interval or (self.odds_ratio / 1.01, self.odds_ratio * 1.01)
        return low > 1 if self.direction == "+" else high < 1


@dataclass(frozen=True)
class Rejected:
    """A possible rule that was not accepted."""

    kind: RuleKind
    variables: tuple[str, ...]
    reason: str
    q_value: float | None
    crude: bool = False  # whether it is a rule until other columns are held fixed


@dataclass(frozen=True)
class Expectation:
    """A known direction beside the one found. "0" is no rule."""

    variables: tuple[str, ...]
    expected: str
    found: str
    verdict: ExpectedVerdict


@dataclass(frozen=True)
class Agreement:
    """The rules beside an expert's. Precision counts only the rules on which the expert has a view."""

    expectations: tuple[Expectation, ...]
    precision: float | None
    fold_precisions: tuple[float | None, ...]  # None for a fold that gave no such rule
    fold_mean: float | None
    fold_sd: float | None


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
    shares: dict[str, tuple[float | None, ...]] = field(default_factory=dict)  # weighted in a survey


@dataclass(frozen=True)
class TableOne:
    groups: tuple[str, ...]  # everyone, and then each outcome
    rows: tuple[int, ...]
    columns: tuple[Described, ...]


@dataclass(frozen=True)
class Estimate:
    """One ratio, or for a numeric target one difference, and what it rests on."""

    ratio: float | None
    interval: Interval | None  # 95%
    p_value: float | None
    rows: int
    events: int
    missing: str  # how missing values were treated
    note: str = ""  # why there is no ratio, or what to know about it
    error: float | None = None  # the standard error of the ratio's log, or of the difference
    penalised: bool = False


@dataclass(frozen=True)
class Ratio:
    """For one level against the `reference`, or for a rise of 1 in a column of numbers."""

    column: str
    level: str | None
    reference: str | None
    spread: float | None  # of a column of numbers: the rise for which the plot is drawn
    crude: Estimate
    adjusted: Estimate | None
    proportional: float | None = None  # the p-value of the test of proportional hazards
    periods: tuple[Estimate, Estimate] | None = None  # before and after `Ratios.midway`, where it fails


@dataclass(frozen=True)
class Ratios:
    kind: Literal["odds ratio", "hazard ratio", "cause-specific hazard ratio", "mean difference"]
    outcome: str
    terms: tuple[Ratio, ...]
    notes: tuple[str, ...]
    midway: float | None = None  # the time by which half of the events had happened
    ordinal: bool = False  # whether odds are those of a higher grade, at any cut
    knots: dict[str, tuple[float, ...]] = field(default_factory=dict)  # of each number that is held fixed


@dataclass(frozen=True)
class Survey:
    """The columns that describe a survey's design."""

    weights: str | None
    strata: str | None
    units: str | None
    freedom: int  # sampling units less strata
