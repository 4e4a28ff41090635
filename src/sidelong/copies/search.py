"""Finding the groups of copies in a dataset, with a bounded amount of work for each image."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice, starmap
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import DisjointSet
from threadpoolctl import threadpool_limits

from sidelong.copies.candidates import Candidate, Catalogue, Keys, Leads
from sidelong.copies.likeness import compare, survives
from sidelong.features.thumbnails import is_blank
from sidelong.features.workers import Mapper
from sidelong.progress import track

Read = Callable[[int], ArrayLike]
Resumed = Callable[[Any, object, Callable[[int], Iterable[Any]]], Iterable[Any]]  # see `Cache.resumed`
Queues = dict[int, list[Candidate]]  # for each image, what it may be a copy of, the likeliest first
_Pair = tuple[int, int, np.ndarray]  # two images, and the warp between them

_RIVAL_RANKS = (12, 24)  # among an image's look-alikes: far enough down the list not to be further copies


def _afresh(kind: Any, step: object, rest: Callable[[int], Iterable[Any]]) -> Iterable[Any]:
    return rest(0)


def find_copies(read: Read, count: int, spread: Mapper = map, resumed: Resumed = _afresh) -> list[list[int]]:
    """Group the images that are exact or near copies of one another, however flipped, tilted or cropped.

    `read(i)` returns the `thumbnail` of image i, for i below `count`, or what becomes it as an array.
    `spread` may be the `map` of a cluster's workers, and `resumed` may recall what a stopped search had done.
    Groups have two or more members, in rising order, and are ordered by their first. Blank images join none.
    """
    search = _Search(read, spread, resumed, DisjointSet(range(count)), Catalogue(count))
    with threadpool_limits(1, "blas"):  # threads only slow such small products down
        doubtful = search.join_certain(search.candidates(count))
        for turn in range(2):  # a rival may turn out to be a further copy
            doubtful = search.join_doubtful(doubtful, turn)
    return sorted(sorted(group) for group in search.groups.subsets() if len(group) > 1)


@dataclass(frozen=True)
class _Search:
    read: Read
    spread: Mapper
    resumed: Resumed
    groups: DisjointSet
    catalogue: Catalogue

    def candidates(self, count: int) -> tuple[Queues, Queues]:
        """By spots, and by sketch."""

        def followed(done: int) -> Iterable[Any]:
            images = self._distinct(count)
            for image, keys in islice(images, done):
                self.catalogue.add(image, keys)
            return self.spread(Leads.followed, self.catalogue.entered(images))

        sorts: tuple[Queues, Queues] = {}, {}
        for image, *found in self.resumed(tuple[int, list[Candidate], list[Candidate]], "leads", followed):
            for queues, own in zip(sorts, found, strict=True):
                if own:
                    queues[image] = own
        self.catalogue.close()
        return sorts

    def join_certain(self, sorts: Iterable[Queues]) -> Queues:
        """Try each image's candidates until one is no copy. Returns those that only seem to be."""

        def case(image: int, other: int, guess: np.ndarray) -> tuple:
            return self.read(image), self.read(other), guess

        doubtful: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
        for queues in sorts:
            for pairs in _rounds(queues, self.groups):
                verdicts = self._judged(tuple[bool, list[np.ndarray]], "certain", _compared, case, pairs)
                for (image, other, _), (certain, warps) in zip(pairs, verdicts, strict=True):
                    if certain:
                        self.groups.merge(image, other)
                    elif warps:
                        doubtful[image].setdefault(other, *warps)
                    else:
                        queues[image].clear()
        return {image: list(warps.items()) for image, warps in doubtful.items()}

    def join_doubtful(self, doubtful: Queues, turn: int) -> Queues:
        """Join the pairs that share more than their rivals do. Returns the rest."""

        def case(image: int, other: int, warp: np.ndarray) -> tuple:
            rivals = _rivals(self.catalogue, self.groups, image, other, warp)
            return self.read(image), self.read(other), warp, [(self.read(each), own) for each, own in rivals]

        rest: Queues = defaultdict(list)
        for pairs in _rounds(doubtful, self.groups):
            verdicts = list(self._judged(bool, turn, _survives, case, pairs))  # all, before any group changes
            for (image, other, warp), stands in zip(pairs, verdicts, strict=True):
                if stands:
                    self.groups.merge(image, other)
                else:
                    rest[image].append((other, warp))
        return rest

    def _distinct(self, count: int) -> Iterator[tuple[int, Keys]]:
        """Merge identical thumbnails, and give the number and the keys of the first of each."""

        def rest(done: int) -> Iterable[Any]:
            return self.spread(_keyed, map(self.read, range(done, count)))

        first: dict[bytes, int] = {}
        keyed = self.resumed(tuple[bytes, Keys] | None, "keys", rest)
        for image, found in enumerate(track(keyed, "Looking for copies", count)):
            if found:
                digest, keys = found
                self.groups.merge(original := first.setdefault(digest, image), image)
                if original == image:
                    yield image, keys

    def _judged(
        self,
        kind: Any,
        step: object,
        judge: Callable[..., Any],
        case: Callable[..., tuple],
        pairs: list[_Pair],
    ) -> Iterable[Any]:
        def rest(done: int) -> Iterable[Any]:
            return self.spread(partial(_call, judge), starmap(case, pairs[done:]))

        return self.resumed(kind, (step, pairs), rest)


def _keyed(thumbnail: ArrayLike) -> tuple[bytes, Keys] | None:
    picture = np.asarray(thumbnail)
    return None if is_blank(picture) else (hashlib.sha256(picture.tobytes()).digest(), Keys.of(picture))


def _compared(one: ArrayLike, other: ArrayLike, guess: np.ndarray) -> tuple[bool, list[np.ndarray]]:
    """Whether they are surely copies, and the warp between them if they may be."""
    certain, warp = compare(np.asarray(one), np.asarray(other), guess)
    return certain, [] if warp is None else [warp]


def _survives(one: ArrayLike, other: ArrayLike, warp: np.ndarray, rivals: list[tuple]) -> bool:
    return survives(
        np.asarray(one), np.asarray(other), warp, [(np.asarray(each), own) for each, own in rivals]
    )


def _rounds(queues: Queues, groups: DisjointSet) -> Iterator[list[_Pair]]:
    """In each round, every image with its next candidate that is not yet in its group."""
    while True:
        pairs = []
        for image, queue in queues.items():
            queue[:] = [each for each in queue if not groups.connected(image, each[0])]
            if queue:
                pairs.append((image, *queue.pop(0)))
        if not pairs:
            return
        yield pairs


def _rivals(
    catalogue: Catalogue, groups: DisjointSet, image: int, other: int, warp: np.ndarray
) -> Iterator[Candidate]:
    """Look-alikes of each of a pair, since each has its own frame. A very small dataset has none to trust."""
    for own, own_warp in ((image, np.eye(3)), (other, warp)):
        near = [
            each for each in catalogue.look_alikes(own) if groups[each] not in (groups[image], groups[other])
        ]
        if len(near) >= 4:
            yield from ((each, own_warp) for each in {near[: rank + 1][-1] for rank in _RIVAL_RANKS})


def _call(function: Callable[..., Any], arguments: tuple) -> Any:
    return function(*arguments)
