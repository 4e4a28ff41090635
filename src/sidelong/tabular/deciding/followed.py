"""Counting rows whose outcome may be censored."""

from collections.abc import Sequence

import numpy as np

from sidelong.stats.tables.survival import CENSORED, Life, on_steps
from sidelong.tabular.deciding.counts import Counts
from sidelong.tabular.reading.follow_up import FollowUp
from sidelong.tabular.reading.variables import Variable

_TESTED_STEPS, _STATED_STEPS = 48, 5_000


class FollowedCounts(Counts):
    """Its tables hold the uncensored patients that each cell is worth, so every test respects censoring."""

    censors = True

    def __init__(self, target: Variable, follow_up: FollowUp, patients: np.ndarray | None, seed: int) -> None:
        super().__init__(target, patients, seed)
        self.follow_up = follow_up
        times, ends, horizon = follow_up.times, follow_up.ends, follow_up.horizon
        rng = np.random.default_rng(seed)
        edges, states = on_steps(
            times, np.where(times > horizon, CENSORED, ends), horizon, _TESTED_STEPS, rng
        )
        self._sort_into(states, 3 * (len(edges) + 1))
        self._tested = Life(np.bincount(states, self._weights, self._states).reshape(-1, 3))
        self.edges, self._places = on_steps(times, ends, horizon, _STATED_STEPS, rng)
        self.steps_to_horizon = int(np.searchsorted(self.edges, horizon, "right"))
        everyone = np.bincount(self._places, self._weights, 3 * (len(self.edges) + 1))
        self.everyone = Life(everyone.reshape(-1, 3)).until(self.steps_to_horizon)

    def life(self, variables: Sequence[Variable]) -> np.ndarray:
        """Life tables over the whole of follow-up, shaped (levels..., steps + 1, 3)."""
        parts = (1, 3 * (len(self.edges) + 1))
        counted = self._counted(variables, self._places, parts, self._weights_among(variables))[0]
        return counted.reshape(*counted.shape[:-1], -1, 3)

    def outcomes(self, event: np.ndarray) -> np.ndarray:
        return self._tested.pseudo_values()[self._base % self._states]

    def _as_tables(self, counted: np.ndarray) -> np.ndarray:
        return Life(counted.reshape(*counted.shape[:-1], -1, 3)).as_uncensored(self._tested)
