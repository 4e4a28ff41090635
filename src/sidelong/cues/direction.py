"""A direction among the features of tiles, and how it scores an image."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from sidelong.features.bags import pool
from sidelong.hiding.background import Background
from sidelong.progress import track
from sidelong.stats.ridge import Linear


@dataclass(frozen=True)
class Direction:
    """A mark scores as the image's highest tile; a spread cue, as `pooled` of the whole background."""

    tile: np.ndarray  # a weight for each feature; the highest tile gives the box
    offset: float = 0.0
    pooled: Linear | None = None


def score_directions(cues: list[Direction], background: Background) -> tuple[np.ndarray, np.ndarray]:
    """Scores, (images, cues), and their boxes.

    This tests nothing, so a mark is sought everywhere but on the image's own lesion and its margin.
    """
    scores = np.zeros((len(background), len(cues)))
    boxes = np.zeros((*scores.shape, 4), int)
    if cues:
        scored = background.each(partial(_score, cues), np.arange(len(background)))
        for image, found in enumerate(track(scored, "Scoring each image", len(background))):
            scores[image], boxes[image] = found
    if marks := {at: cue for at, cue in enumerate(cues) if not cue.pooled}:
        images, strips = background.beside_lesions()
        for row, image in enumerate(images):
            features = strips.features(row)
            for at, mark in marks.items():
                shown = features @ mark.tile + mark.offset
                if shown.max() > scores[image, at]:
                    scores[image, at], boxes[image, at] = shown.max(), strips.boxes(row)[shown.argmax()]
    return scores, boxes


def _score(cues: list[Direction], background: Background, image: int) -> tuple[np.ndarray, np.ndarray]:
    bag = background.unmatched(image)
    tiles = bag.features @ np.column_stack([cue.tile for cue in cues])
    scores = tiles.max(axis=0) + [cue.offset for cue in cues]
    if any(cue.pooled for cue in cues):
        pooled = pool(background[image])
        scores = np.array([d.pooled(pooled) if d.pooled else s for d, s in zip(cues, scores, strict=True)])
    return scores, bag.boxes[tiles.argmax(axis=0)]
