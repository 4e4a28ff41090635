"""Pictures in the arrays of a .npz, HDF5 or IDX file. Headers are checked first, and nothing is unpickled."""

import hashlib
import math
import struct
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.formats import files
from sidelong.io.formats.decoding import remembered
from sidelong.io.formats.file_sample import FileSample, Header
from sidelong.io.formats.files import Member, member
from sidelong.io.formats.pixels import depth_of, without_alpha

IDX_ARRAY = "array"  # the name of an IDX file's only one
_IDX_BYTES = b"\0\0\x08"
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip's member: the lengths of its name and its extra field
_MOST_ARRAYS = 1_000
_CHUNK_CACHE = 2**26  # bytes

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
    if is_hdf5(path):
        return {name: Layout(each.shape, each.dtype) for name, each in _hdf5(path).items()}
    if path.suffix.lower() == ".npz":
        with files.open_binary(path) as file, zipfile.ZipFile(file) as archive:
            members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
            if len(members) > _MOST_ARRAYS:
                raise UnreadableError(
                    f"it holds more than {_MOST_ARRAYS:,} arrays; stack the images into one"
                )
            found = {each.filename.removesuffix(".npy"): _npy_layout(archive, each, path) for each in members}
    else:
        with files.inflated(path) as file:
            found = {IDX_ARRAY: _idx_layout(file)}
    if sum(each.size for each in found.values() if each.offset is None) > limits.BUNDLE_BYTES:
        raise UnreadableError(
            f"inflated, it is past the limit of {limits.BUNDLE_BYTES // 10**6:,} MB; save it with "
            "numpy.savez, which does not compress"
        )
    return found


def _load(path: Path, name: str) -> Any:
    """An array; or in HDF5, what can be indexed as one, and reads only those rows."""
    if is_hdf5(path):
        return _hdf5(path)[name]
    layout = array_layouts(path)[name]
    if layout.dtype.hasobject:
        raise UnreadableError(
            f"its array {name} holds pickled objects, which are never loaded; save plain arrays"
        )
    if layout.offset is not None and layout.size and not files.is_inner(path):
        return np.memmap(
            path, layout.dtype, "r", layout.offset, layout.shape, "F" if layout.is_fortran else "C"
        )
    if path.suffix.lower() == ".npz":
        with files.open_binary(path) as file, zipfile.ZipFile(file).open(f"{name}.npy") as member:
            return np.lib.format.read_array(member, allow_pickle=False)
    with files.inflated(path) as file:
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
    with files.open_binary(path) as raw:
        raw.seek(member.header_offset)
        fields = sum(_LOCAL_HEADER.unpack(raw.read(_LOCAL_HEADER.size)))
    layout = Layout(shape, dtype, is_fortran, member.header_offset + _LOCAL_HEADER.size + fields + header)
    if not dtype.hasobject and header + layout.size > min(member.file_size, files.size(path)):
        raise UnreadableError("it is cut short; download it again")
    return layout


def is_hdf5(path: Path) -> bool:
    return path.name.lower().removesuffix(".gz").endswith((".h5", ".hdf5"))


def _open_hdf5(path: Path) -> dict[str, Any]:
    """The arrays that lie in the file itself, with _ between the names of their groups."""
    import h5py

    found: dict[str, Any] = {}

    def take(name: str, each: Any) -> None:
        if isinstance(each, h5py.Dataset) and each.shape and not (each.external or each.is_virtual):
            if len(found) == _MOST_ARRAYS:
                raise UnreadableError(
                    f"it holds more than {_MOST_ARRAYS:,} arrays; stack the images into one"
                )
            if math.prod(each.chunks or ()) * each.dtype.itemsize > limits.BUNDLE_BYTES:
                raise UnreadableError(f"its chunks are past the limit of {limits.BUNDLE_BYTES // 10**6:,} MB")
            found[name.replace("/", "_")] = each

    h5py.File(files.inflated(path, from_the_end=True), "r", rdcc_nbytes=_CHUNK_CACHE).visititems(take)
    return found


def _idx_layout(file: IO[bytes]) -> Layout:
    start = file.read(4)
    if len(start) < 4 or start[:3] != _IDX_BYTES:
        raise UnreadableError("it is not an IDX file of bytes; download it again")
    return Layout(struct.unpack(f">{start[3]}I", file.read(4 * start[3])), np.dtype(np.uint8))


@dataclass(frozen=True, slots=True, kw_only=True)
class ArraySample(FileSample):
    def _decode(self) -> np.ndarray:
        return without_alpha(array_pixels(_member(self.path), self.frame))

    def _content_digest(self) -> str:
        where = _member(self.path)
        if is_hdf5(where.bundle):  # many gigabytes, of which a sample of rows may be all that is read
            pixels = array_pixels(where, self.frame)
            return hashlib.sha256(f"{pixels.shape}{pixels.dtype}".encode() + pixels.tobytes()).hexdigest()
        return FileSample._content_digest(self)


def probe(path: Path) -> Header:
    where = _member(path)
    layout = array_layouts(where.bundle).get(where.array)
    if layout is None or len(layout.shape) < 3 or where.row >= layout.shape[0]:
        raise UnreadableError(f"{where.bundle.name} holds no such picture")
    frames, height, width, _ = _frames(np.broadcast_to(False, layout.shape[1:])).shape
    limits.check_size(width, height, frames)
    return Header(format="Array", width=width, height=height, frames=frames, depth=depth_of(layout.dtype))


def array_pixels(where: Member, frame: int | None) -> np.ndarray:
    """Of a picture in an array, shaped (height, width, channels)."""
    found = np.array(_frames(load_array(where.bundle, where.array)[where.row])[frame or 0])
    return found * np.uint8(255) if found.dtype == bool else found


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


_hdf5 = remembered(_open_hdf5, files=16)
