"""What a method does, and what it learns from the backgrounds of two classes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from sidelong.cues.cue import Cue
from sidelong.cues.detectors import Scores
from sidelong.features.bags import Motifs
from sidelong.hiding.background import Background
from sidelong.hiding.case import Case
from sidelong.stats.auc import Estimate

# From an image to its tiles' boxes, and for each a map of the log-odds of the positive class.
Viewer = Callable[[int], tuple[np.ndarray, np.ndarray]]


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
    """Implements `Finder`."""

    p_value: float  # for "the background says nothing of the label"; divided by METHOD_SHARE already
    auc: Estimate
    scores: np.ndarray  # each image's held-out score, from 0 to 1
    folds: np.ndarray  # the fold in which each image was held out
    cues: list[Cue]  # strongest first
    fitted: dict[str, np.ndarray]  # all that the method needs to give new images a background score
    split_auc: Estimate | None = None  # from the user's training images to their test images
    insides: Insides = field(default_factory=Insides)
    doubt: float = 1.0  # the fast test's plain p-value, whose power is known, and on which `not_found` rests

    @classmethod
    def blank(cls, images: int) -> "Analysis":
        """Of images on which no test can be made."""
        return cls(1.0, Estimate(0.5, 0.0, 1.0), np.full(images, 0.5), np.zeros(images, int), [], {})

    def propose(self) -> list[Cue]:
        return self.cues


class Method(Protocol):
    def analyse(self, case: Case, rng: np.random.Generator) -> Analysis: ...

    def score(
        self, fitted: dict[str, np.ndarray], background: Background
    ) -> tuple[np.ndarray, Scores | None]:
        """New images' background scores, and what `Scene.keys` gives. Every image must be usable."""
