"""Generated images that look alike without being copies, and edits that make copies.

The tests and benchmarks/duplicates.py share them. Images are (height, width) uint8 arrays.
"""

import io

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

SIDE = 256
Y, X = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j].astype(np.float32)


def _field(rng, cells):
    coarse = Image.fromarray(rng.standard_normal((cells, cells), np.float32))
    return np.asarray(coarse.resize((SIDE, SIDE), Image.Resampling.BICUBIC))


def _bytes(values):
    return np.rint(np.clip(values, 0, 255)).astype(np.uint8)


def _oval(x, y, width, height):
    return np.clip((1 - np.hypot((X - x) / width, (Y - y) / height)) * 20, 0, 1)


def tissue(rng):
    return _bytes(120 + 25 * _field(rng, 6) + 15 * _field(rng, 20) + 12 * _field(rng, 90))


def chest(rng):
    """The same lungs and ribs in every image, a little moved, with faint markings of its own."""
    x, y, size, pitch = rng.normal(0, 0.015, 4)
    lungs = sum(_oval(x + side, y, 0.33 + size, 0.75 + size) for side in (-0.42, 0.42))
    ribs = np.sin((24 + 20 * pitch) * (Y - y - 0.5 * (X - x) ** 2))
    return _bytes(180 - lungs * (100 - 18 * ribs) + 4 * _field(rng, 8) + 2 * _field(rng, 70))


def smooth(rng):
    """A phantom without any noise: one body, and a spot that moves."""
    return _bytes(
        20 + 120 * _oval(0, 0, 0.8, 0.9) + 60 * _oval(*rng.uniform(-0.5, 0.5, 2), *rng.uniform(0.08, 0.2, 2))
    )


def noisy(rng):
    """One phantom, with fresh noise."""
    return _bytes(smooth(np.random.default_rng(0)) + 4 * _field(rng, SIDE))


def framed(rng, window=0.4):
    """A small scan in a textured frame that never changes, 84% of the picture by default."""
    return np.where(np.maximum(abs(X), abs(Y)) < window, tissue(rng), tissue(np.random.default_rng(0)))


def overlaid(rng):
    """A faint scan under the same bright grid and text."""
    image = Image.fromarray(tissue(rng) // 4)
    draw = ImageDraw.Draw(image)
    for at in range(8, SIDE, 48):
        draw.line([(at, 0), (at, SIDE)], fill=255)
        draw.text((4, at), "GENERAL HOSPITAL   12 MHz   GAIN 54   DEPTH 4 cm", fill=255)
    return np.asarray(image)


def nearly_blank(rng):
    """Black, half the time with one small speck."""
    return _bytes(200 * rng.integers(2) * _oval(*rng.uniform(-0.9, 0.9, 2), 0.03, 0.03))


def resized(image, rng):
    scale = rng.uniform(0.5, 1.5)
    size = (round(image.shape[1] * scale), round(image.shape[0] * scale))
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.BICUBIC))


def recompressed(image, rng):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG", quality=int(rng.integers(50, 90)))
    return np.asarray(Image.open(file))


def cropped(image, rng, most=0.08):
    top, left, bottom, right = (rng.uniform(0, most, 4) * np.tile(image.shape, 2)).astype(int)
    return image[top : image.shape[0] - bottom, left : image.shape[1] - right]


def brightened(image, rng):
    curved = _bytes(255 * (image / 255) ** rng.uniform(0.75, 1.3))
    return np.asarray(ImageEnhance.Brightness(Image.fromarray(curved)).enhance(rng.uniform(0.7, 1.15)))


def annotated(image, rng):
    """A caption, and a pair of callipers joined by a line."""
    marked = Image.fromarray(image)
    draw, size = ImageDraw.Draw(marked), np.array(marked.size)
    draw.text(tuple(rng.uniform(0.05, [0.5, 0.9]) * size), "LEFT BREAST", fill=255, font_size=size[1] / 20)
    ends = [tuple(end) for end in rng.uniform(0.3, 0.7, (2, 2)) * size]
    draw.line(ends, fill=255)
    for end in ends:
        draw.text(end, "+", fill=255, font_size=size[1] / 14, anchor="mm")
    return np.asarray(marked)


def augmented(image, rng):
    """As a training library exports it: tilted by any angle, zoomed, shifted, perhaps flipped, as a JPEG."""
    size = np.array(image.shape[::-1])
    angle = rng.uniform(-1, 1) * rng.choice((25, 180))
    warp = cv2.getRotationMatrix2D((size / 2).tolist(), angle, rng.uniform(0.85, 1.2))
    warp[:, 2] += rng.uniform(-0.1, 0.1, 2) * size
    corners = int(rng.choice((cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT)))
    flipped = np.ascontiguousarray(image[:, :: rng.choice((-1, 1))])
    return recompressed(cv2.warpAffine(flipped, warp, size.tolist(), borderMode=corners), rng)


def all_edits(image, rng):
    for edit in (annotated, cropped, brightened, resized, recompressed):
        image = edit(image, rng)
    return image


LOOK_ALIKES = (chest, smooth, noisy, framed, overlaid, nearly_blank)
EDITS = (resized, recompressed, brightened, cropped, annotated, all_edits)
