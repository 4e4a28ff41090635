"""A manifest for the pictures inside .npz, HDF5, IDX and Parquet files."""

import math
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from sidelong.errors import InputError, UnreadableError
from sidelong.io import limits
from sidelong.io.formats.arrays import IDX_ARRAY, array_layouts, is_hdf5, load_array
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.files import is_file
from sidelong.io.sources import layout
from sidelong.io.sources.layout import Found, name_of
from sidelong.io.tables.table import Table, read_table
from sidelong.wording import some

_LABELS = re.compile(r"labels?|y|targets?|class(es)?|arr_1")
_PICTURES = re.compile(r"(?<![a-z])(?:x|images?)(?![a-z])")  # the word by which sibling files' names differ
_SIBLINGS = ("y", "labels", "label", "mask", "masks")


def bundles_in(root: Path, found: Found) -> Table | None:
    """The pictures of a folder of Parquet shards, IDX files, or one .npz or HDF5 file for each split."""
    if found.has_images:
        return None
    beside = {(*parts[:-1], name) for parts in found.bundles for name in _sibling_names(parts[-1])}
    bundles = [parts for parts in found.bundles if parts not in beside]
    archives = {
        (*parts[:-1], parts[-1].removesuffix(".gz"))
        for parts in bundles
        if parts[-1].lower().endswith(".npz") or is_hdf5(Path(parts[-1]))
    }
    if len(archives) > 1 and not all(layout.split_among_words(parts[-1]) for parts in archives):
        if found.images:
            return None
        raise InputError(
            f"{root} holds several NumPy archives or HDF5 files: {some(map(name_of, sorted(archives)))}. "
            "Give one that holds all the images. If each is one case, save them as NIfTI or PNG."
        )
    # x-idx3-ubyte may lie beside the x-idx3-ubyte.gz that it came from.
    files = {name_of(parts).removesuffix(".gz"): parts for parts in bundles[::-1] if "idx1" not in parts[-1]}
    if found.images:
        files = {name: parts for name, parts in files.items() if name.lower().endswith(".parquet")}
    tables = [bundle_table(root.joinpath(*parts), root) for _, parts in sorted(files.items())]
    tables = [table for table in tables if table.embedded]
    if not all(table.find("mask") for table in tables) and any(map(is_hdf5, map(Path, files))):
        tables = [_unmasked(table) for table in tables]
    return Table.stacked(tables) if tables else None


def bundle_table(path: Path, root: Path) -> Table:
    """A row for each picture, whose cell is its path from `root`. `embedded` names the columns of those."""
    name = name_of(Path(os.path.relpath(path, root)).parts)
    if path.suffix.lower() == ".parquet":
        table = _of_parquet(read_table(path), name)
    else:
        try:
            with reading():
                has_names = path.suffix.lower() == ".npz" or is_hdf5(path)
                table = _of_arrays(path, name) if has_names else _of_idx(path, name)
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


def _of_arrays(path: Path, name: str) -> Table:
    """Arrays are paired by the split in their names: train_images with train_labels, x_test with y_test.

    They may lie in sibling files, as PatchCamelyon's do in train_x.h5, train_y.h5 and train_mask.h5.
    """
    siblings = [path.with_name(each) for each in _sibling_names(path.name) if is_file(path.with_name(each))]
    homes = {array: file for file in (*siblings, path) for array in array_layouts(file)}
    layouts = {array: array_layouts(file)[array] for array, file in homes.items()}
    by_split: dict[str, dict[str, str]] = {}
    for array in layouts:
        rest = [word for word in array.lower().split("_") if not layout.split_among_words(word)]
        by_split.setdefault(layout.split_among_words(array), {})["_".join(rest) or "images"] = array
    tables = []
    for split, own in by_split.items():
        stacks = {role: array for role, array in own.items() if _is_stack(layouts[array].shape)}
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
                columns["mask"] = _paths(name.removesuffix(path.name) + homes[array].name, array, rows)
            elif layouts[array].shape[:1] == (rows,) and role not in stacks:
                if layouts[array].size <= limits.BUNDLE_BYTES:
                    values = np.asarray(load_array(homes[array], array))
                    columns |= _columns("label" if _LABELS.fullmatch(role) else role, values)
            elif homes[array] != path:
                raise UnreadableError(f"{homes[array].name} has another number of rows; download both again")
        tables.append(Table(pa.table(columns), str(path)))
    if not tables:
        held = some(f"{array} {each.shape}" for array, each in layouts.items()) or "nothing"
        raise UnreadableError(f"it holds {held}, and no array of images shaped (number, height, width)")
    return _with_meta(replace(Table.stacked(tables), name=str(path), embedded=("image",)), path)


def _is_stack(shape: tuple[int, ...]) -> bool:
    """PatchCamelyon shapes its labels (rows, 1, 1, 1)."""
    return len(shape) >= 3 and math.prod(shape[1:]) > 1


def _sibling_names(name: str) -> list[str]:
    """Of the files that may hold the labels or masks of this file's pictures, packed or not."""
    found = list(_PICTURES.finditer(plain := name.removesuffix(".gz")))[-1:] if "-ubyte" not in name else []
    names = [plain[: at.start()] + word + plain[at.end() :] for at in found for word in _SIBLINGS]
    return [each + ending for each in names for ending in (".gz", "")]


def _with_meta(table: Table, path: Path) -> Table:
    """PatchCamelyon's train_meta.csv names each patch's slide, which stands for its patient."""
    meta = path.with_name(re.sub(r"_x\.h(?:df)?5(?:\.gz)?$", "_meta.csv", path.name))
    if meta == path or not is_file(meta) or not (slides := read_table(meta)).find("wsi"):
        return table
    if slides.data.num_rows != table.data.num_rows:
        raise UnreadableError(f"{meta.name} has another number of rows; download both again")
    note = f"The column 'wsi' of {meta.name} was taken to name the patient."
    return replace(table, data=table.data.append_column("group", slides.text("wsi")), notes=[note])


def _unmasked(table: Table) -> Table:
    """To hide the lesions of one split alone would set that split apart."""
    if not table.find("mask"):
        return table
    note = f"The masks of {Path(table.name).name} were not used, since the other splits have none."
    return replace(table, data=table.data.drop_columns("mask"), notes=[*table.notes, note])


def _of_idx(path: Path, name: str) -> Table:
    """train-images-idx3-ubyte, with the train-labels-idx1-ubyte beside it."""
    shape = array_layouts(path)[IDX_ARRAY].shape
    if len(shape) < 3:
        raise UnreadableError("it holds no pictures; give the folder, or the file of images")
    columns = {"image": _paths(name, IDX_ARRAY, shape[0])}
    labels = path.with_name(re.sub(r"images(.)idx\d", r"labels\1idx1", path.name))
    if labels != path and is_file(labels):
        if len(values := load_array(labels, IDX_ARRAY)) != shape[0]:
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
        return {name: [each.decode() if isinstance(each, bytes) else str(each) for each in values[:, 0]]}
    if name == "label" and np.isin(values, (0, 1)).all():
        return {name: ["|".join(map(str, np.flatnonzero(row))) or "no finding" for row in values]}
    return {}
