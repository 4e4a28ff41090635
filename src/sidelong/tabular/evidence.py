"""From an accepted candidate to a rule: its risks, its effect and its sentence."""

import re
from dataclasses import replace
from itertools import product

import numpy as np

from sidelong.tabular import interaction
from sidelong.tabular.candidates import Candidate
from sidelong.tabular.counts import Counts
from sidelong.tabular.records import Interval, Risk, Rule
from sidelong.tabular.significance import Step, contrast_interval, wilson
from sidelong.tabular.variables import Variable

_YES = {"1", "yes", "y", "true", "t", "present", "positive", "pos"}
_VAGUE = re.compile(
    r"class|label|target|outcome|status|result|y|sex|gender|group|.*(surviv|alive|success|cure).*"
)


def event_levels(candidate: Candidate) -> np.ndarray:
    """Which of the target's levels count as the outcome whose risk is quoted.

    The upper half of an ordered target; of a nominal one, the value that the variable bears on most.
    """
    target = candidate.target
    table = candidate.table.reshape(-1, target.size)
    levels = np.arange(target.size)
    if target.ordered:
        totals = np.bincount(target.codes + 1, minlength=target.size + 1)[1:]
        return levels >= interaction.middle(totals if totals.any() else table.sum(axis=0))
    expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    return levels == ((table - expected) ** 2 / np.maximum(expected, 1e-12)).sum(axis=0).argmax()


def describe(candidate: Candidate, counts: Counts | None) -> Rule:
    """State a rule. `counts` is None where its table comes from a model, and so has no sampling error."""
    event = event_levels(candidate)
    outcome = _outcome(candidate.target, event)
    events, n = candidate.table[..., event].sum(axis=-1), candidate.table.sum(axis=-1)
    state = _synergy if candidate.kind == "synergy" else _single
    sentence, parts, signs = state(candidate, outcome, np.stack([events, n], axis=-1))
    quoted = parts[:, 0] / parts[:, 1]
    rule = Rule(
        kind=candidate.kind,
        variables=candidate.names,
        direction=None if not candidate.sign else "+" if candidate.sign > 0 else "-",
        degree=candidate.degree,
        q_value=candidate.q_value,
        p_value=candidate.p_value,
        sentence=sentence[0].upper() + sentence[1:],
        outcome=outcome,
        effect=float(signs @ quoted),
        effect_interval=contrast_interval(quoted, parts[:, 1], signs) if counts else None,
        levels=tuple(variable.levels for variable in candidate.variables),
        risks=_risks(candidate, events, n, counts.tally(candidate.variables).gain if counts else None),
    )
    if counts:
        rows = counts.tally(candidate.variables).rows
        rule = replace(rule, rows=rows, missing=len(counts.folds) - rows)
    if candidate.kind != "synergy":
        return rule
    scale = 1 if counts else 1e6 / n.sum()  # so many rows that the penalty on a model's odds is nothing
    ratio, low, high = interaction.odds_interaction(
        events * scale, n * scale, interaction.halves(candidate.table)
    )
    return replace(rule, odds_ratio=ratio, odds_interval=(low, high) if counts else None)


def _risks(candidate: Candidate, events: np.ndarray, n: np.ndarray, gain: float | None) -> tuple[Risk, ...]:
    risks = []
    cells = product(*(variable.levels for variable in candidate.variables))
    shares = np.clip(events / np.maximum(n, 1e-300), 0, 1).ravel()
    for levels, share, size, low, high in zip(
        cells, shares, n.ravel(), *wilson(shares, n.ravel()), strict=True
    ):
        interval: Interval | None = (float(low), float(high)) if gain and size else None
        risks.append(
            Risk(levels, float(share) if size else None, interval, float(size / gain) if gain else None)
        )
    return tuple(risks)


def _single(candidate: Candidate, outcome: str, cells: np.ndarray) -> tuple[str, np.ndarray, np.ndarray]:
    """The sentence, the (events, rows) that it compares, and the sign of each in the effect."""
    variable = candidate.variables[0]
    seen = np.flatnonzero(cells[:, 1] > 0)
    risk = cells[:, 0] / np.maximum(cells[:, 1], 1e-300)
    ends = seen[[0, -1]]
    if candidate.kind != "monotonic":
        solid = seen[cells[seen, 1] >= 10]  # the extremes of a few rows would mostly be noise
        solid = solid if len(solid) > 1 else seen
        ends = solid[np.argsort(risk[solid], kind="stable")[[0, -1]]]
    first, last = _percents(risk[ends])
    low, high = (variable.levels[end] for end in ends)
    if candidate.steps:
        sentence = (
            f"{outcome} {_shape(variable, *candidate.steps)}. "
            f"It is lowest at {low} ({first}) and highest at {high} ({last})."
        )
    elif candidate.kind == "association":
        sentence = f"{outcome} differs by {variable.name}, from {first} ({low}) to {last} ({high})."
    elif variable.size == 2 and variable.values is None:
        way = "higher" if candidate.sign > 0 else "lower"
        sentence = (
            f"{outcome} is {way} where {variable.name} is {high} ({last}) than where it is {low} ({first})."
        )
    else:
        way = "rises" if candidate.sign > 0 else "falls"
        sentence = f"{outcome} {way} with {variable.name}, from {first} ({low}) to {last} ({high})."
    return sentence, cells[ends], np.array([-1, 1])


def _shape(variable: Variable, rise: Step, fall: Step) -> str:
    if rise.middle == fall.middle:
        return f"goes neither simply up nor down with {variable.name}"
    turn = "falls and then rises" if fall.middle < rise.middle else "rises and then falls"
    return f"{turn} with {variable.name}"


def _synergy(candidate: Candidate, outcome: str, cells: np.ndarray) -> tuple[str, np.ndarray, np.ndarray]:
    cuts = interaction.halves(candidate.table)
    parts = interaction.quadrants(cells, cuts).reshape(4, 2)
    first, second = (
        _at_least(variable, cut) for variable, cut in zip(candidate.variables, cuts, strict=True)
    )
    if not parts[:, 1].all():  # a model can rule a combination out
        parts = cells[cells[..., 1] > 0][[0, -1]]
        way = "more" if candidate.sign > 0 else "less"
        return (
            f"Together, {' and '.join(candidate.names)} add {way} to {outcome} than apart.",
            parts,
            np.array([-1, 1]),
        )
    risk = parts[:, 0] / parts[:, 1]
    added = risk[1] + risk[2] - risk[0]
    neither, only_second, only_first, both, total = _percents(np.append(risk, added))
    way = "higher" if candidate.sign > 0 else "lower"
    sentence = (
        f"With both {first} and {second}, {outcome} is {way} than their separate effects add up to: {both}"
        f"{f', not {total}' if 0 <= added <= 1 else ''}. It is {neither} with neither, {only_first} with "
        f"only the first and {only_second} with only the second."
    )
    return sentence, parts, np.array([1, -1, -1, 1])


def _at_least(variable: Variable, level: int, verb: str = " ") -> str:
    if level == variable.size - 1 and variable.levels[level] == variable.starts[level]:
        return f"{variable.name}{verb if verb.strip() else ' = '}{variable.levels[level]}"
    return f"{variable.name}{verb}{variable.starts[level]} or above"


def _outcome(target: Variable, event: np.ndarray) -> str:
    level = int(event.argmax())
    if not target.ordered:
        return f"the chance that {target.name} is {target.levels[level]}"
    if (
        target.size == 2
        and target.levels[1].casefold() in _YES
        and not _VAGUE.fullmatch(target.name.casefold())
    ):
        return f"the risk of {target.name}"
    return f"the chance that {_at_least(target, level, ' is ')}"


def _percents(shares: np.ndarray) -> list[str]:
    """With as many decimals as it takes to show how they differ."""
    spread = float(np.ptp(shares))
    decimals = 0 if spread >= 0.05 else 1 if spread >= 0.005 else 2
    return [f"{share:.{decimals}%}" for share in shares]
