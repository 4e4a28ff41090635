"""The tiles of a set of images, decoded and cut once, and kept on disk for the many passes of training."""

import hashlib
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import IO, Protocol

import numpy as np

from sidelong.errors import InputError
from sidelong.features import tiles
from sidelong.features.described import Described
from sidelong.features.describer import painted
from sidelong.features.workers import threads
from sidelong.progress import track


class Tiles(Protocol):
    """For each image, its uint8 tiles, (n, size, size, 3)."""

    def __getitem__(self, image: int, /) -> np.ndarray: ...


class Stored(Tiles, Protocol):
    """Tiles that are quick to read again and again."""

    @property
    def size(self) -> int:
        """Of a tile's side."""

    @property
    def digest(self) -> str:
        """Of all the pixels. It ties a checkpoint to the data that it was trained on."""


@dataclass(frozen=True)
class Cutter:
    """Cuts an image's tiles on each request. `kept` has a boolean for each box; None keeps all."""

    images: Described
    kept: Sequence[np.ndarray] | None = None
    change: Callable[[np.ndarray], np.ndarray] = np.asarray  # applied to the whole image first

    @property
    def size(self) -> int:
        return self.images.extractor.describer.tiling.size

    def boxes(self, image: int) -> np.ndarray:
        boxes = self.images.boxes(image)
        return boxes if self.kept is None else boxes[self.kept[image]]

    def __getitem__(self, image: int) -> np.ndarray:
        job = self.images.jobs[image]
        return tiles.cut(self.change(painted(job.sample.read(), job.paint)), self.boxes(image), self.size)


@dataclass(frozen=True)
class _InFile:
    file: IO[bytes]
    starts: np.ndarray  # the number of tiles before each image, and after the last
    size: int
    digest: str

    def __getitem__(self, image: int) -> np.ndarray:
        cut = np.empty((self.starts[image + 1] - self.starts[image], self.size, self.size, 3), np.uint8)
        self.file.seek(int(self.starts[image]) * 3 * self.size**2)
        self.file.readinto(cut.data)  # type: ignore[attr-defined]
        return cut


@contextmanager
def stored(cutter: Cutter) -> Iterator[Stored]:
    """The tiles in a temporary file in the cache's folder. Even a killed run leaves no pixels behind."""
    count, folder = len(cutter.images), cutter.images.extractor.cache.folder
    starts = np.cumsum([0, *(len(cutter.boxes(image)) for image in range(count))])
    needed, free = int(starts[-1]) * 3 * cutter.size**2, shutil.disk_usage(folder).free
    advice = "Free some space, point SIDELONG_CACHE at a larger disk, or lower --tile-size."
    if needed > free:
        raise InputError(
            f"Training needs {needed / 1e9:.1f} GB for its tiles, but {folder} has {free / 1e9:.1f} GB free. "
            + advice
        )
    digest = hashlib.sha256(starts.tobytes())
    with tempfile.TemporaryFile(dir=folder) as file:
        try:
            with threads() as workers:
                for cut in track(workers.map(cutter.__getitem__, range(count)), "Cutting the tiles", count):
                    file.write(cut.data)
                    digest.update(cut.data)
            file.flush()
        except OSError as error:
            raise InputError(f"Could not write tiles to {folder}: {error.strerror}. {advice}") from error
        yield _InFile(file, starts, cutter.size, digest.hexdigest())
