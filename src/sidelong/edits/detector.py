"""A cue's own detector, for one image in memory. It uses no mask, so a mask cannot steer an edit."""

from dataclasses import dataclass, replace

import numpy as np

from sidelong.features.describer import Describer
from sidelong.features.held import describe_held
from sidelong.features.measures import Measures, measure
from sidelong.io.sample import Box
from sidelong.known import conditions, scoring
from sidelong.progress import quiet
from sidelong.results.saved import SavedAudit, SavedCue


@dataclass(frozen=True)
class Sighting:
    score: float
    flag: bool
    box: Box


@dataclass(frozen=True)
class Detector:
    saved: SavedAudit
    describer: Describer
    at: int  # the cue's place in the audit

    @property
    def cue(self) -> SavedCue:
        return self.saved.cues[self.at]

    def __call__(self, pixels: np.ndarray) -> Sighting:
        if self.cue.refitted:
            with quiet():
                cue = scoring.cues_without_masks(self.saved, describe_held(self.describer, pixels))[self.at]
            scores, boxes = cue.scores, cue.boxes
        elif self.cue.conditions:
            measures = Measures.of([measure(pixels, self.saved.features.recipe)])
            scores = conditions.margins(self.cue.conditions, measures)
            boxes = conditions.boxes(self.cue.conditions, measures)
        else:
            scores, boxes = self._blind(pixels)
        x0, y0, x1, y1 = boxes[0].tolist()
        return Sighting(float(scores[0]), bool(scores[0] > self.cue.threshold), (x0, y0, x1, y1))

    def _blind(self, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        with quiet():
            images = describe_held(replace(self.describer, measuring=False), pixels)
            scores, boxes = scoring.blind_without_masks(self.saved, images)
        place = sum(cue.blind for cue in self.saved.cues[: self.at])
        return scores[:, place], boxes[:, place]
