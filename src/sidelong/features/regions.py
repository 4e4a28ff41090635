"""Regions in coordinates relative to their image, so that one image can borrow another's.

A region is 64 × 64 cells, stored as 64 rows of bits (uint64). Stacks of regions have shape (..., 64).
A cell is set if any of its pixels is, so a region always covers the mask it came from.
"""

from itertools import pairwise

import numpy as np

CELLS = 64
_ALL = np.uint64(2**CELLS - 1)


def empty(*count: int) -> np.ndarray:
    return np.zeros((*count, CELLS), np.uint64)


def from_mask(mask: np.ndarray) -> np.ndarray:
    tops = _first_pixels(mask.shape[0]).tolist()  # `reduceat` is ten times slower along this axis
    rows = np.stack([mask[top : max(top + 1, end)].any(axis=0) for top, end in pairwise([*tops, len(mask)])])
    return _pack(np.logical_or.reduceat(rows, _first_pixels(mask.shape[1]), axis=1))


def to_mask(region: np.ndarray, height: int, width: int) -> np.ndarray:
    rows, columns = (np.diff(_first_pixels(length), append=length) for length in (height, width))
    return _unpack(region).repeat(columns, axis=1).repeat(rows, axis=0)


def tissue(pixels: np.ndarray) -> np.ndarray:
    """The cells that are neither black air nor white glass, each judged by one pixel of its own."""
    height, width, _ = pixels.shape
    level = pixels[_first_pixels(height)][:, _first_pixels(width)].mean(axis=2)
    level = level / 255 if pixels.dtype == np.uint8 else level
    return _pack((level > 0.06) & (level < 0.92))


def grow(regions: np.ndarray, margin: float) -> np.ndarray:
    """Add every cell within `margin`, a share of the image's side, which is rounded to whole cells."""
    radius = min(round(margin * CELLS), CELLS - 1)
    grown, widened, reach = np.zeros_like(regions), regions, 0
    for rise in range(radius, -1, -1):
        while (reach + 1) ** 2 + rise**2 <= (radius + 0.5) ** 2:
            widened = widened | (widened << np.uint64(1)) | (widened >> np.uint64(1))
            reach += 1
        grown[..., rise:] |= widened[..., : CELLS - rise]
        grown[..., : CELLS - rise] |= widened[..., rise:]
    return grown


def widen(regions: np.ndarray, down: int, across: int) -> np.ndarray:
    """Add every cell within so many rows and columns."""
    regions = regions.copy()
    for _ in range(min(across, CELLS)):
        regions |= (regions << np.uint64(1)) | (regions >> np.uint64(1))
    for _ in range(min(down, CELLS)):
        before = regions.copy()
        regions[..., 1:] |= before[..., :-1]
        regions[..., :-1] |= before[..., 1:]
    return regions


def area(regions: np.ndarray) -> np.ndarray:
    """The number of cells that are set."""
    return np.bitwise_count(regions).sum(axis=-1, dtype=np.int32)


def from_boxes(boxes: np.ndarray, height: int, width: int) -> np.ndarray:
    """A region for each x0 y0 x1 y1 box."""
    left, right = _cell_of(boxes[:, 0], width), _cell_of(boxes[:, 2] - 1, width)
    top, bottom = _cell_of(boxes[:, 1], height), _cell_of(boxes[:, 3] - 1, height)
    columns = (_ALL << left.astype(np.uint64)) & (_ALL >> (CELLS - 1 - right).astype(np.uint64))
    rows = np.arange(CELLS)
    return columns[:, None] * ((rows >= top[:, None]) & (rows <= bottom[:, None]))


def bounds(regions: np.ndarray, height: int, width: int) -> np.ndarray:
    """The x0 y0 x1 y1 box around each of a stack of regions, none of them empty."""
    columns, rows = _unpack(np.bitwise_or.reduce(regions, axis=1)), regions != 0
    xs, ys = (np.append(_first_pixels(length), length) for length in (width, height))
    right, bottom = (CELLS - cells[:, ::-1].argmax(axis=1) for cells in (columns, rows))
    return np.column_stack([xs[columns.argmax(axis=1)], ys[rows.argmax(axis=1)], xs[right], ys[bottom]])


def _first_pixels(length: int) -> np.ndarray:
    return np.arange(CELLS) * length // CELLS


def _cell_of(pixels: np.ndarray, length: int) -> np.ndarray:
    return np.searchsorted(_first_pixels(length), pixels, side="right") - 1


def _unpack(rows: np.ndarray) -> np.ndarray:
    return np.unpackbits(rows.astype("<u8").view(np.uint8), bitorder="little").reshape(-1, CELLS).astype(bool)


def _pack(cells: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.packbits(cells, axis=1, bitorder="little")).view("<u8").ravel()
