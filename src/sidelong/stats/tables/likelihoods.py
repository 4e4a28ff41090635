"""The likelihood of each kind of outcome: numbers, grades (or yes and no), and times to an event.

statsmodels has these models, but its Cox and ordinal ones take no weights, none allows for a survey's strata,
and each copies the design several times. The tests hold the estimates here equal to its own and to R's.

A design is float32 and shaped (rows, terms), so that a million rows fit in memory. Sums are in float64.
Parameters are the terms' coefficients and then the intercepts.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np
from scipy import special

_BLOCK = 8_192  # rows


def blocks(design: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    for start in range(0, len(design), _BLOCK):
        rows = slice(start, start + _BLOCK)
        yield rows, design[rows].astype(float)


def gram(design: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """X'WX, for weights from 0 up."""
    total, roots = np.zeros((design.shape[1],) * 2), np.sqrt(weights.clip(0))
    for rows, block in blocks(design):
        block *= roots[rows, None]
        total += block.T @ block
    return total


def _across(values: np.ndarray, design: np.ndarray) -> np.ndarray:
    return np.sum([values[..., rows] @ block for rows, block in blocks(design)], axis=0)


@dataclass
class Likelihood:
    """`move` goes to new parameters, and the other methods describe the likelihood there."""

    outcome: np.ndarray
    weights: np.ndarray

    def __post_init__(self) -> None:
        self.residuals = np.empty(0)  # each row's slope of the log-likelihood in its linear predictor
        self.curvature = self.weights  # and how fast that falls

    def take(self, rows: slice) -> Self:
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(self, **{name: value[rows] for name, value in own.items() if np.ndim(value)})

    def intercepts(self) -> np.ndarray:
        """Those of the model with no terms."""
        return np.empty(0)

    def move(self, linear: np.ndarray, intercepts: np.ndarray) -> float:
        """The log-likelihood."""
        raise NotImplementedError

    def information(self, design: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def score(self, design: np.ndarray) -> np.ndarray:
        return np.append(_across(self.residuals, design), [each.sum() for each in self._intercept_scores()])

    def scores(self, design: np.ndarray) -> Iterator[np.ndarray]:
        """For each parameter, what each row adds to its score."""
        yield from (self.residuals * column for column in design.T)
        yield from self._intercept_scores()

    def _intercept_scores(self) -> Iterator[np.ndarray]:
        yield from ()


def _bordered(design: np.ndarray, curvature: np.ndarray, sides: np.ndarray, corner: np.ndarray) -> np.ndarray:
    return np.block([[gram(design, curvature), sides.T], [sides, corner]])


class Linear(Likelihood):
    """Least squares."""

    def intercepts(self) -> np.ndarray:
        return np.array([np.average(self.outcome, weights=self.weights)])

    def move(self, linear: np.ndarray, intercepts: np.ndarray) -> float:
        self.errors = self.outcome - linear - intercepts[0]
        self.residuals = self.weights * self.errors
        return -float(self.residuals @ self.errors) / 2

    def information(self, design: np.ndarray) -> np.ndarray:
        sides = _across(self.weights[None], design)
        return _bordered(design, self.weights, sides, np.array([[self.weights.sum()]]))

    def _intercept_scores(self) -> Iterator[np.ndarray]:
        yield self.residuals


class Logistic(Likelihood):
    """An outcome of 0 or 1."""

    def intercepts(self) -> np.ndarray:
        return special.logit([np.clip(np.average(self.outcome, weights=self.weights), 1e-9, 1 - 1e-9)])

    def move(self, linear: np.ndarray, intercepts: np.ndarray) -> float:
        chance = special.expit(linear + intercepts[0])
        self.residuals = self.weights * (self.outcome - chance)
        self.curvature = self.weights * chance * (1 - chance)
        return float(self.weights @ np.log(np.abs(1 - self.outcome - chance).clip(1e-300)))

    def information(self, design: np.ndarray) -> np.ndarray:
        sides = _across(self.curvature[None], design)
        return _bordered(design, self.curvature, sides, np.array([[self.curvature.sum()]]))

    def _intercept_scores(self) -> Iterator[np.ndarray]:
        yield self.residuals


class Ordinal(Likelihood):
    """Proportional odds. Intercept k gives the chance of a grade above the k-th lowest that occurs."""

    def __post_init__(self) -> None:
        self.grades, self._places = np.unique(self.outcome, return_inverse=True)

    def intercepts(self) -> np.ndarray:
        return special.logit(1 - np.cumsum(np.bincount(self._places, self.weights))[:-1] / self.weights.sum())

    def move(self, linear: np.ndarray, intercepts: np.ndarray) -> float:
        if (np.diff(intercepts) >= 0).any():
            return -np.inf
        cuts = np.concatenate([[np.inf], intercepts, [-np.inf]])
        self._reaches, self._passes = (special.expit(linear + cuts[self._places + up]) for up in (0, 1))
        self._chance = (self._reaches - self._passes).clip(1e-100)
        self._slopes = self._reaches * (1 - self._reaches), self._passes * (1 - self._passes)
        self.curvature = self.weights * sum(self._slopes)
        self.residuals = self.weights * (1 - self._reaches - self._passes)
        return float(self.weights @ np.log(self._chance))

    def information(self, design: np.ndarray) -> np.ndarray:
        lower, upper = self._slopes
        rise, fall = lower / self._chance, upper / self._chance

        def by_grade(values: np.ndarray) -> np.ndarray:
            return np.bincount(self._places, self.weights * values)

        own = by_grade(rise * (rise - 1 + 2 * self._reaches))[1:]
        own += by_grade(fall * (fall + 1 - 2 * self._passes))[:-1]
        between = -by_grade(rise * fall)[1:-1]
        sides = np.array([_across(each, design) for each in self._at_each_cut(lower, upper)])
        corner = np.diag(own) + np.diag(between, 1) + np.diag(between, -1)
        return _bordered(design, self.curvature, sides, corner)

    def _intercept_scores(self) -> Iterator[np.ndarray]:
        return self._at_each_cut(self._slopes[0] / self._chance, -self._slopes[1] / self._chance)

    def _at_each_cut(self, just_above: np.ndarray, just_below: np.ndarray) -> Iterator[np.ndarray]:
        for cut in range(len(self.grades) - 1):
            yield self.weights * (just_above * (self._places == cut + 1) + just_below * (self._places == cut))


@dataclass
class Cox(Likelihood):
    """Proportional hazards, with Efron's treatment of ties. A row is at risk in (start, stop].

    Of d tied events, the l-th is set against those at risk, less l/d of each of the d.
    """

    stops: np.ndarray
    starts: np.ndarray | None
    horizon: float

    def __post_init__(self) -> None:
        self._dead = np.flatnonzero(self.outcome)
        self.times, self._when, ties = np.unique(self.stops[self._dead], False, True, True)
        self._until = np.searchsorted(self.times, self.stops, "right")
        self._since = None if self.starts is None else np.searchsorted(self.times, self.starts, "right")
        self._died = self._among_dead(self.weights)
        self._turn = np.repeat(np.arange(len(ties)), ties)  # the time of each event, in order
        self._gone = (np.arange(len(self._turn)) - (np.cumsum(ties) - ties)[self._turn]) / ties[self._turn]
        self._mean_weight = (self._died / ties)[self._turn]
        self._survival = np.cumprod(np.append(1, 1 - self._died / self._at_risk(self.weights)))[:-1]

    def move(self, linear: np.ndarray, intercepts: np.ndarray) -> float:
        linear = linear.clip(-200, 200)
        self._risk = self.weights * np.exp(linear)
        total = self._at_risk(self._risk)[self._turn] - self._gone * self._among_dead(self._risk)[self._turn]
        if not (total > 0).all():
            return -np.inf
        step = self._mean_weight / total
        self._hazard = [np.bincount(self._turn, step * self._gone**power) for power in (0, 1)]
        self._squared = [np.bincount(self._turn, step / total * self._gone**power) for power in (0, 1, 2)]
        self.curvature = self._exposure(*self._hazard)
        self.residuals = self.weights * self.outcome - self.curvature
        self._sums: tuple[np.ndarray, np.ndarray] | None = None
        return float((self.weights * self.outcome) @ linear - self._mean_weight @ np.log(total))

    def information(self, design: np.ndarray, by_time: np.ndarray | float = 1.0) -> np.ndarray:
        everyone, dead = self._term_sums(design)
        whole, mixed, tied = (each * by_time for each in self._squared)
        ties = np.flatnonzero(self._squared[1])
        cross = (everyone[ties].T * mixed[ties]) @ dead[ties]
        means = gram(everyone, whole) - cross - cross.T + gram(dead[ties], tied[ties])
        return gram(design, self._exposure(*(each * by_time for each in self._hazard))) - means

    def scores(self, design: np.ndarray) -> Iterator[np.ndarray]:
        whole, mixed, tied = self._squared
        for column, everyone, dead in zip(
            design.T, *(each.T for each in self._term_sums(design)), strict=True
        ):
            own = self.residuals * column
            own += self._exposure(whole * everyone - mixed * dead, mixed * everyone - tied * dead)
            mean = (self._hazard[0] * everyone - self._hazard[1] * dead) / self._died
            own[self._dead] -= self.weights[self._dead] * mean[self._when]
            yield own

    def baseline(self, design: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, float]:
        """The log hazard by the horizon, its gradient, each row's influence on it, and its variance."""
        early = self.times <= self.horizon
        total = max(float(self._hazard[0] @ early), 1e-300)
        everyone, dead = self._term_sums(design)
        whole, mixed = (each * early / total for each in self._squared[:2])
        influence = -self._exposure(whole, mixed)
        influence[self._dead] += (
            self.weights[self._dead] * (self._hazard[0] * early / self._died)[self._when] / total
        )
        return float(np.log(total)), mixed @ dead - whole @ everyone, influence, float(whole.sum() / total)

    def accrued(self, times: np.ndarray) -> np.ndarray:
        """The share of the hazard by the horizon that has accrued by each time."""
        hazard = np.append(0, np.cumsum(self._hazard[0] * (self.times <= self.horizon)))
        return hazard[np.searchsorted(self.times, times, "right")] / max(hazard[-1], 1e-300)

    def drift(self, design: np.ndarray, inverse: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Grambsch and Therneau's score for coefficients that change with time, and its variance."""
        clock = 1 - self._survival
        own = -self._exposure(*(each * clock for each in self._hazard))
        own[self._dead] += self.weights[self._dead] * clock[self._when]
        mixed = self.information(design, clock)
        return _across(own, design), self.information(design, clock**2) - mixed @ inverse @ mixed

    def _term_sums(self, design: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each term times risk, summed at each event time: over those at risk, and over its events."""
        if self._sums is None:
            shape = (len(self.times), design.shape[1])
            self._sums = np.empty(shape, order="F"), np.empty(shape, order="F")
            for at, column in enumerate(design.T):
                weighted = self._risk * column
                self._sums[0][:, at], self._sums[1][:, at] = (
                    self._at_risk(weighted),
                    self._among_dead(weighted),
                )
        return self._sums

    def _at_risk(self, values: np.ndarray) -> np.ndarray:
        leaving = np.bincount(self._until, values, len(self.times) + 1)
        if self._since is not None:
            leaving -= np.bincount(self._since, values, len(leaving))
        return np.cumsum(leaving[:0:-1])[::-1]

    def _among_dead(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self._when, values[self._dead], len(self.times))

    def _exposure(self, steps: np.ndarray, spared: np.ndarray) -> np.ndarray:
        """Each row's risk, times the `steps` that it was at risk for, less what its own event `spared` it."""
        running = np.append(0, np.cumsum(steps))
        total = running[self._until] - (0 if self._since is None else running[self._since])
        total[self._dead] -= spared[self._when]
        return total * self._risk
