"""Edits of a whole image's look: a property such as its tint or blur, its compression, and its polarity."""

import io
from typing import Self

import numpy as np
from PIL import Image
from scipy import stats

from sidelong.edits.canvas import Canvas, Done
from sidelong.edits.edit import Detector, Edit, Examples, Flipped
from sidelong.edits.pixels import levels, like
from sidelong.edits.properties import BLANKS, PROPERTIES, Property, dithered
from sidelong.features import tiles
from sidelong.features.properties.jpeg import jpeg_quality

_NEARLY_ALL = 0.9  # of the images that have more of a one-way property lie under its common level
_MOST_DOSES = 3  # that levelling adds, where one dose is what sets the two groups apart


class PropertyEdit(Edit, frozen=True, tag="property"):
    of: str  # one of `PROPERTIES`
    levels: tuple[np.ndarray, np.ndarray]  # a row for each of some images without the cue, and with it

    @property
    def name(self) -> str:
        return self.of

    @property
    def what(self) -> Property:
        return PROPERTIES[self.of]

    @property
    def flipping(self) -> str:
        if self.what.one_way:
            return (
                f"Images {'without' if self.higher else 'with'} the cue get as much {self.what.noun} as the "
                "others have. That cannot be undone, so the others are not edited. The sham adds none."
            )
        return (
            f"The {self.what.noun} of each image is moved to that of the other group. The sham moves it "
            "there and back."
        )

    @property
    def levelling(self) -> str:
        if self.what.one_way:
            return f"Every image gets {self.what.noun} until all have as much, since it cannot be taken out."
        where = {"white": " that shows bare glass", "black": " that shows empty space"}.get(self.of, "")
        return f"The {self.what.noun} of every image{where} is brought to one level."

    @property
    def higher(self) -> bool:
        """Whether it is the carriers that have more of it."""
        return bool(self._typical(True)[0] > self._typical(False)[0])

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        start, end = self._typical(has), self._typical(not has)
        if self.what.one_way and has == self.higher:
            return None
        edited = Canvas.of(pixels).showing(self.what.moved(pixels, start, end, rng))
        if self.what.one_way or not (start.any() and end.any()):  # nothing brings colour back to grey
            return Flipped(edited, pixels)
        return Flipped(edited, self.what.moved(edited.pixels, end, start, rng))

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        if self.what.one_way:
            common = np.quantile(self.levels[self.higher], _NEARLY_ALL, axis=0)
        elif self.of in BLANKS:  # the greyer of the two, so that nothing is clipped
            common = min(map(self._typical, (False, True)), key=lambda level: abs(level.mean() - 128))
        else:
            common = self._typical(bool(self._typical(False).any() and not self._typical(True).any()))
        canvas, start = self._brought(canvas, common, rng)
        if np.isnan(start).any():
            return canvas, Done("unchanged")
        was, now = (" ".join(f"{each:.3g}" for each in level) for level in (start, common))
        return canvas, Done("levelled", f"{self.what.noun} from {was} to {now}")

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        """To the level of a real image, so that training covers all that a test may bring."""
        levels = self.levels[self.higher if self.what.one_way else rng.integers(2)]
        return self._brought(canvas, rng.choice(levels), rng)[0]

    def _brought(
        self, canvas: Canvas, end: np.ndarray, rng: np.random.Generator
    ) -> tuple[Canvas, np.ndarray]:
        if np.isnan(start := self.what.level(canvas.pixels)).any():
            return canvas, start
        if self.what.one_way:
            start = np.maximum(start, end - _MOST_DOSES * np.abs(self._typical(True) - self._typical(False)))
        pixels = self.what.moved(canvas.pixels, start, end, rng)
        return canvas.showing(dithered(pixels, rng) if self.of in ("tone", "shading") else pixels), start

    def _typical(self, has: bool) -> np.ndarray:
        """A mean without the tails, which hold the images that the detector got wrong."""
        levels = self.levels[has]
        return stats.trim_mean(levels, 0.2) * np.median(np.abs(levels), axis=0).any()


class CompressionEdit(Edit, frozen=True, tag="compression"):
    qualities: np.ndarray  # of the more compressed group
    carriers: bool  # whether that is the group with the cue

    flipping = (
        "The less compressed images are saved as JPEG at the quality of the others. That cannot be undone, "
        "so the others are not edited. The sham saves at the best quality."
    )

    @property
    def levelling(self) -> str:
        return (
            f"Every image passes through JPEG at quality {self._common}, since its traces cannot be undone."
        )

    @classmethod
    def learn(cls, examples: Examples) -> Self | None:
        others, carriers = examples.both(quality)
        gap = np.median(others) - np.median(carriers)
        return cls(carriers if gap > 0 else others, bool(gap > 0)) if gap else None

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        if has == self.carriers:
            return None
        return Flipped(self.scrambled(Canvas.of(pixels), rng), _compressed(pixels, 100))

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        done = Done("levelled", f"JPEG quality {self._common}")
        return canvas.showing(_compressed(canvas.pixels, self._common)), done

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        """At a quality from the middle half, since the ends hold the images that were misjudged."""
        drawn = np.quantile(self.qualities, rng.uniform(0.25, 0.75), method="nearest")
        return canvas.showing(_compressed(canvas.pixels, int(drawn)))

    @property
    def _common(self) -> int:
        return int(np.quantile(self.qualities, 0.25, method="lower"))


class InversionEdit(Edit, frozen=True, tag="inversion"):
    detector: Detector

    flipping = "Black and white change places. That loses nothing, so the sham is the image itself."
    levelling = "Images that look like negatives are inverted."

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        return Flipped(_inverted(Canvas.of(pixels)), pixels)

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        if not self.detector(canvas.original).flag:
            return canvas, Done("unchanged")
        return _inverted(canvas), Done("inverted")

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        return _inverted(canvas) if rng.random() < 0.5 else canvas


def quality(pixels: np.ndarray) -> float:
    return float(jpeg_quality(pixels)[0])


def _compressed(pixels: np.ndarray, level: int) -> np.ndarray:
    """A deeper image keeps its depth, and is changed by as much as its 8-bit form would be."""
    file = io.BytesIO()
    tiles.to_image(pixels).save(file, "JPEG", quality=level)
    found = np.atleast_3d(np.asarray(Image.open(file)))
    return (
        found if pixels.dtype == np.uint8 else like(levels(pixels) + found - tiles.to_bytes(pixels), pixels)
    )


def _inverted(canvas: Canvas) -> Canvas:
    return canvas.showing(like(255 - levels(canvas.pixels), canvas.pixels))
