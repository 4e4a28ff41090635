"""Making one list of cues from those that the checklist passed and those that the blind search found."""

from dataclasses import replace

import numpy as np

from sidelong.known.checklist import Checklist, Entry
from sidelong.methods.protocol import Analysis, Cue
from sidelong.stats.permutation import residuals
from sidelong.stats.study import Study

ALIKE = 0.7  # the correlation at which two sets of flags mark the same images
SAME = 0.85  # and at which an exact measure is taken for the whole cause
_RELATED = 0.25  # within the classes, where two unrelated cues have none
_CONTAINED, _COVERS = 0.95, 0.9
_ADDS = 3.0  # standard errors by which a cue must still go with the label, beyond the known ones
_BETTER = 2.0  # and by which it must, to take the place of one
_SIDE_EFFECTS = ("size", "aspect", "source")  # cropping, padding or exporting changes these as well
# A cue's gap is weighed by how sure its name is. Without masks, the blind search may have seen the lesion.
_DRAWN, _MEASURED, _BLIND_UNMASKED = 1.5, 1.1, 0.5


def merged(
    analysis: Analysis, checklist: Checklist, study: Study, masked: bool
) -> tuple[Analysis, list[int]]:
    """The analysis with both kinds of cue, strongest first, and where each blind one stood before."""
    known = _distinct(checklist.passed, study)
    known = [entry for entry in known if not any(_gives_way(entry, cue, study) for cue in analysis.cues)]
    p_value = min(analysis.p_value, checklist.p_value)
    if not known:
        return replace(analysis, p_value=p_value), list(range(len(analysis.cues)))
    flags = np.column_stack([entry.cue.flags for entry in known]).astype(float)
    weighed: list[tuple[float, Cue, int | None]] = [
        (entry.gap * (_DRAWN if entry.item.drawn else _MEASURED), entry.cue, None) for entry in known
    ]
    for at, cue in enumerate(analysis.cues):
        if not (any(_stands_for(entry, cue) for entry in known) or _explained(cue, flags, study)):
            weighed.append((_gap(cue, study) * (1 if masked else _BLIND_UNMASKED), cue, at))
    weighed.sort(key=lambda each: -each[0])
    cues = [cue for _, cue, _ in weighed]
    return replace(analysis, cues=cues, p_value=p_value), [at for *_, at in weighed if at is not None]


def likeness(one: np.ndarray, other: np.ndarray) -> float:
    """The correlation of two sets of flags, or 0 if either is the same in all images."""
    one, other = one - one.mean(), other - other.mean()
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-9))


def _gap(cue: Cue, study: Study) -> float:
    return abs(cue.flags[study.y == 1].mean() - cue.flags[study.y == 0].mean())


def _stands_for(entry: Entry, blind: Cue) -> bool:
    """A mark that one scanner alone draws is still worth listing beside that scanner's size."""
    same = likeness(entry.cue.flags, blind.flags)
    if entry.item.drawn or entry.item.kind == "border":
        return same >= ALIKE or same <= -SAME  # the second is what the images without it have
    if entry.item.name == "compression" and blind.local:  # its blocks pass for small marks
        return same >= ALIKE
    return same >= SAME and not blind.local


def _gives_way(entry: Entry, blind: Cue, study: Study) -> bool:
    """Whether the blind search found the same thing more fully, or found its cause."""
    item, same = entry.item, likeness(entry.cue.flags, blind.flags)
    if item.drawn and (item.name != "other" or not blind.local):
        return False
    if item.name in ("other", "dark_corners") and same >= ALIKE:  # their detectors miss some
        return _gap(blind, study) > _gap(entry.cue, study)
    if item.name == "padding" or (item.name not in ("source", "other") and (same >= SAME or blind.local)):
        return False
    return _follows(entry.cue, blind, study) and _adds(blind, entry.cue.flags, study) >= _BETTER


def _follows(cue: Cue, cause: Cue, study: Study) -> bool:
    """The two go together within the classes, and `cue` says less about the label than `cause` does."""
    together = _related(cue.flags, cause.flags, study) or abs(likeness(cue.flags, cause.flags)) >= ALIKE
    return together and _adds(cue, cause.flags, study) < min(_ADDS, _adds(cause, cue.flags, study))


def _related(one: np.ndarray, other: np.ndarray, study: Study) -> bool:
    within = residuals(np.column_stack([one, other]).astype(float), study.y[:, None].astype(float))
    return abs(likeness(*within.round(6).T)) >= _RELATED


def _adds(cue: Cue, flags: np.ndarray, study: Study) -> float:
    """The standard errors by which the cue goes with the label, among images whose `flags` are alike."""
    given = np.column_stack([flags] if study.covariates is None else [flags, study.covariates]).astype(float)
    left = residuals(np.column_stack([cue.flags, study.y]).astype(float), given)
    return abs(likeness(*left.round(6).T)) * len(np.unique(study.units)) ** 0.5


def _distinct(passed: list[Entry], study: Study) -> list[Entry]:
    """Of two sources that are each other's opposite, the rarer is kept."""
    kept: list[Entry] = []
    items = [entry for entry in passed if entry.item.name != "source"]
    sources = [entry for entry in passed if entry.item.name == "source"]
    for entry in (*items, *sorted(sources, key=lambda entry: (entry.cue.flags.mean(), -entry.cue.side))):
        causes = [
            other
            for other in kept
            if entry.item.name in _SIDE_EFFECTS
            or (entry.item.name == "colour" and other.item.drawn)
            or (entry.item.name == "dark_corners" and other.item.name in ("padding", "inversion"))
        ]
        repeats = any(abs(likeness(entry.cue.flags, other.cue.flags)) >= ALIKE for other in causes)
        follows = entry.item.name == "source" and any(
            _follows(entry.cue, other.cue, study) for other in causes
        )
        if not (repeats or follows):
            kept.append(entry)
    return kept


def _explained(cue: Cue, known: np.ndarray, study: Study) -> bool:
    """Whether a blind cue is a known one seen again: it keeps to their images, and says nothing more."""
    if _adds(cue, known, study) >= _ADDS:
        return False
    for own in known.T:
        sides = np.bincount(own[cue.flags].astype(int), minlength=2)
        contained = not cue.local and sides.max() >= _CONTAINED * sides.sum()
        contained |= cue.flags[own > 0].mean() >= _COVERS  # it flags all of those images, and strays besides
        alike = abs(likeness(cue.flags, own)) >= ALIKE
        if _related(cue.flags, own, study) or alike or (contained and abs(likeness(study.y, own)) >= ALIKE):
            return True
    return False
