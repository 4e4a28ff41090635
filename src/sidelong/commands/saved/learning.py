"""Learning each cue's edit from the audited images, so that any other is then edited by the same rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from sidelong.commands.saved.opening import Opened
from sidelong.edits.detector import Detector
from sidelong.edits.learning import FEWEST, Learned, learn
from sidelong.edits.protocol import Examples
from sidelong.errors import InputError
from sidelong.features.described import Extractor
from sidelong.features.describer import Job
from sidelong.features.workers import threads
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions
from sidelong.io.sample import Sample
from sidelong.known.scoring import cues_without_masks
from sidelong.progress import announce, quiet
from sidelong.results.audit import SPLIT

_FILES, _EXAMPLES = 90, 100  # that are opened for each cue and for none; images in each group
_SAMPLES = 1000


@dataclass(frozen=True)
class Lessons:
    learned: dict[int, Learned]  # by the cue's place in the audit
    lacking: dict[int, str]  # why each other cue has no edit
    notes: list[str]


def learn_edits(
    audit: Opened, wanted: Sequence[int], extractor: Extractor, at_hand: Sequence[Sample] | None
) -> Lessons:
    """`at_hand` stand in for the audited images where those cannot be found."""
    lessons, saved = Lessons({}, {}, []), audit.saved
    if not wanted:
        return lessons
    if not (samples := _audited(audit)):
        if not at_hand:
            raise InputError(
                f"The images of the audit of {saved.source} cannot be found from its {SPLIT}, and real marks "
                "and levels are taken from them. Give them as `source`."
            )
        samples = list(at_hand)
        lessons.notes.append(
            f"The audited images cannot be found from the audit's {SPLIT}, so the edits were learned from "
            "these images. Another set of images may get slightly different ones."
        )
    images, _ = extractor.describe([Job(each) for each in _shuffled(samples)], "Finding examples of the cues")
    with quiet():
        cues = cues_without_masks(saved, images) if len(images) else []
    for at in wanted:
        flags = cues[at].flags if cues else np.zeros(0, bool)
        if min(flags.sum(), (~flags).sum()) < FEWEST:
            lessons.lacking[at] = "Too few images with it, or without it, were at hand to learn an edit from."
            continue
        announce(f"Learning to edit {saved.cues[at].id}")
        groups = (
            [images.sample(image) for image in np.flatnonzero(each)[:_EXAMPLES]] for each in (flags, ~flags)
        )
        gap = float(np.median(cues[at].scores[flags]) - np.median(cues[at].scores[~flags]))
        with threads() as workers:
            examples = Examples(next(groups), next(groups), workers.map)
            learned = learn(Detector(saved, extractor.describer, at), examples, gap)
        if learned:
            lessons.learned[at] = learned
        else:
            lessons.lacking[at] = "It has no faithful edit: its own detector bore out none that was tried."
    return lessons


def _audited(audit: Opened) -> list[Sample]:
    """Some of the audited images, with each cue's carriers among them. None if they have moved."""
    if audit.contents is None or SPLIT not in audit.contents.lists:
        return []
    files = [row.image for row in audit.contents.lists[SPLIT].rows]
    files = [files[at] for at in np.random.default_rng(0).permutation(len(files))]
    table, chosen = audit.contents.images, files[: 2 * _FILES]
    for cue in audit.saved.cues:
        flags = table[f"{cue.id}_flag"].to_numpy() > 0
        rarer = {Path(name).name for name in table["image"].filter(flags ^ (flags.mean() > 0.5)).to_pylist()}
        chosen += [file for file in files if file.name in rarer][:_FILES]
    try:
        with quiet():
            listed = pa.table({"image": [str(file) for file in dict.fromkeys(chosen)]})
            return load_dataset(listed, ReadOptions(), labelled=False, scale=audit.saved.scale).samples
    except InputError:
        return []


def _shuffled(samples: list[Sample]) -> list[Sample]:
    return [samples[at] for at in np.random.default_rng(0).permutation(len(samples))[:_SAMPLES]]
