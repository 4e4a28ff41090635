"""Opening DICOM files: what they hold, their stored pixels, and the attributes of each frame.

The JPEG family is decoded by a pydicom plugin that is backed by imagecodecs. It needs no further library,
gives the same pixels whatever other plugins are installed, and raises where GDCM may end the process.
"""

import warnings
import zlib
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from pydicom import Dataset, dcmread, uid
from pydicom.errors import InvalidDicomError
from pydicom.filereader import read_dataset, read_preamble
from pydicom.multival import MultiValue
from pydicom.pixels import get_decoder, pixel_array

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.formats import files
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.geometry import Plane

_LABEL_MAP = "1.2.840.10008.5.1.4.1.1.66.7"
_SEGMENTATIONS = (uid.SegmentationStorage, _LABEL_MAP, uid.RTStructureSetStorage)
_META_GROUP = 2
_META_START, _META_BYTES = 144, 4096  # after the preamble and the length; and ample for all of it
_SYNTAXES = {  # by (implicit VR, little endian)
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}

_PLUGIN = "sidelong"
_JPEG_FAMILY = (
    *uid.JPEGTransferSyntaxes,
    *uid.JPEGLSTransferSyntaxes,
    *(uid.JPEG2000Lossless, uid.JPEG2000, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K),
)
DECODER_DEPENDENCIES = dict.fromkeys(_JPEG_FAMILY, ("imagecodecs",))

# Hospital files break small rules all the time, and pydicom's warnings quote the values, names included.
warnings.filterwarnings("ignore", category=UserWarning, module=r"pydicom\b")


def role(path: Path) -> str:
    """image, segmentation (RTSTRUCT too), or another storage class. A file that does not say is an image."""
    try:
        with reading():
            try:
                kind = _meta(path).get("MediaStorageSOPClassUID")
            except InvalidDicomError:
                kind = open_dataset(path).get("SOPClassUID")
    except UnreadableError:  # it is listed with its reason when its header is read
        return "image"
    if kind in _SEGMENTATIONS:
        return "segmentation"
    named = isinstance(kind, uid.UID) and kind.name != kind
    pictured = named and any(word in kind.name for word in ("Image", "Volume", "Parametric Map"))
    return "image" if pictured or not named else kind.name.removesuffix(" Storage")


def open_dataset(path: Path, *, pixels: bool = False) -> Dataset:
    _check_inflated_size(path)
    _check_contours_size(path)
    with files.open_binary(path) as file:
        dataset = dcmread(file, force=True, stop_before_pixels=not pixels)
    if not dataset.file_meta.get("TransferSyntaxUID"):
        dataset.file_meta.TransferSyntaxUID = _SYNTAXES[dataset.original_encoding]  # type: ignore[index]
    return dataset


def _meta(path: Path) -> Dataset:
    """As pydicom's `read_file_meta_info`, which takes only a file on disk."""
    with files.open_binary(path) as file:
        read_preamble(file, force=False)
        return read_dataset(file, False, True, stop_when=lambda tag, *_: tag.group != _META_GROUP)


def _check_contours_size(path: Path) -> None:
    """A structure set is all header, so it is always read whole."""
    if files.size(path) > limits.ANNOTATION_BYTES:
        with files.open_binary(path) as file:
            if uid.RTStructureSetStorage.encode() in file.read(_META_BYTES):
                raise UnreadableError(f"it is past the limit of {limits.ANNOTATION_BYTES // 10**6} MB")


def _check_inflated_size(path: Path) -> None:
    """pydicom inflates a deflated file whole, even to read its header."""
    with files.open_binary(path) as file:
        if uid.DeflatedExplicitVRLittleEndian.encode() not in file.read(_META_BYTES):
            return
        meta = _meta(path)
        if not meta.TransferSyntaxUID.is_deflated:
            return
        file.seek(_META_START + meta.FileMetaInformationGroupLength)
        inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while not inflater.eof and (piece := file.read(16_384)):
            if (size := size + len(inflater.decompress(piece))) > limits.INFLATED_BYTES:
                raise UnreadableError(f"it inflates past the limit of {limits.INFLATED_BYTES // 10**6} MB")


def frame_count(dataset: Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def read_frame(path: Path, frame: int | None) -> tuple[np.ndarray, Dataset]:
    """One frame's stored values, with YBR made RGB, and the file's attributes."""
    if frame is not None:
        dataset = open_dataset(path)
        syntax = dataset.file_meta.TransferSyntaxUID
        if dataset.preamble is not None and not syntax.is_deflated:  # then the other frames stay on disk
            with files.open_binary(path) as file:
                return pixel_array(file, index=frame, decoding_plugin=plugin_for(syntax)), dataset
    dataset = open_dataset(path, pixels=True)
    return stored_values(dataset, frame or 0), dataset


def stored_values(dataset: Dataset, frame: int) -> np.ndarray:
    syntax = dataset.file_meta.TransferSyntaxUID
    if dataset.BitsAllocated == 1 and not syntax.is_compressed:  # frames may start within a byte
        size = dataset.Rows * dataset.Columns
        first, skipped = divmod(frame * size, 8)
        packed = np.frombuffer(dataset.PixelData, np.uint8)[first : first + size // 8 + 2]
        bits = np.unpackbits(packed, bitorder="little")[skipped : skipped + size]
        return bits.reshape(dataset.Rows, dataset.Columns)
    return pixel_array(dataset, index=frame, decoding_plugin=plugin_for(syntax))


def of_frame(dataset: Dataset, frame: int, group: str) -> Dataset:
    """Where a frame's attributes are: its own functional group, the shared one, or the top level."""
    own = dataset.get("PerFrameFunctionalGroupsSequence") or []
    for groups in (*own[frame : frame + 1], *(dataset.get("SharedFunctionalGroupsSequence") or [])):
        if groups.get(group):
            return groups.get(group)[0]
    return dataset


def first(value: Any) -> Any:
    """The first value of an attribute that may have several, or None."""
    if isinstance(value, MultiValue | list):
        value = value[0] if value else None
    return None if value == "" else value


def plane_of(dataset: Dataset, frame: int) -> Plane | None:
    origin = of_frame(dataset, frame, "PlanePositionSequence").get("ImagePositionPatient")
    cosines = of_frame(dataset, frame, "PlaneOrientationSequence").get("ImageOrientationPatient")
    spacing = of_frame(dataset, frame, "PixelMeasuresSequence").get("PixelSpacing")
    try:
        across, down = np.array(cosines, float).reshape(2, 3)
        row_gap, column_gap = np.array(spacing, float).reshape(2)
        return Plane.of(np.array(origin, float).reshape(3), across * column_gap, down * row_gap)
    except ValueError:  # absent or incomplete
        return None


def plugin_for(syntax: str) -> str:
    """The `decoding_plugin` to ask pydicom for."""
    return _PLUGIN if syntax in _JPEG_FAMILY else "pydicom" if syntax == uid.RLELossless else ""


def is_available(syntax: str) -> bool:
    return syntax in _JPEG_FAMILY


def decode_frame(content: bytes, runner: Any) -> bytes:
    if runner.transfer_syntax in uid.JPEGLSTransferSyntaxes:
        pixels = imagecodecs.jpegls_decode(content)
    elif runner.transfer_syntax in uid.JPEGTransferSyntaxes:
        if b"\xff\xd9" not in content[-4096:]:  # libjpeg would fill the rest with grey
            raise ValueError("the JPEG data is cut short")
        # The same colour space on both sides leaves the conversion to pydicom, which knows the header.
        space = "RGB" if runner.samples_per_pixel == 3 else None
        pixels = imagecodecs.jpeg8_decode(content, colorspace=space, outcolorspace=space)
    else:
        pixels = imagecodecs.jpeg2k_decode(content)
        if runner.photometric_interpretation in ("YBR_ICT", "YBR_RCT"):  # undone by the codec
            runner.set_option("photometric_interpretation", "RGB")
    if np.atleast_3d(pixels).shape != (runner.rows, runner.columns, runner.samples_per_pixel):
        raise ValueError("the compressed picture has another size than the header states")
    runner.set_option("planar_configuration", 0)
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    return pixels.tobytes()


for _syntax in _JPEG_FAMILY:
    get_decoder(_syntax).add_plugin(_PLUGIN, (__name__, decode_frame.__name__))
