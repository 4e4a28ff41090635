"""How the cues of new images compare with the audited ones'."""

from dataclasses import replace

import numpy as np

from sidelong.commands.audit.records import cause_records
from sidelong.cues.acceptance import accept
from sidelong.cues.checklist import check
from sidelong.cues.cue import ALPHA, Cue
from sidelong.cues.detectors import Rule, Scene, Tag
from sidelong.explain.causes import causes
from sidelong.features.bags import Motifs
from sidelong.io.dataset import Skipped
from sidelong.results.documents import as_stored
from sidelong.results.findings import Cause
from sidelong.results.saved import SavedAudit
from sidelong.results.screen import Screened, ScreenedCue
from sidelong.stats import auc, prevalence
from sidelong.stats.prevalence import Rate
from sidelong.stats.ridge import Linear
from sidelong.stats.study import FEWEST_PATIENTS, Study
from sidelong.wording import count, some, spoken

_COMPARED = 500  # patients
_BEYOND = 0.1  # of a typical new image's features lie outside the audited range, against 0.02 at home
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
    unlike: bool,
    skipped: list[Skipped],
    notes: list[str],
) -> Screened:
    """`study.y` is -1 for an image in neither of the audit's classes."""
    compared = tuple(_compared(saved, cue, study, unlike) for cue in cues)
    told = None
    if min(map(study.patients, (0, 1))) >= FEWEST_PATIENTS:
        rows = np.flatnonzero(study.y >= 0)
        told = auc.auc(scores[rows], study.take(rows), np.random.default_rng(0))
    found = Screened(
        method=saved.method,
        summary=_summary(compared, count(len(scores), "new image"), unlike),
        unlike=unlike,
        auc=told.value if told else None,
        auc_interval=(told.low, told.high) if told else None,
        attributes=compared,
        skipped=tuple(skipped),
        notes=tuple(notes),
    )
    return as_stored(found)


def differences(saved: SavedAudit, scene: Scene, study: Study) -> tuple[bool, tuple[Cause, ...]]:
    """Whether the new images come from another source than the audited ones, and the causes that show it."""
    rng, found = np.random.default_rng(0), []
    rows = rng.permutation(np.unique(study.units, return_index=True)[1])[:_COMPARED]
    if saved.features.recipe > 1 and (both := scene.measures.take(rows).after(saved.fitted)):
        pooled = Study((np.arange(len(both)) >= len(both) - len(rows)).astype(int), np.arange(len(both)))
        checklist = check(both, pooled, rng, testable=min(map(pooled.patients, (0, 1))) >= FEWEST_PATIENTS)
        found = causes(accept([checklist], pooled, masked=False), pooled)
    unlike = any(cause.kind == "source" and cause.auc >= 0.9 for cause in found)
    if "score.low" in saved.fitted and not scene.in_view:  # the range that holds 98% of the audited images
        model, values = (
            Linear.load(saved.fitted, "score"),
            scene.background.pooled(rows, Motifs.load(saved.fitted)),
        )
        unlike |= bool(np.median(((values < model.low) | (values > model.high)).mean(axis=1)) > _BEYOND)
    return unlike, tuple(
        replace(each, attributes=()) for each in cause_records(found, ("audited", "new"), "sets")
    )


def _compared(audit: SavedAudit, cue: Cue, study: Study, unlike: bool) -> ScreenedCue:
    """A cue fitted to one source cannot be trusted on another, where anything strange sets it off."""
    saved, flags, trusted = cue.evidence, cue.flags, not unlike or isinstance(cue.detector, Rule | Tag)
    names, level = [each.name for each in audit.classes], ALPHA / len(audit.cues)
    rate = Rate.of(flags, study.units)
    by_class = [Rate.of(flags[study.y == side], study.units[study.y == side]) for side in (0, 1)]
    change = prevalence.change(saved.rate, rate, level) if trusted else "unclear"
    leaning = prevalence.change(by_class[0], by_class[1], level) if trusted else "unclear"
    goes_with = {"less_common": names[0], "more_common": names[1]}.get(leaning)

    summary = (
        f"It {_CHANGES[change]}: in {rate.share:.0%} of the images, against "
        f"{saved.rate.share:.0%} in the audit."
    )
    if not trusted:
        summary = "It was fitted to another source, so its scores here cannot be trusted."
    elif goes_with:
        said = spoken((names[0], names[1]))[names.index(goes_with)]
        summary += f" It {'still' if goes_with == names[saved.side] else 'now'} goes with {said}."
    elif leaning == "similar":
        summary += " Here it is about as common in both classes."
    return ScreenedCue(
        id=cue.id,
        description=cue.name.what,
        points_to=names[saved.side],
        change=change,
        share=rate.share,
        audit_share=saved.rate.share,
        difference_interval=prevalence.difference(saved.rate, rate),
        share_by_class={name: each.share for name, each in zip(names, by_class, strict=True) if each.images},
        audit_share_by_class={name: each.share for name, each in zip(names, saved.by_class, strict=True)},
        goes_with=goes_with,
        summary=summary,
    )


def _summary(cues: tuple[ScreenedCue, ...], images: str, unlike: bool) -> str:
    if unlike:
        return (
            f"The {images} are unlike the audited ones, as if from another source. Audit them by themselves."
        )
    if not cues:
        return f"The audit found no cue to look for, so only a background score is given for {images}."
    parts = []
    for change, words in (
        ("more_common", "more common than in the audit"),
        ("less_common", "less common than in the audit"),
        ("similar", "about as common as in the audit"),
        ("unclear", "not yet comparable with the audit"),
    ):
        if names := [f"“{cue.description}”" for cue in cues if cue.change == change]:
            parts.append(f"{some(names)} {'is' if len(names) == 1 else 'are'} {words}")
    return f"In {images}, {'; '.join(parts)}."
