"""Blank regions: the air beside a body, the bare glass of a slide, and the healthy skin around a mole.

How much of a picture is blank follows its anatomy, so only the look of the blank is measured. A picture
without one has no value, and takes no part in the test.
"""

import numpy as np
from scipy import ndimage

from sidelong.shortcuts.shortcut import SIDE, Picture, Reading, Shortcut, Values

_AIR = ("air_level", "air_noise", "air_red", "air_blue")
_GLASS = ("glass_level", "glass_red", "glass_blue")
_DARK, _PALE = 64, 160  # levels: air is darker than the first, and glass paler than the second
_FLAT = 8  # levels, within which a blank region stays


def _air(picture: Picture) -> Reading:
    """From the darker upper corner. Lower down, a dark place may be the shadow of a lesion."""
    side = min(32, min(picture.pixels.shape[:2]) // 12)
    if side < 4:
        return Reading()
    corners = (picture.pixels[:side, :side], picture.pixels[:side, -side:])
    patch = min(map(picture.levels, corners), key=lambda each: np.quantile(each, 0.9))
    grey = patch.mean(axis=2)
    low, level, high = np.quantile(grey, [0.1, 0.5, 0.9])
    if level > _DARK or high - low > 2 * _FLAT:
        return Reading()
    steps = np.sort(np.abs(np.diff(np.diff(grey, axis=0), axis=1)), axis=None)
    noise = steps[: len(steps) * 3 // 4].mean()  # the rest may be the strokes of a mark
    return Reading(dict(zip(_AIR, (level, noise, *_tint(np.median(patch, axis=(0, 1)))), strict=True)))


def _glass(picture: Picture) -> Reading:
    """From the palest wide, flat place. A lens's black surround means that the picture is of no slide."""
    small = picture.small
    grey = small.mean(axis=2)
    if np.ptp(small, axis=2).mean() < 2 or np.mean(grey[:: SIDE - 1, :: SIDE - 1] < _DARK) > 0.5:
        return Reading()
    flat = ndimage.maximum_filter(grey, 7) - ndimage.minimum_filter(grey, 7) <= _FLAT
    glass = flat & (grey >= np.quantile(grey, 0.99) - _FLAT) & (small.min(axis=2) > _PALE)
    if glass.mean() < 0.005:
        return Reading()
    colour = np.median(small[glass], axis=0)
    return Reading(dict(zip(_GLASS, (colour.mean(), *_tint(colour)), strict=True)))


def _skin(picture: Picture) -> Reading:
    """The lightness of the rim, where that is smooth skin around a darker lesion.

    It is read in the red channel, which inflammation changes least.
    """
    small, band = picture.small, SIDE // 8
    ring = np.pad(np.zeros((SIDE - 2 * band,) * 2, bool), band, constant_values=True)
    rim, middle = small[ring], small[3 * band : -3 * band, 3 * band : -3 * band]
    red, green, blue = np.median(rim, axis=0)
    low, high = np.quantile(rim[:, 0], [0.25, 0.75])
    is_skin = (
        red > green + 10 and green > blue and 0.4 * red < blue and red > _DARK and high - low < 3 * _FLAT
    )
    is_around = np.quantile(middle[..., 1], 0.25) < green - 2 * _FLAT
    return Reading({"skin": red} if is_skin and is_around else {})


def _tint(colour: np.ndarray) -> tuple[float, float]:
    """Red and blue in excess of green."""
    green = colour[len(colour) // 2]
    return float(colour[0] - green), float(colour[-1] - green)


def _most_apart(carriers: Values, others: Values, phrases: dict[str, tuple[str, str]]) -> str:
    def apart(name: str) -> float:
        one, other = carriers[name], others[name]
        return float((np.nanmean(one) - np.nanmean(other)) / (np.nanstd(one) + np.nanstd(other) + 0.1))

    name = max(phrases, key=lambda name: abs(apart(name)))
    return phrases[name][apart(name) > 0]


def _air_detail(carriers: Values, others: Values) -> str:
    words = (("blacker", "greyer"), ("smoother", "noisier"), ("less red", "redder"), ("less blue", "bluer"))
    return f"{_most_apart(carriers, others, dict(zip(_AIR, words, strict=True)))} empty space beside the body"


def _glass_detail(carriers: Values, others: Values) -> str:
    words = (("darker", "brighter"), ("less red", "redder"), ("yellower", "bluer"))
    shade = _most_apart(carriers, others, dict(zip(_GLASS, words, strict=True)))
    return f"a {shade} bare background (another white balance or exposure)"


def _skin_detail(carriers: Values, others: Values) -> str:
    return f"{_most_apart(carriers, others, {'skin': ('darker', 'lighter')})} healthy skin around the lesion"


SHORTCUTS = (
    Shortcut(
        "air",
        "another black level or noise in empty space",
        "noise",
        "processing",
        _air,
        _AIR,
        detail=_air_detail,
    ),
    Shortcut(
        "glass",
        "another colour of the bare background",
        "colour",
        "processing",
        _glass,
        _GLASS,
        detail=_glass_detail,
    ),
    Shortcut(
        "skin",
        "another tone of healthy skin",
        "brightness",
        "population",
        _skin,
        ("skin",),
        brings=("glass",),
        detail=_skin_detail,
    ),
)
