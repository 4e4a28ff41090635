"""Describing pixels that are in memory, such as an edited image, without leaving them in the cache."""

import hashlib
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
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
        return self._digest

    @cached_property
    def _digest(self) -> str:
        return digest(self.pixels)


@dataclass(frozen=True)
class _Memory(Cache):
    entries: dict[str, dict[str, np.ndarray]] = field(default_factory=dict)

    def get(self, key: str) -> dict[str, np.ndarray] | None:
        return self.entries.get(key)

    def put(self, key: str, arrays: dict[str, np.ndarray]) -> None:
        self.entries[key] = arrays


@lru_cache(maxsize=256)
def _memory_of(content: str) -> _Memory:
    """Several edits of one image often give the same pixels, and a cue's detector looks at them too."""
    return _Memory(Path())


def describe_held(describer: Describer, pixels: np.ndarray) -> Described:
    jobs = [Job(Held(pixels))]
    extractor = Extractor(describer, _memory_of(jobs[0].sample.fingerprint()))
    seen = survey(describer, extractor.cache, jobs)
    return Described(extractor, jobs, [each for each in seen if isinstance(each, Seen)])


def digest(pixels: np.ndarray) -> str:
    found = hashlib.sha256(f"{pixels.shape}{pixels.dtype}".encode())
    found.update(np.ascontiguousarray(pixels).data)
    return found.hexdigest()
