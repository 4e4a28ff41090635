"""A known cue in words. It has its name already, so what is left to say is where it lies."""

import numpy as np

from sidelong.explain import places
from sidelong.explain.descriptions import Description, how_common, relative_boxes, spaced
from sidelong.features import regions
from sidelong.features.described import Described
from sidelong.hiding.case import Case
from sidelong.known.items import ITEMS, SOURCES
from sidelong.methods.protocol import Cue, Known

_RIM = 0.03  # of the image's side; calipers stand on a lesion's edge, or just outside it
_ON_LESION, _CLEAR_OF_IT = 0.6, 0.3  # shares of the carriers


def describe_known(cue: Cue, known: Known, case: Case) -> Description:
    item = ITEMS.get(known.check, SOURCES)
    carriers = spaced(np.flatnonzero(cue.flags))
    boxes = relative_boxes(cue, case.images, carriers)
    place, where, by_lesion = "spread" if not cue.local else "edge", "", None
    if item.drawn:
        place, where = places.place(boxes)
        share = _share_on_lesion(case.images, carriers, item.name)
        if share is not None and share >= _ON_LESION:
            place, where, by_lesion = "lesion", "mostly on the lesion", "on"
        elif share is not None:
            where = f"{'in the background' if share <= _CLEAR_OF_IT else 'on and off the lesion'}, {where}"
    shares, phrase = how_common(cue, case.study.y, case.names)
    occurrence = places.occurrence(boxes)
    return Description(
        item.kind,
        known.what,
        place,
        where,
        by_lesion,
        shares,
        phrase,
        [],
        occurrence,
        known.nature,
        known.check,
    )


def _share_on_lesion(images: Described, carriers: np.ndarray, kind: str) -> float | None:
    """Of the carriers with a masked lesion, those whose mark touches it. None where most have no mask."""
    masked = [image for image in carriers if images.seen[image].lesion.any()]
    if 2 * len(masked) < len(carriers) or not masked:
        return None
    side = 4 * regions.CELLS

    def touches(image: int) -> bool:
        mark = regions.from_mask(images.marks(image).mask(kind, (side, side)))
        return bool((mark & regions.grow(images.seen[image].lesion, _RIM)).any())

    return float(np.mean([touches(image) for image in masked]))
