"""The cues that go with the label in each dataset, and whether they do so in the other too."""

from dataclasses import replace

import numpy as np

from sidelong.commands.audit.cases import Surveyed, prepare
from sidelong.commands.audit.comparison import search
from sidelong.commands.audit.options import AuditOptions
from sidelong.cues.acceptance import ALIKE, likeness
from sidelong.cues.detectors import Scene
from sidelong.errors import InputError
from sidelong.features import regions
from sidelong.hiding.background import background, whole
from sidelong.hiding.case import Case
from sidelong.io import labels
from sidelong.io.options import ReadOptions
from sidelong.io.records import Log
from sidelong.results.compare import LabelCue
from sidelong.stats.permutation import column_p
from sidelong.stats.study import FEWEST_PATIENTS, Study

_CONFIRMS = 0.05  # over all the cues; each has passed the audit's stricter test in its own dataset


def label_cues(
    surveyed: Surveyed, given: list[str], used: np.ndarray, options: ReadOptions, settings: AuditOptions
) -> tuple[list[LabelCue] | None, list[str]]:
    """`given` are the samples' own labels, and `used` says which take part. Also gives any notes."""
    dataset, log, given = surveyed.dataset, Log(), labels.unified(given)
    names, sides = dataset.comparisons[0], dataset.comparisons[0].y
    if not all(any(given[row] for row in np.flatnonzero(sides == side)) for side in (0, 1)):
        return None, []
    try:
        first, *more = labels.compare(given, options, "the two datasets", log)
    except InputError as error:
        if options.positive or options.negative:
            raise
        return None, [f"The labels were not used. {error}"]
    readable = np.isin(np.arange(len(given)), surveyed.readable) & used
    ys = [np.where(readable & (sides == side), first.y, -1) for side in (0, 1)]
    if more or any(
        Study(y, surveyed.units).patients(label) < FEWEST_PATIENTS for y in ys for label in (0, 1)
    ):
        return None, [
            "The labels were not used: that needs the same two classes in both datasets, with "
            f"{FEWEST_PATIENTS} "
            "patients of each. Name them with --positive and --negative."
        ]
    cases, found, seen = [], [], list[np.ndarray]()
    for side, y in enumerate(ys):
        lesions = [each if own == side else None for each, own in zip(dataset.lesions, sides, strict=True)]
        own = replace(
            surveyed,
            dataset=replace(
                dataset,
                labels=given,
                lesions=lesions,
                metadata=dataset.metadata.select(list(dataset.default_adjust)),
            ),
        )
        rng = np.random.default_rng(settings.seed)
        cases.append(prepare(own, replace(first, y=y), dataset.default_adjust, settings.margin, rng))
    for side, case in enumerate(cases):
        for cue, flags in _tried(case, cases[1 - side], settings, (names.negative, names.positive), side):
            if all(likeness(flags, other) < ALIKE for other in seen):
                found.append(cue)
                seen.append(flags)
    return sorted(found, key=lambda cue: not cue.survives), log.notes


def _tried(
    case: Case, other: Case, settings: AuditOptions, names: tuple[str, str], side: int
) -> list[tuple[LabelCue, np.ndarray]]:
    """Each cue of `case` as it does in `other`, with its flags in the first dataset and then the second."""
    found_here = search(case, settings, np.random.default_rng(settings.seed)).cues
    if not (cues := [cue for cue in found_here if case.masked or cue.is_artefact]):
        return []
    images = other.images.by(case.images.extractor)
    hidden = whole(images) if case.masked else background(images, regions.empty(len(images)), "border")
    scene = Scene(hidden, in_view=case.masked, tags=other.metadata)
    there = [cue.on(scene) for cue in cues]
    signed = np.column_stack([cue.flags * (2 * cue.evidence.side - 1) for cue in there])
    p_values = column_p(signed, other.study, np.random.default_rng(settings.seed))
    found = []
    for home, away, p_value in zip(cues, there, p_values, strict=True):
        both = [(case, home.flags), (other, away.flags)][:: 1 - 2 * side]
        shares = {
            name: {label: float(flags[own.study.y == y].mean()) for y, label in enumerate(own.classes)}
            for name, (own, flags) in zip(names, both, strict=True)
        }
        cue = LabelCue(home.name.what, case.classes[home.evidence.side], bool(p_value <= _CONFIRMS), shares)
        found.append((cue, np.concatenate([flags for _, flags in both])))
    return found
