"""What the audit sees of an image and of its lesion, whatever the file format."""

from pathlib import Path
from typing import Protocol

import numpy as np

Box = tuple[int, int, int, int]  # x0, y0, x1, y1; the far edges are exclusive


class Sample(Protocol):
    """A reference to one picture: a file, a frame or slice of it, or a region of a slide.

    It is small, hashable and picklable, and knows nothing of labels, patients or splits.
    """

    def __hash__(self) -> int: ...

    @property
    def path(self) -> Path:
        """The file."""

    @property
    def name(self) -> str:
        """The file as the manifest names it, or its path relative to the dataset's folder."""

    @property
    def frame(self) -> int | None:
        """The frame or slice, where the file holds several."""

    @property
    def region(self) -> Box | None:
        """The part of the file that `read` covers, in the file's full-resolution pixels."""

    def read(self) -> np.ndarray:
        """Pixels as a viewer shows them, shaped (height, width, 1 or 3).

        uint8 for 8-bit sources; otherwise float32 from 0 to 1 on the dataset's one intensity scale.
        Raises `UnreadableError`.
        """

    def fingerprint(self) -> str:
        """A digest of all that `read` depends on: the file's content, frame, region and scale, not its path.

        Raises `UnreadableError`.
        """


class Lesion(Protocol):
    """The region to keep out of the audit: mask files or shapes. Small and picklable."""

    def raster(self, height: int, width: int) -> np.ndarray:
        """A boolean mask, given the height and width of what its sample's `read` returns.

        Raises `UnreadableError` for a damaged or missing mask, `InputError` for one of another shape.
        """


def mask_files(lesion: Lesion | None) -> list[Path]:
    """None for a lesion that is drawn from shapes."""
    if parts := getattr(lesion, "parts", ()):
        return [file for part in parts for file in mask_files(part)]
    return [file] if (file := getattr(lesion, "path", None)) else []
