"""One comparison made ready for analysis: which images take part, whose they are, and what is hidden."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa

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
    masked: bool = (
        True  # whether the lesions are hidden, so that what the background shows is not the disease
    )
    comparisons: int = 1  # how many the audit makes; every p-value is multiplied by it

    @property
    def names(self) -> tuple[str, str]:
        """The classes, for a sentence."""
        return spoken(self.classes)

    @property
    def units(self) -> str:
        """What `study.units` counts, for a sentence."""
        return "patients" if self.grouped else "different images"

    @property
    def owners(self) -> np.ndarray:
        """A code for each image's patient, as the dataset names them."""
        return np.unique([self.dataset.groups[row] for row in self.rows], return_inverse=True)[1]

    @cached_property
    def metadata(self) -> pa.Table:
        """A row for each audited image, with the split as a further column."""
        table = self.dataset.metadata
        columns = dict(zip(table.column_names, table.columns, strict=True))
        if self.dataset.splits:
            columns.setdefault("split", pa.array([split or None for split in self.dataset.splits]))
        return pa.table({name: cells.take(self.rows) for name, cells in columns.items()})

    @cached_property
    def grouped(self) -> bool:
        """Whether the dataset says who the patients are."""
        return any(self.dataset.groups[row] != self.dataset.samples[row].name for row in self.rows)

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
