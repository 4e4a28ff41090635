"""`--predictions`: matching a table of a model's scores to the images."""

import unicodedata
from collections.abc import Sequence
from typing import Any

import numpy as np

from sidelong.cost.scores import Model
from sidelong.errors import InputError
from sidelong.io.dataset import Dataset
from sidelong.io.lookup import Index, parts
from sidelong.io.tables.numbers import number
from sidelong.io.tables.table import Table, read_table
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
    column = (image_column and table.find(image_column)) or table.column("image")
    names = table.text(column).fill_null("").to_pylist()
    values = _probabilities(table, names, dataset.comparisons[0].positive)
    index = Index(dataset)
    scores = np.full(len(dataset.samples), np.nan)
    unknown, ambiguous, disagreeing, elsewhere = [], [], [], 0
    for name, value, (frame, region) in zip(names, values, parts(table), strict=True):
        files = index.files(name)
        samples = index.samples(files[0], frame, region) if len(files) == 1 else []
        if len(files) > 1:
            ambiguous.append(name)
        elif not files and not index.left_out(name):
            unknown.append(name or "a row with no image")
        elif not samples:
            elsewhere += 1
        elif (np.abs(scores[samples] - value) > 1e-9).any():
            disagreeing.append(name)
        else:
            scores[samples] = value
    faults = {
        "Not in the dataset": unknown,
        "Could be more than one image (give the path as the manifest does)": ambiguous,
        "Given different scores": disagreeing,
        "Without a score": _unscored(dataset, scores),
    }
    if any(faults.values()):
        lines = (
            f"\n  {fault} ({len(set(found)):,}): {some(dict.fromkeys(found), _LISTED)}"
            for fault, found in faults.items()
            if found
        )
        raise InputError(
            f"The predictions in {table.name} do not match the images.{''.join(lines)}\n"
            "Give one score for each image, or for each image of the test split."
        )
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


def _unscored(dataset: Dataset, scores: np.ndarray) -> list[str]:
    """The images without a score, except in splits of which none has one."""
    splits, missing = np.array(dataset.splits or [""] * len(scores)), np.isnan(scores)
    if not missing.all():
        missing &= np.isin(splits, splits[~missing])
    return [dataset.samples[row].name for row in np.flatnonzero(missing)]
