"""Features that a network misses: tone, noise and spectra, the last two at the image's own resolution.

Resizing destroys faint stripes, compression blocks and noise, so those are measured in a window of unresized
pixels at the centre of each tile. Every value depends on the pixels of its own tile alone.
"""

from functools import lru_cache

import numpy as np
from scipy import fft, ndimage

from sidelong.features.tiles import centres

_WINDOW = 128  # largest side of the unresized window
_PATCH = 64  # side of the two-dimensional spectrum
_AT_ONCE = 48  # tiles, which then fit in the processor's cache
_RINGS, _SECTORS = 6, 6
_FLOOR = 0.05  # grey levels added before a logarithm
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

_TONE = ["darkest", "dark", "median", "bright", "brightest", "mean", "log_mean", "log_spread", "contrast"]
_COLOUR = [f"{hue}_{part}" for hue in ("red", "blue") for part in ("mean", "low", "high", "share")]
_RESIDUALS = ["dx", "dy", "dxx", "dyy", "dxy"]
NAMES = (
    *_TONE,
    *("black", "white", "falloff_x", "falloff_y"),
    *_COLOUR,
    *(f"noise_{name}" for name in _RESIDUALS),
    *("sharpness_x", "sharpness_y", "graininess", "relative_noise", "flatness"),
    *("blocks_x", "blocks_y", "shifted_blocks_x", "shifted_blocks_y", "comb", "gaps"),
    *(f"columns_{k}" for k in range(_WINDOW // 2)),
    *(f"rows_{k}" for k in range(_WINDOW // 2)),
    *(f"band_{k}" for k in range(_RINGS * _SECTORS)),
    *(f"peak_{k}" for k in range(_RINGS * _SECTORS)),
)


def columns(features: np.ndarray, names: tuple[str, ...] = NAMES) -> np.ndarray:
    """The named columns of tiles' features, in which these follow the backbone's."""
    return features[:, _places(names)]


def named(prefix: str) -> tuple[str, ...]:
    return tuple(name for name in NAMES if name.startswith(prefix))


@lru_cache
def _places(names: tuple[str, ...]) -> np.ndarray:
    return np.array([NAMES.index(name) - len(NAMES) for name in names])


def describe(pixels: np.ndarray, boxes: np.ndarray, tiles: np.ndarray) -> np.ndarray:
    """A row of `NAMES` for each box. `tiles` are the same boxes resized, as `tiles.cut` returns them."""
    places, parts = centres(boxes), [slice(at, at + _AT_ONCE) for at in range(0, len(boxes), _AT_ONCE)]
    return np.vstack([_described(pixels, _windows(boxes[part]), tiles[part], places[part]) for part in parts])


def _described(pixels: np.ndarray, windows: np.ndarray, tiles: np.ndarray, places: np.ndarray) -> np.ndarray:
    crops = np.stack([pixels[y0:y1, x0:x1] for x0, y0, x1, y1 in windows.tolist()])
    # The middle channel stands for grey: mixing three would blur the traces that rounding leaves.
    levels: np.ndarray = crops[..., crops.shape[3] // 2].astype(
        np.int16 if pixels.dtype == np.uint8 else np.float32
    )
    if pixels.dtype != np.uint8:
        levels = np.round(levels * 255, 3)
    if min(levels.shape[1:]) < 3:
        levels = np.pad(levels, ((0, 0), (0, 2), (0, 2)), mode="edge")
    measures = [
        *_tone_and_colour(tiles, places),
        *_noise(levels, windows),
        *_histogram(levels),
        _stripes(_mean(levels, (1,))),
        _stripes(_mean(levels, (2,))),
        *_spectrum(levels),
    ]
    return np.column_stack(measures).astype(np.float32)


def _windows(boxes: np.ndarray) -> np.ndarray:
    sides = boxes[:, 2:] - boxes[:, :2]
    kept = np.minimum(sides, _WINDOW)
    corners = boxes[:, :2] + (sides - kept) // 2
    return np.hstack([corners, corners + kept])


def _tone_and_colour(tiles: np.ndarray, places: np.ndarray) -> list[np.ndarray]:
    step = max(1, tiles.shape[1] // 32)
    rgb = np.moveaxis(tiles[:, ::step, ::step], 3, 0).astype(np.float32, order="C")
    grey = rgb[0] * _LUMA[0] + rgb[1] * _LUMA[1] + rgb[2] * _LUMA[2]
    ordered = np.sort(grey.reshape(len(grey), -1), axis=1)
    mean, spread = ordered.mean(axis=1), ordered.std(axis=1)
    quantiles = ordered[:, np.round(np.array([0, 0.05, 0.5, 0.95, 1]) * (ordered.shape[1] - 1)).astype(int)]
    logs, ramp = np.log(grey + 4), np.linspace(-1, 1, grey.shape[1], dtype=np.float32)
    measures = [
        quantiles,
        mean,
        np.log(mean + 4),
        np.log(spread + 1),
        np.log((spread + 1) / (mean + 4)),
        (ordered < 1).mean(axis=1),
        (ordered > 254).mean(axis=1),
        # How fast brightness falls towards the picture's edge, as under vignetting.
        -(logs.mean(axis=1) * ramp).mean(axis=1) * places[:, 0],
        -(logs.mean(axis=2) * ramp).mean(axis=1) * places[:, 1],
    ]
    for hue in (rgb[0] - rgb[1], rgb[2] - rgb[1]):
        tint = hue.mean(axis=(1, 2))
        measures += [tint, hue.min(axis=(1, 2)), hue.max(axis=(1, 2)), tint / (mean + 8)]
    return measures


def _noise(levels: np.ndarray, windows: np.ndarray) -> list[np.ndarray]:
    dx, dy = np.diff(levels, axis=2), np.diff(levels, axis=1)
    dxx, dyy, dxy = (
        _mean(np.abs(np.diff(first, axis=axis)), (1, 2)) for first, axis in ((dx, 2), (dy, 1), (dx, 1))
    )
    steps_x, steps_y = _mean(np.abs(dx), (1,)), _mean(np.abs(dy), (2,))
    x, y, xx, yy, xy = np.log(np.stack([steps_x.mean(axis=1), steps_y.mean(axis=1), dxx, dyy, dxy]) + _FLOOR)
    blocks_x, blocks_y = _by_phase(steps_x, windows[:, 0]), _by_phase(steps_y, windows[:, 1])
    return [
        *(x, y, xx, yy, xy),
        *(xx - x, yy - y, xy - (x + y) / 2),
        xy - np.log(_mean(levels, (1, 2)) + 4),
        np.array([1 - np.count_nonzero(tile) / tile.size for tile in dx]),
        *(blocks_x[:, 7], blocks_y[:, 7], blocks_x.max(axis=1), blocks_y.max(axis=1)),
    ]


def _mean(values: np.ndarray, axes: tuple[int, ...]) -> np.ndarray:
    """Whole grey levels are summed as integers, which is exact and several times quicker."""
    sums = values.sum(axes, np.int32 if values.dtype.kind == "i" else None)
    return sums.astype(np.float32) / np.float32(values.size // sums.size)


def _by_phase(steps: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Log size of the steps between pixels at each place in JPEG's 8-pixel grid, against all steps."""
    phases = (np.arange(steps.shape[1])[:, None] % 8 == np.arange(8)).astype(np.float32)
    overall = steps.mean(axis=1, keepdims=True)
    means = (steps @ phases + overall) / (phases.sum(axis=0) + 1)
    means = np.take_along_axis(means, (np.arange(8) - starts[:, None]) % 8, axis=1)
    return np.log((means + _FLOOR) / (overall + _FLOOR))


def _histogram(levels: np.ndarray) -> list[np.ndarray]:
    """The spikes and gaps that a change of contrast leaves among 8-bit grey levels."""
    count = len(levels)
    whole = levels[:, ::2] if levels.dtype.kind == "i" else (levels[:, ::2] + 0.5).astype(np.int16)
    bins = whole + 256 * np.arange(count)[:, None, None]
    counts = np.bincount(bins.ravel(), minlength=256 * count).reshape(count, 256)[:, 1:-1].astype(np.float32)
    middle, around = counts[:, 1:-1], (counts[:, :-2] + counts[:, 2:]) / 2
    total = (middle + around).sum(axis=1) + 1
    return [
        np.log(np.abs(middle - around).sum(axis=1) / total + 0.01),
        (around * (middle == 0)).sum(axis=1) / total,
    ]


def _stripes(profiles: np.ndarray) -> np.ndarray:
    """How far each frequency of a tile's mean row, or mean column, stands above those around it."""
    power = np.abs(fft.rfft(np.diff(profiles, axis=1), _WINDOW)[:, 1:]) ** 2 + _FLOOR
    around = ndimage.uniform_filter1d(np.log(power), 15, axis=1, mode="mirror")
    return np.log1p(power / np.exp(around))


def _spectrum(levels: np.ndarray) -> list[np.ndarray]:
    """For each band of frequency and direction: its share of the power, and its tallest peak."""
    patch = levels[:, :_PATCH, :_PATCH].astype(np.float32)
    taper = np.outer(*(np.hanning(side + 2)[1:-1] ** 0.5 for side in patch.shape[1:])).astype(np.float32)
    waves = fft.rfft2((patch - patch.mean(axis=(1, 2), keepdims=True)) * taper, (_PATCH, _PATCH))
    order, starts, sizes, whitening = _bands()
    power = (waves.real**2 + waves.imag**2).reshape(len(waves), -1).take(order, axis=1) * whitening + _FLOOR
    means = np.log(np.add.reduceat(power, starts, axis=1) / sizes)
    return [
        means - means.mean(axis=1, keepdims=True),
        np.log(np.maximum.reduceat(power, starts, axis=1)) - means,
    ]


@lru_cache
def _bands() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The spectrum's bins sorted by band, where each band starts, its size, and a weight to flatten 1/f."""
    fy, fx = (axis.ravel() for axis in np.meshgrid(fft.fftfreq(_PATCH), fft.rfftfreq(_PATCH), indexing="ij"))
    radius = np.hypot(fx, fy)
    ring = np.digitize(radius, [0.08, 0.14, 0.22, 0.32, 0.44])
    sector = np.round(np.arctan2(fy, fx) / np.pi * _SECTORS).astype(int) % _SECTORS
    band = ring * _SECTORS + sector
    order = np.argsort(band, kind="stable")
    sizes = np.bincount(band)
    return order, np.cumsum(sizes) - sizes, sizes, (radius[order] ** 2).astype(np.float32)
