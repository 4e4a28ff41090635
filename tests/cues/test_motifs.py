import numpy as np

from sidelong.cues.search.space import TileSpace, learn_motifs
from sidelong.features.bags import Bag


def test_each_recurring_mark_gets_a_motif_although_no_one_feature_shows_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 12, 300)).astype(np.float32)
    carries = rng.random((3, 200)) < 0.15
    for tile, images in enumerate(carries):
        x[images, tile] += rng.choice([-1, 1], 300)
    space = TileSpace.of([Bag(tiles, None, np.zeros((12, 2))) for tiles in x], np.arange(200))
    learned = space.project(learn_motifs(space, rng)[0]).max(axis=1)

    def parted(scores, images):
        return (np.quantile(scores[images], 0.1, axis=0) > np.quantile(scores[~images], 0.9, axis=0)).any()

    assert all(parted(learned, images) and not parted(x.max(axis=1), images) for images in carries)
