"""From an accepted candidate to a rule: its risks, its effect and their intervals."""

from dataclasses import replace
from itertools import product

import numpy as np

from sidelong.results.rules_records import Rule
from sidelong.stats.tables import interaction
from sidelong.stats.tables.contingency import contrast_interval
from sidelong.stats.tables.quake import exceedance
from sidelong.stats.tables.survival import Life
from sidelong.tabular.deciding.candidates import Candidate
from sidelong.tabular.deciding.counts import Counts
from sidelong.tabular.deciding.followed import FollowedCounts
from sidelong.tabular.stating import sentences
from sidelong.tabular.stating.risks import Risks


def event_levels(candidate: Candidate) -> np.ndarray:
    """Which of the target's levels count as the outcome whose risk is quoted.

    The upper half of an ordered target, unless the rule shows only at another cut. Of a nominal target,
    the value that the variable bears on most.
    """
    target = candidate.target
    table = candidate.table.reshape(-1, target.size)
    levels = np.arange(target.size)
    if target.ordered:
        totals = np.bincount(target.codes + 1, minlength=target.size + 1)[1:]
        cut = interaction.middle(totals if totals.any() else table.sum(axis=0))
        effects = candidate.sign * _effects_by_cut(candidate.table)
        return levels >= (cut if effects[cut - 1] >= effects.max() / 4 else effects.argmax() + 1)
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return levels == ((table - expected) ** 2 / np.maximum(expected, 1e-12)).sum(axis=0).argmax()


def _effects_by_cut(table: np.ndarray) -> np.ndarray:
    if table.ndim == 2:
        above = exceedance(table[table.sum(axis=1) > 0])
        return above[-1] - above[0]
    above = exceedance(interaction.quadrants(table, interaction.halves(table)))
    return np.nan_to_num(above[1, 1] - above[1, 0] - above[0, 1] + above[0, 0])


def describe(candidate: Candidate, counts: Counts | None) -> Rule:
    """State a rule. `counts` is None where its table comes from a model, and so has no sampling error."""
    event = event_levels(candidate)
    outcome = sentences.outcome_of(candidate.target, event)
    cells = by_event(candidate.table, event)
    is_pair = candidate.kind == "synergy"
    cuts = interaction.halves(candidate.table) if is_pair else None
    groups = interaction.quadrants(cells, cuts) if cuts else cells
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
                (interaction.quadrants(lives, cuts) if cuts else lives, groups),
            )
        )
    else:
        risks, quoted = Risks.counted(cells, gain), Risks.counted(groups, gain)
    state = sentences.synergy if is_pair else sentences.single
    sentence, parts, signs = state(candidate, outcome, quoted.cells, quoted.bounds)
    interval = contrast_interval(quoted.risk[parts], quoted.low[parts], quoted.high[parts], signs)
    levels = tuple(variable.levels for variable in candidate.variables)
    rule = Rule(
        kind=candidate.kind,
        variables=candidate.names,
        direction=None if not candidate.sign else "+" if candidate.sign > 0 else "-",
        degree=candidate.degree,
        q_value=candidate.q_value,
        p_value=candidate.p_value,
        sentence=sentence[0].upper() + sentence[1:],
        outcome=outcome,
        effect=float(signs @ quoted.risk[parts]),
        effect_interval=interval if counts else None,
        levels=levels,
        risks=tuple(risks.record(at, cell) for at, cell in enumerate(product(*levels))),
    )
    if counts:
        rows = counts.tally(candidate.variables).rows
        rule = replace(rule, rows=rows, missing=len(counts.folds) - rows)
    if not cuts:
        return rule
    cells = cells * (1 if counts else 1e6 / cells[..., 1].sum())  # so many that a model's penalty is nothing
    ratio, low, high = interaction.odds_interaction(cells[..., 0], cells[..., 1], cuts)
    return replace(rule, odds_ratio=ratio, odds_interval=(low, high) if counts else None)


def by_event(table: np.ndarray, event: np.ndarray) -> np.ndarray:
    """(events, rows) in place of the target's levels."""
    return np.stack([table[..., event].sum(axis=-1), table.sum(axis=-1)], axis=-1)
