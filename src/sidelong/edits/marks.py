"""Erasing a mark, and transplanting a real one from the image that bore it."""

import zlib
from functools import cached_property
from typing import Any, Self, cast

import numpy as np
from msgspec import Struct
from PIL import Image
from scipy import ndimage

from sidelong.edits.canvas import Canvas, Done, cut
from sidelong.edits.edit import Detector, Edit, Examples, Flipped
from sidelong.edits.inpaint import Place, around, filled, parts_of, smooth_fill
from sidelong.edits.pixels import bounds, grown, levels, like, reduced, resized_mask
from sidelong.edits.strokes import boxed_mark, drawn_marks, spotted_marks
from sidelong.features.held import digest
from sidelong.features.marks import KINDS
from sidelong.io.sample import Sample

_STAMPS, _FEWEST = 8, 2
_ALIKE = 6  # a stamp is drawn from so many whose images are nearest in size
_STRAY = 0.015  # of the image's side
_FINEST = 700  # pixels a side; a mark is lifted from no more than twice that
_SAME_SCALE = 1.2  # within this ratio of sizes a mark is moved as it is, since resampling would blur it
_SOLID = 0.75  # the opacity from which a pixel keeps its own colour
_REMEMBERED = 20_000  # masks


class Stamp(Struct, frozen=True):
    """A mark's strokes, without the tissue. They may spell a patient's name."""

    shape: tuple[int, int]  # of the image that it came from
    box: tuple[int, int, int, int]  # around it there
    places: np.ndarray  # of its pixels in that box, counted along the rows
    paint: np.ndarray  # uint8 levels, (pixels, channels)
    opacity: np.ndarray  # uint8

    @classmethod
    def lifted(cls, pixels: np.ndarray, mask: np.ndarray, solid: bool = False) -> Self:
        """Nothing shows through a `solid` one."""
        paint, opacity = np.rint(levels(pixels)).astype(np.uint8), np.full(mask.shape, 255, np.uint8)
        for place, part in () if solid else parts_of(mask, 3):
            near, own = around(place, part, 4, mask.shape)
            paint[near][own], opacity[near][own] = _unmixed(levels(pixels[near]), own, mask[near])
        height, width = mask.shape
        places = np.flatnonzero(cut(mask, bounds(mask))).astype(np.int32)
        return cls((height, width), bounds(mask), places, paint[mask], opacity[mask])

    def place(self, shape: tuple[int, ...], stray: np.ndarray) -> Place:
        """Its box in an image of this shape: where it was, but for `stray`, in shares of the sides."""
        zoom = float(np.divide(shape[:2], self.shape).min())
        zoom = 1.0 if 1 / _SAME_SCALE < zoom < _SAME_SCALE else zoom
        sides = np.rint(np.multiply(self._sides, zoom)).astype(int).clip(1, shape[:2])
        room = np.subtract(self.shape, self._sides)
        along = np.where(room > 0, np.divide(self.box[1::-1], np.maximum(room, 1)), 0.5)
        spare = np.subtract(shape[:2], sides)
        top, left = np.rint(along * spare + stray * shape[:2]).astype(int).clip(0, spare)
        return slice(top, top + sides[0]), slice(left, left + sides[1])

    def pressed(self, pixels: np.ndarray, place: Place) -> tuple[np.ndarray, np.ndarray]:
        """A copy with the mark in `place`, and the pixels that it covers."""
        under = levels(pixels[place])
        opacity = self._spread(self.opacity[:, None], under.shape) / 255
        colour = self._spread(self.paint * (self.opacity[:, None] / 255), under.shape)
        colour = colour.mean(axis=2, keepdims=True) if pixels.shape[2] == 1 else colour
        result, covered = pixels.copy(), np.zeros(pixels.shape[:2], bool)
        result[place] = np.where(opacity > 0, like(under * (1 - opacity) + colour, pixels), pixels[place])
        covered[place] = opacity[..., 0] > 0
        return result, covered

    @property
    def _sides(self) -> tuple[int, int]:
        x0, y0, x1, y1 = self.box
        return y1 - y0, x1 - x0

    def _spread(self, values: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
        planes = np.zeros((values.shape[1], np.prod(self._sides)), np.float32)
        planes[:, self.places] = values.T
        pictures = (Image.fromarray(each.reshape(self._sides)) for each in planes)
        size = shape[1], shape[0]
        return np.dstack([np.asarray(each.resize(size, Image.Resampling.BILINEAR)) for each in pictures])


class MarkEdit(Edit, frozen=True, tag="mark", dict=True):
    kinds: tuple[str, ...]  # the drawn shortcuts that it is known as; none for a mark that a search found
    detector: Detector
    stamps: tuple[Stamp, ...] = ()  # erasing needs none
    searched: bool = False  # a search found it, so `detector` may see it where its kinds' detector does not

    flipping = (
        "The mark's own pixels are inpainted where an image has it, and it is transplanted from a real "
        "carrier where it does not. The sham inpaints strokes of the same shape where there is no mark."
    )
    levelling = "The mark's own pixels are inpainted. Nothing else changes, in this image or in any other."

    @classmethod
    def learn(
        cls, kinds: tuple[str, ...], detector: Detector, examples: Examples, searched: bool = False
    ) -> Self | None:
        edit = cls(kinds, detector)

        def lift(pixels: np.ndarray) -> Stamp | None:
            small = reduced(pixels, _FINEST)
            mask = edit.located(small) if kinds else resized_mask(edit.located(pixels), small.shape)
            faithful = mask.any() and not Canvas.of(small).painting(small, mask).harm().excess
            return Stamp.lifted(small, mask, solid=not set(kinds) <= set(KINDS)) if faithful else None

        def stamp_of(sample: Sample) -> Stamp | None:
            if not (examples.cache and set(kinds) & set(KINDS)):  # the cue's own detector has a say
                return lift(sample.read())
            about = ("stamp", kinds, sample.fingerprint())
            return examples.cache.recalled(cast(Any, Stamp | None), about, lambda: lift(sample.read()))

        stamps = tuple(filter(None, examples.each(stamp_of, examples.carriers[:_STAMPS])))
        return cls(kinds, detector, stamps, searched) if len(stamps) >= _FEWEST else None

    def located(self, pixels: np.ndarray) -> np.ndarray:
        """The mark's own pixels."""
        if not self.kinds:
            return spotted_marks(pixels, self.detector)
        if not (strokes := tuple(kind for kind in self.kinds if kind in KINDS)):
            return boxed_mark(pixels, self.detector)
        found = drawn_marks(pixels, strokes)
        if self.searched and not found.any() and (seen := self.detector(pixels)).flag:
            return drawn_marks(pixels, strokes, seen.box)
        return found

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        canvas, mask = Canvas.of(pixels), self.located(pixels)
        if has != mask.any():  # there is nothing to erase, or a second mark would show too little
            return None
        if has:
            return Flipped(_erased(canvas, mask), filled(pixels, _beside(mask, rng)), bounds(mask))
        marked, mask = self.marked(pixels, rng)
        return (
            Flipped(canvas.painting(marked, mask), filled(pixels, mask), bounds(mask)) if mask.any() else None
        )

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        if not (mask := self.remembered(canvas.original)).any():
            return canvas, Done("unchanged")
        return _erased(canvas, mask), Done("erased", f"{mask.sum()} pixels", bounds(mask))

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        canvas = _erased(canvas, self.remembered(canvas.original))
        return canvas if rng.random() < 0.5 else canvas.showing(self.marked(canvas.pixels, rng)[0])

    def marked(self, pixels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """A copy with a real mark put in, and the pixels that it covers."""
        unlike = np.abs(np.log(np.divide([stamp.shape for stamp in self.stamps], pixels.shape[:2]))).sum(
            axis=1
        )
        stamp = self.stamps[rng.choice(np.lexsort((rng.random(len(unlike)), unlike.round(1)))[:_ALIKE])]
        return stamp.pressed(pixels, stamp.place(pixels.shape, rng.uniform(-_STRAY, _STRAY, 2)))

    @cached_property
    def _found(self) -> dict[str, bytes]:
        return {}

    def remembered(self, pixels: np.ndarray) -> np.ndarray:
        """As `located`. Training and trials show an image many times, and this costs more than the rest."""
        if (key := digest(pixels)) not in self._found:
            mask = self.located(pixels)
            if len(self._found) >= _REMEMBERED:
                return mask
            self._found[key] = zlib.compress(np.packbits(mask).tobytes())
        bits = np.frombuffer(zlib.decompress(self._found[key]), np.uint8)
        return np.unpackbits(bits, count=pixels[..., 0].size).reshape(pixels.shape[:2]).astype(bool)


def _erased(canvas: Canvas, mask: np.ndarray) -> Canvas:
    return canvas.painting(filled(canvas.pixels, mask), mask) if mask.any() else canvas


def _beside(mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The same strokes, moved as little as will clear most of the mark."""
    taken, (height, width) = grown(mask, 2), mask.shape
    for turn in range(1, 13):
        way = np.exp(2j * np.pi * rng.random()) * turn * _STRAY * min(height, width)
        x, y = round(way.real), round(way.imag)
        if (moved := cut(mask, (x, y, x + width, y + height)) & ~taken).sum() >= _SOLID * mask.sum():
            break
    return moved


def _unmixed(values: np.ndarray, own: np.ndarray, masked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The paint and the opacity that turn the background into one mark. The tissue's grain is left out."""
    under = smooth_fill(values, ~masked)[own]
    seen, rise = values[own], values[own] - under
    height = np.linalg.norm(rise, axis=1)
    paint = np.median(seen[height >= 0.8 * np.quantile(height, 0.95)], axis=0)
    way = paint - under
    length = np.maximum(np.linalg.norm(way, axis=1), 1)
    along = (rise * way).sum(axis=1) / length
    grain = (values - ndimage.uniform_filter(values, (5, 5, 1)))[~masked]
    noise = 3 * 1.48 * float(np.median(np.linalg.norm(grain, axis=1))) if len(grain) else 0.0
    opacity = np.where(along > np.clip(noise, 0.12 * length, 0.5 * length), along / length, 0).clip(0, 1)
    solid = (opacity >= _SOLID) | (height > _SOLID * np.median(length))
    colours = np.where(solid[:, None], seen, paint)
    return np.rint(colours).astype(np.uint8), np.rint(255 * np.where(solid, 1, opacity)).astype(np.uint8)
