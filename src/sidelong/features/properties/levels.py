"""Reading a few pixels of an image of any size, on one scale."""

import numpy as np


def levels(pixels: np.ndarray) -> np.ndarray:
    """Float levels from 0 to 255."""
    return pixels.astype(np.float32) if pixels.dtype == np.uint8 else pixels.astype(np.float32) * 255


def evenly(length: int, count: int) -> np.ndarray:
    """`count` indices, one from the middle of each equal part of `length`."""
    return ((np.arange(count) + 0.5) * length / count).astype(np.intp)


def squares(pixels: np.ndarray, tops: np.ndarray, lefts: np.ndarray, side: int) -> np.ndarray:
    """The levels of the squares at these corners, as (squares, channels, side, side)."""
    windows = np.lib.stride_tricks.sliding_window_view(pixels, (side, side), (0, 1))
    return levels(windows[tops, lefts]).reshape(-1, pixels.shape[2], side, side)
