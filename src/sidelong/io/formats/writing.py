"""Writing a picture without loss."""

from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

_PNG = imagecodecs.PNG


def suffix_for(pixels: np.ndarray) -> str:
    return ".png" if pixels.dtype in (np.uint8, np.uint16) else ".tif"


def write_picture(stem: Path, pixels: np.ndarray) -> Path:
    """Write (height, width, 1 or 3) pixels as PNG if it can hold them, or else as TIFF. Gives the path."""
    path = stem.with_name(stem.name + suffix_for(pixels))
    plain = np.ascontiguousarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".png":
        path.write_bytes(
            imagecodecs.png_encode(plain, level=1, strategy=_PNG.STRATEGY.RLE, filter=_PNG.FILTER.SUB)
        )
    else:
        tifffile.imwrite(
            path, plain, photometric="rgb" if plain.ndim == 3 else "minisblack", compression="zlib"
        )
    return path
