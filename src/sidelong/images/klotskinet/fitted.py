"""Using what KlotskiNet stored in `Analysis.fitted`."""

from dataclasses import replace

import numpy as np

from sidelong.images.analysis import Scored
from sidelong.images.background import Background
from sidelong.images.klotskinet.checkpoint import under
from sidelong.images.klotskinet.directions import Directions
from sidelong.images.klotskinet.keys import Rule, find_keys
from sidelong.images.klotskinet.network import Design, TileNet
from sidelong.images.klotskinet.recipe import SMALL
from sidelong.images.klotskinet.store import Cutter
from sidelong.images.options import AuditOptions
from sidelong.progress import announce


def score(fitted: dict[str, np.ndarray], background: Background, options: AuditOptions) -> Scored:
    """Score images under an `Analysis.fitted`. Every image must be usable."""
    announce("Scoring each image")
    cutter = Cutter(background.images, background.kept)
    network, _ = kept_network(fitted, background, options)
    keys = find_keys(network, cutter, np.arange(len(background)), Rule.MOST_CONFIDENT)
    scores = Directions(**under("attributes", fitted))(keys.embeddings)
    return Scored(keys.scores, scores, np.repeat(keys.boxes(cutter)[:, None], scores.shape[1], axis=1))


def kept_network(
    fitted: dict[str, np.ndarray], background: Background, options: AuditOptions
) -> tuple[TileNet, int]:
    """The network, and the fold that it has not seen."""
    design = Design.of(options)
    if design.backbone not in SMALL:  # its folder may have moved since the audit
        design = replace(design, backbone=background.images.extractor.describer.backbone)
    network = TileNet(design)
    network.restore(under("network", fitted))
    return network, int(fitted["fold"][0])


def all_directions(fitted: dict[str, np.ndarray]) -> Directions:
    return Directions(**under("directions", fitted))


def losses(fitted: dict[str, np.ndarray]) -> list[np.ndarray]:
    """For each fold, the validation loss before training and after each epoch."""
    return list(under("losses", fitted).values())
