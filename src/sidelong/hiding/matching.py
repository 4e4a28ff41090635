"""Hiding the lesions of two classes so that what is hidden says nothing of the label."""

from dataclasses import replace

import numpy as np

from sidelong.features import regions
from sidelong.features.described import Described
from sidelong.features.describer import Describer, Request
from sidelong.hiding.background import Background, background, clear_tiles, dropped_or_painted
from sidelong.hiding.donors import draw_donors
from sidelong.hiding.outlines import evened_out, with_ringing
from sidelong.stats.study import Study, members

MARGIN = 0.02  # around a lesion, as a share of the image's side
# Masks are large if, in either class, the median image or the poorest tenth keeps less of its tiles.
_TYPICAL_KEPT, _LEAST_KEPT = 0.4, 0.1


def tiled_for_masks(images: Described, study: Study, margin: float = MARGIN) -> Described:
    """The same images, in tiles of half the side where masks are large, so that narrow backgrounds count."""
    lesions, describer = np.stack([seen.lesion for seen in images.seen]), images.extractor.describer
    if not lesions.any():
        return images
    kept = np.array([clear.mean() for clear in clear_tiles(images, regions.grow(lesions, margin))])
    shares = (np.quantile(kept[rows], (0.5, 0.1)) for rows in members(study.y))
    finer, shape = describer.tiling.halved(), images.seen[0].shape
    if all((share >= (_TYPICAL_KEPT, _LEAST_KEPT)).all() for share in shares):
        return images
    if len(finer.boxes(*shape)) < 2 * len(images.boxes(0)):
        return images
    asked = Request(describer.backbone, finer, describer.device, describer.precision, describer.recipe)
    extractor = replace(images.extractor, describer=Describer.recall(images.extractor.cache, asked))
    return images.by(extractor, "The masks are large: cutting finer tiles")


def hide_lesions(
    images: Described, study: Study, rng: np.random.Generator, margin: float = MARGIN, match: bool = True
) -> Background:
    """Hide each image's lesion, and one borrowed from the other class.

    Without `match`, as published, tiles that touch the image's own lesion are dropped and that is all.
    """
    lesions = np.stack([seen.lesion for seen in images.seen])
    # A slide's regions are chosen clear of its lesions, so their masks are rightly empty.
    if not lesions.any() and not any(job.lesion and job.sample.region for job in images.jobs):
        return background(images, lesions, "border")
    if not match:
        return background(images, regions.grow(lesions, margin), "dropped", margin)
    stacks = hidden_regions(images, study, rng, margin)
    main, *checks = (dropped_or_painted(images, stack, margin) for stack in stacks)
    return replace(main, checks=tuple(checks))


def hidden_regions(
    images: Described, study: Study, rng: np.random.Generator, margin: float
) -> list[np.ndarray]:
    """Each image's own lesion and a borrowed one, in a stack for each of those that `evened_out` gives."""
    stacks = evened_out(np.stack([seen.lesion for seen in images.seen]), study.y)
    tissue = np.stack([seen.tissue for seen in images.seen])
    donors = draw_donors(study.y, study.units, stacks[0], tissue, rng)
    hidden = [regions.grow(stack, margin) | with_ringing(images, stack) for stack in stacks]
    hidden = [stack | stack[donors] for stack in hidden]
    if len(hidden) > 1:  # an enlarged mask never costs an image its whole background
        for wider, narrower in ((hidden[0], hidden[1]), (hidden[2], hidden[0])):
            full = regions.area(wider) == regions.CELLS**2
            wider[full] = narrower[full]
    return hidden
