"""One comparison made ready for analysis: which images take part, whose they are, and what is hidden."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from sidelong.features.described import Described
from sidelong.hiding.background import Background
from sidelong.io.dataset import Dataset, Skipped
from sidelong.stats.study import Study
from sidelong.wording import spoken

T = TypeVar("T")


@dataclass(frozen=True)
class Case:
    """`rows`, `study`, `images`, `background` and `held_out` have an entry for each audited image."""

    dataset: Dataset
    rows: np.ndarray  # indices into `dataset`
    classes: tuple[str, str]  # the names of y = 0 and y = 1
    study: Study
    images: Described  # as they are, lesions included
    background: Background
    held_out: np.ndarray | None  # by the user's split: 0 train, 1 test, -1 neither or on both sides
    copies: list[list[int]]  # groups of indices into `dataset`
    adjusted: tuple[str, ...]  # the columns behind `study.covariates`
    skipped: list[Skipped]
    lost: tuple[float, float]  # the share of each class that was skipped
    notes: list[str]
    comparisons: int = 1  # how many the audit makes; every p-value is multiplied by it

    @property
    def names(self) -> tuple[str, str]:
        """The classes, for a sentence."""
        return spoken(self.classes)

    def recalled(self, kind: type[T], about: object, make: Callable[[], T]) -> T:
        """A step's result, from the cache if it was worked out before. A review, for one, changes no test."""
        study = self.study
        own = (
            self.background.digest,
            study.y,
            study.units,
            study.covariates,
            self.held_out,
            self.comparisons,
        )
        return self.images.extractor.cache.recalled(kind, (own, about), make)

    def __len__(self) -> int:
        return len(self.rows)
