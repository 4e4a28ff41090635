"""Opening an audit, and reading other images under it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from sidelong.commands.audit import scenes
from sidelong.commands.given import Location
from sidelong.commands.saved.options import SavedOptions
from sidelong.errors import InputError, UnreadableError
from sidelong.features.cluster import open_extractor
from sidelong.features.described import Extractor
from sidelong.io import labels
from sidelong.io.dataset import Dataset, Skipped
from sidelong.io.formats.dicom.images import DicomSample
from sidelong.io.formats.file_sample import FileSample
from sidelong.io.intensity import rounded
from sidelong.io.load import load_dataset
from sidelong.io.sample import Sample
from sidelong.results import saved as saved_audits
from sidelong.results.audit import AuditResult, Contents
from sidelong.results.documents import IMAGES, REPORT, RESULT
from sidelong.results.saved import SavedAudit
from sidelong.wording import quoted, some, tally


@dataclass(frozen=True)
class Opened:
    saved: SavedAudit
    contents: Contents | None  # the rest of its folder, unless `saved/` was copied by itself


def saved_audit(audit: Location | AuditResult) -> SavedAudit:
    saved = audit._contents.saved if isinstance(audit, AuditResult) else saved_audits.load(Path(audit))
    if not saved.fitted:
        raise InputError(f"The audit of {saved.source} could make no test, so it has no cue to look for.")
    return saved


def open_audit(audit: Location | AuditResult) -> Opened:
    saved = saved_audit(audit)
    if isinstance(audit, AuditResult):
        return Opened(saved, audit._contents)
    folders = (Path(audit), Path(audit).absolute().parent)[: 1 + (Path(audit).name == saved_audits.FOLDER)]
    whole = (each for each in folders if all((each / name).is_file() for name in (RESULT, IMAGES, REPORT)))
    return Opened(saved, next(map(Contents.read, whole), None))


@contextmanager
def extractor_for(saved: SavedAudit, options: SavedOptions) -> Iterator[Extractor]:
    asked = scenes.request(saved.features, options.backbone, options.device)
    with open_extractor(asked, options.workers, options.scheduler) as extractor:
        scenes.check_weights(saved.features, extractor.describer)
        yield extractor


def images_under(saved: SavedAudit, source: Any, options: SavedOptions) -> Dataset:
    """The images on the audit's intensity scale. One of a depth that it never met gets a scale of its own.

    A scale that was measured on these images would make each depend on the rest.
    """
    dataset = load_dataset(source, options, labelled=False, scale=saved.scale)
    new = {tuple(ends) for depth, ends in dataset.scale.items() if depth not in saved.scale}
    if options.window or not new:
        return dataset

    def alone(sample: Sample) -> Sample:
        if isinstance(sample, DicomSample) and "inverted" not in saved.scale:
            sample = replace(sample, top=None)
        if isinstance(sample, FileSample) and sample.window in new:
            with suppress(UnreadableError):  # it is listed when it is next read
                low, high = rounded(
                    *np.nanquantile(sample.values(), [0.001, 0.999], method="nearest").tolist()
                )
                return replace(sample, window=(low, high))
        return sample

    return replace(dataset, samples=list(map(alone, dataset.samples)))


def chosen_cues(saved: SavedAudit, asked: Sequence[str]) -> list[str]:
    """The ids of the cues that --cues names, in the audit's order."""
    places = {cue.id.casefold(): cue.id for cue in saved.cues}
    given = (name for text in asked for name in ([text] if text.casefold() in places else text.split(",")))
    names = [name.strip().casefold() for name in given if name.strip()]
    for name in names:
        if name not in places:
            known = some((cue.id for cue in saved.cues), 20) or "none"
            raise InputError(f"--cues names {quoted(name)}, but the audit's cues are: {known}.")
    return [cue for name, cue in places.items() if name in names]


def sides(given: list[str], saved: SavedAudit, options: SavedOptions) -> np.ndarray:
    """Which of the audit's classes each label belongs to: 1, 0, or -1 for neither."""
    keys = {label: labels.key(label) for label in set(given)}
    side_of = {labels.key(label): side for side, each in enumerate(saved.classes) for label in each.labels}
    for side, flag in enumerate(("negative", "positive")):
        for label in labels.listed(getattr(options, flag), set(keys.values())):
            if labels.key(label) not in keys.values():
                raise InputError(f"--{flag} {label} is not among the new images' labels: {tally(given)}.")
            side_of[labels.key(label)] = side
    return np.array([side_of.get(keys[label], -1) for label in given])


def left_out(dataset: Dataset, reasons: dict[int, str], tried: int) -> list[Skipped]:
    """The files that were skipped in reading, then those with `reasons`, unless they are most of `tried`."""
    skipped = [
        Skipped(dataset.samples[row].name, why, dataset.labels[row]) for row, why in sorted(reasons.items())
    ]
    if 2 * len(skipped) > tried:
        raise InputError(
            f"Most images cannot be scored ({len(skipped):,} of {tried:,}). "
            f"For example {skipped[0].image}: {skipped[0].reason}. Repair or replace them."
        )
    return dataset.skipped + skipped


def limits_of(saved: SavedAudit) -> list[str]:
    """What cannot be done with an audit from before the checklist."""
    if saved.features.recipe > 1:
        return []
    return [
        "This audit was saved by an earlier sidelong, which had no checklist of known shortcuts and did not "
        "say which cues are artefacts. Marks on the lesion, padding and image size can be edited only if "
        "the audit found them. Run the audit again to have those sought by name."
    ]
