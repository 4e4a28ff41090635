"""The frame: what fills a picture's outer band, such as black surround, a couch, or a lens's circle.

The outline of a body or a cell is anatomy, so one that stands free of the picture's edge is left out. A
shadow behind a lesion reaches the edge too, but on one side, so a place counts as black only if its mirror
image is black as well.
"""

import numpy as np
from scipy import ndimage

from sidelong.shortcuts.shortcut import SIDE, Picture, Reading, Shortcut, Values

CUT_OUT = "cut_out"  # 1 for one object that is cropped to its outline, whose size and frame are its anatomy

_BLACK, _AIR = 12, 40  # levels; the second is read only at the top, where no lesion casts a shadow
_CELL = SIDE // 8  # the band is one cell deep
_ROUND = 0.7  # pixels of the small picture by which a lens's edge may stray from an ellipse
_BAND = np.pad(np.zeros((6, 3), bool), ((1, 1), (1, 0)), constant_values=True)  # of the picture's left half
_EDGE = tuple(f"frame_{row}_{column}" for row, column in np.argwhere(_BAND))
_TOP = _BAND & (np.arange(8) < 3)[:, None]
_DARK = tuple(f"dark_{row}_{column}" for row, column in np.argwhere(_TOP))
_LENS = ("lens_width", "lens_height")


def _measure(picture: Picture) -> Reading:
    level = picture.small.max(axis=2)
    parts, _ = ndimage.label(level > _BLACK, np.ones((3, 3)))
    spans = [max(y.stop - y.start, x.stop - x.start) for y, x in ndimage.find_objects(parts)]
    lit = _filled(np.append(False, np.array(spans) > SIDE // 4)[parts])  # a shorter part is a mark
    lens, cut_out = None, False
    if lit.any():
        parts, _ = ndimage.label(lit, np.ones((3, 3)))
        body = parts == np.bincount(parts[lit]).argmax()
        lens = _lens(body)
        cut_out = not lens and _is_cut_out(body, level)
        if not (lens or _rim(body).any()):
            lit &= ~body
    dark = ~lit | (ndimage.minimum_filter(level, 3) <= _AIR)
    values = (*_mirrored(~lit)[_BAND], *_mirrored(dark)[_TOP], *(lens or (0.0, 0.0)), cut_out)
    return Reading(dict(zip((*_EDGE, *_DARK, *_LENS, CUT_OUT), values, strict=True)))


def _mirrored(black: np.ndarray) -> np.ndarray:
    """The share of each cell in the left half that is black on both sides of the picture."""
    return (black & black[:, ::-1])[:, : SIDE // 2].reshape(8, _CELL, 4, _CELL).mean(axis=(1, 3))


def _rim(cells: np.ndarray) -> np.ndarray:
    return np.concatenate([cells[0], cells[-1], cells[:, 0], cells[:, -1]])


def _filled(lit: np.ndarray) -> np.ndarray:
    """With the dark places that do not reach the edge, such as lungs and cysts."""
    dark, count = ndimage.label(~lit)
    return ((np.bincount(_rim(dark), minlength=count + 1) == 0)[dark]) | lit


def _lens(body: np.ndarray) -> tuple[float, float] | None:
    """The width and height of the ellipse that bounds the picture, as shares of its own, if one does."""
    y, x = np.argwhere(~body & ndimage.maximum_filter(body, 3)).T / SIDE - 0.5
    if np.bincount(2 * (y > 0) + (x > 0), minlength=4).min() < SIDE // 16:
        return None
    terms, near = np.column_stack([x * x, y * y, x, y]), np.ones(len(x), bool)
    for _ in range(3):  # a notch, or an edge that is cut straight, is left out
        a, b, c, d = np.linalg.lstsq(terms[near], np.ones(near.sum()))[0]
        stray = np.abs(terms @ (a, b, c, d) - 1) / (np.hypot(2 * a * x + c, 2 * b * y + d) + 1e-9) * SIDE
        near = stray <= np.quantile(stray, 0.7)
    if min(a, b) <= 0 or np.quantile(stray, 0.8) > _ROUND:
        return None
    width, height = 2 * np.sqrt((1 + c * c / (4 * a) + d * d / (4 * b)) / np.array([a, b]))
    return (float(width), float(height)) if min(width, height) > 0.6 else None


def _is_cut_out(body: np.ndarray, level: np.ndarray) -> bool:
    """It nearly spans the picture, lies on pure black, and is as bright at its outline as within."""
    if (
        body[:: SIDE - 1, :: SIDE - 1].any()
        or min(body.any(axis=0).sum(), body.any(axis=1).sum()) < 0.8 * SIDE
    ):
        return False
    outline = level[ndimage.minimum_filter(body, 5) & ~ndimage.minimum_filter(body, 7)]
    beyond = level[~ndimage.maximum_filter(body, 7)]
    if not (len(outline) and len(beyond)):
        return False
    return bool(np.quantile(beyond, 0.95) == 0 and np.quantile(outline, 0.1) > 0.7 * np.median(level[body]))


def _detail(carriers: Values, others: Values) -> str:
    if min(np.mean(each[_LENS[0]] > 0) for each in (carriers, others)) > 0.5:
        return "a round field of view of another size or crop"
    more = np.mean([carriers[name].mean() - others[name].mean() for name in (*_EDGE, *_DARK)]) > 0
    return f"another framing, with {'more' if more else 'less'} black at the edges"


SHORTCUTS = (
    Shortcut(
        "frame",
        "another framing",
        "border",
        "framing",
        _measure,
        (*_EDGE, *_DARK, *_LENS),
        also=(CUT_OUT,),
        detail=_detail,
    ),
)
