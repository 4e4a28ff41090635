"""`--predictions`: matching a table of a model's scores to the images."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from sidelong.errors import InputError
from sidelong.io.dataset import Dataset
from sidelong.io.lookup import Index, parts
from sidelong.io.tables.numbers import number
from sidelong.io.tables.table import Table, read_table
from sidelong.results.cost import Model
from sidelong.wording import count, some

_LISTED = 20


def read_predictions(dataset: Dataset, source: Any, image_column: str | None = None) -> Model:
    """The score of each sample of the dataset. Every image must have one, or every image of some splits."""
    if len(dataset.comparisons) > 1:
        raise InputError(
            "--predictions holds the scores of one comparison, and this audit has several. "
            "Choose one with --positive and --negative."
        )
    table = read_table(source)
    values = np.array(_probabilities(table, _names(table, image_column), dataset.comparisons[0].positive))
    rows, elsewhere = matched(dataset, table, image_column, values, "predictions", by_split=True)
    scores = np.append(values, np.nan)[rows]
    notes = list(table.notes)
    if elsewhere:
        notes.append(f"Left aside, as their images are not audited: {count(elsewhere, 'prediction')}.")
    scored = {
        split for split, score in zip(dataset.splits or [], scores, strict=False) if not np.isnan(score)
    }
    if any(split.startswith("train") for split in scored):
        notes.append(
            "The predictions include training images. Unless they are out of fold, they flatter the model."
        )
    return Model("your model", scores, notes=notes)


def matched(
    dataset: Dataset,
    table: Table,
    image_column: str | None,
    values: np.ndarray,
    what: str,
    by_split: bool = False,
) -> tuple[np.ndarray, int]:
    """Each sample's row of the table or else -1, and how many rows are of images that are not audited.

    With `by_split`, a split may have no rows at all.
    """
    index, rows = Index(dataset), np.full(len(dataset.samples), -1)
    unknown, ambiguous, disagreeing, elsewhere = [], [], [], 0
    for row, (name, part) in enumerate(zip(_names(table, image_column), parts(table), strict=True)):
        files = index.files(name)
        samples = index.samples(files[0], *part) if len(files) == 1 else []
        if len(files) > 1:
            ambiguous.append(name)
        elif not files and not index.left_out(name):
            unknown.append(name or "a row with no image")
        elif not samples:
            elsewhere += 1
        elif any(rows[at] >= 0 and not np.allclose(values[rows[at]], values[row]) for at in samples):
            disagreeing.append(name)
        else:
            rows[samples] = row
    faults = {
        "Not in the dataset": unknown,
        "Could be more than one image (give the path as the manifest does)": ambiguous,
        "Given different values": disagreeing,
        "Without a row": _lacking(dataset, rows < 0, by_split),
    }
    if any(faults.values()):
        lines = (
            f"\n  {fault} ({len(set(found)):,}): {some(dict.fromkeys(found), _LISTED)}"
            for fault, found in faults.items()
            if found
        )
        raise InputError(
            f"The {what} in {table.name} do not match the images.{''.join(lines)}\n"
            f"Give one row for each image{', or for each image of the test split' * by_split}."
        )
    return rows, elsewhere


def _names(table: Table, image_column: str | None) -> list[str]:
    column = (image_column and table.find(image_column)) or table.column("image")
    return table.text(column).fill_null("").to_pylist()


def _probabilities(table: Table, names: Sequence[str], positive: str) -> list[float]:
    cells = table.text("score").fill_null("").to_pylist()
    values = [_probability(cell) for cell in cells]
    if bad := [
        f"{n} ({cell or 'empty'})" for n, cell, v in zip(names, cells, values, strict=True) if v is None
    ]:
        raise InputError(
            f"In {table.name}, score must be the probability of {positive}, from 0 to 1. It is not for "
            f"{count(len(bad), 'row')}: {some(bad, _LISTED)}. Put logits through a sigmoid first."
        )
    return [value or 0.0 for value in values]


def _probability(cell: str) -> float | None:
    cell = unicodedata.normalize("NFKC", cell)
    value = number(cell.removesuffix("%"))
    if value is not None and cell.endswith("%"):
        value /= 100
    return value if value is not None and 0 <= value <= 1 else None


def _lacking(dataset: Dataset, missing: np.ndarray, by_split: bool) -> list[str]:
    if by_split and dataset.splits and not missing.all():
        splits = np.array(dataset.splits)
        missing = missing & np.isin(splits, splits[~missing])
    return [dataset.samples[row].name for row in np.flatnonzero(missing)]
