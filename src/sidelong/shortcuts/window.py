"""The window: the levels that an export gave to black and to white, in a grey picture.

A bright lesion can set a picture's highest level, so the levels count only where its edge reaches both.
"""

import numpy as np
from scipy import ndimage

from sidelong.shortcuts.shortcut import SIDE, Picture, Reading, Shortcut, Values

_NAMES = ("black_level", "white_level")
_EDGE = np.pad(np.zeros((SIDE * 3 // 4,) * 2, bool), SIDE // 8, constant_values=True)
_NEARLY = 0.05  # of the picture's range


def _measure(picture: Picture) -> Reading:
    if np.ptp(picture.small, axis=2).mean() > 2:
        return Reading()
    grey = picture.small[..., 0]
    solid = ndimage.minimum_filter(grey, 4)  # without the strokes of a mark
    black, white = float(grey.min()), float(solid.max())
    slack = _NEARLY * (white - black)
    reaches = grey[: SIDE // 2][_EDGE[: SIDE // 2]].min() < black + slack < white - slack < solid[_EDGE].max()
    return Reading(dict(zip(_NAMES, (black, white), strict=True)) if reaches else {})


def _detail(carriers: Values, others: Values) -> str:
    own, usual = ([np.nanmedian(each[name]) for name in _NAMES] for each in (carriers, others))
    if np.isnan(usual).any():
        return SHORTCUTS[0].noun
    return "another window (grey levels from {:.0f} to {:.0f}, not {:.0f} to {:.0f})".format(*own, *usual)


SHORTCUTS = (
    Shortcut(
        "window", "another window of grey levels", "contrast", "processing", _measure, _NAMES, detail=_detail
    ),
)
