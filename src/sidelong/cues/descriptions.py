"""Naming a cue by how its carriers measure against other images, and saying where a mark lies."""

from dataclasses import replace

import numpy as np

from sidelong import shortcuts
from sidelong.cues import places, traits
from sidelong.cues.cue import UNNAMED, Cue, Name
from sidelong.cues.traits import BRIGHT_MARK, DARK_MARK, FINE_LINES, Difference
from sidelong.features import regions
from sidelong.features.bags import Bag
from sidelong.features.described import Described
from sidelong.features.marks import KINDS
from sidelong.hiding.background import Background
from sidelong.hiding.case import Case

_FEWEST_MEASURED, _MOST_MEASURED = 30, 300  # carriers; and at most as many others
_EVERYWHERE = 0.9  # the AUC, away from its best tile, at which a cue that was fitted as a mark is not one
_CLEAR = 0.85  # a weaker difference comes with the cue but may not be it, so it is only listed
_MOSTLY, _SELDOM = 0.7, 0.3  # shares of the carriers, or of the others
_LOOKED_AT = 15  # carriers
_SMALL, _STARK = 0.8, 0.45  # as `places.smallness` measures them
_RIM = 0.03  # of the image's side; calipers stand on a lesion's edge, or just outside it
_OF_MACHINES = ("blockiness", "stripes")  # the traits that no tissue has


def named(cue: Cue, case: Case) -> Cue:
    """A known shortcut has its name already, and is only given its place."""
    if cue.name.check:
        return replace(cue, name=_placed(cue, case)) if cue.name.kind in ("mark", "inset") else cue
    cue = by_traits(cue, case.background)
    if cue.name.local:
        return replace(cue, name=_as_drawn(cue, case) or _if_a_mark(cue, case))
    if cue.name.kind == "blockiness":  # the encoder's own steps must bear it out
        loss = case.images.measures()["compression"]
        if (
            abs(np.median(loss[cue.flags]) - np.median(loss[~cue.flags]))
            < shortcuts.known()["compression"].step
        ):
            return replace(cue, name=Name(where=cue.name.where))
    is_artefact = case.masked and cue.name.kind in _OF_MACHINES
    return replace(cue, name=replace(cue.name, nature="artefact")) if is_artefact else cue


def by_traits(cue: Cue, background: Background) -> Cue:
    flagged = np.flatnonzero(cue.flags)
    flagged = flagged[np.argsort(-cue.scores[flagged], kind="stable")]
    # The weaker half of the carriers holds most of the false flags, which would blur the description.
    carriers = spaced(flagged[: max(_FEWEST_MEASURED, len(flagged) // 2)])
    others = spaced(np.flatnonzero(~cue.flags))
    boxes = relative_boxes(cue, background.images, carriers)
    carrying, plain = ([traits.slim(background.unmatched(i)) for i in rows] for rows in (carriers, others))

    # A mark seen only in a strip beside the lesion is in none of the image's tiles.
    whole = [
        at for at, bag in enumerate(carrying) if (bag.boxes == cue.boxes[carriers[at]]).all(axis=1).any()
    ]
    marked = [carrying[at] for at in whole]
    found = _if_local(marked, plain, boxes[whole]) if cue.name.local and marked and plain else None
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
    kind, text = (lead.trait.kind, lead.phrase) if lead else ("pattern", UNNAMED)
    name = replace(cue.name, text=text, kind=kind, place=place, where=where)
    name = replace(name, cause="processing" if place == "spread" else "mark")
    evidence = replace(cue.evidence, traits=tuple((each.trait.name, each.auc) for each in found))
    return replace(cue, name=name, evidence=evidence)


def _placed(cue: Cue, case: Case) -> Name:
    carriers = spaced(np.flatnonzero(cue.flags))
    place, where = places.place(relative_boxes(cue, case.images, carriers))
    masked = [image for image in carriers if case.images.seen[image].lesion.any()]
    if cue.name.check in KINDS and 2 * len(masked) >= len(carriers) > 0:
        side = (4 * regions.CELLS,) * 2
        marks = np.stack([regions.from_mask(case.images.marks(i).mask(cue.name.check, side)) for i in masked])
        lesions = regions.grow(np.stack([case.images.seen[image].lesion for image in masked]), _RIM)
        if (share := (marks & lesions).any(axis=1).mean()) >= 2 * _SELDOM:
            place, where = "lesion", "mostly on the lesion"
        else:
            where = f"{'in the background' if share <= _SELDOM else 'on and off the lesion'}, {where}"
    return replace(cue.name, place=place, where=where)


def _as_drawn(cue: Cue, case: Case) -> Name | None:
    """A cue whose boxes hold one kind of drawn mark is that mark, though other images have it elsewhere."""
    carriers, others = (spaced(np.flatnonzero(rows)) for rows in (cue.flags, ~cue.flags))
    if cue.name.place == "spread" or not (len(carriers) and len(others)):
        return None
    boxes = relative_boxes(cue, case.images, carriers)
    held, elsewhere = (_held(case, rows, np.resize(boxes, (len(rows), 4))) for rows in (carriers, others))
    at = int(np.argmax(held - elsewhere))
    if held[at] < _MOSTLY or elsewhere[at] > _SELDOM:
        return None
    text = f"certain {shortcuts.known()[KINDS[at]].noun}"
    return replace(cue.name, text=text, kind="mark", nature="artefact", check=KINDS[at])


def _if_a_mark(cue: Cue, case: Case) -> Name:
    """A bone or an edge makes a tile's brightest spot stand out too. A mark is small and stark."""
    if cue.name.text not in (BRIGHT_MARK, DARK_MARK, FINE_LINES):
        return cue.name
    strongest = np.argsort(-cue.scores, kind="stable")[: min(_LOOKED_AT, cue.flags.sum())]
    spots = [
        places.smallness(case.images.sample(image).read(), cue.boxes[image], cue.name.text != DARK_MARK)
        for image in strongest
    ]
    share, height = np.median(spots, axis=0)
    if share < _SMALL and cue.name.text != FINE_LINES:
        return replace(cue.name, text="an edge of dark and bright", kind="pattern")
    return cue.name if height >= _STARK else replace(cue.name, text=UNNAMED, kind="pattern")


def _held(case: Case, rows: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """For each kind of drawn mark, the share of these images that have it in their box.

    The search has singled the place out already, so a mark need only be likelier than not.
    """
    counts = np.zeros(len(KINDS))
    for image, box in zip(rows, boxes, strict=True):
        marks = case.images.marks(image)
        x0, y0, x1, y1 = np.round(box * np.tile(marks.cells.shape[::-1], 2)).astype(int)
        flagged = np.isin(1 + np.arange(len(KINDS)), marks.cells[y0:y1, x0:x1])
        likeliest = marks.boxes / np.tile(marks.shape[::-1], 2)
        touches = ((likeliest[:, :2] <= box[2:]) & (likeliest[:, 2:] >= box[:2])).all(axis=1)
        counts += np.where(marks.flags, flagged, touches & (marks.scores > 0))
    return counts / len(rows)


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
