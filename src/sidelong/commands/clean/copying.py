"""Writing each image's edited copy, and its mask."""

import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from sidelong.edits.protocol import Canvas, Done
from sidelong.edits.toolkit import Toolkit
from sidelong.errors import UnreadableError
from sidelong.io.formats.detect import stem
from sidelong.io.formats.file_sample import FileSample
from sidelong.io.formats.writing import write_picture
from sidelong.io.sample import Lesion, Sample, mask_files
from sidelong.wording import legible

_LONGEST, _DEEPEST = 100, 6  # characters in a name, and folders above it


@dataclass(frozen=True)
class Copied:
    image: str  # paths from the copy's folder
    masks: tuple[str, ...]
    log: dict[str, Done]
    harm: float | None  # the share of its lesion that was touched, if it has one
    reshaped: bool


@dataclass(frozen=True)
class Copier:
    toolkit: Toolkit
    folder: Path
    seed: int

    def __call__(self, job: tuple[Sample, Lesion | None, str]) -> Copied | str:
        """An unreadable image gives its reason instead."""
        sample, lesion, name = job
        try:
            stored = sample.values() if isinstance(sample, FileSample) else sample.read()
            pixels = sample.shown(stored) if isinstance(sample, FileSample) else stored
            mask = lesion.raster(*pixels.shape[:2]) if lesion else None
        except UnreadableError as error:
            return str(error)
        canvas, log = self.toolkit.levelled(pixels, mask, self.seed)
        window = sample.window if isinstance(sample, FileSample) else None
        image = write_picture(self.folder / "images" / name, _as_stored(canvas, stored, window))
        masks = self._masks(canvas, mask_files(lesion), self.folder / "masks" / name)
        image_name, *mask_names = (path.relative_to(self.folder).as_posix() for path in (image, *masks))
        harm = canvas.harm if mask is not None and mask.any() else None
        return Copied(image_name, tuple(mask_names), log, harm, canvas.reshaped)

    def _masks(self, canvas: Canvas, files: list[Path], name: Path) -> list[Path]:
        """Plain pictures that still fit are copied, which keeps their separate lesions and their values."""
        if canvas.lesion is None:
            return []
        if canvas.reshaped or not _same(files, canvas.lesion):
            return [write_picture(name, canvas.lesion[..., None] * np.uint8(255))]
        name.parent.mkdir(parents=True, exist_ok=True)
        numbers = ["", *(f"~{number}" for number in range(2, len(files) + 1))]
        return [
            Path(shutil.copyfile(file, name.with_name(f"{name.name}{number}.png")))
            for file, number in zip(files, numbers, strict=True)
        ]


def names(files: Sequence[tuple[str, str]]) -> list[str]:
    """For each file's name and the part of it that is meant, a path without a suffix.

    None leads out of the folder, none holds a character that some system refuses, and no two are alike.
    """
    taken, found = set(), []
    for name, part in files:
        levels = [re.sub(r'[<>:"|?*&~\x00-\x1f]', "_", each) for each in re.split(r"[/\\]", legible(name))]
        *folders, last = [each for each in levels if each.strip(". ")] or ["image"]
        folders = folders[1:] if folders[:1] == ["images"] else folders
        base = "/".join([*(each[:_LONGEST] for each in folders[-_DEEPEST:]), stem(last)[:_LONGEST] + part])
        unique, number = base, 1
        while unique.casefold() in taken:
            unique = f"{base}-{(number := number + 1)}"
        taken.add(unique.casefold())
        found.append(unique)
    return found


def part_of(sample: Sample) -> str:
    frame = "" if sample.frame is None else f"_frame{sample.frame}"
    return frame + (f"_x{sample.region[0]}_y{sample.region[1]}" if sample.region else "")


def _as_stored(canvas: Canvas, stored: np.ndarray, window: tuple[float, float] | None) -> np.ndarray:
    """In the file's own units and type. An unchanged pixel keeps its value, even past the window."""
    if window is None:
        return canvas.pixels
    values = window[0] + canvas.pixels.astype(float) * (window[1] - window[0])
    if stored.dtype.kind in "iu":
        values = np.rint(values).clip(np.iinfo(stored.dtype).min, np.iinfo(stored.dtype).max)
    values = values.astype(stored.dtype)
    return (
        np.where(canvas.pixels == canvas.original, stored, values) if values.shape == stored.shape else values
    )


def _same(files: list[Path], lesion: np.ndarray) -> bool:
    with suppress(OSError, ValueError):
        drawn = []
        for file in files:
            with Image.open(file, formats=["PNG"]) as picture:
                drawn.append(np.asarray(picture.convert("L")) > 0)
        return np.array_equal(np.any(drawn, axis=0), lesion)
    return False
