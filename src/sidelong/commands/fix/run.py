"""`fix` from top to bottom: find what to remedy, try the remedies, and write the data to train on."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from sidelong.commands.audit import manifests
from sidelong.commands.audit.covariates import named_columns
from sidelong.commands.clean.dataset import write_copy
from sidelong.commands.fix import FixOptions, problem, remedies
from sidelong.commands.fix.problem import Labelled
from sidelong.commands.fix.remedies import Counting, Editing
from sidelong.commands.fix.trial import Tried, recommended, trial
from sidelong.commands.given import Location
from sidelong.commands.provenance import argument, dataset_name, digest, flags, images_digest, provenance
from sidelong.commands.saved import opening
from sidelong.commands.saved.edits import CueDetector, planned
from sidelong.cues.store import cues_of
from sidelong.edits import load_edits
from sidelong.edits.edit import Examples
from sidelong.errors import InputError
from sidelong.exhibits.versions import side_by_side
from sidelong.features.described import Extractor
from sidelong.io.dataset import Dataset, Skipped
from sidelong.outputs import staged_folder, write_json
from sidelong.report.page import render
from sidelong.results import fix as records
from sidelong.results import saved as saved_audits
from sidelong.results.audit import AuditResult
from sidelong.results.documents import REPORT, RESULT, as_stored
from sidelong.results.exhibits import SideBySide
from sidelong.results.fix import LAST_LAYER, MANIFEST, WEIGHT, FixResult
from sidelong.results.loading import load
from sidelong.results.provenance import Provenance
from sidelong.results.saved import SavedAudit
from sidelong.version import VERSION
from sidelong.wording import count

_EXAMPLES, _SHOWN = 32, 6  # images of each class to learn an edit from; and before and after
_LISTS = {remedies.WEIGH: "weighted.csv", remedies.MATCH: "balanced.csv"}
_HOPELESS = "This cannot be fixed by editing."
_COLLECT = "Collect images of each class with and without the cause, or give another dataset to --external."


@dataclass(frozen=True)
class Outcome:
    summary: str
    next_step: str
    untreated: records.Untreated | None = None
    tried: list[Tried] = field(default_factory=list)
    best: Tried | None = None
    countings: list[Counting] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def run(audit: Location | AuditResult | FixResult, source: Any, out: Path, options: FixOptions) -> FixResult:
    words = ["fix", argument(audit, "AUDIT"), argument(source, "MANIFEST"), *flags(options, FixOptions())]
    made = provenance(dataset_name(source), "", options.seed, words)
    if not isinstance(audit, AuditResult | FixResult) and (Path(audit) / RESULT).is_file():
        audit = earlier if isinstance(earlier := load(audit), FixResult) else audit
    if isinstance(audit, FixResult):
        return _treat_alike(audit, source, out, options, made)

    opened = opening.open_audit(audit)
    saved, causes = opened.saved, opened.contents.findings.causes if opened.contents else ()
    cues, own = problem.chosen(opened, options.cues), problem.listed(saved, source, options, "The dataset")
    columns, other = named_columns(own[0], options.balance, "balance") or (), None
    if options.external is not None:
        plain = FixOptions(window=options.window, slices=options.slices)
        other = problem.listed(saved, options.external, plain, "--external")

    with opening.extractor_for(saved, options) as extractor, threadpool_limits(1, "blas"):
        data = problem.labelled(*own, extractor, options.seed)
        outside = other and problem.labelled(*other, extractor, options.seed)
        outcome = _outcome(opened, data, outside, extractor, options)
        best, dataset = outcome.best, data.dataset
        editing = best.editing if best else None
        described = [f"{cue.id}: {cue.name.what}" for cue in cues]
        with staged_folder(out, "fix") as scratch:
            lists = _write_lists(outcome.countings, data, scratch, out)
            skipped = _write_data(best, data, saved, scratch, out, options.seed) if best else dataset.skipped
            found = records.Fixed(
                recommended=best.record.name if best else None,
                summary=outcome.summary,
                next_step=outcome.next_step,
                causes=(
                    *(described if options.cues or not causes else (each.description for each in causes)),
                    *(f"The column {name}, which --balance names." for name in columns),
                ),
                remedies=tuple(_in_whole(each, data) for each in outcome.tried),
                untreated=outcome.untreated and replace(outcome.untreated, images=len(data.study)),
                treatment=editing.name if editing and not editing.at_random else None,
                lists=lists,
                skipped=(*skipped, *(outside.dataset.skipped if outside else ())),
                notes=(*dataset.notes, *outcome.notes, *_notes(dataset, editing)),
                provenance=replace(
                    made, digest=images_digest(dataset, range(len(data.study)), data.images.seen)
                ),
            )
            _record(scratch, out, found, [] if options.no_images else _pairs(best, data, options.seed))
    return FixResult._read(out)


def _outcome(
    audit: opening.Opened, data: Labelled, outside: Labelled | None, extractor: Extractor, options: FixOptions
) -> Outcome:
    findings, cues = audit.contents.findings if audit.contents else None, problem.chosen(audit, options.cues)
    causes, hopeless = findings.causes if findings else (), None
    if findings and findings.decision == "unusable":
        hopeless = Outcome(f"{_HOPELESS} {causes[0].description}", findings.first_step or _COLLECT)
        if not outside:
            return hopeless
    if not (cues or causes or options.balance or outside):
        step = "Train on the data as they are, and test the model on images from another site."
        if any(not cue.ruled_out for cue in audit.saved.cues):
            step = "Its cues may be anatomy or the disease. If you know that one is not, name it with --cues."
        return Outcome("The audit found no cause, so there is nothing to fix.", step)

    rows, scored = data.tried(options.seed), problem.scored(cues, data, audit.saved, options)
    ids, samples = [cue.id for cue in cues], data.dataset.samples
    edits = planned(audit, ids, extractor, samples, adding=True).treatment.edits if ids else {}
    edits = remedies.distinct(edits)
    exam, notes = problem.external_exam(data, outside, rows) if outside else (None, [])
    if not (exam := exam or problem.own_exam(data, rows, scored, edits)):
        return Outcome("The classes overlap too little on the causes for any remedy to be tested.", _COLLECT)

    images, study = data.images.take(rows), data.study.take(rows)
    order = np.random.default_rng(options.seed).permutation(rows)
    classes = [[samples[at] for at in order[data.study.y[order] == y][:_EXAMPLES]] for y in (0, 1)]
    examples = Examples(classes[1], classes[0])
    kinds = {cause.kind for cause in causes if not options.cues} | {cue.name.cause for cue in cues}
    masked = all(seen.lesion.any() for seen in (*data.images.seen, *exam.images.seen))
    editings = list(remedies.editings(edits, kinds | ({"source"} if outside else set()), examples, masked))
    countings = list(
        remedies.countings(problem.joined(scored), data.study.y, data.files, data.pictures, options.seed)
    )
    untreated, tried = trial(images, study, rows, exam, editings, countings, options.seed)
    if len(rows) < np.sum(~data.test):
        notes.append(f"The remedies were tried on a sample of {len(rows):,} images.")
    offered = [each.counting for each in tried if each.counting and not each.editing]
    outcome = Outcome("", "", untreated, tried, None, offered, notes)
    if hopeless:
        return replace(outcome, summary=hopeless.summary, next_step=hopeless.next_step)
    if not (chosen := recommended(untreated, tried)):
        step = "Train on the data as they are, with the audit's split, and test on images from another site."
        if data.is_by_file and any(each.name == remedies.WEIGH for each in offered):
            step += f" The weights in {_LISTS[remedies.WEIGH]} give a fair score of a model."
        summary = "No remedy was shown to beat doing nothing." if tried else "No remedy fits these causes."
        return replace(outcome, summary=summary, next_step=step)
    best, (low, high) = chosen.record, chosen.record.gain_interval
    summary = (
        f"{best.description} That raised the plain model's AUC "
        f"{'on the external set' if outside else 'where the causes do not go with the label'} by "
        f"{best.gain:.3f} (90% interval {low:.3f} to {high:.3f}), from {untreated.auc:.2f}."
    ) + " So small a gain may be chance, but erasing loses no image." * (low <= 0)
    return replace(outcome, summary=summary, next_step=_training(chosen.counting), best=chosen)


def _training(counting: Counting | None) -> str:
    how = {
        remedies.WEIGH: f", with the weights in its column {WEIGHT}",
        remedies.RETRAIN: f", then fit the last layer again on the rows whose {LAST_LAYER} is 1",
    }
    return f"Train on {MANIFEST}{how.get(counting.name, '') if counting else ''}."


def _weights(counting: Counting | None, data: Labelled) -> np.ndarray:
    """The user's test images are balanced by themselves, if they can be. A file's images share one weight."""
    weights, files, y = np.ones(len(data.study)), data.files, data.study.y
    for rows in (np.flatnonzero(data.test == side) for side in (False, True)):
        if counting and len(rows) and (own := remedies.usable(counting.weights(rows), y[rows])) is not None:
            weights[rows] = own
    weights = (np.bincount(files, weights) / np.bincount(files))[files]
    return weights if counting and counting.name == remedies.WEIGH else 1.0 * (weights >= 0.5)


def _counted(dataset: Dataset, counting: Counting | None, weights: np.ndarray) -> Dataset:
    column = {remedies.WEIGH: WEIGHT, remedies.RETRAIN: LAST_LAYER}.get(counting.name if counting else "")
    stale = [name for name in (WEIGHT, LAST_LAYER) if name in dataset.metadata.column_names]
    dataset = replace(dataset, metadata=dataset.metadata.drop_columns(stale))
    if column:
        return problem.part(dataset, np.arange(len(weights)), {column: weights})
    return problem.part(dataset, np.flatnonzero(weights))


def _in_whole(tried: Tried, data: Labelled) -> records.Remedy:
    """With its counts for all the images, not only those that it was tried on."""
    weights = _weights(tried.counting, data)
    kept = len(_counted(data.dataset, tried.counting, weights).samples)
    return replace(tried.record, images_kept=kept, effective_images=round(remedies.effective(weights)))


def _write_lists(countings: list[Counting], data: Labelled, scratch: Path, out: Path) -> dict[str, int]:
    """Gives the effective size of each."""
    sizes = {}
    for counting in countings if data.is_by_file else ():
        if name := _LISTS.get(counting.name):
            weights = _weights(counting, data)
            manifests.of_dataset(_counted(data.dataset, counting, weights)).write(scratch / name, out)
            sizes[name] = round(remedies.effective(weights))
    return sizes


def _write_data(
    best: Tried, data: Labelled, saved: SavedAudit, scratch: Path, out: Path, seed: int
) -> list[Skipped]:
    """The manifest, any edited images, and what it takes to read them and to treat others alike."""
    kept, editing = _counted(data.dataset, best.counting, _weights(best.counting, data)), best.editing
    labels = np.array(data.dataset.labels)
    classes = [
        replace(each, labels=sorted({*each.labels, *labels[data.study.y == side].tolist()}))
        for side, each in enumerate(saved.classes)
    ]
    edits = (editing or Editing({})).stored(pixels=False)
    saved_audits.save(scratch, replace(saved, classes=classes, edits=edits))
    if editing or not data.is_by_file:
        return write_copy(kept, editing or Editing({}), scratch, seed, data.images.extractor.workers).skipped
    manifests.of_dataset(kept).write(scratch / MANIFEST, out)
    return kept.skipped


def _notes(dataset: Dataset, editing: Editing | None) -> list[str]:
    if editing and any(sample.frame is not None or sample.region for sample in dataset.samples):
        return ["Each slice, frame or region that was read became a picture. --slices reads more of them."]
    return []


def _pairs(best: Tried | None, data: Labelled, seed: int) -> list[SideBySide]:
    """The image that lost most, and a few by lot."""
    if not (best and best.editing):
        return []
    changed, (detail, lost) = best.gauged[best.look.changed[best.gauged] > 0], best.look.harm.T
    worst = changed[(lost - detail)[changed].argmax()]
    chosen, pairs = list(dict.fromkeys([worst, *np.random.default_rng(0).permutation(changed)])), []
    for row in data.tried(seed)[chosen[:_SHOWN]]:
        sample, lesion = data.dataset.samples[row], data.dataset.lesions[row]
        pixels = sample.read()
        canvas = best.editing.levelled(pixels, seed, lesion.raster(*pixels.shape[:2]) if lesion else None)
        box = next((done.box for done in canvas.log.values() if done.box), None)
        versions = {"Before": pixels, "After": canvas.pixels}
        pairs.append(side_by_side(sample, data.dataset.labels[row], versions, box))
    return pairs


def _treat_alike(
    earlier: FixResult, source: Any, out: Path, options: FixOptions, made: Provenance
) -> FixResult:
    """New images get the edit of an earlier fix. Nothing is tried, so they need no labels."""
    if not earlier.treatment:
        raise InputError(
            "That fix recommended no edit that new images need, so use them as they are. To try remedies "
            "again, give the folder of the audit."
        )
    if options.external is not None or options.balance or options.cues:
        raise InputError("--external, --balance and --cues need the folder of an audit, not that of a fix.")
    saved = saved_audits.load(earlier._folder)
    dataset = opening.images_under(saved, source, options)
    if earlier.treatment == remedies.TO_MASK and not all(dataset.lesions):
        raise InputError("That fix crops each image to its mask, so give every new image a mask too.")
    with opening.extractor_for(saved, options) as extractor, staged_folder(out, "fix") as scratch:
        detectors = {cue.id: CueDetector(saved, extractor.describer, cue) for cue in cues_of(saved)}
        learned = load_edits(saved.edits, detectors.__getitem__)
        editing = Editing({cue: each.edit for cue, each in learned.items()}, name=earlier.treatment)
        copy = write_copy(dataset, editing, scratch, earlier.provenance.seed or 0, extractor.workers)
        saved_audits.save(scratch, saved)
        found = records.Fixed(
            recommended=earlier.treatment,
            summary=f"{count(len(copy.images), 'image')} got the edit {earlier.treatment}.",
            next_step=f"Give the model the images of {MANIFEST}.",
            treatment=earlier.treatment,
            skipped=tuple(copy.skipped),
            notes=(*dataset.notes, *_notes(dataset, editing)),
            provenance=replace(
                made,
                digest=digest(dataset.samples[row].fingerprint() for row in copy.images),
                seed=earlier.provenance.seed,
            ),
        )
        _record(scratch, out, found, [])
    return FixResult._read(out)


def _record(scratch: Path, out: Path, found: records.Fixed, pairs: list[SideBySide]) -> None:
    found = as_stored(found)
    write_json(scratch / RESULT, {"format": records.FORMAT, "version": VERSION} | asdict(found))
    page = render("fix.html", result=found, pairs=pairs, folder=out.as_posix())
    (scratch / REPORT).write_text(page, encoding="utf-8", errors="replace")
