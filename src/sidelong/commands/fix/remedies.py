"""The remedies: ways to edit the images, ways to count them, and which of them fit which causes."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from sidelong.edits import Canvas, Edit, Learned, Treatment, dump_edits
from sidelong.edits.appearance import CompressionEdit
from sidelong.edits.canvas import Done
from sidelong.edits.edit import Examples
from sidelong.edits.field import FieldEdit
from sidelong.edits.frame import SizeEdit, size
from sidelong.edits.marks import MarkEdit
from sidelong.edits.pixels import bounds, chance
from sidelong.edits.stain import StainEdit
from sidelong.stats import balance
from sidelong.stats.study import members

ERASE, TO_MASK = "erase_marks", "crop_to_mask"
WEIGH, MATCH, RETRAIN = "weight", "match", "retrain_last_layer"
_AROUND = 0.25  # of a mask's longer side is kept on each side of it
_FEWEST, _LEAST_SHARE = 15, 0.1  # of each class must be left, as an effective size


@dataclass(frozen=True)
class Editing(Treatment):
    """A remedy that changes pixels."""

    name: str = ""
    description: str = ""
    at_random: bool = False  # chance decides which images have the cues, so new images need no edit

    def levelled(self, pixels: np.ndarray, seed: int = 0, lesion: np.ndarray | None = None) -> Canvas:
        if self.at_random:
            return self.scrambled(pixels, chance(pixels, seed))
        if self.name != TO_MASK:
            return super().levelled(pixels, seed, lesion)
        canvas = Canvas.of(pixels)
        if lesion is not None and lesion.any():
            corner, far = np.reshape(bounds(lesion), (2, 2))
            reach = max(8, round(_AROUND * (far - corner).max()))
            x0, y0, x1, y1 = np.clip([corner - reach, far + reach], 0, lesion.shape[::-1]).ravel().tolist()
            canvas = canvas.cropped((x0, y0, x1, y1))
        canvas.log[TO_MASK] = Done("cropped" if canvas.moved else "unchanged", box=canvas.box)
        return canvas

    def stored(self, pixels: bool = True) -> bytes:
        return dump_edits({cue: Learned(edit, 0.0) for cue, edit in self.edits.items()}, pixels)


@dataclass(frozen=True)
class Showing(Editing):
    """One of the two ways in which an exam shows each image, so that no cue goes with the label.

    Each mark is in just one of the two, which spares the exam the luck of a draw. Other cues are left to lot.
    """

    turned: bool = False  # the marks that it has are erased, and those that it lacks are put in

    def levelled(self, pixels: np.ndarray, seed: int = 0, lesion: np.ndarray | None = None) -> Canvas:
        rng, marks = chance(pixels, seed, 1 + self.turned), _marks(self.edits)
        if self.turned:
            own = {cue: edit for cue, edit in marks.items() if edit.remembered(pixels).any()}
            pixels = Treatment(own).levelled(pixels).pixels
            settled = {kind for edit in own.values() for kind in edit.kinds}
            for cue, edit in marks.items():
                if cue not in own and settled.isdisjoint(edit.kinds):
                    pixels, settled = edit.marked(pixels, rng)[0], settled | set(edit.kinds)
        return Treatment({cue: own for cue, own in self.edits.items() if cue not in marks}).scrambled(
            pixels, rng
        )


@dataclass(frozen=True)
class Counting:
    """A remedy that says how much each image counts."""

    name: str
    description: str
    weights: Callable[[np.ndarray], np.ndarray | None]  # for some rows; None where it cannot be done


def editings(
    own: Mapping[str, Edit], kinds: Collection[str], examples: Examples, masked: bool
) -> Iterator[Editing]:
    """Those that fit these kinds of cause.

    `own` are the audit's edits of the cues, and `examples` are of the two classes. `masked` says that every
    image has a mask: if only one class had them, the crop itself would tell the label.
    """
    if marks := _marks(own):
        yield Editing(marks, name=ERASE, description="Erase the marks.")
        text = "Erase the marks, then put real ones into half of the images, by lot."
        yield Editing(marks, name="add_marks", description=text, at_random=True)
    if len(own) > len(marks):
        text = " ".join(dict.fromkeys(edit.levelling for edit in own.values()))
        yield Editing(own, name="clean", description=f"Make the edits of sidelong clean. {text}")
    if {"source", "framing", "mark"} & set(kinds):
        text = "Crop to the field of view."
        yield Editing({"field": FieldEdit()}, name="crop_to_field", description=text)
        if masked:
            yield Editing({}, name=TO_MASK, description="Crop to the mask, which new images then need too.")
    if {"source", "processing"} & set(kinds):
        text = "Give every image the same brightness, contrast and colours."
        yield Editing({"stain": StainEdit.learn(examples)}, name="normalise_colour", description=text)
        sizes = SizeEdit.learn(examples) if np.ptp(np.concatenate(examples.both(size))) else None
        alike = {"size": sizes, "compression": CompressionEdit.learn(examples)}
        if edits := {name: edit for name, edit in alike.items() if edit and name not in _names(own)}:
            text = "Give every image one size and one encoding."
            yield Editing(edits, name="one_size_and_encoding", description=text)


def distinct(edits: Mapping[str, Edit]) -> dict[str, Edit]:
    """Without a cue that only singles out some of the marks of an earlier one."""
    kinds = {cue: edit.kinds for cue, edit in _marks(edits).items() if edit.kinds}
    first = {own: cue for cue, own in reversed(kinds.items())}
    return {cue: edit for cue, edit in edits.items() if cue not in kinds or first[kinds[cue]] == cue}


def countings(
    cues: balance.Cues | None, y: np.ndarray, files: np.ndarray, pictures: np.ndarray, seed: int
) -> Iterator[Counting]:
    """`files` and `pictures` are codes for each image's file, and for the set of copies that it is in."""

    def rng() -> np.random.Generator:
        return np.random.default_rng(seed)

    def weighted(rows: np.ndarray) -> np.ndarray | None:
        assert cues
        return balance.weights(cues.take(rows), y[rows])

    def matched(rows: np.ndarray) -> np.ndarray | None:
        assert cues
        return balance.subset(cues.take(rows), y[rows], files[rows], rng())

    def in_equal_groups(rows: np.ndarray) -> np.ndarray | None:
        assert cues
        strongest = np.abs(cues.aucs(y, np.ones(len(y))) - 0.5).argmax()
        groups, kept = members(2 * y[rows] + cues.flags[rows, strongest]), np.zeros(len(rows))
        for group in groups if len(groups) == 4 else ():
            kept[rng().permutation(group)[: min(map(len, groups))]] = 1
        return kept if kept.any() else None

    def once_each(rows: np.ndarray) -> np.ndarray | None:
        kept = np.zeros(len(rows))
        for alike in members(pictures[rows]):
            kept[alike[0]] = not np.ptp(y[rows[alike]])
        return kept if np.bincount(y[rows], kept, 2).all() else None

    if cues:
        text = "Weight the images so that the causes are as common in one class as in the other."
        yield Counting(WEIGH, text, weighted)
        yield Counting(MATCH, "Keep the largest subset in which the classes match on the causes.", matched)
        text = (
            "Train on all the images. Then fit the last layer again on equally many of each class with and "
            "without the strongest cause."
        )
        yield Counting(RETRAIN, text, in_equal_groups)
    text = "Keep one of each set of copies, and none where their labels disagree."
    yield Counting("drop_copies", text, once_each)


def usable(weights: np.ndarray | None, y: np.ndarray) -> np.ndarray | None:
    """None where they leave too little of a class."""
    if weights is None:
        return None
    sizes = ((effective(weights[y == side]), np.sum(y == side)) for side in (0, 1))
    return weights if all(left >= max(_FEWEST, _LEAST_SHARE * whole) for left, whole in sizes) else None


def effective(weights: np.ndarray) -> float:
    """Kish's effective size."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def _marks(edits: Mapping[str, Edit]) -> dict[str, MarkEdit]:
    return {cue: edit for cue, edit in edits.items() if isinstance(edit, MarkEdit)}


def _names(edits: Mapping[str, Edit]) -> set[str]:
    return {edit.name for edit in edits.values()}
