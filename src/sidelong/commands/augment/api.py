"""`sidelong.augment`."""

import warnings
from collections.abc import Callable
from typing import Any

from sidelong.commands.augment.transform import Augmentation
from sidelong.commands.given import Location, Names
from sidelong.commands.saved import opening
from sidelong.commands.saved.choosing import treatment
from sidelong.commands.saved.options import EditOptions
from sidelong.edits.toolkit import Toolkit
from sidelong.io.load import load_dataset
from sidelong.results.audit import AuditResult


def augment(
    audit: Location | AuditResult,
    *,
    cues: Names = (),
    seed: int = 0,
    source: Any = None,
    backbone: Location | None = None,
) -> Callable[[Any], Any]:
    """Give a transform that adds and removes an audit's cues at random, so that they predict nothing.

    The transform takes one whole image, before any resizing: a Pillow image, an array of (height, width) or
    (height, width, channels), or a tensor of (channels, height, width). Its values are 8-bit, or floats from
    0 to 1. It gives back the same kind of thing, of the same size.

    Args:
        audit: The output folder of an audit, or its result.
        cues: The cues to treat. Default: those that the audit calls artefacts.
        seed: With the same seed here and in PyTorch, the same calls give the same images.
        source: The audited images, if they have moved. Real marks and levels are taken from them.
        backbone: Where the audit's backbone is now, if its folder has moved.
    """
    place = None if backbone is None else str(backbone)
    options = EditOptions(
        cues=(cues,) if isinstance(cues, str) else tuple(cues), seed=seed, backbone=place, device="cpu"
    )
    opened = opening.open_audit(audit)
    asked = opening.chosen_cues(opened.saved, options.cues)
    at_hand = (
        None if source is None else load_dataset(source, options, labelled=False, scale=opened.saved.scale)
    )
    with opening.extractor_for(opened.saved, options) as extractor:
        plan = treatment(opened, asked, extractor, at_hand.samples if at_hand else None)
    unwanted = {cue.id for at, cue in enumerate(opened.saved.cues) if asked and at not in asked}
    left = [f"{cue} is left as it is. {why}" for cue, why in plan.untreated.items() if cue not in unwanted]
    idle = [] if plan.edits else ["No cue is treated, so this transform changes nothing."]
    for sentence in (*plan.warnings, *plan.notes, *left, *idle):
        warnings.warn(sentence.replace("--cues ", "cues="), stacklevel=2)
    return Augmentation(Toolkit.of(plan.edits), seed)
