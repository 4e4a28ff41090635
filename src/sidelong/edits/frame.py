"""Edits of how a picture is framed: its padding, its corners, its size and its shape."""

from typing import Self

import numpy as np
from scipy import ndimage

from sidelong.edits.canvas import Canvas, Done
from sidelong.edits.edit import Edit, Examples, Flipped
from sidelong.edits.pixels import levels, like, radii, resized
from sidelong.features.properties.levels import evenly
from sidelong.features.properties.padding import padding
from sidelong.io.sample import Box

_THIN = 0.08  # of a side; a band of up to this can be filled with the picture's mirror image
_GRID, _RINGS = 96, 48
_DIM, _NEAREST = 0.85, 0.45  # a share of the brightest ring's level; and of the way to a corner
_FEW = 0.1  # of the images may lie under the common size
_SHRINK = 0.9  # of the smallest size; so every image is resampled, and none is sharper for being left alone


class PaddingEdit(Edit, frozen=True, tag="padding"):
    bands: np.ndarray  # of each carrier: left, top, right and bottom, in shares of its whole width and height
    colours: np.ndarray  # of each carrier's bands, as levels
    added: bool  # around the picture, which made the file larger; otherwise they took the picture's room
    carriers: bool = True  # whether it is the cue's carriers that have bands; it may be their want

    flipping = (
        "Bands are taken off the images that have them, and copied from a real carrier to the others. The "
        "sham resamples an image if the edit does."
    )

    @property
    def levelling(self) -> str:
        if self._mirrored:
            return (
                "Bands of padding are filled with the mirror image of the picture's edge, so no size changes."
            )
        return "Bands of padding are cropped off."

    @classmethod
    def learn(cls, examples: Examples) -> Self | None:
        others, carriers = examples.both(banded)
        if not (way := bool(carriers[:, :4].mean() >= others[:, :4].mean())):
            others, carriers = carriers, others
        carriers = carriers[carriers[:, :4].any(axis=1)]
        if not len(carriers):
            return None
        whole, cropped, plain = (
            np.median(each, axis=0) for each in (carriers[:, 4:6], _inner(carriers), _inner(others))
        )
        return cls(
            carriers[:, :4],
            carriers[:, 6:],
            bool(abs(cropped - plain).sum() <= abs(whole - plain).sum()),
            way,
        )

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        height, width, _ = pixels.shape
        bare = self.levelled(Canvas.of(pixels), rng)[0]
        edited = bare if has == self.carriers else self._padded(bare, rng)
        if self.added or self._mirrored:
            return Flipped(edited, pixels)
        sham = resized(resized(pixels, (height + 1, width + 1)), (height, width))
        return Flipped(edited.showing(resized(edited.pixels, (height, width))), sham)

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        left, top, right, bottom = bands = padding(canvas.pixels)
        if not any(bands):
            return canvas, Done("unchanged")
        height, width, _ = canvas.pixels.shape
        box = left, top, width - right, height - bottom
        inner = canvas.cropped(box, tissue=False)
        if not self._mirrored or np.divide(bands, [width, height] * 2).max() > 2 * _THIN:
            return inner, Done("cropped", box=box)
        sides = (top, bottom), (left, right)
        where = np.pad(np.zeros(inner.pixels.shape[:2], bool), sides, constant_values=True)
        mirrored = np.pad(inner.pixels, (*sides, (0, 0)), "reflect")
        return canvas.painting(mirrored, where, tissue=False), Done("filled", box=box)

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        canvas, _ = self.levelled(canvas, rng)
        return canvas if rng.random() < 0.5 else self._padded(canvas, rng)

    @property
    def _mirrored(self) -> bool:
        """A crop would leave the carriers smaller than the rest, and cropping the rest would lose tissue."""
        return not self.added and bool(np.median(self.bands.max(axis=1)) <= _THIN)

    def _padded(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        donor, (height, width, channels) = rng.integers(len(self.bands)), canvas.pixels.shape
        shares = self.bands[donor]
        shares = shares if self._mirrored else shares / np.tile(1 - shares[:2] - shares[2:], 2)
        left, top, right, bottom = np.rint(shares * ([width, height] * 2)).astype(int).tolist()
        if not self._mirrored:
            canvas = canvas.cropped((-left, -top, width + right, height + bottom))
        where = np.ones(canvas.pixels.shape[:2], bool)
        where[top : len(where) - bottom, left : len(where.T) - right] = False
        colour = like(self.colours[donor, :channels], canvas.pixels)
        return canvas.painting(np.where(where[..., None], colour, canvas.pixels), where, tissue=False)


class CornersEdit(Edit, frozen=True, tag="corners"):
    falls: np.ndarray  # for each carrier, the light in each ring, as a share of what the others have
    carriers: bool = True  # whether it is the cue's carriers that have dark corners

    flipping = (
        "Images without dark corners get those of a real carrier. What lay under them is lost, so the "
        "carriers are not edited. The sham darkens nothing."
    )
    levelling = "Every image gets the same black corners, which cover those that some had."

    @classmethod
    def learn(cls, examples: Examples) -> Self | None:
        groups = examples.both(fall)
        darker = bool(np.median(groups[1][:, -1]) < np.median(groups[0][:, -1]))
        falls = (groups[darker] / np.median(groups[not darker], axis=0).clip(0.01)).clip(max=1)
        return cls(falls, darker) if np.median(falls[:, -1]) < _DIM else None

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        if has == self.carriers:
            return None
        light = np.interp(radii(*pixels.shape[:2]) * _RINGS - 0.5, np.arange(_RINGS), rng.choice(self.falls))
        return Flipped(
            Canvas.of(pixels).painting(like(levels(pixels) * light[..., None], pixels), light < 0.5), pixels
        )

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        radius = max(_NEAREST, float((np.median(self.falls, axis=0) > _DIM).mean()))
        outside = radii(*canvas.pixels.shape[:2]) > radius
        done = Done("levelled", f"black beyond {radius:.0%} of the way to a corner")
        return canvas.painting(canvas.pixels * ~outside[..., None], outside), done


class SizeEdit(Edit, frozen=True, tag="size"):
    sizes: tuple[np.ndarray, np.ndarray]  # the root of the area of some images without the cue, and with it

    flipping = (
        "The larger images are reduced to the size of the others. Enlarging would not bring back detail, so "
        "the others are not edited. The sham resamples an image without reducing it much."
    )

    @property
    def levelling(self) -> str:
        return f"Every image is resized to the area of a square of {self._common:.0f} pixels a side."

    @classmethod
    def learn(cls, examples: Examples) -> Self:
        return cls(examples.both(size))

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        if np.median(self.sizes[not has]) >= np.median(self.sizes[has]):
            return None
        sham = resized(pixels, np.maximum(np.subtract(pixels.shape[:2], 1), 1))
        return Flipped(Canvas.of(pixels).showing(_at_size(pixels, rng.choice(self.sizes[not has]))), sham)

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        """A larger image goes by way of the smaller group's size, and so loses what those have lost."""
        pixels, smaller = canvas.pixels, min(map(np.median, self.sizes))
        if _SHRINK * size(pixels) > smaller:
            pixels = _at_size(pixels, smaller)
        pixels = _at_size(pixels, self._common)
        return canvas.showing(pixels), Done("resized", f"to {pixels.shape[1]} × {pixels.shape[0]}")

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        return canvas.showing(_at_size(canvas.pixels, self._common * rng.uniform(_SHRINK, 1 / _SHRINK)))

    @property
    def _common(self) -> float:
        return _SHRINK * float(np.quantile(np.concatenate(self.sizes), _FEW))


class ShapeEdit(Edit, frozen=True, tag="shape"):
    aspects: tuple[np.ndarray, np.ndarray]  # the width over the height, without the cue and with it

    flipping = (
        "Each image is cropped to the proportions of the other group. The sham crops as much, but keeps the "
        "proportions."
    )

    @property
    def levelling(self) -> str:
        return (
            f"Every image is cropped about its centre until it is {self._common:.2f} times as wide as high."
        )

    @classmethod
    def learn(cls, examples: Examples) -> Self:
        return cls(examples.both(aspect))

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        canvas = Canvas.of(pixels)
        edited = canvas.cropped(_centred(pixels, rng.choice(self.aspects[not has])))
        sham = canvas.cropped(_centred(pixels, aspect(pixels), (edited.pixels.size / pixels.size) ** 0.5))
        return Flipped(edited, sham.pixels)

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        box = _centred(canvas.pixels, self._common)
        return canvas.cropped(box), Done("cropped", box=box)

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        return canvas.cropped(_centred(canvas.pixels, rng.choice(self.aspects[rng.integers(2)])))

    @property
    def _common(self) -> float:
        """Midway between the groups, so that both lose as much."""
        return float(np.prod([np.median(each) for each in self.aspects]) ** 0.5)


def size(pixels: np.ndarray) -> float:
    return (pixels.shape[0] * pixels.shape[1]) ** 0.5


def aspect(pixels: np.ndarray) -> float:
    return pixels.shape[1] / pixels.shape[0]


def banded(pixels: np.ndarray) -> np.ndarray:
    """The bands in shares of the image, its width and height, and the bands' colour."""
    height, width, _ = pixels.shape
    bands = padding(pixels)
    side = (pixels[:, 0], pixels[0], pixels[:, -1], pixels[-1])[int(np.argmax(bands))]
    colour = np.resize(np.median(levels(side), axis=0), 3)
    return np.concatenate([np.divide(bands, [width, height] * 2), [width, height], colour])


def fall(pixels: np.ndarray) -> np.ndarray:
    """The light in each ring. Inside the brightest it is taken to be full, as a lesion darkens the middle."""
    rows, columns = (evenly(side, _GRID) for side in pixels.shape[:2])
    light = levels(pixels[rows[:, None], columns]).max(axis=2)
    rings = (radii(*pixels.shape[:2])[rows[:, None], columns] * _RINGS).astype(int)
    present = np.unique(rings)
    by_ring = np.interp(np.arange(_RINGS), present, ndimage.median(light, rings, present))
    outermost = np.maximum.accumulate(by_ring[::-1])[::-1]
    return np.minimum(outermost / max(outermost[int(_NEAREST * _RINGS)], 1), 1)


def _inner(bands: np.ndarray) -> np.ndarray:
    return bands[:, 4:6] * (1 - bands[:, :2] - bands[:, 2:4])


def _at_size(pixels: np.ndarray, root: float) -> np.ndarray:
    return resized(pixels, np.rint(np.multiply(pixels.shape[:2], root / size(pixels))).clip(1))


def _centred(pixels: np.ndarray, ratio: float, zoom: float = 1.0) -> Box:
    height, width, _ = pixels.shape
    across, down = (
        max(1, round(zoom * side)) for side in (min(width, height * ratio), min(height, width / ratio))
    )
    left, top = (width - across) // 2, (height - down) // 2
    return left, top, left + across, top + down
