"""Finding the edit that is faithful to a cue, by trying those that might be on real images."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import stats

from sidelong.edits import properties
from sidelong.edits.borders import CornersEdit, PaddingEdit
from sidelong.edits.detector import Detector
from sidelong.edits.geometry import ShapeEdit, SizeEdit
from sidelong.edits.levelling import PropertyEdit
from sidelong.edits.locating import Drawn, Spotted, kinds_in
from sidelong.edits.marks import MarkEdit
from sidelong.edits.pixels import chance, levels
from sidelong.edits.protocol import Edit, Examples
from sidelong.edits.storage import CompressionEdit, InversionEdit
from sidelong.features.marks import KINDS
from sidelong.features.properties.rim import NOISE

FEWEST = 3  # images with the cue, and without it
_TRIED = 12  # of each
_WORKS = 0.6  # of the edits, for the detector to bear out
_FAR_ENOUGH = 0.5  # of the way from one group's typical score to the other's
_DRAWN, _SOME = 0.9, 0.15  # of the carriers
_PLAINLY = 2.5  # standard errors by which a property must differ to be tried
_MOST_PROPERTIES = 4


@dataclass(frozen=True)
class Learned:
    """An edit, with the means to check it."""

    edit: Edit
    detector: Detector
    gap: float  # between a typical carrier's score and a typical other image's

    def bears_out(self, had: bool, before: float, after: np.ndarray) -> bool:
        """Whether the cue's own detector sees in an edited image what the edit was meant to do."""
        seen = self.detector(after)
        if self.edit.name == "mark":
            return seen.flag != had
        return seen.flag != had or (seen.score - before) * (-1 if had else 1) >= _FAR_ENOUGH * self.gap


def learn(detector: Detector, examples: Examples, gap: float) -> Learned | None:
    """The first edit that the detector bears out, in either direction. None if there is none."""
    for edit in filter(None, _candidates(detector, examples)):
        learned = Learned(edit, detector, gap)
        ways = (_works(learned, examples, has) for has in (True, False))
        # What a tile's score answers to need not be a mark. It is one if it can also be carried elsewhere.
        if all(ways) if isinstance(edit, MarkEdit) and isinstance(edit.locate, Spotted) else any(ways):
            return learned
    return None


def _works(learned: Learned, examples: Examples, has: bool) -> bool:
    def tried(pixels: np.ndarray) -> bool:
        flipped = learned.edit.flipped(pixels, has, chance(pixels))
        return flipped is not None and learned.bears_out(has, learned.detector(pixels).score, flipped.edited)

    return bool(np.mean(examples.of(has, tried, _TRIED)) >= _WORKS)


def _candidates(detector: Detector, examples: Examples) -> Iterator[Edit | None]:
    """The likeliest first. Each is learned only if those before it failed."""
    if measures := dict.fromkeys(condition.measure for condition in detector.cue.conditions):
        yield from (_named(measure, detector, examples) for measure in measures)
        yield from _properties(examples) if measures.keys() & set(NOISE) else ()
        return
    if detector.cue.local:
        yield from _marks(detector, examples)
    yield CompressionEdit.learn(examples)
    yield from _properties(examples)
    yield PaddingEdit.learn(examples)
    yield CornersEdit.learn(examples)


def _named(measure: str, detector: Detector, examples: Examples) -> Edit | None:
    if measure in KINDS:
        return MarkEdit.learn(Drawn((measure,)), examples)
    match measure:
        case "padding":
            return PaddingEdit.learn(examples)
        case "dark_corners":
            return CornersEdit.learn(examples)
        case "compression":
            return CompressionEdit.learn(examples)
        case "inversion":
            return InversionEdit(detector)
        case "size" | "log_width" | "log_height":
            return SizeEdit(examples.both(lambda pixels: pixels.shape[:2]))
        case "aspect":
            return ShapeEdit(examples.both(lambda pixels: pixels.shape[:2]))
        case "colour":
            return PropertyEdit(properties.COLOUR, examples.both(properties.COLOUR.level))
    return None


def _marks(detector: Detector, examples: Examples) -> Iterator[Edit | None]:
    """The detector of drawn marks is quick and sees the whole image, so it is used if it knows the mark."""

    def kinds_of(pixels: np.ndarray) -> np.ndarray:
        return kinds_in(
            pixels, (0, 0, pixels.shape[1], pixels.shape[0]) if detector.cue.taught else detector(pixels).box
        )

    kinds = np.array(examples.of(True, kinds_of, 2 * _TRIED))
    if kinds.any(axis=1).mean() >= _DRAWN:
        drawn = Drawn(tuple(np.array(KINDS)[kinds.mean(axis=0) >= _SOME].tolist()))
        if np.mean(examples.of(False, lambda pixels: drawn(pixels).any(), 2 * _TRIED)) <= _SOME:
            yield MarkEdit.learn(drawn, examples)
    yield MarkEdit.learn(Spotted(detector), examples)


def _properties(examples: Examples) -> Iterator[PropertyEdit]:
    """Blur lowers noise, and a curve moves colours. So they are ranked by the difference that they leave."""
    measured = [examples.of(has, _levels) for has in (False, True)]
    edits = []
    for at, what in enumerate(properties.PROPERTIES):
        others, carriers = (np.array([image[at] for image in group]) for group in measured)
        edits.append(
            (np.abs(stats.ranksums(carriers, others).statistic).max(), PropertyEdit(what, (others, carriers)))
        )
    likely = [
        edit for z, edit in sorted(edits, key=lambda pair: -pair[0])[:_MOST_PROPERTIES] if z >= _PLAINLY
    ]
    groups = [np.array([_signature(image) for image in group]) for group in measured]
    centres = [stats.trim_mean(group, 0.2) for group in groups]
    apart = np.vstack([group - centre for group, centre in zip(groups, centres, strict=True)])
    spread = np.maximum(
        np.quantile(np.abs(apart), 0.7, axis=0), 0.05 * np.abs(centres[1] - centres[0]) + 1e-3
    )
    scatter = np.cov((apart / spread).clip(-3, 3).T) + 0.2 * np.eye(len(spread))

    def left(edit: PropertyEdit) -> float:
        has = edit.flipped(np.zeros((8, 8, 3), np.uint8), False, np.random.default_rng(0)) is None

        def change(pixels: np.ndarray) -> np.ndarray:
            flipped = edit.flipped(pixels, has, chance(pixels))
            return _signature(_levels(flipped.edited if flipped else pixels)) - _signature(_levels(pixels))

        gap = (
            centres[has] + stats.trim_mean(examples.of(has, change, _TRIED), 0.2) - centres[not has]
        ) / spread
        return float(gap @ np.linalg.solve(scatter, gap))

    yield from sorted(likely, key=left) if len(likely) > 1 else likely


def _levels(pixels: np.ndarray) -> list[np.ndarray]:
    return [
        *(what.level(pixels) for what in properties.PROPERTIES),
        np.median(properties.spectrum(pixels), axis=0),
        100 * np.histogram(levels(pixels[::4, ::4]), [0, 1, 254, 256])[0][::2] / pixels[::4, ::4].size,
    ]


def _signature(parts: list[np.ndarray]) -> np.ndarray:
    return np.arcsinh(np.concatenate(parts))
