"""What every volume format is opened as, and NIfTI opened so."""

import gzip
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import nibabel
import numpy as np
from nibabel.arrayproxy import ArrayProxy

from sidelong.errors import UnreadableError
from sidelong.io.formats import files

_SLAB = 8_000_000  # voxels decoded at a time


_FROM_RAS = np.diag([-1.0, -1, 1, 1])


class Segment(NamedTuple):
    """A named structure in one of 3D Slicer's segmentations."""

    name: str
    channel: int
    value: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Volume:
    format: str
    size: tuple[int, ...]  # of the stored array's three spatial axes
    channels: int  # structures, modalities or points in time
    dtype: np.dtype  # after any rescaling
    affines: tuple[np.ndarray, ...]  # from its voxels to the patient; NIfTI may state a second one
    placed: bool  # whether the file says where it lies
    voxels: Callable[[], Any]  # gives what can be sliced as an array of (*size, channels)
    is_colour: bool = False  # the channels are red, green and blue
    segments: tuple[Segment, ...] = ()
    corner: tuple[int, ...] = (0, 0, 0)  # of a cropped segmentation, in its image's array
    data: Path | None = None  # where the voxels are, if not in the header's own file

    def slabs(self, voxels: Any, channel: int) -> Iterator[tuple[int, np.ndarray]]:
        """A channel in pieces along the third axis, each with its first index, in one pass."""
        step = max(1, _SLAB // (self.size[0] * self.size[1]))
        for start in range(0, self.size[2], step):
            yield start, np.asarray(voxels[:, :, start : start + step, channel])


def open_nifti(path: Path) -> Volume:
    with _stream(path) as file:
        is_second = nibabel.Nifti2Header.may_contain_header(file.read(nibabel.Nifti2Header.sizeof_hdr))
        file.seek(0)
        image: Any = (nibabel.Nifti2Image if is_second else nibabel.Nifti1Image).from_stream(file)
    if image.ndim < 2:
        raise UnreadableError("it holds no picture")
    size, channels = (*map(int, image.shape), 1)[:3], math.prod(map(int, image.shape[3:]))
    stored = image.dataobj
    layout = ((*size, channels), stored.dtype, stored.offset, stored.slope, stored.inter)
    return Volume(
        format="NIfTI",
        size=size,
        channels=channels,
        dtype=stored.dtype if (stored.slope, stored.inter) == (1, 0) else np.dtype(float),
        affines=tuple(_FROM_RAS @ affine for affine in _affines(image)),
        placed=bool(image.header["sform_code"] > 0 or image.header["qform_code"] > 0),
        voxels=lambda: ArrayProxy(_stream(path), layout, mmap=False),
    )


def _stream(path: Path) -> Any:
    file = files.open_binary(path)
    return gzip.GzipFile(fileobj=file) if path.suffix.lower() == ".gz" else file


def _affines(image: Any) -> list[np.ndarray]:
    """The sform, then the qform if it says otherwise. nibabel goes by the first, and ITK may go by either."""
    with suppress(ValueError):  # a damaged qform does no harm beside an sform
        qform, code = image.get_qform(coded=True)
        if code and np.isfinite(qform).all() and not np.allclose(qform, image.affine, atol=0.01):
            return [image.affine, qform]
    return [image.affine]
