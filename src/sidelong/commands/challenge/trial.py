"""A challenge, from top to bottom: make every version of every image, have each scored, and judge."""

from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sidelong import copies
from sidelong.commands.audit.scenes import unmasked_scene
from sidelong.commands.challenge import ChallengeOptions, verdict
from sidelong.commands.challenge.model import Exporting, FilledIn, Running, Scorer, load_model
from sidelong.commands.challenge.verdict import Scored
from sidelong.commands.given import Location
from sidelong.commands.provenance import argument, dataset_name, flags, images_digest, provenance
from sidelong.commands.saved import opening
from sidelong.commands.saved.edits import CueDetector, cues_with_edits, why_no_edit
from sidelong.cues.cue import Cue
from sidelong.edits import Sighting
from sidelong.edits.edit import Flipped
from sidelong.edits.marks import MarkEdit
from sidelong.edits.pixels import chance
from sidelong.errors import InputError
from sidelong.exhibits.album import display_name
from sidelong.exhibits.versions import side_by_side
from sidelong.features.described import Described
from sidelong.features.describer import Job, painted
from sidelong.features.held import digest
from sidelong.hiding.matching import hidden_regions
from sidelong.io.sample import Sample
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
_WAITING = 32  # images, at most, whose versions are in memory until the model has scored them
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
        cues = cues_with_edits(opened, wanted, extractor, dataset.samples, adding=True)
        cues = [cue for cue in cues if cue.id in wanted]
        images, reasons = extractor.describe(
            [Job(dataset.samples[row], dataset.lesions[row]) for row in rows]
        )
        skipped = opening.left_out(dataset, {rows[at]: why for at, why in reasons.items()}, len(rows))
        rows = np.delete(rows, list(reasons))
        labels, groups = ([values[row] for row in rows] for values in (dataset.labels, dataset.groups))
        trial = Trial.of(saved, cues, images, everyone.take(rows), labels, options.seed)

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
        result = _judged(found, trial, versions, scorer.scores, groups, options)
    if out is not None:
        result.save(out)
    return result


@dataclass
class Versions:
    """The keys of the scores of one image's pictures."""

    original: str
    deep: bool
    hidden: str | None = None
    pairs: dict[str, tuple[bool, str, str]] = field(default_factory=dict)  # borne out, edited, sham; by cue


@dataclass(frozen=True)
class Trial:
    saved: SavedAudit
    cues: list[Cue]  # with their scores on the images
    images: Described
    study: Study
    labels: list[str]
    hidden: dict[int, np.ndarray]  # for some of the images, the region to paint over
    seed: int

    @classmethod
    def of(
        cls, saved: SavedAudit, cues: list[Cue], images: Described, study: Study, labels: list[str], seed: int
    ) -> "Trial":
        """Cues that come down to one edit are tried once, as the first of them."""
        scene, edited = unmasked_scene(saved, images), {cue.id: cue.edit for cue in cues if cue.edit}
        same = {name: edit.same_as for name, edit in edited.items() if edit.same_as in edited}
        cues = [
            replace(cue.on(scene), also=tuple(each for each in cues if same.get(each.id) == cue.id))
            for cue in cues
            if cue.id not in same
        ]
        rows, hidden = np.flatnonzero(study.y >= 0), {}
        own = study.take(rows)
        if min(map(own.patients, (0, 1))) >= FEWEST_PATIENTS and any(
            images.seen[row].lesion.any() for row in rows
        ):
            regions = hidden_regions(images.take(rows), own, np.random.default_rng(seed), saved.margin)[0]
            hidden = dict(zip(rows.tolist(), regions, strict=True))
        return cls(saved, cues, images, study, labels, hidden, seed)

    def scored_by(self, scorer: Scorer) -> list[Versions]:
        found, images, extractor = [], range(len(self.images)), self.images.extractor
        cues = [replace(cue, scores=cue.scores[:0], boxes=cue.boxes[:0], also=()) for cue in self.cues]
        work = partial(
            _versions, [CueDetector(self.saved, extractor.describer, cue) for cue in cues], self.seed
        )
        tasks = (
            (self.images.sample(at), self.hidden.get(at), [_sighting(cue, at) for cue in self.cues])
            for at in images
        )
        with extractor.workers() as workers:
            made = replace(workers, ahead=min(workers.ahead, _WAITING)).map(work, tasks)
            for image, (pictures, versions) in enumerate(
                track(made, "Editing and scoring the images", len(images))
            ):
                for key, pixels in pictures.items():
                    scorer.add(key, pixels, display_name(self.images.sample(image)))
                found.append(versions)
        scorer.finish()
        return found

    def pairs(self, cue: Cue, versions: list[Versions], scores: dict[str, float]) -> Scored:
        """An edit of a mark works or fails image by image. One of a property is the same in all, though its
        detector may miss it in some, so it is judged as a whole."""
        rows = {at: each for at, each in enumerate(versions) if cue.id in each.pairs}
        had, seen = cue.flags[list(rows)], np.array([each.pairs[cue.id][0] for each in rows.values()], bool)
        works = np.bincount(had, seen, 2) >= _FAITHFUL * np.bincount(had, minlength=2)
        counted = seen if cue.edit and isinstance(cue.edit.edit, MarkEdit) else works[had.astype(int)]
        values = [[scores[key] for key in (each.original, *each.pairs[cue.id][1:])] for each in rows.values()]
        return Scored(np.array(list(rows), int), had, seen, counted, *np.reshape(values, (-1, 3)).T)


def _sighting(cue: Cue, image: int) -> Sighting:
    return Sighting(cue.scores[image], bool(cue.scores[image] > cue.threshold), cue.boxes[image])


def _flipped(cue: Cue, pixels: np.ndarray, has: bool, seed: int) -> Flipped | None:
    return cue.edit.flipped(pixels, has, chance(pixels, seed, *cue.id.encode())) if cue.edit else None


def _versions(
    detectors: list[CueDetector], seed: int, task: tuple[Sample, np.ndarray | None, list[Sighting]]
) -> tuple[dict[str, np.ndarray], Versions]:
    """The task is an image, the region to paint over if any, and what each detector saw in it."""
    pictures: dict[str, np.ndarray] = {}

    def key(pixels: np.ndarray) -> str:
        pictures[found := f"p{digest(pixels)[:20]}"] = pixels
        return found

    sample, hidden, sightings = task
    pixels = sample.read()
    versions = Versions(key(pixels), pixels.dtype != np.uint8)
    if hidden is not None:
        versions.hidden = key(painted(pixels, hidden))
    for detector, before in zip(detectors, sightings, strict=True):
        if (cue := detector.cue).edit and (flipped := _flipped(cue, pixels, before.flag, seed)):
            borne_out = cue.edit.bears_out(before, detector(flipped.edited.pixels))
            versions.pairs[cue.id] = bool(borne_out), key(flipped.edited.pixels), key(flipped.sham)
    return pictures, versions


def _judged(
    found: Challenged,
    trial: Trial,
    versions: list[Versions],
    scores: dict[str, float],
    groups: list[str],
    options: ChallengeOptions,
) -> ChallengeResult:
    whole = np.array([scores[each.original] for each in versions])
    blind = verdict.blindness(whole, 2 * sum(each.deep for each in versions) > len(versions))
    scored, cues = {}, []
    for cue in trial.cues:
        told = ChallengedCue(cue.id, cue.name.what, "unclear", "", also=tuple(each.id for each in cue.also))
        if cue.edit:
            own = scored[cue.id] = trial.pairs(cue, versions, scores)
            told = replace(told, edit=cue.edit.edit.flipping)
            cues.append(verdict.judged(told, own, whole, trial.study, options.threshold, blind))
        else:
            cues.append(verdict.unedited(told, why_no_edit(cue)))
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
        largest = {cue.id: _largest(trial, cue, scored[cue.id], most) for cue in trial.cues if cue.edit}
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


def _largest(trial: Trial, cue: Cue, own: Scored, most: int) -> list[SideBySide]:
    shown, order = [], np.argsort(-np.abs(own.edited - own.original), kind="stable")
    for pair in order[own.counted[order]][:most]:
        sample = trial.images.sample(image := own.images[pair])
        if flipped := _flipped(cue, pixels := sample.read(), _sighting(cue, image).flag, trial.seed):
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
