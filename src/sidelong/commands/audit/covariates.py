"""From the columns that `--adjust` and `--balance` name to numbers that can be held level."""

import difflib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sidelong.errors import InputError
from sidelong.io.dataset import Dataset
from sidelong.io.load import SLICE_POSITION
from sidelong.io.tables.missing import without_missing
from sidelong.io.tables.numbers import parse_numbers
from sidelong.stats.balance import Cues
from sidelong.stats.study import Study, members

MOST_LEVELS = 200  # of a column that is not numbers
_FEW_VALUES = 12  # numbers with up to this many values may be codes, so each value is a level
_IMAGES_PER_LEVEL = 10  # and so are more values, if each has this many images on average
_KNOTS = (0, 0.2, 0.4, 0.6, 0.8)
_CENTRED = 0.05  # how far a whole volume's mean slice lies from its middle, at most


def covariates(metadata: pa.Table, columns: Sequence[str], rows: np.ndarray) -> np.ndarray | None:
    """An indicator for each level of a nominal column, and a broken line for a continuous one."""
    if not columns:
        return None
    return np.hstack(
        [_encoded(name, metadata[name].take(rows).combine_chunks()) for name in columns], dtype=np.float32
    )


def study_of(
    metadata: pa.Table, columns: Sequence[str], rows: np.ndarray, y: np.ndarray, units: np.ndarray
) -> Study:
    """Whole volumes with one label each are adjusted for position by a smooth curve alone.

    Their slices lie at fractions that follow from the depth, so anything finer would adjust for the depth,
    and with it, where the classes differ in depth, for the label itself.
    """
    if SLICE_POSITION in columns and len(np.unique(units * 2 + y)) == len(np.unique(units)):
        cells = without_missing(metadata[SLICE_POSITION].take(rows).combine_chunks())[0]
        at = np.nan_to_num(parse_numbers(cells, None).values, nan=0.5) - 0.5
        if np.mean([abs(at[own].mean()) for own in members(units)]) < _CENTRED:
            others = covariates(metadata, [name for name in columns if name != SLICE_POSITION], rows)
            parts = [at, at**2, *([] if others is None else [others])]
            return Study(y, units, np.column_stack(parts).astype(np.float32))
    return Study(y, units, covariates(metadata, columns, rows))


def to_balance(metadata: pa.Table, name: str) -> Cues:
    """Each level of a nominal column as a cue, or the rank in a continuous one."""
    ranks, levels = _read(name, metadata[name].combine_chunks(), "balance")
    own = levels if ranks is None else np.column_stack([np.where(levels[:, 0], 0.5, ranks), levels])
    scores = own[:, own.any(axis=0)].astype(float)
    return Cues(scores, scores > 0.5)


def _encoded(name: str, cells: pa.StringArray) -> np.ndarray:
    ranks, levels = _read(name, cells, "adjust")
    if ranks is None:
        return levels
    return np.column_stack([*(np.maximum(ranks - knot, 0) for knot in _KNOTS), levels])


def _read(name: str, cells: pa.StringArray, flag: str) -> tuple[np.ndarray | None, np.ndarray]:
    """A continuous column's ranks, from 0 to 1, and whether it is missing; or None, and a column's levels."""
    text, _ = without_missing(cells)
    values = parse_numbers(text, None).values
    read = np.isfinite(values)
    numeric = read.any() and read.sum() >= 0.9 * (len(text) - text.null_count)
    if numeric:
        distinct, codes = np.unique(np.where(read, values, np.inf), return_inverse=True)
    else:
        distinct, codes = np.unique(pc.utf8_lower(text).fill_null("").to_numpy(False), return_inverse=True)
    if numeric and len(distinct) > np.clip(len(codes) / _IMAGES_PER_LEVEL, _FEW_VALUES, MOST_LEVELS):
        return np.searchsorted(np.sort(values[read]), values) / read.sum() * read, ~read[:, None]
    if len(distinct) > min(MOST_LEVELS, max(_FEW_VALUES, len(codes) // 2)):
        raise InputError(
            f"--{flag} cannot use {name!r}: it has {len(distinct):,} values in {len(codes):,} images. "
            f"Group them into at most {MOST_LEVELS}, or turn them into numbers. For patients, use --group."
        )
    return None, codes[:, None] == np.arange(len(distinct))


def adjusted_columns(dataset: Dataset, asked: Sequence[str]) -> tuple[str, ...]:
    """The metadata columns meant by `asked`, and those that the dataset is adjusted for by default."""
    named = named_columns(dataset, asked, "adjust")
    return () if named is None else tuple(dict.fromkeys([*named, *dataset.default_adjust]))


def named_columns(dataset: Dataset, asked: Sequence[str], flag: str) -> list[str] | None:
    """None where the flag says none."""
    columns = dataset.metadata.column_names
    spelled = {name.casefold(): name for name in columns} | {name: name for name in columns}
    names = [part.strip() for text in asked for part in ([text] if text in spelled else text.split(","))]
    if [name.casefold() for name in names] == ["none"] and "none" not in spelled:
        return None
    found = []
    for name in filter(None, names):
        if not (column := spelled.get(name) or spelled.get(name.casefold())):
            nearest = difflib.get_close_matches(name, columns, 10, cutoff=0)
            advice = (
                f"Choose from: {', '.join(nearest)}." if nearest else "Add it to the manifest or --metadata."
            )
            raise InputError(f"--{flag} names {name!r}, which is not a column of metadata. {advice}")
        found.append(column)
    return list(dict.fromkeys(found))
