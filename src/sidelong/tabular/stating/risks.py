"""The risks that a rule quotes: plain shares, or estimates from follow-up."""

from dataclasses import dataclass

import numpy as np

from sidelong.results.rules_records import Risk
from sidelong.stats.tables.contingency import wilson
from sidelong.stats.tables.survival import Life


@dataclass(frozen=True)
class Risks:
    """Flat arrays, with an entry for each group."""

    risk: np.ndarray
    low: np.ndarray
    high: np.ndarray
    worth: np.ndarray  # in independent, uncensored rows; 0 where the risk cannot be given
    patients: np.ndarray | None  # None for a model's risks, which have no sampling error
    bounds: np.ndarray  # where follow-up ended early, so that the risk is at least this

    @classmethod
    def counted(cls, cells: np.ndarray, gain: float | None) -> "Risks":
        events, n = cells.reshape(-1, 2).T
        risk = np.clip(events / np.maximum(n, 1e-300), 0, 1)
        return cls(risk, *wilson(risk, n), n, n / gain if gain else None, np.zeros(len(n), bool))

    @classmethod
    def followed(cls, life: Life, worth: np.ndarray, everyone: Life, gain: float) -> "Risks":
        """`life` ends at the horizon."""
        life = Life(life.counts.reshape(-1, *life.counts.shape[-2:]))
        low, high = Life(life.counts * gain).interval(everyone)
        high = np.where(life.is_known, high, 1)
        return cls(life.risks[:, -1], low, high, worth.ravel(), life.size, ~life.is_known)

    @property
    def cells(self) -> np.ndarray:
        """(events, rows) for each group."""
        return np.column_stack([self.risk * self.worth, self.worth])

    def record(self, at: int, levels: tuple[str, ...]) -> Risk:
        risk = float(self.risk[at])
        if self.patients is None:
            return Risk(levels, risk if self.worth[at] else None)
        n = float(self.patients[at])
        if not n or self.bounds[at]:
            return Risk(levels, None, None, n, risk if n else None)
        return Risk(levels, risk, (float(self.low[at]), float(self.high[at])), n)
