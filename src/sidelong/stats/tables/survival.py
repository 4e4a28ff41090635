"""Risks from censored follow-up, for many groups at once.

A life table holds counts shaped (groups..., steps + 1, 3). The last axis is how follow-up ended. An event is
counted in the step in which it fell, from 1, and a censored patient in the last step that they completed.
statsmodels estimates one group at a time and gives no variance for weighted rows, whereas a search for
rules needs thousands of groups. The tests hold these estimates equal to its own and to R's.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sidelong.stats.tables.contingency import Z95, wilson

CENSORED, EVENT, COMPETING = range(3)
_LEAST_FOLLOWED = 5  # patients who would be followed to the horizon, if none had an event
_MOST_OPEN = 0.2  # the share of a group whose fate may be open when its follow-up ends


def on_steps(
    times: np.ndarray, ends: np.ndarray, horizon: float, most: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The time at which each step ends, and each row's place in a flat life table.

    Each event time is a step, and so is the horizon. Past `most` of them a step holds several, and a patient
    censored within it completes it by lot, with the share of its hazard that they outlasted as the chance.
    """
    happened = np.sort(times[ends != CENSORED])
    edges = np.unique(happened)
    if len(edges) > most:
        edges = np.quantile(happened, np.arange(1, most + 1) / most, method="inverted_cdf")
        edges = np.append(edges, happened[happened <= horizon][-1:])
    edges = np.union1d(edges, [horizon])
    steps = np.searchsorted(edges, times) + 1
    censored = np.flatnonzero(ends == CENSORED)
    completed = np.searchsorted(edges, times[censored], "right")
    hazard = np.append(0, np.cumsum(1 / (len(times) - np.searchsorted(np.sort(times), happened))))
    before = hazard[[0, *np.searchsorted(happened, edges, "right"), -1]]
    outlasted = hazard[np.searchsorted(happened, times[censored], "right")] - before[completed]
    steps[censored] = completed + (rng.random(len(censored)) * np.diff(before)[completed] < outlasted)
    return edges, steps * 3 + ends


@dataclass(frozen=True)
class Life:
    """The Aalen-Johansen estimate, which is Kaplan and Meier's where no event competes."""

    counts: np.ndarray

    def until(self, steps: int) -> "Life":
        kept = self.counts[..., : steps + 1, :].copy()
        kept[..., -1, CENSORED] += self.counts[..., steps + 1 :, :].sum(axis=(-2, -1))
        return Life(kept)

    @cached_property
    def size(self) -> np.ndarray:
        return self._left[..., 0]

    @cached_property
    def at_risk(self) -> np.ndarray:
        return self._left[..., 1:]

    @cached_property
    def risks(self) -> np.ndarray:
        """By the end of each step. It stays level once nobody is at risk."""
        return np.cumsum(self.free[..., :-1] * self._hazards[0], axis=-1).clip(0, 1)

    @cached_property
    def free(self) -> np.ndarray:
        """The chance of no event of either kind: at the start, and after each step."""
        spared = np.cumprod((1 - self._hazards[1]).clip(0), axis=-1)
        return np.concatenate([np.ones_like(spared[..., :1]), spared], axis=-1)

    @property
    def is_known(self) -> np.ndarray:
        """Whether someone was followed to the end, or nobody was left to follow."""
        return (self.at_risk[..., -1] > 0) | (self.free[..., -1] < 1e-12)

    def interval(self, pooled: "Life") -> tuple[np.ndarray, np.ndarray]:
        """95% limits of the last risk: Greenwood's variance on the log-log scale, or Wilson's at 0 and 1."""
        risk, competes = self.risks[..., -1], pooled.counts[..., COMPETING].any()
        error = np.sqrt(_ratio(self.free[..., :-1] ** 2 * self._spreads, self.at_risk).sum(axis=-1))
        chance = np.clip(risk if competes else 1 - risk, 1e-12, 1 - 1e-12)
        power = np.exp(np.minimum(Z95 * error / (chance * -np.log(chance)), 50))
        low, high = chance**power, chance ** (1 / power)
        limits = (low, high) if competes else (1 - high, 1 - low)
        low, high = np.where(error > 1e-7, limits, wilson(risk, self._worth(pooled)))
        return low, high

    def as_uncensored(self, pooled: "Life") -> np.ndarray:
        """(spared, events) of as many uncensored patients as would give the last risk as precisely.

        A group whose risk is not known has none. One in which nearly all had the event before its follow-up
        ended is too telling to drop, so the few who were left are given everyone's risk.
        """
        last = np.maximum((self.at_risk > 0).sum(axis=-1), 1)
        still_open = np.where(self.is_known, 0, self.free[..., -1])
        risk = np.minimum(self.risks[..., -1] + still_open * pooled._to_come[last], 1)
        followed = self._followed[..., -1]
        enough = (followed > 1 - 1e-9) | (followed * self.size >= _LEAST_FOLLOWED)
        worth = self._worth(pooled) * (enough & (still_open <= _MOST_OPEN))
        return np.stack([worth * (1 - risk), worth * risk], axis=-1)

    @cached_property
    def _left(self) -> np.ndarray:
        ended = self.counts[..., CENSORED] + self.counts[..., EVENT] + self.counts[..., COMPETING]
        return np.cumsum(ended[..., ::-1], axis=-1)[..., ::-1]

    @cached_property
    def _hazards(self) -> tuple[np.ndarray, np.ndarray]:
        """Of the event, and of either kind."""
        own, other = (_ratio(self.counts[..., 1:, end], self.at_risk) for end in (EVENT, COMPETING))
        return own, own + other

    @cached_property
    def _to_come(self) -> np.ndarray:
        """The risk that remains for a patient who is free of events: at the start, and after each step."""
        so_far = np.concatenate([np.zeros_like(self.risks[..., :1]), self.risks], axis=-1)
        return _ratio(so_far[..., -1:] - so_far, self.free)

    @cached_property
    def _spreads(self) -> np.ndarray:
        """The variance that each step adds to the fate of a patient who starts it."""
        own, either = self._hazards
        return (own + (1 - either) * self._to_come[..., 1:] ** 2 - self._to_come[..., :-1] ** 2).clip(0)

    @cached_property
    def _followed(self) -> np.ndarray:
        """The chance of not being censored before each step. It stays level once nobody is at risk."""
        chances = _ratio(self.at_risk, self.free[..., :-1] * self.size[..., None])
        return np.minimum.accumulate(np.where(chances > 0, chances, 1), axis=-1)

    def _worth(self, pooled: "Life") -> np.ndarray:
        """Everyone's hazards are used, so that a group's weight does not depend on its own luck."""
        weights = pooled.free[:-1] * pooled._spreads + 1e-15
        return self.size * weights.sum() / (weights / self._followed).sum(axis=-1)


def _ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 1e-12, bottom, np.inf)
