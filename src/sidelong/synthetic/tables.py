"""Simulated clinical tables whose true rules are known.

The columns x0, x1, ... are independent unless a function says otherwise. The target is y.
"""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from scipy import special, stats

# How a risk can follow a column's rank, from 0 to 1: straight, late, early, and in one step.
_SHAPES = (lambda u: u, lambda u: u**3, lambda u: 1 - (1 - u) ** 3, lambda u: 1.0 * (u > np.median(u) - 1e-9))


@dataclass(frozen=True)
class Simulated:
    data: pa.Table
    truth: dict[tuple[str, ...], str]  # the direction of each planted rule of the kind asked for
    effects: dict[str, np.ndarray] = field(default_factory=dict)


def noise(rows: int, seed: int, columns: int = 20, visits: int = 1) -> Simulated:
    """No rules. The outcome is rare, common or in four grades, and a twentieth of the cells are missing.

    With `visits`, each row becomes 1 to that many rows of one `patient`, in which half the columns change.
    """
    rng = np.random.default_rng(seed)
    chances = ([0.95, 0.05], [0.8, 0.2], [0.5, 0.5], [0.5, 0.25, 0.15, 0.1])[rng.integers(4)]
    outcome = rng.permutation(np.searchsorted(np.cumsum(chances), (np.arange(rows) + 0.5) / rows))
    patient = np.repeat(np.arange(rows), rng.integers(1, visits + 1, rows))
    fixed, changing = _columns(rng, rows, columns), _columns(rng, len(patient), columns)
    values = [fixed[i][patient] if i < columns / 2 else changing[i] for i in range(columns)]
    data = _table([pa.array(v, mask=rng.random(len(v)) < 0.05) for v in values], outcome[patient])
    return Simulated(data.append_column("patient", pa.array(patient)) if visits > 1 else data, {})


def monotonic(rows: int, seed: int, columns: int = 20, planted: int = 8) -> Simulated:
    """A logistic model. Each planted column changes the log odds by 0.15 to 0.5 a standard deviation."""
    rng = np.random.default_rng(seed)
    values = _columns(rng, rows, columns)
    parts, truth = _planted(rng, values, planted)
    log_odds = sum(parts.values(), np.zeros(rows))
    return Simulated(_table(values, rng.random(rows) < special.expit(log_odds - 0.8)), truth)


def synergies(rows: int, seed: int, columns: int = 12, planted: int = 3) -> Simulated:
    """Risks that add, but for pairs whose highest and lowest values differ from the sum by 0.12 to 0.25."""
    rng = np.random.default_rng(seed)
    values = _columns(rng, rows, columns)
    scaled = [(ranks - ranks.min()) / np.ptp(ranks) - 0.5 for ranks in map(_ranks, values)]
    risk = 0.5 + rng.uniform(-0.6, 0.6, columns) / columns @ np.array(scaled)
    truth: dict[tuple[str, ...], str] = {}
    for first, second in np.sort(rng.choice(columns, (planted, 2), replace=False)):
        size = rng.choice([-1, 1]) * rng.uniform(0.12, 0.25)
        risk += size * scaled[first] * scaled[second]
        truth[(f"x{first}", f"x{second}")] = "+" if size > 0 else "-"
    return Simulated(_table(values, rng.random(rows) < risk), truth)


def u_shaped(rows: int, seed: int, lowest: float = 0.5) -> Simulated:
    """Along x0, the risk falls to 0.1 at the quantile `lowest`, and is 0.6 at the further end."""
    rng = np.random.default_rng(seed)
    values = _columns(rng, rows, 5)
    risk = 0.1 + 0.5 * ((_ranks(values[0]) - lowest) / max(lowest, 1 - lowest)) ** 2
    return Simulated(_table(values, rng.random(rows) < risk), {})


def censored(rows: int, seed: int, columns: int = 20, planted: int = 8) -> Simulated:
    """Proportional hazards, with the sizes and shapes of `monotonic`, and follow-up in the column `time`.

    Follow-up ends on one date, so `entry` shortens it. One more column, any of the others, hastens drop-out.
    """
    rng = np.random.default_rng(seed)
    values = _columns(rng, rows, columns)
    parts, truth = _planted(rng, values, planted)
    log_hazard = sum(parts.values(), np.zeros(rows))
    event = 8 * (rng.exponential(size=rows) / np.exp(log_hazard)) ** rng.uniform(0.6, 1.4)
    entry = rng.integers(2010, 2020, rows)
    leaves = rng.exponential(20, rows) / np.exp(stats.zscore(_ranks(values[rng.integers(columns)])))
    ends = np.minimum(2021 - entry - rng.random(rows), leaves)
    data = _table(values, event <= ends).append_column("entry", pa.array(entry))
    return Simulated(data.append_column("time", pa.array(np.ceil(365 * np.minimum(event, ends)))), truth)


def confounded(
    rows: int, seed: int, outcome: str = "binary", columns: int = 20, planted: int = 8
) -> Simulated:
    """Every column follows `age`, along a line or a curve, and age acts on the outcome along a curve too.

    So nearly every column goes with the outcome, and a planted effect may be hidden or reversed. `outcome` is
    "binary", "graded", "numeric" or "censored". `effects` gives each column's part in the true model.
    """
    rng = np.random.default_rng(seed)
    age = rng.uniform(-1.7, 1.7, rows)
    values = []
    for own in _columns(rng, rows, columns):
        drift = rng.uniform(-1, 1) * (age if rng.random() < 0.5 else np.abs(age + 0.5))
        values.append(np.sort(own)[np.argsort(np.argsort(drift + rng.normal(size=rows)))])
    parts, truth = _planted(rng, values, planted, (0.08, 0.35))
    linear = sum(parts.values()) + 0.7 * age + 0.25 * age**2
    latent, extra = linear + rng.logistic(size=rows), {"age": (55 + 15 * age).round(1)}
    y = {"binary": latent > 1, "graded": np.digitize(latent, [-1, 1, 2.5]), "numeric": 120 + 8 * latent}.get(
        outcome
    )
    if y is None:
        event, ends = 8 * rng.exponential(size=rows) / np.exp(linear), rng.uniform(1, 10, rows)
        y, extra["time"] = event <= ends, np.ceil(365 * np.minimum(event, ends))
    data = _table(values, y)
    for name, column in extra.items():
        data = data.append_column(name, pa.array(column))
    return Simulated(data, truth, parts)


def _planted(
    rng: np.random.Generator, values: list[np.ndarray], planted: int, sizes: tuple[float, float] = (0.15, 0.5)
) -> tuple[dict[str, np.ndarray], dict[tuple[str, ...], str]]:
    parts = {}
    truth: dict[tuple[str, ...], str] = {}
    for index in rng.choice(len(values), planted, replace=False):
        ranks = _ranks(values[index])
        shaped = _SHAPES[rng.integers(len(_SHAPES))](ranks)
        slope = rng.choice([-1, 1]) * rng.uniform(*sizes)
        parts[f"x{index}"] = slope * stats.zscore(shaped if shaped.std() else ranks)
        truth[(f"x{index}",)] = "+" if slope > 0 else "-"
    return parts, truth


def _columns(rng: np.random.Generator, rows: int, count: int) -> list[np.ndarray]:
    """In turn: a measurement, a skewed one, a grade from 1 to 4, and a yes or no."""
    kinds = (
        lambda: rng.normal(50, 10, rows).round(1),
        lambda: rng.lognormal(0, 1, rows).round(2),
        lambda: rng.choice(4, rows, p=[0.4, 0.3, 0.2, 0.1]) + 1,
        lambda: (rng.random(rows) < rng.uniform(0.15, 0.5)).astype(int),
    )
    return [kinds[index % len(kinds)]() for index in range(count)]


def _ranks(values: np.ndarray) -> np.ndarray:
    return stats.rankdata(values) / len(values)


def _table(values: list, outcome: np.ndarray) -> pa.Table:
    return pa.table(
        {**{f"x{index}": column for index, column in enumerate(values)}, "y": outcome.astype(int)}
    )
