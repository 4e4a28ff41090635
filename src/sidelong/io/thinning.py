"""Taking part of a dataset: a few images of each patient, or some of the patients."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_NEARLY = 1.05


@dataclass(frozen=True)
class Thinning:
    images: int | None = None
    per_patient: int | None = None
    seed: int = 0

    def __bool__(self) -> bool:
        return bool(self.images or self.per_patient)

    def kept(self, patients: Sequence[str], labels: Sequence[str]) -> np.ndarray:
        """The rows to keep, in order. Patients are lined up by their labels, and taken at even steps."""
        rng = np.random.default_rng(self.seed)
        patient, label = (np.unique(cells, return_inverse=True)[1] for cells in (patients, labels))
        rows = np.lexsort((rng.random(len(patient)), patient))
        if self.per_patient:
            rows = rows[
                np.arange(len(rows)) - np.searchsorted(patient[rows], patient[rows]) < self.per_patient
            ]
        if self.images and len(rows) > _NEARLY * self.images:
            sizes = np.bincount(patient[rows])
            rarest = np.full(len(sizes), np.inf)
            np.minimum.at(rarest, patient[rows], np.bincount(label)[label[rows]] + label[rows] / len(label))
            # Patients of like size stand together too, so the images come to about the number asked for.
            order = np.lexsort((rng.random(len(sizes)), sizes, rarest))
            steps = np.floor(rng.random() + np.arange(len(sizes) + 1) * self.images / len(rows))
            rows = rows[np.isin(patient[rows], order[np.diff(steps) > 0])]
        return np.sort(rows)
