"""A rule in words. `cells` holds (events, rows) for each level or pair of levels."""

import re

import numpy as np

from sidelong.stats.tables.contingency import Step
from sidelong.tabular.candidates import Candidate
from sidelong.tabular.variables import Variable

_YES = {"1", "yes", "y", "true", "t", "present", "positive", "pos"}
_VAGUE = re.compile(
    r"class|label|target|outcome|status|result|y|sex|gender|group|.*(surviv|alive|success|cure).*"
)


def single(
    candidate: Candidate, outcome: str, cells: np.ndarray, bounds: np.ndarray
) -> tuple[str, np.ndarray, np.ndarray]:
    """The sentence, the levels that it compares, and the sign of each in the effect.

    `bounds` marks the risks that are known only to be at least so high.
    """
    variable = candidate.variables[0]
    seen = np.flatnonzero(cells[:, 1] > 0)
    risk = cells[:, 0] / np.maximum(cells[:, 1], 1e-300)
    ends = seen[[0, -1]]
    if candidate.kind != "monotonic":
        solid = seen[cells[seen, 1] >= 10]  # the extremes of a few rows would mostly be noise
        solid = solid if len(solid) > 1 else seen
        ends = solid[np.argsort(risk[solid], kind="stable")[[0, -1]]]
    first, last = _figures(candidate, risk[ends], bounds[ends])
    low, high = (f"{variable.levels[end]} {variable.unit}".strip() for end in ends)
    if candidate.steps:
        sentence = (
            f"{outcome} {_shape(variable, *candidate.steps)}. "
            f"It is lowest at {low} ({first}) and highest at {high} ({last})."
        )
    elif candidate.kind == "association":
        sentence = f"{outcome} differs by {variable.title}, from {first} ({low}) to {last} ({high})."
    elif variable.size == 2 and variable.values is None:
        way = "higher" if candidate.sign > 0 else "lower"
        sentence = (
            f"{outcome} is {way} where {variable.title} is {high} ({last}) than where it is {low} ({first})."
        )
    else:
        way = "rises" if candidate.sign > 0 else "falls"
        sentence = f"{outcome} {way} with {variable.title}, from {first} ({low}) to {last} ({high})."
    return sentence, ends, np.array([-1, 1])


def _shape(variable: Variable, rise: Step, fall: Step) -> str:
    if rise.middle == fall.middle:
        return f"goes neither simply up nor down with {variable.title}"
    turn = "falls and then rises" if fall.middle < rise.middle else "rises and then falls"
    return f"{turn} with {variable.title}"


def quarters(candidate: Candidate) -> list[str]:
    """The names of the four groups of a pair."""
    first, second = _halves(candidate)
    return ["neither", f"only {second}", f"only {first}", "both"]


def _halves(candidate: Candidate) -> list[str]:
    return list(map(_at_least, candidate.variables, candidate.halves))


def synergy(
    candidate: Candidate, outcome: str, cells: np.ndarray, bounds: np.ndarray
) -> tuple[str, np.ndarray, np.ndarray]:
    """As `single`, for the four groups that come of cutting each of a pair in two."""
    parts, signs = np.arange(4), np.array([1, -1, -1, 1])
    first, second = _halves(candidate)
    way = "higher" if candidate.sign > 0 else "lower"
    claim = f"With both {first} and {second}, {outcome} is {way} than their separate effects add up to"
    risk = cells[:, 0] / cells[:, 1]
    if candidate.sign * (signs @ risk) <= 0:
        return f"{claim}, in part of their range.", parts, signs
    added = risk[1] + risk[2] - risk[0]
    neither, only_second, only_first, both, total = _figures(
        candidate, np.append(risk, added), np.append(bounds, False), 5 * abs(risk[3] - added)
    )
    instead = "as the sum would pass 100%" if added > 1 else "as the sum would fall below 0%"
    instead = f"not {total}" if candidate.scale or 0 <= added <= 1 else instead
    sentence = (
        f"{claim}: {both}, {instead}. It is {neither} with neither, "
        f"{only_first} with only the first and {only_second} with only the second."
    )
    return sentence, parts, signs


def _at_least(variable: Variable, level: int, verb: str = " ") -> str:
    if level == variable.size - 1 and variable.levels[level] == variable.starts[level]:
        return f"{variable.title}{verb if verb.strip() else ' = '}{variable.levels[level]}"
    return f"{variable.title}{verb}{f'{variable.starts[level]} {variable.unit}'.strip()} or above"


def outcome_of(target: Variable, event: np.ndarray) -> str:
    level = int(event.argmax())
    if not target.ordered:
        return f"the chance that {target.title} is {target.levels[level]}"
    if (
        target.size == 2
        and target.levels[1].casefold() in _YES
        and not _VAGUE.fullmatch(target.title.casefold())
    ):
        return f"the risk of {target.title}"
    return f"the chance that {_at_least(target, level, ' is ')}"


def _figures(
    candidate: Candidate, shares: np.ndarray, bounds: np.ndarray, spread: float | None = None
) -> list[str]:
    """With as many decimals as it takes to show how they differ."""
    spread = float(np.ptp(shares)) if spread is None else spread
    if candidate.scale:
        decimals = int(np.clip(1 - np.floor(np.log10(spread or 1)), 0, 12))
        return [f"{mean:,.{decimals}f} {candidate.target.unit}".strip() for mean in shares]
    decimals = 0 if spread >= 0.05 else 1 if spread >= 0.005 else 2
    return [
        f"{'at least ' * bool(bound)}{share:.{decimals}%}"
        for share, bound in zip(shares, bounds, strict=True)
    ]
