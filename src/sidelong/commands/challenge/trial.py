"""A challenge, from top to bottom: make every version of every image, have each scored, and judge."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sidelong import copies
from sidelong.commands.audit.scenes import cues_without_masks
from sidelong.commands.challenge import ChallengeOptions, verdict
from sidelong.commands.challenge.model import Exporting, FilledIn, Running, Scorer, load_model
from sidelong.commands.challenge.verdict import Scored
from sidelong.commands.given import Location
from sidelong.commands.provenance import argument, dataset_name, flags, images_digest, provenance
from sidelong.commands.saved import opening
from sidelong.commands.saved.edits import NO_EDIT, CueDetector, lessons_of
from sidelong.edits import Detector, Lesson, Sighting
from sidelong.edits.edit import Flipped
from sidelong.edits.marks import MarkEdit
from sidelong.edits.pixels import chance
from sidelong.errors import InputError
from sidelong.exhibits.album import display_name
from sidelong.exhibits.versions import side_by_side
from sidelong.features.described import Described
from sidelong.features.describer import Job, painted
from sidelong.features.held import digest
from sidelong.features.workers import threads
from sidelong.hiding.matching import hidden_regions
from sidelong.outputs import staged_folder
from sidelong.progress import track
from sidelong.report.images import challenge_page
from sidelong.results.audit import AuditResult
from sidelong.results.challenge import PAIR_COLUMNS, Challenged, ChallengedCue, ChallengeResult
from sidelong.results.documents import as_stored
from sidelong.results.exhibits import SideBySide
from sidelong.results.saved import SavedAudit
from sidelong.stats.study import FEWEST_PATIENTS, Study
from sidelong.wording import count

_PAIRS, _PAIRS_IN_ALL, _HIDDEN = 4, 24, 4  # that the report shows
_FAITHFUL = 0.5  # of a property's edits in one direction, for the detector to bear out


def run(
    audit: Location | AuditResult, source: Any, out: Path | None, options: ChallengeOptions
) -> ChallengeResult:
    opened = opening.open_audit(audit)
    saved = opened.saved
    wanted = opening.chosen_cues(saved, options.cues) or [cue.id for cue in saved.cues if not cue.ruled_out]
    if out is None and options.model is None and options.scores is None:
        raise InputError("Give a model to challenge, or a folder as `out` for the pictures to be scored.")
    model = None if options.model is None else load_model(options.model)
    filled = None if options.scores is None else FilledIn(options.scores)
    dataset = opening.images_under(saved, source, options)
    everyone = Study(opening.sides(dataset.labels, saved, options), copies.units(dataset.groups, []))
    rng = np.random.default_rng(options.seed)
    rows = rng.permutation(everyone.sample(options.sample, rng))  # so that each batch has both classes

    with ExitStack() as stack:
        extractor = stack.enter_context(opening.extractor_for(saved, options))
        lessons = lessons_of(opened, wanted, extractor, dataset.samples, adding=True)
        images, reasons = extractor.describe(
            [Job(dataset.samples[row], dataset.lesions[row]) for row in rows]
        )
        skipped = opening.left_out(dataset, {rows[at]: why for at, why in reasons.items()}, len(rows))
        rows = np.delete(rows, list(reasons))
        labels, groups = ([values[row] for row in rows] for values in (dataset.labels, dataset.groups))
        trial = Trial.of(saved, lessons, images, everyone.take(rows), labels, options.seed)

        content = images_digest(dataset, rows, images.seen)
        scratch = (
            stack.enter_context(staged_folder(out, "challenge")) if out and not (model or filled) else None
        )
        scorer: Scorer = (
            Running(model, extractor.cache, content) if model else filled or Exporting(scratch or Path())
        )
        versions = trial.scored_by(scorer)

        notes = [*dataset.notes, *opening.limits_of(saved)]
        if len(rows) + len(reasons) < len(everyone):
            notes.append(f"{len(rows):,} of the {len(everyone):,} images were used. --sample sets how many.")
        words = ["challenge", argument(audit, "AUDIT"), argument(source, "MANIFEST")]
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
            provenance=provenance(
                dataset_name(source), content, options.seed, words + flags(options, ChallengeOptions())
            ),
        )
        if scratch:
            result = ChallengeResult(
                **vars(found), pairs=PAIR_COLUMNS.empty_table(), _page=challenge_page(found, {}, [])
            )
            result._write(scratch)
            return result
        cues = [
            ChallengedCue(
                cue.id,
                cue.description,
                "unclear",
                "",
                also=tuple(name for name, each in lessons.items() if each.same_as == cue.id),
            )
            for cue in saved.cues
            if cue.id in wanted and (cue.id in trial.tried or cue.id not in lessons)
        ]
        result = _judged(found, cues, trial, versions, scorer.scores, groups, options)
    if out is not None:
        result.save(out)
    return result


@dataclass(frozen=True)
class Tried:
    """A cue with an edit."""

    lesson: Lesson
    detector: Detector
    seen: list[Sighting]  # in each image as it is


@dataclass
class Versions:
    """The keys of the scores of one image's pictures."""

    original: str
    deep: bool
    hidden: str | None = None
    pairs: dict[str, tuple[bool, str, str]] = field(default_factory=dict)  # borne out, edited, sham; by cue


@dataclass(frozen=True)
class Trial:
    images: Described
    study: Study
    labels: list[str]
    tried: dict[str, Tried]
    hidden: dict[int, np.ndarray]  # for some of the images, the region to paint over
    seed: int

    @classmethod
    def of(
        cls,
        saved: SavedAudit,
        lessons: dict[str, Lesson],
        images: Described,
        study: Study,
        labels: list[str],
        seed: int,
    ) -> "Trial":
        """Cues that come down to one edit are tried once."""
        tried = {
            cue.id: Tried(
                lessons[cue.id],
                CueDetector(saved, images.extractor.describer, cue.id),
                [Sighting(*each) for each in zip(own.scores, own.flags.tolist(), own.boxes, strict=True)],
            )
            for cue, own in zip(saved.cues, cues_without_masks(saved, images), strict=True)
            if cue.id in lessons and lessons[cue.id].same_as not in lessons
        }
        rows, hidden = np.flatnonzero(study.y >= 0), {}
        own = study.take(rows)
        if min(map(own.patients, (0, 1))) >= FEWEST_PATIENTS and any(
            images.seen[row].lesion.any() for row in rows
        ):
            regions = hidden_regions(images.take(rows), own, np.random.default_rng(seed), saved.margin)[0]
            hidden = dict(zip(rows.tolist(), regions, strict=True))
        return cls(images, study, labels, tried, hidden, seed)

    def flipped(self, image: int, cue: str, pixels: np.ndarray) -> Flipped | None:
        own = self.tried[cue]
        return own.lesson.flipped(pixels, own.seen[image].flag, chance(pixels, self.seed, *cue.encode()))

    def scored_by(self, scorer: Scorer) -> list[Versions]:
        found, images = [], range(len(self.images))
        with threads() as workers:
            made = track(workers.map(self._versions, images), "Editing and scoring the images", len(images))
            for image, (pictures, versions) in enumerate(made):
                for key, pixels in pictures.items():
                    scorer.add(key, pixels, display_name(self.images.sample(image)))
                found.append(versions)
        scorer.finish()
        return found

    def _versions(self, image: int) -> tuple[dict[str, np.ndarray], Versions]:
        pictures: dict[str, np.ndarray] = {}

        def key(pixels: np.ndarray) -> str:
            pictures[found := f"p{digest(pixels)[:20]}"] = pixels
            return found

        pixels = self.images.sample(image).read()
        versions = Versions(key(pixels), pixels.dtype != np.uint8)
        if image in self.hidden:
            versions.hidden = key(painted(pixels, self.hidden[image]))
        for cue, own in self.tried.items():
            if flipped := self.flipped(image, cue, pixels):
                seen = own.lesson.bears_out(own.seen[image], own.detector(flipped.edited.pixels))
                versions.pairs[cue] = bool(seen), key(flipped.edited.pixels), key(flipped.sham)
        return pictures, versions

    def pairs(self, cue: str, versions: list[Versions], scores: dict[str, float]) -> Scored:
        """An edit of a mark works or fails image by image. One of a property is the same in all, though its
        detector may miss it in some, so it is judged as a whole."""
        own, rows = self.tried[cue], {at: each for at, each in enumerate(versions) if cue in each.pairs}
        had = np.array([own.seen[at].flag for at in rows], bool)
        seen = np.array([each.pairs[cue][0] for each in rows.values()], bool)
        works = np.bincount(had, seen, 2) >= _FAITHFUL * np.bincount(had, minlength=2)
        counted = seen if isinstance(own.lesson.edit, MarkEdit) else works[had.astype(int)]
        values = [[scores[key] for key in (each.original, *each.pairs[cue][1:])] for each in rows.values()]
        return Scored(np.array(list(rows), int), had, seen, counted, *np.reshape(values, (-1, 3)).T)


def _judged(
    found: Challenged,
    cues: list[ChallengedCue],
    trial: Trial,
    versions: list[Versions],
    scores: dict[str, float],
    groups: list[str],
    options: ChallengeOptions,
) -> ChallengeResult:
    whole = np.array([scores[each.original] for each in versions])
    blind = verdict.blindness(whole, 2 * sum(each.deep for each in versions) > len(versions))
    scored = {cue: trial.pairs(cue, versions, scores) for cue in trial.tried}
    cues = [
        verdict.judged(
            replace(cue, edit=trial.tried[cue.id].lesson.edit.flipping),
            scored[cue.id],
            whole,
            trial.study,
            options.threshold,
            blind,
        )
        if cue.id in scored
        else verdict.unedited(cue, NO_EDIT)
        for cue in cues
    ]
    hidden = {image: scores[each.hidden] for image, each in enumerate(versions) if each.hidden}
    masked, without = np.array(list(hidden), int), np.array(list(hidden.values()))
    tested = (
        verdict.without_lesions(whole[masked], without, trial.study.take(masked), options.seed)
        if hidden
        else None
    )
    found = as_stored(
        replace(
            found, summary=verdict.summary(cues, blind), cues=tuple(cues), without_lesions=tested, to_score=0
        )
    )
    if options.no_images:
        page = challenge_page(found, {}, [])
    else:
        most = max(2, min(_PAIRS, _PAIRS_IN_ALL // max(1, len(scored))))
        largest = {cue: _largest(trial, cue, own, most) for cue, own in scored.items()}
        page = challenge_page(found, largest, _highest_hidden(trial, whole, hidden))
    rows = [
        (
            *(display_name(trial.images.sample(image)), trial.labels[image], groups[image], cue),
            "removed" if own.had[pair] else "added",
            *(float(each[pair]) for each in (own.original, own.edited, own.sham)),
            *(int(own.borne_out[pair]), int(own.counted[pair])),
        )
        for cue, own in scored.items()
        for pair, image in enumerate(own.images)
    ]
    table = pa.Table.from_pylist(
        [dict(zip(PAIR_COLUMNS.names, row, strict=True)) for row in rows], PAIR_COLUMNS
    )
    return ChallengeResult(**vars(found), pairs=table, _page=page)


def _largest(trial: Trial, cue: str, own: Scored, most: int) -> list[SideBySide]:
    shown, order = [], np.argsort(-np.abs(own.edited - own.original), kind="stable")
    for pair in order[own.counted[order]][:most]:
        sample = trial.images.sample(image := own.images[pair])
        if flipped := trial.flipped(image, cue, pixels := sample.read()):
            title = "Cue removed" if own.had[pair] else "Cue added"
            versions = {
                f"As it is: {own.original[pair]:.3g}": pixels,
                f"{title}: {own.edited[pair]:.3g}": flipped.edited.pixels,
                f"Sham: {own.sham[pair]:.3g}": flipped.sham,
            }
            shown.append(side_by_side(sample, trial.labels[image], versions, flipped.box))
    return shown


def _highest_hidden(trial: Trial, whole: np.ndarray, hidden: dict[int, float]) -> list[SideBySide]:
    """The images that score highest without their lesions."""
    shown = []
    for image in sorted(hidden, key=lambda image: -hidden[image])[:_HIDDEN]:
        pixels = (sample := trial.images.sample(image)).read()
        versions = {
            f"As it is: {whole[image]:.3g}": pixels,
            f"Lesions hidden: {hidden[image]:.3g}": painted(pixels, trial.hidden[image]),
        }
        shown.append(side_by_side(sample, trial.labels[image], versions))
    return shown
