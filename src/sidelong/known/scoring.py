"""New images under a saved audit: the background score, and each of its cues."""

import numpy as np

from sidelong.errors import InputError
from sidelong.features import regions
from sidelong.features.described import Described
from sidelong.features.describer import Describer, Request
from sidelong.features.tiles import Grid, Tiling
from sidelong.hiding.background import Background, background
from sidelong.known import conditions
from sidelong.known.taught import Lesson
from sidelong.methods import choose, unmasked
from sidelong.methods.klotskinet.schedule import SMALL, Design, Plan, Schedule
from sidelong.methods.protocol import Cue, Scored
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
        return unmasked.whole(images)
    lesions = np.stack([seen.lesion for seen in images.seen])
    return background(images, regions.grow(lesions, saved.margin), saved.lesions, saved.margin)


def score(saved: SavedAudit, hidden: Background) -> tuple[np.ndarray, list[Cue]]:
    scored = _by_method(saved, hidden)
    places = _places(saved, scored.cue_scores.shape[1])
    if places and lesions_in_view(saved, hidden.images):
        scores, boxes = unmasked.score(saved.fitted, hidden.images, len(places))
    else:
        scores, boxes = scored.cue_scores[:, places], scored.cue_boxes[:, places]
    return scored.scores, _cues(saved, hidden.images, scores, boxes)


def cues_without_masks(saved: SavedAudit, images: Described) -> list[Cue]:
    """Of images that were described without their lesions."""
    return _cues(saved, images, *blind_without_masks(saved, images))


def blind_without_masks(saved: SavedAudit, images: Described) -> tuple[np.ndarray, np.ndarray]:
    """Scores and boxes, shaped as `Scored.cue_scores` and `Scored.cue_boxes`."""
    blind = sum(cue.blind for cue in saved.cues)
    if not blind or saved.lesions != "border":
        return unmasked.score(saved.fitted, images, blind)
    scored = _by_method(saved, hide(images, saved))
    places = _places(saved, scored.cue_scores.shape[1])
    return scored.cue_scores[:, places], scored.cue_boxes[:, places]


def _by_method(saved: SavedAudit, hidden: Background) -> Scored:
    describer = hidden.images.extractor.describer  # it knows where the backbone's folder is now
    network = saved.network if saved.network in SMALL else describer.backbone
    plan = Plan(Design(network, describer.tiling.size, describer.device), Schedule(), 0)
    return choose.method(saved.method, plan).score(saved.fitted, hidden)


def _cues(saved: SavedAudit, images: Described, scores: np.ndarray, boxes: np.ndarray) -> list[Cue]:
    """`scores` and `boxes` are those of the blind cues."""
    blind, cues = zip(scores.T, boxes.swapaxes(0, 1), strict=True), []
    for at, cue in enumerate(saved.cues):
        own = None
        if cue.conditions:
            measures = images.measures()
            own = conditions.margins(cue.conditions, measures), conditions.boxes(cue.conditions, measures)
        elif cue.blind:
            own = next(blind)
        if own is None or cue.refitted:
            added, where = Lesson.load(saved.fitted, at).scores(images)
            own = (added, where) if own is None else (own[0] + added, own[1])
        cues.append(Cue(cue.side, np.nan, cue.local, own[0], cue.threshold, own[1], name=cue.id * cue.taught))
    return cues


def lesions_in_view(saved: SavedAudit, images: Described) -> bool:
    return saved.lesions != "border" and all(job.lesion is None for job in images.jobs)


def _places(saved: SavedAudit, fitted: int) -> list[int]:
    """Where each blind cue stands among the `fitted` ones. Only a known cue can have displaced one."""
    blind = [(at, cue) for at, cue in enumerate(saved.cues) if cue.blind]
    places = [at if cue.fitted_as is None else cue.fitted_as for at, cue in blind]
    known = any(cue.conditions for cue in saved.cues)
    if max(places, default=-1) >= fitted or (saved.features.recipe == 1 if known else len(places) != fitted):
        raise InputError(
            "The saved audit is damaged: its two files list different cues. Run the audit again."
        )
    return places
