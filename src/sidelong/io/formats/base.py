"""What the readers of all formats share."""

import hashlib
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from threading import Lock
from typing import TypeVar

import numpy as np

from sidelong.errors import InputError, UnreadableError
from sidelong.io.sample import Box

# Part of every fingerprint. Raise it when a reader starts to give other pixels for the same file.
_READER_VERSION = 1

T = TypeVar("T")


@dataclass(frozen=True, slots=True, kw_only=True)
class Header:
    """What is known of a file without decoding it. Width and height are as a viewer shows it."""

    format: str
    width: int
    height: int
    frames: int = 1
    depth: str | None = None  # which intensity scale its values need; None if they need none
    orientation: int = 1  # the EXIF code
    patient: str = ""
    tags: dict[str, str] = field(default_factory=dict)  # become metadata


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
            return self._decode()

    def read(self) -> np.ndarray:
        values = self.values()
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
            # Only a file with several samples is worth remembering.
            whole = self.frame is None and self.region is None
            content = _digest(self.path) if whole else _known_digest(self.path)
        recipe = (_READER_VERSION, content, self.frame, self.region, self.window, self._recipe())
        return hashlib.sha256(repr(recipe).encode()).hexdigest()

    def _recipe(self) -> object:
        """Whatever else decides this format's pixels."""
        return None


@contextmanager
def reading(subject: str = "") -> Iterator[None]:
    """Turn whatever a decoder raises on a damaged file into an `UnreadableError` that gives the reason."""
    prefix = f"{subject}: " if subject else ""
    try:
        yield
    except UnreadableError as error:
        raise UnreadableError(f"{prefix}{error}") from error
    except InputError:
        raise
    except FileNotFoundError as error:
        raise UnreadableError(f"{prefix}the file is missing") from error
    except Exception as error:  # decoders raise nearly every type there is
        reason = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise UnreadableError(f"{prefix}it cannot be read ({reason[:300]})") from error


def remembered(read: Callable[..., T], files: int = 6) -> Callable[..., T]:
    """Keep what `read(path, ...)` gave for the last few files, until they change.

    Threads that ask for the same thing wait for the first, so a volume is decoded once for all its slices.
    """

    @lru_cache(maxsize=files)
    def slot(*_key: Hashable) -> tuple[Lock, list[T]]:
        return Lock(), []

    def recall(path: Path, *arguments: Hashable) -> T:
        status = path.stat()
        lock, kept = slot(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, *arguments)
        with lock:
            if not kept:
                kept.append(read(path, *arguments))
        return kept[0]

    return recall


def spread(total: int, most: int) -> list[int]:
    """At most `most` evenly spaced indices below `total`."""
    taken = min(total, most)
    return [(2 * step + 1) * total // (2 * taken) for step in range(taken)]


def without_alpha(pixels: np.ndarray) -> np.ndarray:
    """One grey or three colour channels, contiguous."""
    if pixels.shape[2] <= 3:
        return np.ascontiguousarray(pixels if pixels.shape[2] == 3 else pixels[..., :1])
    # Plane by plane is several times quicker than copying three bytes at a time.
    return np.stack([pixels[..., channel] for channel in range(3)], axis=2)


def upright(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """Turn stored pixels as their EXIF orientation code asks."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels


def depth_of(dtype: np.dtype) -> str | None:
    if dtype.kind not in "buif":
        raise UnreadableError(f"pixels of type {dtype} are not supported")
    return None if dtype in (np.uint8, np.bool_) else "float" if dtype.kind == "f" else "integer"


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


_known_digest = remembered(_digest, files=65_536)
