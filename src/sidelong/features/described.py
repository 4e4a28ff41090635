"""A set of images whose features are in the cache."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, groupby
from typing import Any, TypeVar

import numpy as np

from sidelong.cache import Cache
from sidelong.errors import InputError
from sidelong.features.describer import Describer, Job, Seen, survey
from sidelong.features.marks import Marks
from sidelong.features.measures import Measures, marks_in
from sidelong.features.workers import Opener, threads
from sidelong.io.sample import Sample
from sidelong.progress import track

T = TypeVar("T")
R = TypeVar("R")

_THUMBNAIL_BYTES = 18_000
_QUICK_ITEMS = 48  # in a task
_HELD_BYTES, _MOST_HELD = 400_000_000, 10_000  # a small dataset's features are read only once


@dataclass(frozen=True)
class Extractor:
    """How, where and on what the features are computed."""

    describer: Describer
    cache: Cache
    workers: Opener = threads
    is_cluster: bool = False
    held: dict[str, np.ndarray] = field(default_factory=dict, compare=False)  # features, by their keys
    shared: dict[str, Any] = field(default_factory=dict, compare=False)  # from one comparison to the next

    def describe(
        self, jobs: Sequence[Job], stage: str = "Describing the images", previews: bool = False
    ) -> tuple["Described", dict[int, str]]:
        """The readable images, in order, and the reason for each other job by its index."""
        describer = self.describer
        self.cache.check_room(len(jobs) * (2 * describer.width * describer.tiling.count + _THUMBNAIL_BYTES))
        order = _shuffled(jobs)
        with self.workers() as workers:
            pictures = (list(own) for _, own in groupby((jobs[at] for at in order), lambda job: job.sample))
            done = workers.batched(
                partial(_surveyed, describer, self.cache, previews), pictures, describer.batch
            )
            results = sorted(zip(order, track(done, stage, len(jobs)), strict=True))
        seen = {index: result for index, result in results if isinstance(result, Seen)}
        reasons = {index: result for index, result in results if isinstance(result, str)}
        return Described(self, [jobs[index] for index in seen], list(seen.values())), reasons

    def spread(self, function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """A `map` on the workers, for work of a few milliseconds an item."""
        with self.workers() as workers:
            yield from workers.each(function, items, _QUICK_ITEMS)

    def once(self, function: Callable[[T], R], item: T) -> R:
        """On a worker, for work that needs torch, which a cluster's client does without."""
        with self.workers() as workers:
            return next(workers.map(function, [item]))

    def again(self, jobs: Sequence[Job], stage: str) -> "Described":
        """Further work on images that have been read before."""
        described, reasons = self.describe(jobs, stage) if jobs else (Described(self, [], []), {})
        if reasons:
            raise InputError(
                f"An image changed during the audit; run it again. {next(iter(reasons.values()))}"
            )
        return described


@dataclass(frozen=True)
class Described:
    """Features are read from disk as they are needed, so any number of images fits in memory."""

    extractor: Extractor
    jobs: list[Job]
    seen: list[Seen]

    def __len__(self) -> int:
        return len(self.seen)

    def take(self, rows: np.ndarray) -> "Described":
        return replace(self, jobs=[self.jobs[i] for i in rows], seen=[self.seen[i] for i in rows])

    def by(self, extractor: Extractor, stage: str = "Cutting other tiles") -> "Described":
        """The same images and lesions, described by another extractor."""
        if extractor.describer == self.extractor.describer:
            return self
        again = extractor.again([replace(job, lesion=None) for job in self.jobs], stage)
        seen = [replace(new, lesion=old.lesion) for new, old in zip(again.seen, self.seen, strict=True)]
        return Described(extractor, self.jobs, seen)

    def sample(self, image: int) -> Sample:
        return self.jobs[image].sample

    def boxes(self, image: int) -> np.ndarray:
        if (strips := self.jobs[image].strips) is not None:
            return strips[:, 1]
        return self.extractor.describer.tiling.boxes(*self.seen[image].shape)

    def features(self, image: int) -> np.ndarray:
        """float32 (tiles, width), in the order of `boxes`. They must not be changed."""
        key, held = self.seen[image].key, self.extractor.held
        if (features := held.get(key)) is None:
            features = self._entry(image, key)["features"].astype(np.float32)
            features.flags.writeable = False
            is_small = len(self) <= _MOST_HELD and not self.extractor.is_cluster
            if is_small and len(held) * features.nbytes < _HELD_BYTES:
                held[key] = features
        return features

    def detached(self) -> "Described":
        """To be sent to a worker."""
        return replace(self, extractor=Extractor(self.extractor.describer, self.extractor.cache))

    def unread_thumbnail(self, image: int) -> "_Thumbnail":
        return _Thumbnail(self.take(np.array([image])).detached())

    def thumbnail(self, image: int) -> np.ndarray:
        return self._entry(image, self.seen[image].key)["thumbnail"]

    def measures(self) -> Measures:
        """Only under a recipe that has them."""
        return Measures.unpacked([seen.measured for seen in self.seen])

    def marks(self, image: int) -> Marks:
        return marks_in(self._entry(image, self.extractor.describer.measures_key(self.seen[image].content)))

    def _entry(self, image: int, key: str) -> dict[str, np.ndarray]:
        cache = self.extractor.cache
        if (entry := cache.get(key)) is None:  # damaged or deleted since the survey
            survey(self.extractor.describer, cache, [replace(self.jobs[image], lesion=None)])
            if (entry := cache.get(key)) is None:
                raise InputError(
                    f"{self.sample(image).name} changed or vanished during the audit. Run it again."
                )
        return entry


@dataclass(frozen=True)
class _Thumbnail:
    """It is read by whoever makes an array of it, so that a worker fetches its own."""

    of: Described

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        return self.of.thumbnail(0)


def _surveyed(
    describer: Describer, cache: Cache, previews: bool, pictures: list[list[Job]]
) -> list[Seen | str]:
    """The jobs on one picture stay in one task, which decodes it once."""
    return survey(describer, cache, list(chain.from_iterable(pictures)), previews)


def _shuffled(jobs: Sequence[Job]) -> list[int]:
    """The files in a seeded order, so that a change of machine part-way through a class-sorted list cannot
    mark one class. A file's slices stay together, to be decoded once."""
    files: dict[str, list[int]] = {}
    for index, job in enumerate(jobs):
        files.setdefault(job.sample.name, []).append(index)
    groups = list(files.values())
    return [index for at in np.random.default_rng(0).permutation(len(groups)) for index in groups[at]]
