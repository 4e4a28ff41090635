"""A crop being made: its pixels, its labels, and the pens and random fields that draw on it."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from scipy import ndimage

from sidelong.features.marks import KINDS
from sidelong.features.segmenter import CELL

SIDE = 96  # of a crop at the network's working scale; all lengths here are in those pixels
CELLS = SIDE // CELL
UNSURE = 255  # the label of a cell that teaches nothing
COLOURS = [(255, 255, 0), (240, 220, 60), (0, 255, 0), (0, 255, 255), (255, 30, 30), (255, 150, 0)]
COLOURS += [(70, 130, 255), (255, 0, 255), (150, 220, 150)]


def spread(rng, low, high):
    """A draw that is uniform in its logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def pick(rng, options):
    return options[rng.integers(len(options))]


def heading(angle):
    return np.array([np.cos(angle), np.sin(angle)])


def rectangle(centre, half):
    return centre + half * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])


def field(rng, side, across, down=None):
    """Smooth noise of unit spread, with about this many bumps across and down."""
    coarse = rng.standard_normal((int(down or across) + 2, int(across) + 2), np.float32)
    noise = np.asarray(Image.fromarray(coarse).resize((side, side), Image.Resampling.BICUBIC))
    return (noise - noise.mean()) / (noise.std() + 1e-6)


def curve(rng, start, length, bend, angle=None, steps=12):
    turns = np.cumsum(rng.normal(rng.normal(0, bend), bend, steps))
    angles = turns + (rng.uniform(0, 7) if angle is None else angle)
    return start + np.cumsum(heading(angles).T * length / steps, axis=0)


def blob(rng, centre, radius, rough):
    angles = np.linspace(0, 2 * np.pi, 49)
    waves = sum(rng.normal(0, rough / k**0.7) * np.cos(k * angles + rng.uniform(0, 7)) for k in range(2, 9))
    return centre + heading(angles).T * (radius * np.exp(waves))[:, None] * rng.uniform(0.75, 1.25, 2)


class Pen:
    """Draws one layer of coverage. With `fine` above 1 it draws larger and reduces, which smooths edges."""

    def __init__(self, side, fine):
        self.fine, self.zoom = fine, side * fine / SIDE
        self.image = Image.new("L", (side * fine,) * 2)
        self.draw = ImageDraw.Draw(self.image)

    def _at(self, points):
        return np.round(np.asarray(points) * self.zoom).ravel().tolist()

    def line(self, points, width, level=255):
        width = max(1, round(width * self.zoom))
        self.draw.line(self._at(points), level, width, "curve" if width > 5 else None)

    def fill(self, points, level=255):
        self.draw.polygon(self._at(points), level)

    def disc(self, centre, radius, width=None, level=255):
        box = self._at([centre - radius, centre + radius])
        if width:
            self.draw.ellipse(box, outline=level, width=max(1, round(width * self.zoom)))
        else:
            self.draw.ellipse(box, level)

    def stamp(self, picture, centre):
        x, y = self._at(centre)
        self.draw.bitmap((int(x) - picture.width // 2, int(y) - picture.height // 2), picture, 255)

    def cover(self, blur=0.0):
        image = self.image.reduce(self.fine)
        if blur:
            image = image.filter(ImageFilter.GaussianBlur(blur * self.zoom / self.fine))
        return np.asarray(image, np.float32) / 255


class Canvas:
    """Float RGB pixels at the resolution of the made-up file, which `SIDE` need not be."""

    def __init__(self, rng, pixels, modality):
        self.rng, self.pixels, self.modality = rng, pixels, modality
        self.side = len(pixels)
        self.labels = np.zeros((CELLS, CELLS), np.uint8)

    def pen(self, fine=2):
        return Pen(self.side, fine)

    def field(self, across, down=None):
        return field(self.rng, self.side, across, down)

    def place(self, margin=12):
        return self.rng.uniform(margin, SIDE - margin, 2)

    def paint(self, cover, colour):
        self.pixels += cover[..., None] * (np.asarray(colour, np.float32) - self.pixels)

    def stain(self, cover, colour):
        """Darken as a dye does, leaving the texture beneath."""
        self.pixels *= 1 - cover[..., None] * (1 - np.asarray(colour, np.float32) / 255)

    def lay(self, kind, cover, labelled=None, colour=None):
        """Paint `cover` in a colour that stands out, sometimes with a shadow or a dark edge."""
        rng, before = self.rng, self.pixels.copy()
        beneath = (before[..., 1] * cover).sum() / (cover.sum() + 1e-6)
        if colour is None:
            chance = rng.random()
            if chance < 0.22:
                colour = pick(rng, COLOURS)
            elif beneath > 205 or (chance < 0.38 and beneath > 70):
                colour = rng.uniform(0, 35)
            else:
                colour = 255 if chance > 0.75 else rng.uniform(min(250, max(150, beneath + 60)), 255)
            if np.mean(colour) > 100 and rng.random() < 0.2:
                edge = (
                    np.roll(cover, (1, 1), (0, 1)) if rng.random() < 0.5 else ndimage.maximum_filter(cover, 3)
                )
                self.paint(edge, 0)
        self.paint(cover * (1 if rng.random() < 0.8 else rng.uniform(0.6, 1)), colour)
        self.label(kind, cover if labelled is None else labelled, before, least=22)

    def label(self, kind, cover, before, least=14):
        """Label the cells under `cover`, unless the mark changed the pixels `before` too little to see."""
        cells = np.asarray(Image.fromarray(cover).resize((CELLS, CELLS), Image.Resampling.BOX))
        cells = cells > 0.12 * np.clip(cells.max(), 0.05, 0.35)  # one pixel of a dotted line is enough
        change = np.abs(self.pixels - before).reshape(-1)
        seen = (change > least).sum() / 3 * (SIDE / self.side) ** 2 >= 10 and cells.sum() >= 3
        near = ndimage.binary_dilation(cells, np.ones((3, 3), bool))
        self.labels[near & (self.labels == 0)] = UNSURE
        if seen:
            self.labels[cells] = 1 + KINDS.index(kind)
