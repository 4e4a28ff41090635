"""Cutting a picture into tiles."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from PIL import Image

SMALLEST_SIDE = 7  # pixels; a smaller tile holds no texture, so tiny images get fewer tiles
_GPU_PIXELS = 2**20
_SMOOTHLY = Image.Resampling.BILINEAR


@dataclass(frozen=True)
class Tiling:
    """About `count` near-square tiles, each shown to the network at `size` pixels a side."""

    count: int = 36
    size: int = 64
    overlap: float = 0.0  # the share of a tile's side that its neighbour repeats

    def boxes(self, height: int, width: int) -> np.ndarray:
        return grid(height, width, self.count, self.overlap)

    def halved(self) -> "Tiling":
        """Tiles of half the side, seen at the same scale; or these, if those would be too many or small."""
        return (
            Tiling(4 * self.count, self.size // 2, self.overlap)
            if self.count <= 100 and self.size >= 32
            else self
        )


@dataclass(frozen=True)
class Grid(Tiling):
    """Exactly `count` tiles in rows of `across`, whatever the picture's shape."""

    across: int = 6

    def boxes(self, height: int, width: int) -> np.ndarray:
        return grid(height, width, self.count, self.overlap, self.across)

    def halved(self) -> Tiling:
        """An exact grid stays as it was asked for."""
        return self


def gpu_batch(size: int) -> int:
    """How many tiles of this side a GPU is given at a time."""
    return max(1, _GPU_PIXELS // size**2)


@lru_cache(maxsize=4096)
def grid(
    height: int, width: int, count: int = Tiling.count, overlap: float = 0.0, across: int = 0
) -> np.ndarray:
    """Equal-sized boxes that cover the picture, row by row, as (n, 4) x0 y0 x1 y1."""
    across = across or min(count, max(1, round((count * width / height) ** 0.5)))
    down = max(1, round(count / across))
    xs, tile_width = _starts(width, across, overlap)
    ys, tile_height = _starts(height, down, overlap)
    boxes = np.array([(x, y, x + tile_width, y + tile_height) for y in ys for x in xs])
    boxes.flags.writeable = False
    return boxes


def on_border(boxes: np.ndarray, height: int, width: int) -> np.ndarray:
    """Which tiles touch the picture's edge."""
    return (boxes == (0, 0, width, height)).any(axis=1)


def centres(boxes: np.ndarray) -> np.ndarray:
    """Each tile's centre as (x, y), from -1 at the left and top of the picture to 1."""
    return (boxes[:, :2] + boxes[:, 2:]) / boxes[:, 2:].max(axis=0) - 1


def to_bytes(pixels: np.ndarray) -> np.ndarray:
    """Pixels as uint8, from uint8 or from floats between 0 and 1."""
    return pixels if pixels.dtype == np.uint8 else (pixels * 255 + 0.5).astype(np.uint8)


def to_image(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(to_bytes(pixels[..., 0] if pixels.shape[2] == 1 else pixels))


def cut(pixels: np.ndarray, boxes: np.ndarray, size: int) -> np.ndarray:
    """The tiles of boxes of one size, as uint8 (n, size, size, 3). None sees past its box.

    All are resized at once: across while they lie one below another, then down while they lie side by side.
    """
    if not len(boxes):
        return np.zeros((0, size, size, 3), np.uint8)
    crops = to_bytes(np.stack([pixels[y0:y1, x0:x1] for x0, y0, x1, y1 in boxes.tolist()]))
    count, height, width, channels = crops.shape
    column = to_image(crops.reshape(-1, width, channels)).resize((size, count * height), _SMOOTHLY)
    beside = np.asarray(column).reshape(count, height, -1).swapaxes(0, 1).reshape(height, -1, channels)
    row = to_image(beside).resize((count * size, size), _SMOOTHLY).convert("RGB")
    return np.asarray(row).reshape(size, count, size, 3).swapaxes(0, 1).copy()


def _starts(length: int, parts: int, overlap: float) -> tuple[list[int], int]:
    parts = max(1, min(parts, length // SMALLEST_SIDE))
    side = -(-length // parts)
    steps = round((parts - 1) / (1 - overlap)) + 1
    return np.linspace(0, length - side, steps).round().astype(int).tolist(), side
