"""A blind cue in words, from how its carriers measure against other images."""

from dataclasses import dataclass

import numpy as np

from sidelong.explain import places, traits
from sidelong.explain.traits import Difference
from sidelong.features.bags import Bag
from sidelong.features.described import Described
from sidelong.hiding.background import Background
from sidelong.methods.protocol import Cue
from sidelong.results.saved import Nature

_FEWEST_MEASURED, _MOST_MEASURED = 30, 300  # carriers; and at most as many others
_EVERYWHERE = 0.9  # the AUC, away from its best tile, at which a cue that was fitted as a mark is not one
_CLEAR = 0.85  # a weaker difference comes with the cue but may not be it, so it is only listed
UNNAMED = "an unnamed pattern"


@dataclass(frozen=True)
class Description:
    kind: str  # "mark", another kind of trait or of known shortcut, or "pattern" where it is unnamed
    name: str  # such as "a small bright mark"
    place: str  # a name from `places.place`, or "spread" or "lesion"
    where: str  # a phrase for that, if it needs one
    by_lesion: str | None  # "on", "below" or "beside", where it follows the lesion about
    shares: tuple[float, float]  # of the images of y = 0 and y = 1 that carry it
    how_common: str  # a phrase for those
    differences: list[Difference]  # the one that names it, then the strongest
    occurrence: np.ndarray  # for each cell of the image, the share of carriers whose box covers it
    nature: Nature = "unclear"
    check: str | None = None  # the item of the checklist that names it

    @property
    def what(self) -> str:
        hint = " (see the examples)" if self.kind == "pattern" else ""
        return ", ".join(filter(None, [self.name + hint, self.where]))

    @property
    def sentence(self) -> str:
        return f"{self.what}, {self.how_common}"


def describe(cue: Cue, background: Background, y: np.ndarray, classes: tuple[str, str]) -> Description:
    flagged = np.flatnonzero(cue.flags)
    flagged = flagged[np.argsort(-cue.scores[flagged], kind="stable")]
    # The weaker half of the carriers holds most of the false flags, which would blur the description.
    carriers = spaced(flagged[: max(_FEWEST_MEASURED, len(flagged) // 2)])
    others = spaced(np.flatnonzero(~cue.flags))
    boxes = relative_boxes(cue, background.images, carriers)
    carrying, plain = ([traits.slim(background.unmatched(i)) for i in rows] for rows in (carriers, others))

    by_lesion = None
    # A mark seen only in a strip beside the lesion is in none of the image's tiles.
    whole = [
        at for at, bag in enumerate(carrying) if (bag.boxes == cue.boxes[carriers[at]]).all(axis=1).any()
    ]
    marked = [carrying[at] for at in whole]
    found = _if_local(marked, plain, boxes[whole]) if cue.local and marked and plain else None
    if found is not None:
        place, where = places.place(boxes)
        lesions = np.stack([background.images.seen[image].lesion for image in carriers])
        if by_lesion := places.by_lesion(boxes, lesions):
            where = f"mostly {by_lesion} the lesion"
    else:
        found = traits.differences(traits.SPREAD, carrying, plain)
        place, where = "spread", "across the image"

    lead = _leading(found, rarer=cue.flags.mean() <= 0.5)
    found.sort(key=lambda difference: difference is not lead)
    kind, name = (lead.trait.kind, lead.phrase) if lead else ("pattern", UNNAMED)
    occurrence = places.occurrence(relative_boxes(cue, background.images, spaced(flagged)))
    return Description(kind, name, place, where, by_lesion, *how_common(cue, y, classes), found, occurrence)


def how_common(cue: Cue, y: np.ndarray, classes: tuple[str, str]) -> tuple[tuple[float, float], str]:
    shares = float(cue.flags[y == 0].mean()), float(cue.flags[y == 1].mean())
    often, seldom = (f"{shares[side]:.0%} of {classes[side]}" for side in (cue.side, 1 - cue.side))
    return shares, f"in {often} and {seldom} images"


def relative_boxes(cue: Cue, images: Described, rows: np.ndarray) -> np.ndarray:
    sides = np.array([images.seen[image].shape[::-1] for image in rows]).reshape(-1, 2)
    return cue.boxes[rows] / np.tile(sides, 2)


def _if_local(carrying: list[Bag], plain: list[Bag], boxes: np.ndarray) -> list[Difference] | None:
    """How the carriers' best tiles differ from the same places elsewhere, unless the rest differs as much."""
    centres = boxes[:, :2] + boxes[:, 2:] - 1
    at_carriers, around_carriers = _split_at(carrying, centres)
    at_others, around_others = _split_at(plain, np.resize(centres, (len(plain), 2)))
    found = traits.differences(traits.LOCAL, at_carriers, at_others)
    around = traits.differences(traits.SPREAD, around_carriers, around_others)
    marks = [difference.strength for difference in found if difference.trait.kind == "mark"]
    return None if around and around[0].strength >= max([_EVERYWHERE, *marks]) else found


def _leading(found: list[Difference], rarer: bool) -> Difference | None:
    """The likeliest cause. The rarer group, carriers or others, is taken to be the one that was altered."""

    def merit(difference: Difference) -> float:
        more, less = difference.trait.lead
        return difference.strength + (more if (difference.auc > 0.5) == rarer else less)

    # A likely side effect is no name, even where nothing else fits.
    return max((each for each in found if min(each.strength, merit(each)) >= _CLEAR), key=merit, default=None)


def spaced(rows: np.ndarray) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_MEASURED)).astype(int)]


def _split_at(bags: list[Bag], centres: np.ndarray) -> tuple[list[Bag], list[Bag]]:
    """Each bag's tile nearest to its centre, and its other tiles."""
    at: list[Bag] = []
    around: list[Bag] = []
    for bag, centre in zip(bags, centres, strict=True):
        nearest = np.arange(len(bag.places)) == np.abs(bag.places - centre).sum(axis=1).argmin()
        for part, keep in ((at, nearest), (around, ~nearest)):
            if keep.any():
                part.append(Bag(bag.features[keep], bag.boxes[keep], bag.places[keep]))
    return at, around
