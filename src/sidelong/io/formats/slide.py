"""Whole slides and very large images, read by region from a TIFF file or through OpenSlide."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from PIL import Image
from tifffile import TiffFile

from sidelong.errors import UnreadableError, require
from sidelong.io import limits
from sidelong.io.formats import files, tiff
from sidelong.io.formats.decoding import remembered
from sidelong.io.formats.detect import kind_of
from sidelong.io.formats.file_sample import FileSample
from sidelong.io.formats.pixels import composite, scaled
from sidelong.io.formats.tiff import TiffHeader, needs_openslide, own_channels
from sidelong.io.sample import Box

_READER_VERSION = 2  # raise it when the same region starts to give other pixels


class Pyramid(Protocol):
    sizes: list[tuple[int, int]]  # each level's width and height, largest first

    def read(self, level: int, box: Box, *, mask: bool = False) -> np.ndarray:
        """A box in that level's pixels, as (height, width, channels).

        What was not scanned is white. In a `mask` it is 0, and alpha and palette indices are kept.
        """


@remembered
def reader_for(path: Path) -> str:
    """As `kind_of`, but a TIFF file that only OpenSlide reads rightly is a slide."""
    if (kind := kind_of(path)) == "tiff":
        with tiff.open_tiff(path) as file:
            return "slide" if file.pages and needs_openslide(file.pages.first) else kind
    return kind


@contextmanager
def open_pyramid(path: Path) -> Iterator[Pyramid]:
    if reader_for(path) == "tiff":
        with tiff.open_tiff(path) as file:
            yield _Tiff(file)
    else:
        with closing(open_slide(path)) as slide:
            yield _Slide(slide)


def open_slide(path: Path) -> Any:
    if files.is_inner(path):
        raise UnreadableError("a slide in its scanner's format cannot be read inside an archive; unpack it")
    return require("openslide", "openslide-python openslide-bin", "Reading slides").OpenSlide(path)


def read_region(pyramid: Pyramid, region: Box, zoom: float, *, mask: bool = False) -> np.ndarray:
    """A box in full-resolution pixels, from the smallest level that is reduced by at most `zoom`."""
    if not can_read(pyramid, region, zoom):
        raise UnreadableError(
            "it has no pyramid level near the resolution asked for; give a finer --resolution"
        )
    return pyramid.read(*_at_level(pyramid, region, zoom), mask=mask)


def can_read(pyramid: Pyramid, region: Box, zoom: float) -> bool:
    _, (x0, y0, x1, y1) = _at_level(pyramid, region, zoom)
    return (x1 - x0) * (y1 - y0) <= limits.REGION_PIXELS


def _at_level(pyramid: Pyramid, region: Box, zoom: float) -> tuple[int, Box]:
    full_width, full_height = pyramid.sizes[0]
    level = max(
        n for n, (width, _) in enumerate(pyramid.sizes) if n == 0 or full_width / width <= zoom * 1.03
    )
    width, height = pyramid.sizes[level]
    x0, x1 = _span(region[0], region[2], width / full_width, width)
    y0, y1 = _span(region[1], region[3], height / full_height, height)
    return level, (x0, y0, x1, y1)


def _span(start: int, stop: int, scale: float, length: int) -> tuple[int, int]:
    size = min(max(1, round((stop - start) * scale)), length)
    first = min(round(start * scale), length - size)
    return first, first + size


class _Slide:
    def __init__(self, slide: Any) -> None:
        self._slide = slide
        self.sizes = list(slide.level_dimensions)

    def read(self, level: int, box: Box, *, mask: bool = False) -> np.ndarray:
        zoom = self._slide.level_downsamples[level]
        corner, size = (round(box[0] * zoom), round(box[1] * zoom)), (box[2] - box[0], box[3] - box[1])
        picture = self._slide.read_region(corner, level, size)
        glass = Image.new("RGB", size, "black" if mask else "white")
        glass.paste(picture, mask=picture)
        return np.array(glass)


class _Tiff:
    def __init__(self, file: TiffFile) -> None:
        self._file = file
        self._levels = tiff.levels(file)
        self.sizes = [level.size for level in self._levels]

    def read(self, level: int, box: Box, *, mask: bool = False) -> np.ndarray:
        pages = self._levels[level].pages
        pieces = [self._stored(page, box) for page in pages]
        pixels, scanned = np.dstack([stored for stored, _ in pieces]), pieces[0][1]
        if mask:
            return pixels
        if len(pages) * own_channels(pages[0]) > 1:  # fluorescence, where bare glass is black
            return composite(pixels)
        pixels = tiff.shown(pixels, pages[0])
        if pixels.dtype == np.uint8:
            pixels[~scanned] = 255
        return tiff.over_white(pixels, pages[0])

    def _stored(self, page: Any, box: Box) -> tuple[np.ndarray, np.ndarray]:
        """A page's values in the box, and where it has any."""
        x0, y0, x1, y1 = box
        planes, _, _, _, samples = page.shaped
        stored = np.zeros((y1 - y0, x1 - x0, planes, samples), page.dtype)
        scanned = np.zeros(stored.shape[:2], bool)
        for plane, top, left, piece in self._rows(page, box) if page.is_final else self._segments(page, box):
            piece = piece[max(y0 - top, 0) : y1 - top, max(x0 - left, 0) : x1 - left]
            y, x = max(top - y0, 0), max(left - x0, 0)
            stored[y : y + piece.shape[0], x : x + piece.shape[1], plane] = piece
            scanned[y : y + piece.shape[0], x : x + piece.shape[1]] = True
        return stored.reshape(*scanned.shape, -1), scanned

    def _rows(self, page: Any, box: Box) -> Iterator[tuple[int, int, int, np.ndarray]]:
        """From uncompressed pixels that lie in one block, which may be far too large to read."""
        planes, _, height, width, samples = page.shaped
        dtype = page.dtype.newbyteorder(self._file.byteorder)
        step = samples * dtype.itemsize
        for plane in range(planes):
            for y in range(box[1], box[3]):
                self._file.filehandle.seek(
                    page.dataoffsets[0] + ((plane * height + y) * width + box[0]) * step
                )
                row = np.frombuffer(self._file.filehandle.read((box[2] - box[0]) * step), dtype)
                yield plane, y, box[0], row.reshape(1, -1, samples)

    def _segments(self, page: Any, box: Box) -> Iterator[tuple[int, int, int, np.ndarray]]:
        """From the tiles or strips that meet the box, one at a time."""
        tall, wide = (
            (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)
        )
        if tall * wide > limits.REGION_PIXELS:
            raise UnreadableError(
                "it is compressed in one piece, so it cannot be read by region; save it tiled"
            )
        down, across = math.ceil(page.imagelength / tall), math.ceil(page.imagewidth / wide)
        for plane in range(page.shaped[0]):
            for row in range(box[1] // tall, min(down, math.ceil(box[3] / tall))):
                for column in range(box[0] // wide, min(across, math.ceil(box[2] / wide))):
                    index = (plane * down + row) * across + column
                    if page.databytecounts[index]:
                        self._file.filehandle.seek(page.dataoffsets[index])
                        content = self._file.filehandle.read(page.databytecounts[index])
                        piece, _, _ = page.decode(content, index, jpegtables=page.jpegtables)
                        yield plane, row * tall, column * wide, piece[0]


@dataclass(frozen=True, slots=True, kw_only=True)
class SlideSample(FileSample):
    region: Box
    zoom: float  # full-resolution pixels along one pixel of what is read
    digest: str = ""  # OpenSlide's, since some formats keep their pixels in further files

    @property
    def shape(self) -> tuple[int, int]:
        x0, y0, x1, y1 = self.region
        return max(1, round((y1 - y0) / self.zoom)), max(1, round((x1 - x0) / self.zoom))

    def _decode(self) -> np.ndarray:
        with open_pyramid(self.path) as pyramid:
            pixels = read_region(pyramid, self.region, self.zoom)
        return scaled(pixels, *self.shape, Image.Resampling.LANCZOS)

    def _recipe(self) -> object:
        return _READER_VERSION, self.zoom, self.digest


def probe(path: Path) -> TiffHeader:
    with open_slide(path) as slide:
        facts = slide.properties
        microns = float(facts.get("openslide.mpp-x") or 0) or None
        tags = {
            "Manufacturer": facts.get("openslide.vendor"),
            "Objective": facts.get("openslide.objective-power"),
        }
        x, y, wide, tall = (
            int(facts.get(f"openslide.bounds-{name}") or 0) for name in ("x", "y", "width", "height")
        )
        is_cropped = wide and tall and (x, y, wide, tall) != (0, 0, *slide.dimensions)
        return TiffHeader(
            format="slide",
            width=slide.dimensions[0],
            height=slide.dimensions[1],
            tags={name: text for name, text in tags.items() if text},
            is_slide=True,
            microns=microns,
            bounds=(x, y, x + wide, y + tall) if is_cropped else None,
            digest=facts.get("openslide.quickhash-1", ""),
        )
