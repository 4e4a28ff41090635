"""Describing pixels that are in memory, such as an edited image, without leaving them in the cache."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from sidelong.cache import Cache
from sidelong.features.described import Described, Extractor
from sidelong.features.describer import Describer, Job, Seen, survey


@dataclass(frozen=True, eq=False)
class Held:
    """Implements `Sample`."""

    pixels: np.ndarray
    name: str = ""
    path = Path()
    frame = region = None

    def read(self) -> np.ndarray:
        return self.pixels

    def fingerprint(self) -> str:
        return digest(self.pixels)


@dataclass(frozen=True)
class _Memory(Cache):
    entries: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)

    def get(self, key: str) -> dict[str, np.ndarray] | None:
        return self.entries.get(key)

    def put(self, key: str, arrays: dict[str, np.ndarray]) -> None:
        self.entries[key] = arrays


def describe_held(describer: Describer, pixels: np.ndarray) -> Described:
    extractor, jobs = Extractor(describer, _Memory(Path())), [Job(Held(pixels))]
    seen = survey(describer, extractor.cache, jobs)
    return Described(extractor, jobs, [each for each in seen if isinstance(each, Seen)])


def digest(pixels: np.ndarray) -> str:
    found = hashlib.sha256(f"{pixels.shape}{pixels.dtype}".encode())
    found.update(np.ascontiguousarray(pixels).data)
    return found.hexdigest()
