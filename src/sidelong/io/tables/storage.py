"""From a file to columns. Its format is told from its first bytes, whatever its extension."""

import io
import re
from pathlib import Path

import msgspec
import pyarrow as pa
import pyarrow.json

from sidelong.errors import InputError, UnreadableError
from sidelong.io.formats import files
from sidelong.io.tables import packed, statistical
from sidelong.io.tables.cells import Reading
from sidelong.io.tables.delimited import read_delimited
from sidelong.io.tables.parquet import read_parquet
from sidelong.io.tables.workbook import is_workbook, read_workbook

MAX_BYTES = 2_000_000_000  # Arrow's text arrays hold 2 GiB
_HEAD_BYTES = 512
_SAVE = "Save the table as CSV."
# Formats that are taken for tables, each with the way to one that is read.
_NOT_READ = {
    rb"RD[XAB][23]\n|[XAB]\n\0\0\0[\x02\x03]": "an R data file. Save the table with write.csv().",
    rb"\x80[\x02-\x05]": "a pickle, which is never loaded since it can run code. Save it with to_parquet().",
    rb"ARROW1|FEA1|\xff\xff\xff\xff": "an Arrow or Feather file. Save the table as Parquet.",
    rb"\*\*COMPRESSED\*\*|LIB CONTROL": "a SAS CPORT file. Make a sas7bdat of it with PROC CIMPORT.",
    rb"SQLite format 3|.{4}Standard (Jet|ACE) DB": f"a database. {_SAVE}",
    rb"(MATLAB \d|\x89HDF)": f"a MATLAB or HDF5 file. {_SAVE}",
    rb"%PDF-": "a PDF. Ask for the table as CSV or xlsx.",
    rb".{257}ustar[\0 ]|7z\xbc\xaf|Rar!\x1a": "an archive. Unpack it, and give the table's own file.",
    rb"(?i:(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table|head|meta))": (
        "a web page or XML. If a spreadsheet opens it, save it as xlsx; otherwise download it again."
    ),
    rb"\s*\{\s*\n": f"a JSON document that is no list of records. {_SAVE}",
    rb"version https://git-lfs": "only a pointer to a file in Git LFS. Fetch the file with git lfs pull.",
}


def is_table(path: Path | str) -> bool:
    """Whether a file's name says that it holds a table. A .txt or a .zip may hold anything."""
    return bool(packed.TABLE_NAME.search(str(path)))


def read_file(path: Path, reading: Reading) -> pa.Table:
    try:
        if path.is_dir():
            raise InputError(f"{reading.name} is a folder. Give the table's own file.")
        if files.is_file(path):  # a pipe can be read only once
            with files.open_binary(path) as file:
                if _is_parquet(file.read(_HEAD_BYTES)):  # of any size, as its pictures are not loaded
                    return read_parquet(file, reading)
        if files.size(path) > MAX_BYTES:
            raise InputError(
                f"{reading.name} is over the limit of 2 GB. Keep only the columns or rows you need."
            )
        raw = files.read_bytes(path)
    except UnreadableError as error:
        raise InputError(f"{reading.name} cannot be used: {error}.") from error
    except FileNotFoundError as error:
        raise InputError(f"{reading.name} does not exist. Check the path.") from error
    except OSError as error:
        raise InputError(
            f"{reading.name} cannot be opened ({error.strerror}). Close it in other programs, and check "
            "that you may read it."
        ) from error
    if not is_workbook(raw):
        raw = packed.unpacked(raw, reading)
    return _read_content(raw, path, reading)


def _read_content(raw: bytes, path: Path, reading: Reading) -> pa.Table:
    head = raw[:_HEAD_BYTES]
    if _is_parquet(head):
        return read_parquet(io.BytesIO(raw), reading)
    if is_workbook(raw):
        return read_workbook(raw, reading)
    if form := statistical.form_of(head):
        return statistical.read_statistical(raw, form, path, reading)
    for magic, what in _NOT_READ.items():
        if re.match(magic, head, re.DOTALL):
            raise InputError(f"{reading.name} is {what}")
    if re.match(rb'\{"|\s*\[\s*\{', head):
        return _read_json(raw, reading)
    return read_delimited(raw, reading)


def _is_parquet(head: bytes) -> bool:
    return bool(re.match(rb"PAR1[\0-\x08\x15]", head))  # a column of a CSV may be named PAR1 too


def _read_json(raw: bytes, reading: Reading) -> pa.Table:
    """A list of records, or a record on each line."""
    try:
        if not raw.startswith(b"{"):
            raw = b"\n".join(
                bytes(each).translate(None, b"\r\n")
                for each in msgspec.json.decode(raw, type=list[msgspec.Raw])
            )
        return pyarrow.json.read_json(pa.BufferReader(raw))
    except (pa.ArrowException, msgspec.DecodeError, RecursionError) as error:
        raise InputError(
            f"{reading.name} is JSON, but is cut short or not records with one type for each key. {_SAVE}"
        ) from error
