"""What the paper puts in the cues' place: colour, components of the embedding, and corruptions."""

import io
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import linalg

from sidelong.features import texture, tiles
from sidelong.features.described import Described
from sidelong.stats.study import Study, members

Embed = Callable[[np.ndarray], np.ndarray]  # from the indices of images to their vectors

_RANDOM_SETS = 20
_COMPONENTS = 50
_FITTED = 1000  # images; also those read at a time
_TONES = ("mean", "red_mean", "blue_mean")


@dataclass(frozen=True)
class Rivals:
    """Each set of directions is (images, as many as there are cues)."""

    components: np.ndarray  # K
    principal: np.ndarray  # K+P
    random: list[np.ndarray]


def rivals(embed: Embed, study: Study, count: int, rng: np.random.Generator) -> Rivals:
    """The cues were chosen for going with the label, so K and K+P are too."""
    rows = study.sample(_FITTED, rng)
    known, target = embed(rows), study.y[rows] - study.y[rows].mean()
    centre, spread = known.mean(axis=0), known.std(axis=0)
    spread = spread + 1e-3 * spread.mean() + 1e-12
    x = (known - centre) / spread
    scores, _, axes = (part.astype(np.float32) for part in linalg.svd(x, full_matrices=False))
    components = np.argsort(-np.abs(target @ x))[:count]
    principal = np.argsort(-np.abs(target @ scores[:, :_COMPONENTS]))[:count]
    weights = np.vstack(
        [axes[principal], rng.standard_normal((_RANDOM_SETS * count, x.shape[1]), np.float32)]
    )

    parts = []
    for start in range(0, len(study), _FITTED):
        if len(rows) < len(study):
            x = (embed(np.arange(start, min(start + _FITTED, len(study)))) - centre) / spread
        parts.append(np.hstack([x[:, components], x @ weights.T]))
    first, second, *random = np.split(np.vstack(parts), 2 + _RANDOM_SETS, axis=1)
    return Rivals(first, second, random)


def mean_colours(images: Described) -> np.ndarray:
    """Each image's mean R, G and B, from its tiles' cached luma and its red and blue in excess of green."""
    luma, red, blue = np.transpose(
        [
            texture.columns(images.features(image), _TONES).mean(axis=0, dtype=float)
            for image in range(len(images))
        ]
    )
    green = luma - 0.299 * red - 0.114 * blue
    return np.column_stack([green + red, green, green + blue])


# ImageNet-C at severity 1 (Hendrycks and Dietterich, 2019). Each corruption adds to the one before.


def _brighter(pixels: np.ndarray) -> np.ndarray:
    """Add 0.1 to the value in HSV, keeping hue and saturation."""
    x = tiles.to_bytes(pixels) / np.float32(255)
    value = x.max(axis=2, keepdims=True)
    hue = np.divide(x, value, out=np.ones_like(x), where=value > 0)
    return tiles.to_bytes(hue * np.minimum(value + 0.1, 1))


def _compressed(pixels: np.ndarray) -> np.ndarray:
    buffer = io.BytesIO()
    tiles.to_image(_brighter(pixels)).save(buffer, "JPEG", quality=25)
    return np.asarray(Image.open(buffer)).reshape(pixels.shape)


def _flatter(pixels: np.ndarray) -> np.ndarray:
    x = _compressed(pixels) / np.float32(255)
    mean = x.mean(axis=(0, 1), dtype=float).astype(np.float32)
    return tiles.to_bytes(mean + 0.4 * (x - mean))


CORRUPTIONS = {"IC-B": _brighter, "IC-BJ": _compressed, "IC-BJC": _flatter}


THETA = 0.12
THETAS = (0.02, 0.06, THETA)  # of the paper's debiased sets
_RIDGE = 0.05


def evidence(cues: np.ndarray, y: np.ndarray) -> np.ndarray:
    """How strongly the cues, taken together, speak for the positive class in each image."""
    x = (cues - cues.mean(axis=0)) / (cues.std(axis=0) + 1e-12)
    return x @ np.linalg.solve(x.T @ x / len(x) + _RIDGE * np.eye(x.shape[1]), x.T @ y / len(x))


def contradicting(cues: np.ndarray, y: np.ndarray, theta: float = THETA) -> np.ndarray:
    """The share `theta` of each class whose cues speak most for the other class.

    The set has the same mix of classes as the rest, so a model that ignores the cues drops by nothing.
    """
    against = evidence(cues, y) * (1 - 2 * y)
    chosen = np.zeros(len(y), bool)
    for rows in members(y):
        chosen[rows[_top(against[rows], theta)]] = True
    return chosen


def label_blind(projections: np.ndarray, theta: float = THETA) -> np.ndarray:
    """The paper's rule: the images in the top `theta` by absolute projection on any direction."""
    chosen = np.zeros(len(projections), bool)
    for column in np.abs(projections).T:
        chosen[_top(column, theta)] = True
    return chosen


def _top(values: np.ndarray, share: float) -> np.ndarray:
    """Ties go by chance: the order of a manifest is seldom neutral."""
    lots = np.random.default_rng(0).random(len(values))
    return np.lexsort((lots, -values))[: math.ceil(round(share * len(values), 6))]
