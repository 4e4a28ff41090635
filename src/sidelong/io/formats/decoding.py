"""What surrounds every decoder: a reason for each failure, and a short memory."""

import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from threading import Lock
from typing import TypeVar

from sidelong.errors import InputError, UnreadableError
from sidelong.wording import clipped

T = TypeVar("T")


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


def remembered(read: Callable[..., T], files: int = 6) -> Callable[..., T]:
    """Keep what `read(path, ...)` gave for the last few files, until they change.

    Threads that ask for the same thing wait for the first, so a volume is decoded once for all its slices.
    """

    @lru_cache(maxsize=files)
    def slot(*_key: Hashable) -> tuple[Lock, list[T]]:
        return Lock(), []

    def recall(path: Path, *arguments: Hashable) -> T:
        status = on_disk(path).stat()
        lock, kept = slot(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, *arguments)
        with lock:
            if not kept:
                kept.append(read(path, *arguments))
        return kept[0]

    return recall
