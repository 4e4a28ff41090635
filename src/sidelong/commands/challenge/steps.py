"""The steps of a challenge: open the audit, learn the edits, score every version, and judge."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from sidelong import copies
from sidelong.commands.challenge import judging, showing
from sidelong.commands.challenge.model import load_model
from sidelong.commands.challenge.options import ChallengeOptions
from sidelong.commands.challenge.scorers import Exporting, FilledIn, Running, Scorer
from sidelong.commands.challenge.trial import Keys, Trial
from sidelong.commands.given import Location
from sidelong.commands.provenance import argument, dataset_name, flags, images_digest, provenance
from sidelong.commands.saved import opening
from sidelong.commands.saved.learning import Lessons, learn_edits
from sidelong.errors import InputError
from sidelong.features.described import Described
from sidelong.features.describer import Job
from sidelong.hiding.matching import hidden_regions
from sidelong.io.load import load_dataset
from sidelong.known.scoring import cues_without_masks
from sidelong.outputs import staged_folder
from sidelong.report.images import challenge_page
from sidelong.results.audit import AuditResult
from sidelong.results.challenge import Challenged, ChallengeResult
from sidelong.results.documents import as_stored
from sidelong.results.saved import SavedAudit
from sidelong.stats.study import FEWEST_PATIENTS, Study
from sidelong.wording import count


def run(
    audit: Location | AuditResult, source: Any, out: Path | None, options: ChallengeOptions
) -> ChallengeResult:
    opened = opening.open_audit(audit)
    saved = opened.saved
    wanted = opening.chosen_cues(saved, options.cues) or [
        at for at, cue in enumerate(saved.cues) if not cue.ruled_out
    ]
    if out is None and options.model is None and options.scores is None:
        raise InputError("Give a model to challenge, or a folder as `out` for the pictures to be scored.")
    model = None if options.model is None else load_model(options.model)
    filled = None if options.scores is None else FilledIn(options.scores)
    dataset = load_dataset(source, options, labelled=False, scale=saved.scale)
    everyone = Study(opening.sides(dataset.labels, saved, options), copies.units(dataset.groups, []))
    rows = _drawn(everyone, options)

    with ExitStack() as stack:
        extractor = stack.enter_context(opening.extractor_for(saved, options))
        images, reasons = extractor.describe(
            [Job(dataset.samples[row], dataset.lesions[row]) for row in rows]
        )
        skipped = opening.left_out(dataset, {rows[at]: why for at, why in reasons.items()}, len(rows))
        rows = np.delete(rows, list(reasons))
        study = everyone.take(rows)
        lessons = learn_edits(opened, wanted, extractor, dataset.samples)
        hidden = _hidden(images, study, saved, options.seed)
        trial = Trial(images, cues_without_masks(saved, images), lessons.learned, hidden, options.seed)

        words = ["challenge", argument(audit, "AUDIT"), argument(source, "MANIFEST")]
        digest = images_digest(dataset, rows, images.seen)
        made = provenance(
            dataset_name(source), digest, options.seed, words + flags(options, ChallengeOptions())
        )
        scratch = (
            stack.enter_context(staged_folder(out, "challenge")) if out and not (model or filled) else None
        )
        scorer: Scorer = (
            Running(model, extractor.cache, digest) if model else filled or Exporting(scratch or Path())
        )
        keys = trial.run(scorer)

        notes = [*dataset.notes, *lessons.notes, *_cautions(saved, scorer, hidden, len(rows), len(everyone))]
        found = Challenged(
            summary=f"{count(len(scorer.scores), 'picture')} are ready for your model to score.",
            model=model.name if model else "a model that runs elsewhere",
            threshold=options.threshold,
            images=len(rows),
            cues=(),
            without_lesions=None,
            to_score=len(scorer.scores),
            skipped=tuple(skipped),
            notes=tuple(notes),
            provenance=made,
        )
        if scratch:
            page = challenge_page(found, {}, [])
            result = ChallengeResult(**vars(found), pairs=showing.table(trial, {}, [], []), _page=page)
            result._write(scratch)
            return result
        labels, groups = ([values[row] for row in rows] for values in (dataset.labels, dataset.groups))
        result = _judged(found, saved, lessons, trial, keys, scorer.scores, study, labels, groups, options)
    if out is not None:
        result.save(out)
    return result


def _judged(
    found: Challenged,
    saved: SavedAudit,
    lessons: Lessons,
    trial: Trial,
    keys: Keys,
    scores: dict[str, float],
    study: Study,
    labels: list[str],
    groups: list[str],
    options: ChallengeOptions,
) -> ChallengeResult:
    edits = {at: learned.edit for at, learned in lessons.learned.items()}
    scored = {at: judging.Scored.of(keys.pairs[at], scores, edit) for at, edit in edits.items()}
    cues = [
        judging.judged(saved.cues[at], edits[at].flipping, scored[at], study, options.threshold)
        if at in edits
        else judging.unedited(saved.cues[at], lessons.lacking[at])
        for at in sorted([*edits, *lessons.lacking])
    ]
    masked = np.array(sorted(trial.hidden), int)
    whole = np.array([scores[keys.originals[image]] for image in masked])
    without = np.array([scores[key] for key in keys.hidden])
    tested = (
        judging.without_lesions(whole, without, study.take(masked), options.seed) if len(masked) else None
    )
    found = as_stored(
        replace(found, summary=judging.summary(cues), cues=tuple(cues), without_lesions=tested, to_score=0)
    )
    page = (
        challenge_page(found, {}, [])
        if options.no_images
        else challenge_page(
            found, showing.largest(trial, scored, labels), showing.hidden(trial, whole, without, labels)
        )
    )
    return ChallengeResult(**vars(found), pairs=showing.table(trial, scored, labels, groups), _page=page)


def _drawn(study: Study, options: ChallengeOptions) -> np.ndarray:
    """In a seeded order, so that a model sees both classes in each batch."""
    rng = np.random.default_rng(options.seed)
    return rng.permutation(study.sample(options.sample, rng))


def _hidden(images: Described, study: Study, saved: SavedAudit, seed: int) -> dict[int, np.ndarray]:
    rows = np.flatnonzero(study.y >= 0)
    own = study.take(rows)
    if min(map(own.patients, (0, 1))) < FEWEST_PATIENTS or not any(
        images.seen[row].lesion.any() for row in rows
    ):
        return {}
    regions = hidden_regions(images.take(rows), own, np.random.default_rng(seed), saved.margin)[0]
    return dict(zip(rows.tolist(), regions, strict=True))


def _cautions(
    saved: SavedAudit, scorer: Scorer, hidden: dict[int, np.ndarray], used: int, images: int
) -> list[str]:
    notes = opening.limits_of(saved)
    if used < images:
        notes.append(f"{used:,} of the {images:,} images were used. --sample sets how many.")
    if not hidden:
        notes.append(
            "To see how the model does with the lesions hidden, give masks, and labels of both of the "
            "audit's classes."
        )
    if any(score < 0 or score > 1 for score in scorer.scores.values()):
        notes.append(
            f"Some scores lie outside 0 to 1. The verdicts take a change of {judging.NEGLIGIBLE} to be "
            "negligible, which suits probabilities. Check --threshold too."
        )
    return notes
