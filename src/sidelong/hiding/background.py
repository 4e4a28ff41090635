"""Choosing the tiles that the audit may look at."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from typing import TypeVar

import numpy as np

from sidelong.cache import digest_of
from sidelong.features import regions, strips, tiles
from sidelong.features.bags import Bag, Motifs, pool
from sidelong.features.described import Described
from sidelong.features.describer import Job
from sidelong.results.saved import Mode

T = TypeVar("T")

_SENT = 100  # images in one task for a worker
_ENOUGH = 0.1  # of an image's tiles
_LEAST_VISIBLE = 0.2  # of a painted tile


@dataclass(frozen=True)
class Background:
    """A set of images with their lesions hidden."""

    mode: Mode
    images: Described  # painted, where their jobs say so
    hidden: np.ndarray  # each image's region: its own lesion and its donor's, with the margin
    kept: list[np.ndarray]  # the tiles that tests may use, as a boolean for each box
    free: list[np.ndarray]  # those, and the tiles that only the donor's lesion hid
    margin: float = 0.0  # that `free` keeps from the image's own lesion
    checks: tuple["Background", ...] = ()  # with less hidden and with more; a cue must show in these too

    def __len__(self) -> int:
        return len(self.kept)

    @cached_property
    def digest(self) -> str:
        """Of all that can be seen through it."""
        seen = [(each.key, each.lesion) for each in self.images.seen]
        checks = [check.digest for check in self.checks]
        return digest_of((self.mode, seen, self.hidden, self.kept, self.free, self.margin, checks))

    def __getitem__(self, image: int) -> Bag:
        return self._bag(image, self.kept[image])

    def unmatched(self, image: int) -> Bag:
        """All the tiles clear of the image's own lesion: fit for locating a cue, but not for a test."""
        return self._bag(image, self.free[image])

    def each(self, work: Callable[["Background", int], T], rows: np.ndarray) -> Iterator[T]:
        """`work(background, image)` for each of `rows`: on the cluster, if there is one and they are many."""
        if not self.images.extractor.is_cluster or len(rows) <= _SENT:
            yield from (work(self, image) for image in rows.tolist())
            return
        alone = replace(self, images=self.images.detached(), checks=())
        parts = (alone.take(rows[at : at + _SENT]) for at in range(0, len(rows), _SENT))
        with self.images.extractor.workers() as workers:
            for results in workers.map(partial(_all, work), parts):
                yield from results

    def pooled(self, rows: np.ndarray, motifs: Motifs | None = None) -> np.ndarray:
        return np.stack(list(self.each(partial(_pooled, motifs), rows)))

    def beside_lesions(self) -> tuple[list[int], Described]:
        """The images that lose tiles to their own lesions, and what is clear in those tiles, as strips."""
        jobs = {}
        for image, seen in enumerate(self.images.seen if self.mode == "dropped" else ()):
            lost = self.images.boxes(image)[~self.free[image]]
            if len(found := strips.find(lost, regions.grow(seen.lesion, self.margin), *seen.shape)):
                jobs[image] = Job(self.images.sample(image), strips=found)
        return list(jobs), self.images.extractor.again(list(jobs.values()), "Looking beside the lesions")

    def take(self, rows: np.ndarray) -> "Background":
        kept, free = ([choice[i] for i in rows] for choice in (self.kept, self.free))
        checks = tuple(check.take(rows) for check in self.checks)
        return Background(
            self.mode, self.images.take(rows), self.hidden[rows], kept, free, self.margin, checks
        )

    def widened(self, extra: float) -> "Background":
        """The same, without the tiles that come within `extra` of a hidden region."""
        hidden = regions.grow(self.hidden, extra)
        painted = np.array([job.paint is not None for job in self.images.jobs])
        kept = clear_tiles(self.images, hidden, painted * (1 - _LEAST_VISIBLE))
        return replace(self, hidden=hidden, kept=kept, free=kept, checks=())

    def visible(self) -> np.ndarray:
        """Which images have any background left."""
        return np.array([keep.any() for keep in self.kept])

    def usable(self) -> np.ndarray:
        """Which images have enough background left to be judged on their own."""
        return np.array(
            [keep.sum() >= min(len(keep), np.clip(_ENOUGH * len(keep), 2, 4)) for keep in self.kept]
        )

    def _bag(self, image: int, keep: np.ndarray) -> Bag:
        boxes = self.images.boxes(image)
        return Bag(self.images.features(image)[keep], boxes[keep], tiles.centres(boxes)[keep])


def _all(work: Callable[[Background, int], T], part: Background) -> list[T]:
    return [work(part, image) for image in range(len(part))]


def _pooled(motifs: Motifs | None, part: Background, image: int) -> np.ndarray:
    return pool(part[image], motifs)


def whole(images: Described) -> Background:
    """With nothing hidden."""
    every = [np.ones(len(images.boxes(image)), bool) for image in range(len(images))]
    return Background("dropped", images, regions.empty(len(images)), every, every)


def dropped_or_painted(images: Described, stacks: Sequence[np.ndarray], margin: float) -> list[Background]:
    """For each stack of regions, drop the tiles that touch them. An image with none left is painted instead.

    All are painted in one pass, so that an image is decoded once.
    """
    every = np.arange(len(images))
    found = [background(images.take(every), hidden, "dropped", margin) for hidden in stacks]
    bare = [
        (own, image)
        for own in found
        for image in np.flatnonzero(~own.visible() & (regions.area(own.hidden) < regions.CELLS**2)).tolist()
    ]
    if bare:
        rows, hidden = zip(*((image, own.hidden[image]) for own, image in bare), strict=True)
        painted = background(images.take(np.array(rows)), np.stack(hidden), "painted")
        for at, (own, image) in enumerate(bare):
            shares = _covered(images, image, hidden[at])
            own.images.jobs[image] = painted.images.jobs[at]
            own.images.seen[image] = replace(painted.images.seen[at], lesion=images.seen[image].lesion)
            own.kept[image] = own.free[image] = painted.kept[at] | (shares == shares.min())
    return found


def background(images: Described, hidden: np.ndarray, mode: Mode, margin: float = 0.0) -> Background:
    """Hide the given regions. `margin` is the one that `hidden` has around the images' own lesions."""
    if mode == "border":
        kept = [tiles.on_border(images.boxes(i), *seen.shape) for i, seen in enumerate(images.seen)]
        return Background(mode, images, hidden, kept, kept)
    if mode == "dropped":
        own = regions.grow(np.stack([seen.lesion for seen in images.seen]), margin)
        kept, free = (clear_tiles(images, stack) for stack in (hidden, own))
        return Background(mode, images, hidden, kept, free, margin)
    jobs = [replace(job, lesion=None, paint=region) for job, region in zip(images.jobs, hidden, strict=True)]
    repainted = images.extractor.again(jobs, "Painting over the largest masks")
    kept = clear_tiles(images, hidden, 1 - _LEAST_VISIBLE)
    return Background(mode, repainted, hidden, kept, kept)


def clear_tiles(images: Described, hidden: np.ndarray, most: float | np.ndarray = 0.0) -> list[np.ndarray]:
    """For each image, the tiles of which its region covers no greater share than `most`."""
    limits = np.broadcast_to(most, len(images))
    return [_covered(images, image, hidden[image]) <= limits[image] for image in range(len(images))]


def _covered(images: Described, image: int, region: np.ndarray) -> np.ndarray:
    return covered(images.extractor.describer.tiling, images.seen[image].shape, region)


def covered(tiling: tiles.Tiling, shape: tuple[int, int], region: np.ndarray) -> np.ndarray:
    """The share of each tile that a region takes."""
    cells, areas = _cells(tiling, shape)
    return regions.area(cells & region) / areas


@lru_cache(maxsize=1024)
def _cells(tiling: tiles.Tiling, shape: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    cells = regions.from_boxes(tiling.boxes(*shape), *shape)
    return cells, regions.area(cells)
