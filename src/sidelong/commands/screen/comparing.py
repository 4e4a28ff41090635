"""How the cues of new images compare with the audited ones'."""

import numpy as np

from sidelong.io.dataset import Skipped
from sidelong.methods.protocol import ALPHA, Cue
from sidelong.results.documents import as_stored
from sidelong.results.saved import SavedAudit, SavedCue
from sidelong.results.screen import Screened, ScreenedCue
from sidelong.stats import auc, prevalence
from sidelong.stats.prevalence import Rate
from sidelong.stats.study import FEWEST_PATIENTS, Study
from sidelong.wording import count, some, spoken

_CHANGES = {
    "more_common": "is more common here",
    "less_common": "is less common here",
    "similar": "is about as common here",
    "unclear": "cannot be compared on so few patients",
}


def compare(
    saved: SavedAudit,
    study: Study,
    scores: np.ndarray,
    cues: list[Cue],
    skipped: list[Skipped],
    notes: list[str],
) -> Screened:
    """`study.y` is -1 for an image in neither of the audit's classes."""
    compared = tuple(
        _compared(saved, old, new.flags, study) for old, new in zip(saved.cues, cues, strict=True)
    )
    told = None
    if min(map(study.patients, (0, 1))) >= FEWEST_PATIENTS:
        rows = np.flatnonzero(study.y >= 0)
        told = auc.auc(scores[rows], study.take(rows), np.random.default_rng(0))
    found = Screened(
        method=saved.method,
        summary=_summary(compared, count(len(scores), "new image")),
        auc=told.value if told else None,
        auc_interval=(told.low, told.high) if told else None,
        attributes=compared,
        skipped=tuple(skipped),
        notes=tuple(notes),
    )
    return as_stored(found)


def _compared(audit: SavedAudit, saved: SavedCue, flags: np.ndarray, study: Study) -> ScreenedCue:
    names, level = [each.name for each in audit.classes], ALPHA / len(audit.cues)
    rate = Rate.of(flags, study.units)
    by_class = [Rate.of(flags[study.y == side], study.units[study.y == side]) for side in (0, 1)]
    change = prevalence.change(saved.rate, rate, level)
    leaning = prevalence.change(by_class[0], by_class[1], level)
    goes_with = {"less_common": names[0], "more_common": names[1]}.get(leaning)

    summary = (
        f"{saved.id} {_CHANGES[change]}: in {rate.share:.0%} of the images, against "
        f"{saved.rate.share:.0%} in the audit."
    )
    if goes_with:
        said = spoken((names[0], names[1]))[names.index(goes_with)]
        summary += f" It {'still' if goes_with == names[saved.side] else 'now'} goes with {said}."
    elif leaning == "similar":
        summary += " Here it is about as common in both classes."
    return ScreenedCue(
        id=saved.id,
        description=saved.description,
        points_to=names[saved.side],
        change=change,
        share=rate.share,
        audit_share=saved.rate.share,
        difference_interval=prevalence.difference(saved.rate, rate),
        share_by_class={name: each.share for name, each in zip(names, by_class, strict=True) if each.images},
        audit_share_by_class={
            name: each.share for name, each in zip(names, saved.rate_by_class, strict=True)
        },
        goes_with=goes_with,
        summary=summary,
    )


def _summary(cues: tuple[ScreenedCue, ...], images: str) -> str:
    if not cues:
        return f"The audit found no cue to look for, so only a background score is given for {images}."
    parts = []
    for change, words in (
        ("more_common", "more common than in the audit"),
        ("less_common", "less common than in the audit"),
        ("similar", "about as common as in the audit"),
        ("unclear", "not yet comparable with the audit"),
    ):
        if names := [cue.id for cue in cues if cue.change == change]:
            parts.append(f"{some(names, 8)} {'is' if len(names) == 1 else 'are'} {words}")
    return f"In {images}, {'; '.join(parts)}."
