"""Making every version of every image, and handing each to the model."""

from dataclasses import dataclass, field

import numpy as np

from sidelong.commands.challenge.scorers import Scorer
from sidelong.edits.learning import Learned
from sidelong.edits.pixels import chance
from sidelong.edits.protocol import Flipped
from sidelong.exhibits.album import display_name
from sidelong.features.described import Described
from sidelong.features.describer import painted
from sidelong.features.held import digest
from sidelong.features.workers import threads
from sidelong.methods.protocol import Cue
from sidelong.progress import track


@dataclass(frozen=True)
class Pair:
    """An image and its edit. The three keys are those of their scores."""

    image: int
    had: bool
    borne_out: bool
    original: str
    edited: str
    sham: str


@dataclass
class Keys:
    originals: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    pairs: dict[int, list[Pair]] = field(default_factory=dict)  # by the cue's place in the audit


@dataclass(frozen=True)
class Trial:
    images: Described
    cues: list[Cue]
    learned: dict[int, Learned]
    hidden: dict[int, np.ndarray]  # for some of the images, the region to paint over
    seed: int

    def id_of(self, at: int) -> str:
        return self.learned[at].detector.cue.id

    def flipped(self, image: int, at: int, pixels: np.ndarray) -> Flipped | None:
        has = bool(self.cues[at].scores[image] > self.cues[at].threshold)
        return self.learned[at].edit.flipped(pixels, has, chance(pixels, self.seed, at))

    def run(self, scorer: Scorer) -> Keys:
        keys, count = Keys(pairs={at: [] for at in self.learned}), len(self.images)
        with threads() as workers:
            made = workers.map(self._versions, range(count))
            for image, (pictures, own) in enumerate(track(made, "Editing and scoring the images", count)):
                for key, pixels in pictures.items():
                    scorer.add(key, pixels, display_name(self.images.sample(image)))
                keys.originals += own.originals
                keys.hidden += own.hidden
                for at, pairs in own.pairs.items():
                    keys.pairs[at] += pairs
        scorer.finish()
        return keys

    def _versions(self, image: int) -> tuple[dict[str, np.ndarray], Keys]:
        pictures: dict[str, np.ndarray] = {}

        def key(pixels: np.ndarray) -> str:
            pictures[found := f"p{digest(pixels)[:20]}"] = pixels
            return found

        pixels = self.images.sample(image).read()
        keys = Keys([key(pixels)], [key(painted(pixels, self.hidden[image]))] if image in self.hidden else [])
        for at, learned in self.learned.items():
            if flipped := self.flipped(image, at, pixels):
                score = self.cues[at].scores[image]
                had = bool(score > self.cues[at].threshold)
                seen = learned.bears_out(had, score, flipped.edited)
                keys.pairs[at] = [
                    Pair(image, had, seen, keys.originals[0], key(flipped.edited), key(flipped.sham))
                ]
        return pictures, keys
