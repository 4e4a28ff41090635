"""A cue: something in an image that goes with the label."""

from dataclasses import dataclass, field, replace
from typing import Literal, Protocol, Self

import numpy as np

from sidelong.cues.detectors import Detector, Scene
from sidelong.edits import Learned
from sidelong.results.saved import CauseKind, Nature
from sidelong.stats.prevalence import Rate
from sidelong.stats.study import Study

ALPHA = 0.01  # false alarms allowed in all: over every test and every comparison
METHOD_SHARE = 0.8  # of them go to a method's own tests, and the rest to the known shortcuts
UNNAMED = "an unnamed pattern"

Ruling = Literal["artefact", "anatomy", "dismissed"]


@dataclass(frozen=True)
class Name:
    """What a cue is, and whether a body can make it."""

    text: str = UNNAMED  # such as "measurement calipers"
    kind: str = "pattern"  # "mark", or another kind of trait or of known shortcut
    local: bool = False  # it is in one place, not spread over the image
    nature: Nature = "unclear"
    cause: CauseKind = "processing"  # the kind of cause that it is evidence of, if it is an artefact
    check: str | None = None  # the known shortcut or tag that names it, or "source"
    place: str = "spread"  # a name from `places.place`, or "spread" or "lesion"
    where: str = ""  # a phrase for that, if it needs one

    @property
    def what(self) -> str:
        return ", ".join(filter(None, [self.text, self.where]))


@dataclass(frozen=True)
class Evidence:
    """How a cue went with the label in the audit."""

    side: int  # the class that it points to: 1 or 0
    p_value: float  # on patients that it was not fitted to, corrected for the number tried
    rate: Rate
    by_class: tuple[Rate, Rate]
    traits: tuple[tuple[str, float], ...] = ()  # measures in which its carriers differ, each with its AUC

    @classmethod
    def of(cls, flags: np.ndarray, study: Study, side: int, p_value: float) -> Self:
        negative, positive = (Rate.of(flags[study.y == y], study.units[study.y == y]) for y in (0, 1))
        return cls(side, p_value, Rate.of(flags, study.units), (negative, positive))

    @property
    def shares(self) -> tuple[float, float]:
        return self.by_class[0].share, self.by_class[1].share

    @property
    def gap(self) -> float:
        return abs(self.shares[1] - self.shares[0])


@dataclass(frozen=True)
class Teaching:
    """How a cue that a person taught fared in its test."""

    passed: bool
    examples: int = 0
    counter_examples: int = 0
    tested: tuple[Rate, Rate] | None = None  # among the patients whom the review did not mark
    errors: float | None = None  # the share of the marks that the fit gets wrong; None if nothing was learned


@dataclass(frozen=True)
class Cue:
    """`scores` and `boxes` have a row for each of the images that it was last shown."""

    id: str
    detector: Detector
    name: Name
    evidence: Evidence
    threshold: float = 0.0
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0))  # higher where it is more present
    boxes: np.ndarray = field(default_factory=lambda: np.zeros((0, 4), int))  # x0 y0 x1 y1, in pixels
    also: "tuple[Cue, ...]" = ()  # the proposals that it stands for
    ruling: Ruling | None = None  # by a review
    teaching: Teaching | None = None
    edit: Learned | None = None  # learned once the cue is accepted, if it has a faithful one

    def on(self, scene: Scene) -> Self:
        scores, boxes = self.detector(scene)
        return replace(self, scores=scores, boxes=boxes)

    @property
    def flags(self) -> np.ndarray:
        return self.scores > self.threshold

    @property
    def counts(self) -> bool:
        """As a bias to be remedied: not if a person ruled it out, or if it was taught and failed its test."""
        return self.ruling in (None, "artefact") and (self.teaching is None or self.teaching.passed)

    @property
    def is_artefact(self) -> bool:
        return self.counts and self.name.nature == "artefact"


class Finder(Protocol):
    """The checklist, a method's search, and a person's examples are finders."""

    def propose(self) -> list[Cue]:
        """The cues that passed its test. `acceptance.accept` decides which of them are new."""
