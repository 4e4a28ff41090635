"""Labelled crops: a background, lookalikes, marks, and what saving and resizing do to them."""

import io

import numpy as np
from PIL import Image

from drawn_marks import letters, lookalikes, on_skin, overlays, shapes, textures
from drawn_marks.canvas import SIDE, Canvas, pick, spread

_SHARES = {"ultrasound": 0.12, "skin": 0.2, "radiograph": 0.07, "shoulder": 0.27, "slice": 0.18}
_SHARES |= {"colour": 0.09, "tissue": 0.03, "section": 0.034, "glow": 0.003, "digit": 0.003}
_UNMARKED = 0.36
_COLD = np.array([0.7, 0.85, 1.15])
_TONES = {"ultrasound": ((0.55, 1.3), (0.9, 1.6)), "radiograph": ((0.9, 2.5), (0.6, 1.1))}  # gamma and gain

_ANYWHERE = (
    [overlays.caliper] * 3
    + [letters.text] * 4
    + [shapes.other] * 5
    + [overlays.scale] * 2
    + [letters.side_marker]
)
_MARKS = {
    "ultrasound": _ANYWHERE + [overlays.caliper, overlays.doppler] * 2,
    "skin": _ANYWHERE + [on_skin.ruler] * 26 + [on_skin.ink] * 14 + [on_skin.sticker],
    "radiograph": _ANYWHERE + [letters.side_marker] * 12,
    "shoulder": [letters.side_marker] * 7 + [letters.text],
    "tissue": [*_ANYWHERE, overlays.doppler],
    "colour": [*_ANYWHERE, on_skin.ruler],
}
_COMMON = {
    lookalikes.specks: 0.15,
    lookalikes.vessels: 0.1,
    lookalikes.lesion: 0.17,
    lookalikes.stripes: 0.04,
    lookalikes.saturated: 0.06,
}
_LOOKALIKES = {
    "skin": _COMMON | {lookalikes.hair: 0.3, lookalikes.bubbles: 0.15},
    "radiograph": _COMMON | {lookalikes.wires: 0.25, lookalikes.folds: 0.08},
    "ultrasound": _COMMON | {lookalikes.folds: 0.06},
    "tissue": _COMMON | {lookalikes.folds: 0.3, lookalikes.lesion: 0.3, lookalikes.saturated: 0.4},
    "shoulder": {lookalikes.wires: 0.08},
    "slice": {lookalikes.specks: 0.1, lookalikes.saturated: 0.2},
}


def _window(rng, picture, side, spot=None):
    """A part of a picture, resampled to this side. It holds `spot`, or is random and often at the edge."""
    size = min(SIDE * spread(rng, 0.7, 1.9 if spot is None else 1.4), *picture.size)
    room = np.subtract(picture.size, size)
    corner = rng.uniform(-0.1, 1.1, 2) * room if spot is None else spot - rng.uniform(0.15, 0.85, 2) * size
    x, y = corner.clip(0, room)
    window = picture.resize((side, side), Image.Resampling.BICUBIC, (x, y, x + size, y + size))
    return np.asarray(window.convert("RGB"), np.float32)


def _background(rng, pictures, traps, modality, side):
    if modality not in pictures:
        return getattr(textures, modality)(rng, side)
    if traps.get(modality) and rng.random() < (0.65 if modality == "slice" else 0.3):
        picture, spot = pick(rng, traps[modality])
    else:
        picture, spot = pick(rng, pictures[modality]), None
    pixels = _window(rng, picture, side, spot)
    if modality != "ultrasound" or rng.random() < 0.15:
        pixels = np.rot90(pixels, rng.integers(4))
    grey = modality in ("ultrasound", "radiograph", "shoulder", "slice")
    if rng.random() < {"skin": 0, "colour": 0.15}.get(modality, 0.5):
        pixels = pixels[..., [1, 1, 1]]
    if modality == "radiograph" and rng.random() < 0.12:
        pixels = 255 - pixels
    gamma, gain = _TONES.get(modality, ((0.7, 1.4), (0.8, 1.15)))
    pixels = 255 * (pixels / 255) ** spread(rng, *gamma) * spread(rng, *gain)
    if rng.random() < 0.4:
        pixels = pixels + (pixels - pixels.mean((0, 1))) * rng.uniform(-0.3, 1 if grey else 0.5)
    if not grey or rng.random() < 0.15:
        pixels = pixels * rng.normal(1, 0.06, 3)
    if modality == "skin" and rng.random() < 0.1:  # a camera's cold white balance
        pixels = pixels * (1 + rng.uniform(0.3, 1) * (_COLD * pixels.max() / (pixels.max((0, 1)) + 1) - 1))
    return np.array(pixels.clip(0, 255), np.float32, order="C")


def _saved(rng, pixels):
    if rng.random() < 0.3:
        pixels = pixels + spread(rng, 1, 9) * rng.standard_normal((*pixels.shape[:2], 1), np.float32)
    image = Image.fromarray(pixels.clip(0, 255).astype(np.uint8))
    if rng.random() < 0.45:
        file = io.BytesIO()
        image.save(file, "JPEG", quality=int(100 - spread(rng, 5, 75)))
        image = Image.open(file)
    shift = rng.uniform(0, 0.6, 2) * (rng.random() < 0.7)  # an image is seldom resized by a whole factor
    return np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR, (*shift, *image.size)))


def crop(rng, pictures, traps):
    modality = str(rng.choice(list(_SHARES), p=list(_SHARES.values())))
    side = round(SIDE * pick(rng, (1, 1, rng.uniform(1, 1.8), rng.uniform(1, 1.4), rng.uniform(0.5, 1), 0.5)))
    canvas = Canvas(rng, _background(rng, pictures, traps, modality, side), modality)
    for lookalike, chance in _LOOKALIKES.get(modality, _COMMON).items():
        if rng.random() < chance:
            lookalike(canvas)
    if modality == "skin" and rng.random() < 0.1:  # in grey, hair and pigment pass for other anatomy
        grey = canvas.pixels[..., [2, 2, 2]]
        canvas = Canvas(rng, np.ascontiguousarray(pick(rng, (grey, 230 - grey))), modality := "tissue")
    if modality == "tissue" and rng.random() < 0.2:
        lookalikes.symmetry(canvas)
    if rng.random() < (0.3 if modality == "colour" else 0.16):
        lookalikes.edge(canvas)
    canvas.pixels = canvas.pixels.clip(0, 255)
    if rng.random() > _UNMARKED / (3 if modality == "shoulder" else 1) and modality != "digit":
        for _ in range(pick(rng, (1, 1, 1, 1, 2))):
            pick(rng, _MARKS.get(modality, _ANYWHERE))(canvas)
    return _saved(rng, canvas.pixels), canvas.labels


def crops(seed, count, pictures, traps):
    """uint8 pixels (count, SIDE, SIDE, 3), and labels: 0 for no mark, 1 + a kind's index, or `UNSURE`.

    `traps` are, by modality, the pictures and places that the network has lately taken for marks.
    """
    rng = np.random.default_rng(seed)
    return map(np.stack, zip(*(crop(rng, pictures, traps) for _ in range(count)), strict=True))
