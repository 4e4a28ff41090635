"""DICOM images as a viewer shows them. Grey values follow PS3.3 C.11 and C.7.5.1.1.2."""

import hashlib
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
from sidelong.io.formats import files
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
            return grey_shades(stored, dataset, self.frame or 0, self.given, self.top)[..., None]
        if model == "PALETTE COLOR":
            colours = without_alpha(apply_color_lut(stored, dataset))
            return colours if colours.itemsize == 1 else _from_16_bits(colours, dataset)
        return (
            as_shades(stored / stored_ends(dataset)[1], dataset)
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
    deep_grey = grey and not is_shallow(dataset)
    window = window_of(dataset) if grey else ""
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
        window=window_ends(dataset) if window else None,
        aside=_aside(dataset, tags),
        is_grey=grey,
        deep_grey=deep_grey,
        counts_down=depth == "integer" and is_inverted(dataset) and not stored_ends(dataset)[0],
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
    if not (syntax.is_compressed or syntax.is_deflated) and files.size(path) < bits // 8:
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


def grey_shades(
    stored: np.ndarray, dataset: Dataset, frame: int, given: tuple[float, float] | None, top: int | None
) -> np.ndarray:
    """Rescaled, windowed and inverted, with the padding black.

    Deep values without a window are left for the dataset's scale, and their padding is NaN. If inverted,
    they are counted down from `top`, the highest value of the bits that the dataset uses.
    """
    rescale = of_frame(dataset, frame, "PixelValueTransformationSequence")
    values = _rescaled(stored, rescale, dataset)
    if given:
        shade = (values - given[0]) / (given[1] - given[0])
    elif window_of(dataset):
        shade = _windowed(values, of_frame(dataset, frame, "FrameVOILUTSequence"), dataset, rescale)
    elif is_shallow(dataset):
        shade = stored / stored_ends(dataset)[1]
    else:
        if is_inverted(dataset):
            low, high = stored_ends(dataset) if "BitsStored" in dataset else (0, 0)
            pair = np.array([low, high if low or top is None else min(high, top)])
            values = _rescaled(pair, rescale, dataset).sum() - values
        return np.where(padding_of(stored, dataset), np.nan, values).astype(np.float32)
    return as_shades(
        np.where(padding_of(stored, dataset), 0, 1 - shade if is_inverted(dataset) else shade), dataset
    )


def as_shades(shade: np.ndarray, dataset: Dataset) -> np.ndarray:
    shade = np.nan_to_num(shade).clip(0, 1)
    return np.rint(shade * 255).astype(np.uint8) if dataset.BitsAllocated <= 8 else shade.astype(np.float32)


def is_inverted(dataset: Dataset) -> bool:
    """MONOCHROME1 and INVERSE say the same thing, so a file with both is inverted once."""
    shape = str(dataset.get("PresentationLUTShape") or "").strip().upper()
    return dataset.PhotometricInterpretation == "MONOCHROME1" or shape == "INVERSE"


def is_shallow(dataset: Dataset) -> bool:
    return dataset.get("BitsStored", 32) <= 8 and not dataset.get("PixelRepresentation")


def stored_ends(dataset: Dataset) -> tuple[int, int]:
    """The lowest and highest value that can be stored."""
    span = 2**dataset.BitsStored
    return (-span // 2, span // 2 - 1) if dataset.get("PixelRepresentation") else (0, span - 1)


def padding_of(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    """The pixels that only fill the rectangle, such as those outside a CT's circle."""
    kind = {"f4": "Float", "f8": "DoubleFloat"}.get(stored.dtype.str[1:], "")
    stated = [first(dataset.get(f"{kind}PixelPadding{name}")) for name in ("Value", "RangeLimit")]
    if stated[0] is None:
        return np.zeros(stored.shape, bool)
    bounds = [
        value if kind else _word(value, stored.dtype.kind == "i") for value in stated if value is not None
    ]
    return (stored >= min(bounds)) & (stored <= max(bounds))


def window_of(dataset: Dataset) -> str:
    """What tells the file's own window or lookup table from another; empty if it has none."""
    source = of_frame(dataset, 0, "FrameVOILUTSequence")
    if source.get("VOILUTSequence"):
        table = source.VOILUTSequence[0]
        return hashlib.sha256(repr((list(table.LUTDescriptor), table.LUTData)).encode()).hexdigest()
    centre, width = first(source.get("WindowCenter")), first(source.get("WindowWidth"))
    return f"{float(centre)} {float(width)}" if centre is not None and float(width or 0) > 0 else ""


def window_ends(dataset: Dataset) -> tuple[float, float]:
    """The rescaled values between which the file's own window or lookup table runs."""
    source = of_frame(dataset, 0, "FrameVOILUTSequence")
    if source.get("VOILUTSequence"):
        length, start, _ = source.VOILUTSequence[0].LUTDescriptor
        start = _word(start, _is_signed(of_frame(dataset, 0, "PixelValueTransformationSequence"), dataset))
        return start, start + (length % 65_536 or 65_536)
    centre, width = float(first(source.WindowCenter)), float(first(source.WindowWidth))
    return centre - width / 2, centre + width / 2


def _is_signed(rescale: Dataset, dataset: Dataset) -> bool:
    """Whether rescaled values can be negative."""
    return "BitsStored" not in dataset or bool(
        _rescaled(np.array(stored_ends(dataset)), rescale, dataset).min() < 0
    )


def _word(value: int | bytes, signed: bool) -> int:
    """A 16-bit attribute whose sign follows the pixels', whichever of US and SS it was saved as."""
    bits = int.from_bytes(value, "little") if isinstance(value, bytes) else value % 65_536
    return bits - 65_536 if signed and bits >= 32_768 else bits


def _rescaled(stored: np.ndarray, source: Dataset, dataset: Dataset) -> np.ndarray:
    if source.get("ModalityLUTSequence"):
        signed = bool(dataset.get("PixelRepresentation"))
        return _looked_up(stored, source.ModalityLUTSequence[0], dataset, signed)[0].astype(np.float64)
    slope, intercept = first(source.get("RescaleSlope")), first(source.get("RescaleIntercept"))
    return stored * np.float64(slope or 1) + float(intercept or 0)


def _windowed(values: np.ndarray, source: Dataset, dataset: Dataset, rescale: Dataset) -> np.ndarray:
    """Black as 0 and white as 1. pydicom's own windowing cannot read a functional group."""
    if source.get("VOILUTSequence"):
        shades, white = _looked_up(values, source.VOILUTSequence[0], dataset, _is_signed(rescale, dataset))
        return shades / white
    centre, width = float(first(source.WindowCenter)), float(first(source.WindowWidth))
    function = str(source.get("VOILUTFunction") or "LINEAR").upper()
    if function == "SIGMOID":
        return (1 + np.tanh(2 * (values - centre) / width)) / 2
    if function == "LINEAR" and width > 1:
        centre, width = centre - 0.5, width - 1
    return (values - centre) / width + 0.5


def _looked_up(values: np.ndarray, item: Dataset, dataset: Dataset, signed: bool) -> tuple[np.ndarray, int]:
    """Values through a lookup table, and the table's white. pydicom's indices wrap in an 8-bit table."""
    length, start, bits = item.LUTDescriptor
    length, content = length % 65_536 or 65_536, item.LUTData
    if isinstance(content, bytes):
        words = np.frombuffer(content, ">u2" if dataset.original_encoding[1] is False else "<u2")
    else:
        words = np.atleast_1d(content).astype(np.uint16)
    # Entries of 8 bits should be packed two to a word, but many writers give each a word of its own.
    table = words.astype("<u2").view(np.uint8) if bits <= 8 and len(words) == (length + 1) // 2 else words
    if len(table) < length:
        raise UnreadableError("its lookup table is cut short; --window sets a window in its place")
    used = int(table[:length].max()).bit_length()
    if used > bits or 8 <= used <= bits - 4:  # the stated depth is often that of the words
        bits = used
    places = np.nan_to_num(np.rint(values.astype(np.float64) - _word(start, signed))).clip(0, length - 1)
    return table[places.astype(np.intp)], 2**bits - 1
