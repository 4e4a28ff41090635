"""Learning each cue's edit from the audited images, and storing it as plain data.

A cue that was measured by name has its edit by that name. For any other, the edits that might fit are tried
on real images, and the first that the cue's own detector bears out is kept.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from operator import or_
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
import safetensors.numpy
from msgspec import Struct, structs
from scipy import stats

from sidelong import shortcuts
from sidelong.cache import Cache
from sidelong.edits import appearance, frame
from sidelong.edits.appearance import CompressionEdit, InversionEdit, PropertyEdit
from sidelong.edits.canvas import Canvas, Harm
from sidelong.edits.edit import Detector, Edit, Examples, Flipped, Sighting
from sidelong.edits.marks import MarkEdit
from sidelong.edits.pixels import chance
from sidelong.edits.properties import BLANKS, PROPERTIES, fine_structure
from sidelong.edits.strokes import kinds_in
from sidelong.errors import InputError
from sidelong.features.held import digest
from sidelong.features.marks import KINDS
from sidelong.features.properties.rim import NOISE
from sidelong.features.workers import Mapper
from sidelong.io.sample import Sample

E = TypeVar("E", bound=Edit)

_FEWEST, _EXAMPLES = 3, 24  # images with the cue, and as many without it
_TRIED, _WORKS = 4, 3  # images on which an edit is tried, and on which it must work
_FAR_ENOUGH = 0.5  # of the way from one group's typical score to the other's
_PLAINLY = 2.5  # standard errors by which the groups must differ in what an edit changes, for it to be tried
_MOST_TRIED = 2  # edits of the whole image

# What each edit of a whole image changes, and how it is learned.
_WHOLE: dict[str, tuple[Callable[[np.ndarray], Any], Callable[[Examples], Edit | None]]] = {
    "compression": (appearance.quality, CompressionEdit.learn),
    "padding": (lambda pixels: frame.banded(pixels)[:4].sum(), frame.PaddingEdit.learn),
    "corners": (lambda pixels: frame.fall(pixels)[-1], frame.CornersEdit.learn),
    "size": (frame.size, frame.SizeEdit.learn),
    "shape": (frame.aspect, frame.ShapeEdit.learn),
}
_BLIND = ("compression", "padding", "corners", *(name for name in PROPERTIES if name not in BLANKS))
_SIGNATURE = (*(what.level for name, what in PROPERTIES.items() if name not in BLANKS), fine_structure)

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
    boxes: np.ndarray
    searched: bool = False  # a search found it, though it may have a name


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
    subjects: Sequence[Subject],
    samples: Sequence[Sample],
    each: Mapper = map,
    each_cue: Mapper = map,
    cache: Cache | None = None,
) -> dict[str, Learned]:
    """By the cue's id, for those that have a faithful edit. Give the strongest cue first.

    `each` goes through images, and `each_cue` through cues. They must not share their threads.
    A `cache` keeps the marks that are lifted, for other cues and later runs.
    """
    order, known = np.random.default_rng(0).permutation(len(samples)), dict[Any, Any]()

    def learned(cue: Subject) -> tuple[Learned, Examples] | None:
        rows = [order[cue.flags[order] == has][:_EXAMPLES] for has in (True, False)]
        if min(map(len, rows)) < _FEWEST:
            return None
        carriers, others = ([samples[at] for at in own] for own in rows)
        examples = Examples(carriers, others, each, known, cache)
        seen = {
            samples[at]: Sighting(cue.scores[at], bool(cue.flags[at]), tuple(cue.boxes[at].tolist()))
            for at in np.concatenate(rows)
        }
        gap = float(np.median(cue.scores[cue.flags]) - np.median(cue.scores[~cue.flags]))
        edit = next(filter(None, _candidates(cue, _Trial(cue.detector, examples, seen, gap))), None)
        return (Learned(edit, gap, _harm(edit, examples)), examples) if edit else None

    found: dict[str, Learned] = {}
    for cue, outcome in zip(subjects, each_cue(learned, subjects), strict=True):
        if outcome:
            own, examples = outcome
            earlier = (name for name, other in found.items() if not other.same_as)
            same = (name for name in earlier if _same(own.edit, found[name].edit, examples))
            found[cue.id] = structs.replace(own, same_as=next(same, None))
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


@dataclass(frozen=True)
class _Trial:
    """Implements `Detector`, but looks at no picture twice, nor at one that the audit has scored."""

    detector: Detector
    examples: Examples
    audited: dict[Sample, Sighting]
    gap: float
    seen: dict[str, Sighting] = field(default_factory=dict)

    def __call__(self, pixels: np.ndarray) -> Sighting:
        if (key := digest(pixels)) not in self.seen:
            self.seen[key] = self.detector(pixels)
        return self.seen[key]

    def mostly(self, has: bool, holds: Callable[[np.ndarray], Any]) -> bool:
        """Whether it holds of most of a few images. It stops as soon as the answer is known."""
        tally = [0, 0]
        for sample in (self.examples.carriers if has else self.examples.others)[:_TRIED]:
            self.seen[digest(pixels := sample.read())] = self.audited[sample]
            tally[bool(holds(pixels))] += 1
            if tally[True] >= _WORKS or tally[False] > _TRIED - _WORKS:
                break
        return tally[True] >= _WORKS

    def bears_out(self, edit: Edit, has: bool) -> bool:
        def works(pixels: np.ndarray) -> bool:
            flipped = (learned := Learned(edit, self.gap)).flipped(pixels, has, chance(pixels))
            return flipped is not None and learned.bears_out(self(pixels), self(flipped.edited.pixels))

        return self.mostly(has, works)


def _candidates(cue: Subject, trial: _Trial) -> Iterator[Edit | None]:
    """The likeliest first. Each is learned only if those before it failed."""

    def tried(edit: Edit | None) -> Edit | None:
        return edit if edit and any(trial.bears_out(edit, has) for has in (True, False)) else None

    known, examples = shortcuts.known(), trial.examples
    if not cue.measures:
        yield from [_blind_mark(trial)] if cue.local else map(tried, _likely(_BLIND, examples))
    if kinds := tuple(name for name in cue.measures if name in known and known[name].drawn):
        yield MarkEdit.learn(kinds, cue.detector, examples, cue.searched)
    if "inversion" in cue.measures:
        yield InversionEdit(cue.detector)
    for edit in (_learned(_NAMED[name], examples) for name in cue.measures if name in _NAMED):
        yield edit if len(cue.measures) == 1 else tried(edit)
    yield from map(
        tried,
        _likely([*dict.fromkeys(name for each in cue.measures for name in _FITTING.get(each, ()))], examples),
    )


def _learned(name: str, examples: Examples) -> Edit | None:
    return _WHOLE[name][1](examples) if name in _WHOLE else PropertyEdit(name, _measured(name, examples))


def _blind_mark(trial: _Trial) -> MarkEdit | None:
    """The detector of drawn marks is quick and sees the whole image, so it is used if it knows the mark.

    What a tile's score answers to need not be a mark. It is one if it can also be carried elsewhere.
    """
    kinds: set[str] = set()

    def is_drawn(pixels: np.ndarray) -> bool:
        kinds.update(own := np.array(KINDS)[kinds_in(pixels, trial(pixels).box)].tolist())
        return bool(own)

    if trial.mostly(True, is_drawn):
        drawn = MarkEdit(tuple(sorted(kinds)), trial.detector)
        if trial.mostly(False, lambda pixels: not drawn.located(pixels).any()):
            return MarkEdit.learn(drawn.kinds, trial.detector, trial.examples, searched=True)
    if not trial.bears_out(MarkEdit((), trial), True):
        return None
    edit = MarkEdit.learn((), trial, replace(trial.examples, carriers=trial.examples.carriers[:_TRIED]))
    return structs.replace(edit, detector=trial.detector) if edit and trial.bears_out(edit, False) else None


def _likely(names: Sequence[str], examples: Examples) -> list[Edit]:
    """The edits of what plainly differs between the groups.

    Blur lowers noise, and a curve moves colours. So properties are ranked by the difference that they leave.
    """
    for has in (False, True) if names is _BLIND else ():  # one reading of an image serves them all
        examples.all_of(has, [*map(_level_of, names), fine_structure])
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
    return [*filter(None, (_learned(name, examples) for name in ranked if name in _WHOLE)), *properties][
        :_MOST_TRIED
    ]


def _measured(name: str, examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    """Of the others and of the carriers, but for those that show no air or glass to measure."""
    others, carriers = (
        [level for level in examples.of(has, _level_of(name)) if np.isfinite(level).all()]
        for has in (False, True)
    )
    return np.array(others), np.array(carriers)


def _level_of(name: str) -> Callable[[np.ndarray], Any]:
    return _WHOLE[name][0] if name in _WHOLE else PROPERTIES[name].level


def _left(edit: PropertyEdit, examples: Examples) -> float:
    """How far apart the groups still lie, over all the properties, once one has been flipped."""
    groups = [
        np.array([_signature(each) for each in examples.all_of(has, _SIGNATURE)]) for has in (False, True)
    ]
    centres = [stats.trim_mean(group, 0.2) for group in groups]
    apart = np.vstack([group - centre for group, centre in zip(groups, centres, strict=True)])
    spread = np.maximum(
        np.quantile(np.abs(apart), 0.7, axis=0), 0.05 * np.abs(centres[1] - centres[0]) + 1e-3
    )
    scatter = np.cov((apart / spread).clip(-3, 3).T) + 0.2 * np.eye(len(spread))
    has = edit.what.one_way and not edit.higher

    def moved(pixels: np.ndarray) -> np.ndarray:
        flipped = edit.flipped(pixels, has, chance(pixels))
        return _signature([level(flipped.edited.pixels if flipped else pixels) for level in _SIGNATURE])

    change = np.array(examples.of(has, moved, _TRIED)) - groups[has][:_TRIED]
    gap = (centres[has] + stats.trim_mean(change, 0.2) - centres[not has]) / spread
    return float(gap @ np.linalg.solve(scatter, gap))


def _signature(measured: Sequence[np.ndarray]) -> np.ndarray:
    return np.arcsinh(np.concatenate(measured))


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
        return bool((own := edit.remembered(pixels)).any() and other.remembered(pixels)[own].mean() > 0.5)

    return edit.kinds == other.kinds != () or bool(np.mean(examples.of(True, shared, _TRIED)) >= 0.5)
