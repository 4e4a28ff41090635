"""The manifests that an audit hands back: a leak-free split, the debiased sets, and one to train on."""

from collections.abc import Container, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from sidelong.copies import Leaks, leak_free_split, units
from sidelong.cues.cue import Cue
from sidelong.explain.remedies import WEIGHTED, Remedies
from sidelong.hiding.case import Case
from sidelong.io.dataset import FILE_FACTS
from sidelong.io.load import SLICE_POSITION
from sidelong.io.sample import mask_files
from sidelong.results.file_lists import FileList, Row

_OWN = ("image", "label", "mask", "group", "split")
_WEIGHT = "sample_weight"


def split(case: Case, seed: int) -> FileList:
    dataset = case.dataset
    splits = leak_free_split(dataset.labels, units(dataset.groups, case.copies), seed, dataset.splits)
    header, files = _files(case, splits)
    return FileList(header, [row for _, row in files])


def debiased(case: Case, sets: dict[str, np.ndarray]) -> dict[str, FileList]:
    """A file goes into a subset if most of its audited images do."""
    header, every = _files(case, case.dataset.splits, but=[_WEIGHT])
    files, lists = _audited(case, every), {}
    for name, weights in sets.items():
        if name == WEIGHTED:
            rows = [replace(row, rest=[*row.rest, round(float(weights[i[0]]), 6)]) for i, row in files]
            lists[name] = FileList([*header, _WEIGHT], rows)
        else:
            lists[name] = FileList(header, [row for i, row in files if 2 * weights[i].sum() > len(i)])
    return lists


def training(
    case: Case, split: FileList, leaks: Leaks, remedies: Remedies | None, cues: list[Cue]
) -> FileList:
    """The audited files with their split, weight and flags. The user's own split is kept unless it leaks."""
    ids = [f"{cue.id}_flag" for cue in cues]
    own = case.dataset.splits and not (leaks.groups_across_splits or leaks.copies_across_splits)
    fresh = {row.image: row.rest[1] for row in split.rows}
    splits = (
        case.dataset.splits if own else [fresh[sample.path.absolute()] for sample in case.dataset.samples]
    )
    header, every = _files(case, splits, but=[_WEIGHT, *ids])
    weights = remedies.weights.get(WEIGHTED) if remedies else None
    flags = np.column_stack([np.zeros((len(case), 0), int), *(cue.flags for cue in cues)])
    rows = [
        replace(
            row,
            rest=[
                *row.rest,
                1.0 if weights is None else round(float(weights[images[0]]), 6),
                *flags[images].max(axis=0).tolist(),
            ],
        )
        for images, row in _audited(case, every)
    ]
    return FileList([*header, _WEIGHT, *ids], rows)


def _audited(case: Case, files: list[tuple[list[int], Row]]) -> list[tuple[list[int], Row]]:
    """The files that took part, each with its images in place of its samples."""
    place = np.full(len(case.dataset.samples), -1)
    place[case.rows] = np.arange(len(case))
    return [(images, row) for samples, row in files if (images := [i for i in place[samples] if i >= 0])]


def _files(
    case: Case, splits: Sequence[str] | None, but: Container[str] = ()
) -> tuple[list[str], list[tuple[list[int], Row]]]:
    """A manifest's header, and each file's samples and row, without the columns in `but`.

    A file's `group` is the first of the patients that copies link it to.
    """
    dataset = case.dataset
    unit = units(dataset.groups, case.copies)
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
