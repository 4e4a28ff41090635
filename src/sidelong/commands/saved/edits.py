"""An audit's edits: learned as it runs, loaded with it, and chosen for a treatment.

This is the one place where edits meet cues.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from sidelong.commands.audit.scenes import cues_without_masks, unmasked_scene
from sidelong.commands.saved.opening import Opened
from sidelong.cues.cue import Cue
from sidelong.cues.detectors import Measured, Rule, Tag, Taught
from sidelong.cues.store import cues_of
from sidelong.edits import Sighting, Subject, Treatment, dump_edits, learn_edits, load_edits
from sidelong.edits.marks import MarkEdit
from sidelong.errors import InputError
from sidelong.features.described import Described, Extractor
from sidelong.features.describer import Describer, Job
from sidelong.features.held import describe_held
from sidelong.features.measures import Measures, measure
from sidelong.features.workers import threads
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions
from sidelong.io.sample import Sample
from sidelong.progress import announce, quiet
from sidelong.results.audit import SPLIT
from sidelong.results.saved import SavedAudit

_FILES = 60  # of an audit without edits that are opened for each cue's carriers, and twice as many by lot


@dataclass(frozen=True)
class CueDetector:
    """Implements `Detector`."""

    saved: SavedAudit
    describer: Describer
    cue: Cue

    def __call__(self, pixels: np.ndarray) -> Sighting:
        cue = self.cue
        if isinstance(cue.detector, Measured):  # which needs no pass through the backbone
            measures = Measures.of([measure(pixels, self.saved.features.recipe)])
            scores, boxes = cue.detector.read(measures), cue.detector.boxes(measures)
        else:
            with quiet():
                images = describe_held(
                    replace(self.describer, measuring=isinstance(cue.detector, Taught)), pixels
                )
                scores, boxes = cue.detector(unmasked_scene(self.saved, images))
        x0, y0, x1, y1 = boxes[0].tolist()
        return Sighting(float(scores[0]), bool(scores[0] > cue.threshold), (x0, y0, x1, y1))


@dataclass(frozen=True)
class Plan:
    treatment: Treatment
    untreated: dict[str, str]  # by the id of each other cue, why it is left as it is
    declined: list[str]  # those of them whose edit would do too much harm


def with_edits(saved: SavedAudit, images: Described, pixels: bool = True) -> SavedAudit:
    """The audit with an edit for each cue that has one. Without `pixels`, it keeps none of a patient's."""
    if not (saved.cues and saved.fitted):
        return replace(saved, edits=dump_edits({}))
    bare, extractor = replace(saved, edits=b""), images.extractor

    def learned() -> bytes:
        announce("Learning to edit the cues")
        return extractor.once(partial(_learned, bare, pixels), images.detached())

    about = ("edits", bare, pixels, [seen.content for seen in images.seen])
    return replace(saved, edits=extractor.cache.recalled(bytes, about, learned))


def _learned(saved: SavedAudit, pixels: bool, images: Described) -> bytes:
    subjects = [
        Subject(
            cue.id,
            _measures(cue),
            cue.name.local,
            CueDetector(saved, images.extractor.describer, cue),
            cue.scores,
            cue.flags,
            cue.boxes,
            searched=not isinstance(cue.detector, Measured),
        )
        for cue in cues_without_masks(saved, images)
        if cue.name.cause != "population"
    ]
    with threads() as by_image, threads() as by_cue:
        samples = [job.sample for job in images.jobs]
        cache = images.extractor.cache if pixels else None  # a lifted mark may spell a name
        found = learn_edits(subjects, samples, by_image.map, by_cue.map, cache)
    return dump_edits(found, pixels)


def cues_with_edits(
    audit: Opened,
    wanted: Collection[str],
    extractor: Extractor,
    at_hand: Sequence[Sample] = (),
    adding: bool = False,
) -> list[Cue]:
    """The audit's cues, the `wanted` ones with their edits. With `adding`, they must be able to add a mark.

    What the audit did not save is learned from the audited images, which may be among those `at_hand`.
    """
    saved, cues = audit.saved, {cue.id: cue for cue in cues_of(audit.saved)}

    def loaded(content: bytes) -> list[Cue]:
        edits = load_edits(content, lambda cue: CueDetector(saved, extractor.describer, cues[cue]))
        return [replace(cue, edit=edits.get(name) if name in wanted else None) for name, cue in cues.items()]

    why = "was saved by an earlier sidelong, which kept no edits"
    if saved.edits or not wanted:
        found = loaded(saved.edits or dump_edits({}))
        if not adding or all(mark.stamps for mark in filter(None, map(_mark, found))):
            return found
        why = "was run with --no-images, so it kept no real marks to put into an image"
    if not (samples := _audited(audit, at_hand)):
        raise InputError(
            f"The audit of {saved.source} {why}, and its images are not where its {SPLIT} says. Put them "
            "back there, or run the audit again" + (" without --no-images." if saved.edits else ".")
        )
    return loaded(with_edits(saved, extractor.describe(list(map(Job, samples)), "Finding examples")[0]).edits)


def planned(
    audit: Opened,
    asked: Sequence[str],
    extractor: Extractor,
    at_hand: Sequence[Sample] = (),
    *,
    force: bool = False,
    adding: bool = False,
) -> Plan:
    """Treat the cues that are `asked` for, or else the artefacts. If the audit names none, drawn marks."""
    unnamed = [cue.id for cue in audit.saved.cues if not cue.nature and cue.local]
    wanted = asked or [*unnamed, *(cue.id for cue in cues_of(audit.saved) if cue.is_artefact)]
    kept = (
        cues_with_edits(audit, [cue.id for cue in audit.saved.cues], extractor) if audit.saved.edits else []
    )
    hopeless, edits, untreated, declined = {cue.id for cue in kept if not cue.edit}, {}, {}, []
    for cue in cues_with_edits(audit, wanted, extractor, at_hand, adding):
        if asked and cue.id not in asked:
            untreated[cue.id] = "It was not among the cues that were chosen."
        elif not (asked or cue.counts):
            untreated[cue.id] = "A review ruled it out."
        elif not (asked or cue.is_artefact or ((mark := _mark(cue)) and mark.kinds)):
            untreated[cue.id] = (
                "It may be anatomy or the disease."
                + " It is treated only if --cues names it." * (cue.id not in hopeless)
            )
        elif cue.edit is None:
            untreated[cue.id] = why_no_edit(cue)
        elif cue.edit.harm.excess and not force:
            untreated[cue.id] = (
                f"Its edit was declined, since it would {cue.edit.harm.excess}. Export both classes from "
                "their originals in one way, or collect both from each source."
            )
            declined.append(cue.id)
        else:
            edits[cue.id] = cue.edit.edit
    return Plan(Treatment(edits, force), untreated, declined)


def why_no_edit(cue: Cue) -> str:
    if isinstance(cue.detector, Tag):
        return "It is a tag in the files' headers, which no edit of the pixels changes."
    if cue.name.cause == "population":
        return "It is a trait of the patients, which no edit should change."
    return "No edit was found that takes it out or puts it in faithfully."


def _mark(cue: Cue) -> MarkEdit | None:
    return cue.edit.edit if cue.edit and isinstance(cue.edit.edit, MarkEdit) else None


def _measures(cue: Cue) -> tuple[str, ...]:
    detector = cue.detector.corrected if isinstance(cue.detector, Taught) else cue.detector
    if isinstance(detector, Rule):
        return tuple(dict.fromkeys(condition.measure for condition in detector.conditions))
    return (cue.name.check,) if cue.name.check else ()


def _audited(audit: Opened, at_hand: Sequence[Sample]) -> list[Sample]:
    """Some of the audited images, with each cue's carriers among them. None if they cannot be found."""
    if audit.contents is None:
        return []
    table = audit.contents.images
    names = np.array([Path(name).name for name in table["image"].to_pylist()])
    order = np.random.default_rng(0).permutation(len(names))
    chosen = set(names[order[: 2 * _FILES]])
    for cue in audit.saved.cues:
        flags = table[f"{cue.id}_flag"].to_numpy()[order] > 0
        chosen |= set(names[order[flags ^ (flags.mean() > 0.5)][:_FILES]])
    listed = [row.image for row in audit.contents.lists[SPLIT].rows] if SPLIT in audit.contents.lists else []
    files = [str(file) for file in dict.fromkeys(listed) if file.name in chosen]
    try:
        with quiet():
            return load_dataset(
                pa.table({"image": files}), ReadOptions(), labelled=False, scale=audit.saved.scale
            ).samples
    except InputError:
        moved = [sample for sample in at_hand if Path(sample.name).name in chosen]
        return moved if 2 * len({Path(sample.name).name for sample in moved}) > len(chosen) else []
