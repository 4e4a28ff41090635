"""Marks and lesions drawn with OpenCV, whose shapes and letters the detector's training never uses."""

import cv2
import numpy as np

_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_DUPLEX, cv2.FONT_HERSHEY_TRIPLEX)
_WORDS = ("RT BREAST 10:00", "Site B", "12.4 mm", "ID 40213", "AXIAL", "left lobe", "R")


def _caliper(pixels, rng, at, unit, pen):
    ends, symbol = (at - (3 * unit, unit), at + np.array([3 * unit, unit])), int(rng.integers(2))
    for end in ends:
        cv2.drawMarker(pixels, end.tolist(), pen[0], symbol, round(1.5 * unit), *pen[1:])
    for dot in np.linspace(*ends, 12 * rng.integers(2)).astype(int):
        cv2.circle(pixels, dot.tolist(), 0, *pen)


def _text(pixels, rng, at, unit, pen):
    corner, font = (at - (4 * unit, 0)).tolist(), int(rng.choice(_FONTS))
    cv2.putText(pixels, str(rng.choice(_WORDS)), corner, font, max(0.3, unit / 16), *pen)


def _ruler(pixels, rng, at, unit, pen):
    along = np.roll([1, 0], rng.integers(2))
    for step in range(-5, 6):
        foot = at + along * step * max(unit, 4 * pen[1])
        cv2.line(pixels, foot.tolist(), (foot + along[::-1] * unit * (1 + (step % 5 == 0))).tolist(), *pen)


def _ink(pixels, rng, at, unit, pen):
    dyed, turn = pixels.copy(), rng.uniform(0, 360)
    dye = rng.uniform((70, 20, 120), (120, 60, 180)).tolist()
    cv2.ellipse(
        dyed, at.tolist(), (4 * unit, 3 * unit), turn, 0, rng.uniform(20, 200), dye, unit, cv2.LINE_AA
    )
    cv2.addWeighted(dyed, 0.7, pixels, 0.3, 0, pixels)


def _doppler(pixels, rng, at, unit, pen):
    for colour in ((220, 30, 20), (20, 60, 230)):
        centre, axes = at + rng.integers(-3 * unit, 3 * unit, 2), rng.integers(unit // 2 + 1, 2 * unit, 2)
        cv2.ellipse(pixels, centre.tolist(), axes.tolist(), rng.uniform(0, 180), 0, 360, colour, cv2.FILLED)


def _other(pixels, rng, at, unit, pen):
    shape, far = rng.integers(4), (at + unit * rng.integers(3, 6, 2)).tolist()
    if shape == 0:
        cv2.arrowedLine(pixels, far, at.tolist(), *pen, tipLength=0.3)
    elif shape == 1:
        cv2.circle(pixels, at.tolist(), 3 * unit, *pen)
    else:
        cv2.rectangle(pixels, at.tolist(), far, pen[0], pen[1] if shape == 2 else cv2.FILLED)


DRAWINGS = {draw.__name__[1:]: draw for draw in (_caliper, _text, _ruler, _ink, _doppler, _other)}


def drawn(kind, pixels, rng):
    """A colour copy of uint8 pixels with one mark, which is dark where the picture is light."""
    pixels = np.broadcast_to(pixels, (*pixels.shape[:2], 3)).copy()
    at = (rng.uniform(0.25, 0.75, 2) * pixels.shape[1::-1]).astype(int)
    unit = max(4, round(min(pixels.shape[:2]) * rng.uniform(0.015, 0.035)))
    light = pixels[at[1] - 3 * unit : at[1] + 3 * unit, at[0] - 3 * unit : at[0] + 3 * unit].mean() > 140
    colours = [(0, 0, 0)] if light else [(255, 255, 255), (255, 255, 255), (255, 255, 0), (0, 255, 120)]
    pen = colours[rng.integers(len(colours))], max(1, unit // 7), int(rng.choice((cv2.LINE_8, cv2.LINE_AA)))
    DRAWINGS[kind](pixels, rng, at, unit, pen)
    return pixels


def saturated_lesion(rng):
    """A slice of 48 to 256 px through a body, and a sharp ball or ellipsoid in it that is at full white."""
    side = int(rng.choice((48, 64, 128, 256)))
    tissue = cv2.GaussianBlur(rng.normal(size=(side, side)), (0, 0), rng.uniform(0.3, 3))
    body = np.hypot(*np.indices((side, side)) - side / 2) < side * rng.uniform(0.4, 0.75)
    pixels = (
        (body * (rng.uniform(40, 140) + tissue / tissue.std() * rng.uniform(2, 15)))
        .clip(0, 255)
        .astype(np.uint8)
    )
    axes = np.maximum(2, side * rng.uniform(0.03, 0.15) * np.array([1, rng.choice((1, 0.7))])).astype(int)
    centre = (rng.uniform(0.35, 0.65, 2) * side).astype(int)
    cv2.ellipse(pixels, centre.tolist(), axes.tolist(), rng.uniform(0, 180), 0, 360, 255, cv2.FILLED)
    return pixels[..., None]
