"""Bringing a property to a common level, or to that of the other group of images."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from sidelong.edits.properties import Property, dithered
from sidelong.edits.protocol import Canvas, Done, Flipped

_NEARLY_ALL = 0.9  # of the images that have more of a one-way property lie under its common level
_MOST_DOSES = 3  # that levelling adds, where one dose is what sets the two groups apart


@dataclass(frozen=True)
class PropertyEdit:
    """Implements `Edit`."""

    what: Property
    levels: tuple[np.ndarray, np.ndarray]  # a row for each of some images without the cue, and with it

    @property
    def name(self) -> str:
        return self.what.name

    @property
    def flipping(self) -> str:
        if self.what.one_way:
            lower = "with" if self._higher == 0 else "without"
            return (
                f"Images {lower} the cue get as much {self.what.noun} as the others have. That cannot be "
                "undone, so the others are not edited. The sham adds none."
            )
        return (
            f"The {self.what.noun} of each image is moved to that of the other group. The sham moves it "
            "there and back."
        )

    @property
    def levelling(self) -> str:
        if self.what.one_way:
            return f"Every image gets {self.what.noun} until all have as much, since it cannot be taken out."
        return f"The {self.what.noun} of every image is brought to one level."

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        start, end = self._typical(has), self._typical(not has)
        if self.what.one_way and has == self._higher:
            return None
        edited = self.what.moved(pixels, start, end, rng)
        if self.what.one_way or not (start.any() and end.any()):  # nothing brings colour back to grey
            return Flipped(edited, pixels)
        return Flipped(edited, self.what.moved(edited, end, start, rng))

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        if self.what.one_way:
            common = np.quantile(self.levels[self._higher], _NEARLY_ALL, axis=0)
        else:
            common = self._typical(bool(self._typical(False).any() and not self._typical(True).any()))
        canvas, start = self._brought(canvas, common, rng)
        return canvas, Done("levelled", f"{self.what.noun} from {_shown(start)} to {_shown(common)}")

    def scrambled(self, canvas: Canvas, rng: np.random.Generator) -> Canvas:
        """To the level of a real image, so that training covers all that a test may bring."""
        levels = self.levels[self._higher if self.what.one_way else rng.integers(2)]
        return self._brought(canvas, rng.choice(levels), rng)[0]

    def _brought(
        self, canvas: Canvas, end: np.ndarray, rng: np.random.Generator
    ) -> tuple[Canvas, np.ndarray]:
        start = self.what.level(canvas.pixels)
        if self.what.one_way:
            start = np.maximum(start, end - _MOST_DOSES * np.abs(self._typical(True) - self._typical(False)))
        pixels = self.what.moved(canvas.pixels, start, end, rng)
        return replace(
            canvas, pixels=dithered(pixels, rng) if self.name in ("tone", "shading") else pixels
        ), start

    def _typical(self, has: bool) -> np.ndarray:
        """A mean without the tails, which hold the images that the detector got wrong."""
        levels = self.levels[has]
        return stats.trim_mean(levels, 0.2) * np.median(np.abs(levels), axis=0).any()

    @property
    def _higher(self) -> int:
        return int(self._typical(True)[0] > self._typical(False)[0])


def _shown(level: np.ndarray) -> str:
    return " ".join(f"{each:.3g}" for each in level)
