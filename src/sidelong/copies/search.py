"""Finding the groups of copies in a dataset, with a fixed amount of work for each image."""

import hashlib
from collections.abc import Callable

import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from threadpoolctl import threadpool_limits

from sidelong.copies.likeness import Candidate, is_copy
from sidelong.copies.neighbours import nearest
from sidelong.copies.sketches import (
    SKETCH_SIDE,
    WAVES,
    best_crops,
    best_turns,
    search_keys,
    sketch,
    turn,
    turnless_keys,
)
from sidelong.features.thumbnails import is_blank
from sidelong.progress import track

Read = Callable[[int], np.ndarray]

# Two searches, as (waves, neighbours). A crop changes the slow waves least; the fast ones are needed to
# find the images that share an overlay.
_SEARCHES = ((7, 24), (WAVES, 16))
_TURNED = 8  # neighbours that are tried flipped and turned
_STANDS_OUT = 0.6  # a candidate is at most this share of the median neighbour's distance away,
_VERY_CLOSE = 0.05  # or this close outright, for when most neighbours are copies themselves
_CLOSE = 0.3  # the same, in a dataset too small to have a typical neighbour
_FEW = 5  # neighbours
_RIVAL_RANKS = (12, 24)  # far enough down the list not to be further copies


def find_copies(read: Read, count: int) -> list[list[int]]:
    """Group the images that are exact or near copies of one another, also when flipped or turned square.

    `read(i)` returns the `thumbnail` of image i, for i below `count`; it is called a few times for each.
    Groups have two or more members, in rising order, and are ordered by their first. Blank images join none.
    """
    groups = DisjointSet(range(count))
    with threadpool_limits(1, "blas"):  # threads only slow such small products down
        images, sketches = _distinct(read, count, groups)
        if len(images) > 1:
            neighbours = np.hstack([nearest(search_keys(sketches, waves), k) for waves, k in _SEARCHES])
            turned = nearest(turnless_keys(sketches), _TURNED)
            for row in track(range(len(images)), "Looking for copies", len(images)):
                near, image = np.unique(neighbours[row]), int(images[row])
                distances, crops = best_crops(sketches[row], sketches[near])
                _link(read, groups, image, read(image), images[near], distances, crops)
                limit = max(_STANDS_OUT * np.median(distances), _CLOSE)
                for at, way in best_turns(sketches[row], sketches[turned[row]], limit):
                    if groups.connected(image, int(images[other := turned[row, at]])):
                        continue
                    # Turned, it is compared among the other's own neighbours, which share that one's frame.
                    near = np.setdiff1d(np.append(neighbours[other], other), row)
                    found = best_crops(turn(sketches[row], way), sketches[near])
                    _link(read, groups, image, turn(read(image), way), images[near], *found)
                    if not groups.connected(image, int(images[other])):
                        break
    return sorted(sorted(group) for group in groups.subsets() if len(group) > 1)


def _distinct(read: Read, count: int, groups: DisjointSet) -> tuple[np.ndarray, np.ndarray]:
    """Merge identical thumbnails, and return the index and sketch of the first of each."""
    first: dict[bytes, int] = {}
    sketches = np.empty((count, SKETCH_SIDE, SKETCH_SIDE), np.int8)
    for image in track(range(count), "Sketching images", count):
        picture = read(image)
        if is_blank(picture):
            continue
        original = first.setdefault(hashlib.sha256(picture.tobytes()).digest(), image)
        if original == image:
            sketches[len(first) - 1] = sketch(picture)
        else:
            groups.merge(original, image)
    return np.fromiter(first.values(), int), sketches[: len(first)]


def _link(
    read: Read,
    groups: DisjointSet,
    image: int,
    picture: np.ndarray,
    near: np.ndarray,
    distances: np.ndarray,
    crops: np.ndarray,
) -> None:
    """Merge an image with its neighbours, closest first, until one turns out to be no copy."""
    order = np.argsort(distances, kind="stable")
    few = len(order) < _FEW
    limit = max(_STANDS_OUT * distances[order[len(order) // 2]], _CLOSE if few else _VERY_CLOSE)
    rivals = [] if few else sorted({order[min(rank, len(order) - 1)] for rank in _RIVAL_RANKS})

    def candidate(at: int) -> Candidate:
        return Candidate(read(int(near[at])), crops[at], distances[at])

    for at in order[distances[order] <= limit]:
        if groups.connected(image, int(near[at])):
            continue
        if not is_copy(picture, candidate(at), map(candidate, rivals)):
            return
        groups.merge(image, int(near[at]))
