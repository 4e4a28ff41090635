"""Burned-in text, and the lead letters that mark a radiograph's side."""

import string
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scipy import ndimage

from drawn_marks.canvas import SIDE, heading, pick, spread

_FAMILIES = ("DejaVuSans*", "DejaVuSerif*", "STIXGeneral*", "cmss10", "cmtt10", "cmr10", "Liberation*")
_BITMAP_FONT = ImageFont.load_default_imagefont()
_WORDS = ("R", "L", "R", "L", "AP", "PA", "RT", "LT", "PORTABLE", "SUPINE", "LEFT", "cm", "Dist", "MLO", "CC")


@cache
def _font_files():
    folders = Path(matplotlib.get_data_path()), Path("/usr/share/fonts")
    found = {p.name: p for folder in folders for name in _FAMILIES for p in folder.rglob(f"{name}.ttf")}
    return [None] * 5 + [found[name] for name in sorted(found) if "Display" not in name]


@cache
def _font(file, size):
    if file is None:
        return ImageFont.load_default(size)
    return ImageFont.truetype(file, size, layout_engine=ImageFont.Layout.BASIC)


def lettering(rng, words, size, smooth=True):
    font = _font(pick(rng, _font_files()), int(max(6, size if size < 24 else size // 4 * 4)))
    if 9 < size < 15 and rng.random() < 0.15:
        font = _BITMAP_FONT
    left, top, right, bottom = font.getbbox(words)
    picture = Image.new("L", (right - left + 2, bottom - top + 2))
    draw = ImageDraw.Draw(picture)
    draw.fontmode = "L" if smooth or size < 10 else "1"
    draw.text((1 - left, 1 - top), words, 255, font)
    return picture


def _phrase(rng):
    def word():
        if rng.random() < 0.3:
            return pick(rng, _WORDS)
        letters = pick(rng, [string.ascii_uppercase] * 3 + [string.ascii_lowercase, string.digits + ".:/-"])
        return "".join(rng.choice(list(letters), rng.integers(2, 8)))

    return " ".join(word() for _ in range(rng.integers(1, 3)))


def text(canvas):
    rng = canvas.rng
    pen, centre = canvas.pen(pick(rng, (1, 1, 2))), canvas.place(5)
    size = spread(rng, 7, 34)
    turn = pick(rng, [0] * 12 + [90, rng.normal(0, 12), rng.normal(0, 12)])
    stretch = rng.uniform(0.6, 1.3) if rng.random() < 0.4 else 1
    if rng.random() < 0.12:  # cut by the picture's edge
        centre[rng.integers(2)] = pick(rng, (1, SIDE - 1))
    for row in range(pick(rng, (1, 1, 1, 2, 3))):
        picture = lettering(rng, _phrase(rng), size * pen.zoom, rng.random() < 0.8)
        picture = picture.resize((max(1, round(picture.width * stretch)), picture.height))
        picture = picture.rotate(turn, Image.Resampling.BILINEAR, expand=True)
        pen.stamp(picture, centre + heading(np.radians(90 - turn)) * row * size * 1.25)
    cover = pen.cover()
    if rng.random() < 0.08:  # on a plate
        canvas.paint(ndimage.maximum_filter(cover > 0.2, int(size * 0.6) + 1).astype(np.float32), 0)
    canvas.lay("text", cover, ndimage.grey_closing(cover, 5))


def _lead(rng, pen, letter, size, mirrored, turn, place):
    """Lead letters are bold, and an L is often two plain bars."""
    side = max(5, round(size * pen.zoom))
    if letter == "L" and rng.random() < 0.7:
        picture = Image.new("L", (round(side * rng.uniform(0.42, 0.62)), round(side * 0.75)), 255)
        bar = max(1, round(side * rng.uniform(0.1, 0.21)))
        picture.paste(0, (bar, 0, picture.width, picture.height - bar))
    else:
        picture = lettering(rng, letter, side)
        picture = picture.resize((max(1, round(picture.width * rng.uniform(0.65, 1.2))), picture.height))
    picture = ImageOps.mirror(picture) if mirrored else picture
    pen.stamp(picture.rotate(turn, Image.Resampling.BILINEAR, expand=True), place)


def side_marker(canvas):
    """A letter that may be mirrored, ringed, cut from a disc, or followed by a radiographer's initials."""
    rng, pen, centre = canvas.rng, canvas.pen(3), canvas.place(5)
    film = canvas.modality in ("radiograph", "shoulder")  # where a small letter cannot be bone or glare
    size = spread(rng, 9, 20) if film and rng.random() < 0.6 else spread(rng, 12, 44)
    style = pick(rng, ("plain",) * 5 + ("initials",) * 3 + ("ring", "disc"))
    turn = pick(rng, (0, rng.normal(0, 15), rng.normal(0, 15), rng.uniform(0, 360) * film))
    mirrored = rng.random() < 0.4
    _lead(rng, pen, pick(rng, "R" * 6 + "L" * 12 + "DDABPEGS"), size, mirrored, turn, centre)
    if style == "initials":
        initials = "".join(rng.choice(list(string.ascii_uppercase + string.digits), rng.integers(2, 4)))
        below = centre + heading(np.radians(90 - turn)) * size * 0.7
        _lead(rng, pen, initials, size * 0.5, mirrored, turn, below)
    if style == "ring":
        pen.disc(centre, size * 0.7, size / 14)
    cover = labelled = pen.cover(pick(rng, (0, rng.uniform(0.3, 0.8))))
    if style == "disc":
        pen.disc(centre, size * 0.7)
        labelled = pen.cover()
        cover = (labelled - cover).clip(0)
    colour = 0 if style == "disc" and rng.random() < 0.5 else None
    if film and style != "disc" and rng.random() < 0.7:  # lead adds to the shadow of what lies under it
        colour = min(
            255,
            canvas.pixels[int(centre[1] * pen.zoom / 3), int(centre[0] * pen.zoom / 3), 1]
            + spread(rng, 50, 220),
        )
    canvas.lay("text", cover, ndimage.grey_closing(labelled, 5), colour)
