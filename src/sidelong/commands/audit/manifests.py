"""Manifests of the original files: a leak-free split, one with the cues' flags, and the paper's subsets."""

from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sidelong.copies import Leaks, leak_free_split, units
from sidelong.cues.cue import Cue
from sidelong.hiding.case import Case
from sidelong.io.dataset import FILE_FACTS, Dataset
from sidelong.io.load import SLICE_POSITION
from sidelong.io.sample import mask_files
from sidelong.results.file_lists import FileList, Row

_OWN = ("image", "label", "mask", "group", "split")


def split(case: Case, seed: int) -> FileList:
    dataset = case.dataset
    splits = leak_free_split(dataset.labels, units(dataset.groups, case.copies), seed, dataset.splits)
    return of_dataset(replace(dataset, splits=splits), case.copies)


def of_dataset(dataset: Dataset, copies: Sequence[Sequence[int]] = ()) -> FileList:
    header, files = _files(dataset, copies)
    return FileList(header, [row for _, row in files])


def subsets(case: Case, kept: dict[str, np.ndarray]) -> dict[str, FileList]:
    """A file goes into a subset if most of its audited images do."""
    header, every = _files(case.dataset, case.copies)
    files = _audited(case, every)
    return {
        name: FileList(header, [row for images, row in files if 2 * own[images].sum() > len(images)])
        for name, own in kept.items()
    }


def training(case: Case, split: FileList, leaks: Leaks, cues: list[Cue]) -> FileList:
    """The audited files with their split and flags. The user's own split is kept unless it leaks."""
    ids, dataset = [f"{cue.id}_flag" for cue in cues], case.dataset
    if not dataset.splits or leaks.groups_across_splits or leaks.copies_across_splits:
        fresh = {row.image: row.rest[1] for row in split.rows}
        dataset = replace(dataset, splits=[fresh[sample.path.absolute()] for sample in dataset.samples])
    header, every = _files(dataset, case.copies, but=ids)
    flags = np.column_stack([np.zeros((len(case), 0), int), *(cue.flags for cue in cues)])
    rows = [
        replace(row, rest=[*row.rest, *flags[images].max(axis=0).tolist()])
        for images, row in _audited(case, every)
    ]
    return FileList([*header, *ids], rows)


def _audited(case: Case, files: list[tuple[list[int], Row]]) -> list[tuple[list[int], Row]]:
    """The files that took part, each with its images in place of its samples."""
    place = np.full(len(case.dataset.samples), -1)
    place[case.rows] = np.arange(len(case))
    return [(images, row) for samples, row in files if (images := [i for i in place[samples] if i >= 0])]


def _files(
    dataset: Dataset, copies: Sequence[Sequence[int]], but: Container[str] = ()
) -> tuple[list[str], list[tuple[list[int], Row]]]:
    """A manifest's header, and each file's samples and row, without the columns in `but`.

    A file's `group` is the first of the patients that copies link it to.
    """
    unit, splits = units(dataset.groups, copies), dataset.splits
    names: dict[int, str] = {}
    files: dict[Path, list[int]] = {}
    for index, sample in enumerate(dataset.samples):
        names.setdefault(unit[index], dataset.groups[index])
        files.setdefault(sample.path, []).append(index)
    extra = [name for name in dataset.metadata.column_names if not _derived(name) and name not in but]
    columns = [*([splits] if splits else []), *(dataset.metadata[name].to_pylist() for name in extra)]

    def row(file: Path, samples: list[int]) -> Row:
        first, labels = samples[0], {dataset.labels[index] for index in samples}
        masks = dict.fromkeys(
            mask.absolute() for index in samples for mask in mask_files(dataset.lesions[index])
        )
        rest = [names[unit[first]], *(column[first] for column in columns)]
        return Row(file.absolute(), labels.pop() if len(labels) == 1 else "", list(masks), rest)

    own = _OWN if splits else _OWN[:-1]
    return [*own, *extra], [(samples, row(file, samples)) for file, samples in files.items()]


def _derived(column: str) -> bool:
    return column.casefold() in _OWN or column == SLICE_POSITION or column in FILE_FACTS
