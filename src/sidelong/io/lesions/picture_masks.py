"""Lesions given as mask pictures, for everyday images and for slides."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image

from sidelong.cache import Cache
from sidelong.errors import UnreadableError
from sidelong.io.formats import files, raster, tiff
from sidelong.io.formats.arrays import array_pixels
from sidelong.io.formats.decoding import reading, remembered
from sidelong.io.formats.detect import kind_of
from sidelong.io.formats.dicom import datasets
from sidelong.io.formats.file_sample import Header, known_digest
from sidelong.io.formats.files import member
from sidelong.io.formats.pixels import resized, upright
from sidelong.io.formats.slide import Pyramid, can_read, open_pyramid, read_region
from sidelong.io.formats.tiff import TiffHeader
from sidelong.io.formats.video import VideoSample
from sidelong.io.formats.volumes.slices import VolumeHeader
from sidelong.io.lesions.foreground import Choice, check_is_mask, foreground, in_channels
from sidelong.io.lesions.placing import Placing, Union, bounds_doubt, exif_doubt, fits, turns
from sidelong.io.records import Item, Log
from sidelong.io.sample import Box, Lesion
from sidelong.wording import count

CHANNELS_NOTE = (
    "Masks with a channel for each class were merged. --categories takes channels, counted from 1."
)
_MOST_CLASS_PAGES = 16

T = TypeVar("T")

_WORTH_IT = 100_000  # pixels


@dataclass(frozen=True, slots=True)
class MaskFile:
    path: Path
    choice: Choice
    turn: int = 1  # the EXIF code that lays it over the upright image
    frame: int | None = None
    class_pages: int = 0  # where it has a channel for each class, the number of frames that hold them

    def raster(self, height: int, width: int) -> np.ndarray:
        with reading(f"its mask {self.path.name}"):
            if self.class_pages:
                frames = [self.frame] if self.class_pages == 1 else range(self.class_pages)
                region = in_channels(np.dstack([tiff.decode(self.path, n)[0] for n in frames]), self.choice)
            else:
                region = read_mask(self.path, self.frame, self.choice)
        return resized(upright(region, self.turn), height, width)


def place_picture(path: Path, mask: Header, items: list[Item], choice: Choice, log: Log) -> Placing:
    """For the samples of one image."""
    image = items[0].header
    has_class_pages = (
        isinstance(mask, tiff.TiffHeader) and image.frames == 1 < mask.frames <= _MOST_CLASS_PAGES
    )
    # One picture may stand for every frame of a clip, but not for every slice of a volume.
    if (
        mask.frames != image.frames
        and not has_class_pages
        and (mask.frames > 1 or isinstance(image, VolumeHeader))
    ):
        raise UnreadableError(
            f"it has {count(mask.frames, 'frame')}, but the image has {image.frames:,}. "
            "Check that the two belong together"
        )
    pages = mask.frames if has_class_pages else int(isinstance(mask, tiff.TiffHeader) and mask.channels > 1)
    if pages:
        log.note(CHANNELS_NOTE)
    order = turns("it", mask.grid or (mask.height, mask.width), items[0])
    if mask.orientation != 1:  # its own tag says how it lies, unless it then cannot fit
        order = [mask.orientation if order[0] == 1 else image.orientation]
    frames = [item.sample.frame if mask.frames > 1 else None for item in items]
    ways = [[MaskFile(path, choice, turn, frame, pages) for frame in frames] for turn in order]
    return Placing(items, ways, exif_doubt("masks", order))


def read_mask(path: Path, frame: int | None, choice: Choice) -> np.ndarray:
    """A mask picture's region as it is stored."""
    kind, lossy = kind_of(path), False
    if kind == "dicom":
        pixels = np.atleast_3d(datasets.read_frame(path, frame)[0])
    elif kind == "tiff":
        pixels, _ = tiff.decode(path, frame, indices=bool(choice.values) and not choice.colours)
    elif kind == "video":
        pixels, lossy = VideoSample(name="", path=path, frame=frame).values(), True
    elif (where := member(path)) and not where.is_encoded:
        pixels = array_pixels(where, frame)
    else:
        content = files.read_bytes(path)
        image = raster.open_image(BytesIO(content), frame)
        if image.mode == "P":
            return _palette_foreground(image, choice)
        pixels, lossy = raster.decode(image, content), image.format in ("JPEG", "MPO")
    region = foreground(pixels, choice, lossy=lossy)
    check_is_mask(pixels[..., 0] * (pixels[..., -1] > 0) if pixels.shape[2] in (2, 4) else pixels[..., 0])
    return region


def _palette_foreground(image: Image.Image, choice: Choice) -> np.ndarray:
    """The background is the label map's, or the one black or clear entry in use, and failing that entry 0."""
    indices = np.asarray(image)
    palette = list(map(tuple, np.reshape(image.getpalette() or [], (-1, 3)).tolist()))
    if choice.names:
        return np.isin(
            indices, [n for n, colour in enumerate(palette) if colour in choice.colours] or choice.values
        )
    colours = np.asarray(image.convert("RGBA"))
    if choice.black_marks:
        return foreground(colours, choice)
    if choice.background in palette:
        return (colours[..., :3] != choice.background).any(axis=2) & colours[..., :3].any(axis=2)
    for blank in (colours[..., 3] == 0, colours[..., :3].max(axis=2) == 0):
        if blank.any() and np.ptp(indices[blank]) == 0:
            return ~blank
    return indices > 0


_whole = remembered(lambda path, choice: read_mask(path, None, choice), files=2)


@dataclass(frozen=True, slots=True)
class SlideMask:
    path: Path
    size: tuple[int, int]  # its width and height
    extent: Box  # the part of the slide that it covers
    choice: Choice
    region: Box

    def raster(self, height: int, width: int) -> np.ndarray:
        wanted, extent = np.reshape(self.region, (2, 2)), np.reshape(self.extent, (2, 2))
        shared = wanted.clip(*extent)
        (left, top), (right, bottom) = _outwards(shared, wanted, (width, height)).clip(0, (width, height))
        (x0, y0), (x1, y1) = _outwards(shared, extent, self.size).tolist()
        region = np.zeros((height, width), bool)
        if (shared[0] < shared[1]).all():
            with reading(f"its mask {self.path.name}"):
                region[top:bottom, left:right] = self._part((x0, y0, x1, y1), bottom - top, right - left)
        return region

    def _part(self, box: Box, height: int, width: int) -> np.ndarray:
        if kind_of(self.path) == "raster":
            return resized(_whole(self.path, self.choice)[box[1] : box[3], box[0] : box[2]], height, width)
        with open_pyramid(self.path) as pyramid:
            return self._read(pyramid, box, height, width)

    def _read(self, pyramid: Pyramid, box: Box, height: int, width: int) -> np.ndarray:
        """In bands where the mask has no small level."""
        x0, y0, x1, y1 = box
        zoom, upper = (x1 - x0) / width, height // 2
        if not upper or can_read(pyramid, box, zoom):
            return resized(foreground(read_region(pyramid, box, zoom, mask=True), self.choice), height, width)
        middle = y0 + (y1 - y0) * upper // height
        bands = (((x0, y0, x1, middle), upper), ((x0, middle, x1, y1), height - upper))
        return np.vstack([self._read(pyramid, band, rows, width) for band, rows in bands])


def place_on_slide(path: Path, mask: Header, slide: Item, choice: Choice) -> Placing:
    """A mask shows the whole slide or, as QuPath exports it, the scanned part."""
    image, shape = slide.header, (mask.height, mask.width)
    assert isinstance(image, TiffHeader)
    if mask.frames > 1 or (isinstance(mask, TiffHeader) and mask.channels > 1):
        raise UnreadableError(
            "it has several channels. Save a slide's mask as one, with a value for each class"
        )
    whole = (0, 0, image.width, image.height)
    extents = [
        box for box in (whole, image.bounds) if box and fits(shape, (box[3] - box[1], box[2] - box[0]))
    ]
    if not extents:
        turns("it", shape, slide)
    ways = [[SlideMask(path, (mask.width, mask.height), extent, choice, whole)] for extent in extents]
    return Placing([slide], ways, bounds_doubt("masks", is_cropped=False) if len(ways) > 1 else None)


def _outwards(box: np.ndarray, frame: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """A box's two corners in the pixels of a picture of this size, which shows `frame`."""
    near, far = ((box - frame[0]) / (frame[1] - frame[0]) * size).round(6)
    return np.array([np.floor(near), np.ceil(far)], int)


def remembered_of(
    cache: Cache, kind: type[T], lesion: Lesion, shape: tuple[int, int], about: str, make: Callable[[], T]
) -> T:
    """`about` is all that `make` depends on besides the lesion and its image's shape."""
    parts = lesion.parts if isinstance(lesion, Union) else (lesion,)
    masks = [part for part in parts if isinstance(part, MaskFile) and files.is_file(part.path)]
    if not masks or len(masks) < len(parts) or math.prod(shape) < _WORTH_IT:
        return make()
    with reading():
        contents = [known_digest(file.path) for file in masks]
    return cache.recalled(kind, (ascii(masks), contents, shape, about), make)
