"""The options of `sidelong.rules`. Imported by `--help`, so it needs no heavy library."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any

from sidelong.errors import InputError

MODELS = ("counts", "raw", "pc", "score")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """QuaKE's slacks (ε) and thresholds (T).

    Args:
        monotonic_slack: How far the risk may move against a monotonic rule.
        synergy_slack: How far a rectangle of cells may go against a synergy.
        monotonic_threshold: The least degree of a monotonic rule.
        synergy_threshold: The least degree of a synergy.
    """

    monotonic_slack: float = 0.003
    synergy_slack: float = 0.02
    monotonic_threshold: float = 0.005
    synergy_threshold: float = 0.001

    def slack(self, variables: int) -> float:
        return self.monotonic_slack if variables == 1 else self.synergy_slack

    def threshold(self, variables: int) -> float:
        return self.monotonic_threshold if variables == 1 else self.synergy_threshold


@dataclass(frozen=True, kw_only=True)
class RulesOptions(Limits):
    """What to look for in a table, and how to read it.

    Args:
        positive: The value of the target to set against all others.
        adjust: Columns to hold fixed while rules are sought, as in age,sex. With none named (True in
            Python), all but the leaks.
        exposure: The one column that the study is about. Its test pays for no other.
        by: The column of sites or periods, in each of which every rule is checked.
        group: The column that names each row's patient or, in a survey, its sampling unit.
        split: The column that says which rows are for training and which for testing.
        expect: Known directions: a table with the columns variable and direction (+, - or 0), or a dict.
        time: The column of follow-up times, or two of which each row fills one. The target then says
            whether the event was seen.
        start: The column of times at which each row's follow-up starts.
        landmark: A time. Only patients who are still followed then are used, with the values they had then.
        horizon: The time by which risks are given. By default, when a third are still followed.
        competing: Values of the target that name an event after which the one of interest cannot happen.
        weights: The column of a survey's sampling weights.
        strata: The column of a survey's strata.
        sheet: The sheet of a workbook, by its name or its place from 1, or the file in a zip.
        codebook: A table with the columns variable, and label or unit or both.
        reference: The level that a column's others are compared with, as in race=White.
        order: A column's values from lowest to highest, as in stage=early,mid,late.
        nominal: Columns whose values have no order, as in race,site.
        bins: The number of bins, as in 5; or for one column, bmi=q5; or its cut points, bmi=25,30.
        missing: Values that mean "missing": everywhere, as in -1,999; or in some columns, glucose,bmi=0.
        ignore: Columns to leave out.
        model: counts tests each rule; pc (the paper's setting) and score learn a network; raw tests nothing.
            From Python, it may be a fitted classifier or regressor.
        synergy: Whether to look at pairs of columns.
        q: The false discovery rate, over all rules together.
        seed: For the folds, and for any sample of rows.
    """

    positive: str | float | None = None
    adjust: bool | str | Sequence[str] = False
    exposure: str | None = None
    by: str | None = None
    group: str | None = None
    split: str | None = None
    expect: Any = None
    time: str | Sequence[str] | None = None
    start: str | None = None
    landmark: float | None = None
    horizon: float | None = None
    competing: str | float | Sequence[str | float] = ()
    weights: str | None = None
    strata: str | None = None
    sheet: str | int | None = None
    codebook: Any = None
    reference: Mapping[str, Any] | None = None
    order: Mapping[str, Sequence[Any]] | None = None
    nominal: str | Sequence[str] = ()
    bins: int | Mapping[str, int | Sequence[float]] | None = None
    missing: Any = None
    ignore: str | Sequence[str] = ()
    model: Any = "counts"
    synergy: bool = True
    q: float = 0.05
    seed: int = 0

    def __post_init__(self) -> None:
        if isinstance(self.model, str):
            object.__setattr__(self, "model", self.model.strip().lower())
        if not (self.model in MODELS if isinstance(self.model, str) else self._predicts):
            raise InputError(
                f"The model must be one of {', '.join(MODELS)} or, from Python, a fitted classifier or "
                f"regressor; not {self.model!r}. A .bif file goes in place of the table."
            )
        if not 0 < self.q < 1:
            raise InputError(f"--q is a share between 0 and 1, such as 0.05; not {self.q}.")
        for name in (*(each.name for each in fields(Limits)), "seed"):
            if not getattr(self, name) >= 0:
                raise InputError(f"--{name.replace('_', '-')} must be 0 or more, not {getattr(self, name)}.")
        if not self.time and self.given("horizon", "competing", "start", "landmark"):
            raise InputError(
                "--horizon, --competing, --start and --landmark need --time, the column of follow-up times."
            )
        for name in self.given("horizon", "landmark"):
            if not (isinstance(value := getattr(self, name), Real) and float(value) > 0):
                raise InputError(f"--{name} is a time above 0, in the unit of {self.time!r}; not {value!r}.")
        if not self.is_tested and (flags := self.given("time", "weights", "strata", "by", "exposure")):
            raise InputError(f"Only the default model allows for --{flags[0]}. Leave that out, or --model.")
        if self._predicts and self.given("adjust"):
            raise InputError("A fitted model's rules already hold its other columns fixed. Leave adjust out.")

    def given(self, *names: str) -> list[str]:
        """Those of these options, all unset by default, that are set."""
        return [name for name in names if getattr(self, name) is not False and listed(getattr(self, name))]

    @property
    def is_tested(self) -> bool:
        return isinstance(self.model, str) and self.model == "counts"

    @property
    def _predicts(self) -> bool:
        return hasattr(self.model, "predict_proba") or hasattr(self.model, "predict")


def listed(given: Any) -> list[Any]:
    """One value, or several, as a list."""
    if given is None:
        return []
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
