"""Telling which reader a file needs, or what to do about a format that is known but not read."""

import os
import re
from pathlib import Path

from sidelong.errors import UnreadableError
from sidelong.io.formats import files

_PYRAMID = "export it as a pyramidal OME-TIFF, with QuPath or bfconvert"
_ADVICE = {
    (
        "a microscope's or scanner's own format",
        _PYRAMID,
    ): "czi isyntax i2syntax vsi nd2 lif oib oir ims kfb sdpc",
    ("a Vectra slide", _PYRAMID): "qptiff",
    ("a volume", "convert it to NIfTI, with nibabel's nib-convert"): "mgz mgh mnc hdr par brik brik.gz",
    ("an archive", "unpack it"): "7z rar",
    ("a photograph", "save it as PNG or JPEG"): "heic heif avif jxl dng cr2 nef psd",
    ("an eye scanner's own format", "export it as DICOM or TIFF"): "e2e fda fds",
    ("lossless JPEG as DDSM has it", "use CBIS-DDSM's DICOM files, or save it as 16-bit PNG"): "ljpeg",
    (
        "an array",
        "save it as PNG, TIFF or NIfTI, or all images as one .npz",
    ): "npy mat tfrec tfrecord",
    ("a file of arrays", "give one that holds all the images, or save it as NIfTI"): "npz h5 hdf5",
    ("a pickle", "save its arrays as .npz"): "pkl pickle",
    ("an Arrow cache", "save the dataset with its to_parquet method"): "arrow",
    ("NDP.view's annotations", "open them in QuPath and export them as GeoJSON"): "ndpa",
    ("QuPath's own data", "export its objects as GeoJSON"): "qpdata",
    ("an ImageJ selection", "save it as a PNG, by Edit > Selection > Create Mask"): "roi",
}
_BY_SUFFIX = {
    f".{suffix}": f"it is {what} (.{suffix}), which is not read; {export}"
    for (what, export), suffixes in _ADVICE.items()
    for suffix in suffixes.split()
}
_SUFFIXES = tuple(_BY_SUFFIX)

_RASTER = "png|jpe?g|jfif|bmp|webp|gif|jp2|p[bgp]m|(?:ome\\.)?tiff?|btf"
_SLIDE = "svs|ndpi|mrxs|scn|vms|vmu|bif|svslide"
_VOLUME = "nii(?:\\.gz)?|nrrd|nhdr|mha|mhd"
_VIDEO = "mp4|m4v|mov|avi|mkv|webm|wmv|mpe?g"
_VIDEO_SUFFIX = re.compile(rf"\.(?:{_VIDEO})$", re.IGNORECASE)
IMAGE_SUFFIX = re.compile(rf"\.(?:{_RASTER}|{_SLIDE}|{_VOLUME}|{_VIDEO}|dcm|dicom|ima)$", re.IGNORECASE)
_VOLUME_SUFFIX = re.compile(rf"\.(?:{_VOLUME})$", re.IGNORECASE)
_SLIDE_SUFFIX = re.compile(rf"\.(?:{_SLIDE})$", re.IGNORECASE)
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")


def why_unread(name: str) -> str | None:
    """Why a file of this name is not read, and what to do; None unless its format is one of these."""
    name = name.lower()
    if not name.endswith(_SUFFIXES):
        return None
    return next(why for suffix, why in _BY_SUFFIX.items() if name.endswith(suffix))


def stem(name: str) -> str:
    """A name without its image extension. Other dots stay, as in a DICOM UID."""
    return IMAGE_SUFFIX.sub("", name)


def is_volume(name: str) -> bool:
    return bool(_VOLUME_SUFFIX.search(name))


def kind_of(path: Path) -> str:
    """raster, tiff, dicom, volume, slide, video or array: by content where that tells, else by name."""
    if (where := files.member(path)) and not where.is_encoded:
        return "array"
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110
        raise UnreadableError("it is not a file")
    with files.open_binary(path) as file:
        start = file.read(132)
    name = path.name.lower()
    if not start:
        raise UnreadableError("the file is empty")
    if start[128:] == b"DICM":
        return "dicom"
    if _SLIDE_SUFFIX.search(name):
        return "slide"
    if start.startswith(_TIFF_STARTS):
        return "tiff"
    if is_volume(name):
        return "volume"
    if _VIDEO_SUFFIX.search(name):
        return "video"
    if why := why_unread(name):
        raise UnreadableError(why)
    # Old DICOM files have no preamble, and begin with an element of group 2 or 8.
    return "dicom" if start.startswith((b"\2\0", b"\x08\0", b"\0\x08\0")) else "raster"
