"""An image at a size that a person can judge, as a JPEG in the cache, so that a rerun decodes nothing."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from sidelong.cache import Cache
from sidelong.features import tiles
from sidelong.io.sample import Box

SIDE, _QUALITY = 1024, 85
_CLOSE_SIDE = 144


@dataclass(frozen=True)
class Previews:
    """Of one sample."""

    cache: Cache
    content: str  # its fingerprint
    read: Callable[[], np.ndarray]

    def whole(self) -> tuple[bytes, tuple[int, int]]:
        """And the height and width of the image itself."""
        entry = self._entry(None, SIDE)
        height, width = entry["shape"].tolist()
        return entry["jpeg"].tobytes(), (height, width)

    def close_up(self, box: Box) -> bytes:
        return self._entry(box, _CLOSE_SIDE)["jpeg"].tobytes()

    def _entry(self, box: Box | None, side: int) -> dict[str, np.ndarray]:
        key = hashlib.sha256(f"preview {side} {box} {self.content}".encode()).hexdigest()[:40]
        if (entry := self.cache.get(key)) is None:
            pixels = self.read()
            image = tiles.to_image(pixels[box[1] : box[3], box[0] : box[2]] if box else pixels)
            entry = {
                "jpeg": np.frombuffer(jpeg(image, side, _QUALITY), np.uint8),
                "shape": np.array(pixels.shape[:2]),
            }
            self.cache.put(key, entry)
        return entry


def jpeg(image: Image.Image, side: int, quality: int) -> bytes:
    """Shrinks `image` in place."""
    image.thumbnail((side, side), Image.Resampling.HAMMING, reducing_gap=1)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
