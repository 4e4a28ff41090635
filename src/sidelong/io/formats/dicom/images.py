"""DICOM images, as a viewer shows them."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from pydicom import Dataset, uid
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.formats.dicom import display
from sidelong.io.formats.dicom.datasets import (
    first,
    frame_count,
    of_frame,
    open_dataset,
    plane_of,
    read_frame,
)
from sidelong.io.formats.file_sample import FileSample, Header
from sidelong.io.formats.geometry import Plane
from sidelong.io.formats.pixels import scaled, without_alpha

# The only attributes that become metadata. None identifies a person or gives a date, and the
# institutions' names are replaced by numbers.
TAGS = (
    *("Modality", "Manufacturer", "ManufacturerModelName", "StationName", "PhotometricInterpretation"),
    *("BitsStored", "PixelSpacing", "ImagerPixelSpacing", "SliceThickness", "WindowCenter", "WindowWidth"),
    *("ViewPosition", "ImageLaterality", "PatientPosition", "BodyPartExamined"),
    *("KVP", "Exposure", "ExposureTime", "XRayTubeCurrent", "ConvolutionKernel"),
    *("MagneticFieldStrength", "RepetitionTime", "EchoTime"),
    *("ImageType", "PresentationIntentType", "BurnedInAnnotation", "LossyImageCompression"),
    *("InstitutionName", "SoftwareVersions"),
)
_DISPLAY_VERSION = 2  # raise it when the same file starts to be shown otherwise
_NEARLY_SQUARE = 0.02
# What a scanner files beside its slices, by the words of its ImageType or SeriesDescription.
_ASIDES = {
    "localizer": r"locali[sz]er|scout|topogram|surview|scanogram|\bsurvey\b|\b3 ?pl(ane)? loc\b",
    "dose or protocol page": r"dose ?(report|info|record|summary)|patient protocol|csa report|\bprot\b",
    "screen capture": r"screen ?(save|shot|capture)",
}
_GREY = ("MONOCHROME1", "MONOCHROME2")
_COLOUR = ("RGB", "PALETTE COLOR", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT")


@dataclass(frozen=True, slots=True, kw_only=True)
class DicomHeader(Header):
    instance: str
    study: str
    series: str
    space: str  # the frame of reference that its planes are in
    planes: tuple[Plane, ...]  # one for each frame, or none
    own_window: str  # as `display.window_of`
    window: tuple[float, float] | None  # the values that it shows as black and white
    aside: str  # what it is, if it only accompanies a scan
    is_grey: bool
    deep_grey: bool
    counts_down: bool  # deep unsigned values that are inverted without a window
    has_overlay: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class DicomSample(FileSample):
    given: tuple[float, float] | None = None  # the user's or the dataset's window, in place of the file's
    top: int | None = None  # as in `display.grey`
    grid: tuple[int, int] | None = None  # as `Header.grid`
    stretch: tuple[int, int] | None = None  # then the height and width that make its pixels square

    def _decode(self) -> np.ndarray:
        pixels = self._unstretched()
        return scaled(pixels, *self.stretch, Image.Resampling.BILINEAR) if self.stretch else pixels

    def _unstretched(self) -> np.ndarray:
        stored, dataset = read_frame(self.path, self.frame)
        model = dataset.PhotometricInterpretation
        if model in _GREY:
            return display.grey(stored, dataset, self.frame or 0, self.given, self.top)[..., None]
        if model == "PALETTE COLOR":
            colours = without_alpha(apply_color_lut(stored, dataset))
            return colours if colours.itemsize == 1 else _from_16_bits(colours, dataset)
        return (
            display.shown(stored / display.ends(dataset)[1], dataset)
            if dataset.BitsStored != 8
            else stored.astype(np.uint8)
        )

    def _recipe(self) -> object:
        return _DISPLAY_VERSION, self.given, self.top, self.stretch


def probe(path: Path) -> DicomHeader:
    dataset = open_dataset(path)
    _check(dataset, path)
    frames = frame_count(dataset)
    height, width = _square(dataset)
    limits.check_size(width, height, frames)
    grid = (dataset.Rows, dataset.Columns)
    planes = [
        plane.stretched(grid, (height, width))
        for frame in range(frames)
        if (plane := plane_of(dataset, frame))
    ]
    grey = dataset.PhotometricInterpretation in _GREY
    deep_grey = grey and not display.is_shallow(dataset)
    window = display.window_of(dataset) if grey else ""
    depth = None if window or not deep_grey else "integer" if "BitsStored" in dataset else "float"
    tags = {name: _text(dataset, name) for name in TAGS}
    return DicomHeader(
        format="DICOM",
        width=width,
        height=height,
        grid=None if grid == (height, width) else grid,
        remark=""
        if grid == (height, width)
        else "DICOM pictures with oblong pixels were stretched to square ones.",
        frames=frames,
        depth=depth,
        patient=str(dataset.get("PatientID") or "").strip(),
        tags={name: text for name, text in tags.items() if text}
        | {"TransferSyntax": dataset.file_meta.TransferSyntaxUID.name},
        instance=str(dataset.get("SOPInstanceUID") or ""),
        study=str(dataset.get("StudyInstanceUID") or ""),
        series=str(dataset.get("SeriesInstanceUID") or ""),
        space=str(dataset.get("FrameOfReferenceUID") or ""),
        planes=tuple(planes) if len(planes) == frames else (),
        own_window=window,
        window=display.window_ends(dataset) if window else None,
        aside=_aside(dataset, tags),
        is_grey=grey,
        deep_grey=deep_grey,
        counts_down=depth == "integer" and display.is_inverted(dataset) and not display.ends(dataset)[0],
        has_overlay=any((group, 0x0010) in dataset for group in range(0x6000, 0x6020, 2)),
    )


def _aside(dataset: Dataset, tags: dict[str, str]) -> str:
    if tags["PresentationIntentType"] == "FOR PROCESSING":
        return "unprocessed copy"
    described = _text(dataset, "SeriesDescription") if tags["Modality"] in ("CT", "MR", "PT") else ""
    words = re.sub(r"[\W_]+", " ", f"{tags['ImageType']} {described}".lower())
    return next((what for what, pattern in _ASIDES.items() if re.search(pattern, words)), "")


def _square(dataset: Dataset) -> tuple[int, int]:
    """The height and width at which the pixels are square. A side is only ever lengthened."""
    stated = (
        (of_frame(dataset, 0, "PixelMeasuresSequence"), "PixelSpacing"),
        *(
            (dataset, name)
            for name in ("ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio")
        ),
    )
    for source, name in stated:
        with suppress(TypeError, ValueError):  # absent or malformed
            tall, wide = map(float, source.get(name))
            if 0 < min(tall, wide) <= tall + wide < np.inf:
                ratio = 1 if abs(tall / wide - 1) < _NEARLY_SQUARE else tall / wide
                return round(dataset.Rows * max(ratio, 1)), round(dataset.Columns / min(ratio, 1))
    return dataset.Rows, dataset.Columns


def _check(dataset: Dataset, path: Path) -> None:
    if not all(
        dataset.get(name) for name in ("Rows", "Columns", "BitsAllocated", "PhotometricInterpretation")
    ):
        raise UnreadableError("it is a DICOM file that holds no picture, or its header is damaged")
    if dataset.get("SOPClassUID") == uid.VLWholeSlideMicroscopyImageStorage:
        raise UnreadableError("DICOM slides are not supported; convert it to a pyramidal TIFF")
    if dataset.PhotometricInterpretation not in _GREY + _COLOUR:
        raise UnreadableError("its colour model is not supported; save it as grey, RGB or YBR_FULL")
    limits.check_size(dataset.Columns, dataset.Rows, frame_count(dataset))
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax not in uid.AllTransferSyntaxes or syntax in uid.MPEGTransferSyntaxes:
        raise UnreadableError(
            f"its transfer syntax, {syntax.name[:64]}, is not supported; save it uncompressed"
        )
    bits = dataset.Rows * dataset.Columns * frame_count(dataset) * dataset.BitsAllocated
    if not (syntax.is_compressed or syntax.is_deflated) and path.stat().st_size < bits // 8:
        raise UnreadableError("the file is cut short")


def _from_16_bits(colours: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Some scanners put 8-bit colours in a 16-bit palette. The palette decides, never the picture."""
    palette = apply_color_lut(np.arange(2**dataset.BitsStored, dtype=np.uint16), dataset)
    return (colours >> 8 if palette.max() > 255 else colours).astype(np.uint8)


def _text(dataset: Dataset, name: str) -> str:
    measured = name in ("PixelSpacing", "SliceThickness")
    try:
        value = (of_frame(dataset, 0, "PixelMeasuresSequence") if measured else dataset).get(name)
    except ValueError:  # a malformed number is no reason to lose the picture
        return ""
    if isinstance(value, MultiValue) and isinstance(first(value), str):
        return "/".join(value)
    value = first(value)
    return "" if value is None else f"{float(value):g}" if isinstance(value, float) else str(value).strip()
