"""KlotskiNet: a network trained end to end on one background tile of each image, then BD²A."""

from sidelong.images.klotskinet.duration import check_duration
from sidelong.images.klotskinet.fitted import all_directions, kept_network, losses, score
from sidelong.images.klotskinet.method import analyse
from sidelong.images.klotskinet.recipe import frozen_backbone, settings

__all__ = [
    "all_directions",
    "analyse",
    "check_duration",
    "frozen_backbone",
    "kept_network",
    "losses",
    "score",
    "settings",
]
