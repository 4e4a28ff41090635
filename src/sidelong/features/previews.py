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
_NEARLY = 0.8


@dataclass(frozen=True)
class Previews:
    """Of one sample."""

    cache: Cache
    content: str  # its fingerprint
    read: Callable[[], np.ndarray]

    def whole(self) -> tuple[bytes, tuple[int, int]]:
        """And the height and width of the image itself."""
        entry = self._entry(None, SIDE, self._reduced)
        height, width = entry["shape"].tolist()
        return entry["jpeg"].tobytes(), (height, width)

    def close_up(self, box: Box) -> bytes:
        """From the whole preview if that is fine enough, since the file may take far longer to decode."""

        def cut_out() -> tuple[Image.Image, tuple[int, ...]]:
            content, shape = self.whole()
            preview = Image.open(io.BytesIO(content))
            x0, y0, x1, y1 = np.rint(np.multiply(box, max(preview.size) / max(shape))).astype(int).tolist()
            if max(x1 - x0, y1 - y0) >= _CLOSE_SIDE and min(x1 - x0, y1 - y0) > 0 and max(shape) > SIDE:
                return preview.crop((x0, y0, x1, y1)), shape
            return tiles.to_image(self.read()[box[1] : box[3], box[0] : box[2]]), shape

        return self._entry(box, _CLOSE_SIDE, cut_out)["jpeg"].tobytes()

    def _reduced(self) -> tuple[Image.Image, tuple[int, ...]]:
        """By a whole factor where that leaves nearly the full side, which is several times quicker."""
        image = tiles.to_image(pixels := self.read())
        factor = -(-max(image.size) // SIDE)
        return image.reduce(factor if max(image.size) >= _NEARLY * factor * SIDE else 1), pixels.shape[:2]

    def _entry(
        self, box: Box | None, side: int, make: Callable[[], tuple[Image.Image, tuple[int, ...]]]
    ) -> dict[str, np.ndarray]:
        key = hashlib.sha256(f"preview {side} {box} {self.content}".encode()).hexdigest()[:40]
        if (entry := self.cache.get(key)) is None:
            image, shape = make()
            entry = {"jpeg": np.frombuffer(jpeg(image, side, _QUALITY), np.uint8), "shape": np.array(shape)}
            self.cache.put(key, entry)
        return entry


def jpeg(image: Image.Image, side: int, quality: int) -> bytes:
    """Shrinks `image` in place."""
    image.thumbnail((side, side), Image.Resampling.HAMMING, reducing_gap=1)
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=quality)
    return buffer.getvalue()
