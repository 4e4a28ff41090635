"""The one rule that accepts a proposal: it must tell something of the label that the accepted cues do not."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from sidelong import shortcuts
from sidelong.cues.cue import Cue, Finder
from sidelong.cues.detectors import Forest
from sidelong.cues.sources import SOURCE
from sidelong.stats.permutation import residuals
from sidelong.stats.study import Study

ALIKE = 0.7  # the correlation at which two sets of flags mark the same images
_NEW = 3.0  # standard errors by which a proposal must still go with the label, beside the accepted cues,
_KEPT = 0.75  # unless they leave it this share of what it had alone


def accept(finders: Iterable[Finder], study: Study, masked: bool) -> list[Cue]:
    """The cues with their ids, the worst first. Each keeps the proposals that it stands for in `also`.

    The proposals with the surest names are heard first. One with pixels of its own is always new, since it
    must be erased by itself, and so is one that a person taught. The search's proposals have no id yet.
    """
    accepted: list[Cue] = []
    proposals = [cue for finder in finders for cue in finder.propose()]
    for cue in sorted(proposals, key=lambda cue: _turn(cue, masked)):
        alike = [abs(likeness(cue.flags, each.flags)) for each in accepted]
        at = int(np.argmax(alike)) if accepted else 0
        if accepted and masked and _outdoes(cue, accepted[at], study):
            accepted[at] = _in_place_of(accepted[at], cue)
        elif not accepted or _is_new(cue, accepted, accepted[at], study):
            accepted.append(cue)
        else:
            accepted[at] = _standing_for(accepted[at], cue)
    accepted.sort(
        key=lambda cue: (1, 0, 0) if cue.teaching else (0, not (masked or cue.is_artefact), -_weight(cue))
    )
    return [cue if cue.teaching else replace(cue, id=f"a{at}") for at, cue in enumerate(accepted, 1)]


def likeness(one: np.ndarray, other: np.ndarray) -> float:
    """The correlation of two sets of flags, or 0 if either is the same in all images."""
    one, other = one - one.mean(), other - other.mean()
    return float(one @ other / (np.linalg.norm(one) * np.linalg.norm(other) + 1e-9))


def beyond(one: np.ndarray, other: np.ndarray, given: list[np.ndarray], study: Study) -> float:
    """The standard errors by which two things go together, among images that are alike in `given`."""
    given = [*given, *([] if study.covariates is None else [study.covariates])]
    left = residuals(
        np.column_stack([one, other]).astype(float), np.column_stack(given) * 1.0 if given else None
    )
    return abs(likeness(*left.round(6).T)) * len(np.unique(study.units)) ** 0.5


def brings(cue: Cue, other: Cue) -> bool:
    """Whether `other` is known to be a side effect of `cue`. Any shortcut makes a group of like images."""
    own = shortcuts.known().get(cue.name.check or "")
    return own is not None and other.name.check in (*own.brings, SOURCE)


def _is_drawn(cue: Cue) -> bool:
    own = shortcuts.known().get(cue.name.check or "")
    return own is not None and own.drawn


def _turn(cue: Cue, masked: bool) -> int:
    """Without masks the search may have seen the disease, so it has the last word."""
    if cue.teaching:
        return 4
    if isinstance(cue.detector, Forest) or cue.name.check == SOURCE:
        return 2
    return 0 if cue.id else 1 if masked or cue.is_artefact else 3


def _is_new(cue: Cue, accepted: list[Cue], nearest: Cue, study: Study) -> bool:
    repeats = abs(likeness(cue.flags, nearest.flags)) >= ALIKE
    if cue.teaching or (cue.id and _is_drawn(cue)):
        return bool(cue.teaching) or not (repeats and brings(nearest, cue))
    alone, added = (
        beyond(cue.flags, study.y, [each.flags for each in given], study) for given in ([], accepted)
    )
    return not repeats and added >= min(_NEW, _KEPT * alone)


def _outdoes(cue: Cue, kept: Cue, study: Study) -> bool:
    """Whether the search found more fully what a measure saw in part, or saw as a side effect."""
    if cue.id or not kept.id or (_is_drawn(kept) and kept.name.check != "other"):
        return False
    gained, lost = (beyond(a.flags, study.y, [b.flags], study) for a, b in ((cue, kept), (kept, cue)))
    return gained >= _NEW > lost and beyond(cue.flags, kept.flags, [study.y], study) >= _NEW


def _in_place_of(kept: Cue, cue: Cue) -> Cue:
    """A measure of processing may be a side effect, so the search's own name for its cue is the surer."""
    same = likeness(cue.flags, kept.flags) >= ALIKE
    inherits = same and (kept.name.cause != "processing" or cue.name.kind == "pattern")
    name = replace(kept.name, local=cue.name.local) if inherits else cue.name
    return replace(cue, name=name, also=(*kept.also, kept))


def _standing_for(kept: Cue, cue: Cue) -> Cue:
    """A trace that is spread over just the images of an artefact is no anatomy either."""
    name = kept.name
    if cue.is_artefact and not (kept.is_artefact or name.local) and likeness(cue.flags, kept.flags) >= ALIKE:
        name = replace(name, nature="artefact", cause=cue.name.cause)
    return replace(kept, name=name, also=(*kept.also, cue))


def _weight(cue: Cue) -> float:
    return cue.evidence.gap * (1.5 if _is_drawn(cue) else 1)
