"""Showing other images to a saved audit's cues, hidden as its own were."""

from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa

from sidelong.cues.cue import Cue
from sidelong.cues.detectors import Scene
from sidelong.cues.method import Method
from sidelong.cues.search.method import Fast
from sidelong.cues.store import cues_of
from sidelong.errors import InputError
from sidelong.features import regions
from sidelong.features.described import Described
from sidelong.features.describer import Describer, Request
from sidelong.features.tiles import Grid, Tiling
from sidelong.hiding.background import Background, background, whole
from sidelong.results.saved import SavedAudit, SavedFeatures


def request(saved: SavedFeatures, backbone: str | None, device: str) -> Request:
    """The features that the audit used. `backbone` is where its weights are now, if they have moved."""
    cut = saved.tiling
    tiling = Grid(**vars(cut)) if cut.across else Tiling(cut.count, cut.size, cut.overlap)
    return Request(str(backbone or saved.backbone), tiling, device, saved.precision, saved.recipe)


def check_weights(saved: SavedFeatures, describer: Describer) -> None:
    if describer.weights != saved.weights:
        raise InputError(
            f"The weights of {describer.backbone} are not those that the audit used "
            f"({saved.backbone}). Give their folder to --backbone."
        )


def hide(images: Described, saved: SavedAudit) -> Background:
    """Hide each image's own lesion in the audit's way. No label is used, and no other new image."""
    if lesions_in_view(saved, images):
        return whole(images)
    lesions = np.stack([seen.lesion for seen in images.seen])
    return background(images, regions.grow(lesions, saved.margin), saved.lesions, saved.margin)


def scene_of(saved: SavedAudit, hidden: Background, tags: pa.Table | None = None) -> Scene:
    keys = cache(lambda: _method(saved, hidden).score(saved.fitted, hidden)[1])
    return Scene(hidden, lesions_in_view(saved, hidden.images), tags, keys)


def unmasked_scene(saved: SavedAudit, images: Described, tags: pa.Table | None = None) -> Scene:
    """The images as if they had no masks, so that no mask can steer an edit."""
    return scene_of(
        saved, hide(replace(images, jobs=[replace(job, lesion=None) for job in images.jobs]), saved), tags
    )


def cues_without_masks(saved: SavedAudit, images: Described, tags: pa.Table | None = None) -> list[Cue]:
    scene = unmasked_scene(saved, images, tags)
    return [cue.on(scene) for cue in cues_of(saved)]


def scored(saved: SavedAudit, hidden: Background, tags: pa.Table | None) -> tuple[np.ndarray, Scene]:
    """The background scores too."""
    scores, keys = _method(saved, hidden).score(saved.fitted, hidden)
    return scores, replace(scene_of(saved, hidden, tags), keys=lambda: keys)


def lesions_in_view(saved: SavedAudit, images: Described) -> bool:
    return saved.lesions != "border" and all(job.lesion is None for job in images.jobs)


def _method(saved: SavedAudit, hidden: Background) -> Method:
    if saved.method == "fast":
        return Fast()
    from sidelong.paper.klotskinet import KlotskiNet
    from sidelong.paper.schedule import SMALL, Design, Plan, Schedule

    describer = hidden.images.extractor.describer  # it knows where the backbone's folder is now
    network = saved.network if saved.network in SMALL else describer.backbone
    return KlotskiNet(Plan(Design(network, describer.tiling.size, describer.device), Schedule(), 0))
