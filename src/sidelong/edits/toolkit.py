"""The edits of an audit's cues, applied together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from sidelong.edits.pixels import chance
from sidelong.edits.protocol import ORDER, Canvas, Done, Edit


@dataclass(frozen=True)
class Toolkit:
    edits: list[tuple[str, Edit]]  # by the ids of their cues, in the order in which they are made

    @classmethod
    def of(cls, edits: Mapping[str, Edit]) -> Self:
        """Where several cues come down to one property, the strongest one's edit serves them all."""
        chosen: dict[str, tuple[str, Edit]] = {}
        for cue, edit in edits.items():
            chosen.setdefault(cue if edit.name == "mark" else edit.name, (cue, edit))
        return cls(sorted(chosen.values(), key=lambda pair: ORDER.index(pair[1].name)))

    def levelled(
        self, pixels: np.ndarray, lesion: np.ndarray | None, seed: int
    ) -> tuple[Canvas, dict[str, Done]]:
        canvas, rng, log = Canvas(pixels, pixels, lesion), chance(pixels, seed), {}
        for cue, edit in self.edits:
            canvas, log[cue] = edit.levelled(canvas, rng)
        return canvas, log

    def scrambled(self, pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        canvas = Canvas(pixels, pixels)
        for _, edit in self.edits:
            canvas = edit.scrambled(canvas, rng)
        return canvas.pixels
