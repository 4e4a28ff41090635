"""Measures of an image that a person can name, and which of them set two groups of images apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special, stats

from sidelong.images import texture
from sidelong.images.bags import Bag

_LEVEL = 0.01  # for calling a trait different, over all that are tried
_LEAST_AUC = 0.65


@dataclass(frozen=True)
class Trait:
    kind: str
    name: str  # what is measured
    more: str  # a phrase for the images with more of it
    less: str
    measure: Callable[[Bag], np.ndarray | float]  # of several values, the most telling is used
    # Whether it has few causes. JPEG blocks come with a loss of detail, but a loss of detail makes no blocks.
    specific: bool = False


@dataclass(frozen=True)
class Difference:
    trait: Trait
    auc: float  # the chance that a carrier has more of the trait than another image

    @property
    def strength(self) -> float:
        return max(self.auc, 1 - self.auc)

    @property
    def phrase(self) -> str:
        return self.trait.more if self.auc > 0.5 else self.trait.less


def differences(traits: Sequence[Trait], carriers: Sequence[Bag], others: Sequence[Bag]) -> list[Difference]:
    """The traits in which the groups clearly differ, the most telling first."""
    if not carriers or not others:
        return []
    n, m = len(carriers), len(others)
    found = []
    for trait in traits:
        values = np.array([np.ravel(trait.measure(bag)) for bag in (*carriers, *others)])
        aucs = (stats.rankdata(values.round(3), axis=0)[:n].mean(axis=0) - (n + 1) / 2) / m
        best = Difference(trait, float(aucs[np.abs(aucs - 0.5).argmax()]))
        z = (best.strength - 0.5) / np.sqrt((n + m + 1) / (12 * n * m))
        if best.strength >= _LEAST_AUC and 2 * special.ndtr(-z) * len(aucs) * len(traits) <= _LEVEL:
            found.append(best)
    return sorted(found, key=lambda difference: -difference.strength)


_COLUMN = {name: index - len(texture.NAMES) for index, name in enumerate(texture.NAMES)}


def _of(bag: Bag, name: str) -> np.ndarray:
    return bag.features[:, _COLUMN[name]]


def _mean(*names: str) -> Callable[[Bag], float]:
    columns = [_COLUMN[name] for name in names]
    return lambda bag: float(bag.features[:, columns].mean())


def _each(prefix: str, skip: int = 0) -> Callable[[Bag], np.ndarray]:
    columns = [column for name, column in _COLUMN.items() if name.startswith(prefix)][skip:]
    return lambda bag: bag.features[:, columns].mean(axis=0)


def _quiet_noise(bag: Bag) -> float:
    """Added noise shows most where there was least."""
    return float(np.quantile(_of(bag, "graininess"), 0.75))


def _shading(bag: Bag) -> np.ndarray:
    """How brightness changes to the right, downwards and outwards."""
    terms = np.column_stack([bag.places, (bag.places**2).sum(axis=1)])
    terms -= terms.mean(axis=0)
    return np.linalg.solve(terms.T @ terms + 0.05 * np.eye(3), terms.T @ _of(bag, "log_mean"))


def _sideways_falloff(bag: Bag) -> float:
    return float(_of(bag, "falloff_x").mean())


SPREAD = (
    Trait("brightness", "brightness", "a brighter picture", "a darker picture", _mean("log_mean")),
    Trait("contrast", "contrast", "higher contrast", "lower contrast", _mean("contrast")),
    Trait("contrast", "pure black", "more pure black", "less pure black", _mean("black")),
    Trait("contrast", "pure white", "more pure white", "less pure white", _mean("white")),
    Trait(
        "contrast",
        "uneven use of grey levels",
        "traces of adjusted contrast or brightness",
        "no traces of the adjusted contrast or brightness that other images show",
        _mean("comb"),
    ),
    Trait("colour", "red against green", "a redder tint", "a less red tint", _mean("red_share"), True),
    Trait("colour", "blue against green", "a bluer tint", "a yellower tint", _mean("blue_share"), True),
    Trait("sharpness", "sharpness", "sharper detail", "blurred detail", _mean("sharpness_x", "sharpness_y")),
    Trait("noise", "graininess", "a noisier picture", "a smoother picture", _quiet_noise),
    Trait(
        "blockiness",
        "steps on an 8-pixel grid",
        "blocks from JPEG compression",
        "weaker JPEG blocks than other images have",
        _mean("blocks_x", "blocks_y"),
        True,
    ),
    Trait("stripes", "horizontal stripes", "horizontal stripes", "weaker horizontal stripes", _each("rows_")),
    Trait("stripes", "vertical stripes", "vertical stripes", "weaker vertical stripes", _each("columns_")),
    Trait(
        "stripes",
        "peaks in the spectrum",
        "a fine regular pattern",
        "a weaker regular pattern",
        _each("peak_"),
    ),
    Trait(
        "shading",
        "brightness from left to right",
        "a darker left side",
        "a darker right side",
        lambda bag: _shading(bag)[0],
    ),
    Trait(
        "shading",
        "brightness from top to bottom",
        "a darker top",
        "a darker bottom",
        lambda bag: _shading(bag)[1],
    ),
    Trait(
        "shading",
        "brightness from centre to edge",
        "brighter edges",
        "darker edges (vignetting)",
        lambda bag: _shading(bag)[2],
    ),
    Trait("shading", "fall", "darker edges (vignetting)", "brighter edges", _sideways_falloff),
)


def _gap(*pairs: tuple[str, str]) -> Callable[[Bag], float]:
    return lambda bag: float(sum(_of(bag, high) - _of(bag, low) for high, low in pairs).mean())


# For one tile, against tiles at the same place in other images.
LOCAL = (
    Trait(
        "mark",
        "the brightest spot",
        "a small bright mark",
        "no bright mark where other images have one",
        _mean("brightest"),
        True,
    ),
    Trait(
        "mark",
        "the darkest spot",
        "no dark mark where other images have one",
        "a small dark mark",
        _mean("darkest"),
        True,
    ),
    Trait(
        "mark",
        "range of colours",
        "a small coloured mark",
        "no coloured mark where other images have one",
        _gap(("red_high", "red_low"), ("blue_high", "blue_low")),
        True,
    ),
    Trait("brightness", "brightness", "a bright area", "a dark area", _mean("median")),
    Trait("contrast", "contrast", "an area of high contrast", "a flat area", _mean("log_spread")),
    Trait(
        "sharpness", "fine detail", "an area of fine detail", "a smooth area", _mean("noise_dxx", "noise_dyy")
    ),
)


def slim(bag: Bag) -> Bag:
    """A bag without the network's features, which no trait reads."""
    return Bag(bag.features[:, -len(texture.NAMES) :].copy(), bag.boxes, bag.places)
