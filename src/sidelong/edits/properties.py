"""Properties of a whole image: how much of each it has, and how to move it from one level to another.

A level is measured at the rim of the tissue, or a lesion would move it, and levelling would then write the
lesion into the background. Each move adds to its level, so an image that is brought to a common level ends
up the same whether or not it had been moved before.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from scipy import fft

from sidelong import shortcuts
from sidelong.edits.pixels import AIR, levels, like
from sidelong.features.properties.levels import evenly, squares
from sidelong.shortcuts.shortcut import Picture

_GRID, _RIM = 96, 0.45  # samples along a side, and the share of the tissue that counts as its rim
_WINDOW, _WINDOWS, _ENOUGH = 48, 7, 6
_BANDS = np.array([(0.04, 0.1), (0.15, 0.25), (0.1, 0.15), (0.25, 0.35), (0.35, 0.5)])  # cycles a pixel
_ROUNDING = 1 / 12  # the variance that 8 bits add
_LANDMARKS = (0.05, 0.25, 0.5, 0.75, 0.95)
_DITHER = 0.7  # grey levels

Move = Callable[[np.ndarray, np.ndarray, np.ndarray, np.random.Generator], np.ndarray]


@dataclass(frozen=True)
class Property:
    noun: str
    level: Callable[[np.ndarray], np.ndarray]
    moved: Move  # pixels, from one level, to another
    one_way: bool = False  # its one number can only be raised


def fine_structure(pixels: np.ndarray) -> np.ndarray:
    """What tells one edit's effect from another's: the spectrum, and how much is black or white."""
    sampled = levels(pixels[::4, ::4])
    return np.append(
        np.median(_spectrum(pixels), axis=0), 100 * np.mean([sampled < 1, sampled > 254], axis=(1, 2, 3))
    )


def _spectrum(pixels: np.ndarray) -> np.ndarray:
    """For each window, the logarithm of the power in each of `_BANDS`."""
    windows = _windows(pixels)[:, pixels.shape[2] // 2]
    taper, bands, _ = _frequencies(windows.shape[1])
    waves = fft.rfft2((windows - windows.mean(axis=(1, 2), keepdims=True)) * taper)
    floor = _ROUNDING if pixels.dtype == np.uint8 else 1e-4
    return np.log(np.maximum((np.abs(waves) ** 2).reshape(len(waves), -1) @ bands - floor, floor / 4))


def _blurredness(pixels: np.ndarray) -> np.ndarray:
    """In square pixels, so that a Gaussian blur adds its variance."""
    power, (_, _, squared) = _spectrum(pixels), _frequencies(min(_WINDOW, *pixels.shape[:2]))
    fall = np.median(power[:, 0] - power[:, 1], keepdims=True)
    return fall / max(4 * np.pi**2 * (squared[1] - squared[0]), 1e-6)


def _blurred(pixels: np.ndarray, start: np.ndarray, end: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if (variance := float(end[0] - start[0])) <= 0:
        return pixels
    down, across = (
        np.exp(-2 * np.pi**2 * variance * (np.arange(side) / (2 * side)) ** 2).astype(np.float32)
        for side in pixels.shape[:2]
    )
    waves = fft.dctn(levels(pixels), axes=(0, 1)) * np.outer(down, across)[..., None]
    return like(fft.idctn(waves, axes=(0, 1)), pixels)


def _noisiness(pixels: np.ndarray, coloured: bool = False) -> np.ndarray:
    """The variance of the finest grain, in the quieter windows."""
    windows = _windows(pixels)
    plane = (windows[:, 0] - windows[:, -1]) / 2**0.5 if coloured else windows[:, pixels.shape[2] // 2]
    grain = np.diff(np.diff(plane, 2, axis=1), 2, axis=2)
    return np.quantile((grain**2).sum(axis=(1, 2)) / max(36 * grain[0].size, 1), [0.3])


def _noisier(
    pixels: np.ndarray, start: np.ndarray, end: np.ndarray, rng: np.random.Generator, coloured: bool = False
) -> np.ndarray:
    if (variance := float(end[0] - start[0])) <= 0:
        return pixels
    noise = rng.standard_normal((*pixels.shape[:2], 3 if coloured else 1), np.float32)
    return like(levels(pixels) + np.float32(variance**0.5) * noise, pixels)


def _tones(pixels: np.ndarray) -> np.ndarray:
    """Each sample is spread over its grey level's width, so that a landmark can lie between levels."""
    grey = _rim(pixels)[0].mean(axis=1)
    return np.quantile(grey + np.linspace(-0.5, 0.5, len(grey)) * (pixels.dtype == np.uint8), _LANDMARKS)


def _toned(pixels: np.ndarray, start: np.ndarray, end: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A curve through the landmarks, as in Nyúl and Udupa's standardisation. Black and white stay."""
    before, after = (np.concatenate([[0], marks.clip(0.1, 254.9), [255]]) for marks in (start, end))
    if pixels.dtype == np.uint8:
        return like(np.interp(np.arange(256), before, after), pixels)[pixels]
    return like(np.interp(levels(pixels), before, after), pixels)


def _contrast(pixels: np.ndarray) -> np.ndarray:
    """The logarithm of the spread above the median, which black clipping does not reach."""
    low, high = np.quantile(
        levels(pixels[evenly(pixels.shape[0], _GRID)][:, evenly(pixels.shape[1], _GRID)]).mean(axis=2),
        [0.45, 0.9],
    )
    return np.log([high - low + 1])


def _stretched(
    pixels: np.ndarray, start: np.ndarray, end: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """It cannot be undone, since it clips."""
    mean = levels(pixels).mean()
    return like((levels(pixels) - mean) * np.float32(np.exp(max(0, end[0] - start[0]))) + mean, pixels)


def dithered(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A curve leaves gaps among 8-bit levels, from which it could be told how far an image was moved."""
    if pixels.dtype != np.uint8:
        return pixels
    return like(
        pixels + _DITHER * rng.standard_normal((*pixels.shape[:2], 1), np.float32) * (pixels > 0), pixels
    )


def _tint(pixels: np.ndarray) -> np.ndarray:
    """The logarithm of each channel against green."""
    sums = _rim(pixels)[0].sum(axis=0) + 1
    return np.log(sums / sums[1]) if len(sums) == 3 else np.zeros(3)


def _tinted(pixels: np.ndarray, start: np.ndarray, end: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if not end.any():  # plain grey, with no trace of colour left by rounding
        return np.sort(pixels, axis=2)[..., [pixels.shape[2] // 2] * pixels.shape[2]]
    return like(levels(pixels) * np.exp(end - start - np.median(end - start)).astype(np.float32), pixels)


def _blank(pixels: np.ndarray, name: str) -> np.ndarray:
    """The colour of the air or the glass, as the audit measures it. NaN where the image shows none."""
    measure = shortcuts.known()[name].measure
    values = measure(Picture(pixels)).values if measure else {}
    level, red, blue = (values.get(f"{name}_{part}", np.nan) for part in ("level", "red", "blue"))
    return level - (red + blue) / 3 + np.array([red, 0, blue])


def _whitened(pixels: np.ndarray, start: np.ndarray, end: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return like(levels(pixels) * _for(pixels, end / start), pixels)


def _blackened(
    pixels: np.ndarray, start: np.ndarray, end: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """White stays."""
    return like(255 - (255 - levels(pixels)) * _for(pixels, (255 - end) / (255 - start)), pixels)


def _for(pixels: np.ndarray, gains: np.ndarray) -> np.ndarray:
    return (gains if pixels.shape[2] == 3 else gains.mean(keepdims=True)).astype(np.float32)


def _shading(pixels: np.ndarray) -> np.ndarray:
    """How the logarithm of brightness changes across, down and outwards."""
    values, places = _rim(pixels, 0.8)
    terms = np.column_stack([np.ones(len(places)), *_terms(*places.T)])
    logs = np.log(values.mean(axis=1) + AIR)
    return np.linalg.solve(terms.T @ terms + 1e-3 * np.eye(4), terms.T @ logs)[1:]


def _shaded(pixels: np.ndarray, start: np.ndarray, end: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    y, x = (np.linspace(-1, 1, side, dtype=np.float32) for side in pixels.shape[:2])
    field = sum(np.float32(by) * term for by, term in zip(end - start, _terms(y[:, None], x), strict=True))
    return like(levels(pixels) * np.exp(field)[..., None], pixels)


def _terms(y: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, ...]:
    return x, y, x**2 + y**2


def _rim(pixels: np.ndarray, share: float = _RIM) -> tuple[np.ndarray, np.ndarray]:
    """The levels of the outermost samples of tissue, and their places from -1 to 1."""
    rows, columns = (evenly(side, _GRID) for side in pixels.shape[:2])
    values = levels(pixels[rows[:, None], columns]).reshape(_GRID**2, -1)
    places = (np.indices((_GRID, _GRID)).reshape(2, -1).T + 0.5) * 2 / _GRID - 1
    tissue = values.max(axis=1) > AIR
    tissue |= tissue.sum() < _GRID
    out = np.abs(places).max(axis=1)
    chosen = tissue & (out >= np.quantile(out[tissue], 1 - share))
    return values[chosen], places[chosen]


def _windows(pixels: np.ndarray) -> np.ndarray:
    """Unresized squares of tissue: those along the border, if it has enough."""
    side = min(_WINDOW, *pixels.shape[:2])
    tops, lefts = (evenly(length - side + 1, _WINDOWS) for length in pixels.shape[:2])
    found = squares(pixels, tops[:, None], lefts, side)
    lit = ((found > AIR) & (found < 255 - AIR)).any(axis=1).mean(axis=(1, 2)) > 0.9
    outer = np.pad(np.zeros((_WINDOWS - 2,) * 2, bool), 1, constant_values=True).ravel()
    return next((found[each] for each in (lit & outer, lit) if each.sum() >= _ENOUGH), found)


@cache
def _frequencies(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A window's taper, the weights that average each band, and each band's mean squared frequency."""
    taper = np.outer(*[np.hanning(side + 2)[1:-1]] * 2)
    radius = np.hypot(fft.fftfreq(side)[:, None], fft.rfftfreq(side)).reshape(-1, 1)
    bands = (radius >= _BANDS[:, 0]) & (radius < _BANDS[:, 1])
    weights = bands / np.maximum(bands.sum(axis=0), 1)
    return (taper / np.linalg.norm(taper)).astype(np.float32), weights, radius[:, 0] ** 2 @ weights


BLANKS = ("white", "black")
PROPERTIES = {
    "blur": Property("blur", _blurredness, _blurred, one_way=True),
    "noise": Property("noise", _noisiness, _noisier, one_way=True),
    "coloured noise": Property(
        "coloured noise", partial(_noisiness, coloured=True), partial(_noisier, coloured=True), one_way=True
    ),
    "colour": Property("colour balance", _tint, _tinted),
    "white": Property("white balance", partial(_blank, name="glass"), _whitened),
    "black": Property("black level", partial(_blank, name="air"), _blackened),
    "tone": Property("brightness and contrast", _tones, _toned),
    "contrast": Property("contrast", _contrast, _stretched, one_way=True),
    "shading": Property("shading", _shading, _shaded),
}
