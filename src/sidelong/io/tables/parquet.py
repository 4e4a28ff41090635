"""Parquet files. Columns that hold whole files, such as pictures, are named but not loaded."""

import os
from collections.abc import Iterator
from itertools import accumulate
from typing import BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from sidelong.errors import InputError
from sidelong.io.tables import packed
from sidelong.io.tables.cells import Reading, ValueLabels, holds_bytes, holds_files, path_field

MAX_LOADED_BYTES = 2_000_000_000
MAX_RATIO = 1_000  # a column of one value shrinks to nothing, so tables shrink more than as text
_PROBED_ROWS = 16


def read_parquet(source: BinaryIO, reading: Reading) -> pa.Table:
    try:
        file = pyarrow.parquet.ParquetFile(source, buffer_size=2**20, pre_buffer=False)
        reading.embedded += [field.name for field in file.schema_arrow if _is_embedded(file, field)]
        _check_size(source, file, reading)
        data = _without_files(file, reading.embedded)
        data.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(
            f"{reading.name} is a Parquet file that is damaged or cut short. Copy or download it again."
        ) from error
    for column, names in _class_names(file.schema_arrow).items():
        data = _with_names(data, column, names, reading)
    return data


def _is_embedded(file: pyarrow.parquet.ParquetFile, field: pa.Field) -> bool:
    if not holds_bytes(field.type):
        return False
    if pa.types.is_nested(field.type) and not _is_file_pair(field.type):
        return True
    first = next(file.iter_batches(_PROBED_ROWS, columns=[field.name]), None)
    if first is not None and _is_file_pair(field.type):  # with no bytes, its path names a file on disk
        content, path = (pc.struct_field(first.column(0), name) for name in ("bytes", "path"))
        return content.null_count < len(content) or path.null_count == len(path)
    return first is not None and holds_files(first.column(0))


def _is_file_pair(kind: pa.DataType) -> bool:
    return pa.types.is_struct(kind) and {field.name for field in kind} == {"bytes", "path"}


def _check_size(source: BinaryIO, file: pyarrow.parquet.ParquetFile, reading: Reading) -> None:
    most = min(MAX_LOADED_BYTES, max(packed.ANY_RATIO_BYTES, MAX_RATIO * source.seek(0, os.SEEK_END)))
    if any(size > most for size in accumulate(_loaded_bytes(source, file, reading.embedded))):
        raise InputError(
            f"{reading.name} expands to over {most / 1e6:,.0f} MB, the limit for a Parquet file of its size. "
            "Keep only the columns or rows you need."
        )


def _loaded_bytes(source: BinaryIO, file: pyarrow.parquet.ParquetFile, embedded: list[str]) -> Iterator[int]:
    """What loading would take, part by part: first what the metadata say, then the text that is repeated."""
    metadata, repeated = file.metadata, {}
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        for place in range(group.num_columns):
            chunk = group.column(place)
            top, _, leaf = chunk.path_in_schema.rpartition(".")
            yield chunk.num_values * max(8, file.schema.column(place).length * (leaf not in embedded))
            if {top.partition(".")[0], chunk.path_in_schema}.isdisjoint(embedded) or leaf == "path":
                yield chunk.total_uncompressed_size
                if chunk.physical_type == "BYTE_ARRAY" and not set(chunk.encodings) <= {"PLAIN", "RLE"}:
                    repeated[chunk.path_in_schema] = chunk.has_dictionary_page
    coded = [path for path, has_dictionary in repeated.items() if has_dictionary]
    compact = pyarrow.parquet.ParquetFile(source, metadata=metadata, read_dictionary=coded)
    for path, has_dictionary in repeated.items():
        for batch in compact.iter_batches(2**20 if has_dictionary else 2**8, columns=[path]):
            yield from map(_expanded, batch.columns)


def _expanded(cells: pa.Array) -> int:
    """The bytes of a column once each cell has its own copy of its text."""
    if pa.types.is_dictionary(cells.type):
        return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices), min_count=0).as_py()
    if pa.types.is_struct(cells.type):
        return sum(map(_expanded, cells.flatten()))
    return _expanded(cells.values) if pa.types.is_nested(cells.type) else cells.nbytes


def _without_files(file: pyarrow.parquet.ParquetFile, embedded: list[str]) -> pa.Table:
    """Every row, with each embedded file's name, where it has one, in place of its bytes."""
    if not embedded and not any(map(_is_file_pair, file.schema_arrow.types)):
        return file.read()
    columns = []
    for field in file.schema_arrow:
        if field.name not in embedded and not _is_file_pair(field.type):
            columns.append(file.read([field.name]).column(0))
        elif path := path_field(field.type):
            columns.append(pc.struct_field(file.read([f"{field.name}.{path}"]).column(0), path))
        else:
            columns.append(pa.nulls(file.metadata.num_rows, pa.string()))
    return pa.table(columns, names=file.schema_arrow.names)


class _ClassLabel(msgspec.Struct):
    names: list[str] = []


class _Info(msgspec.Struct):
    features: dict[str, _ClassLabel | list]


class _HuggingFace(msgspec.Struct):
    info: _Info


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """Hugging Face stores a class as its number, and the names in the file's metadata."""
    try:
        about = msgspec.json.decode((schema.metadata or {}).get(b"huggingface", b""), type=_HuggingFace)
    except (msgspec.DecodeError, UnicodeError):
        return {}
    whole = {field.name for field in schema if pa.types.is_integer(field.type)}
    return {
        column: feature.names
        for column, feature in about.info.features.items()
        if column in whole and isinstance(feature, _ClassLabel) and feature.names
    }


def _with_names(data: pa.Table, column: str, names: list[str], reading: Reading) -> pa.Table:
    """Unlabelled rows have the class -1, and become empty."""
    places = pc.index_in(data[column].cast(pa.int64()), pa.array(range(len(names))))
    reading.labelled[column] = ValueLabels({str(code): name for code, name in enumerate(names)})
    return data.set_column(data.column_names.index(column), column, pa.array(names).take(places))
