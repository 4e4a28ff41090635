"""The diagnosis: the few causes behind the cues, and whether the data can be used."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from sklearn.linear_model import LogisticRegression

from sidelong import shortcuts
from sidelong.cues.acceptance import ALIKE, beyond, brings, likeness
from sidelong.cues.cue import Cue
from sidelong.cues.detectors import Forest
from sidelong.cues.sources import valley
from sidelong.results.findings import Decision
from sidelong.results.saved import CauseKind
from sidelong.stats.auc import auc
from sidelong.stats.study import Study

MOST = 3
_TOGETHER = 3.0  # standard errors by which two cues go together within the classes, if they have one cause
_APART, _A_SOURCE = 0.95, 0.9  # the AUC at which the classes no longer overlap; and at which one is a source
_OF_PROCESSING = ("sharpness", "noise", "blockiness", "stripes")  # a disease changes tone and colour too
_NEVER = 0.05  # of a class
_COPIED = 0.2  # of a class's patients repeat another's picture
_FEW = 20  # different pictures, from which nothing can be learned


@dataclass(frozen=True)
class Cause:
    """Cues that pick out the same images. It holds only what cannot be the disease."""

    kind: CauseKind
    ids: tuple[str, ...]  # of the accepted cues that stand for it
    evidence: list[Cue]  # the strongest first
    scores: np.ndarray  # each image's log-odds of the positive class, from this cause alone
    auc: float
    fatal: bool  # no edit or weight can tell it from the disease
    originals: tuple[tuple[int, int, int], ...] = ()  # a class with copies, its separate cases and its images


def causes(
    cues: list[Cue], study: Study, owners: np.ndarray | None = None, background: float = 0.5
) -> list[Cause]:
    """All of them, the worst first.

    Args:
        owners: The images' patients, before copies linked any.
        background: The AUC of the background, or of the border.
    """
    members = [(cue.id, each) for cue in cues if cue.counts for each in _evidence(cue)]
    linked = DisjointSet(range(len(members)))
    for (i, (one_id, one)), (j, (other_id, other)) in combinations(enumerate(members), 2):
        if _have_one_cause(one, other, study) or one_id == other_id:
            linked.merge(i, j)
    found = [_cause([members[at] for at in sorted(group)], study, background) for group in linked.subsets()]
    found += [] if owners is None else _copies(study, owners)
    return sorted(found, key=lambda cause: (not cause.fatal, -cause.auc))


def decision(found: list[Cause], is_settled: bool) -> Decision:
    """`is_settled` says that the audit had the power to find a cause, and has no pressing question."""
    if found:
        return "unusable" if found[0].fatal else "fixable"
    return "usable" if is_settled else "undecided"


def questions(cues: list[Cue]) -> list[Cue]:
    """The cues that may be the disease, and that no person has judged."""
    return [cue for cue in cues if cue.counts and not cue.is_artefact]


def is_pressing(cue: Cue, study: Study) -> bool:
    """Whether a cue in the tissue looks man-made all the same.

    A disease grades into health. What a machine does, an image has or lacks, even within one class.
    """
    heaps = any(valley(cue.scores[study.y == side], 0.2, 10) for side in (0, 1))
    return bool(cue.teaching) or cue.name.kind == "mark" or (heaps and cue.name.kind in _OF_PROCESSING)


def is_removable(cue: Cue) -> bool:
    own = shortcuts.known().get(cue.name.check or "")
    return own.removable if own else cue.name.local


def _evidence(cue: Cue) -> list[Cue]:
    """A cue, and those that it stands for which are no mere side effects of it.

    A mark comes with the traces of whatever machine drew it, so beside a mark they must be as strong.
    """
    least = 0.9 * cue.evidence.gap * (cue.name.cause == "mark" and cue.is_artefact)
    others = [each for each in cue.also if each.is_artefact and each.evidence.gap >= least]
    if not cue.is_artefact:
        return others
    return [cue, *(each for each in others if not brings(cue, each) and each.name.check != cue.name.check)]


def _have_one_cause(one: Cue, other: Cue, study: Study) -> bool:
    """A view sums up many measures of the device, so it joins whatever else the device leaves.

    That is a mark too, if one class never has it.
    """
    for view, rest in ((one, other), (other, one)):
        is_trace = min(rest.evidence.shares) <= _NEVER if rest.name.cause == "mark" else True
        if (
            isinstance(view.detector, Forest)
            and is_trace
            and "population" not in (view.name.cause, rest.name.cause)
        ):
            return True
    together = beyond(one.flags, other.flags, [study.y], study) >= _TOGETHER
    return together or abs(likeness(one.flags, other.flags)) >= ALIKE


def _cause(members: list[tuple[str, Cue]], study: Study, background: float) -> Cause:
    evidence = sorted(
        (cue for _, cue in members), key=lambda cue: (-round(cue.evidence.gap, 2), cue.name.local)
    )
    own = [cue for cue in evidence if not any(brings(other, cue) for other in evidence if other is not cue)]
    own, lasting = own or evidence, [cue for cue in own if not is_removable(cue)]
    (scores, told), apart = _together(evidence, study), _together(lasting, study)[1] if lasting else 0.5
    kind, is_mixed = own[0].name.cause, len({cue.name.cause for cue in own}) > 1
    is_of_device = kind not in ("mark", "population")
    if is_mixed and (is_of_device or any(isinstance(cue.detector, Forest) for cue in own)):
        # Cues show a source only in part. Once there is one, whatever else parts the backgrounds may be it.
        kind, apart = "source", max(apart, background)
    elif is_of_device and apart >= _A_SOURCE:
        kind = "source"
    ids = tuple(dict.fromkeys(name for name, _ in members))
    return Cause(
        kind,
        ids,
        own + [cue for cue in evidence if not any(cue is each for each in own)],
        scores,
        told,
        apart >= _APART,
    )


def _together(cues: list[Cue], study: Study) -> tuple[np.ndarray, float]:
    """A view's scores are held out already, and a flag has one cut to fit, so a few weights add little."""
    columns = np.column_stack([cue.scores if isinstance(cue.detector, Forest) else cue.flags for cue in cues])
    scores = LogisticRegression(class_weight="balanced").fit(columns, study.y).decision_function(columns)
    return scores, auc(scores, study, np.random.default_rng(0)).value


def _copies(study: Study, owners: np.ndarray) -> list[Cause]:
    """Copies within one named patient are harmless, since every split keeps them together."""
    unit, _, side = np.unique(np.column_stack([study.units, owners, study.y]), axis=0).T
    linked = np.bincount(np.unique(np.column_stack([study.units, owners]), axis=0)[:, 0])
    counts = [(len(np.unique(unit[side == y])), int(np.sum(side == y))) for y in (0, 1)]
    repeated = max((1 - np.mean(1 / linked[unit[side == y]]) for y in np.unique(side)), default=0.0)
    if repeated < _COPIED:
        return []
    fatal = any(different < min(_FEW, every / 2) for different, every in counts)
    originals = tuple(
        (y, different, int(np.sum(study.y == y)))
        for y, (different, every) in enumerate(counts)
        if different < every
    )
    return [Cause("copies", (), [], np.zeros(len(study)), 0.5 + repeated / 2, fatal, originals)]
