"""Tables that are compressed, or alone in a zip file."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from sidelong.errors import InputError
from sidelong.io.tables.cells import Reading
from sidelong.wording import listing, name_key, quoted

MAX_UNPACKED_BYTES = 1_000_000_000
# Tables shrink some 3 to 30 times. A small file that swells far more is refused long before that limit.
MAX_RATIO, ANY_RATIO_BYTES = 200, 100_000_000
TABLE_NAME = re.compile(
    r"\.(csv|tsv|tab|xls[xmb]?|ods|parquet|jsonl|dta|z?sav|por|sas7bdat|xpt)(\.(gz|bz2|xz|zst|zip))?$",
    re.IGNORECASE,
)
ZIP = b"PK\x03\x04"
_STREAMS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
    rb"\x28\xb5\x2f\xfd": lambda file: pa.input_stream(file, compression="zstd"),
}
_CHUNK_BYTES = 2**24


def unpacked(raw: bytes, reading: Reading) -> bytes:
    """The content of a compressed file. Any other file's is its own."""
    try:
        if raw.startswith(ZIP):
            return _from_zip(raw, reading)
        for magic, opened in _STREAMS.items():
            if re.match(magic, raw):
                return _drained(opened(io.BytesIO(raw)), len(raw), reading)
    except (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, UnicodeError) as error:
        raise InputError(
            f"{reading.name} cannot be read: it is compressed, and damaged or cut short. Copy or download "
            "it again."
        ) from error
    return raw


def check_size(size: int, packed_size: int, reading: Reading) -> None:
    most = min(MAX_UNPACKED_BYTES, max(ANY_RATIO_BYTES, MAX_RATIO * packed_size))
    if size > most:
        raise InputError(
            f"{reading.name} unpacks to over {most / 1e6:,.0f} MB, the limit for a compressed file of its "
            "size. Give the table as a plain CSV file, which may take 2 GB."
        )


def _drained(stream: Any, packed_size: int, reading: Reading) -> bytes:
    content = io.BytesIO()
    with stream:
        while chunk := stream.read(_CHUNK_BYTES):
            content.write(chunk)
            check_size(content.tell(), packed_size, reading)
    return content.getvalue()


def _from_zip(raw: bytes, reading: Reading) -> bytes:
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            member = archive.getinfo(_member(archive.namelist(), reading))
            check_size(member.file_size, len(raw), reading)
            return _drained(archive.open(member), len(raw), reading)
    except RuntimeError as error:  # zipfile's error for a password, and for a method such as Deflate64
        raise InputError(
            f"{reading.name} has a password, or is zipped in a way that is not read. Unpack it, and give "
            "the table's own file."
        ) from error


def _member(names: list[str], reading: Reading) -> str:
    files = [name for name in names if not re.search(r"/$|(^|/)(\.|__MACOSX|~\$)", name)]
    asked = name_key(reading.sheet or "")
    named = [name for name in files if asked in map(name_key, _aliases(name))] if asked else []
    texts = [name for name in files if re.search(r"(?i)^(?!.*(readme|licen[cs]e)).*\.(txt|data?)$", name)]
    tables = named or list(filter(TABLE_NAME.search, files)) or texts or files * (len(files) == 1)
    if not tables:
        raise InputError(f"{reading.name} is a zip file with no table in it. Unpack it first.")
    if len(tables) > 1:
        raise InputError(
            f"{reading.name} holds several tables: {listing(tables, 6)}. Name one of them with --sheet."
        )
    if named:
        reading.sheet = None
    elif len(files) > 1:
        reading.notes.append(f"Of the files in the zip, {quoted(tables[0])} was read.")
    return tables[0]


def _aliases(name: str) -> tuple[str, ...]:
    return name, PurePosixPath(name).name, PurePosixPath(name).stem
