"""`--embeddings`: a user's own vector for each image."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from sidelong.commands.audit.predictions import matched
from sidelong.errors import InputError
from sidelong.io.dataset import Dataset
from sidelong.io.tables.numbers import decimal_mark, parse_numbers
from sidelong.io.tables.table import read_table

_MOST = 500_000_000  # numbers in all
_OWN = ("image", "frame", "region", "label", "group", "split", "mask", "")


def read_embeddings(dataset: Dataset, source: Any, image_column: str | None = None) -> np.ndarray:
    """A row for each sample: from a table with the column image, or an array in the manifest's order."""
    if isinstance(source, np.ndarray) or str(source).lower().endswith((".npy", ".npz")):
        name = "the array" if isinstance(source, np.ndarray) else str(source)
        names, vectors = _from_arrays(dataset, source, name)
        table = read_table(pa.table({"image": names}))
    else:
        table = read_table(source)
        name, mark = table.name, decimal_mark(table.data)
        own = {table.find(each) for each in (*_OWN, image_column or "")}
        columns = [
            parse_numbers(table.text(each), mark).values
            for each in table.data.column_names
            if each not in own
        ]
        columns = [
            each
            for each in columns
            if np.isfinite(each).any() and not np.array_equal(each, np.arange(len(each)))
        ]
        vectors = np.column_stack([np.zeros((table.data.num_rows, 0)), *columns])
    if not vectors.shape[1] or not np.isfinite(vectors).all():
        raise InputError(f"{name} must hold a full row of numbers for each image. Fill in or drop the gaps.")
    rows, _ = matched(dataset, replace(table, name=name), image_column, vectors, "embeddings")
    return vectors[rows].astype(np.float32)


def _from_arrays(dataset: Dataset, source: Any, name: str) -> tuple[list[str], np.ndarray]:
    """An .npz file may name its rows in an array of text."""
    try:
        loaded = source if isinstance(source, np.ndarray) else np.load(Path(source), mmap_mode="r")
        if isinstance(loaded, np.ndarray):
            arrays = [loaded]
        elif sum(member.file_size for member in loaded.zip.infolist()) > 4 * _MOST:
            raise ValueError("it is too large")
        else:
            arrays = list(loaded.values())
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"{name} cannot be read ({error}). Save plain arrays with numpy.save.") from error
    numbers = [each for each in arrays if each.ndim == 2 and each.dtype.kind in "fiu"]
    texts = [each.astype(str).tolist() for each in arrays if each.ndim == 1 and each.dtype.kind in "US"]
    if len(numbers) != 1 or numbers[0].size > _MOST:
        raise InputError(f"{name} must hold one array of (images, numbers), with at most {_MOST:,} values.")
    vectors, manifest = numbers[0], dataset.manifest
    if len(texts) == 1 and len(texts[0]) == len(vectors):
        return texts[0], np.asarray(vectors)
    if manifest is None or manifest.table.num_rows != len(vectors):
        raise InputError(
            f"The {len(vectors):,} rows of {name} cannot be matched to the images. Give one for each row of "
            "a manifest, or a table with the column image."
        )
    return [file for _, file, _ in manifest.files], np.asarray(vectors[[row for row, _, _ in manifest.files]])
