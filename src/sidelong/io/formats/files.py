"""Files, be they on disk, inside a zip or tar archive, or in a cell of Parquet. Nothing is unpacked to disk.

An archive is a folder to these functions, as in scans.zip/benign/1.png. A row of a bundle, which is a file
of many pictures, has a path of the file, the array or column, the row, and perhaps a name.
"""

import bz2
import lzma
import os
import re
import tarfile
import zipfile
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from io import BytesIO
from itertools import accumulate
from pathlib import Path
from threading import Lock
from typing import Any, BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.parquet

from sidelong.errors import InputError, UnreadableError
from sidelong.io import limits
from sidelong.io.formats.decoding import on_disk, reading, remembered

_PACKED = r"\.(?:zip|tar(?:\.gz|\.bz2|\.xz)?|tgz)"
ARCHIVE_SUFFIX = re.compile(rf"{_PACKED}$", re.IGNORECASE)
_WITHIN = re.compile(rf"{_PACKED}(?:[/\\]|$)", re.IGNORECASE)
_BUNDLED = r"\.npz|\.parquet|(?:\.h5|\.hdf5|idx\d-ubyte)(?:\.gz)?"
BUNDLE_SUFFIX = re.compile(rf"(?:{_BUNDLED})$", re.IGNORECASE)
_MEMBER = re.compile(rf"(.+(?:{_BUNDLED}))/([^/]+)/([0-9]{{1,9}})(?:/[^/]+)?", re.IGNORECASE)
_SEEK_POINTS = 8192  # in a gzip file; each holds 32 kB of memory
_UTF8_NAMES, _ENCRYPTED = 0x800, 0x1  # flags of a zip's member

Parts = tuple[str, ...]  # a relative path


class Member(NamedTuple):
    """A row of a bundle."""

    bundle: Path
    array: str
    row: int

    @property
    def is_encoded(self) -> bool:
        """Whether it is a whole file, such as a PNG, and not bare pixels."""
        return self.bundle.suffix.lower() == ".parquet"


def member(path: Path) -> Member | None:
    """What a path such as chest.npz/train_images/17 refers to; None for any other."""
    match = _MEMBER.fullmatch(path.as_posix())
    return Member(Path(match[1]), match[2], int(match[3])) if match and is_file(Path(match[1])) else None


def is_file(path: Path) -> bool:
    if found := _within(path):
        return found[1] in found[0].files
    return os.path.isfile(path)  # noqa: PTH113 (this one never raises)


def is_folder(path: Path) -> bool:
    if found := _within(path, or_itself=True):
        return found[1] in found[0].folders
    return os.path.isdir(path)  # noqa: PTH112


def exists(path: Path) -> bool:
    """A broken link exists too."""
    return os.path.lexists(path) or is_file(path) or is_folder(path) or member(path) is not None


def children(folder: Path) -> dict[str, bool]:
    """The names in a folder, in order, each with whether it is a folder. An archive among them is not."""
    if found := _within(folder, or_itself=True):
        archive, parts = found
        return {name: (*parts, name) in archive.folders for name in sorted(archive.folders.get(parts, ()))}
    with os.scandir(folder) as entries:
        return {entry.name: entry.is_dir() for entry in sorted(entries, key=lambda entry: entry.name)}


def names_in(folder: Path) -> list[str]:
    """None if it is no folder that can be read."""
    with suppress(OSError, ValueError):
        return list(children(folder))
    return []


def size(path: Path) -> int:
    if (found := _within(path)) and found[1] in found[0].files:
        return found[0].files[found[1]][0]
    return len(read_bytes(path)) if member(path) else path.stat().st_size


def open_binary(path: Path) -> BinaryIO:
    return BytesIO(_inner(path)) if is_inner(path) else path.open("rb")


def read_bytes(path: Path) -> bytes:
    return _inner(path) if is_inner(path) else path.read_bytes()


def is_inner(path: Path) -> bool:
    """Whether a path leads into another file."""
    return bool(member(path) or _within(path))


def inflated(path: Path, *, from_the_end: bool = False) -> Any:
    """A file's content, inflated if it is gzip, in which one can seek without reading from the start.

    To seek `from_the_end`, it is inflated once now.
    """
    file = open_binary(path)
    is_packed = file.read(2) == b"\x1f\x8b"  # browsers unpack a download and keep its name
    file.seek(0)
    if not is_packed:
        return file
    from indexed_gzip import IndexedGzipFile

    spacing = max(2**20, size(path) // _SEEK_POINTS)
    content = IndexedGzipFile(fileobj=file, spacing=spacing, readbuf_size=2**18, buffer_size=2**16)
    if from_the_end:
        content.build_full_index()
    return content


@dataclass
class _Archive:
    read: Callable[[Any], bytes]  # given a file's own record
    files: dict[Parts, tuple[int, Any]] = field(default_factory=dict)  # each with its size and record
    folders: dict[Parts, set[str]] = field(default_factory=lambda: {(): set()})
    turn: Lock = field(default_factory=Lock)


def _within(path: Path, *, or_itself: bool = False) -> tuple[_Archive, Parts] | None:
    """The archive that a path leads into, and the rest of the path."""
    if not _WITHIN.search(str(path)):
        return None
    outer = on_disk(path)
    if (outer == path and not or_itself) or not (ARCHIVE_SUFFIX.search(outer.name) and outer.is_file()):
        return None
    return _archive(outer), Path(os.path.normpath(path.relative_to(outer))).parts


def _open_archive(path: Path) -> _Archive:
    try:
        read, records = _zip(path) if path.suffix.lower() == ".zip" else _tar(path)
        archive = _Archive(read)
        for number, (name, length, record) in enumerate(records, 1):
            limits.check_count(number, path)
            parts = tuple(part for part in re.split(r"[/\\]", name) if part not in ("", ".", ".."))
            archive.files[parts] = length, record
            for depth, part in enumerate(parts[: limits.NESTING + 2]):
                archive.folders.setdefault(parts[:depth], set()).add(part)
    except (
        OSError,
        EOFError,
        KeyError,
        zipfile.BadZipFile,
        tarfile.TarError,
        zlib.error,
        lzma.LZMAError,
    ) as error:
        why = "you may not read it" if isinstance(error, PermissionError) else "it is damaged or cut short"
        raise InputError(f"The archive {path} cannot be opened: {why}. Download or copy it again.") from error
    return archive


_Contents = tuple[Callable[[Any], bytes], Iterator[tuple[str, int, Any]]]


def _zip(path: Path) -> _Contents:
    archive = zipfile.ZipFile(path)

    def name_of(record: zipfile.ZipInfo) -> str:
        with suppress(UnicodeError):  # macOS and Linux write UTF-8 without saying so
            if not record.flag_bits & _UTF8_NAMES:
                return record.filename.encode("cp437").decode()
        return record.filename

    def read(record: zipfile.ZipInfo) -> bytes:
        if record.flag_bits & _ENCRYPTED:
            raise UnreadableError("its archive has a password; unpack it")
        try:
            with archive.open(record) as file:
                return file.read(record.file_size + 1)
        except NotImplementedError:
            raise UnreadableError("its archive is compressed in a way that is not read; unpack it") from None

    return read, ((name_of(each), each.file_size, each) for each in archive.infolist() if not each.is_dir())


def _tar(path: Path) -> _Contents:
    openers: dict[str, Any] = {".bz2": bz2.open, ".xz": lzma.open}
    if opener := openers.get(path.suffix.lower()):  # neither can seek
        with opener(path) as file:
            content = file.read(limits.BUNDLE_BYTES + 1)
        if len(content) > limits.BUNDLE_BYTES:
            raise InputError(
                f"{path} inflates past the limit of {limits.BUNDLE_BYTES // 10**6:,} MB. Unpack it."
            )
    archive = tarfile.TarFile(fileobj=BytesIO(content) if opener else inflated(path))

    def read(record: tarfile.TarInfo) -> bytes:
        if (file := archive.extractfile(record)) is None:
            raise UnreadableError("it is not a file")
        return file.read(limits.MEMBER_BYTES + 1)

    def records() -> Iterator[tuple[str, int, Any]]:
        for each in archive:
            if (
                each.size > limits.MEMBER_BYTES and path.suffix.lower() != ".tar"
            ):  # to pass it, all is inflated
                raise InputError(f"{path} holds {each.name}: {_too_large()}.")
            if not each.isdir():
                target = archive.getmember(each.linkname) if each.islnk() else each
                yield each.name, target.size, each

    return read, records()


def _too_large() -> str:
    return f"it is past the limit of {limits.MEMBER_BYTES // 10**6} MB for a file in an archive; unpack it"


def _read_inner(path: Path) -> bytes:
    if where := member(path):
        return _cell(where)
    found = _within(path)
    if not found or found[1] not in found[0].files:
        raise FileNotFoundError(path)
    archive, (length, record) = found[0], found[0].files[found[1]]
    if length > limits.MEMBER_BYTES:
        raise UnreadableError(_too_large())
    with archive.turn, reading():
        return archive.read(record)


def _cell(where: Member) -> bytes:
    """Of a picture in Parquet, as the file that it once was."""
    starts = _group_starts(where.bundle)
    if where.row >= starts[-1]:
        raise UnreadableError(f"{where.bundle.name} has no such row")
    group = bisect_right(starts, where.row) - 1
    cell = _group(where.bundle, where.array, group)[where.row - starts[group]].as_py()
    found = cell.get("bytes") if isinstance(cell, dict) else cell
    if not isinstance(found, bytes) or not found:
        raise UnreadableError("its cell holds no picture")
    return found


def _metadata(path: Path) -> Any:
    with open_binary(path) as file:
        return pyarrow.parquet.read_metadata(file)


def _read_group_starts(path: Path) -> list[int]:
    metadata = _metadata(path)
    return [0, *accumulate(metadata.row_group(index).num_rows for index in range(metadata.num_row_groups))]


def _read_group(path: Path, column: str, index: int) -> pa.ChunkedArray:
    """Parquet is read a group of rows at a time. As a dictionary, a repeated picture is held only once."""
    metadata = _metadata(path)
    leaves = [leaf.path for leaf in metadata.schema if leaf.path in (column, f"{column}.bytes")]
    with open_binary(path) as raw:
        file = pyarrow.parquet.ParquetFile(raw, metadata=metadata, read_dictionary=leaves)
        if file.metadata.row_group(index).total_byte_size > limits.BUNDLE_BYTES:
            raise UnreadableError(
                f"its group of rows is past the limit of {limits.BUNDLE_BYTES // 10**6:,} MB; save the table "
                "with row_group_size=100"
            )
        if not leaves:
            raise UnreadableError(f"{path.name} has no such column of pictures")
        return file.read_row_group(index, [column], use_threads=False).column(0)


_group_starts = remembered(_read_group_starts, files=4096)
_group = remembered(_read_group, files=4)
_archive = remembered(_open_archive, files=64)
_inner = remembered(_read_inner, files=4)
