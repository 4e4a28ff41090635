"""A leak-free split, written as a manifest that works from the output folder."""

import os
from pathlib import Path

from sidelong.images.copies import leak_free_split, units
from sidelong.io.dataset import Dataset
from sidelong.io.load import SLICE_POSITION
from sidelong.io.sample import Lesion
from sidelong.outputs import write_csv

_OWN = ("image", "label", "mask", "group", "split")
_FILE_FACTS = ("file_format", "file_width", "file_height", "file_kilobytes")  # read afresh from the files


def write_split(path: Path, dataset: Dataset, copies: list[list[int]], seed: int, out: Path) -> None:
    """Write a row for each file. Its `group` is the first of the patients that copies link it to."""
    unit = units(dataset.groups, copies)
    splits = leak_free_split(dataset.labels, unit, seed, dataset.splits)
    names: dict[int, str] = {}
    files: dict[Path, list[int]] = {}
    for index, sample in enumerate(dataset.samples):
        names.setdefault(unit[index], dataset.groups[index])
        files.setdefault(sample.path, []).append(index)
    extra = [name for name in dataset.metadata.column_names if not _derived(name)]
    cells = [dataset.metadata[name].to_pylist() for name in extra]
    start = out.resolve()

    def row(file: Path, samples: list[int]) -> list[str | None]:
        first, labels = samples[0], {dataset.labels[index] for index in samples}
        masks = dict.fromkeys(mask for index in samples for mask in _mask_files(dataset.lesions[index]))
        return [
            _relative(file, start),
            labels.pop() if len(labels) == 1 else "",
            "&".join(_relative(mask, start) for mask in masks),
            names[unit[first]],
            splits[first],
            *(column[first] for column in cells),
        ]

    write_csv(path, [*_OWN, *extra], (row(*item) for item in files.items()))


def _derived(column: str) -> bool:
    return column.casefold() in _OWN or column == SLICE_POSITION or column in _FILE_FACTS


def _mask_files(lesion: Lesion | None) -> list[Path]:
    if parts := getattr(lesion, "parts", ()):
        return [file for part in parts for file in _mask_files(part)]
    return [file] if (file := getattr(lesion, "path", None)) else []


def _relative(file: Path, start: Path) -> str:
    file = file.parent.resolve() / file.name
    return Path(os.path.relpath(file, start)).as_posix() if file.anchor == start.anchor else str(file)
