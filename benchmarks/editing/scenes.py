"""Real scans under coin labels. A positive gets a made-up lesion, so there is a true task to learn."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
import traits
import trap_sets
from PIL import Image

from sidelong.synthetic import cues

SIDE, TRAINING, TESTING = 256, 200, 120
MARKS = ("square", "cross", "ring", "text", "ruler")
KINDS = (
    *MARKS,
    "padding",
    "size",
    "corners",
    "compression",
    "blur",
    "noise",
    "gamma",
    "contrast",
    "colour",
    "vignetting",
)
SOURCES = {
    "ultrasound": lambda data: [
        *traits.breast(data),
        *(each for each in traits.busi(data) if not each.traits),
    ],
    "dermoscopy": traits.isic,
    "radiographs": trap_sets._chests,
}


@dataclass(frozen=True)
class Scene:
    pixels: np.ndarray
    mask: np.ndarray
    y: int
    seed: int

    def with_cue(self, kind):
        """The exact counterfactual, and its mask."""
        pixels, mask = self.pixels, self.mask
        if kind == "padding":
            return np.pad(pixels, ((0, 0), (16, 16), (0, 0))), np.pad(mask, ((0, 0), (16, 16)))
        if kind == "size":
            size = [round(0.75 * side) for side in mask.shape[::-1]]
            return tuple(np.asarray(Image.fromarray(each).resize(size)) for each in (pixels, mask))
        if kind == "corners":
            y, x = (np.arange(side) - side / 2 for side in mask.shape)
            light = ((0.85 - 2 * np.hypot(y[:, None], x) / np.hypot(*mask.shape)) / 0.08).clip(0, 1)
            return np.rint(pixels * light[..., None]).astype(np.uint8), mask
        return cues.plant(kind, pixels, np.random.default_rng(self.seed), 1.5 if kind in MARKS else 1)[
            0
        ], mask


def reduced(path):
    with Image.open(path) as image:
        image = image.convert("RGB")
        image.thumbnail((SIDE, SIDE))
        return np.asarray(image)


@cache
def scenes(source, data, seed):
    """The training scenes and the test scenes."""
    rng, pictures, made = np.random.default_rng(seed), SOURCES[source](data), []
    for at, picture in enumerate(rng.permutation(pictures)[: TRAINING + TESTING]):
        pixels = reduced(picture.path)
        y, x = np.indices(pixels.shape[:2], sparse=True)
        centre, radius = (
            rng.uniform(0.35, 0.65, 2) * pixels.shape[:2],
            rng.uniform(0.06, 0.1) * min(pixels.shape[:2]),
        )
        distance = np.hypot(y - centre[0], x - centre[1]) / radius
        opacity = ((1 - distance) * 4).clip(0, 1)[..., None] * rng.uniform(0.05, 0.6) * (at % 2)
        lesion = 120 + 90 * np.cos(distance * 12)[..., None]
        made.append(
            Scene(
                np.rint(pixels + opacity * (lesion - pixels)).astype(np.uint8),
                distance < 1,
                at % 2,
                at + 1000 * seed,
            )
        )
    return made[:TRAINING], made[TRAINING:]


def carriers(y, rates, rng):
    """`rates` are those of the negatives and of the positives."""
    has = np.zeros(len(y), bool)
    for label, rate in enumerate(rates):
        rows = np.flatnonzero(y == label)
        has[rng.choice(rows, round(rate * len(rows)), replace=False)] = True
    return has


def shown(made, kind, has):
    return [
        each.with_cue(kind) if own else (each.pixels, each.mask) for each, own in zip(made, has, strict=True)
    ]


def written(folder, pictures, y):
    folder.mkdir(parents=True)
    for at, (pixels, mask) in enumerate(pictures):
        Image.fromarray(pixels).save(folder / f"{at}.png", compress_level=1)
        Image.fromarray(mask).save(folder / f"m{at}.png")
    table = {"image": [f"{at}.png" for at in range(len(y))], "mask": [f"m{at}.png" for at in range(len(y))]}
    pd.DataFrame(table | {"label": np.where(y, "positive", "negative")}).to_csv(
        folder / "manifest.csv", index=False
    )
    return folder / "manifest.csv"
