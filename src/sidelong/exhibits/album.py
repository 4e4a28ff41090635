"""The patients' pictures in a report. Each is embedded once, and together they keep to a budget."""

import io
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache as remembered
from functools import partial

import numpy as np
from PIL import Image

from sidelong.cache import Cache
from sidelong.errors import UnreadableError
from sidelong.features import regions
from sidelong.features.previews import Previews, jpeg
from sidelong.io.sample import Box, Sample
from sidelong.results.exhibits import Example, Picture

_BUDGET = 3_000_000  # bytes for the whole pictures, before base64
_SIDE, _FEATURED_SIDE = 256, 512
_FEATURED_SHARES = 3  # of the budget, where another picture has one
_QUALITY = 72
_LONGEST_NAME, _LONGEST_OUTLINE = 160, 1500  # characters


class Album:
    """Collects the pictures that a page asks for, then reads each file once."""

    def __init__(self, blank: Callable[[int], tuple[Picture, Sample]], cache: Cache) -> None:
        """`blank` gives the picture with an id, still without its pixels, and where to read them."""
        self.pictures: dict[int, Picture] = {}
        self._blank, self._cache = blank, cache
        self._samples: dict[int, Sample] = {}
        self._featured: set[int] = set()

    def add(self, index: int, featured: bool = False) -> Picture:
        if (index := int(index)) not in self.pictures:
            self.pictures[index], self._samples[index] = self._blank(index)
        if featured:
            self._featured.add(index)
        return self.pictures[index]

    def example(self, index: int, box: np.ndarray) -> Example:
        """Ask for a close-up."""
        picture = self.add(index, featured=True)
        picture.tiles[as_box(box)] = b""
        return Example(picture, as_box(box), [as_box(box)])

    def load(self) -> dict[int, Picture]:
        """Fill in the pixels, and give the pictures whose files could be read."""
        shares = [_FEATURED_SHARES if index in self._featured else 1 for index in self.pictures]
        with ThreadPoolExecutor(2) as pool:
            list(
                pool.map(
                    self._load, self.pictures.values(), [_BUDGET * each // sum(shares) for each in shares]
                )
            )
        return {index: picture for index, picture in self.pictures.items() if picture.jpeg}

    def _load(self, picture: Picture, most_bytes: int) -> None:
        sample = self._samples[picture.id]
        try:
            previews = Previews(self._cache, sample.fingerprint(), remembered(sample.read))
            large, (picture.height, picture.width) = previews.whole()
            picture.tiles = {box: previews.close_up(box) for box in picture.tiles}
        except UnreadableError:
            return
        longest = max(picture.height, picture.width)
        side = min(_FEATURED_SIDE if picture.id in self._featured else _SIDE, longest)
        size = (side, int(2 ** (np.floor(4 * np.log2(max(most_bytes, 1))) / 4)))  # a rerun then asks the same
        shrink = partial(_shrunk, large, *size)
        picture.jpeg, side = self._cache.recalled(
            tuple[bytes, int], ("small", previews.content, size), shrink
        )
        picture.large = large if side < longest else b""


def _shrunk(large: bytes, side: int, most_bytes: int) -> tuple[bytes, int]:
    image = Image.open(io.BytesIO(large))
    while len(content := jpeg(image, side, _QUALITY)) > most_bytes and side > 16:
        side = int(side * 0.9 * (most_bytes / len(content)) ** 0.5)
    return content, side


def key_of(sample: Sample) -> tuple[str, str, str]:
    """The cells of images.csv that name a sample: image, frame and region."""
    return (
        sample.name,
        "" if sample.frame is None else str(sample.frame),
        " ".join(map(str, sample.region or ())),
    )


def display_name(sample: Sample) -> str:
    name = sample.name if len(sample.name) <= _LONGEST_NAME else f"…{sample.name[-_LONGEST_NAME:]}"
    if sample.frame is not None:
        name += f", frame {sample.frame}"
    return f"{name}, region {' '.join(map(str, sample.region))}" if sample.region else name


def as_box(box: np.ndarray) -> Box:
    x0, y0, x1, y1 = map(int, box)
    return x0, y0, x1, y1


def outline(region: np.ndarray) -> str:
    """The border of a region's cells as an SVG path, or "" if it is too ragged to be worth its length."""
    cells = _padded(region)
    path = _runs(cells[1:] != cells[:-1], "M{1} {0}h{2}") + _runs(cells.T[1:] != cells.T[:-1], "M{0} {1}v{2}")
    return path if len(path) <= _LONGEST_OUTLINE else ""


def filled(region: np.ndarray) -> str:
    """A region's cells as an SVG path to fill."""
    return _runs(_padded(region)[1:], "M{1} {0}h{2}v1H{1}z")


def _padded(region: np.ndarray) -> np.ndarray:
    return np.pad(regions.to_mask(region, regions.CELLS, regions.CELLS), 1)


def _runs(rows: np.ndarray, stroke: str) -> str:
    """`stroke` filled in with the row, start and length of each run. Rows begin and end with padding."""
    row, ends = np.nonzero(np.diff(rows, axis=1))
    return "".join(map(stroke.format, row[::2], ends[::2], ends[1::2] - ends[::2]))
