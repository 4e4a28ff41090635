"""What surrounds every decoder: a reason for each failure, and a short memory."""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import TypeVar

import numpy as np

from sidelong.errors import InputError, UnreadableError
from sidelong.wording import clipped

T = TypeVar("T")

KEPT_BYTES, _LEAST_BYTES = 300_000_000, 100_000  # of decoded pictures; and what the smallest counts for


@dataclass(eq=False)
class _Store:
    pixels: dict[Hashable, np.ndarray] = field(default_factory=dict)
    room: int = KEPT_BYTES


_stores: list[_Store] = []


@contextmanager
def reading(subject: str = "") -> Iterator[None]:
    """Turn whatever a decoder raises on a damaged file into an `UnreadableError` that gives the reason.

    A library's own words are not passed on: they may quote the file's bytes, or a patient's details.
    """
    prefix = f"{clipped(subject)}: " if subject else ""
    try:
        yield
    except UnreadableError as error:
        raise UnreadableError(f"{prefix}{error}") from error
    except InputError:
        raise
    except FileNotFoundError as error:
        raise UnreadableError(f"{prefix}the file is missing") from error
    except MemoryError as error:
        raise UnreadableError(f"{prefix}there is too little memory to read it") from error
    except Exception as error:  # decoders raise nearly every type there is
        reason = getattr(error, "strerror", None) or "it is damaged or cut short; copy or save it again"
        raise UnreadableError(f"{prefix}it cannot be read ({reason})") from error


def on_disk(path: Path) -> Path:
    """The file itself, or the archive or bundle that holds it. For a missing file, the nearest folder."""
    return next(filter(os.path.lexists, chain([path], path.parents)), path)


def _stamp(path: Path) -> tuple[int, int, int]:
    status = on_disk(path).stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextmanager
def keeping_pixels() -> Iterator[None]:
    """Meanwhile the first pictures that are decoded stay in memory, since a job reads some many times."""
    _stores.append(store := _Store())
    try:
        yield
    finally:
        _stores.remove(store)


def decoded(path: Path, key: Hashable, decode: Callable[[], np.ndarray]) -> np.ndarray:
    """The result must not be changed."""
    for store in _stores[:1]:
        if (pixels := store.pixels.get(key := (key, _stamp(path)))) is None:
            pixels = decode()
            whole = pixels.base if isinstance(pixels.base, np.ndarray) else pixels  # as of a slice's volume
            if (size := max(whole.nbytes, _LEAST_BYTES)) <= store.room:
                store.room -= size
                store.pixels[key] = pixels
        return pixels
    return decode()


def remembered(read: Callable[..., T], files: int = 6) -> Callable[..., T]:
    """Keep what `read(path, ...)` gave for the last few files, until they change.

    Threads that ask for the same thing wait for the first, so a volume is decoded once for all its slices.
    """

    @lru_cache(maxsize=files)
    def slot(*_key: Hashable) -> tuple[Lock, list[T]]:
        return Lock(), []

    def recall(path: Path, *arguments: Hashable) -> T:
        lock, kept = slot(path, *_stamp(path), *arguments)
        with lock:
            if not kept:
                kept.append(read(path, *arguments))
        return kept[0]

    return recall
