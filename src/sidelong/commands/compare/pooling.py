"""Two datasets as one, whose classes are the datasets."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sidelong.commands.given import paths_among
from sidelong.io.dataset import Comparison, Dataset
from sidelong.wording import legible

_PLAIN = ("manifest", "labels", "metadata", "images", "data", "dataset", "index")


def names_of(*sources: Any) -> tuple[str, str]:
    """The shortest ends of their paths that tell them apart and say something."""
    paths = [next((path.absolute() for path in paths_among(source)), None) for source in sources]
    for depth in (1, 2, 3):
        ends = [path and Path(*_telling(path).parts[-depth:]).as_posix() for path in paths]
        first, second = (legible(end) if end else f"table {number}" for number, end in enumerate(ends, 1))
        if first != second:
            return first, second
    return f"{first} (first)", f"{second} (second)"


def pooled(first: Dataset, second: Dataset, names: tuple[str, str]) -> Dataset:
    """Each patient's id bears its dataset's name, since both may number theirs from 1."""
    parts = list(zip(names, (first, second), strict=True))
    columns = [name for name in first.metadata.column_names if name in second.metadata.column_names]
    metadata = pa.concat_tables(each.metadata.select(columns) for _, each in parts)
    if any(first.labels) and any(second.labels):
        metadata = metadata.append_column(
            "own label", pa.array([label or None for label in first.labels + second.labels], pa.string())
        )
    sides = np.repeat(np.array([0, 1], np.int8), [len(first.samples), len(second.samples)])
    return Dataset(
        samples=first.samples + second.samples,
        lesions=first.lesions + second.lesions,
        labels=[names[side] for side in sides],
        groups=[f"{name}: {group}" for name, each in parts for group in each.groups],
        splits=None,
        metadata=metadata,
        comparisons=[Comparison(names[1], names[0], sides)],
        scale=second.scale,
        default_adjust=tuple(name for name in first.default_adjust if name in second.default_adjust),
        skipped=[replace(file, label=name) for name, each in parts for file in each.skipped],
        notes=[f"{name}: {note}" for name, each in parts for note in each.notes],
        warnings=[f"{name}: {note}" for name, each in parts for note in each.warnings],
    )


def _telling(path: Path) -> Path:
    return path.parent if path.stem.lower() in _PLAIN and path.parent.name else path
