"""Erasing a mark, and transplanting one."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy import ndimage

from sidelong.edits.filling import filled
from sidelong.edits.locating import Spotted
from sidelong.edits.pixels import bounds, reduced, resized_mask
from sidelong.edits.protocol import Canvas, Done, Examples, Flipped
from sidelong.edits.stamps import Stamp
from sidelong.features.held import digest

_STAMPS, _FEWEST = 48, 2
_ALIKE = 12  # a stamp is drawn from so many whose images are nearest in size
_STRAY = 0.015  # of the image's side
_TRIES = 12
_FINEST = 700  # pixels a side; a mark is lifted from no more than twice that
_OUTSIZED = 2.5  # times a typical mark; a larger thing that stands out is likelier to be anatomy
_SLIGHT = 0.2  # of a typical mark's area; less does not count as the mark
_REMEMBERED = 20_000  # masks


@dataclass(frozen=True)
class MarkEdit:
    """Implements `Edit`."""

    locate: Callable[[np.ndarray], np.ndarray]
    stamps: list[Stamp]
    _found: dict[str, bytes] = field(default_factory=dict, compare=False)

    name = "mark"
    flipping = (
        "The mark is inpainted where an image has it, and transplanted from a real carrier where it does "
        "not. The sham inpaints another place, or transplants the image's own tissue."
    )
    levelling = (
        "The mark is inpainted. An image without it is inpainted too, in the place and shape of a real "
        "carrier's mark, so that having been inpainted tells nothing."
    )

    @classmethod
    def learn(cls, locate: Callable[[np.ndarray], np.ndarray], examples: Examples) -> Self | None:
        def lift(pixels: np.ndarray) -> Stamp | None:
            small = reduced(pixels, _FINEST)
            return (
                Stamp.lifted(small, mask)
                if (mask := resized_mask(locate(pixels), small.shape)).any()
                else None
            )

        stamps = [stamp for stamp in examples.of(True, lift, _STAMPS) if stamp]
        if len(stamps) < _FEWEST:
            return None
        if isinstance(locate, Spotted):
            most = _OUTSIZED * float(np.median([stamp.share for stamp in stamps]))
            return cls(replace(locate, most=most), [stamp for stamp in stamps if stamp.share <= most])
        return cls(locate, stamps)

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        mask = self.locate(pixels)
        if has:
            if not mask.any():
                return None
            return Flipped(filled(pixels, mask), filled(pixels, self._beside(mask, rng)), bounds(mask))
        if self._counts(mask):  # the detector missed it, and a second mark would show too little
            return None
        stamp, place = self._drawn(pixels.shape, rng)
        footprint = stamp.footprint(pixels.shape, place)
        sham = stamp.pressed(pixels, place, filled(pixels, footprint))
        return Flipped(stamp.pressed(pixels, place), sham, bounds(footprint) if footprint.any() else None)

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        return self._erased(canvas, self.locate(canvas.original), rng)

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        canvas, _ = self._erased(canvas, self._remembered(canvas.original), rng)
        if rng.random() < 0.5:
            return canvas
        stamp, place = self._drawn(canvas.pixels.shape, rng)
        return canvas.resized(stamp.pressed(canvas.pixels, place))

    def _erased(self, canvas: Canvas, mask: np.ndarray, rng: np.random.Generator) -> tuple[Canvas, Done]:
        action = "erased" if self._counts(mask) else "sham"
        if action == "sham":
            stamp, place = self._drawn(mask.shape, rng)
            mask = mask | stamp.footprint(mask.shape, place)
        done = Done(action, f"{mask.sum()} pixels", bounds(mask) if mask.any() else None)
        return canvas.painted(filled(canvas.pixels, mask), mask), done

    def _counts(self, mask: np.ndarray) -> bool:
        return bool(mask.mean() >= _SLIGHT * np.median([stamp.share for stamp in self.stamps]))

    def _drawn(self, shape: tuple[int, ...], rng: np.random.Generator) -> tuple[Stamp, tuple[slice, slice]]:
        unlike = np.abs(np.log(np.divide([stamp.shape for stamp in self.stamps], shape[:2]))).sum(axis=1)
        nearest = np.lexsort((rng.random(len(unlike)), unlike.round(1)))[:_ALIKE]
        stamp = self.stamps[rng.choice(nearest)]
        return stamp, stamp.place(shape, rng.uniform(-_STRAY, _STRAY, 2))

    def _beside(self, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """The footprint of a real mark, moved as little as will clear this image's own."""
        taken = ndimage.maximum_filter(mask, 5)
        for turn in range(1, _TRIES + 1):
            stamp, _ = self._drawn(mask.shape, rng)
            place = stamp.place(mask.shape, rng.uniform(-1, 1, 2) * turn * _STRAY * 2)
            if not ((footprint := stamp.footprint(mask.shape, place)) & taken).any():
                break
        return footprint & ~taken

    def _remembered(self, pixels: np.ndarray) -> np.ndarray:
        """Training shows each image many times, and finding its marks costs more than all the rest."""
        if (key := digest(pixels)) not in self._found:
            mask = self.locate(pixels)
            if len(self._found) >= _REMEMBERED:
                return mask
            self._found[key] = zlib.compress(np.packbits(mask).tobytes())
        bits = np.frombuffer(zlib.decompress(self._found[key]), np.uint8)
        return np.unpackbits(bits, count=pixels[..., 0].size).reshape(pixels.shape[:2]).astype(bool)
