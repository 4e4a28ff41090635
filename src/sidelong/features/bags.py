"""An image as a bag of tiles, and the one vector that sums a bag up."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from sidelong.features import texture
from sidelong.stats.bd2a import Scatter

_LAID_OUT = ("log_mean", "log_spread", "noise_dx", "brightest")
_STRIPES = (texture.named("columns_"), texture.named("rows_"))
_ENOUGH_TILES = 15_000
_NEAR, _FAR = 0.4, 0.9  # distances between places, across an image that is 2 wide


@dataclass(frozen=True)
class Bag:
    """The tiles of one image that may be looked at."""

    features: np.ndarray  # float32 (tiles, width), ending in `texture.NAMES`
    boxes: np.ndarray  # in the image's pixels
    places: np.ndarray  # tile centres, from -1 to 1

    def __getitem__(self, name: str) -> np.ndarray:
        """One of `texture.NAMES`, for each tile."""
        return texture.columns(self.features, (name,))[:, 0]


class Bags(Protocol):
    """Bags that are read one at a time."""

    def __len__(self) -> int: ...

    def __getitem__(self, image: int, /) -> Bag: ...


@dataclass(frozen=True)
class Motifs:
    """Kinds of tile. A match counts for less, by a motif's `ties`, away from the motif's usual place."""

    weights: np.ndarray  # (features, motifs)
    places: np.ndarray  # (motifs, 2), as in `Bag`
    ties: np.ndarray

    def __len__(self) -> int:
        return len(self.ties)

    def best(self, bag: Bag) -> np.ndarray:
        return (bag.features @ self.weights - self.ties * astray(bag.places, self.places)).max(axis=0)

    def arrays(self) -> dict[str, np.ndarray]:
        return {"motifs": self.weights, "motifs.places": self.places, "motifs.ties": self.ties}

    @classmethod
    def load(cls, arrays: dict[str, np.ndarray]) -> "Motifs":
        """An audit that saved weights alone matched them anywhere."""
        count = arrays["motifs"].shape[1]
        places = arrays.get("motifs.places", np.zeros((count, 2)))
        return cls(arrays["motifs"], places, arrays.get("motifs.ties", np.zeros(count)))


def astray(places: np.ndarray, homes: np.ndarray) -> np.ndarray:
    """From 0 for a place near a home to 1 for one far from it: (places, homes)."""
    x, y = (places[:, axis, None].astype(np.float32) - homes[:, axis].astype(np.float32) for axis in (0, 1))
    return ((np.sqrt(x * x + y * y) - _NEAR) / (_FAR - _NEAR)).clip(0, 1)


def pool(bag: Bag, motifs: Motifs | None = None) -> np.ndarray:
    """Each feature's maximum, for marks; then, for cues spread over the image, its mean, the minimum of the
    texture features, how brightness and noise change across the image, and the strongest stripes; last,
    the best match to each of `motifs`."""
    x, mean = bag.features, bag.features.mean(axis=0)
    terms = np.column_stack([bag.places, bag.places**2])
    terms -= terms.mean(axis=0)
    slopes = np.linalg.solve(terms.T @ terms + 0.05 * np.eye(4), terms.T @ texture.columns(x, _LAID_OUT))
    stripes = [texture.columns(mean[None], band).max() for band in _STRIPES]
    parts = [
        x.max(axis=0),
        mean,
        texture.columns(x).min(axis=0),
        slopes.ravel(),
        slopes[2] + slopes[3],
        stripes,
    ]
    parts += [] if motifs is None else [motifs.best(bag)]
    return np.concatenate(parts, dtype=np.float32)


def measured(width: int, pooled: int) -> np.ndarray:
    """Which of the first `pooled` values of `pool` are plain measures of the whole background: the means of
    the texture features, the layout and the stripes. `width` is the number of features of a tile."""
    at, count = np.arange(pooled), len(texture.NAMES)
    return ((at >= 2 * width - count) & (at < 2 * width)) | (at >= 2 * width + count)


def pool_all(bags: Bags, rows: np.ndarray, motifs: Motifs | None = None) -> np.ndarray:
    return np.stack([pool(bags[image], motifs) for image in rows])


def spread_of(bags: Bags, rows: np.ndarray, chunk: int) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the covariance of these images' tiles, reading `chunk` images at a time.

    Of very many tiles, a share drawn by lot is enough.
    """
    typical = np.mean([len(bags[i].features) for i in rows[:: len(rows) // 20 + 1]])
    share, rng = _ENOUGH_TILES / (typical * len(rows)), np.random.default_rng(0)
    origin = bags[rows[0]].features.mean(axis=0)  # keeps the sums of squares small
    parts = np.array_split(rows, -(-len(rows) // chunk))
    stacks = (np.vstack([bags[i].features for i in part]) for part in parts)
    scatter = Scatter.of_chunks(tiles[rng.random(len(tiles)) < share] - origin for tiles in stacks)
    return origin + scatter.mean, scatter.about(scatter.mean)
