"""CSV and its kin."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from sidelong.errors import InputError
from sidelong.io.tables.cells import Reading, decoded, from_rows
from sidelong.io.tables.header import Row, column_names, filled, find_header, first_rows, has_row_names, reach

_DELIMITERS = "\t;,|"  # in order of preference, where they fit equally well
_BINARY = re.compile(r"\A[^\n]*\x00|[\x01-\x06]")  # below the first line, NUL may pad a cell

# The csv module has this one setting for all its users, and by default refuses a mask's run lengths.
csv.field_size_limit(2**31 - 1)


def read_delimited(raw: bytes, reading: Reading) -> pa.Table:
    content = _as_utf8(raw, reading)
    samples = {mark: first_rows(_rows(content, mark)) for mark in _DELIMITERS}
    fits = {mark: _fit(sample) for mark, sample in samples.items()}
    delimiter = max(_DELIMITERS, key=lambda mark: fits[mark]) if any(fits.values()) else ","
    sample = samples[delimiter]
    if (not fits[delimiter] or filled(sample[0]) < 2) and (spaced := _parted_by_spaces(content)):
        delimiter, sample = " ", spaced
    header, start = column_names(sample, reading)

    regular = _read_regular(content, delimiter, start, header)
    if regular is not None:
        return regular
    return from_rows(header, _padded(content, delimiter, start, len(header), reading.name))


def _as_utf8(raw: bytes, reading: Reading) -> bytes:
    text, encoding = decoded(raw)
    if _BINARY.search(text[:4096]) or text.count("\ufffd") > raw.count("\ufffd".encode()):
        raise InputError(
            f"{reading.name} is not a workbook, Parquet, a SAS, SPSS or Stata file, or text in one known "
            "encoding. Save it as xlsx, or as CSV in UTF-8."
        )
    if not encoding.startswith("utf-8"):
        reading.notes.append(f"The text was read as {encoding}. If names look garbled, save it as UTF-8.")
    return text.rstrip("\x1a").replace("\0", "").encode()


def _fit(rows: Sequence[Row]) -> int:
    """How well a delimiter fits: the rows it splits, counting double those as long as the header."""
    body = rows[find_header(rows) :]
    if not body or filled(body[0]) < 2:
        return 0
    width = len(body[0]) + (reach(body[0]) == len(body[0]) and has_row_names(body[0], body[1:]))
    return sum(1 + (len(row) == width) for row in body if len(row) > 1 and reach(row) <= width)


def _parted_by_spaces(content: bytes) -> list[Row] | None:
    """The first rows, if spaces part them as in R's write.table. One column of names has spaces too."""
    rows = first_rows(_rows(content, " "))
    header, *body = [row for row in rows if filled(row) and not row[0].startswith("#")] or [[]]
    widths = {reach(row) - reach(header) for row in body}
    several = reach(header) > 2 or (reach(header) == 2 and b'" "' in content[:4096])
    plain = content.startswith(b'"') or not re.search(f"[{_DELIMITERS}]", "".join(header))
    return rows if several and plain and widths in ({0}, {1}) else None


def _read_regular(content: bytes, delimiter: str, start: int, header: list[str]) -> pa.Table | None:
    """Read by Arrow, which is many times faster; None unless each row is one line of the header's length."""
    quoted = b'"' in content
    if quoted and (f'{delimiter} "'.encode() in content or content.count(b'"') % 2):
        return None
    above = _rows(content, delimiter)
    next(itertools.islice(above, start, None))
    names = [str(position) for position in range(len(header))]
    # Arrow's threads can outlive a failed read, and would abort an exiting Python to release its bytes.
    (own := pa.BufferOutputStream()).write(content)
    try:
        data = pyarrow.csv.read_csv(
            pa.BufferReader(own.getvalue()),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=above.line_num),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    fewer_rows = quoted and above.line_num + data.num_rows != content.count(b"\n") + (content[-1:] != b"\n")
    if fewer_rows and any(pc.any(pc.match_substring_regex(c, r"[\r\n]")).as_py() for c in data.columns):
        return None  # perhaps a stray quote that has swallowed rows
    return data.rename_columns(header)


def _rows(content: bytes, delimiter: str) -> Any:
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)


def _padded(content: bytes, delimiter: str, start: int, width: int, name: str) -> Iterator[list[str]]:
    """The rows below the header, each `width` cells long."""
    reader = _rows(content, delimiter)
    line = 0
    for position, row in enumerate(reader):
        first, line = line + 1, reader.line_num
        if position <= start:
            continue
        if row and len(row) != width and row[0].startswith("# "):  # a comment, which may hold the delimiter
            row = [delimiter.join(row)]
        if len(row) > width and reach(row) > width:
            raise InputError(
                f"Line {first} of {name} has {reach(row)} cells, but there are {width} column names. "
                f"Put quotes around any value that holds {delimiter!r}, or name every column."
            )
        if line > first and any(_holds_rows(cell, delimiter, width) for cell in row):
            raise InputError(f"Line {first} of {name} opens a quote that is not closed. Close or remove it.")
        yield row if len(row) == width else (row + [""] * width)[:width]


def _holds_rows(cell: str, delimiter: str, width: int) -> bool:
    """Whether a cell's later lines look like whole rows of the table, as after a stray quote."""
    later = cell.splitlines()[1:]
    whole = sum(line.count(delimiter) == width - 1 for line in later)
    return whole > len(later) / 2 and (whole > 2 or cell.endswith("\n"))
