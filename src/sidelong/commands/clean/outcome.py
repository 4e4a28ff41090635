"""Cleaning, from top to bottom: choose the edits, write the copy, audit it, and say what remains."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sidelong import copies
from sidelong.commands.audit import opening as audit_opening
from sidelong.commands.audit import run as auditing
from sidelong.commands.audit.options import AuditOptions
from sidelong.commands.audit.scenes import cues_without_masks
from sidelong.commands.clean import CleanOptions
from sidelong.commands.clean.dataset import Copied, write_copy
from sidelong.commands.given import Location
from sidelong.commands.provenance import argument, dataset_name, flags, images_digest, provenance
from sidelong.commands.saved import opening
from sidelong.commands.saved.edits import Plan, planned
from sidelong.cues.cue import ALPHA, Cue
from sidelong.exhibits.album import display_name
from sidelong.exhibits.versions import side_by_side
from sidelong.features.described import Described
from sidelong.features.describer import Job
from sidelong.io.dataset import Dataset
from sidelong.outputs import staged_folder, write_json
from sidelong.progress import quiet
from sidelong.report.images import clean_page
from sidelong.results import clean as results
from sidelong.results.audit import AuditResult
from sidelong.results.clean import CHECK, MANIFEST, WEIGHTED, CleanResult
from sidelong.results.documents import REPORT, RESULT, as_stored
from sidelong.results.exhibits import SideBySide
from sidelong.results.findings import Findings
from sidelong.results.saved import SavedAudit
from sidelong.stats import balance, prevalence
from sidelong.stats.prevalence import Rate
from sidelong.stats.study import FEWEST_PATIENTS, Study
from sidelong.version import VERSION
from sidelong.wording import count, some

_SHOWN, _SHOWN_IN_ALL, _LISTED = 4, 24, 10  # images for each kind of edit, and for all; lesions
_LEAST_WORTH = 0.25  # of each class, as an effective size; weights that leave less are no cure
_VERDICTS = {
    "found": "An audit of the copy still finds a bias.",
    "not_found": "An audit of the copy finds no bias.",
    "inconclusive": "An audit of the copy is inconclusive.",
}


def run(audit: Location | AuditResult, source: Any, out: Path, options: CleanOptions) -> CleanResult:
    opened = opening.open_audit(audit)
    saved, asked = opened.saved, opening.chosen_cues(opened.saved, options.cues)
    dataset = opening.images_under(saved, source, options)
    everyone = Study(opening.sides(dataset.labels, saved, options), copies.units(dataset.groups, []))

    with opening.extractor_for(saved, options) as extractor:
        plan = planned(opened, asked, extractor, dataset.samples, force=options.force)
        with staged_folder(out, "clean") as scratch:
            copy = write_copy(dataset, plan.treatment, scratch, options.seed, extractor.workers)
            rows, copied = np.array(list(copy.images)), list(copy.images.values())
            study, labels = everyone.take(rows), [dataset.labels[row] for row in rows]

            jobs = [Job(dataset.samples[row], dataset.lesions[row]) for row in rows]
            originals = extractor.again(jobs, "Scoring the originals")
            jobs, tags = _reread(scratch, copied, saved, options)
            new = extractor.again(jobs, "Checking the copy")
            with quiet():
                before = cues_without_masks(saved, originals, dataset.metadata.take(rows))
                after = cues_without_masks(saved, new, tags)
            if fresh := _audit_of_copy(scratch, out, opened, dataset, study, labels, copied, options):
                fresh._contents.write(scratch / CHECK, out / CHECK, lists_from=scratch / CHECK)
            remaining, weights = _remaining(asked, after, fresh, study, copied)
            if weights is not None:
                copy.write_weighted(scratch / WEIGHTED, weights)

            words = ["clean", argument(audit, "AUDIT"), argument(source, "MANIFEST")]
            digest = images_digest(dataset, rows, originals.seen)
            edits = plan.treatment.edits
            found = results.Cleaned(
                summary=_summary(plan, saved, len(rows), fresh, bool(remaining)),
                images=len(rows),
                cues=tuple(
                    results.CleanedCue(
                        cue.id,
                        cue.description,
                        cue.id in edits,
                        edits[cue.id].levelling if cue.id in edits else plan.untreated[cue.id],
                        _shares(old.flags, study, saved),
                        _shares(now.flags, study, saved),
                        sum(each.log[cue.id].action == "declined" for each in copied if cue.id in each.log),
                    )
                    for cue, old, now in zip(saved.cues, before, after, strict=True)
                ),
                before=_audited(opened.contents.findings) if opened.contents else None,
                after=_audited(fresh._contents.findings) if fresh else None,
                remaining=tuple(remaining),
                weights=None if weights is None else WEIGHTED,
                lesions=_touched(originals, copied) if edits else None,
                warnings=tuple(_warnings(saved, plan, copied)),
                skipped=tuple(copy.skipped),
                notes=(*dataset.notes, *opening.limits_of(saved), *_notes(dataset, fresh)),
                provenance=provenance(
                    dataset_name(source), digest, options.seed, words + flags(options, CleanOptions())
                ),
                fidelity=_fidelity(copied) if edits else None,
            )
            found = as_stored(found)
            pairs = [] if options.no_images else _pairs(originals, new, labels, copied)
            write_json(scratch / RESULT, {"format": results.FORMAT, "version": VERSION} | asdict(found))
            (scratch / REPORT).write_text(clean_page(found, pairs), encoding="utf-8", errors="replace")
    return CleanResult._read(out)


def _reread(
    folder: Path, copied: list[Copied], saved: SavedAudit, options: CleanOptions
) -> tuple[list[Job], pa.Table]:
    """The copies as their files have them, and their tags."""
    names = [each.image for each in copied]
    with quiet():
        listed = opening.images_under(
            saved, {"image": names}, CleanOptions(root=folder, window=options.window)
        )
    places = {sample.name: at for at, sample in enumerate(listed.samples)}
    rows = [places[name] for name in names]
    return [Job(listed.samples[row]) for row in rows], listed.metadata.take(rows)


def _audit_of_copy(
    folder: Path,
    out: Path,
    audit: opening.Opened,
    dataset: Dataset,
    study: Study,
    labels: list[str],
    copied: list[Copied],
    options: CleanOptions,
) -> AuditResult | None:
    """With the first audit's classes and settings, by the fast method. None with too few labels."""
    if min(map(study.patients, (0, 1))) < FEWEST_PATIENTS:
        return None
    saved, tiling = audit.saved, audit.saved.features.tiling
    negative, positive = (
        tuple(sorted({labels[at] for at in np.flatnonzero(study.y == side)})) for side in (0, 1)
    )
    adjusted = audit.contents.findings.adjusted_for if audit.contents else dataset.default_adjust
    own = AuditOptions(
        positive=positive,
        negative=negative,
        adjust=tuple(name for name in adjusted if name in dataset.metadata.column_names),
        margin=saved.margin,
        most_auc=saved.most_auc,
        backbone=options.backbone or (saved.network and saved.features.backbone),
        tile_size=tiling.size if tiling.size != AuditOptions().tiling().size else None,
        tiles=AuditOptions.tiles if tiling.across else tiling.count,
        grid=f"{tiling.across}x{tiling.count // tiling.across}" if tiling.across else None,
        slices=options.slices,
    )
    carried = ("window", "seed", "no_images", "device", "workers", "scheduler")
    own = replace(own, **{name: getattr(options, name) for name in carried})
    listed = audit_opening.opened(folder / MANIFEST, own)
    if options.categories:  # the copied masks hold every class, under names that the copy may not know
        chosen = {each.image: each.lesion for each in copied}
        pairs = zip(listed.samples, listed.lesions, strict=True)
        lesions = [
            replace(lesion, parts=(files,)) if (lesion := chosen[sample.name]) else None
            for sample, files in pairs
        ]
        listed = replace(listed, lesions=list(lesions))
    return auditing.run_on(listed, folder / MANIFEST, None, own, known_as=out / MANIFEST)


def _remaining(
    asked: list[str],
    cues: list[Cue],
    fresh: AuditResult | None,
    study: Study,
    copied: list[Copied],
) -> tuple[list[str], np.ndarray | None]:
    """What still goes with the label and cannot be the disease, and weights that cover it, if any can.

    `cues` are the first audit's, scored on the copies.
    """
    rows, sentences, columns = np.flatnonzero(study.y >= 0), [], []
    for cue in cues:
        rates = [Rate.of(cue.flags[study.y == side], study.units[study.y == side]) for side in (0, 1)]
        differs = prevalence.change(rates[0], rates[1], ALPHA / len(cues)) in ("more_common", "less_common")
        if differs and (cue.id in asked or cue.is_artefact):
            sentences.append(f"{cue.id} still goes with the label: {cue.name.what}.")
            columns.append((cue.scores[rows], cue.flags[rows]))
    if fresh:
        place = {name: at for at, name in enumerate(fresh.images["image"].to_pylist())}
        order = np.array([place.get(copied[row].image, -1) for row in rows])

        def column(name: str) -> np.ndarray:
            values = fresh.images[name].to_numpy()
            return np.append(values, np.quantile(values, 0.5, method="lower"))[order]

        sentences += [f"In the audit of the copy: {cause.description}" for cause in fresh.causes]
        for new in (each for each in fresh.attributes if each.nature == "artefact"):
            columns.append((column(new.id), column(f"{new.id}_flag") > 0))
    y = study.y[rows]
    found = (
        balance.weights(balance.Cues(*map(np.column_stack, zip(*columns, strict=True))), y)
        if columns
        else None
    )
    if found is None or not np.ptp(found) or (fresh and fresh.decision == "unusable"):
        return sentences, None
    worth = min(own.sum() ** 2 / (own @ own) / len(own) for own in (found[y == 0], found[y == 1]))
    weights = np.ones(len(study))
    weights[rows] = found
    return sentences, weights if worth >= _LEAST_WORTH else None


def _summary(plan: Plan, saved: SavedAudit, images: int, fresh: AuditResult | None, remains: bool) -> str:
    copies = count(images, "image") + (" was" if images == 1 else " were")
    treated = [f"{cue.id} ({cue.description})" for cue in saved.cues if cue.id in plan.treatment.edits]
    left = [cue for cue in plan.untreated if cue not in plan.declined]
    sentences = [
        f"{copies} copied and treated for {some(treated, 3)}."
        if treated
        else f"No cue was treated, so {copies} copied unchanged.",
        f"Declined, to spare the anatomy: {some(plan.declined, 8)}." * bool(plan.declined),
        f"Not treated: {some(left, 8)}." * bool(treated and left),
    ]
    if fresh and fresh.decision == "unusable":
        sentences.append("The copy is not fit to train on.")
    elif fresh:
        sentences.append(
            "A cue still goes with the label."
            if remains and fresh.verdict != "found"
            else _VERDICTS[fresh.verdict]
        )
    return " ".join(filter(None, sentences))


def _warnings(saved: SavedAudit, plan: Plan, copied: list[Copied]) -> list[str]:
    """Only what the user's own choice of --cues or --force can bring about."""
    found = []
    if doubtful := [
        cue.id for cue in saved.cues if cue.id in plan.treatment.edits and cue.nature == "unclear"
    ]:
        found.append(f"The audit could not rule out that {some(doubtful, 8)} is anatomy or the disease.")
    if harmed := sum(bool(each.harm.excess) for each in copied):
        found.append(
            f"In {count(harmed, 'image')} the edits went past the limits of harm, as --force allows."
        )
    return found


def _notes(dataset: Dataset, fresh: AuditResult | None) -> list[str]:
    found = []
    if fresh is None:
        found.append("The copy was not audited, since it has too few labels of the audit's two classes.")
    if any(sample.frame is not None or sample.region for sample in dataset.samples):
        found.append("Each slice, frame or region that was read became a picture, with a row of its own.")
    return found


def _audited(findings: Findings) -> results.Audited:
    return results.Audited(
        findings.verdict, findings.auc, findings.auc_interval, findings.summary, findings.decision
    )


def _shares(flags: np.ndarray, study: Study, saved: SavedAudit) -> dict[str, float]:
    classes = [(each.name, study.y == side) for side, each in enumerate(saved.classes) if side in study.y]
    return {name: float(flags[rows].mean()) for name, rows in classes} or {"all images": float(flags.mean())}


def _fidelity(copied: list[Copied]) -> results.Fidelity:
    detail, lost = np.transpose([(each.harm.detail, each.harm.lost) for each in copied])
    return results.Fidelity(detail.mean(), detail.min(), lost.mean(), lost.max())


def _touched(originals: Described, copied: list[Copied]) -> results.Touched | None:
    shares = {
        display_name(originals.sample(at)): each.touched
        for at, each in enumerate(copied)
        if each.touched is not None
    }
    if not shares:
        return None
    worst = sorted((name for name in shares if shares[name] >= 0.005), key=lambda name: -shares[name])[
        :_LISTED
    ]
    return results.Touched(
        float(np.mean(list(shares.values()))), max(shares.values()), {name: shares[name] for name in worst}
    )


def _pairs(originals: Described, new: Described, labels: list[str], copied: list[Copied]) -> list[SideBySide]:
    """For each thing that was done about each cue, the image that lost most by it, and a few by lot."""
    kinds: dict[tuple[str, str], list[int]] = {}
    for image in np.random.default_rng(0).permutation(len(copied)).tolist():
        for cue, done in copied[image].log.items():
            if done.action not in ("unchanged", "declined"):
                kinds.setdefault((cue, done.action), []).append(image)
    shown = []
    for (cue, action), images in sorted(kinds.items()):
        worst = max(images, key=lambda image: copied[image].harm.lost - copied[image].harm.detail)
        for image in list(dict.fromkeys([worst, *images]))[
            : max(1, min(_SHOWN, _SHOWN_IN_ALL // len(kinds)))
        ]:
            versions = {
                "Before": originals.sample(image).read(),
                f"After ({cue}: {action})": new.sample(image).read(),
            }
            shown.append(
                side_by_side(originals.sample(image), labels[image], versions, copied[image].log[cue].box)
            )
    return shown
