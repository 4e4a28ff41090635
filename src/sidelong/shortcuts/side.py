"""Which side of the body is shown: the left or the right eye, breast or knee.

Such images are each other's mirror image, so their difference from their own mirror image falls into two
opposite heaps, with none in between. A disease on one side leaves the healthy images in the middle.
"""

import numpy as np
from scipy import ndimage

from sidelong.shortcuts.shortcut import Picture, Reading, Shortcut

_CELLS = 8
_NAMES = tuple(f"side_{at}" for at in range(_CELLS * _CELLS // 2))
_MIDDLE, _FEW = 0.3, 0.06  # of the typical lean; one normal heap has 16% of its values so near to 0


def _measure(picture: Picture) -> Reading:
    grey = picture.small.mean(axis=2)
    spots = ndimage.uniform_filter(grey, 7) - ndimage.uniform_filter(grey, 31)  # without the lighting
    cells = spots.reshape(_CELLS, len(grey) // _CELLS, _CELLS, -1).max(axis=(1, 3))
    lean = (cells - cells[:, ::-1])[:, : _CELLS // 2].ravel()
    return Reading(dict(zip(_NAMES, lean / (np.linalg.norm(lean) + 1), strict=True)))


def _axis(leans: np.ndarray) -> np.ndarray | None:
    axis = np.linalg.eigh(leans.T @ leans)[1][:, -1]
    along = leans @ axis
    is_split = np.mean(np.abs(along) < _MIDDLE * np.median(np.abs(along))) < _FEW and np.any(along)
    return (
        axis * np.sign(axis[np.abs(axis).argmax()]) if is_split and 0.1 < np.mean(along > 0) < 0.9 else None
    )


SHORTCUTS = (
    Shortcut(
        "side",
        "the same side of the body (the left or the right one)",
        "side",
        "population",
        _measure,
        _NAMES,
        axis=_axis,
        errors=0.1,
    ),
)
