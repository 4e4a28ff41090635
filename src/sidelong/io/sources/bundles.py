"""A manifest for the pictures inside .npz, IDX and Parquet files."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from sidelong.errors import InputError, UnreadableError
from sidelong.io import limits
from sidelong.io.formats import arrays
from sidelong.io.formats.decoding import reading
from sidelong.io.sources import layout
from sidelong.io.sources.layout import Found, name_of
from sidelong.io.tables.table import Table, read_table
from sidelong.wording import some

_LABELS = re.compile(r"labels?|y|targets?|class(es)?|arr_1")
_FIGURES = 3  # pictures that a folder of bundles may hold for its README


def bundles_in(root: Path, found: Found) -> Table | None:
    """The pictures of a folder that keeps them all in Parquet shards, IDX files or one .npz."""
    if len(found.images) > _FIGURES:
        return None
    archives = [parts for parts in found.bundles if parts[-1].lower().endswith(".npz")]
    if len(archives) > 1 and not all(layout.split_among_words(parts[-1]) for parts in archives):
        if found.images:
            return None
        raise InputError(
            f"{root} holds several NumPy archives: {some(map(name_of, archives))}. Give one that holds all "
            "the images. If each is one case, save them as NIfTI or PNG."
        )
    # x-idx3-ubyte may lie beside the x-idx3-ubyte.gz that it came from.
    files = {name_of(parts).removesuffix(".gz"): parts for parts in found.bundles if "idx1" not in parts[-1]}
    if found.images:
        files = {name: parts for name, parts in files.items() if name.lower().endswith(".parquet")}
    tables = [bundle_table(root.joinpath(*parts), root) for parts in files.values()]
    tables = [table for table in tables if table.embedded]
    return Table.stacked(tables) if tables else None


def bundle_table(path: Path, root: Path) -> Table:
    """A row for each picture, whose cell is its path from `root`. `embedded` names the columns of those."""
    name = name_of(Path(os.path.relpath(path, root)).parts)
    if path.suffix.lower() == ".parquet":
        table = _of_parquet(read_table(path), name)
    else:
        try:
            with reading():
                table = _of_archive(path, name) if path.suffix.lower() == ".npz" else _of_idx(path, name)
        except UnreadableError as error:
            raise InputError(f"{path} cannot be used: {error}.") from None
    split = layout.split_among_words(path.name) or layout.split_among_words(path.parent.name)
    if table.embedded and split and not table.find("split"):
        table = replace(table, data=table.data.append_column("split", pa.repeat(split, table.data.num_rows)))
    return table


def _of_parquet(table: Table, name: str) -> Table:
    data = table.data
    for column in table.embedded:
        given = (re.split(r"[/\\]", cell or "")[-1] for cell in table.text(column).to_pylist())
        paths = [f"{name}/{column}/{row}/{own}".rstrip("/.") for row, own in enumerate(given)]
        data = data.set_column(data.column_names.index(column), column, pa.array(paths))
    embedded = tuple(sorted(table.embedded, key=lambda column: layout.in_mask_folder((column,))))
    masks = [column for column in embedded[1:] if layout.in_mask_folder((column,))]
    if len(masks) == 1 and not table.find("mask"):
        data = data.append_column("mask", data[masks[0]])
        data = data.drop_columns(masks[0]) if masks[0] == table.find("label") else data
    return replace(table, data=data, embedded=embedded)


def _of_archive(path: Path, name: str) -> Table:
    """Arrays are paired by the split in their names: train_images with train_labels, x_test with y_test."""
    layouts = arrays.array_layouts(path)
    by_split: dict[str, dict[str, str]] = {}
    for array in layouts:
        rest = [word for word in array.lower().split("_") if not layout.split_among_words(word)]
        by_split.setdefault(layout.split_among_words(array), {})["_".join(rest) or "images"] = array
    tables = []
    for split, own in by_split.items():
        stacks = {role: array for role, array in own.items() if len(layouts[array].shape) >= 3}
        masks = [role for role in stacks if layout.in_mask_folder((role,)) or _LABELS.fullmatch(role)]
        images = [array for role, array in stacks.items() if role not in masks]
        if len(images) > 1:
            raise UnreadableError(
                f"any of {some(images)} could be the images; save just one, with its labels"
            )
        if not images:
            continue
        rows = layouts[images[0]].shape[0]
        columns = {"image": _paths(name, images[0], rows)} | ({"split": [split] * rows} if split else {})
        for role, array in own.items():
            if layouts[array].shape[:1] == (rows,) and role in masks[:1]:
                columns["mask"] = _paths(name, array, rows)
            elif layouts[array].shape[:1] == (rows,) and role not in stacks:
                columns |= _columns(
                    "label" if _LABELS.fullmatch(role) else role, arrays.load_array(path, array)
                )
        tables.append(Table(pa.table(columns), str(path)))
    if not tables:
        held = some(f"{array} {each.shape}" for array, each in layouts.items()) or "nothing"
        raise UnreadableError(f"it holds {held}, and no array of images shaped (number, height, width)")
    return replace(Table.stacked(tables), name=str(path), embedded=("image",))


def _of_idx(path: Path, name: str) -> Table:
    """train-images-idx3-ubyte, with the train-labels-idx1-ubyte beside it."""
    shape = arrays.array_layouts(path)[arrays.IDX_ARRAY].shape
    if len(shape) < 3:
        raise UnreadableError("it holds no pictures; give the folder, or the file of images")
    columns = {"image": _paths(name, arrays.IDX_ARRAY, shape[0])}
    labels = path.with_name(re.sub(r"images(.)idx\d", r"labels\1idx1", path.name))
    if labels != path and labels.is_file():
        if len(values := arrays.load_array(labels, arrays.IDX_ARRAY)) != shape[0]:
            raise UnreadableError(f"{labels.name} has another number of rows; download both again")
        columns |= _columns("label", values)
    return Table(pa.table(columns), str(path), embedded=("image",))


def _paths(name: str, array: str, rows: int) -> list[str]:
    limits.check_count(rows, name)
    return [f"{name}/{array}/{row}" for row in range(rows)]


def _columns(name: str, values: np.ndarray) -> dict[str, list[str]]:
    """One value a row is a column. A row of 0s and 1s lists the findings by their places, from 0."""
    values = values.reshape(len(values), -1)
    if values.shape[1] == 1:
        return {name: values[:, 0].astype(str).tolist()}
    if name == "label" and np.isin(values, (0, 1)).all():
        return {name: ["|".join(map(str, np.flatnonzero(row))) or "no finding" for row in values]}
    return {}
