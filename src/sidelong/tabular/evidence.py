"""From an accepted candidate to a rule: its risks, its effect, and how far it can be trusted."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from sidelong.io.tables.numbers import shown
from sidelong.results.rules_records import Risk, Rule
from sidelong.stats.tables import quake
from sidelong.stats.tables.contingency import between_quarters, contrast_interval, shown_span, wilson
from sidelong.stats.tables.quake import exceedance
from sidelong.stats.tables.survival import Life
from sidelong.tabular import sentences
from sidelong.tabular.candidates import Candidate, examine
from sidelong.tabular.counts import Counts, FollowedCounts
from sidelong.tabular.variables import Variable

_TURN_LEVEL = 0.05


def event_levels(candidate: Candidate) -> np.ndarray:
    """Which of the target's levels count as the outcome whose risk is quoted.

    The upper half of an ordered target, unless the rule shows only at another cut. Of a nominal target,
    the value that the variable bears on most.
    """
    if candidate.outcome:
        return np.array([False, True])
    target = candidate.target
    table = candidate.table.reshape(-1, target.size)
    levels = np.arange(target.size)
    if target.ordered:
        totals = np.bincount(target.codes + 1, minlength=target.size + 1)[1:]
        cut = quake.middle(totals if totals.any() else table.sum(axis=0))
        effects = candidate.sign * _effects_by_cut(candidate.table)
        return levels >= (cut if effects[cut - 1] >= effects.max() / 4 else effects.argmax() + 1)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return levels == ((table - expected) ** 2 / np.maximum(expected, 1e-12)).sum(axis=0).argmax()


def _effects_by_cut(table: np.ndarray) -> np.ndarray:
    if table.ndim == 2:
        above = exceedance(table[table.sum(axis=1) > 0])
        return above[-1] - above[0]
    above = exceedance(quake.quadrants(table, quake.halves(table)))
    return np.nan_to_num(above[1, 1] - above[1, 0] - above[0, 1] + above[0, 0])


def describe(candidate: Candidate, counts: Counts | None) -> Rule:
    """State a rule. `counts` is None where its table comes from a model, and so has no sampling error."""
    event = event_levels(candidate)
    outcome = candidate.outcome or sentences.outcome_of(candidate.target, event)
    cells = by_event(candidate.table, event)
    is_pair = candidate.kind == "synergy"
    cuts = candidate.halves if is_pair else None
    groups = quake.quadrants(cells, cuts) if cuts else cells
    gain = counts.tally(candidate.variables).gain if counts else None
    if isinstance(counts, FollowedCounts):
        outcome = f"{outcome} {counts.follow_up.by}"
        lives = counts.life(candidate.variables)
        risks, quoted = (
            Risks.followed(
                Life(life).until(counts.steps_to_horizon), part[..., 1], counts.everyone, gain or 1
            )
            for life, part in (
                (lives, cells),
                (quake.quadrants(lives, cuts) if cuts else lives, groups),
            )
        )
    else:
        risks, quoted = (Risks.counted(part, gain, candidate.scale) for part in (cells, groups))
    rule, parts, signs = stated(candidate, outcome, risks, quoted)
    if counts:
        rows = counts.tally(candidate.variables).rows
        interval = contrast_interval(quoted.risk[parts], quoted.low[parts], quoted.high[parts], signs)
        rule = replace(rule, effect_interval=interval, rows=rows, missing=len(counts.folds) - rows)
    if not cuts or candidate.scale:
        return rule
    cells = cells * (1 if counts else 1e6 / cells[..., 1].sum())  # so many that a model's penalty is nothing
    ratio, low, high = quake.odds_interaction(cells[..., 0], cells[..., 1], cuts)
    return replace(rule, odds_ratio=ratio, odds_interval=(low, high) if counts else None)


def stated(
    candidate: Candidate, outcome: str, risks: "Risks", quoted: "Risks"
) -> tuple[Rule, np.ndarray, np.ndarray]:
    """The rule in words, the `quoted` groups that its effect compares, and the sign of each."""
    is_pair = candidate.kind == "synergy"
    state = sentences.synergy if is_pair else sentences.single
    sentence, parts, signs = state(candidate, outcome, quoted.cells, quoted.bounds)
    levels, effect = (
        tuple(variable.levels for variable in candidate.variables),
        float(signs @ quoted.risk[parts]),
    )
    rule = Rule(
        kind=candidate.kind,
        variables=candidate.names,
        direction=None if not candidate.sign else "+" if candidate.sign > 0 else "-",
        degree=candidate.degree,
        q_value=candidate.q_value,
        p_value=candidate.p_value,
        sentence=sentence[0].upper() + sentence[1:],
        outcome=outcome,
        effect=effect,
        effect_interval=None,
        levels=levels,
        risks=tuple(risks.record(at, cell) for at, cell in enumerate(product(*levels))),
        comparable_effect=effect if is_pair else between_quarters(quoted.cells, by_risk=not candidate.sign),
        mean_difference=effect if candidate.scale else None,
    )
    return rule, parts, signs


def by_event(table: np.ndarray, event: np.ndarray) -> np.ndarray:
    """(events, rows) in place of the target's levels."""
    return np.stack([table[..., event].sum(axis=-1), table.sum(axis=-1)], axis=-1)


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
    def counted(
        cls, cells: np.ndarray, gain: float | None, scale: tuple[float, float] | None = None
    ) -> "Risks":
        events, n = cells.reshape(-1, 2).T
        if scale:
            means = scale[0] + scale[1] * events / np.maximum(n, 1e-300)
            return cls(means, means, means, n, None, np.zeros(len(n), bool))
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


def qualified(rule: Rule, candidate: Candidate, column: Variable, counts: Counts | None) -> Rule:
    """How far a rule on one `column` reaches, which may have wider levels than those in which it turns."""
    if rule.kind == "synergy":
        return rule
    if counts is None:
        return replace(rule, throughout=True) if rule.kind == "monotonic" else rule
    event = event_levels(candidate)
    if rule.kind == "monotonic":
        return reaching(
            rule, candidate.sign, column, by_event(counts.tally([column.finer or column]).table(), event)
        )
    size = between_quarters(by_event(counts.tally([column]).table(), event), by_risk=True)
    rule = replace(rule, comparable_effect=size)
    if rule.kind == "non_monotonic" and _turns_by_sentinel(column, counts):
        values = " or ".join(map(shown, column.sentinels))
        return replace(
            rule,
            caveat=f"It turns only because of the rows in which {column.name} is {values}, which may mean "
            f'"missing". If it does, use --missing "{column.name}={values.replace(" or ", ",")}".',
        )
    return rule


def reaching(rule: Rule, sign: int, column: Variable, cells: np.ndarray) -> Rule:
    """A monotonic rule with the range over which it is shown. `cells` are those of its finest levels."""
    view = column.finer or column
    low, high = (column.values is not None and view.levels[end] != view.starts[end] for end in (0, -1))
    first, last = shown_span(cells, sign, (low or column.at_cuts, high or column.at_cuts))
    span = (view.starts[first], view.levels[last].removeprefix(f"{view.starts[last]} to "))
    if (first, last) == (0, view.size - 1):
        return replace(rule, throughout=True, holds_over=span)
    if first >= last:
        return replace(rule, throughout=False, caveat="This is an overall trend; it may turn at either end.")
    beyond = " or ".join(["below"] * (first > 0) + ["above"] * (last < view.size - 1))
    caveat = f"It is shown from {span[0]} to {span[1]}, and may turn {beyond} that."
    return replace(rule, throughout=False, holds_over=span, caveat=caveat)


def _turns_by_sentinel(column: Variable, counts: Counts) -> bool:
    if not column.sentinels or (numbers := column.numbers) is None:
        return False
    without = examine(counts, (column.without(np.isin(numbers, column.sentinels)),))
    return without.kind != "non_monotonic" or (without.p_value or 0) > _TURN_LEVEL
