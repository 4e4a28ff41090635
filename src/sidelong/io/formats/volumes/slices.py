"""Volumes, cut into slices that lie as a radiologist sees them."""

from dataclasses import dataclass, field
from pathlib import Path

import nibabel
import numpy as np

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.formats.decoding import reading, remembered
from sidelong.io.formats.file_sample import FileSample, Header, known_digest
from sidelong.io.formats.geometry import Plane
from sidelong.io.formats.pixels import depth_of
from sidelong.io.formats.volumes.nrrd_metaimage import open_metaimage, open_nrrd
from sidelong.io.formats.volumes.volume import Volume, open_nifti

_THICK = 1.5  # slices this much further apart than pixels show how the volume was acquired
# For slices across each of the patient's axes: the axis and sign that run down, then across, the picture.
_VIEWS = {0: ((2, -1), (1, 1)), 1: ((2, -1), (0, 1)), 2: ((1, 1), (0, 1))}


@dataclass(frozen=True, slots=True)
class View:
    """The array axes that run down, across and through the slices, and whether each runs backwards."""

    axes: tuple[int, ...]
    signs: tuple[int, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class VolumeHeader(Header):
    volume: Volume
    view: View

    def plane(self, index: int) -> Plane | None:
        (down, across, through), signs = self.view.axes, self.view.signs
        start = np.array([0.0, 0, 0, 1])
        start[[down, across, through]] = (
            (self.height - 1) * (signs[0] < 0),
            (self.width - 1) * (signs[1] < 0),
            index,
        )
        affine = self.volume.affines[0][:3]
        return Plane.of(affine @ start, affine[:, across] * signs[1], affine[:, down] * signs[0])


@dataclass(frozen=True, slots=True, kw_only=True)
class VolumeSample(FileSample):
    view: View
    taken: tuple[int, ...] = field(compare=False)  # the volume's sampled slices, decoded in one pass
    data: Path | None = None  # as `Volume.data`

    def _decode(self) -> np.ndarray:
        slices = _slices(self.path, self.view.axes[2], self.taken, self._recipe()).transpose(
            *self.view.axes, 3
        )
        down, across, _ = self.view.signs
        return slices[::down, ::across, self.taken.index(self.frame or 0)].copy()

    def _recipe(self) -> str | None:
        with reading():
            return known_digest(self.data) if self.data else None


def open_volume(path: Path) -> Volume:
    readers = {".nrrd": open_nrrd, ".nhdr": open_nrrd, ".mha": open_metaimage, ".mhd": open_metaimage}
    volume = readers.get(path.suffix.lower(), open_nifti)(path)
    if not np.isfinite(volume.affines[0]).all() or np.linalg.matrix_rank(volume.affines[0]) < 4:
        raise UnreadableError("its header's affine is damaged")
    return volume


def probe(path: Path) -> VolumeHeader:
    volume = open_volume(path)
    view = _view(volume.affines[0], volume.size)
    height, width, frames = (volume.size[axis] for axis in view.axes)
    limits.check_size(width, height, frames)
    spacing = np.linalg.norm(volume.affines[0][:3, :3], axis=0)
    return VolumeHeader(
        format=volume.format,
        width=width,
        height=height,
        frames=frames,
        # One scale for whole numbers and floats alike: converters mix them within a dataset.
        depth=depth_of(volume.dtype) and "volume",
        tags={
            "PixelSpacing": f"{spacing[view.axes[0]]:.4g}",
            "SliceThickness": f"{spacing[view.axes[2]]:.4g}",
        },
        remark=_remark(volume),
        volume=volume,
        view=view,
    )


def _remark(volume: Volume) -> str:
    if volume.channels > 1 and not volume.is_colour:
        return f"Of each 4-D {volume.format} file, only the first volume is audited."
    return (
        "Where an image's qform and sform disagree, it is shown by its sform." if volume.affines[1:] else ""
    )


@remembered
def _slices(path: Path, axis: int, taken: tuple[int, ...], _data_digest: str | None) -> np.ndarray:
    """With a last axis of one grey or three colour channels."""
    volume = open_volume(path)
    limits.check_size(*volume.size)
    voxels, channels = volume.voxels(), []
    for channel in range(3 if volume.is_colour else 1):
        pieces = []
        for start, slab in volume.slabs(voxels, channel):
            here = [index - start for index in taken if 0 <= index - start < slab.shape[2]]
            piece = np.take(slab, np.array(here if axis == 2 else taken, int), axis)
            pieces.append(piece if piece.dtype == np.uint8 else piece.astype(np.float32))
        channels.append(np.concatenate(pieces, axis=2))
    return np.stack(channels, axis=3)


def _view(affine: np.ndarray, size: tuple[int, ...]) -> View:
    """Slices as they were acquired where the spacing tells, and otherwise axial."""
    turned = nibabel.io_orientation(affine).astype(int)
    along = np.argsort(turned[:, 0]).tolist()  # the array axis nearest each of the patient's axes
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    through = along[2]
    if min(size) == 1:
        through = size.index(1)
    elif spacing.max() > _THICK * np.median(spacing):
        through = int(spacing.argmax())
    directions = (*_VIEWS[along.index(through)], (along.index(through), 1))
    axes = tuple(along[axis] for axis, _ in directions)
    return View(axes, tuple(int(sign * turned[along[axis], 1]) for axis, sign in directions))
