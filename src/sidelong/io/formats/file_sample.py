"""A picture in a file: what its header says, and the sample that reads it."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sidelong.io.formats import files
from sidelong.io.formats.decoding import decoded, reading, remembered
from sidelong.io.sample import Box

# Part of every fingerprint. Raise it when all readers start to give other pixels for the same file;
# a single reader changes its `_recipe`.
_READER_VERSION = 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Header:
    """What is known of a file without decoding it. Width and height are as a viewer shows it."""

    format: str
    width: int
    height: int
    frames: int = 1
    is_clip: bool = False  # its frames follow in time, so they have no position in the body
    depth: str | None = None  # which intensity scale its values need; None if they need none
    orientation: int = 1  # the EXIF code
    grid: tuple[int, int] | None = None  # the stored height and width, where the pixels are not square
    patient: str = ""
    tags: dict[str, str] = field(default_factory=dict)  # become metadata
    remark: str = ""  # a choice that was made in reading it, as a sentence for the user

    @property
    def stored(self) -> tuple[int, int]:
        """The height and width before any EXIF turn or stretch."""
        return self.grid or ((self.width, self.height) if self.orientation > 4 else (self.height, self.width))


@dataclass(frozen=True, slots=True, kw_only=True)
class FileSample:
    """A `Sample` that lives in a file. Each format supplies `_decode`."""

    name: str
    path: Path
    frame: int | None = None
    region: Box | None = None
    window: tuple[float, float] | None = None  # the values shown as black and white

    def _decode(self) -> np.ndarray:
        raise NotImplementedError

    def values(self) -> np.ndarray:
        """Pixels before the dataset's intensity scale, shaped (height, width, 1 or 3)."""
        with reading():
            return decoded(self.path, self, self._decode)

    def read(self) -> np.ndarray:
        return self.shown(self.values())

    def shown(self, values: np.ndarray) -> np.ndarray:
        if self.window is None:
            return values
        low, high = self.window
        scaled = np.subtract(values, low, dtype=np.float32)
        scaled /= high - low
        if values.dtype.kind == "f":
            np.nan_to_num(scaled, copy=False)
        return np.clip(scaled, 0, 1, out=scaled)

    def fingerprint(self) -> str:
        with reading():
            content = self._content_digest()
        recipe = (_READER_VERSION, content, self.frame, self.region, self.window, self._recipe())
        return hashlib.sha256(repr(recipe).encode()).hexdigest()

    def _content_digest(self) -> str:
        if where := files.member(self.path):  # its row would be read with all its group
            return f"{known_digest(where.bundle)}/{where.array}/{where.row}"
        return known_digest(self.path)

    def _recipe(self) -> object:
        """Whatever else decides this format's pixels."""
        return None


def _digest(path: Path) -> str:
    with files.open_binary(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]


known_digest = remembered(_digest, files=16_384)
