"""Cues to plant in an image: the marks and processing traces that really set classes apart.

Each takes uint8 (height, width, 3) pixels and a strength at which 1 is the benchmark's setting.
"""

import io
from collections.abc import Callable

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

from sidelong.io.sample import Box

_WHITE = (240, 240, 240)

# Where each mark usually sits, as shares of the width and height. It strays from there by up to `_JITTER`.
PLACES = {
    "square": (0.1, 0.1),
    "cross": (0.88, 0.86),
    "ring": (0.12, 0.86),
    "text": (0.82, 0.09),
    "ruler": (0.94, 0.5),
}
_JITTER = 0.05


def _draw(kind: str, pen: ImageDraw.ImageDraw, x: float, y: float, r: float) -> Box:
    """Draw a mark about `r` pixels in radius around (x, y), and return its box."""
    line = max(1, round(r / 5))
    box: tuple[float, ...] = (x - r, y - r, x + r, y + r)
    if kind == "square":
        box = (x - r * 0.7, y - r * 0.7, x + r * 0.7, y + r * 0.7)
        pen.rectangle(box, fill=_WHITE)
    elif kind == "cross":
        pen.line((x - r, y, x + r, y), fill=_WHITE, width=line)
        pen.line((x, y - r, x, y + r), fill=_WHITE, width=line)
    elif kind == "ring":
        pen.ellipse(box, outline=_WHITE, width=line)
    elif kind == "text":
        font = ImageFont.load_default(max(6, round(r * 1.7)))
        pen.text((x, y), "AP SUP", fill=_WHITE, font=font, anchor="mm")
        box = pen.textbbox((x, y), "AP SUP", font=font, anchor="mm")
    else:
        box = (x - r / 2, y - 2 * r, x + r / 2, y + 2 * r)
        for tick in np.linspace(box[1], box[3], 5):
            pen.line((box[0], tick, box[2], tick), fill=_WHITE, width=line)
    x0, y0, x1, y1 = box
    return int(x0), int(y0), int(x1) + 1, int(y1) + 1


def _blur(pixels: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    return ndimage.gaussian_filter(pixels.astype(np.float32), (strength, strength, 0))


def _compression(pixels: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=max(5, round(100 - 50 * strength)))
    return np.asarray(Image.open(buffer))


def _colour(pixels: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    return pixels * (1 + strength * np.array([0.06, 0, -0.06], np.float32))


def _contrast(pixels: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    mean = np.float32(pixels.mean())
    return (pixels - mean) * (1 + 0.3 * strength) + mean


def _gamma(pixels: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    return (255 * (np.arange(256, dtype=np.float32) / 255) ** (1 - 0.25 * strength))[pixels]


def _vignetting(pixels: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in pixels.shape[:2])
    return pixels * (1 - 0.25 * strength * (y[:, None] ** 2 + x**2))[..., None]


def _noise(pixels: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    return pixels + 3 * strength * rng.standard_normal((*pixels.shape[:2], 1), np.float32)


def _waves(period: float, degrees: float) -> Callable[[np.ndarray, float, np.random.Generator], np.ndarray]:
    def stripes(pixels: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
        height, width = pixels.shape[:2]
        y, x = np.indices((height, width), np.float32, sparse=True)
        turns = (y * np.cos(np.radians(degrees)) + x * np.sin(np.radians(degrees))) / period + rng.random()
        return pixels + 2 * strength * np.sin(2 * np.pi * turns.astype(np.float32))[..., None]

    return stripes


SPREAD: dict[str, Callable[[np.ndarray, float, np.random.Generator], np.ndarray]] = {
    "colour": _colour,
    "blur": _blur,
    "compression": _compression,
    "contrast": _contrast,
    "gamma": _gamma,
    "vignetting": _vignetting,
    "noise": _noise,
    "stripes": _waves(7, 0),
    "slanted_stripes": _waves(5, 60),
}
KINDS = [*PLACES, *SPREAD]


def plant(
    kind: str, pixels: np.ndarray, rng: np.random.Generator, strength: float = 1.0
) -> tuple[np.ndarray, Box | None]:
    """A copy of `pixels` with the cue in it, and the cue's box if it is a mark."""
    if kind in SPREAD:
        return np.clip(np.round(SPREAD[kind](pixels, strength, rng)), 0, 255).astype(np.uint8), None
    image = Image.fromarray(pixels)
    x, y = (PLACES[kind] + rng.uniform(-_JITTER, _JITTER, 2)) * image.size
    box = _draw(kind, ImageDraw.Draw(image), x, y, max(2.0, 0.02 * strength * min(image.size)))
    return np.asarray(image), box
