"""Writing one edited image in its file's own units and format, and its masks with their own values."""

from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.valuerep import format_number_as_ds

from sidelong.edits import Canvas
from sidelong.edits.canvas import cut
from sidelong.edits.pixels import resized
from sidelong.features.held import digest
from sidelong.io.formats import files, raster, tiff
from sidelong.io.formats.decoding import reading, remembered
from sidelong.io.formats.detect import kind_of
from sidelong.io.formats.dicom.datasets import of_frame, plane_of, read_frame
from sidelong.io.formats.dicom.images import DicomSample
from sidelong.io.formats.file_sample import FileSample
from sidelong.io.formats.pixels import scaled, upright
from sidelong.io.formats.volumes.slices import open_volume
from sidelong.io.formats.writing import write_picture
from sidelong.io.lesions.picture_masks import MaskFile
from sidelong.io.lesions.volume_masks import VolumeMask
from sidelong.io.sample import Box, Lesion, Sample

_PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")
_STALE = ("ExtendedOffsetTable", "ExtendedOffsetTableLengths", "IconImageSequence")


@dataclass(frozen=True)
class MovedLesion:
    """Implements `Lesion`, for an edited copy."""

    lesion: Lesion
    shape: tuple[int, ...]  # of the original
    box: Box  # what the copy shows of it
    parts: tuple[Lesion | None, ...] = ()  # the copy's own masks, so that lists of files name them

    def raster(self, height: int, width: int) -> np.ndarray:
        return _nearest(cut(self.lesion.raster(*self.shape), self.box), (height, width))


def write_image(stem: Path, sample: Sample, canvas: Canvas) -> Path:
    """DICOM stays DICOM. Anything else is PNG, or TIFF where PNG cannot hold its values."""
    if isinstance(sample, DicomSample):
        return _write_dicom(stem, sample, canvas)
    if isinstance(sample, FileSample) and sample.window:
        return write_picture(stem, _stored(canvas, sample.values()))
    return write_picture(stem, canvas.pixels)


def write_masks(stem: Path, sample: Sample, lesion: Lesion, canvas: Canvas) -> list[Path]:
    """A picture that still fits is copied. Others keep their values, and shapes are drawn in white."""
    paths: list[Path] = []
    drawn = []
    stem.parent.mkdir(parents=True, exist_ok=True)

    def named(suffix: str = "") -> Path:
        return stem.with_name(stem.name + (f"~{len(paths) + 1}" if paths else "") + suffix)

    for part in _parts(lesion):
        if (
            isinstance(part, MaskFile)
            and files.is_file(part.path)
            and kind_of(part.path) in ("raster", "tiff")
        ):
            if not canvas.moved and part.turn == 1 and part.frame is None and sample.region is None:
                paths.append(_copied(part.path, named(part.path.suffix)))
                continue
            if not part.class_pages and part.path.suffix.lower() not in (".jpg", ".jpeg"):
                paths.append(_write_moved(named(), part, canvas))
                continue
        elif isinstance(part, VolumeMask) and (labels := _labels(part.path)) is not None:
            height, width = canvas.lost.shape
            inside, at = part.plane.voxels(height, width, np.array(part.affine), part.size)
            values = np.zeros(inside.shape, labels.dtype)
            values[inside] = labels[tuple(at)]
            paths.append(write_picture(named(), followed(values, canvas)[..., None]))
            continue
        drawn.append(part.raster(*canvas.lost.shape))
    if drawn or not paths:
        white = np.any([np.zeros_like(canvas.lost), *drawn], axis=0) * np.uint8(255)
        paths.append(write_picture(named(), followed(white, canvas)[..., None]))
    return paths


def followed(values: np.ndarray, canvas: Canvas) -> np.ndarray:
    """Labels that lay over the original, at any size, moved to lie over the edited image. None is mixed."""
    return _nearest(cut(_nearest(values, canvas.lost.shape), canvas.box), canvas.pixels.shape)


def _nearest(values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new) for old, new in zip(values.shape[:2], shape, strict=False)
    )
    return values[rows[:, None], columns]


def _copied(source: Path, path: Path) -> Path:
    path.write_bytes(files.read_bytes(source))
    return path


def _parts(lesion: Lesion) -> Iterator[Lesion]:
    if hasattr(lesion, "parts"):
        for part in lesion.parts:
            yield from _parts(part)
    else:
        yield lesion


def _write_moved(stem: Path, mask: MaskFile, canvas: Canvas) -> Path:
    with reading(f"its mask {mask.path.name}"):
        if kind_of(mask.path) == "tiff":
            values, palette = tiff.decode(mask.path, mask.frame)[0], None
        else:
            with Image.open(BytesIO(content := files.read_bytes(mask.path))) as picture:
                palette = picture.getpalette() if picture.mode == "P" else None
                values = np.asarray(picture) if palette else raster.decode(picture, content)
    values = followed(upright(values, mask.turn), canvas)
    if not palette:
        return write_picture(stem, values)
    indexed = Image.fromarray(values)
    indexed.putpalette(palette)
    indexed.save(path := stem.with_name(f"{stem.name}.png"))
    return path


@remembered
def _labels(path: Path) -> np.ndarray | None:
    """None for a volume with a channel for each structure."""
    with reading(f"its mask {path.name}"):
        if (volume := open_volume(path)).channels > 1:
            return None
        slabs = (
            np.rint(slab, dtype=np.float32).clip(0, 65_535) for _, slab in volume.slabs(volume.voxels(), 0)
        )
        return np.concatenate([slab.astype(np.min_scalar_type(int(slab.max()))) for slab in slabs], axis=2)


def _stored(canvas: Canvas, stored: np.ndarray) -> np.ndarray:
    """The edit in the units of `stored`, which the canvas began by showing through a window or a curve.

    A pixel moves by as much as its shade did, so an unchanged one keeps its value, even past the window.
    """
    if canvas.pixels is canvas.original:
        return stored
    own = _nearest(stored, canvas.lost.shape)[..., : canvas.original.shape[2]]
    shades, first = np.unique(canvas.original, return_index=True)
    units = np.nan_to_num(own.ravel()[first].astype(float))
    if (
        len(shades) > 3
    ):  # black and white stand for all that lies beyond them, so they are put at the window's edge
        for end, near, far in ((0, 1, len(shades) // 2), (-1, -2, len(shades) // 2 - 1)):
            slope = (units[far] - units[near]) / ((float(shades[far]) - float(shades[near])) or 1)
            units[end] = units[near] + slope * (float(shades[end]) - float(shades[near]))
    zoom = np.tile(np.divide(stored.shape[1::-1], own.shape[1::-1]), 2)
    x0, y0, x1, y1 = np.rint(zoom * canvas.box).astype(int).tolist()
    height, width = np.rint(zoom[1::-1] * canvas.pixels.shape[:2]).astype(int).clip(1).tolist()
    before = resized(cut(canvas.original, canvas.box), canvas.pixels.shape)
    was, now = (_nearest(np.interp(each, shades, units), (height, width)) for each in (before, canvas.pixels))
    kept = scaled(cut(stored, (x0, y0, x1, y1)), height, width, Image.Resampling.BICUBIC)
    anew = _nearest(followed(canvas.painted, canvas)[..., None] & (before != canvas.pixels), (height, width))
    values = np.where(anew, now, kept + (now - was))
    if stored.dtype.kind in "iu":
        values = np.rint(values).clip(np.iinfo(stored.dtype).min, np.iinfo(stored.dtype).max)
    return values.astype(stored.dtype)


def _write_dicom(stem: Path, sample: DicomSample, canvas: Canvas) -> Path:
    """One frame, uncompressed, under the file's own attributes, so that its values mean what they did.

    An unedited one is written in the same way, or its encoding would tell that it had no cue.
    """
    path = stem.with_name(f"{stem.name}.dcm")
    path.parent.mkdir(parents=True, exist_ok=True)
    with reading():
        stored, source = read_frame(sample.path, sample.frame)
    copy = Dataset({each.tag: each for each in source if each.keyword not in (*_PIXEL_DATA, *_STALE)})
    if source.original_encoding[1] is False:  # it is written with the low byte first
        for each in (each for each in copy.iterall() if each.VR == "OW" and each.value):
            each.value = np.frombuffer(each.value, ">u2").astype("<u2").tobytes()
    if "NumberOfFrames" in copy:
        copy.NumberOfFrames = 1
    if groups := copy.get("PerFrameFunctionalGroupsSequence"):
        copy.PerFrameFunctionalGroupsSequence = [groups[sample.frame or 0]]
    if copy.PhotometricInterpretation == "PALETTE COLOR":
        stored = _nearest(
            np.rint(canvas.original * (1 if canvas.original.dtype == np.uint8 else 255)), stored.shape
        ).astype(np.uint8)
        copy.BitsStored, copy.HighBit = 8, 7
    values = _stored(canvas, np.atleast_3d(stored))
    if values.dtype.kind in "iu":
        span = 2**copy.BitsStored
        values = values.clip(*((-span // 2, span // 2 - 1) if values.dtype.kind == "i" else (0, span - 1)))
    if values.shape[2] == 3:
        copy.PhotometricInterpretation, copy.SamplesPerPixel, copy.PlanarConfiguration = "RGB", 3, 0
    if canvas.moved:
        _relocate(copy, canvas, values.shape)
    copy.Rows, copy.Columns, copy.BitsAllocated = *values.shape[:2], 8 * values.itemsize
    content = values.astype(values.dtype.newbyteorder("<")).tobytes()
    name = {"f4": _PIXEL_DATA[1], "f8": _PIXEL_DATA[2]}.get(values.dtype.str[1:], _PIXEL_DATA[0])
    setattr(copy, name, content)
    copy.SOPClassUID = copy.get("SOPClassUID") or uid.SecondaryCaptureImageStorage
    copy.SOPInstanceUID = uid.generate_uid(entropy_srcs=[sample.fingerprint(), digest(values)])
    copy.file_meta = FileMetaDataset()
    copy.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    copy.save_as(path, enforce_file_format=True)
    return path


def _relocate(copy: Dataset, canvas: Canvas, shape: tuple[int, ...]) -> None:
    """Keep the place and the spacing true after a crop or resizing, and drop what was tied to the grid."""
    start, end = np.reshape(canvas.box, (2, 2))[:, ::-1] * np.divide(
        (copy.Rows, copy.Columns), canvas.lost.shape
    )
    step = (end - start) / shape[:2]
    measures = of_frame(copy, 0, "PixelMeasuresSequence")
    if plane_of(copy, 0):
        position = of_frame(copy, 0, "PlanePositionSequence")
        across, down = np.reshape(
            of_frame(copy, 0, "PlaneOrientationSequence").ImageOrientationPatient, (2, 3)
        )
        rows, columns = (start + (step - 1) / 2) * np.array(measures.PixelSpacing, float)
        place = np.array(position.ImagePositionPatient, float) + rows * down + columns * across
        position.ImagePositionPatient = list(map(format_number_as_ds, place.tolist()))
    for holder, name in ((measures, "PixelSpacing"), (copy, "ImagerPixelSpacing")):
        if np.size(holder.get(name)) == 2:
            setattr(
                holder,
                name,
                list(map(format_number_as_ds, (step * np.array(holder.get(name), float)).tolist())),
            )
    copy.pop("SequenceOfUltrasoundRegions", None)
    del copy[0x60000000:0x60200000]  # overlays
