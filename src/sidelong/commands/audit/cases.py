"""From a dataset to a `Case` for each comparison."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sidelong import copies
from sidelong.cache import digest_of
from sidelong.commands.audit.covariates import study_of
from sidelong.errors import InputError
from sidelong.features.described import Described, Extractor
from sidelong.features.describer import Job
from sidelong.hiding.case import Case
from sidelong.hiding.matching import hide_lesions, likely_tiled, tiled_for_masks
from sidelong.io.dataset import Comparison, Dataset, Skipped, train_and_test
from sidelong.stats.study import FEWEST_PATIENTS, Study
from sidelong.wording import count, some

_ALL_PICTURED = 1_500  # up to so many images, a report shows most


@dataclass(frozen=True)
class Surveyed:
    """A dataset whose readable images are described."""

    dataset: Dataset
    images: Described
    usual: Extractor  # with the tiles that were asked for, whereas `images` may have finer ones
    readable: np.ndarray  # for each of `images`, its index into `dataset`
    reasons: dict[int, str]  # why each other sample could not be read
    copies: list[list[int]]
    units: np.ndarray  # for each sample of `dataset`


def check_sizes(dataset: Dataset) -> None:
    """Refuse, before any image is described, a dataset in which no comparison has enough patients."""
    problems = []
    for comparison in dataset.comparisons:
        for side, name in enumerate((comparison.negative, comparison.positive)):
            patients = len({dataset.groups[row] for row in np.flatnonzero(comparison.y == side)})
            if patients < FEWEST_PATIENTS:
                problems.append(f"{name} has {count(patients, 'patient')}")
                break
    if len(problems) == len(dataset.comparisons):
        raise InputError(
            f"Too few patients: {some(problems)}. An audit needs {FEWEST_PATIENTS} in each class, and about "
            "50 to say much. Add patients, or check the labels and the group column with sidelong inspect."
        )


def survey_dataset(
    dataset: Dataset,
    extractor: Extractor,
    files: Sequence[object] = (),
    margin: float | None = None,
    pictured: bool = False,
) -> Surveyed:
    """`files` tell the samples' files apart, where their names do not.

    `margin` is the one with which lesions will be hidden, if that is known.
    """
    jobs = [Job(*pair) for pair in zip(dataset.samples, dataset.lesions, strict=True)]
    first = extractor if margin is None else likely_tiled(extractor, jobs, margin)
    images, reasons = first.describe(jobs, previews=pictured and len(jobs) <= _ALL_PICTURED)
    if len(reasons) > len(images):
        reason = Counter(reasons.values()).most_common(1)[0][0]
        example = next(dataset.samples[row].name for row in reasons if reasons[row] == reason)
        raise InputError(
            f"Most images cannot be read ({len(reasons):,} of {len(dataset.samples):,}). "
            f"For example {example}: {reason}. Repair or replace them."
        )
    readable = np.setdiff1d(np.arange(len(dataset.samples)), list(reasons))
    groups = [readable[group].tolist() for group in _copies(images)]
    # Neighbouring slices or frames of one file are alike by nature.
    files = files or [sample.name for sample in dataset.samples]
    groups = [group for group in groups if len({files[row] for row in group}) > 1]
    return Surveyed(
        dataset, images, extractor, readable, reasons, groups, copies.units(dataset.groups, groups)
    )


def _copies(images: Described) -> list[list[int]]:
    about, extractor = digest_of(("copies", [seen.content for seen in images.seen])), images.extractor
    resumed = partial(extractor.cache.resumed, about)
    search = partial(copies.find_copies, images.unread_thumbnail, len(images), extractor.spread, resumed)
    return extractor.cache.recalled(list[list[int]], about, search)


def prepare(
    surveyed: Surveyed,
    comparison: Comparison,
    adjusted: tuple[str, ...],
    margin: float,
    rng: np.random.Generator,
    match: bool = True,
) -> Case:
    dataset, y = surveyed.dataset, comparison.y
    taking_part = np.flatnonzero(y[surveyed.readable] >= 0)
    rows, images = surveyed.readable[taking_part], surveyed.images.take(taking_part)
    study = study_of(dataset.metadata, adjusted, rows, y[rows].astype(int), surveyed.units[rows])
    images = tiled_for_masks(images, study, margin, surveyed.usual) if match else images
    background = hide_lesions(images, study, rng, margin, match and len(np.unique(study.y)) == 2)
    usable = np.flatnonzero(background.visible())

    reasons = {row: reason for row, reason in surveyed.reasons.items() if y[row] >= 0}
    reasons |= dict.fromkeys(
        np.delete(rows, usable).tolist(), "no background is left once lesions are hidden"
    )
    skipped = [_skipped(dataset, row, reason) for row, reason in sorted(reasons.items())]
    rows, study = rows[usable], study.take(usable)
    held_out, notes = _held_out(dataset, rows, study)
    if background.mode != "border" and not match:
        notes.append(
            "As published, hidden regions were not matched between the classes. A lesion's size and place "
            "can then pass for a bias, so confirm a finding without --published."
        )
    return Case(
        dataset=dataset,
        rows=rows,
        classes=(comparison.negative, comparison.positive),
        study=study,
        images=images.take(usable),
        background=background.take(usable),
        held_out=held_out,
        copies=surveyed.copies,
        adjusted=adjusted,
        skipped=dataset.skipped + skipped,
        lost=(_lost(dataset, y == 0, rows), _lost(dataset, y == 1, rows)),
        notes=dataset.notes + notes,
        masked=background.mode != "border",
        comparisons=len(dataset.comparisons),
    )


def _skipped(dataset: Dataset, row: int, reason: str) -> Skipped:
    sample = dataset.samples[row]
    part = (
        f"frame {sample.frame}: "
        if sample.frame is not None
        else f"region {sample.region}: "
        if sample.region
        else ""
    )
    return Skipped(sample.name, part + reason, dataset.labels[row])


def _lost(dataset: Dataset, in_class: np.ndarray, audited: np.ndarray) -> float:
    """The share of a class that takes no part. A file that never opened counts as a typical one."""
    members = np.flatnonzero(in_class)
    labels = {dataset.labels[row] for row in members}
    files = len({dataset.samples[row].name for row in members})
    unopened = len({file.image for file in dataset.skipped if file.label in labels})
    return float(1 - in_class[audited].sum() / max(len(members), 1) * files / max(files + unopened, 1))


def _held_out(dataset: Dataset, rows: np.ndarray, study: Study) -> tuple[np.ndarray | None, list[str]]:
    if dataset.splits is None:
        return None, []
    splits = [dataset.splits[row] for row in rows]
    train, test = train_and_test(splits)
    if not (train.any() and test.any()):
        return None, [
            f"The splits ({some(sorted(set(splits)))}) name no train and test, so no AUC is given for them."
        ]
    crossing = np.isin(study.units, np.intersect1d(study.units[train], study.units[test]))
    held_out = np.where(crossing | ~(train | test), -1, test.astype(int))
    if not crossing.any():
        return held_out, []
    patients = sorted({dataset.groups[row] for row in rows[crossing]})
    return held_out, [
        f"In both train and test, or linked to both by copies, and so left out of the split's AUC: "
        f"{count(len(patients), 'patient')} ({some(patients)})."
    ]
