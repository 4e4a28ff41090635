"""Lesions given as mask pictures."""

from dataclasses import dataclass
from io import BytesIO
from pathlib import Path

import numpy as np
from PIL import Image

from sidelong.errors import UnreadableError
from sidelong.io.formats import raster, tiff
from sidelong.io.formats.bundles import contents
from sidelong.io.formats.bundles.members import member
from sidelong.io.formats.decoding import reading
from sidelong.io.formats.detect import kind_of
from sidelong.io.formats.dicom import datasets
from sidelong.io.formats.file_sample import Header
from sidelong.io.formats.pixels import resized, upright
from sidelong.io.formats.volumes.slices import VolumeHeader
from sidelong.io.lesions.masks.foreground import Choice, check_is_mask, foreground, in_channels
from sidelong.io.lesions.masks.placing import Placing, exif_doubt, turns
from sidelong.io.records import Item, Log
from sidelong.wording import count

CHANNELS_NOTE = (
    "Masks with a channel for each class were merged. --categories takes channels, counted from 1."
)
_MOST_CLASS_PAGES = 16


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


def place(path: Path, mask: Header, items: list[Item], choice: Choice, log: Log) -> Placing:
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
    elif (where := member(path)) and not where.is_encoded:
        pixels = contents.pixels(where, frame)
    else:
        content = contents.picture_bytes(path)
        image = raster.open_image(BytesIO(content))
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
