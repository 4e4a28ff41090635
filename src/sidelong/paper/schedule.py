"""How a network is trained. It does not import torch, so that any audit can hold a plan."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from sidelong.cache import Cache
from sidelong.stats.study import Study

if TYPE_CHECKING:
    from sidelong.paper.network import Rule
    from sidelong.paper.tiles import Stored
    from sidelong.paper.trainer import Trainer

SMALL = {"cimnist": 1, "cimnist-unpadded": 0}  # the paper's small network, and its convolutions' padding
FOLDS = 3
BATCH = 32  # images
DIRECTIONS = 50  # for each class


@dataclass(frozen=True)
class Schedule:
    """As published, it is plain SGD from a random last layer. Ours fits the last layer first, weighs the
    classes equally and uses Adam, since a few hundred images give SGD too few steps to learn anything."""

    published: bool = False
    epochs: int = 30
    patience: int = 5  # epochs without a lower validation loss
    learning_rate: float | None = None

    @property
    def rate(self) -> float:
        return self.learning_rate or (1e-3 if self.published else 1e-4)

    def stops_after(self, losses: list[float]) -> int | None:
        """The epoch at which training ends, given the validation loss before it and after each epoch."""
        best = 0
        for epoch, loss in enumerate(losses):
            best = epoch if loss < losses[best] else best
            if epoch >= self.epochs or epoch - best >= self.patience:
                return epoch
        return None


@dataclass(frozen=True)
class Design:
    """All that is needed to build a network."""

    backbone: str
    size: int  # of a tile's side
    device: str = "auto"


@dataclass(frozen=True)
class Plan:
    """Which network to train, and how."""

    design: Design
    schedule: Schedule
    seed: int

    def trainer(self, rule: "Rule", tiles: "Stored", study: Study, cache: Cache) -> "Trainer":
        from sidelong.paper.trainer import Trainer

        design = replace(self.design, size=tiles.size)  # large masks make the tiles finer than was asked
        return Trainer(design, self.schedule, rule, tiles, study, cache, self.seed)


def folds_of(study: Study, seed: int) -> np.ndarray:
    """The same for KlotskiNet and the MIL, so that both can be shown on images that neither has seen."""
    return study.folds(FOLDS, np.random.default_rng([seed, FOLDS]))
