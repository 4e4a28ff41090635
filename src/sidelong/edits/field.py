"""Cropping a picture to its field of view."""

import numpy as np
from scipy import ndimage

from sidelong.edits.canvas import Canvas, Done
from sidelong.edits.edit import Edit
from sidelong.edits.pixels import bounds, levels, reduced

_SIDE = 128  # at which the field is sought
_BLACK = 12  # levels
_STROKE = 5  # pixels at that size; anything thinner is writing or a scale
_NEARLY_ALL = 0.97  # of the picture; a surround that leaves so much has no room for a mark
_PART = 0.2  # of the largest lit part, from which another counts too, as a second limb does


class FieldEdit(Edit, frozen=True, tag="field"):
    levelling = "Every image is cropped to its field of view, without the black surround and what is on it."

    def levelled(self, canvas: Canvas, rng: np.random.Generator) -> tuple[Canvas, Done]:
        lit = levels(reduced(canvas.pixels, _SIDE)).max(axis=2) > _BLACK
        parts, count = ndimage.label(ndimage.grey_opening(lit, _STROKE))
        if not count:
            return canvas, Done("unchanged")
        sizes = np.bincount(parts.ravel())[1:]
        field = np.append(False, sizes >= _PART * sizes.max())[parts]
        height, width, _ = canvas.pixels.shape
        zoom = np.tile(np.divide((width, height), lit.shape[::-1]), 2)
        x0, y0, x1, y1 = np.rint(zoom * bounds(field)).astype(int).tolist()
        if (x1 - x0) * (y1 - y0) > _NEARLY_ALL * width * height:
            return canvas, Done("unchanged")
        box = x0, y0, x1, y1
        return canvas.cropped(box), Done("cropped", box=box)
