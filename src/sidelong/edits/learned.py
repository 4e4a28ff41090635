"""Learning each cue's edit from the audited images, and storing it as plain data.

A cue that was measured by name has its edit by that name. For any other, the edits that might fit are tried
on real images, and the first that the cue's own detector bears out is kept.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import or_
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Struct, structs
from scipy import stats

from sidelong import shortcuts
from sidelong.edits import appearance, frame
from sidelong.edits.appearance import CompressionEdit, InversionEdit, PropertyEdit
from sidelong.edits.canvas import Canvas, Harm
from sidelong.edits.edit import Detector, Edit, Examples, Flipped, Mapper, Sighting
from sidelong.edits.marks import MarkEdit
from sidelong.edits.pixels import chance, levels
from sidelong.edits.properties import BLANKS, PROPERTIES, spectrum
from sidelong.edits.strokes import kinds_in
from sidelong.errors import InputError
from sidelong.features.marks import KINDS
from sidelong.features.properties.rim import NOISE
from sidelong.io.sample import Sample

E = TypeVar("E", bound=Edit)

_FEWEST, _EXAMPLES = 3, 32  # images with the cue, and as many without it
_TRIED, _WORKS = 6, 4  # images on which an edit is tried, and on which it must work
_FAR_ENOUGH = 0.5  # of the way from one group's typical score to the other's
_PLAINLY = 2.5  # standard errors by which the groups must differ in what an edit changes, for it to be tried
_MOST_TRIED = 3  # edits of the whole image

# What each edit of a whole image changes, and how it is learned.
_WHOLE: dict[str, tuple[Callable[[np.ndarray], Any], Callable[[Examples], Edit | None]]] = {
    "compression": (appearance.quality, CompressionEdit.learn),
    "padding": (lambda pixels: frame.banded(pixels)[:4].sum(), frame.PaddingEdit.learn),
    "corners": (lambda pixels: frame.fall(pixels)[-1], frame.CornersEdit.learn),
    "size": (frame.size, frame.SizeEdit.learn),
    "shape": (frame.aspect, frame.ShapeEdit.learn),
}
_BLIND = ("compression", "padding", "corners", *(name for name in PROPERTIES if name not in BLANKS))

# By what a cue measures: the edit that changes just that, or else those that may fit.
_NAMED = {
    **{name: name for name in ("padding", "compression", "size", "colour")},
    **{"log_width": "size", "log_height": "size", "dark_corners": "corners", "aspect": "shape"},
}
_FITTING = {
    **dict.fromkeys(NOISE, ("compression", "blur", "noise", "coloured noise")),
    "frame": ("padding", "corners"),
    "glass": ("white",),
    "air": ("black", "noise"),
}


@dataclass(frozen=True)
class Subject:
    """All that an edit needs to know of a cue. The arrays have a row for each image."""

    id: str
    measures: tuple[str, ...]  # what it measures by name; none for a cue from a blind search
    local: bool  # a mark in one place
    detector: Detector
    scores: np.ndarray
    flags: np.ndarray


class Learned(Struct, Generic[E], frozen=True):
    """A cue's edit, and what is known of it."""

    edit: E
    gap: float  # between a typical carrier's score and a typical other image's
    harm: Harm = Harm()  # that levelling does, to all but the worst tenth of the images that it was tried on
    same_as: str | None = None  # a stronger cue whose edit changes the same thing

    def bears_out(self, before: Sighting, after: Sighting) -> bool:
        """Whether the cue's own detector sees in an edited image what the edit was meant to do."""
        moved = (after.score - before.score) * (-1 if before.flag else 1) >= _FAR_ENOUGH * self.gap
        return after.flag != before.flag or (moved and not isinstance(self.edit, MarkEdit))

    def flipped(self, pixels: np.ndarray, has: bool, rng: np.random.Generator) -> Flipped | None:
        """None also where the edit would take away anatomy, since a model would answer to that."""
        flipped = self.edit.flipped(pixels, has, rng)
        return flipped if flipped and not Harm(lost=flipped.edited.share_lost()).excess else None


def learn_edits(
    subjects: Sequence[Subject], samples: Sequence[Sample], each: Mapper = map
) -> dict[str, Learned]:
    """By the cue's id, for those that have a faithful edit. Give the strongest cue first."""
    order, known = np.random.default_rng(0).permutation(len(samples)), dict[Any, Any]()
    found: dict[str, Learned] = {}
    for cue in subjects:
        carriers, others = (
            [samples[at] for at in order[cue.flags[order] == has][:_EXAMPLES]] for has in (True, False)
        )
        if min(len(carriers), len(others)) < _FEWEST:
            continue
        examples = Examples(carriers, others, each, known)
        gap = float(np.median(cue.scores[cue.flags]) - np.median(cue.scores[~cue.flags]))
        for edit, sure in _candidates(cue, examples):
            if edit and (sure or _works(Learned(edit, gap), cue.detector, examples)):
                same = (
                    name
                    for name, other in found.items()
                    if not other.same_as and _same(edit, other.edit, examples)
                )
                found[cue.id] = Learned(edit, gap, _harm(edit, examples), next(same, None))
                break
    return found


def dump_edits(found: Mapping[str, Learned], pixels: bool = True) -> bytes:
    """A safetensors file. Without `pixels` it holds no mark that was lifted from a patient's image."""
    arrays: dict[str, np.ndarray] = {}

    def named(array: np.ndarray) -> str:
        arrays[name := str(len(arrays))] = np.ascontiguousarray(array)
        return name

    def stored(learned: Learned) -> Learned:
        left_out: dict[str, Any] = {"detector": None}  # which is saved with its cue
        left_out |= {} if pixels else {"stamps": ()}
        fields = {name: left_out[name] for name in learned.edit.__struct_fields__ if name in left_out}
        return structs.replace(learned, edit=structs.replace(learned.edit, **fields))

    about = msgspec.json.encode({cue: stored(each) for cue, each in found.items()}, enc_hook=named)
    return safetensors.numpy.save(arrays | {"about": np.frombuffer(about, np.uint8)})


def load_edits(content: bytes, detector_of: Callable[[str], Detector]) -> dict[str, Learned]:
    """What `dump_edits` stored, with each cue's detector by its id."""
    kind = Learned[reduce(or_, Edit.__subclasses__())]  # type: ignore[misc, valid-type]

    def restored(cue: str, wanted: type, name: Any) -> Any:
        return arrays[name] if wanted is np.ndarray else detector_of(cue)

    try:
        arrays = safetensors.numpy.load(content)
        about = msgspec.json.decode(arrays["about"].tobytes(), type=dict[str, msgspec.Raw])
        return {
            cue: msgspec.json.decode(own, type=kind, dec_hook=partial(restored, cue))
            for cue, own in about.items()
        }
    except (safetensors.SafetensorError, msgspec.DecodeError, KeyError) as error:
        raise InputError(
            f"The saved audit's edits are damaged, or from a later sidelong: {error}. Copy it again."
        ) from error


def _candidates(cue: Subject, examples: Examples) -> Iterator[tuple[Edit | None, bool]]:
    """The likeliest first, each with whether it needs no trial. It is learned only if those before failed."""
    known = shortcuts.known()
    if kinds := tuple(name for name in cue.measures if name in known and known[name].drawn):
        yield MarkEdit.learn(kinds, cue.detector, examples), True
    if "inversion" in cue.measures:
        yield InversionEdit(cue.detector), True
    if cue.local and not cue.measures:
        yield _blind_mark(cue.detector, examples), False
    yield from (
        (_learned(_NAMED[name], examples), len(cue.measures) == 1) for name in cue.measures if name in _NAMED
    )
    names = (
        dict.fromkeys(name for each in cue.measures for name in _FITTING.get(each, ()))
        if cue.measures
        else _BLIND
    )
    yield from ((edit, False) for edit in _likely(list(names), examples)[:_MOST_TRIED])


def _learned(name: str, examples: Examples) -> Edit | None:
    return _WHOLE[name][1](examples) if name in _WHOLE else PropertyEdit(name, _measured(name, examples))


def _blind_mark(detector: Detector, examples: Examples) -> MarkEdit | None:
    """The detector of drawn marks is quick and sees the whole image, so it is used if it knows the mark."""
    kinds = np.array(examples.of(True, lambda pixels: kinds_in(pixels, detector(pixels).box), _TRIED))
    if kinds.any(axis=1).mean() >= _WORKS / _TRIED:
        drawn = MarkEdit(tuple(np.array(KINDS)[kinds.any(axis=0)].tolist()), detector)
        if sum(examples.of(False, lambda pixels: drawn.located(pixels).any(), _TRIED)) <= _TRIED - _WORKS:
            return MarkEdit.learn(drawn.kinds, detector, examples)
    erases = _borne_out(Learned(MarkEdit((), detector), 0), detector, examples, True)
    return MarkEdit.learn((), detector, examples) if erases else None


def _works(learned: Learned, detector: Detector, examples: Examples) -> bool:
    """What a tile's score answers to need not be a mark. It is one if it can also be carried elsewhere."""
    if isinstance(learned.edit, MarkEdit) and not learned.edit.kinds:
        return _borne_out(learned, detector, examples, False)
    return any(_borne_out(learned, detector, examples, has) for has in (True, False))


def _borne_out(learned: Learned, detector: Detector, examples: Examples, has: bool) -> bool:
    """It stops as soon as the answer is known, since each look costs a pass through the network."""
    samples, tally = (examples.carriers if has else examples.others)[:_TRIED], [0, 0]
    needed = len(samples) * _WORKS // _TRIED
    for sample in samples:
        flipped = learned.flipped(pixels := sample.read(), has, chance(pixels))
        seen = flipped and (before := detector(pixels)).flag == has
        tally[bool(seen and flipped and learned.bears_out(before, detector(flipped.edited.pixels)))] += 1
        if tally[True] >= needed or tally[False] > len(samples) - needed:
            break
    return tally[True] >= needed


def _likely(names: Sequence[str], examples: Examples) -> list[Edit]:
    """The edits of what plainly differs between the groups.

    Blur lowers noise, and a curve moves colours. So properties are ranked by the difference that they leave.
    """
    groups = {name: _measured(name, examples) for name in names}
    apart = {
        name: np.abs(stats.ranksums(*own).statistic).max()
        for name, own in groups.items()
        if min(map(len, own)) >= _FEWEST
    }
    ranked = sorted((name for name in apart if apart[name] >= _PLAINLY), key=lambda name: -apart[name])
    properties = [
        PropertyEdit(name, groups[name]) for name in ranked[: _MOST_TRIED + 1] if name in PROPERTIES
    ]
    if len(properties) > 1:
        properties.sort(key=partial(_left, examples=examples))
    return [*filter(None, (_learned(name, examples) for name in ranked if name in _WHOLE)), *properties]


def _measured(name: str, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Of the others and of the carriers, but for those that show no air or glass to measure."""
    others, carriers = (
        [each[name] for each in examples.of(has, _levels) if np.isfinite(each[name]).all()]
        for has in (False, True)
    )
    return np.array(others), np.array(carriers)


def _left(edit: PropertyEdit, examples: Examples) -> float:
    """How far apart the groups still lie, over all the properties, once one has been flipped."""
    groups = [np.array([_signature(each) for each in examples.of(has, _levels)]) for has in (False, True)]
    centres = [stats.trim_mean(group, 0.2) for group in groups]
    apart = np.vstack([group - centre for group, centre in zip(groups, centres, strict=True)])
    spread = np.maximum(
        np.quantile(np.abs(apart), 0.7, axis=0), 0.05 * np.abs(centres[1] - centres[0]) + 1e-3
    )
    scatter = np.cov((apart / spread).clip(-3, 3).T) + 0.2 * np.eye(len(spread))
    has = edit.what.one_way and not edit.higher

    def moved(pixels: np.ndarray) -> np.ndarray:
        flipped = edit.flipped(pixels, has, chance(pixels))
        return _signature(_levels(flipped.edited.pixels if flipped else pixels, whole=False))

    change = np.array(examples.of(has, moved, _TRIED)) - groups[has][:_TRIED]
    gap = (centres[has] + stats.trim_mean(change, 0.2) - centres[not has]) / spread
    return float(gap @ np.linalg.solve(scatter, gap))


def _levels(pixels: np.ndarray, whole: bool = True) -> dict[str, Any]:
    """All that an edit could change, from one reading of the image."""
    sampled = levels(pixels[::4, ::4])
    return {
        **{name: what.level(pixels) for name, what in PROPERTIES.items()},
        **{name: level(pixels) for name, (level, _) in _WHOLE.items() if whole},
        "spectrum": np.median(spectrum(pixels), axis=0),
        "clipped": 100 * np.array([np.mean(sampled < 1), np.mean(sampled > 254)]),
    }


def _signature(measured: dict[str, Any]) -> np.ndarray:
    return np.arcsinh(
        np.concatenate([level for name, level in measured.items() if name not in (*_WHOLE, *BLANKS)])
    )


def _harm(edit: Edit, examples: Examples) -> Harm:
    """A mark is judged image by image, and has no stamps if it is too large in all."""
    if isinstance(edit, MarkEdit):
        return Harm()

    def done(pixels: np.ndarray) -> tuple[float, ...]:
        return structs.astuple(edit.levelled(Canvas.of(pixels), chance(pixels))[0].harm())

    detail, lost = np.transpose([each for has in (True, False) for each in examples.of(has, done, _TRIED)])
    return Harm(float(np.quantile(detail, 0.1)), float(np.quantile(lost, 0.9)))


def _same(edit: Edit, other: Edit, examples: Examples) -> bool:
    """Two edits of marks are one if most of what this one erases is erased by the other too."""
    if not (isinstance(edit, MarkEdit) and isinstance(other, MarkEdit)):
        return edit.name == other.name

    def shared(pixels: np.ndarray) -> bool:
        return bool((own := edit.located(pixels)).any() and other.located(pixels)[own].mean() > 0.5)

    return edit.kinds == other.kinds != () or bool(np.mean(examples.of(True, shared, _TRIED)) >= 0.5)
