"""What a known shortcut declares, and the small picture that most of their measures start from."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
from PIL import Image

from sidelong.io.sample import Box
from sidelong.results.saved import CauseKind

SIDE = 128  # of `Picture.small`


class Values(Protocol):
    """Some images' measures, by name."""

    def __getitem__(self, name: str, /) -> np.ndarray: ...


@dataclass(frozen=True)
class Picture:
    """An image as a measure sees it."""

    pixels: np.ndarray  # (height, width, 1 or 3): uint8, or floats from 0 to 1

    @cached_property
    def small(self) -> np.ndarray:
        """Levels from 0 to 255, averaged down to (SIDE, SIDE, 3) whatever the image's shape."""
        step = max(1, min(self.pixels.shape[:2]) // (3 * SIDE))
        picked = self.levels(self.pixels[::step, ::step])
        planes = [
            np.asarray(
                Image.fromarray(np.ascontiguousarray(plane)).resize((SIDE, SIDE), Image.Resampling.BOX)
            )
            for plane in picked.transpose(2, 0, 1)
        ]
        return np.stack(planes * (3 // len(planes))).transpose(1, 2, 0)  # by planes, which reduce quickly

    @staticmethod
    def levels(part: np.ndarray) -> np.ndarray:
        return part.astype(np.float32) * (1 if part.dtype == np.uint8 else 255)


@dataclass(frozen=True)
class Reading:
    """One image's measures. One that is left out is missing, and says nothing about the image."""

    values: Mapping[str, float] = field(default_factory=dict)
    box: Box | None = None


@dataclass(frozen=True)
class Shortcut:
    """Something that can go with a label and that no disease makes.

    With one measure, an image has it above a cut. With several it is a *view*: a small forest learns from
    them what is typical of each class.
    """

    name: str
    noun: str  # to stand before "in 40% of the images"
    kind: str  # as result.json gives it
    cause: CauseKind
    measure: Callable[[Picture], Reading] | None = None  # None where the feature recipe measures it
    view: tuple[str, ...] = ()  # the measures of a view; otherwise its one measure bears its name
    also: tuple[str, ...] = ()  # what else its measure gives, which is not tested
    limit: float | None = None  # above which an image has it; None where no value is odd in itself
    step: float = 0.0  # if not 0, the classes may differ in how much they have, by at least this
    errors: float = 0.06  # the share of one class that its measure may flag wrongly, at the worst
    drawn: bool = False  # it covers pixels of its own, which can be outlined and erased
    removable: bool = False  # an edit can take it out of every image and leave the anatomy
    brings: tuple[str, ...] = ()  # the shortcuts that it makes as side effects
    axis: Callable[[np.ndarray], np.ndarray | None] | None = (
        None  # weighs a view's measures, blind to the label
    )
    detail: Callable[[Values, Values], str] | None = None  # its name, from its carriers and the others

    @property
    def measures(self) -> tuple[str, ...]:
        return self.view or (self.name,)
