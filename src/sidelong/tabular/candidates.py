"""Testing every possible rule, then deciding which stand. The two steps can be called apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np

from sidelong.tabular import interaction, quake
from sidelong.tabular.counts import Counts
from sidelong.tabular.quake import Limits
from sidelong.tabular.significance import Step, association_test, clearest_step, q_values, trend_test
from sidelong.tabular.variables import Variable

RuleKind = Literal["monotonic", "non_monotonic", "association", "synergy"]

_REVERSAL_LEVEL = 0.05
_TREND_SHARE = 0.8  # of a column's error rate; the rest goes to the test for a turn
_PAIRS_SHARE = 0.25  # of the whole error rate; the rest goes to single columns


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

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(variable.name for variable in self.variables)


def subsets(variables: Sequence[Variable], target: Variable, pairs: bool) -> Iterator[tuple[Variable, ...]]:
    """Each variable, then each pair that could have a synergy."""
    yield from ((variable,) for variable in variables)
    if pairs and target.ordered:
        yield from combinations([variable for variable in variables if variable.ordered], 2)


def examine(
    counts: Counts, variables: tuple[Variable, ...], limits: Limits | None = None, without: int | None = None
) -> Candidate:
    """Test one variable or a pair against the target, perhaps less one fold. The p-value is raw."""
    limits = limits or Limits()
    table = counts.tally(variables).table(without)
    if len(variables) == 2:
        return _pair(Candidate("synergy", variables, counts.target, table), limits)
    if not (variables[0].ordered and counts.target.ordered):
        p_value = association_test(table, counts.target.ordered)
        return Candidate("association", variables, counts.target, table, p_value=p_value)
    return _trend(Candidate("monotonic", variables, counts.target, table), counts, limits, without)


def control(candidates: Sequence[Candidate], q: float) -> list[Candidate]:
    """Give q-values over all candidates at once, whatever their targets, and object to those above `q`."""
    tested = [index for index, candidate in enumerate(candidates) if candidate.p_value is not None]
    paired = np.array([candidates[index].kind == "synergy" for index in tested], bool)
    # Pairs far outnumber columns, and with equal weights would use up the power to find plain trends.
    pair_weight = _PAIRS_SHARE / (1 - _PAIRS_SHARE) * max((~paired).sum(), 1) / max(paired.sum(), 1)
    p_values = np.array([candidates[index].p_value for index in tested], float)
    decided = list(candidates)
    for index, q_value in zip(tested, q_values(p_values, np.where(paired, pair_weight, 1.0)), strict=True):
        objection = "could be chance" if q_value > q else decided[index].objection
        decided[index] = replace(decided[index], q_value=float(q_value), objection=objection)
    return decided


def judge(variables: tuple[Variable, ...], target: Variable, table: np.ndarray, limits: Limits) -> Candidate:
    """The paper's verdict on a model's table: slack and threshold, with no test."""
    if not (variables[0].ordered and target.ordered):
        return Candidate("association", variables, target, table, objection="has no order; see --order")
    signed = quake.degree(table)
    kind: RuleKind = "monotonic" if len(variables) == 1 else "synergy"
    if kind == "synergy" and not interaction.quadrants(table, interaction.halves(table)).sum(axis=-1).all():
        return Candidate(kind, variables, target, table, objection="a combination of the two never occurs")
    candidate = _sized(Candidate(kind, variables, target, table, int(np.sign(signed))), limits)
    if not candidate.objection and not quake.degree(table, limits.slack(len(variables))):
        return replace(candidate, degree=0.0, objection="reverses by more than the slack")
    return candidate


def _sized(candidate: Candidate, limits: Limits) -> Candidate:
    degree = max(0.0, candidate.sign * quake.degree(candidate.table))
    small = degree < max(limits.threshold(len(candidate.variables)), 1e-9)
    return replace(candidate, degree=degree, objection="its degree is below the threshold" * small)


def _trend(candidate: Candidate, counts: Counts, limits: Limits, without: int | None) -> Candidate:
    variable = candidate.variables[0]
    sign, p_value = trend_test(candidate.table)
    trend = _sized(replace(candidate, sign=sign, p_value=p_value), limits)
    if variable.size == 2 and not variable.finer:
        return trend

    views = [variable, variable.finer] if variable.finer else [variable]
    turns, p_turn = [], 1.0
    for view in views:
        table = counts.tally((view,)).table(without)
        rise, fall = (clearest_step(table, way, limits.monotonic_slack) for way in (1, -1))
        p_both = max(rise.p_value, fall.p_value)
        p_turn = min(p_turn, p_both * rise.searched * len(views))
        # At the stated levels the correction is light: calling a U monotone is the worse mistake.
        tries = (view.size - 1) * (counts.target.size - 1) if view is variable else rise.searched
        if (fall if sign > 0 else rise).p_value * tries <= _REVERSAL_LEVEL and p_both <= _REVERSAL_LEVEL:
            turns.append(Candidate("non_monotonic", (view,), counts.target, table, steps=(rise, fall)))
    p_value = min(1.0, p_value / _TREND_SHARE, p_turn / (1 - _TREND_SHARE))
    return replace(turns[0] if turns else trend, p_value=p_value)


def _pair(candidate: Candidate, limits: Limits) -> Candidate:
    table = candidate.table
    corners = interaction.quadrants(table, interaction.halves(table))
    if corners.sum(axis=-1).min() < interaction.LEAST_IN_QUADRANT - 1e-9:
        return replace(candidate, objection="a combination of the two has too few rows")
    sign, p_value = interaction.synergy_test(table)
    candidate = _sized(replace(candidate, sign=sign, p_value=p_value), limits)
    if candidate.objection:
        return candidate
    against = sign * quake.degree(corners) <= 0
    if against or interaction.synergy_reversal(table, sign, limits.synergy_slack) <= _REVERSAL_LEVEL:
        return replace(candidate, objection="its direction differs from one part of the range to another")
    return candidate
