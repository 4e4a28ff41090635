"""What follow-up shows besides the risk at the horizon: its counts, and curves with the numbers at risk."""

import numpy as np
from matplotlib.ticker import MaxNLocator

from sidelong.results.rules_records import Curve, Followed
from sidelong.stats.tables.survival import CENSORED, COMPETING, EVENT, Life, on_steps
from sidelong.tabular import sentences
from sidelong.tabular.candidates import Candidate
from sidelong.tabular.cohort import Cohort
from sidelong.tabular.counts import STATED_STEPS
from sidelong.tabular.models import Models
from sidelong.tabular.options import RulesOptions, listed

_MOST_POINTS = 120
_MOST_CURVES = 6


class OverTime:
    """A row that is an interval counts under the values that it has then, as Simon and Makuch (1984) do."""

    def __init__(self, cohort: Cohort, options: RulesOptions) -> None:
        assert cohort.follow_up
        self._cohort, self._follow_up = cohort, (follow_up := cohort.follow_up)
        rng, longest = np.random.default_rng(options.seed), float(follow_up.times.max())
        self._edges, self._places = on_steps(
            follow_up.times, follow_up.ends, follow_up.horizon, STATED_STEPS, rng
        )
        self._steps = int(np.searchsorted(self._edges, follow_up.horizon, "right"))
        self._weights = cohort.sampling.weights
        if cohort.patients is not None and not (cohort.survey or cohort.has_intervals):
            self._weights = 1 / np.bincount(cohort.patients)[cohort.patients]
        ends = np.bincount(follow_up.ends, minlength=3).tolist()
        risk, low, high = self._everyone()
        self.summary = Followed(
            column=follow_up.column,
            horizon=follow_up.horizon,
            by_default=options.horizon is None,
            estimator="Aalen–Johansen" if ends[COMPETING] else "Kaplan–Meier",
            events=ends[EVENT],
            competing_events=ends[COMPETING],
            censored=int((follow_up.ends[follow_up.last_rows(cohort.patients)] == CENSORED).sum()),
            competing=tuple(str(value).strip() for value in listed(options.competing)),
            risk=risk,
            interval=(low, high),
            marks=tuple(
                float(mark) for mark in MaxNLocator(6).tick_values(0, longest) if 0 <= mark <= longest
            ),
            longest=longest,
            crossings={},
            start=follow_up.start if cohort.has_intervals else None,
            landmark=options.landmark and float(options.landmark),
        )

    def curves(self, candidate: Candidate) -> tuple[Curve, ...]:
        """One for each level of the column, or for the four groups of a pair. They are not adjusted."""
        first, *others = (self._cohort.variable(name, "") for name in candidate.names)
        codes, labels = first.codes, list(first.levels)
        if others:
            quarter = 2 * (codes >= candidate.halves[0]) + (others[0].codes >= candidate.halves[1])
            codes, labels = (
                np.where((codes | others[0].codes) < 0, -1, quarter),
                sentences.quarters(candidate),
            )
        life, sizes = self._life(codes, len(labels)), np.bincount(codes + 1, minlength=len(labels) + 1)[1:]
        curves = []
        for at in np.sort(np.argsort(-sizes, kind="stable")[: min(_MOST_CURVES, np.count_nonzero(sizes))]):
            own, steps = self._follow_up.take(codes == at), np.flatnonzero(life.counts[at, 1:, EVENT])
            if len(steps) > _MOST_POINTS:
                spread = steps[np.linspace(0, len(steps) - 1, _MOST_POINTS).astype(int)]
                steps = np.union1d(spread, steps[steps < self._steps][-1:])
            last, starts = float(own.times.max()), 0 if own.starts is None else own.starts
            at_risk = (((starts < mark) | (starts == 0)) & (own.times >= mark) for mark in self.summary.marks)
            times = (0.0, *np.minimum(self._edges[steps], last).tolist(), last)
            risks = (0.0, *life.risks[at, [*steps, -1]].round(6).tolist())
            curves.append(Curve(labels[at], times, risks, tuple(int(each.sum()) for each in at_risk)))
        return tuple(curves)

    def _life(self, codes: np.ndarray, size: int) -> Life:
        slots = 3 * (len(self._edges) + 1)
        group = (codes.astype(np.int64) + 1) * slots
        counts = np.bincount(group + self._places, self._weights, (size + 1) * slots).astype(float)
        if self._follow_up.starts is not None:  # to enter late is the reverse of being censored
            entry = 3 * np.searchsorted(self._edges, self._follow_up.starts, "right") + CENSORED
            counts -= np.bincount(group + entry, self._weights, len(counts))
        return Life(counts.reshape(size + 1, -1, 3)[1:])

    def _everyone(self) -> tuple[float, float, float]:
        models = Models(self._cohort)
        if (self._cohort.survey or self._cohort.has_intervals) and (model := models.with_()):
            risk, gradient = model.predicted({}, np.ones((1, 1)))
            low, high = models.limits(model, risk, gradient)
            return float(risk[0]), float(low[0]), float(high[0])
        life = Life(self._life(np.zeros(len(self._places), int), 1).counts[0]).until(self._steps)
        low, high = life.interval(life)
        return float(life.risks[-1]), float(low), float(high)
