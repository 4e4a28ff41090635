"""The edits of several cues, made together on one image and kept within the limits of harm."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from sidelong.edits.canvas import MOST_LOST, Canvas, Done
from sidelong.edits.edit import Edit
from sidelong.edits.marks import MarkEdit
from sidelong.edits.pixels import chance

# Marks, and any edit that is not listed, come first, as they are found in untouched pixels.
_ORDER = (
    *("inversion", "padding", "shape", "shading", "black", "white", "colour", "tone", "contrast", "corners"),
    *("size", "blur", "noise", "coloured noise", "compression"),
)


@dataclass(frozen=True)
class Treatment:
    edits: Mapping[str, Edit]  # by the ids of their cues, the strongest first
    force: bool = False  # make the edits whatever they do to the anatomy

    def levelled(self, pixels: np.ndarray, seed: int = 0, lesion: np.ndarray | None = None) -> Canvas:
        """The image as it would be with or without the cues. An edit that would harm it is left out of it.

        The `lesion` is never painted around, which would give its place away. It only stops a crop.
        """
        canvas, rng = Canvas.of(pixels), chance(pixels, seed)
        for cue, edit in self._in_order():
            edited, done = edit.levelled(canvas, rng)
            excess = None if self.force or edited is canvas else edited.harm().excess
            if lesion is not None and not (excess or self.force or isinstance(edit, MarkEdit)):
                taken = (edited.lost & ~canvas.lost & lesion).sum() / max(1, lesion.sum())
                excess = f"take away {taken:.0%} of the lesion" if taken > MOST_LOST else None
            if excess:
                edited, done = canvas, Done("declined", f"it would {excess}", done.box)
            canvas = replace(edited, log=canvas.log | {cue: done})
        return canvas

    def scrambled(self, pixels: np.ndarray, rng: np.random.Generator) -> Canvas:
        """The image with each cue or without it, by chance."""
        canvas = Canvas.of(pixels)
        for _, edit in self._in_order():
            edited = edit.scrambled(canvas, rng)
            canvas = edited if self.force or edited.share_lost() <= MOST_LOST else canvas
        return canvas

    def _in_order(self) -> list[tuple[str, Edit]]:
        """Where several cues come down to one property, the strongest one's edit serves them all."""
        chosen: dict[str, tuple[str, Edit]] = {}
        for cue, edit in self.edits.items():
            chosen.setdefault(cue if isinstance(edit, MarkEdit) else edit.name, (cue, edit))
        return sorted(
            chosen.values(), key=lambda pair: _ORDER.index(pair[1].name) if pair[1].name in _ORDER else -1
        )
