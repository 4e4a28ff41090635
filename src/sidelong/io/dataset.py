"""A dataset as the readers hand it over."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa

from sidelong.io.sample import Lesion, Sample

FILE_FACTS = ("file_format", "file_width", "file_height", "file_kilobytes")  # metadata read from the files


@dataclass(frozen=True)
class Skipped:
    """An image that was left out, and why."""

    image: str
    reason: str
    label: str = ""


@dataclass(frozen=True)
class Comparison:
    """One two-class question. `y` has a value for each sample: 1, 0, or -1 where it takes no part."""

    positive: str
    negative: str
    y: np.ndarray


@dataclass(frozen=True)
class Manifest:
    """A manifest as it was given, before any row was left out or merged."""

    table: pa.Table
    files: list[tuple[int, str, Path]]  # a row, and the name and path of a file that it lists
    images: frozenset[str]  # the columns that give each row's image
    masks: frozenset[str] = frozenset()
    regions: frozenset[str] = frozenset()  # boxes or run lengths


@dataclass(frozen=True)
class Dataset:
    """Samples and what is known of them. Every list, and `metadata`, has a row for each sample."""

    samples: list[Sample]
    lesions: list[Lesion | None]  # None where no mask was given
    labels: list[str]  # "" where unlabelled
    groups: list[str]  # the patient; the file's name where none is known
    splits: list[str] | None
    metadata: pa.Table  # text columns; null where missing
    comparisons: list[Comparison]  # empty for unlabelled data
    scale: dict[str, list[float]] = field(default_factory=dict)  # the intensity scale, as JSON
    default_adjust: tuple[str, ...] = ()  # metadata to adjust for unless told otherwise
    skipped: list[Skipped] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # decisions and warnings, as sentences
    warnings: list[str] = field(default_factory=list)  # those of the notes that tell of a fault
    manifest: Manifest | None = None  # None for a folder


def train_and_test(splits: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Which images are for training, and which for testing or, failing that, for validation.

    `dev` is for validation, unless nothing else is for training, as in a clinical development set.
    """

    def among(*words: str) -> np.ndarray:
        return np.array([split.startswith(words) for split in splits], bool)

    train, test = among("train", "learn"), among("test", "hold", "held", "external", "eval")
    train = train if train.any() else among("dev")
    return train, test if test.any() else among("val", "dev", "tun") & ~train
