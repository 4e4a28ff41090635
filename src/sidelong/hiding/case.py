"""One comparison made ready for analysis: which images take part, whose they are, and what is hidden."""

from dataclasses import dataclass

import numpy as np

from sidelong.features.described import Described
from sidelong.hiding.background import Background
from sidelong.io.dataset import Dataset, Skipped
from sidelong.stats.study import Study
from sidelong.wording import spoken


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

    def __len__(self) -> int:
        return len(self.rows)
