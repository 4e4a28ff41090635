"""The steps of a screening: open the audit, read, describe, hide as it did, score, and compare."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sidelong import copies
from sidelong.commands.audit.scenes import hide, lesions_in_view, scored
from sidelong.commands.given import Location
from sidelong.commands.provenance import argument, dataset_name, flags, images_digest, provenance
from sidelong.commands.saved import opening
from sidelong.commands.saved.options import SavedOptions
from sidelong.commands.screen.comparing import compare, differences
from sidelong.copies import signatures
from sidelong.cues.store import cues_of
from sidelong.exhibits.album import display_name
from sidelong.exhibits.cues import screened
from sidelong.exhibits.scores_table import scores_table
from sidelong.features.described import Described, Extractor
from sidelong.features.describer import Job
from sidelong.hiding.background import Background
from sidelong.io.dataset import Dataset, Skipped
from sidelong.io.load import load_dataset
from sidelong.report.images import screen_page
from sidelong.results.audit import AuditResult
from sidelong.results.saved import SIGNATURES, SavedAudit
from sidelong.results.screen import ScreenResult, Seen
from sidelong.stats.study import Study
from sidelong.wording import count, some


def run(audit: Location | AuditResult, source: Any, out: Path | None, options: SavedOptions) -> ScreenResult:
    saved = opening.saved_audit(audit)
    dataset = load_dataset(source, options, labelled=False, scale=saved.scale)
    sides = opening.sides(dataset.labels, saved, options)
    with opening.extractor_for(saved, options) as extractor:
        hidden, rows, skipped = _usable(dataset, extractor, saved)
        scores, scene = scored(saved, hidden, dataset.metadata.take(rows))
        cues = [cue.on(scene) for cue in cues_of(saved)]
        study = Study(sides[rows], copies.units(dataset.groups, [])[rows])
        unlike, causes = differences(saved, scene, study)
        known = _known(saved, hidden.images)
    notes = [*dataset.notes, *_cautions(dataset, sides, saved, hidden.images)]
    found = replace(compare(saved, study, scores, cues, unlike, skipped, notes), causes=causes)
    words = [
        "screen",
        argument(audit, "AUDIT"),
        argument(source, "MANIFEST"),
        *flags(options, SavedOptions()),
    ]
    made = provenance(dataset_name(source), images_digest(dataset, rows, hidden.images.seen), None, words)
    found = replace(
        found,
        summary=f"{found.summary} {_overlap(known)}",
        overlap=Seen(None if known is None else int(known.sum())),
        audited=()
        if known is None
        else tuple(display_name(hidden.images.sample(at)) for at in np.flatnonzero(known).tolist()),
        provenance=made,
    )
    shown = screened(
        hidden.images, [dataset.labels[row] for row in rows], study.units, [] if options.no_images else cues
    )
    images = scores_table(hidden.images, dataset, rows, scores, cues)
    result = ScreenResult(**vars(found), images=images, _page=screen_page(found, saved, *shown))
    if out is not None:
        result.save(out)
    return result


def _usable(
    dataset: Dataset, extractor: Extractor, saved: SavedAudit
) -> tuple[Background, np.ndarray, list[Skipped]]:
    """The images that can be scored, their rows in the dataset, and the rest."""
    images, reasons = extractor.describe(
        [Job(*pair) for pair in zip(dataset.samples, dataset.lesions, strict=True)]
    )
    rows = np.setdiff1d(np.arange(len(dataset.samples)), list(reasons))
    if len(images):
        hidden = hide(images, saved)
        usable = np.flatnonzero(hidden.usable())
        reasons |= dict.fromkeys(
            np.delete(rows, usable).tolist(), "too little is left once its lesion is hidden"
        )
    skipped = opening.left_out(dataset, reasons, len(dataset.samples))
    return hidden.take(usable), rows[usable], skipped


def _known(saved: SavedAudit, images: Described) -> np.ndarray | None:
    if SIGNATURES not in saved.fitted:
        return None
    pictures, shapes = map(images.unread_thumbnail, range(len(images))), [seen.shape for seen in images.seen]
    return signatures.among(saved.fitted[SIGNATURES], pictures, shapes, images.extractor.spread)


def _overlap(known: np.ndarray | None) -> str:
    if known is None:
        return "This audit is too old to tell whether it was fitted on any of them."
    if not known.any():
        return "The audit was fitted on none of them."
    return f"The audit was fitted on {known.sum():,} of them, so they are not an independent test."


def _cautions(dataset: Dataset, sides: np.ndarray, saved: SavedAudit, images: Described) -> list[str]:
    """The ways in which these images are not treated as the audited ones were."""
    notes = []
    if saved.lesions == "border":
        notes.append("The audit had no masks, so here too only the outer border of each image is used.")
    elif lesions_in_view(saved, images):
        notes.append(
            "These images have no masks. The cues are sought by fits that learned to overlook lesions, "
            "but the background score may answer to a lesion in view."
        )
    elif bare := sum(job.lesion is None for job in images.jobs):
        notes.append(f"Without a mask, and so taken to show no lesion: {count(bare, 'image')}.")
    if foreign := sorted(
        {label for label, side in zip(dataset.labels, sides, strict=True) if label and side < 0}
    ):
        notes.append(
            f"Scored, but in neither of the audit's classes: {some(foreign)}. "
            "--positive and --negative say which is which."
        )
    if rescaled := [kind for kind, ends in dataset.scale.items() if saved.scale.get(kind) != ends]:
        notes.append(
            f"The scale of these images ({some(rescaled)}) is not the audit's, which can move their scores."
        )
    if (precision := images.extractor.describer.precision) != saved.features.precision:
        notes.append(
            f"The audit ran in {saved.features.precision} and this machine runs in {precision}, "
            "which moves the scores a little."
        )
    return notes
