"""The paper's experiment on CI-MNIST, with its own split and its own schedule."""

import hashlib
from dataclasses import dataclass, replace

import numpy as np

from sidelong.cache import Cache
from sidelong.cues.cue import ALPHA
from sidelong.paper import baselines
from sidelong.paper.digits import CiMnist
from sidelong.paper.duration import check_duration
from sidelong.paper.klotskinet import Directions, held_out_p
from sidelong.paper.network import Rule, find_keys
from sidelong.paper.price import Selectors, price
from sidelong.paper.schedule import Design, Schedule
from sidelong.paper.trainer import Trainer
from sidelong.progress import announce
from sidelong.results.cost import Figure, Model, Price
from sidelong.stats.balance import Cues
from sidelong.stats.metrics import Resampling, estimates
from sidelong.stats.study import Study

TILE = 8
_FITTED = 20_000  # digits that the directions are fitted to


@dataclass(frozen=True)
class _Digits:
    tiles: np.ndarray  # (digits, 16, 8, 8, 3)
    kept: np.ndarray  # (digits, 16)
    size: int = TILE

    def __getitem__(self, image: int) -> np.ndarray:
        return self.tiles[image, self.kept[image]]

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.tiles.tobytes() + self.kept.tobytes()).hexdigest()


def experiment(
    data: CiMnist, design: Design, schedule: Schedule, hours: float, seed: int
) -> tuple[Figure, float, dict[str, float], Price | None]:
    """The last four fields of `CiMnistResult`."""
    rng, study = np.random.default_rng(seed), Study(data.even, np.arange(len(data.even)))
    train, validation, test = (np.flatnonzero(data.split == split) for split in range(3))
    check_duration(design, 2 * (len(train) + len(validation)) * (schedule.epochs + 1), 16, hours)
    clear = _cut(data.masks).sum(axis=(2, 3)) == 0
    clear[~clear.any(axis=1), 0] = True  # for a drawing that, unlike MNIST's digits, reaches every tile
    background, cache = _Digits(_cut(data.pixels), clear), Cache.default()
    trainer = Trainer(design, schedule, Rule.MOST_CONFIDENT, background, study, cache, seed)
    with cache.in_use():
        network = trainer.fit(train, validation, "KlotskiNet").network
        announce("Testing KlotskiNet")
        keys, tested = find_keys(network, background, test, trainer.rule), study.take(test)
        judge = Resampling(tested.y, tested.units, rng).judge(keys.scores)
        accuracy = Figure.of(estimates(judge(np.ones(len(test))))["accuracy"])
        p_value = float(held_out_p(keys.log_odds[:, None], tested, 1, rng)[0])
        if p_value > ALPHA:
            return accuracy, p_value, {}, None
        known = find_keys(network, background, train[:_FITTED], trainer.rule).embeddings
        found = _first_directions(known, study.y[train[:_FITTED]], keys.embeddings)

        whole = replace(background, kept=np.ones_like(clear))
        mil = replace(trainer, rule=Rule.MOST_POSITIVE, tiles=whole).fit(train, validation, "the MIL").network
        announce("Testing the MIL")
        model = Model("the MIL", find_keys(mil, whole, test, Rule.MOST_POSITIVE).scores)

    told = Cues(np.column_stack(list(found.values())), np.empty(0)).aucs(data.blue[test], np.ones(len(test)))
    cue = found["BD²A, shrunk"][:, None]
    selectors = Selectors(
        names=["a1"],
        cues=Cues(cue, cue > cue.mean()),
        projections={"attributes": cue},
        colours=data.pixels[test].mean(axis=(1, 2)),
        rivals=baselines.rivals(keys.embeddings.__getitem__, tested, 1, rng),
    )
    aurocs = dict(zip(found, np.maximum(told, 1 - told).tolist(), strict=True))
    return accuracy, p_value, aurocs, price(model, tested, selectors, ("odd", "even"), rng)


def _first_directions(known: np.ndarray, y: np.ndarray, new: np.ndarray) -> dict[str, np.ndarray]:
    """`new` on the direction that points to even, by each method."""
    found = {
        name: Directions.fit(known, y, 1, published)(new)[:, 1]
        for name, published in (("BD²A as published", True), ("BD²A, shrunk", False))
    }
    return found | {"PCA": new @ np.linalg.svd(known - known.mean(axis=0), full_matrices=False)[2][0]}


def _cut(images: np.ndarray) -> np.ndarray:
    """(n, 32, 32, ...) to (n, 16, 8, 8, ...), row by row."""
    count, rest = len(images), images.shape[3:]
    return images.reshape(count, 4, TILE, 4, TILE, *rest).swapaxes(2, 3).reshape(count, 16, TILE, TILE, *rest)
