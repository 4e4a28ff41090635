"""TIFF files: single pictures, stacks of pages, the levels of a pyramid, and the makers' dialects."""

import html
import math
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffFile

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.formats import files
from sidelong.io.formats.file_sample import FileSample, Header
from sidelong.io.formats.pixels import composite, depth_of, upright, without_alpha
from sidelong.io.sample import Box

_COMPOSITE = (
    "The channels of fluorescence images are shown in one picture: the first three as red, green and blue, "
    "and further ones as cyan, magenta and yellow."
)
LARGE = 2048  # pixels along the longer side
_MOST_TILED = 50_000_000  # pixels; more than any radiograph has

_PER_UNIT = {2: 25_400.0, 3: 10_000.0, 4: 1_000.0, 5: 1.0}  # µm in each ResolutionUnit
_PER_NAME = {
    "nm": 1e-3,
    "µm": 1,
    "μm": 1,
    "\\u00B5m": 1,
    "um": 1,
    "micron": 1,
    "microns": 1,
    "mm": 1e3,
    "cm": 1e4,
}
_COARSEST_MICROSCOPE = 20.0  # µm per pixel; beyond it the tag is a printing default, such as 300 dpi
_NUMBER = r"\d*\.?\d+(?:[eE][-+]?\d+)?"
_PHILIPS_SPACING = re.compile(rf'Name="DICOM_PIXEL_SPACING"[^>]*>\s*(?:"|&quot;)({_NUMBER})')


@dataclass(frozen=True, slots=True, kw_only=True)
class TiffHeader(Header):
    is_tiled: bool = False
    is_slide: bool = False  # a large pyramid, or too large to read whole
    microns: float | None = None  # per pixel
    channels: int = 1  # of a fluorescence image
    bounds: Box | None = None  # the scanned part, where it is less than the whole plane
    digest: str = ""


@dataclass(frozen=True, slots=True, kw_only=True)
class TiffSample(FileSample):
    channels: int = 1

    def _decode(self) -> np.ndarray:
        pixels, orientation = decode(self.path, self.frame)
        return without_alpha(upright(composite(pixels) if self.channels > 1 else pixels, orientation))

    def _recipe(self) -> object:
        return self.channels if self.channels > 1 else None


def open_tiff(path: Path) -> TiffFile:
    return TiffFile(files.open_binary(path), name=path.name) if files.is_inner(path) else TiffFile(path)


def probe(path: Path) -> TiffHeader:
    with open_tiff(path) as file:
        page = _first_page(file)
        orientation = _orientation(page)
        width, height = page.imagewidth, page.imagelength
        limits.check_slide(width, height)
        if not _is_complete(page, file.filehandle.size):
            limits.check_size(width, height)
            raise UnreadableError("the file is cut short")
        frames = _frames(file)
        channels = len(frames[0]) * own_channels(page)
        if channels > limits.CHANNELS:
            raise UnreadableError(f"{channels:,} channels is past the limit of {limits.CHANNELS}")
        return TiffHeader(
            format="TIFF",
            width=height if orientation > 4 else width,
            height=width if orientation > 4 else height,
            frames=len(frames),
            channels=channels,
            remark=_COMPOSITE if channels > 1 else "",
            depth=None if page.photometric == PHOTOMETRIC.PALETTE else depth_of(page.dtype),
            orientation=orientation,
            is_tiled=page.is_tiled,
            is_slide=width * height > (_MOST_TILED if page.is_tiled else limits.PIXELS)
            or (max(width, height) >= LARGE and len(levels(file)) > 1),
            microns=microns_of(file),
        )


def decode(path: Path, frame: int | None, *, indices: bool = False) -> tuple[np.ndarray, int]:
    """One frame as `shown` gives it, or all its channels; and its orientation.

    `indices` leaves a palette unapplied.
    """
    with open_tiff(path) as file:
        pages = [page.aspage() for page in _frames(file)[frame or 0]]
        planes, _, height, width, samples = pages[0].shaped
        limits.check_size(width, height, len(pages) * planes * samples)
        stored = np.concatenate([page.asarray(squeeze=False, maxworkers=1)[:, 0] for page in pages])
        pixels = np.moveaxis(stored, 0, 2).reshape(height, width, -1)
        keep = len(pages) > 1 or (indices and pages[0].photometric == PHOTOMETRIC.PALETTE)
        return pixels if keep else shown(pixels, pages[0]), _orientation(pages[0])


def shown(pixels: np.ndarray, page: Any) -> np.ndarray:
    """Apply a page's colour model. The result is grey or RGB, then alpha if there is one."""
    model = page.photometric
    if model == PHOTOMETRIC.PALETTE:
        colours = page.colormap.T
        return (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)[pixels[..., 0].astype(int)]
    white = 1 if pixels.dtype.kind == "f" else 2**page.bitspersample - 1
    if page.bitspersample < 8:
        pixels, white = pixels.astype(np.uint8) * np.uint8(255 // white), 255
    if model == PHOTOMETRIC.MINISWHITE:
        return ~pixels[..., :1] if pixels.dtype.kind == "i" else white - pixels[..., :1]
    if model == PHOTOMETRIC.SEPARATED and pixels.shape[2] >= 4:
        light = (white - pixels[..., :3]) * (1 - pixels[..., 3:4] / np.float32(white))
        return (light if pixels.dtype.kind == "f" else np.rint(light)).astype(pixels.dtype)
    decoded_to_rgb = model == PHOTOMETRIC.YCBCR and page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    if model not in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and not decoded_to_rgb:
        raise UnreadableError(
            f"the TIFF colour model {getattr(model, 'name', model)} is not supported; save it as RGB"
        )
    return pixels


def over_white(pixels: np.ndarray, page: Any) -> np.ndarray:
    """Lay a slide's pixels on glass, so that its transparent areas are not black."""
    colour = without_alpha(pixels)
    if pixels.shape[2] not in (2, 4) or pixels.dtype.kind != "u" or not any(page.extrasamples):
        return colour
    white = np.iinfo(pixels.dtype).max
    opacity = pixels[..., -1:] / np.float32(white)
    premultiplied = page.extrasamples[0] == EXTRASAMPLE.ASSOCALPHA
    blend = (colour if premultiplied else colour * opacity) + white * (1 - opacity)
    return np.rint(blend).clip(0, white).astype(pixels.dtype)


class Level(NamedTuple):
    size: tuple[int, int]  # the width and height that show the picture, without padding
    pages: list[Any]  # one for each channel


def levels(file: TiffFile) -> list[Level]:
    """The first picture and its reduced copies, largest first."""
    first = _first_page(file)
    width, height = first.imagewidth, first.imagelength
    if first.is_philips and (spacings := philips_spacings(first)):
        tiled = (page for page in file.pages[:64] if page.aspage().is_tiled)
        steps = (round(spacing / spacings[0]) for spacing in spacings)
        return [
            Level((width // step, height // step), [page.aspage()])
            for page, step in zip(tiled, steps, strict=False)
        ]
    channels = [page.aspage() for page in _frames(file)[0]]
    reduced = defaultdict(list)
    if first.is_tiled:
        below = [page for channel in channels for page in channel.pages or []]
        for page in (page.aspage() for page in [*below, *file.pages[1:64]]):
            is_alike = abs(page.imagewidth / page.imagelength / (width / height) - 1) < 0.02
            if page.is_tiled and page.imagewidth < width and is_alike:
                reduced[page.imagewidth, page.imagelength].append(page)
    whole = [
        Level(size, pages[: len(channels)]) for size, pages in reduced.items() if len(pages) >= len(channels)
    ]
    return [Level((width, height), channels), *sorted(whole, key=lambda level: -level.size[0])]


def _first_page(file: TiffFile) -> Any:
    if not file.pages:
        raise UnreadableError("it is damaged: it holds no picture")
    page = file.pages.first
    if page.samplesperpixel > max(5, own_channels(page)) or page.imagedepth > 1 or page.dtype is None:
        raise UnreadableError("its pages are of a kind that is not supported; save it as OME-TIFF")
    return page


def _is_complete(page: Any, file_size: int) -> bool:
    ends = np.add(page.dataoffsets, page.databytecounts)
    if len(ends) < math.prod(page.chunked) or ends.max() > file_size:
        return False
    packed = page.compression != COMPRESSION.NONE or page.is_tiled or page.is_subsampled
    return packed or sum(page.databytecounts) >= page.size * page.bitspersample // 8


def _frames(file: TiffFile) -> list[list[Any]]:
    """Each frame's pages, one for each channel. Smaller pages are previews or pyramid levels."""
    first = _first_page(file)
    with suppress(IndexError):  # looks no further than the limit, however many pages there are
        file.pages[limits.FRAMES]
        raise UnreadableError(f"it has more than the limit of {limits.FRAMES:,} pages")
    # The small levels of a Philips slide may be padded to the size of the first.
    pages = [first] if first.is_philips else [page for page in file.pages if page.shape == first.shape]
    return [[pages[number] for number in frame] for frame in page_order(file, len(pages))]


def _orientation(page: Any) -> int:
    code = page.tags.valueof("Orientation", 1)
    return int(code) if code in range(1, 9) else 1


def needs_openslide(page: Any) -> bool:
    """Ventana's and Trestle's tiles overlap, and Leica's and Hamamatsu's first page is not the scan."""
    return bool(page.is_bif or page.is_scn or page.is_ndpi or page.software.startswith("MedScan"))


def microns_of(file: TiffFile) -> float | None:
    """The width of a pixel. A vendor's own statement comes before the resolution tag, often a default."""
    page = file.pages.first
    if page.is_philips and (spacings := philips_spacings(page)):
        return spacings[0] * 1000
    if page.is_svs and (
        stated := re.search(rf"\|\s*MPP\s*=\s*({_NUMBER})", page.description.replace(",", "."))
    ):
        return float(stated[1]) or None
    if page.is_ome and (stated := re.search(rf"PhysicalSizeX=.({_NUMBER})", page.description)):
        unit = re.search(r"PhysicalSizeXUnit=.([^\"']+)", page.description)
        name = html.unescape(unit[1]) if unit else "µm"
        return float(stated[1]) * _PER_NAME.get(name, 0) or None
    named = _PER_NAME.get(str((file.imagej_metadata or {}).get("unit")))
    pixels, units = page.tags.valueof("XResolution", (0, 1))
    size = (named or _PER_UNIT.get(page.resolutionunit, 0)) * units / pixels if pixels else 0
    return size if 0 < size <= _COARSEST_MICROSCOPE else None


def philips_spacings(page: Any) -> list[float]:
    """Each level's pixel size in mm. Philips pads levels to whole tiles, so their sizes do not tell."""
    levels = page.description.split('ObjectType="PixelDataRepresentation"')[1:]
    return [float(found[1]) for text in levels if (found := _PHILIPS_SPACING.search(text))]


def page_order(file: TiffFile, pages: int) -> np.ndarray:
    """The numbers of the full-size pages, with a row for each frame and a column for each channel."""
    numbers = np.arange(pages)
    if pages > 1 and (file.is_ome or file.is_imagej or file.is_shaped):
        series = file.series[0]
        axes = series.axes.partition("Y")[0]
        if "C" in axes and (stack := series.shape[: len(axes)]) and math.prod(stack) <= pages:
            stacked = numbers[: math.prod(stack)].reshape(stack)
            return np.moveaxis(stacked, axes.index("C"), -1).reshape(-1, stack[axes.index("C")])
    return numbers[:, None]


def own_channels(page: Any) -> int:
    """How many channels one page holds: several where it is grey, with further samples that are not alpha."""
    is_stack = page.photometric == PHOTOMETRIC.MINISBLACK and not any(page.extrasamples)
    return page.samplesperpixel if is_stack else 1
