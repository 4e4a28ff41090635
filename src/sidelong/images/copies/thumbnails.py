"""The small grey picture by which images are compared."""

import numpy as np
from PIL import Image

SIDE = 128


def thumbnail(pixels: np.ndarray) -> np.ndarray:
    """Squeeze what `Sample.read` returns into a (128, 128) uint8 picture, whatever its aspect ratio."""
    plain = pixels[..., 0] if pixels.shape[2] == 1 else pixels
    if pixels.dtype == np.uint8:
        small = Image.fromarray(plain).convert("L").resize((SIDE, SIDE), Image.Resampling.HAMMING)
        return np.array(small)
    grey = plain if plain.ndim == 2 else plain @ np.array([0.299, 0.587, 0.114], np.float32)
    small = Image.fromarray(grey.astype(np.float32, copy=False)).resize(
        (SIDE, SIDE), Image.Resampling.HAMMING
    )
    return np.rint(np.clip(np.nan_to_num(np.array(small)), 0, 1) * 255).astype(np.uint8)
