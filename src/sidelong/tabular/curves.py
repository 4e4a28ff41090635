"""What follow-up shows besides the risk at the horizon: curves, numbers at risk, and hazards that cross."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from matplotlib.ticker import MaxNLocator

from sidelong.results.rules_records import Curve, Followed
from sidelong.stats.tables import quake
from sidelong.stats.tables.survival import CENSORED, COMPETING, EVENT, Life
from sidelong.tabular import sentences
from sidelong.tabular.candidates import Candidate
from sidelong.tabular.counts import FollowedCounts
from sidelong.tabular.variables import Variable

_MOST_POINTS = 120
_MOST_CURVES = 6
_CROSSING_LEVEL = 0.01


class OverTime:
    def __init__(self, counts: FollowedCounts, variables: Sequence[Variable]) -> None:
        self._counts = counts
        follow_up = counts.follow_up
        longest = float(follow_up.times.max())
        marks = [float(mark) for mark in MaxNLocator(6).tick_values(0, longest or 1) if 0 <= mark <= longest]
        self._reached = np.searchsorted(marks, follow_up.times, "right")
        ends = np.bincount(follow_up.ends, minlength=3).tolist()
        low, high = counts.everyone.interval(counts.everyone)
        self.summary = Followed(
            column=follow_up.timing.column,
            horizon=follow_up.horizon,
            by_default=follow_up.timing.horizon is None,
            estimator="Aalen–Johansen" if ends[COMPETING] else "Kaplan–Meier",
            events=ends[EVENT],
            competing_events=ends[COMPETING],
            censored=ends[CENSORED],
            competing=follow_up.timing.competing,
            risk=float(counts.everyone.risks[-1]),
            interval=(float(low), float(high)),
            marks=tuple(marks),
            longest=longest,
            crossings={v.name: time for v in variables if (time := self._crossing(v)) is not None},
        )

    def curves(self, candidate: Candidate, columns: Sequence[Variable]) -> tuple[Curve, ...]:
        """One for each level of the column, or for the four groups of a pair."""
        groups = self._groups(candidate, columns)
        life, follow_up = Life(self._counts.life([groups])), self._counts.follow_up
        known, slots = groups.codes >= 0, len(self.summary.marks) + 1
        left = np.bincount(
            (groups.codes.astype(np.int64) * slots + self._reached)[known], None, groups.size * slots
        )
        at_risk = np.cumsum(left.reshape(-1, slots)[:, ::-1], axis=1)[:, ::-1][:, 1:]
        last = np.zeros(groups.size + 1)
        np.maximum.at(last, groups.codes, follow_up.times)
        curves = []
        for at in np.sort(np.argsort(-life.size, kind="stable")[:_MOST_CURVES]):
            steps = np.flatnonzero(life.counts[at, 1:, EVENT])
            if len(steps) > _MOST_POINTS:
                by_horizon = steps[steps < self._counts.steps_to_horizon][-1:]
                steps = np.union1d(
                    steps[np.linspace(0, len(steps) - 1, _MOST_POINTS).astype(int)], by_horizon
                )
            times = [0.0, *np.minimum(self._counts.edges[steps], last[at]).tolist(), float(last[at])]
            risks = [0.0, *life.risks[at, [*steps, -1]].round(6).tolist()]
            curves.append(Curve(groups.levels[at], tuple(times), tuple(risks), tuple(at_risk[at].tolist())))
        return tuple(curves)

    def _groups(self, candidate: Candidate, columns: Sequence[Variable]) -> Variable:
        if len(columns) == 1:
            return columns[0]
        first, second = (
            v.codes >= cut for v, cut in zip(columns, quake.halves(candidate.table), strict=True)
        )
        codes = np.where(self._counts.present(columns), first * np.int8(2) + second, np.int8(-1))
        return replace(columns[0], levels=tuple(sentences.quarters(candidate)), codes=codes)

    def _crossing(self, variable: Variable) -> float | None:
        life = Life(self._counts.life([variable]) * self._counts.tally([variable]).gain)
        scores = np.arange(variable.size)[None] if variable.ordered else np.eye(variable.size)
        step, p_value = min(map(life.crossing, scores), key=lambda found: found[1])
        crosses = p_value <= _CROSSING_LEVEL / np.sqrt(len(scores))
        return float(f"{self._counts.edges[step]:.2g}") if crosses else None
