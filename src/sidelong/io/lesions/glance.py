"""A quick look at whether a lesion's region lies on anything."""

from dataclasses import replace

import numpy as np
import scipy

from sidelong.io.formats.slide import SlideSample
from sidelong.io.records import Item

_SIDE, _SLIDE_SIDE = 256, 1024
_BLANK = 0.06  # of a picture's range of shades, within which air or glass lies
_AIR = -1024  # in CT; anything lower is padding
_STRONGEST = 3.0


def shape_of(item: Item) -> tuple[int, int]:
    """The size at which to draw a sample's lesion. A whole slide is far too large."""
    return _small(item.sample).shape if isinstance(item.sample, SlideSample) else item.shape


class Glance:
    """A sample's pixels, thinned. Its methods take a region of the size that `shape_of` gives."""

    def __init__(self, item: Item) -> None:
        is_slide = isinstance(item.sample, SlideSample)
        values = (_small(item.sample) if isinstance(item.sample, SlideSample) else item.sample).values()
        self._step = 1 if is_slide else max(1, round(max(values.shape) / _SIDE))
        self._is_colour = values.shape[2] == 3 and values.dtype == np.uint8
        pixels = np.ascontiguousarray(np.moveaxis(values[:: self._step, :: self._step], 2, 0), np.float32)
        finite = np.isfinite(pixels)
        self._planes = np.where(finite, pixels, pixels[finite].min() if finite.any() else 0).clip(min=_AIR)

    def is_blank(self, region: np.ndarray) -> bool:
        """Whether the region and its surroundings are one dark or white expanse that reaches the edge.

        A cyst may be as black as air, but tissue surrounds it.
        """
        inside, around = self._parts(region)
        if not inside.any():
            return False
        shade = scipy.ndimage.uniform_filter(np.mean(self._planes, axis=0), 3)
        low, high = np.quantile(shade, [0.005, 0.995])
        high = high if high > low else shade.max()
        expanses = [shade < low + _BLANK * (high - low)]
        if self._is_colour and np.ptp(self._planes, axis=0).max() > 20:
            expanses.append(shade > max(200, high - 25))
        for expanse in expanses:
            if (
                expanse.mean() > 0.05
                and expanse[inside].mean() > 0.95
                and expanse[inside | around].mean() > 0.85
            ):
                parts, _ = scipy.ndimage.label(expanse)
                at_edge = np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]])
                return bool(np.isin(parts[inside], at_edge[at_edge > 0]).mean() > 0.9)
        return False

    def support(self, region: np.ndarray) -> float:
        """How much the region looks like something drawn on this picture.

        It is the difference between its shade and that around it, in standard deviations; or -2 where it is
        on nothing.
        """
        inside, around = self._parts(region)
        if not region.any() or self.is_blank(region):
            return -2
        if min(inside.sum(), around.sum()) < 8:
            return 0
        within, without = self._planes[:, inside].T, self._planes[:, around].T
        spread = np.sqrt((within.var(axis=0) + without.var(axis=0)) / 2) + 0.01 * np.ptp(self._planes) + 1e-9
        return min(float((np.abs(within.mean(axis=0) - without.mean(axis=0)) / spread).max()), _STRONGEST)

    def _parts(self, region: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inside = region[:: self._step, :: self._step]
        reach = max(2, round(np.sqrt(inside.sum()) / 6))
        return inside, scipy.ndimage.maximum_filter(inside, 2 * reach + 1) & ~inside


def _small(slide: SlideSample) -> SlideSample:
    return replace(slide, zoom=max(1, max(slide.region[2:]) / _SLIDE_SIDE))
