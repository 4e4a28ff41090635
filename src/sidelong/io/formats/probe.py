"""Reading the header of a file in any format."""

from collections.abc import Callable
from pathlib import Path

from sidelong.io.formats import arrays, raster, slide, tiff, video
from sidelong.io.formats.dicom import images
from sidelong.io.formats.file_sample import Header
from sidelong.io.formats.slide import reader_for
from sidelong.io.formats.volumes import slices

_READERS: dict[str, Callable[[Path], Header]] = {
    "raster": raster.probe,
    "tiff": tiff.probe,
    "dicom": images.probe,
    "volume": slices.probe,
    "slide": slide.probe,
    "video": video.probe,
    "array": arrays.probe,
}


def probe(path: Path) -> Header:
    return _READERS[reader_for(path)](path)
