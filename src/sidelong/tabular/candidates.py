"""Testing every possible rule, then deciding which stand. The two steps can be called apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy import stats

from sidelong.results.rules_records import RuleKind
from sidelong.stats.tables import quake
from sidelong.stats.tables.contingency import Step, arms, association_test, clearest_step, trend_test
from sidelong.tabular.counts import Counts
from sidelong.tabular.options import Limits
from sidelong.tabular.variables import Variable

_REVERSAL_LEVEL = 0.05
_DOUBT_LEVEL = 0.1
_LEAST_SWING = 0.02  # in risk, for a turn in a model to be worth stating
_TREND_SHARE = 0.8  # of a column's error rate; the rest goes to the test for a turn
CHANCE = "could be chance"
MULTIPLIED = "two separate effects that multiply could give it"
_NOT_FOLLOWED = "too few of its levels have patients who were followed to the horizon"


@dataclass(frozen=True)
class Candidate:
    """A possible rule. It stands if nothing objects to it."""

    kind: RuleKind
    variables: tuple[Variable, ...]
    target: Variable
    table: np.ndarray  # effective counts or a model's probabilities, with the target's axis last
    sign: int = 0  # 0 where the rule has no direction
    degree: float | None = None
    p_value: float | None = None  # raw; None where no test could be made
    q_value: float | None = None
    objection: str = ""
    steps: tuple[Step, Step] | None = None  # the rise and the fall of a rule that is not monotone
    setback: str | None = None  # the value at which a monotonic rule goes the other way, perhaps by chance
    outcome: str = ""  # if given, the table's last axis is only this outcome's absence and presence
    scale: tuple[float, float] | None = None  # a numeric target's mean and SD; "presence" is then in SDs
    cuts: tuple[int, int] | None = None  # where a pair is cut in two, if not where its table is

    @property
    def halves(self) -> tuple[int, int]:
        return self.cuts or quake.halves(self.table)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)


def subsets(variables: Sequence[Variable], target: Variable, pairs: bool) -> Iterator[tuple[Variable, ...]]:
    """Each variable, then each pair that could have a synergy."""
    yield from ((variable,) for variable in variables)
    if pairs and target.ordered:
        yield from combinations([variable for variable in variables if variable.ordered], 2)


def examine(
    counts: Counts,
    variables: tuple[Variable, ...],
    limits: Limits | None = None,
    without: int | None = None,
    q: float = 1.0,
) -> Candidate:
    """Test one variable or a pair against the target, perhaps less one fold. The p-value is raw.

    A pair whose p-value is above `q` cannot stand, and is not looked at further.
    """
    limits = limits or Limits()
    table = counts.tally(variables).table(without)
    if len(variables) == 1 and np.count_nonzero(table.sum(axis=1)) < 2 and counts.censors:
        kind: RuleKind = "monotonic" if variables[0].ordered else "association"
        return Candidate(kind, variables, counts.target, table, objection=_NOT_FOLLOWED)
    if len(variables) == 2:
        return _pair(Candidate("synergy", variables, counts.target, table), limits, q)
    if not (variables[0].ordered and counts.target.ordered):
        p_value = association_test(table, counts.target.ordered)
        return Candidate("association", variables, counts.target, table, p_value=p_value)
    return _trend(Candidate("monotonic", variables, counts.target, table), counts, limits, without)


def control(
    candidates: Sequence[Candidate], q: float, exposure: str | None = None, for_pairs: float = 0.5
) -> list[Candidate]:
    """Give Benjamini-Hochberg q-values, whatever the candidates' targets, and object to those above `q`.

    Single columns and pairs are two families that share `q`. In one family, the many pairs would use up the
    power to find plain trends, and strong trends would let chance synergies through. An `exposure` that was
    named in advance is a family of its own, with all of `q`.
    """
    decided = list(candidates)
    tested = {index: c for index, c in enumerate(candidates) if c.p_value is not None}
    sizes = {index: len(c.variables) * (c.names != (exposure,)) for index, c in tested.items()}
    shares = (1, 1 - for_pairs, for_pairs) if {1, 2} <= set(sizes.values()) else (1, 1, 1)
    for size in set(sizes.values()):
        family = [index for index in tested if sizes[index] == size]
        adjusted = stats.false_discovery_control(np.array([tested[index].p_value for index in family], float))
        for index, q_value in zip(family, np.minimum(adjusted / shares[size], 1), strict=True):
            objection = tested[index].objection
            objection = CHANCE if q_value > q and objection != MULTIPLIED else objection
            decided[index] = replace(tested[index], q_value=float(q_value), objection=objection)
    return decided


def judge(variables: tuple[Variable, ...], target: Variable, table: np.ndarray, limits: Limits) -> Candidate:
    """The paper's verdict on a model's table: slack and threshold, with no test."""
    if not (variables[0].ordered and target.ordered):
        return Candidate("association", variables, target, table, objection="has no order; see --order")
    signed = quake.degree(table)
    kind: RuleKind = "monotonic" if len(variables) == 1 else "synergy"
    if kind == "synergy" and not quake.quadrants(table, quake.halves(table)).sum(axis=-1).all():
        return Candidate(kind, variables, target, table, objection="a combination of the two never occurs")
    candidate = sized(Candidate(kind, variables, target, table, int(np.sign(signed))), limits)
    if not candidate.objection and not quake.degree(table, limits.slack(len(variables))):
        return replace(candidate, degree=0.0, objection="reverses by more than the slack")
    return candidate


def with_turn(candidate: Candidate, limits: Limits) -> Candidate:
    """For a model taken as exact: a rejected trend that both rises and falls, as a finding of its own."""
    if candidate.kind != "monotonic" or not candidate.objection:
        return candidate
    table = candidate.table * (1e9 / candidate.table.sum())  # so many rows that any change is clear
    rise, fall = (clearest_step(table, way, limits.monotonic_slack) for way in (1, -1))
    if max(rise.p_value, fall.p_value) > 0.01 or np.nanmax(np.abs(quake.differences(table))) < _LEAST_SWING:
        return candidate
    return Candidate(
        "non_monotonic", candidate.variables, candidate.target, candidate.table, steps=(rise, fall)
    )


def sized(candidate: Candidate, limits: Limits) -> Candidate:
    degree = max(0.0, candidate.sign * quake.degree(candidate.table))
    small = degree < max(limits.threshold(len(candidate.variables)), 1e-9)
    return replace(candidate, degree=degree, objection="its degree is below the threshold" * small)


def _trend(candidate: Candidate, counts: Counts, limits: Limits, without: int | None) -> Candidate:
    variable = candidate.variables[0]
    sign, p_value = trend_test(candidate.table)
    trend = sized(replace(candidate, sign=sign, p_value=p_value), limits)
    if variable.size == 2 and not variable.finer:
        return trend

    views = [variable, variable.finer] if variable.finer else [variable]
    sides = arms(counts.tally((views[-1],)).table(without))
    turns, p_turns, setback = [], [sides.p_value], None
    for view in views:
        table = counts.tally((view,)).table(without)
        rise, fall = (clearest_step(table, way, limits.monotonic_slack) for way in (1, -1))
        against, p_both = fall if sign > 0 else rise, max(rise.p_value, fall.p_value)
        p_turns.append(p_both * rise.searched)
        # At the stated levels the correction is light: calling a U monotone is the worse mistake.
        tries = (view.size - 1) * (counts.target.size - 1) if view is variable else rise.searched
        reverses = against.p_value * tries <= _REVERSAL_LEVEL or sides.p_value <= sides.level
        if reverses and p_both <= max(_REVERSAL_LEVEL, sides.level):
            turns.append(Candidate("non_monotonic", (view,), counts.target, table, steps=(rise, fall)))
        elif against.p_value <= _DOUBT_LEVEL and (view is variable or sides.p_value <= _DOUBT_LEVEL):
            setback = setback or view.starts[against.middle]
    p_turn = min(p_turns) * len(p_turns) if turns else 1.0
    p_value = min(1.0, p_value / _TREND_SHARE, p_turn / (1 - _TREND_SHARE))
    return replace(turns[0] if turns else replace(trend, setback=setback), p_value=p_value)


def _pair(candidate: Candidate, limits: Limits, q: float) -> Candidate:
    table = candidate.table
    corners = quake.quadrants(table, quake.halves(table))
    if corners.sum(axis=-1).min() < quake.LEAST_IN_QUADRANT - 1e-9:
        return replace(candidate, objection="a combination of the two has too few rows")
    sign, p_value = quake.synergy_test(table)
    if p_value > q:
        return replace(candidate, p_value=p_value, objection=CHANCE)
    candidate = sized(replace(candidate, sign=sign, p_value=p_value), limits)
    if candidate.objection:
        return candidate
    against = sign * quake.degree(corners) <= 0
    if against or quake.synergy_reversal(table, sign, limits.synergy_slack) <= _REVERSAL_LEVEL:
        return replace(candidate, objection="its direction differs from one part of the range to another")
    return candidate
