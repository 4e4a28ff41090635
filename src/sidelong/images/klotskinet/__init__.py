"""KlotskiNet: a network trained end to end on one background tile of each image, then BD²A."""

from sidelong.images.klotskinet.duration import check_duration
from sidelong.images.klotskinet.method import analyse, frozen_backbone, score, settings

__all__ = ["analyse", "check_duration", "frozen_backbone", "score", "settings"]
