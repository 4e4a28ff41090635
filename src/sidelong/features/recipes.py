"""The feature recipes: what is measured of an image, apart from the backbone's features.

A saved audit names its recipe, and must go on scoring as it did. So a released recipe never changes. Whatever
would give the same pixels other features goes into a new one.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sidelong.errors import InputError
from sidelong.features import measures, texture
from sidelong.features.thumbnails import thumbnail


@dataclass(frozen=True)
class Recipe:
    names: Sequence[str]  # of the columns that `of_tiles` gives
    of_tiles: Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # from pixels, boxes and cut tiles
    of_image: Callable[[np.ndarray], dict[str, np.ndarray]]
    tiles: int  # the first recipe with the same three above; they share their entries in the cache
    measure: Callable[[np.ndarray], dict[str, np.ndarray]] | None = None  # cached apart, whatever the tiling


def _thumbnail(pixels: np.ndarray) -> dict[str, np.ndarray]:
    return {"thumbnail": np.ascontiguousarray(thumbnail(pixels))}


RECIPES = {
    1: Recipe(texture.NAMES, texture.describe, _thumbnail, 1),
    2: Recipe(texture.NAMES, texture.describe, _thumbnail, 1, partial(measures.measure, recipe=2)),
    3: Recipe(texture.NAMES, texture.describe, _thumbnail, 1, partial(measures.measure, recipe=3)),
}
LATEST = max(RECIPES)


def recipe(number: int) -> Recipe:
    if number not in RECIPES:
        raise InputError(
            f"The saved audit uses feature recipe {number}, and this sidelong knows those up to {LATEST}. "
            "Upgrade sidelong, or run the audit again."
        )
    return RECIPES[number]
