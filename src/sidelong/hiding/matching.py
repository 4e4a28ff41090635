"""Hiding the lesions of two classes so that what is hidden says nothing of the label."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from sidelong.cache import Cache
from sidelong.errors import UnreadableError
from sidelong.features import regions
from sidelong.features.described import Described, Extractor
from sidelong.features.describer import Describer, Job, Request, lesion_region
from sidelong.features.tiles import Tiling
from sidelong.hiding.background import Background, background, covered, dropped_or_painted
from sidelong.hiding.donors import draw_donors
from sidelong.hiding.outlines import evened_out, with_ringing
from sidelong.io.sample import Sample
from sidelong.stats.study import Study, members

MARGIN = 0.02  # around a lesion, as a share of the image's side
# Masks are large if, in either class, the median image or the poorest tenth keeps less of its tiles.
_TYPICAL_KEPT, _LEAST_KEPT = 0.4, 0.1
_GUESSED_FROM = 12  # images


def likely_tiled(extractor: Extractor, jobs: Sequence[Job], margin: float = MARGIN) -> Extractor:
    """The extractor that `tiled_for_masks` will probably choose, judged from a few images and their masks.

    Starting with it spares every image a pass through the network. A wrong guess costs only that pass.
    """
    kept, tiling = [], extractor.describer.tiling
    for job in jobs[:: len(jobs) // _GUESSED_FROM + 1] if any(job.lesion for job in jobs) else ():
        with suppress(UnreadableError):
            shape = _shape(job.sample, extractor.cache)
            lesion = regions.grow(lesion_region(job.lesion, shape, extractor.cache), margin)
            kept.append(np.mean(covered(tiling, shape, lesion) == 0))
    return _finer(extractor) if kept and _are_large([np.array(kept)], tiling, shape) else extractor


def tiled_for_masks(
    images: Described, study: Study, margin: float = MARGIN, usual: Extractor | None = None
) -> Described:
    """The same images, in tiles of half the side where masks are large, so that narrow backgrounds count.

    `usual` has the tiles that were asked for, if the images were not described with those.
    """
    usual = usual or images.extractor
    tiling, lesions = (
        usual.describer.tiling,
        regions.grow(np.stack([seen.lesion for seen in images.seen]), margin),
    )
    shapes = [seen.shape for seen in images.seen] if lesions.any() else []
    kept = np.array([np.mean(covered(tiling, *pair) == 0) for pair in zip(shapes, lesions, strict=False)])
    if shapes and _are_large([kept[rows] for rows in members(study.y)], tiling, shapes[0]):
        return images.by(_finer(usual), "The masks are large: cutting finer tiles")
    return images.by(usual, "Cutting the usual tiles")


def _are_large(kept: list[np.ndarray], tiling: Tiling, shape: tuple[int, int]) -> bool:
    """From each image's share of clear tiles, by class."""
    if all((np.quantile(shares, (0.5, 0.1)) >= (_TYPICAL_KEPT, _LEAST_KEPT)).all() for shares in kept):
        return False
    return len(tiling.halved().boxes(*shape)) >= 2 * len(tiling.boxes(*shape))


def _finer(extractor: Extractor) -> Extractor:
    own = extractor.describer
    asked = Request(own.backbone, own.tiling.halved(), own.device, own.precision, own.recipe)
    return replace(extractor, describer=extractor.once(partial(Describer.recall, extractor.cache), asked))


def _shape(sample: Sample, cache: Cache) -> tuple[int, int]:
    return cache.recalled(tuple[int, int], ("shape", sample.fingerprint()), lambda: sample.read().shape[:2])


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
    main, *checks = dropped_or_painted(images, stacks, margin)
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
