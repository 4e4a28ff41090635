"""Tiles in coordinates where ordinary variation is about as large in every direction."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import linalg

from sidelong.features.bags import Bags, Motifs, astray, spread_of

_COORDINATES = 256
_RIDGE = 0.3  # added to each variance, so that the faintest directions are not blown up
_CHUNK = 128  # images read at a time


@dataclass(frozen=True)
class TileSpace:
    """The tiles of some images, whitened. No label is used, so held-out images may take part."""

    centre: np.ndarray
    basis: np.ndarray  # (features, coordinates)
    tiles: np.ndarray  # (images, most tiles, coordinates), padded with zeros
    real: np.ndarray  # (images, most tiles); False for the padding
    places: np.ndarray  # (images, most tiles, 2), as in `Bag`

    @classmethod
    def of(cls, bags: Bags, rows: np.ndarray) -> "TileSpace":
        mean, covariance = spread_of(bags, rows, _CHUNK)
        spread = np.sqrt(np.maximum(np.diag(covariance), 0)) + 1e-3
        variances, axes = linalg.eigh(
            (covariance / np.outer(spread, spread)).astype(np.float32), driver="evd"
        )
        scales = np.sqrt(np.maximum(variances[-_COORDINATES:], 0) + _RIDGE) * spread[:, None]
        basis = (axes[:, -_COORDINATES:] / scales).astype(np.float32)
        centre = mean.astype(np.float32)

        whitened = [((bag.features - centre) @ basis, bag.places) for bag in map(bags.__getitem__, rows)]
        counts = np.array([len(bag) for bag, _ in whitened])
        real = np.arange(counts.max()) < counts[:, None]
        tiles = np.zeros((*real.shape, basis.shape[1]), np.float32)
        places = np.zeros((*real.shape, 2), np.float32)
        for image, (bag, at) in enumerate(whitened):
            tiles[image, : len(bag)], places[image, : len(bag)] = bag, at
        return cls(centre, basis, tiles, real, places)

    def take(self, rows: np.ndarray) -> "TileSpace":
        return replace(self, tiles=self.tiles[rows], real=self.real[rows], places=self.places[rows])

    def without(self, direction: np.ndarray) -> "TileSpace":
        """The tiles rid of their part along a unit vector."""
        return replace(self, tiles=self.tiles - (self.tiles @ direction)[..., None] * direction)

    def project(self, directions: np.ndarray) -> np.ndarray:
        """(images, tiles, directions), for directions shared by all images or given for each."""
        if directions.ndim == 2:  # one large product is several times quicker than one for each image
            projected = np.tensordot(self.tiles, directions, (2, 1))
        else:
            projected = self.tiles @ directions.swapaxes(1, 2)
        projected[~self.real] = -np.inf
        return projected


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-9)


_COUNT = 192
_ROAMING = 4  # one motif in this many has no usual place, as a caliper has none
_TIE = 4.0  # what the others lose far from their place, in standard deviations of a tile's match
_UNUSUAL = 8  # a tile is drawn as a start by this power of its distance from the mean tile
_NEIGHBOURS = (6, 12, 22, 26)  # in each round, a motif moves to the mean of its best tiles in so many images


def learn_motifs(space: TileSpace, rng: np.random.Generator) -> tuple[np.ndarray, Motifs]:
    """Kinds of tile that recur, such as a word: as unit rows in `space`, and as they match any bag.

    No single feature tells one piece of text from another, so a mark among other marks needs a direction of
    its own. They are learned without the labels, so a permutation test can use them like any feature.
    """
    lengths = np.linalg.norm(space.tiles, axis=2) + 1e-6
    # Unlike `choice`, a race draws the same tiles when the features differ slightly, as between formats.
    times = rng.exponential(size=space.real.sum()) / lengths[space.real].astype(float) ** _UNUSUAL
    starts = np.unravel_index(np.flatnonzero(space.real)[np.argsort(times)[:_COUNT]], lengths.shape)
    directions, homes = unit(space.tiles[starts]), space.places[starts]
    ties = np.float32(_TIE) * (np.arange(len(homes)) % _ROAMING > 0)
    for count in _NEIGHBOURS:
        likeness = space.project(directions)
        likeness /= lengths[..., None]
        away = astray(space.places.reshape(-1, 2), homes).reshape(likeness.shape)
        likeness -= away * (ties * likeness[..., ::8][space.real].std())
        images = np.argsort(-likeness.max(axis=1), axis=0)[: min(count, max(6, len(lengths) // 3))]
        keys = likeness[images, :, np.arange(len(homes))].argmax(axis=2)
        directions = unit(unit(space.tiles[images, keys]).sum(axis=0))
        homes = np.median(space.places[images, keys], axis=0)
    spread = space.project(directions[::8])[space.real].std()
    return directions, Motifs(space.basis @ directions.T, homes, ties * spread)
