"""Finding the groups of copies in a dataset, with a bounded amount of work for each image."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import DisjointSet
from threadpoolctl import threadpool_limits

from sidelong.copies.candidates import Candidate, Catalogue, Keys, Leads
from sidelong.copies.likeness import compare, survives
from sidelong.features.thumbnails import is_blank
from sidelong.progress import track

Read = Callable[[int], ArrayLike]
Spread = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
Queues = dict[int, list[Candidate]]  # for each image, what it may be a copy of, the likeliest first

_RIVAL_RANKS = (12, 24)  # among an image's look-alikes: far enough down the list not to be further copies


def find_copies(read: Read, count: int, spread: Spread = map) -> list[list[int]]:
    """Group the images that are exact or near copies of one another, however flipped, tilted or cropped.

    `read(i)` returns the `thumbnail` of image i, for i below `count`, or what becomes it as an array.
    `spread` is a `map` that keeps the order, such as that of a cluster's workers. It changes no result.
    Groups have two or more members, in rising order, and are ordered by their first. Blank images join none.
    """
    groups, catalogue = DisjointSet(range(count)), Catalogue(count)
    by_spots: Queues = {}
    by_sketch: Queues = {}
    with threadpool_limits(1, "blas"):  # threads only slow such small products down
        leads = starmap(catalogue.add, _distinct(read, count, spread, groups))
        for image, *candidates in spread(Leads.followed, leads):
            for queues, own in zip((by_spots, by_sketch), candidates, strict=True):
                if own:
                    queues[image] = own
        catalogue.close()
        doubtful = _join_certain(read, spread, groups, (by_spots, by_sketch))
        for _ in range(2):  # a rival may turn out to be a further copy
            doubtful = _join_doubtful(read, spread, groups, catalogue, doubtful)
    return sorted(sorted(group) for group in groups.subsets() if len(group) > 1)


def _join_certain(read: Read, spread: Spread, groups: DisjointSet, sorts: Iterable[Queues]) -> Queues:
    """Try each image's candidates until one is no copy. Returns those that only seem to be."""
    doubtful: dict[int, dict[int, np.ndarray]] = defaultdict(dict)
    for queues in sorts:
        for pairs in _rounds(queues, groups):
            verdicts = _calls(spread, _compared, ((read(a), read(b), guess) for a, b, guess in pairs))
            for (image, other, _), (certain, warp) in zip(pairs, verdicts, strict=True):
                if certain:
                    groups.merge(image, other)
                elif warp is None:
                    queues[image].clear()
                else:
                    doubtful[image].setdefault(other, warp)
    return {image: list(warps.items()) for image, warps in doubtful.items()}


def _join_doubtful(
    read: Read, spread: Spread, groups: DisjointSet, catalogue: Catalogue, doubtful: Queues
) -> Queues:
    """Join the pairs that share more than their rivals do. Returns the rest."""

    def case(image: int, other: int, warp: np.ndarray) -> tuple:
        rivals = [(read(each), own) for each, own in _rivals(catalogue, groups, image, other, warp)]
        return read(image), read(other), warp, rivals

    rest: Queues = defaultdict(list)
    for pairs in _rounds(doubtful, groups):
        verdicts = list(_calls(spread, _survives, starmap(case, pairs)))  # all, before any group changes
        for (image, other, warp), stands in zip(pairs, verdicts, strict=True):
            if stands:
                groups.merge(image, other)
            else:
                rest[image].append((other, warp))
    return rest


def _distinct(read: Read, count: int, spread: Spread, groups: DisjointSet) -> Iterator[tuple[int, Keys]]:
    """Merge identical thumbnails, and give the number and the keys of the first of each."""
    first: dict[bytes, int] = {}
    keyed = spread(_keyed, map(read, range(count)))
    for image, found in enumerate(track(keyed, "Looking for copies", count)):
        if found:
            digest, keys = found
            groups.merge(original := first.setdefault(digest, image), image)
            if original == image:
                yield image, keys


def _keyed(thumbnail: ArrayLike) -> tuple[bytes, Keys] | None:
    picture = np.asarray(thumbnail)
    return None if is_blank(picture) else (hashlib.sha256(picture.tobytes()).digest(), Keys.of(picture))


def _compared(one: ArrayLike, other: ArrayLike, guess: np.ndarray) -> tuple[bool, np.ndarray | None]:
    return compare(np.asarray(one), np.asarray(other), guess)


def _survives(one: ArrayLike, other: ArrayLike, warp: np.ndarray, rivals: list[tuple]) -> bool:
    return survives(
        np.asarray(one), np.asarray(other), warp, [(np.asarray(each), own) for each, own in rivals]
    )


def _rounds(queues: Queues, groups: DisjointSet) -> Iterator[list[tuple[int, int, np.ndarray]]]:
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


def _calls(spread: Spread, function: Callable[..., Any], arguments: Iterable[tuple]) -> Iterable[Any]:
    """The function's result for each tuple of arguments, in order."""
    return spread(partial(_call, function), arguments)


def _call(function: Callable[..., Any], arguments: tuple) -> Any:
    return function(*arguments)
