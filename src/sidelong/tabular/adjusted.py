"""QuaKE's rules, read from regression models where counts cannot give the answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from scipy import special

from sidelong.results.rules_records import Profile, Rule, RuleKind
from sidelong.stats.tables import quake
from sidelong.stats.tables.contingency import Step, midranks
from sidelong.tabular.candidates import MULTIPLIED, Candidate, sized
from sidelong.tabular.evidence import Risks, reaching, stated
from sidelong.tabular.models import LEAST_EVENTS, Model, Models, Term
from sidelong.tabular.options import RulesOptions
from sidelong.tabular.variables import Variable

_TOO_FEW = "too few complete rows or events for its model"
_INSEPARABLE = "it does not vary apart from the columns held fixed"
_POINTS = 80  # at which a column is set, shared among its levels
_TURN, _LONE_TURN = 3.0, 1.64  # z of each arm: beside an overall trend, and without one
_ROUGH = 0.8  # by how much an arm's z may be lower in its two levels' own rows
_MOST_PAIRS, _PAIR_BUDGET = 30, 1e11  # that get a model of their own; rows by terms squared, over all of them


@dataclass(frozen=True, eq=False)
class _Levels:
    """A column's levels in a model."""

    view: Variable
    rows: np.ndarray  # of each level
    shares: np.ndarray  # weighted
    points: np.ndarray  # the term at typical rows, shaped (levels, points, coefficients)

    @classmethod
    def of(cls, view: Variable, term: Term, model: Model, weights: np.ndarray | None) -> "_Levels":
        rows = np.flatnonzero(model.rows)
        codes, weights = view.codes[rows], np.ones(len(rows)) if weights is None else weights[rows]
        count = _POINTS // view.size if term.variable.values is not None else 1
        typical = np.full((view.size, count), rows[0])
        for level in range(view.size):
            own = np.flatnonzero(codes == level)
            if len(own := own[:: len(own) // 5_000 + 1]):
                own = (
                    own if term.variable.values is None else own[np.argsort(term.variable.values[rows[own]])]
                )
                below = np.cumsum(weights[own]) / weights[own].sum()
                typical[level] = rows[own[np.searchsorted(below, (np.arange(count) + 0.5) / count)]]
        shares = np.bincount(codes, weights, view.size) / weights.sum()
        points = term.at(typical.ravel()).reshape(view.size, count, -1).astype(float)
        return cls(view, np.bincount(codes, minlength=view.size), shares, points)

    @property
    def seen(self) -> np.ndarray:
        return np.flatnonzero(self.rows)

    def unexplained(self, model: Model) -> tuple[np.ndarray, np.ndarray]:
        """By how much each level's own rows would move its linear predictor, and the variance of that."""
        codes = self.view.codes[model.rows]
        residuals, curvature = (
            np.bincount(codes, each, self.view.size) for each in (model.residuals, model.curvature)
        )
        curvature = np.maximum(curvature, 1e-9)
        return residuals / curvature, float(model.residuals @ model.residuals) / curvature.sum() / curvature

    def predicted(self, model: Model) -> tuple[np.ndarray, np.ndarray]:
        levels, count, size = self.points.shape
        groups = np.kron(np.eye(levels), np.full(count, 1 / count))
        return model.predicted({self.view.name: self.points.reshape(-1, size)}, groups)


class Fitted:
    """Tests each column and pair in a model of its own, and states those that stand."""

    def __init__(self, models: Models, options: RulesOptions) -> None:
        self.models, self._options, self._weights = models, options, models.cohort.sampling.weights
        self._pairs: dict[tuple[str, ...], Model] = {}

    def examine(self, variable: Variable) -> Candidate:
        name, is_ordered = variable.name, variable.ordered and self.models.cohort.target.ordered
        blank = self._blank("monotonic" if is_ordered else "association", variable)
        is_held, model = (
            any(each.name == name for each in self.models.covariates),
            self.models.with_(variable),
        )
        terms = 0 if model is None or is_held or not self.models.covariates else model.background.shape[1]
        if model is None or model.information < LEAST_EVENTS * terms:
            return replace(blank, objection=_TOO_FEW)
        fit, fine = model.fit, self._levels(variable.finer or variable, model)
        means = fine.points.mean(axis=1)[fine.seen]
        apart = model.contrast(name, means[1:] - means[0])
        if not len(apart) or not fit.estimable(apart).all() or (not is_held and model.is_determined(name)):
            return replace(blank, objection=_INSEPARABLE)
        candidate = replace(
            blank, table=self._table(self._levels(variable, model), model), p_value=fit.p_value(apart)
        )
        if not is_ordered:
            return candidate
        centred = means - fine.shares[fine.seen] @ means
        by_rank = np.linalg.lstsq(centred, midranks(fine.shares[fine.seen]), 1e-8)[0]
        trends = np.array([model.slope(name, shape) for shape in (by_rank, model.terms[name].straight)])
        z = trends @ fit.coefficients / fit.error(trends, cautious=True)
        p_trends = 2 * special.stdtr(fit.freedom, -np.abs(z))
        p_value = candidate.p_value if len(apart) == 1 else _combined([*p_trends, candidate.p_value])
        rise, fall = self._arms(model, fine)
        weaker = -special.ndtri(max(rise.p_value, fall.p_value))
        if weaker > (_TURN if p_trends[0] < 0.01 else _LONE_TURN):
            turned = replace(candidate, kind="non_monotonic", variables=(fine.view,), steps=(rise, fall))
            return replace(turned, table=self._table(fine, model), p_value=p_value)
        sign = (
            np.sign(z[np.abs(z).argmax()]) if p_trends.min() < 0.05 else np.sign(fall.p_value - rise.p_value)
        )
        return sized(replace(candidate, sign=int(sign), p_value=p_value), self._options)

    def examine_pairs(self, pairs: Sequence[tuple[Variable, ...]]) -> list[Candidate]:
        """The pairs whose residuals most suggest a synergy get a model. The rest count as failed tests."""
        found = [replace(self._blank("synergy", *pair), p_value=1.0) for pair in pairs]
        if not pairs or (base := self.models.with_()) is None:
            return found
        hints = self._hints(pairs, base)
        most = int(
            np.clip(_PAIR_BUDGET / base.rows.sum() / (base.background.shape[1] + 9) ** 2, 3, _MOST_PAIRS)
        )
        for at in np.argsort(hints)[:most].tolist():
            if hints[at] <= min(0.1, 2 * self._options.q * most / len(pairs)):
                found[at] = self._pair(found[at])
        return found

    def describe(self, candidate: Candidate) -> Rule:
        is_pair, name = candidate.kind == "synergy", candidate.names[0]
        model = self._pairs[candidate.names] if is_pair else self.models.with_(*candidate.variables[:1])
        assert model
        if is_pair:
            cells, groups = self._cells(candidate, model)
        else:
            levels = self._levels(candidate.variables[0], model)
            cells = groups = (*levels.predicted(model), levels.rows, levels.shares)
        rule, parts, signs = stated(
            candidate, candidate.outcome, self._risks(model, *cells), self._risks(model, *groups)
        )
        half = model.fit.z95 * float(model.fit.error(signs @ groups[1][parts]))
        rows = int(model.rows.sum())
        rule = replace(
            rule,
            effect_interval=(rule.effect - half, rule.effect + half),
            rows=rows,
            missing=len(model.rows) - rows,
        )
        if is_pair and not self.models.scale:
            both = model.contrast("", np.eye(3)[0])
            logs = both @ model.fit.coefficients + model.fit.z95 * model.fit.error(both) * np.array(
                [0, -1, 1]
            )
            ratio, low, high = np.exp(logs.clip(-50, 50)).tolist()
            return replace(rule, odds_ratio=ratio, odds_interval=(low, high))
        if is_pair:
            return rule
        rule = replace(rule, profile=self._profile(model, model.terms[name]))
        return self._reaching(rule, candidate, model) if candidate.sign else rule

    def _blank(self, kind: RuleKind, *variables: Variable) -> Candidate:
        models = self.models
        return Candidate(
            kind, variables, models.cohort.target, np.empty(0), outcome=models.outcome, scale=models.scale
        )

    def _levels(self, view: Variable, model: Model) -> _Levels:
        return _Levels.of(view, model.terms[view.name], model, self._weights)

    def _table(self, levels: _Levels, model: Model) -> np.ndarray:
        return self._as_table(levels.predicted(model)[0], levels.shares * levels.rows.sum())

    def _as_table(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        centre, spread = self.models.scale or (0, 1)
        presence = (values - centre) / spread
        return np.stack([1 - presence, presence], axis=-1) * rows[..., None]

    def _risks(
        self, model: Model, values: np.ndarray, gradient: np.ndarray, rows: np.ndarray, shares: np.ndarray
    ) -> Risks:
        low, high = self.models.limits(model, values, gradient)
        return Risks(values, low, high, shares * rows.sum(), rows, np.zeros(len(rows), bool))

    def _arms(self, model: Model, fine: _Levels) -> tuple[Step, Step]:
        """The clearest rise and the clearest fall between two levels.

        A spline overshoots a step. So the change must also show, less clearly, once each level is moved by
        its own rows' mean residual.
        """
        fit, seen, view = model.fit, fine.seen, fine.view
        values = fine.predicted(model)[0][seen]
        shift, noise = (each[seen] for each in fine.unexplained(model))
        lower, upper = quake.level_pairs(len(seen))
        terms = model.contrast(view.name, fine.points.mean(axis=1)[seen])
        errors = fit.error(terms[upper] - terms[lower], cautious=True)
        fitted = terms @ fit.coefficients
        moved = fitted + shift
        smooth = (fitted[upper] - fitted[lower]) / errors
        rough = (moved[upper] - moved[lower]) / np.sqrt(noise[upper] + noise[lower])
        slack = self._options.monotonic_slack * (self.models.scale or (0, 1))[1]
        steps = []
        for way in (1, -1):
            z = np.minimum(way * smooth, way * rough + _ROUGH)
            z = np.where(way * (values[upper] - values[lower]) > slack, z, 0)
            start, end = int(seen[lower[z.argmax()]]), int(seen[upper[z.argmax()]])
            steps.append(Step(start, end, end + 1, float(special.stdtr(fit.freedom, -z.max())), len(z)))
        return steps[0], steps[1]

    def _reaching(self, rule: Rule, candidate: Candidate, model: Model) -> Rule:
        """A spline is too smooth to rule out a short arm, so each level's own rows are asked."""
        column = candidate.variables[0]
        fine = self._levels(column.finer or column, model)
        (values, gradient), (shift, noise) = fine.predicted(model), fine.unexplained(model)
        slopes = gradient[:, model.intercept]
        values, variances = values + slopes * shift, slopes**2 * noise
        if self.models.scale:  # as a risk, in which ten points are a fifth of a standard deviation
            centre, spread = self.models.scale
            values, variances = 0.5 + (values - centre) / spread / 2, variances / spread**2 / 4
        risks = values.clip(1e-4, 1 - 1e-4)
        worth = np.minimum(np.maximum(risks * (1 - risks), 0.01) / np.maximum(variances, 1e-300), fine.rows)
        return reaching(rule, candidate.sign, column, np.column_stack([risks * worth, worth]))

    def _profile(self, model: Model, term: Term) -> Profile | None:
        if term.variable.values is None or not term.line:
            return None
        rows = np.flatnonzero(model.rows)
        rows = rows[:: len(rows) // 20_000 + 1]
        rows = rows[np.argsort(term.variable.values[rows])][
            (np.linspace(0.02, 0.98, 25) * len(rows)).astype(int)
        ]
        numbers, firsts = np.unique(term.variable.values[rows], return_index=True)
        values, gradient = model.predicted({term.variable.name: term.at(rows[firsts])}, np.eye(len(firsts)))
        return Profile(
            *(
                tuple(each.tolist())
                for each in (numbers, values, *self.models.limits(model, values, gradient))
            )
        )

    def _hints(self, pairs: Sequence[tuple[Variable, ...]], base: Model) -> np.ndarray:
        """For each pair, a p-value for the residuals of its four groups not adding up."""
        columns = {each.name: each for pair in pairs for each in pair}
        rows = np.flatnonzero(base.rows)
        weights = (
            np.ones(len(rows)) if self._weights is None else self._weights[rows] / self._weights[rows].mean()
        )
        codes, cuts = (
            np.array([each.codes[rows] for each in columns.values()]),
            [_cut(each) for each in columns.values()],
        )
        sums = np.zeros((4, 2 * len(columns), 2 * len(columns)))
        for start in range(0, len(rows), 20_000):
            part = slice(start, start + 20_000)
            high = codes[:, part] >= np.array(cuts)[:, None]
            sides = np.vstack([~high & (codes[:, part] >= 0), high]).astype(np.float32)
            residuals = base.residuals[part]
            for total, each in zip(sums, (np.ones(1), weights[part], residuals, residuals**2), strict=True):
                total += (sides * each.astype(np.float32)) @ sides.T
        count, weight, total, squares = sums.reshape(4, 2, len(columns), 2, len(columns))
        means = total / np.maximum(weight, 1e-9)
        variance = ((squares - total**2 / np.maximum(count, 1)) / np.maximum(weight, 1e-9) ** 2).sum(
            axis=(0, 2)
        )
        excess = means[1, :, 1] - means[1, :, 0] - means[0, :, 1] + means[0, :, 0]
        p_values = special.chdtrc(1, excess**2 / np.maximum(variance, 1e-300))
        p_values[count.min(axis=(0, 2)) < quake.LEAST_IN_QUADRANT] = 1
        places = {name: at for at, name in enumerate(columns)}
        return np.array([p_values[places[first.name], places[second.name]] for first, second in pairs])

    def _pair(self, candidate: Candidate) -> Candidate:
        first, second = (each.codes >= _cut(each) for each in candidate.variables)
        steps = np.column_stack([first & second, first, second])  # or a step in one would pass for a synergy
        model = self.models.fitted(self.models.terms(*candidate.variables), steps.astype(np.float32))
        if model is None or not model.fit.estimable(term := model.contrast("", np.eye(3)[0])):
            return replace(candidate, objection=_INSEPARABLE if model else _TOO_FEW)
        self._pairs[candidate.names] = model
        candidate = replace(candidate, cuts=(_cut(candidate.variables[0]), _cut(candidate.variables[1])))
        (values, _, _, shares), (quarters, gradient, *_) = self._cells(candidate, model)
        signs, shape = np.array([1, -1, -1, 1]), [each.size for each in candidate.variables]
        excess = signs @ quarters
        p_value = model.fit.p_value(signs @ gradient, values=np.array([excess]))
        table = self._as_table(values.reshape(shape), shares.reshape(shape))
        candidate = sized(replace(candidate, table=table, sign=int(np.sign(excess))), self._options)
        p_term = model.fit.p_value(term) if excess * (term @ model.fit.coefficients) > 0 else 1.0
        objection = MULTIPLIED if p_value <= self._options.q < p_term else candidate.objection
        return replace(candidate, p_value=max(p_value, p_term), objection=objection)

    def _cells(
        self, candidate: Candidate, model: Model
    ) -> tuple[tuple[np.ndarray, ...], tuple[np.ndarray, ...]]:
        """Predictions, their gradient, rows and shares: for each pair of levels, and for the four groups."""
        first, second = (self._levels(each, model) for each in candidate.variables)
        one, other = np.array(list(product(range(first.view.size), range(second.view.size)))).T
        quarter = 2 * (one >= candidate.halves[0]) + (other >= candidate.halves[1])
        settings = {
            first.view.name: first.points.mean(axis=1)[one],
            second.view.name: second.points.mean(axis=1)[other],
        }
        values, gradient = model.predicted(
            settings | {"": np.column_stack([quarter == 3, quarter > 1, quarter % 2])}, np.eye(len(one))
        )
        cell = first.view.codes[model.rows].astype(int) * second.view.size + second.view.codes[model.rows]
        rows, shares = np.bincount(cell, minlength=len(one)), first.shares[one] * second.shares[other]
        members = quarter == np.arange(4)[:, None]
        groups = members * shares / np.maximum(members @ shares, 1e-300)[:, None]
        return (values, gradient, rows, shares), (
            groups @ values,
            groups @ gradient,
            members @ rows,
            members @ shares,
        )


def _cut(variable: Variable) -> int:
    return quake.middle(np.bincount(variable.codes + 1, minlength=variable.size + 1)[1:])


def _combined(p_values: Sequence[float | None]) -> float:
    """Liu and Xie's (2020) Cauchy combination of a trend in ranks, a straight line, and any shape at all."""
    total = np.array([0.4, 0.4, 0.2]) @ (1 / np.tan(np.pi * np.clip(np.array(p_values, float), 1e-300, 0.8)))
    return float(np.arctan2(1, total) / np.pi)
