"""PNG, JPEG, BMP, WebP and the other everyday formats."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from io import SEEK_END, BytesIO
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from sidelong.errors import UnreadableError
from sidelong.io import limits
from sidelong.io.formats import files
from sidelong.io.formats.file_sample import FileSample, Header
from sidelong.io.formats.pixels import upright, without_alpha
from sidelong.wording import legible

# Pillow warns from 89 million pixels on. `limits.check_size` decides here.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "GIF", "JPEG2000", "PPM")
_ENDINGS = {"PNG": b"IEND", "JPEG": b"\xff\xd9"}
_PNG_DEPTH = 24  # where a PNG file states its bits per sample


@dataclass(frozen=True, slots=True, kw_only=True)
class RasterSample(FileSample):
    def _decode(self) -> np.ndarray:
        image = open_image(BytesIO(content := files.read_bytes(self.path)), self.frame)
        return without_alpha(upright(decode(image, content), orientation_of(image)))


def probe(path: Path) -> Header:
    with files.open_binary(path) as file:
        start = file.read(_PNG_DEPTH + 1)
        image = open_image(file)
        orientation = orientation_of(image)
        _check_complete(image, file)
        width, height = image.size[::-1] if orientation > 4 else image.size
        deep = image.mode.startswith("I") or _is_deep_png(image, start)
        is_photograph = image.format == "MPO"  # a JPEG whose further pictures are previews or depth maps
        frames = 1 if is_photograph else getattr(image, "n_frames", 1)
        return Header(
            format="JPEG" if is_photograph else str(image.format),
            width=width,
            height=height,
            frames=frames,
            is_clip=frames > 1,
            depth="float" if image.mode == "F" else "integer" if deep else None,
            orientation=orientation,
            tags=camera_tags(image.getexif() if "exif" in image.info else {}),
        )


def open_image(file: BinaryIO, frame: int | None = None) -> Image.Image:
    """Parse the header alone, and refuse a picture past the size limit."""
    try:
        image = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        raise UnreadableError("it is damaged, or not an image in a supported format") from None
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise UnreadableError(f"it is past the limit of {limits.PIXELS:,} pixels; {limits.ADVICE}") from None
    limits.check_size(*image.size)
    if frame:
        image.seek(frame)
    return image


def decode(image: Image.Image, content: bytes) -> np.ndarray:
    """Stored pixels, shaped (height, width, channels): grey or RGB, then alpha if there is one."""
    is_first = image.tell() == 0  # all that the decoders of PNG read of an animation
    if is_first and _is_deep_png(image, content):  # Pillow would cut colour to 8 bits
        pixels = imagecodecs.png_decode(content)
    elif (
        is_first
        and image.format == "PNG"
        and (image.mode in ("RGB", "RGBA") or _is_plain_grey(image, content))
    ):
        # A third quicker than Pillow
        pixels = imagecodecs.spng_decode(content)
    elif image.mode == "1":
        pixels = np.array(image.convert("L"))
    elif image.mode in ("P", "PA", "CMYK", "YCbCr"):
        pixels = np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    else:
        pixels = np.array(image)
    return np.atleast_3d(pixels)


def orientation_of(image: Image.Image) -> int:
    # Asked for EXIF that its header lacks, a PNG would decode itself in search of it.
    code = image.getexif().get(ExifTags.Base.Orientation) if "exif" in image.info else 1
    return int(code) if code and code in range(1, 9) else 1


def camera_tags(exif: Mapping[int, object]) -> dict[str, str]:
    """What made the picture."""
    cells = {name: exif.get(ExifTags.Base[name]) for name in ("Make", "Model", "Software")}
    texts = {name: cell.strip("\0 ")[:64] for name, cell in cells.items() if isinstance(cell, str)}
    return {f"exif_{name.lower()}": legible(text) for name, text in texts.items() if text}


def _check_complete(image: Image.Image, file: BinaryIO) -> None:
    """A file that lacks its closing marker is decoded now, so that a broken download is known early."""
    file.seek(max(0, file.seek(0, SEEK_END) - 16))
    if _ENDINGS.get(str(image.format), b"") not in file.read():
        image.load()


def _is_plain_grey(image: Image.Image, start: bytes) -> bool:
    return image.mode == "L" and start[_PNG_DEPTH] == 8 and not image.has_transparency_data


def _is_deep_png(image: Image.Image, start: bytes) -> bool:
    return image.format == "PNG" and start[_PNG_DEPTH] == 16
