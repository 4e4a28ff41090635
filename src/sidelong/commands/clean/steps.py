"""The steps of cleaning: open the audit, learn the edits, write the copy, and check it."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from sidelong import copies
from sidelong.commands.clean import checking, copying, manifest, telling
from sidelong.commands.clean.copying import Copied, Copier
from sidelong.commands.clean.options import CleanOptions
from sidelong.commands.given import Location
from sidelong.commands.provenance import argument, dataset_name, flags, images_digest, provenance
from sidelong.commands.saved import opening
from sidelong.commands.saved.choosing import treatment
from sidelong.edits.toolkit import Toolkit
from sidelong.exhibits.album import display_name
from sidelong.features.described import Described, Extractor
from sidelong.features.describer import Job
from sidelong.features.workers import threads
from sidelong.io.dataset import Dataset
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions
from sidelong.known.scoring import cues_without_masks
from sidelong.outputs import staged_folder, write_csv, write_json
from sidelong.progress import quiet, track
from sidelong.report.images import clean_page
from sidelong.results.audit import AuditResult
from sidelong.results.clean import (
    CHECK,
    EDITS,
    FORMAT,
    MANIFEST,
    WEIGHTED,
    Cleaned,
    CleanedCue,
    CleanResult,
)
from sidelong.results.documents import REPORT, RESULT, as_stored
from sidelong.stats.study import Study
from sidelong.version import VERSION


def run(audit: Location | AuditResult, source: Any, out: Path, options: CleanOptions) -> CleanResult:
    opened = opening.open_audit(audit)
    saved = opened.saved
    asked = opening.chosen_cues(saved, options.cues)
    dataset = load_dataset(source, options, labelled=False, scale=saved.scale)
    sides = opening.sides(dataset.labels, saved, options)

    with opening.extractor_for(saved, options) as extractor, staged_folder(out, "clean") as scratch:
        plan = treatment(opened, asked, extractor, dataset.samples)
        copied, reasons = _copied(dataset, Copier(Toolkit.of(plan.edits), scratch, options.seed))
        skipped = opening.left_out(dataset, reasons, len(dataset.samples))
        lines = manifest.lines(dataset, copied, skipped)
        write_csv(scratch / MANIFEST, list(lines[0].cells), (list(line.cells.values()) for line in lines))
        _write_log(scratch / EDITS, dataset, copied)

        rows, names = np.array(list(copied)), [each.image for each in copied.values()]
        study, labels = (
            Study(sides, copies.units(dataset.groups, [])).take(rows),
            [dataset.labels[row] for row in rows],
        )
        originals = extractor.again(
            [Job(dataset.samples[row], dataset.lesions[row]) for row in rows], "Scoring the originals"
        )
        new = _reread(scratch, names, dataset, extractor)
        with quiet():
            before, after = (cues_without_masks(saved, images) for images in (originals, new))
        if fresh := checking.fresh_audit(scratch, out, opened, dataset, study, labels, options):
            fresh._contents.write(scratch / CHECK, out / CHECK, lists_from=scratch / CHECK)
        rest = checking.rest(saved, after, fresh, study, names)
        if rest.weights is not None:
            _write_weighted(
                scratch / WEIGHTED, lines, dict(zip(copied, rest.weights.round(6).tolist(), strict=True))
            )

        words = [
            "clean",
            argument(audit, "AUDIT"),
            argument(source, "MANIFEST"),
            *flags(options, CleanOptions()),
        ]
        found = Cleaned(
            summary=telling.summary(plan, len(rows), fresh, bool(rest.sentences)),
            images=len(rows),
            cues=tuple(
                CleanedCue(
                    cue.id,
                    cue.description,
                    cue.id in plan.edits,
                    plan.edits[cue.id].levelling if cue.id in plan.edits else plan.untreated[cue.id],
                    checking.shares(old.flags, study, saved),
                    checking.shares(now.flags, study, saved),
                )
                for cue, old, now in zip(saved.cues, before, after, strict=True)
            ),
            before=checking.audited(opened.contents.findings) if opened.contents else None,
            after=checking.audited(fresh._contents.findings) if fresh else None,
            remaining=tuple(rest.sentences),
            weights=None if rest.weights is None else WEIGHTED,
            lesions=telling.touched(dataset, copied),
            warnings=(*plan.warnings, *telling.warnings(copied)),
            skipped=tuple(skipped),
            notes=(*dataset.notes, *plan.notes, *telling.notes(dataset, fresh)),
            provenance=provenance(
                dataset_name(source), images_digest(dataset, rows, originals.seen), options.seed, words
            ),
        )
        found = as_stored(found)
        pairs = [] if options.no_images else telling.pairs(originals, new, labels, list(copied.values()))
        write_json(scratch / RESULT, {"format": FORMAT, "version": VERSION} | asdict(found))
        (scratch / REPORT).write_text(clean_page(found, pairs), encoding="utf-8", errors="replace")
    return CleanResult._read(out)


def _copied(dataset: Dataset, copier: Copier) -> tuple[dict[int, Copied], dict[int, str]]:
    """By sample, its copy or why it has none."""
    names = copying.names([(sample.name, copying.part_of(sample)) for sample in dataset.samples])
    with threads() as workers:
        made = workers.map(copier, zip(dataset.samples, dataset.lesions, names, strict=True))
        done = dict(enumerate(track(made, "Writing the copy", len(names))))
    return (
        {at: each for at, each in done.items() if isinstance(each, Copied)},
        {at: each for at, each in done.items() if isinstance(each, str)},
    )


def _reread(folder: Path, names: list[str], dataset: Dataset, extractor: Extractor) -> Described:
    """The copies as their files have them, on the audit's intensity scale."""
    with quiet():
        listed = load_dataset({"image": names}, ReadOptions(root=folder), labelled=False, scale=dataset.scale)
    samples = {sample.name: sample for sample in listed.samples}
    return extractor.again([Job(samples[name]) for name in names], "Checking the copy")


def _write_log(path: Path, dataset: Dataset, copied: dict[int, Copied]) -> None:
    rows = (
        [
            *(copy.image, display_name(dataset.samples[at]), cue, done.action, done.detail),
            " ".join(map(str, done.box or ())),
            "" if copy.harm is None else round(copy.harm, 4),
        ]
        for at, copy in copied.items()
        for cue, done in copy.log.items()
    )
    write_csv(path, ("image", "original", "cue", "edit", "detail", "box", "lesion_touched"), rows)


def _write_weighted(path: Path, lines: list[manifest.Line], weights: dict[int, float]) -> None:
    rows = [line.cells | {"sample_weight": weights[line.sample]} for line in lines if line.sample is not None]
    write_csv(path, list(rows[0]), (list(row.values()) for row in rows))
