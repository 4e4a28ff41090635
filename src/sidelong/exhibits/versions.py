"""Versions of one image, side by side."""

import numpy as np

from sidelong.exhibits.album import display_name
from sidelong.features import tiles
from sidelong.features.previews import jpeg
from sidelong.io.sample import Box, Sample
from sidelong.results.exhibits import SideBySide, View

_SIDE, _CLOSE_SIDE, _QUALITY = 400, 240, 80
_LEAST_CLOSE_UP, _MOST_CLOSE_UP = 0.15, 0.6  # of the image's side


def side_by_side(
    sample: Sample, label: str, versions: dict[str, np.ndarray], box: Box | None = None
) -> SideBySide:
    """`box` is around the change, in the first version."""
    first = next(iter(versions.values()))
    alike = all(pixels.shape[:2] == first.shape[:2] for pixels in versions.values())
    near = _around(box, first.shape[1::-1]) if box and alike else None
    views = []
    for title, pixels in versions.items():
        image = tiles.to_image(pixels)
        close_up = jpeg(image.crop(near), _CLOSE_SIDE, _QUALITY) if near else b""
        views.append(View(title, jpeg(image, _SIDE, _QUALITY), close_up))
    return SideBySide(display_name(sample), label, views)


def _around(box: Box, sides: tuple[int, ...]) -> Box | None:
    corner, far = np.reshape(box, (2, 2))
    if ((far - corner) / sides).min() > _MOST_CLOSE_UP:
        return None
    size = np.minimum(np.maximum(1.3 * (far - corner), _LEAST_CLOSE_UP * max(sides)), sides).astype(int)
    x, y = ((corner + far - size) // 2).clip(0, sides - size).tolist()
    return x, y, x + int(size[0]), y + int(size[1])
