"""A rectangular inset or black box, as endoscopes and ultrasound machines lay over a corner of the picture.

Nothing in a body has two long, straight, sharp edges that meet squarely and run out to the picture's sides.
"""

import numpy as np

from sidelong.shortcuts.shortcut import SIDE, Picture, Reading, Shortcut

_LEAST, _MOST = SIDE // 10, SIDE // 2  # the length of a side
_STEP = 10  # levels across its edge


def _measure(picture: Picture) -> Reading:
    """Its score is the share of the weaker of its two inner edges that is a sharp step."""
    height, width = picture.pixels.shape[:2]
    best = Reading({"inset": 0.0})
    grey = picture.small.max(axis=2)
    down, across = _steps(grey), _steps(grey.T).T
    for rows, columns in ((1, 1), (1, -1), (-1, 1), (-1, -1)):  # each corner in turn is put at the top left
        scores = _corners(down[::rows, ::columns], across[::rows, ::columns])
        y, x = np.add(np.unravel_index(scores.argmax(), scores.shape), _LEAST + 1)
        if scores.max() > best.values["inset"]:
            x0, x1 = sorted(np.array([0, x])[::columns] * columns + SIDE * (columns < 0))
            y0, y1 = sorted(np.array([0, y])[::rows] * rows + SIDE * (rows < 0))
            box = (x0 * width // SIDE, y0 * height // SIDE, x1 * width // SIDE, y1 * height // SIDE)
            best = Reading({"inset": float(scores.max())}, box)
    return best


def _steps(grey: np.ndarray) -> np.ndarray:
    """1 or −1 where the picture steps up or down across a row, and changes far less a little further off."""
    change = np.pad(grey[2:] - grey[:-2], ((1, 1), (0, 0)))
    size = np.abs(change)
    around = np.minimum(np.roll(size, 2, axis=0), np.roll(size, -2, axis=0))
    return np.sign(change) * ((size > _STEP) & (size > 4 * around))


def _corners(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """For each place of the inner corner. An edge that runs on past it is a border, and counts against it."""
    shares = []
    for steps in (down, across.T):
        sums = steps[_LEAST:_MOST].cumsum(axis=1)
        within, beyond = sums[:, _LEAST:_MOST], sums[:, 2 * _LEAST : _MOST + _LEAST]
        runs_on = (2 * np.abs(beyond - within) / _LEAST - 1).clip(0)
        shares.append(np.abs(within) / np.arange(_LEAST + 1, _MOST + 1) - runs_on)
    return np.minimum(shares[0], shares[1].T)


SHORTCUTS = (
    Shortcut(
        "inset",
        "a rectangular inset or black box",
        "inset",
        "mark",
        _measure,
        limit=0.55,
        drawn=True,
        removable=True,
        brings=("other", "frame", "air", "dark_corners"),
    ),
)
