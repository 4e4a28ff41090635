"""Pictures in the arrays of a .npz or IDX file. Headers are checked first, and nothing is ever unpickled."""

import gzip
import math
import struct
import zipfile
from bisect import bisect_right
from dataclasses import dataclass
from io import BytesIO
from itertools import accumulate
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.formats import raster
from sidelong.io.formats.decoding import remembered
from sidelong.io.formats.file_sample import FileSample, Header, known_digest
from sidelong.io.formats.files import Member, member
from sidelong.io.formats.pixels import depth_of, without_alpha

IDX_ARRAY = "array"  # the name of an IDX file's only one
_IDX_BYTES = b"\0\0\x08"
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip's member: the lengths of its name and its extra field
_MOST_ARRAYS = 1_000

_CHANNELS = (1, 3, 4)


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    dtype: np.dtype
    is_fortran: bool = False
    offset: int | None = None  # in the file, if its values lie there uncompressed

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def _layouts(path: Path) -> dict[str, Layout]:
    if path.suffix.lower() == ".npz":
        with zipfile.ZipFile(path) as archive:
            members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
            if len(members) > _MOST_ARRAYS:
                raise UnreadableError(
                    f"it holds more than {_MOST_ARRAYS:,} arrays; stack the images into one"
                )
            found = {each.filename.removesuffix(".npy"): _npy_layout(archive, each, path) for each in members}
    else:
        with _opened_idx(path) as file:
            found = {IDX_ARRAY: _idx_layout(file)}
    if sum(each.size for each in found.values() if each.offset is None) > limits.BUNDLE_BYTES:
        raise UnreadableError(
            f"inflated, it is past the limit of {limits.BUNDLE_BYTES // 10**6:,} MB; save it with "
            "numpy.savez, which does not compress"
        )
    return found


def _load(path: Path, name: str) -> np.ndarray:
    layout = array_layouts(path)[name]
    if layout.dtype.hasobject:
        raise UnreadableError(
            f"its array {name} holds pickled objects, which are never loaded; save plain arrays"
        )
    if layout.offset is not None and layout.size:
        return np.memmap(
            path, layout.dtype, "r", layout.offset, layout.shape, "F" if layout.is_fortran else "C"
        )
    if path.suffix.lower() == ".npz":
        with zipfile.ZipFile(path) as archive, archive.open(f"{name}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    with _opened_idx(path) as file:
        _idx_layout(file)
        return np.frombuffer(file.read(layout.size), layout.dtype).reshape(layout.shape)


array_layouts = remembered(_layouts, files=16)
load_array = remembered(_load, files=8)


def _npy_layout(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: Path) -> Layout:
    with archive.open(member) as file:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        read = (
            np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0
        )
        shape, is_fortran, dtype = read(file)
        header = file.tell()
    if min(shape, default=0) < 0:
        raise UnreadableError("its header states an impossible size")
    if member.compress_type != zipfile.ZIP_STORED:
        return Layout(shape, dtype, is_fortran)
    with path.open("rb") as raw:
        raw.seek(member.header_offset)
        fields = sum(_LOCAL_HEADER.unpack(raw.read(_LOCAL_HEADER.size)))
    layout = Layout(shape, dtype, is_fortran, member.header_offset + _LOCAL_HEADER.size + fields + header)
    if not dtype.hasobject and header + layout.size > min(member.file_size, path.stat().st_size):
        raise UnreadableError("it is cut short; download it again")
    return layout


def _opened_idx(path: Path) -> IO[bytes] | gzip.GzipFile:
    with path.open("rb") as file:
        is_packed = file.read(2) == b"\x1f\x8b"  # browsers unpack a download and keep its name
    return gzip.GzipFile(path) if is_packed else path.open("rb")


def _idx_layout(file: IO[bytes] | gzip.GzipFile) -> Layout:
    start = file.read(4)
    if len(start) < 4 or start[:3] != _IDX_BYTES:
        raise UnreadableError("it is not an IDX file of bytes; download it again")
    return Layout(struct.unpack(f">{start[3]}I", file.read(4 * start[3])), np.dtype(np.uint8))


@dataclass(frozen=True, slots=True, kw_only=True)
class BundledHeader(Header):
    kilobytes: float | None = None  # of its own bytes, where it is a whole file


@dataclass(frozen=True, slots=True, kw_only=True)
class BundledSample(FileSample):
    def _decode(self) -> np.ndarray:
        where = _member(self.path)
        if where.is_encoded:
            return raster.pixels_of(cell_content(where))
        return without_alpha(array_pixels(where, self.frame))

    def _content_digest(self) -> str:
        where = _member(self.path)
        return f"{known_digest(where.bundle)}/{where.array}/{where.row}"


def probe(path: Path) -> Header:
    where = _member(path)
    if where.is_encoded:
        header = raster.header_of(BytesIO(encoded := cell_content(where)))
        return BundledHeader(
            format=header.format,
            width=header.width,
            height=header.height,
            depth=header.depth,
            orientation=header.orientation,
            kilobytes=len(encoded) / 1000,
        )
    layout = array_layouts(where.bundle).get(where.array)
    if layout is None or len(layout.shape) < 3 or where.row >= layout.shape[0]:
        raise UnreadableError(f"{where.bundle.name} holds no such picture")
    frames, height, width, _ = _frames(np.broadcast_to(False, layout.shape[1:])).shape
    limits.check_size(width, height, frames)
    return BundledHeader(
        format="Array", width=width, height=height, frames=frames, depth=depth_of(layout.dtype)
    )


def picture_bytes(path: Path) -> bytes:
    """The content of an everyday picture, be it a file or a cell of Parquet."""
    return cell_content(where) if (where := member(path)) else path.read_bytes()


def array_pixels(where: Member, frame: int | None) -> np.ndarray:
    """Of a picture in an array, shaped (height, width, channels)."""
    found = np.array(_frames(load_array(where.bundle, where.array)[where.row])[frame or 0])
    return found * np.uint8(255) if found.dtype == bool else found


def cell_content(where: Member) -> bytes:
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


def _member(path: Path) -> Member:
    if (where := member(path)) is None:
        raise FileNotFoundError(path)
    return where


def _frames(picture: np.ndarray) -> np.ndarray:
    """Shaped (frames, height, width, channels). A side of 1, 3 or 4 at either end is taken for colour."""
    if picture.ndim == 2:
        return picture[None, ..., None]
    if picture.ndim > 4 or (picture.ndim == 4 and not {picture.shape[0], picture.shape[-1]} & set(_CHANNELS)):
        raise UnreadableError(f"an array of shape {picture.shape} is neither a picture nor a volume")
    if picture.shape[-1] not in _CHANNELS:
        picture = np.moveaxis(picture, 0, -1) if picture.shape[0] in _CHANNELS else picture[..., None]
    return picture if picture.ndim == 4 else picture[None]


def _read_group_starts(path: Path) -> list[int]:
    metadata = pyarrow.parquet.read_metadata(path)
    return [0, *accumulate(metadata.row_group(index).num_rows for index in range(metadata.num_row_groups))]


def _read_group(path: Path, column: str, index: int) -> pa.ChunkedArray:
    """Parquet is read a group of rows at a time. As a dictionary, a repeated picture is held only once."""
    metadata = pyarrow.parquet.read_metadata(path)
    leaves = [leaf.path for leaf in metadata.schema if leaf.path in (column, f"{column}.bytes")]
    with pyarrow.parquet.ParquetFile(path, metadata=metadata, read_dictionary=leaves) as file:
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
