"""The paper's multiple-instance classifier: an ordinary model, which sees every tile, lesions included."""

from dataclasses import dataclass, replace

import numpy as np
from matplotlib.colors import to_rgb
from PIL import Image

from sidelong.cues.method import Viewer
from sidelong.features import tiles
from sidelong.features.described import Described
from sidelong.features.previews import jpeg
from sidelong.hiding.case import Case
from sidelong.paper.baselines import CORRUPTIONS
from sidelong.paper.network import Rule, TileNet, find_keys
from sidelong.paper.schedule import FOLDS, folds_of
from sidelong.paper.tiles import Cutter, Tiles
from sidelong.paper.trainer import Trainer
from sidelong.progress import announce
from sidelong.report.page import NEGATIVE, POSITIVE
from sidelong.results.cost import Model
from sidelong.results.exhibits import Activation

RULE = Rule.MOST_POSITIVE
_REMOVED = 0.05  # for the paper's "Debiased" MIL


@dataclass(frozen=True)
class Mil:
    """A network for each fold."""

    trainer: Trainer
    folds: np.ndarray
    networks: list[TileNet]

    @classmethod
    def train(cls, trainer: Trainer) -> "Mil":
        folds = folds_of(trainer.study, trainer.seed)
        trained = (
            trainer.on(np.flatnonzero(folds != fold), f"MIL {fold + 1} of {FOLDS}") for fold in range(FOLDS)
        )
        return cls(trainer, folds, [each.network for each in trained])

    def scores(self, tiles: Tiles) -> np.ndarray:
        """Each image, or an altered copy of it, scored by the network that has not seen its patient."""
        scores = np.empty(len(self.folds))
        for fold, network in enumerate(self.networks):
            held = np.flatnonzero(self.folds == fold)
            scores[held] = find_keys(network, tiles, held, RULE).scores
        return scores

    def model(self, images: Described) -> Model:
        announce("Testing the MIL, on clean and on corrupted images")
        cutter = Cutter(images)
        corrupted = {
            name: self.scores(replace(cutter, change=change)) for name, change in CORRUPTIONS.items()
        }
        return Model("the MIL", self.scores(self.trainer.tiles), corrupted)

    def debiased(self, fold: int, cue: np.ndarray) -> TileNet:
        """That fold's network, trained again without the images that show the cue most."""
        rows = np.flatnonzero(self.folds != fold)
        kept = np.argsort(cue[rows], kind="stable")[: round((1 - _REMOVED) * len(rows))]
        return self.trainer.on(rows[np.sort(kept)], "the debiased MIL").network


_SIDE = 240
_FROM_EACH_CLASS = 2


def activations(
    viewers: dict[str, Viewer], case: Case, rows: np.ndarray, cue: np.ndarray
) -> list[Activation]:
    """Where each network finds its evidence, in those of `rows` in each class that show the cue most."""
    ranked = rows[np.argsort(-cue[rows], kind="stable")]
    chosen = np.concatenate([ranked[case.study.y[ranked] == side][:_FROM_EACH_CLASS] for side in (1, 0)])
    return [
        Activation(
            case.images.sample(image).name,
            case.names[case.study.y[image]],
            _views(viewers, case.images, image),
        )
        for image in chosen.tolist()
    ]


def _views(viewers: dict[str, Viewer], images: Described, image: int) -> dict[str, bytes]:
    picture = tiles.to_image(images.sample(image).read()).convert("L")
    scale = _SIDE / max(picture.size)
    width, height = (max(1, round(side * scale)) for side in picture.size)
    maps = {}
    for name, viewer in viewers.items():
        maps[name] = canvas = np.full((height, width), np.nan, np.float32)
        boxes, shown = viewer(image)
        for (x0, y0, x1, y1), values in zip((boxes * scale).round().astype(int).tolist(), shown, strict=True):
            if (patch := canvas[y0:y1, x0:x1]).size:
                patch[:] = np.asarray(
                    Image.fromarray(values).resize(patch.shape[::-1], Image.Resampling.BILINEAR)
                )
    grey = np.asarray(picture.resize((width, height)))
    return {name: _overlay(grey, each) for name, each in {"Image": None, **maps}.items()}


def _overlay(grey: np.ndarray, log_odds: np.ndarray | None) -> bytes:
    """The image tinted towards each class's colour, and whitened where the network saw nothing."""
    pixels = np.repeat(grey[..., None] / 255, 3, axis=2)
    if log_odds is not None:
        unseen, values = np.isnan(log_odds), np.nan_to_num(log_odds)[..., None]
        strength = 0.75 * np.abs(values) / max(np.abs(values).max(), 1.0)
        pixels += strength * (np.where(values > 0, to_rgb(POSITIVE), to_rgb(NEGATIVE)) - pixels)
        pixels[unseen] = 0.75 + pixels[unseen] / 4
    return jpeg(Image.fromarray((pixels * 255).astype(np.uint8)), max(grey.shape), 80)
