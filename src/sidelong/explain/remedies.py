"""The debiased sets of an audit."""

from dataclasses import dataclass

import numpy as np

from sidelong.cues.cue import Cue
from sidelong.hiding.case import Case
from sidelong.results.cost import BalancedSet, Debiased
from sidelong.stats import balance
from sidelong.stats.balance import Cues
from sidelong.stats.study import members

WEIGHTED, BALANCED = "debiased/weighted.csv", "debiased/balanced.csv"
_FEWEST_IN_SPLIT = 20  # of each class, to balance the splits one by one

Named = tuple[list[str], Cues]  # a column of metadata gives its name to each of its levels


@dataclass(frozen=True)
class Remedies:
    record: Debiased
    weights: dict[str, np.ndarray]  # of each audited image, by file; in a subset, 1 or 0


def find_remedies(
    case: Case, found: list[Cue], columns: Named | None, rng: np.random.Generator
) -> Remedies | None:
    """For the cues that cannot be the disease, or that were found with the lesions hidden."""
    found = [cue for cue in found if cue.is_artefact or (cue.counts and case.masked)]
    given = [([cue.id], Cues(cue.scores[:, None], cue.flags[:, None])) for cue in found] + (
        [columns] if columns else []
    )
    if not given:
        return None
    y, names = case.study.y, [name for own, _ in given for name in own]
    cues = Cues(np.hstack([own.scores for _, own in given]), np.hstack([own.flags for _, own in given]))
    files = np.unique([case.dataset.samples[row].name for row in case.rows], return_inverse=True)[1]

    def joined(parts: list[np.ndarray], whole_files: bool) -> np.ndarray | None:
        found = np.zeros(len(y))
        for rows in parts:
            part = cues.take(rows), y[rows]
            weights = balance.subset(*part, files[rows], rng) if whole_files else balance.weights(*part)
            if weights is None:
                return None
            found[rows] = weights
        return (np.bincount(files, found) / np.bincount(files))[files]  # a manifest has a row for each file

    def left(weights: np.ndarray) -> dict[str, float]:
        """A column's figure is that of its level that tells the most."""
        ranked = sorted(
            zip(names, cues.aucs(y, weights).tolist(), strict=True), key=lambda x: abs(x[1] - 0.5)
        )
        return dict.fromkeys(names, 0.5) | dict(ranked)

    splits, weights, sets = _splits(case), {}, {}
    for file, whole_files in ((WEIGHTED, False), (BALANCED, True)):
        own = joined(splits, whole_files) if len(splits) > 1 else None
        if own is not None or (own := joined([np.arange(len(y))], whole_files)) is not None:
            weights[file] = own
            sets[file] = BalancedSet(file, round(own.sum() ** 2 / (own**2).sum()), left(own))
    return Remedies(Debiased(left(np.ones(len(y))), sets.get(WEIGHTED), sets.get(BALANCED), []), weights)


def _splits(case: Case) -> list[np.ndarray]:
    """The user's splits where each is large enough to balance alone; otherwise all images as one."""
    if case.dataset.splits:
        splits = members(np.unique([case.dataset.splits[row] for row in case.rows], return_inverse=True)[1])
        if all(np.bincount(case.study.y[rows], minlength=2).min() >= _FEWEST_IN_SPLIT for rows in splits):
            return splits
    return [np.arange(len(case))]
