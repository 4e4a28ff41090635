"""The few pairs of images that are worth a close look, from two indexes of near neighbours.

A *sketch* is a thumbnail's larger shapes, and finds look-alikes and copies that were not moved. A *spot* is
the surroundings of a corner, and finds copies however they were tilted, shifted or cropped. Both are whole
numbers and enter their index on one thread, so that the same images always give the same pairs.
"""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice, starmap

import cv2
import numpy as np
from usearch.index import Index, Matches

from sidelong.copies.likeness import blur, detail, is_plausible, turn
from sidelong.features.thumbnails import SIDE

Candidate = tuple[int, np.ndarray]  # an image's number, and a guess at the warp to it
_Suspect = tuple[int, int, np.ndarray, np.ndarray]  # its number, the way to turn, its spots' places and codes

_SKETCH, _WAVES = 32, 12  # a sketch's side, and the cosines along each axis that describe it
_AT = (np.arange(_SKETCH) + 0.5) / _SKETCH
_COSINES = (np.sin(np.pi * _AT) * np.cos(np.pi * _AT * np.arange(_WAVES)[:, None])).astype(np.float32)
_LENGTH = 300  # of a sketch as a vector
_NEIGHBOURS = 24
_STANDS_OUT = 0.6  # a candidate is at most this share of the median neighbour's distance away,
_VERY_CLOSE = 0.05  # or this close outright, for when most neighbours are copies themselves
_SPOTS = 32  # for each image
# Only an image's strongest spots are indexed: the fewer, the larger the dataset, which bounds the cost.
_INDEXED, _ENTRIES = (8, 20), 40_000
_ALIKE = 64  # of their 256 bits, in which two views of one spot may differ
_MOST = 4  # candidates of each sort for an image
_BLOCK = 64  # images that each index takes at a time
_AGREEING = 3  # spots that must agree on a warp


def _turning(way: int) -> np.ndarray:
    """The warp from a thumbnail to `turn(thumbnail, way)`."""
    x, y = (turn(axis, way) for axis in np.indices((SIDE, SIDE))[::-1])
    back = [[each[0, 1] - each[0, 0], each[1, 0] - each[0, 0], each[0, 0]] for each in (x, y)]
    return np.linalg.inv([*back, (0, 0, 1)])


_TURNS = [_turning(way) for way in range(8)]
_MIRROR = 4


@dataclass(frozen=True)
class Keys:
    """What an image is looked up by."""

    sketches: np.ndarray  # int8, a row for each way to turn it
    spots: dict[int, tuple[np.ndarray, np.ndarray]]  # places and ORB codes, by way: as it is, and flipped

    @classmethod
    def of(cls, thumbnail: np.ndarray) -> "Keys":
        picture = thumbnail.astype(np.float32)
        shapes = detail(blur(picture, 2.0, _SKETCH), 4.0, 1.0)
        waves = (_COSINES @ np.stack([turn(shapes, way) for way in range(8)]) @ _COSINES.T).reshape(8, -1)
        sketches = np.rint(waves * _LENGTH / (np.linalg.norm(waves[0]) + 1e-9)).clip(-127, 127)
        even = (128 + 50 * detail(blur(picture, 1.0), 6.0, 2.0)).clip(0, 255).astype(np.uint8)
        orb = cv2.ORB.create(_SPOTS, nlevels=2, edgeThreshold=20, fastThreshold=20)
        spots = {}
        for way in (0, _MIRROR):
            corners, codes = orb.detectAndCompute(turn(even, way), None)
            order = np.argsort([-corner.response for corner in corners], kind="stable")[:_SPOTS]
            places = np.array([corners[at].pt for at in order], np.float32).reshape(-1, 2)
            spots[way] = places, codes[order] if corners else np.zeros((0, 32), np.uint8)
        return cls(sketches.astype(np.int8), spots)


@dataclass(frozen=True)
class Leads:
    """The earlier images that one may be a copy of. Any worker can follow them, without the indexes."""

    image: int
    spots: dict[int, tuple[np.ndarray, np.ndarray]]  # its own
    suspects: list[_Suspect]
    by_sketch: list[Candidate]

    def followed(self) -> tuple[int, list[Candidate], list[Candidate]]:
        """The image, the suspects whose spots agree with its own on a warp, and those by its sketch."""
        found = []
        for number, way, their_places, their_codes in self.suspects:
            places, codes = self.spots[way]
            distance, partner = cv2.batchDistance(
                codes, their_codes, cv2.CV_32S, normType=cv2.NORM_HAMMING, K=1
            )
            if (alike := distance[:, 0] <= _ALIKE).sum() >= _AGREEING:
                support, warp = _fitted(
                    places[alike], their_places[partner[alike, 0].astype(int)].astype(np.float32)
                )
                if support >= _AGREEING and is_plausible(warp):
                    found.append((support, number, warp @ _TURNS[way]))
        return self.image, [each[1:] for each in sorted(found, key=lambda each: -each[0])], self.by_sketch


class Catalogue:
    """The images so far. Their numbers are below `most`."""

    def __init__(self, most: int) -> None:
        self._sketches, self._spots = _Sketches(most), _Spots(most)

    def entered(self, images: Iterator[tuple[int, Keys]]) -> Iterator[Leads]:
        """Look each image up, then add it. A cluster waits for this, so the indexes work side by side."""
        with ThreadPoolExecutor(1) as beside:
            while block := list(islice(images, _BLOCK)):
                suspects = beside.submit(list, starmap(self._spots.entered, block))
                by_sketch = list(starmap(self._sketches.entered, block))
                for (image, keys), spotted, sketched in zip(block, suspects.result(), by_sketch, strict=True):
                    yield Leads(image, keys.spots, spotted, sketched)

    def add(self, image: int, keys: Keys) -> None:
        self._sketches.add(image, keys)
        self._spots.add(image, keys)

    def close(self) -> None:
        """Free the spots, once every image has been added."""
        del self._spots

    def look_alikes(self, image: int) -> list[int]:
        """The images whose sketches are nearest, in that order."""
        return self._sketches.nearest(image)


class _Sketches:
    def __init__(self, most: int) -> None:
        self._index = Index(ndim=_WAVES**2, metric="l2sq", dtype="i8", expansion_add=48, expansion_search=32)
        self._vectors = np.zeros((most, _WAVES**2), np.int8)

    def entered(self, image: int, keys: Keys) -> list[Candidate]:
        ways, numbers, distances = _search(self._index, keys.sketches, _NEIGHBOURS)
        distances = distances / (2 * _LENGTH**2)  # 1 - cosine
        typical = np.median(distances[ways == 0]) if len(self._index) >= _NEIGHBOURS // 2 else np.inf
        self.add(image, keys)
        return [
            (int(numbers[at]), _TURNS[ways[at]])
            for at in np.argsort(distances, kind="stable")[:_MOST]
            if distances[at] <= max(_STANDS_OUT * typical, _VERY_CLOSE)
        ]

    def add(self, image: int, keys: Keys) -> None:
        self._vectors[image] = keys.sketches[0]
        self._index.add(image, keys.sketches[0], threads=1)

    def nearest(self, image: int) -> list[int]:
        return _search(self._index, self._vectors[[image]], 2 * _NEIGHBOURS)[1].tolist()


class _Spots:
    def __init__(self, most: int) -> None:
        self._index = Index(
            ndim=256,
            metric="hamming",
            dtype="b1",
            connectivity=8,
            expansion_add=24,
            expansion_search=16,
            enable_key_lookups=False,
        )
        self._places = np.zeros((most, _SPOTS, 2), np.float16)
        self._codes = np.zeros((most, _SPOTS, 32), np.uint8)
        self._indexed = int(np.clip(_ENTRIES / max(most, 1), *_INDEXED))

    def entered(self, image: int, keys: Keys) -> list[_Suspect]:
        """One like spot names an image."""
        votes: Counter[tuple[int, int]] = Counter()
        for way, (_, codes) in keys.spots.items():
            _, rows, distances = _search(self._index, codes[: self._indexed], 2)
            for row, distance in zip(rows.tolist(), distances.tolist(), strict=True):
                votes[row // _SPOTS, way] += max(0, _ALIKE - int(distance))
        self.add(image, keys)
        return [(at, way, self._places[at], self._codes[at]) for (at, way), _ in (+votes).most_common(_MOST)]

    def add(self, image: int, keys: Keys) -> None:
        places, codes = keys.spots[0]
        if len(codes):
            self._places[image, : len(codes)], self._codes[image, : len(codes)] = places, codes
            strongest = codes[: self._indexed]
            self._index.add(image * _SPOTS + np.arange(len(strongest)), strongest, threads=1)


def _search(index: Index, vectors: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each match, the row of the vector, the key and the distance."""
    if not (len(index) and len(vectors)):
        return np.zeros(0, int), np.zeros(0, int), np.zeros(0)
    found = index.search(vectors, count, threads=1)
    if isinstance(found, Matches):  # the answer to a single vector
        return np.zeros(len(found.keys), int), found.keys.astype(int), found.distances
    real = np.arange(found.keys.shape[1]) < found.counts[:, None]
    return np.nonzero(real)[0], found.keys[real].astype(int), found.distances[real]


def _fitted(own: np.ndarray, others: np.ndarray) -> tuple[int, np.ndarray]:
    """The warp on which most pairs of places agree, and the number of distinct places that do.

    A tilt of an oblong image shears its square thumbnail, but only a good many places can tell by how much.
    """
    best = 0, np.eye(3)
    fits = (cv2.estimateAffinePartial2D, cv2.estimateAffine2D)[: 1 + (len(own) > _AGREEING + 1)]
    for spent, fit in enumerate(fits):  # the second has a place's worth of freedom more
        warp, agree = fit(own, others, ransacReprojThreshold=3, maxIters=50)
        if warp is not None and np.isfinite(warp).all():
            support = len({(x // 6, y // 6) for x, y in own[agree.ravel() > 0].tolist()}) - spent
            if support > best[0]:
                best = support, np.vstack([warp, (0, 0, 1)])
    return best
