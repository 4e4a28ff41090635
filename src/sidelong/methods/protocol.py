"""What a method does, and what it learns from the backgrounds of two classes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from sidelong.features.bags import Motifs
from sidelong.hiding.background import Background
from sidelong.hiding.case import Case
from sidelong.results.saved import Condition, Nature
from sidelong.stats.auc import Estimate

ALPHA = 0.01  # false alarms allowed in all: over every test and every comparison
METHOD_SHARE = 0.8  # of them go to a method's own tests

# From an image to its tiles' boxes, and for each a map of the log-odds of the positive class.
Viewer = Callable[[int], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Known:
    """What a cue is, where it was measured by name."""

    check: str
    what: str
    nature: Nature
    conditions: tuple[Condition, ...]


@dataclass(frozen=True)
class Cue:
    """A cue that passed its test. The arrays have a row for each image."""

    side: int  # the class that it points to: 1 or 0
    p_value: float  # on patients that it was not fitted to, corrected for the number tried
    local: bool  # a mark in one place, not a trace spread over the image
    scores: np.ndarray  # higher where the cue is more present
    threshold: float
    boxes: np.ndarray  # the tile that shows it best, as x0 y0 x1 y1 in the pixels of `Sample.read`
    known: Known | None = None  # None for a cue from a method's blind search
    name: str = ""  # of a cue that a person taught; the others go by their places
    counts: bool = True  # as a bias to be remedied; not if a person ruled it out, or it was taught and failed

    @property
    def flags(self) -> np.ndarray:
        return self.scores > self.threshold


@dataclass(frozen=True)
class Insides:
    """What can be shown of a method's workings. Each method fills in what it has."""

    motifs: Motifs | None = None
    taught: np.ndarray | None = None  # the images that the motifs were learned from, or that stand for them
    embeddings: np.ndarray | None = None  # of each image's key tile
    projections: dict[str, np.ndarray] = field(default_factory=dict)  # of each image, on further directions
    ratios: list[np.ndarray] = field(default_factory=list)  # BD²A's L, for the directions of each class
    losses: list[np.ndarray] = field(default_factory=list)  # on validation, by fold and epoch
    viewers: dict[str, Viewer] = field(default_factory=dict)
    unseen: int = 0  # the fold that the viewers were not trained on


@dataclass(frozen=True)
class Analysis:
    p_value: float  # for "the background says nothing of the label"; divided by METHOD_SHARE already
    auc: Estimate
    scores: np.ndarray  # each image's held-out score, from 0 to 1
    folds: np.ndarray  # the fold in which each image was held out
    cues: list[Cue]  # strongest first
    fitted: dict[str, np.ndarray]  # all that the method needs to score new images
    split_auc: Estimate | None = None  # from the user's training images to their test images
    insides: Insides = field(default_factory=Insides)
    doubt: float = 1.0  # the fast test's plain p-value, whose power is known, and on which `not_found` rests

    @classmethod
    def blank(cls, images: int) -> "Analysis":
        """Of images on which no test can be made."""
        return cls(1.0, Estimate(0.5, 0.0, 1.0), np.full(images, 0.5), np.zeros(images, int), [], {})


@dataclass(frozen=True)
class Scored:
    """New images under a method's `fitted` arrays."""

    scores: np.ndarray
    cue_scores: np.ndarray  # (images, cues)
    cue_boxes: np.ndarray  # (images, cues, 4)


class Method(Protocol):
    def passes(self, has_split: bool) -> int:
        """How many times an epoch of all its training visits each image."""

    def analyse(self, case: Case, rng: np.random.Generator) -> Analysis: ...

    def score(self, fitted: dict[str, np.ndarray], background: Background) -> Scored:
        """Score new images under an `Analysis.fitted`. Every image must be usable."""


def cue_id(cue: int) -> str:
    return f"a{cue + 1}"


def cue_ids(cues: Sequence[Cue]) -> list[str]:
    return [cue.name or cue_id(at) for at, cue in enumerate(cues)]
