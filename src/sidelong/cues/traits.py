"""Measures of an image that a person can name, and which of them set two groups of images apart."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage, special
from scipy.stats import rankdata

from sidelong.features import texture
from sidelong.features.bags import Bag

BRIGHT_MARK, DARK_MARK = "a small bright mark", "a small dark mark"
FINE_LINES = "a bright mark of fine lines, such as text"

_LEVEL = 0.01  # for calling a trait different, over all that are tried
_LEAST_AUC = 0.65
_PROMINENT, _NEAR_WHITE = 32.0, 190  # grey levels
_STRIPED, _SLOWEST = 0.1, 3  # how far a frequency stands above its neighbours; the slowest ones are edges


@dataclass(frozen=True)
class Trait:
    kind: str
    name: str  # what is measured
    more: str  # a phrase for the images with more of it
    less: str
    measure: Callable[[Bag], np.ndarray | float]  # of several values, the most telling is used
    # One change moves several measures, so the strongest is not always the cause. These are added to the
    # AUC when naming a cue, for more of the trait and for less. JPEG makes blocks and loses detail, but a
    # loss of detail makes no blocks; blur wipes out blocks and stripes that were already there.
    lead: tuple[float, float] = (0.0, 0.0)
    least: float = -np.inf  # that the group with more of it must reach; more is not yet much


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
        aucs = (rankdata(values.round(3), axis=0)[:n].mean(axis=0) - (n + 1) / 2) / m
        there = np.maximum(np.median(values[:n], axis=0), np.median(values[n:], axis=0)) >= trait.least
        aucs = np.where(there, aucs, 0.5)
        best = Difference(trait, float(aucs[np.abs(aucs - 0.5).argmax()]))
        z = (best.strength - 0.5) / np.sqrt((n + m + 1) / (12 * n * m))
        if best.strength >= _LEAST_AUC and 2 * special.ndtr(-z) * len(aucs) * len(traits) <= _LEVEL:
            found.append(best)
    return sorted(found, key=lambda difference: -difference.strength)


def _mean(*names: str) -> Callable[[Bag], float]:
    return lambda bag: float(texture.columns(bag.features, names).mean())


def _each(prefix: str) -> Callable[[Bag], np.ndarray]:
    names = texture.named(prefix)
    return lambda bag: texture.columns(bag.features, names).mean(axis=0)


def _stripes(prefix: str) -> Callable[[Bag], np.ndarray]:
    """Stripes have one frequency. A border or a smooth picture shifts them all."""

    def peaks(bag: Bag) -> np.ndarray:
        spectrum = _each(prefix)(bag).astype(float)[_SLOWEST:]
        return spectrum - ndimage.median_filter(spectrum, 9, mode="nearest")

    return peaks


def _noise_floor(bag: Bag) -> float:
    """Added noise shows most where there was least."""
    return float(np.quantile(bag["noise_dxy"], 0.1))


def _sharpness(bag: Bag) -> float:
    """In the tiles with most detail. A dark or flat one holds only noise, which measures as sharp."""
    detail = bag["noise_dx"] + bag["noise_dy"]
    return float((bag["sharpness_x"] + bag["sharpness_y"])[detail >= np.median(detail)].mean())


def _layering(bag: Bag) -> float:
    return float((bag["noise_dy"] - bag["noise_dx"]).mean())


def _slope(axis: int) -> Callable[[Bag], float]:
    def slope(bag: Bag) -> float:
        along = bag.places[:, axis] - bag.places[:, axis].mean()
        return float(along @ bag["log_mean"] / (along @ along + 0.05))

    return slope


def _falloff(bag: Bag) -> float:
    return float(np.median(bag["falloff_x"]) + np.median(bag["falloff_y"]) / 2)


def _levels(bag: Bag) -> np.ndarray:
    return np.array([bag["comb"].mean(), bag["gaps"].mean()])


def _prominence(high: str, low: str) -> Callable[[Bag], float]:
    return lambda bag: max(float((bag[high] - bag[low]).mean()), _PROMINENT)


def _colours(bag: Bag) -> float:
    return max(_prominence(f"{hue}_high", f"{hue}_low")(bag) for hue in ("red", "blue"))


def _white_lines(bag: Bag) -> float:
    detail = np.exp(bag["noise_dxx"]) + np.exp(bag["noise_dyy"])
    return float((detail * (bag["brightest"] >= _NEAR_WHITE)).mean())


_SPECIFIC, _ARTEFACT, _TRACE = (0.15, 0.15), (0.1, -0.2), (0.08, -0.2)

# fmt: off
SPREAD = (
    Trait("brightness", "brightness", "a brighter picture", "a darker picture", _mean("log_mean")),
    Trait("contrast", "contrast", "higher contrast", "lower contrast", _mean("contrast")),
    Trait("contrast", "pure black", "more pure black", "less pure black", _mean("black")),
    Trait("contrast", "pure white", "more pure white", "less pure white", _mean("white")),
    Trait("contrast", "uneven use of grey levels", "traces of adjusted contrast or brightness",
          "a more even use of grey levels", _levels, _TRACE),
    Trait("colour", "red against green", "a redder tint", "a less red tint", _mean("red_share"), _SPECIFIC),
    Trait("colour", "blue against green", "a bluer tint", "a yellower tint", _mean("blue_share"), _SPECIFIC),
    Trait("sharpness", "sharpness", "sharper detail", "blurred detail",
          _sharpness, (0.03, 0.06)),
    Trait("noise", "noise in quiet areas", "a grainier picture", "a smoother picture",
          _noise_floor, (0.06, 0.0)),
    Trait("blockiness", "steps on an 8-pixel grid", "blocks from JPEG compression", "weaker JPEG blocks",
          _mean("blocks_x", "blocks_y"), (0.15, -0.2)),
    Trait("stripes", "horizontal stripes", "horizontal stripes", "weaker horizontal stripes",
          _stripes("rows_"), _ARTEFACT, _STRIPED),
    Trait("stripes", "vertical stripes", "vertical stripes", "weaker vertical stripes",
          _stripes("columns_"), _ARTEFACT, _STRIPED),
    Trait("stripes", "peaks in the spectrum", "a fine regular pattern, such as slanted stripes",
          "a weaker regular pattern", _each("peak_"), (0.05, -0.2)),
    Trait("texture", "horizontal layering", "a texture of horizontal layers", "less horizontal layering",
          _layering, (-0.05, -0.05)),
    Trait("shading", "brightness to the right", "a darker left side", "a darker right side", _slope(0)),
    Trait("shading", "brightness towards the bottom", "a darker top", "a darker bottom", _slope(1)),
    Trait("shading", "darkening towards the edges", "darker edges (vignetting)", "brighter edges",
          _falloff, (0.05, 0.05)),
)

# For one tile, against tiles at the same place in other images.
LOCAL = (
    Trait("mark", "the brightest spot", BRIGHT_MARK, "no bright mark where other images have one",
          _prominence("brightest", "median"), _SPECIFIC),
    Trait("mark", "depth of the darkest spot", DARK_MARK,
          "no dark mark where other images have one",
          _prominence("median", "darkest"), (0.1, 0.0)),
    Trait("mark", "range of colours", "a small coloured mark", "no coloured mark where other images have one",
          _colours, (0.2, 0.2)),
    Trait("mark", "fine white lines", FINE_LINES,
          "no fine white lines where other images have them", _white_lines, (0.1, 0.1)),
    Trait("border", "pure black", "a black corner or border", "no black border where other images have one",
          _mean("black"), (0.1, 0.1)),
    Trait("brightness", "brightness", "a bright area", "a dark area", _mean("median")),
    Trait("contrast", "contrast", "an area of high contrast", "a flat area", _mean("log_spread")),
    Trait("sharpness", "fine detail", "an area of fine detail", "a smooth area",
          _mean("noise_dxx", "noise_dyy")),
)
# fmt: on


def slim(bag: Bag) -> Bag:
    """A bag without the network's features, which no trait reads."""
    return Bag(texture.columns(bag.features), bag.boxes, bag.places)
