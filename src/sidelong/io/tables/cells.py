"""Bytes and cells of any type as text, and what a reader learns of a file besides its cells."""

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import chardet
import pyarrow as pa
import pyarrow.compute as pc

from sidelong.errors import InputError
from sidelong.outputs import inert

_BYTES = (pa.types.is_binary, pa.types.is_large_binary, pa.types.is_fixed_size_binary)
_PROBED_CELLS = 16
_WRAPPED = pa.array([b'="', b"b'", *(b"'" + bytes([start]) for start in b"=@+- \t\r")])
# What Windows and spreadsheets save text in, around the world.
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "big5", "cp932", "cp949"),
    *("cp1250", "cp1251", "cp1252"),
)
_RARER = ("cp1253", "cp1254", "cp1255", "cp1256")  # which a few accented letters would pass for
_SAMPLE_BYTES = 200_000


def decoded(raw: bytes) -> tuple[str, str]:
    """A file's text and the name of its encoding. A byte that does not fit it becomes U+FFFD."""
    sample = raw[:_SAMPLE_BYTES]
    if b"\0" not in raw[:8] and not raw.startswith((b"\xff\xfe", b"\xfe\xff")):
        # A table is mostly digits, which drown the few words that tell one encoding from another.
        first = None if raw.isascii() else re.search(rb"[\x80-\xff]", raw)
        near = raw[max(first.start() - 40, 0) : first.start() + _SAMPLE_BYTES] if first else b""
        words = dict.fromkeys(re.split(rb"[\0-\x3f]+", near))
        units = re.compile(rb"[\xb0\xb5][A-Za-z]*")  # °C and µg, which also spell Korean syllables
        sample = b" ".join(word for word in words if not (word.isascii() or units.fullmatch(word)))
    plain = "utf-8" if raw.isascii() else "cp1252"
    likely = _ENCODINGS + _RARER * (sum(byte > 127 for byte in sample) > 15)
    found = chardet.detect(sample, include_encodings=likely, empty_input_encoding=plain)
    encoding = (found["encoding"] or plain).lower()
    return raw.decode(encoding, "replace").removeprefix("\ufeff"), encoding


def as_text(cells: pa.Array | pa.ChunkedArray) -> pa.StringArray:
    """Cells of any type as trimmed text, null where empty. A file in a cell gives its name, if it has one."""
    if holds_files(cells):
        path = path_field(cells.type)
        return as_text(pc.struct_field(cells, path)) if path else pa.nulls(len(cells), pa.string())
    if isinstance(cells, pa.ChunkedArray):
        cells = cells.combine_chunks()
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if pa.types.is_floating(cells.type):
        wide = cells.cast(pa.float64())
        whole = pc.and_(pc.equal(wide, pc.floor(wide)), pc.less(pc.abs(wide), 2.0**63))
        digits = pc.if_else(whole, wide, None).cast(pa.int64()).cast(pa.string())
        return pc.if_else(pc.is_nan(wide), None, pc.coalesce(digits, cells.cast(pa.string())))
    try:
        text = cells.cast(pa.string())
    except pa.ArrowException:  # lists and structs
        text = stringified(cells.to_pylist())
    text = pc.utf8_trim_whitespace(text)
    if pc.any(pc.is_in(pc.binary_slice(text.view(pa.binary()), 0, 2), _WRAPPED)).as_py():
        text = pa.array([cell and revived(cell) for cell in text.to_pylist()], pa.string())
    return pc.if_else(pc.equal(text, ""), None, text)


def revived(cell: str) -> str:
    """Undo what a program wraps text in: `inert`'s apostrophe, the formula ="007", or Python's b'yes'."""
    if wrapped := re.fullmatch(r"""="([^"]*)"|b'([^'\\]*)'""", cell):
        return (wrapped[1] or wrapped[2] or "").strip()
    return cell[1:].strip() if cell.startswith("'") and inert(cell[1:]) == cell else cell


def stringified(cells: Iterable[Any]) -> pa.StringArray:
    return pa.array([None if isinstance(c, bytes | None) else str(c) for c in cells], pa.string())


def holds_bytes(kind: pa.DataType) -> bool:
    inner = (kind.field(index).type for index in range(kind.num_fields))
    return any(is_bytes(kind) for is_bytes in _BYTES) or any(map(holds_bytes, inner))


def holds_files(cells: pa.Array | pa.ChunkedArray) -> bool:
    """Whether a column holds bytes that are not text. Some programs write their text as bytes."""
    if pa.types.is_nested(cells.type) or not holds_bytes(cells.type):
        return holds_bytes(cells.type)
    first = cells.drop_null()[:_PROBED_CELLS].to_pylist()
    return not first or any(re.search("[\0-\x08\ufffd]", cell.decode(errors="replace")) for cell in first)


def path_field(kind: pa.DataType) -> str | None:
    """The field of a struct that names its file, as in Hugging Face's {bytes, path}."""
    return "path" if pa.types.is_struct(kind) and kind.get_field_index("path") >= 0 else None


def from_rows(header: Sequence[str], rows: Iterable[Sequence[str]]) -> pa.Table:
    """Columns of text from rows that are each as long as the header."""
    chunks: list[list[pa.Array]] = [[] for _ in header]
    remaining = iter(rows)
    while batch := list(itertools.islice(remaining, 2_000)):
        cells = pa.array(list(itertools.chain.from_iterable(batch)), pa.string())
        for position, column in enumerate(chunks):
            column.append(cells[position :: len(header)])
    return pa.table([pa.chunked_array(column, pa.string()) for column in chunks], names=list(header))


class NoSheetError(InputError):
    """A workbook lacks the sheet that was asked for."""


@dataclass(frozen=True)
class ValueLabels:
    """The words that a column's cells were given in place of their codes."""

    by_code: dict[str, str]  # lowest code first
    ordinal: bool = False  # whether the file declares that the codes have an order


@dataclass
class Reading:
    """One table on its way in."""

    name: str  # as messages call it
    sheet: str | None = None  # the sheet asked for, until a reader has found it
    notes: list[str] = field(default_factory=list)
    embedded: list[str] = field(default_factory=list)  # the columns that hold files
    labelled: dict[str, ValueLabels] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)  # what the file calls its columns in full
    units: dict[str, str] = field(default_factory=dict)
