"""An attribute in words, from how its carriers measure against other images."""

from dataclasses import dataclass

import numpy as np

from sidelong.images.analysis import Cue
from sidelong.images.background import Background
from sidelong.images.bags import Bag
from sidelong.images.explain import places, traits
from sidelong.images.explain.traits import Difference

_MOST_MEASURED = 300  # carriers, and as many others
_EVERYWHERE = 0.9  # the AUC, away from its best tile, at which a cue that was fitted as a mark is not one
_NAMES_IT = 0.75  # a weaker difference is listed, but does not name the cue
_SPECIFIC_LEAD = 0.1  # by how much AUC a trait with few causes may trail, and still name the cue


@dataclass(frozen=True)
class Description:
    kind: str  # "mark", a trait's kind, or "pattern" where no measure explains the cue
    place: str  # a name from `places.place`, or "spread"
    by_lesion: str | None  # "below" or "beside", where it follows the lesion about
    what: str  # such as "a small bright mark, mostly at the top left"
    sentence: str  # that, and how common it is in each class
    shares: tuple[float, float]  # of the images of y = 0 and y = 1 that carry it
    differences: list[Difference]
    occurrence: np.ndarray  # for each cell of the image, the share of carriers whose best tile covers it


def describe(cue: Cue, background: Background, y: np.ndarray, classes: tuple[str, str]) -> Description:
    carriers, others = _spaced(np.flatnonzero(cue.flags)), _spaced(np.flatnonzero(~cue.flags))
    sides = np.array([background.images.seen[image].shape[::-1] for image in carriers]).reshape(-1, 2)
    boxes = cue.boxes[carriers] / np.tile(sides, 2)
    centres = boxes[:, :2] + boxes[:, 2:] - 1
    carrying, plain = ([traits.slim(background.unmatched(i)) for i in rows] for rows in (carriers, others))

    local = cue.local and bool(carrying and plain)
    if local:
        at_carriers, around_carriers = _split_at(carrying, centres)
        at_others, around_others = _split_at(plain, np.resize(centres, (len(plain), 2)))
        found = traits.differences(traits.LOCAL, at_carriers, at_others)
        around = traits.differences(traits.SPREAD, around_carriers, around_others)
        local = not (
            around
            and around[0].strength
            >= max([_EVERYWHERE, *(d.strength for d in found if d.trait.kind == "mark")])
        )
    by_lesion = None
    if local:
        place, where = places.place(boxes)
        if by_lesion := places.by_lesion(
            boxes, np.stack([background.images.seen[i].lesion for i in carriers])
        ):
            where = f"mostly {by_lesion} the lesion"
    else:
        found = traits.differences(traits.SPREAD, carrying, plain)
        place, where = "spread", "across the image"

    if lead := _leading(found):
        kind, what = lead.trait.kind, f"{lead.phrase}, {where}"
    else:
        kind, what = "pattern", f"a pattern that no simple measure names, {where}"
    shares = float(cue.flags[y == 0].mean()), float(cue.flags[y == 1].mean())
    often, seldom = (f"{shares[side]:.0%} of {classes[side]}" for side in (cue.side, 1 - cue.side))
    sentence = f"{what}, in {often} and {seldom} images"
    return Description(kind, place, by_lesion, what, sentence, shares, found, places.occurrence(boxes))


def _leading(found: list[Difference]) -> Difference | None:
    clear = [difference for difference in found if difference.strength >= _NAMES_IT]
    return max(clear, key=lambda d: d.strength + _SPECIFIC_LEAD * d.trait.specific, default=None)


def _spaced(rows: np.ndarray) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(len(rows), _MOST_MEASURED)).astype(int)]


def _split_at(bags: list[Bag], centres: np.ndarray) -> tuple[list[Bag], list[Bag]]:
    """Each bag's tile nearest to its centre, and its other tiles."""
    at, around = [], []
    for bag, centre in zip(bags, centres, strict=True):
        nearest = np.arange(len(bag.places)) == np.abs(bag.places - centre).sum(axis=1).argmin()
        for part, keep in ((at, nearest), (around, ~nearest)):
            if keep.any():
                part.append(Bag(bag.features[keep], bag.boxes[keep], bag.places[keep]))
    return at, around
