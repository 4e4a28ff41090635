"""NRRD and MetaImage: a text header, then voxels in the same file or in another.

The voxels are read here because SimpleITK gives wrong ones for damaged compressed data without an error,
and pynrrd inflates without limit.
"""

import bz2
import math
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nrrd
import numpy as np

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.formats import files
from sidelong.io.formats.volumes.volume import Segment, Volume

HEADER_BYTES = 4_000_000  # ample for a thousand segments
_ENCODINGS = ("raw", "text", "zlib", "bzip2")

_NRRD_ENCODINGS = {"gzip": "zlib", "gz": "zlib", "bz2": "bzip2", "ascii": "text", "txt": "text"}
_BYTES = {"char": 1, "int8": 1, "short": 2, "int16": 2, "long": 8, "int64": 8, "int": 4}  # tried in order
# What turns each anatomical space into DICOM's. Any other is taken as it is, as ITK takes it.
_SIGNS = {"right-anterior": (-1, -1, 1), "ras": (-1, -1, 1), "left-anterior": (1, -1, 1), "las": (1, -1, 1)}

_TYPES = {
    **{"CHAR": "i1", "UCHAR": "u1", "SHORT": "i2", "USHORT": "u2", "INT": "i4", "UINT": "u4"},
    **{"LONG": "i4", "ULONG": "u4", "LONG_LONG": "i8", "ULONG_LONG": "u8", "FLOAT": "f4", "DOUBLE": "f8"},
}


@dataclass(frozen=True, slots=True, kw_only=True)
class Payload:
    path: Path
    start: int
    skip: int  # further bytes before the voxels, once inflated; -1 if the voxels are the last bytes
    encoding: str
    dtype: np.dtype
    shape: tuple[int, ...]  # the fastest axis first
    spatial: tuple[int, ...]  # which of those axes run through space

    @property
    def size(self) -> tuple[int, ...]:
        return (*(self.shape[axis] for axis in self.spatial), 1)[:3]

    @property
    def channels(self) -> int:
        return math.prod(length for axis, length in enumerate(self.shape) if axis not in self.spatial)

    @property
    def _bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def check(self) -> None:
        if len(self.spatial) not in (2, 3) or min(self.shape) < 1:
            raise UnreadableError("it holds no picture")
        if self.encoding not in _ENCODINGS:
            raise UnreadableError("its encoding is not supported; save it raw or compressed with gzip")
        limits.check_size(*self.size)
        stored = files.size(self.path)
        if self.encoding != "raw" and max(self._bytes + self.skip, stored) > limits.VOLUME_BYTES:
            raise UnreadableError(
                f"it inflates past the limit of {limits.VOLUME_BYTES // 10**6} MB; save it uncompressed"
            )
        if self.encoding == "raw" and stored < self.start + max(self.skip, 0) + self._bytes:
            raise UnreadableError("the file is cut short")

    def voxels(self) -> np.ndarray:
        """Shaped (*size, channels)."""
        stored = self._flat().reshape(self.shape, order="F")
        in_front = np.moveaxis(stored, self.spatial, range(len(self.spatial)))
        return in_front.reshape((*self.size, self.channels), order="F")

    def _flat(self) -> np.ndarray:
        count = math.prod(self.shape)
        if self.encoding == "raw":
            start = files.size(self.path) - self._bytes if self.skip < 0 else self.start + self.skip
            if files.is_inner(self.path):
                return np.frombuffer(files.read_bytes(self.path), self.dtype, count, start)
            return np.memmap(self.path, self.dtype, "r", start, count)
        with files.open_binary(self.path) as file:
            file.seek(self.start)
            content = file.read()
        if self.encoding == "text":
            return np.fromstring(content[max(self.skip, 0) :], self.dtype.newbyteorder("="), sep=" ")
        # The 32 admits both gzip's wrapper and zlib's. Either's checksum is tested at the stream's end.
        inflater = (
            bz2.BZ2Decompressor() if self.encoding == "bzip2" else zlib.decompressobj(32 + zlib.MAX_WBITS)
        )
        inflated = inflater.decompress(content, max(self.skip, 0) + self._bytes + 1)
        if not inflater.eof or len(inflated) != max(self.skip, 0) + self._bytes:
            raise UnreadableError("it holds more or fewer voxels than its header states; copy it again")
        return np.frombuffer(inflated, self.dtype, count, max(self.skip, 0))


def data_file(header: Path, name: str) -> Path:
    """The file of voxels that a detached header names."""
    if name.split()[0] == "LIST" or "%" in name:
        raise UnreadableError("it keeps each slice in a file of its own; save it as one .nrrd or .mha file")
    if not files.is_file(path := header.parent / name):
        raise UnreadableError(f"its voxels' file {path.name[:60]} is missing; keep the two files together")
    return path


def affine_of(steps: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """From a row for each spatial axis and the first voxel's place, in two or three dimensions."""
    affine = np.eye(4)
    affine[: steps.shape[1], : len(steps)] = steps.T
    affine[: len(origin), 3] = origin
    if len(steps) == 2:
        normal = np.cross(affine[:3, 0], affine[:3, 1])
        affine[:3, 2] = normal / (np.linalg.norm(normal) or 1)
    return affine


def open_nrrd(path: Path) -> Volume:
    with files.open_binary(path) as file:
        start = file.read(HEADER_BYTES)
    blank = re.search(rb"\n\r?\n", start)
    end = blank.end() if blank else len(start)
    # Given bytes, pynrrd would drop the accented letters of a segment's name.
    header = nrrd.read_header(start[:end].decode(errors="replace").splitlines())
    fields = {name.replace(" ", ""): value for name, value in header.items()}
    if not {"sizes", "type", "encoding"} <= fields.keys():
        raise UnreadableError("its NRRD header is cut short or damaged; copy or save it again")
    data = data_file(path, fields["datafile"]) if "datafile" in fields else None
    payload = Payload(
        path=data or path,
        start=_after_lines(data or path, 0 if data else end, fields.get("lineskip", 0)),
        skip=fields.get("byteskip", 0),
        encoding=_NRRD_ENCODINGS.get(fields["encoding"].lower(), fields["encoding"].lower()),
        dtype=_dtype(fields["type"].lower()).newbyteorder(">" if fields.get("endian") == "big" else "<"),
        shape=tuple(fields["sizes"].tolist()),
        spatial=_spatial(fields),
    )
    payload.check()
    segments = _segments(fields)
    colour = any(kind.lower() in ("rgb-color", "rgba-color", "3-color") for kind in fields.get("kinds", ()))
    is_flat_vector = payload.size[2] == 1 and payload.channels == 3 and payload.dtype == np.uint8
    return Volume(
        format="NRRD",
        size=payload.size,
        channels=payload.channels,
        dtype=payload.dtype,
        affines=(_affine(fields, payload.spatial),),
        placed="spacedirections" in fields,
        voxels=payload.voxels,
        is_colour=(colour or is_flat_vector) and not segments,
        segments=segments,
        corner=tuple(map(int, fields.get("Segmentation_ReferenceImageExtentOffset", "0 0 0").split())),
        data=data,
    )


def _after_lines(path: Path, start: int, lines: int) -> int:
    with files.open_binary(path) as file:
        file.seek(start)
        skipped = file.read(HEADER_BYTES if lines else 0).split(b"\n", lines)[:lines]
    return start + sum(len(line) + 1 for line in skipped)


def _dtype(name: str) -> np.dtype:
    if name in ("float", "double"):
        return np.dtype("f4" if name == "float" else "f8")
    size = next(size for word, size in _BYTES.items() if word in name)
    return np.dtype(f"{'u' if name.startswith('u') else 'i'}{size}")


def _spatial(fields: dict[str, Any]) -> tuple[int, ...]:
    if "spacedirections" in fields:
        is_spatial = np.isfinite(fields["spacedirections"]).all(axis=1).tolist()
    else:
        kinds = fields.get("kinds") or ["domain"] * len(fields["sizes"])
        is_spatial = [kind.lower() in ("domain", "space", "???", "none") for kind in kinds]
    return tuple(np.flatnonzero(is_spatial)[:3].tolist())


def _affine(fields: dict[str, Any], spatial: tuple[int, ...]) -> np.ndarray:
    if "spacedirections" in fields:
        steps = fields["spacedirections"][list(spatial), :3]
    else:
        spacings = fields.get("spacings", np.ones(len(fields["sizes"])))
        steps = np.diag(np.nan_to_num(spacings[list(spatial)], nan=1))
    space = fields.get("space", "").lower()
    signs = next((signs for name, signs in _SIGNS.items() if space.startswith(name)), (1, 1, 1))
    return np.diag([*signs, 1]) @ affine_of(steps, fields.get("spaceorigin", np.zeros(3))[:3])


def _segments(fields: dict[str, Any]) -> tuple[Segment, ...]:
    """Slicer before 4.11 gave each segment a channel of its own, and stated neither that nor its value."""
    numbers = [int(match[1]) for name in fields if (match := re.fullmatch(r"Segment(\d+)_Name", name))]
    return tuple(
        Segment(
            fields[f"Segment{number}_Name"],
            int(
                fields.get(f"Segment{number}_Layer", 0 if f"Segment{number}_LabelValue" in fields else number)
            ),
            int(fields.get(f"Segment{number}_LabelValue", 1)),
        )
        for number in sorted(numbers)
    )


def open_metaimage(path: Path) -> Volume:
    fields, end = _header(path)

    def flag(*names: str) -> bool:
        return any(fields.get(name, "").startswith(("T", "t", "1")) for name in names)

    def numbers(default: np.ndarray, *names: str) -> np.ndarray:
        given = next((fields[name] for name in names if name in fields), "")
        return np.array(given.split(), float)[: default.size].reshape(default.shape) if given else default

    shape = tuple(map(int, fields["DimSize"].split()))[: int(fields["NDims"])]
    data = (
        None if fields["ElementDataFile"].upper() == "LOCAL" else data_file(path, fields["ElementDataFile"])
    )
    is_text = "BinaryData" in fields and not flag("BinaryData")
    order = ">" if flag("BinaryDataByteOrderMSB", "ElementByteOrderMSB") else "<"
    components, skip = int(fields.get("ElementNumberOfChannels", 1)), int(fields.get("HeaderSize", 0))
    payload = Payload(
        path=data or path,
        start=skip if skip > 0 else 0 if data else end,
        skip=min(skip, 0),
        encoding="zlib" if flag("CompressedData") else "text" if is_text else "raw",
        dtype=np.dtype(order + _TYPES[fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")]),
        shape=(components, *shape),
        spatial=(1, 2, 3)[: len(shape)],
    )
    payload.check()
    # AnatomicalOrientation is left aside, as ITK leaves it: the matrix alone gives the directions.
    directions = numbers(np.eye(len(shape)), "TransformMatrix", "Rotation", "Orientation")
    steps = directions * numbers(np.ones(len(shape)), "ElementSpacing", "ElementSize")[:, None]
    origin = numbers(np.zeros(len(shape)), "Offset", "Position", "Origin")
    return Volume(
        format="MetaImage",
        size=payload.size,
        channels=payload.channels,
        dtype=payload.dtype,
        affines=(affine_of(steps[:3, :3], origin[:3]),),
        placed=True,
        voxels=payload.voxels,
        is_colour=components == payload.channels == 3 and payload.dtype == np.uint8,
        data=data,
    )


def _header(path: Path) -> tuple[dict[str, str], int]:
    """The fields, and where they end. ElementDataFile is always the last."""
    fields = {}
    with files.open_binary(path) as file:
        while file.tell() < HEADER_BYTES and (line := file.readline(HEADER_BYTES)):
            name, _, value = line.decode("utf-8-sig", errors="replace").partition("=")
            fields[name.strip()] = value.strip()
            if {"NDims", "DimSize", "ElementType", "ElementDataFile"} <= fields.keys():
                return fields, file.tell()
    raise UnreadableError("its MetaImage header is cut short or damaged; copy or save it again")
