"""The attribute search on made-up tile features, where the carriers are known."""

import numpy as np
import pytest
from scipy import stats

from sidelong.cues.search.proposals import find_cues
from sidelong.cues.search.space import TileSpace
from sidelong.features.bags import Bag
from sidelong.stats.overall import Hypotheses, overall_p
from sidelong.stats.permutation import evened
from sidelong.stats.ridge import Standardised
from sidelong.stats.study import Study

IMAGES, TILES, WIDTH = 300, 16, 40
Y = np.arange(IMAGES) % 2


def search(x, rng, y=Y):
    bags = [Bag(tiles.astype(np.float32), None, np.zeros((TILES, 2))) for tiles in x]
    pooled = np.hstack([x.max(axis=1), x.mean(axis=1)]).astype(np.float32)
    study = Study(y, np.arange(len(y)))
    hypotheses, fair = Hypotheses.of(pooled, np.ones(2 * WIDTH)), evened(study, rng)
    splits = overall_p(hypotheses, [lambda: [(pooled, fair)]], rng)[1]
    leads = [(pooled[:, lead.column] > lead.cut, lead.p_value) for lead in splits]
    found = find_cues(TileSpace.of(bags, np.arange(len(y))), Standardised.of(pooled), study, rng, leads)
    scores = [
        a.fitted.pooled(pooled) if a.fitted.pooled else (x @ a.fitted.tile).max(axis=1) + a.fitted.offset
        for a in found
    ]
    return (
        min((a.p_value for a in found), default=1),
        found,
        [score > a.threshold for score, a in zip(scores, found, strict=True)],
    )


def carriers(rng, side, rates=(0.6, 0.1)):
    return rng.random(IMAGES) < np.where(side == Y, *rates)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sides", [(1,), (0,), (1, 0), (1, 1, 1)])
def test_each_mark_is_one_attribute_that_points_to_its_class(seed, sides):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(IMAGES, TILES, WIDTH))
    truth = [carriers(rng, side) for side in sides]
    for mark, carries in enumerate(truth):
        x[carries, mark, 5 * mark : 5 * mark + 5] += 5
        x[carries, mark, -3:] += 3  # all marks look somewhat alike
    _, found, flags = search(x, rng)
    assert len(found) == len(sides)
    for side, carries in zip(sides, truth, strict=True):
        (match,) = (a for a, flagged in zip(found, flags, strict=True) if (flagged == carries).mean() > 0.95)
        assert match.side == side and match.fitted.pooled is None


@pytest.mark.parametrize(("side", "rates"), [(0, (0.6, 0.1)), (1, (0.6, 0.1)), (1, (0.3, 0.02))])
def test_a_shift_in_every_tile_is_one_spread_attribute(side, rates):
    rng = np.random.default_rng(0)
    x, carries = rng.normal(size=(IMAGES, TILES, WIDTH)), carriers(rng, side, rates)
    x[carries, :, :4] += 0.8
    _, (found,), (flagged,) = search(x, rng)
    assert found.side == side and found.fitted.pooled and (flagged == carries).mean() > 0.95


def test_a_mark_that_is_as_common_in_both_classes_passes_only_by_chance():
    rng = np.random.default_rng(0)
    least = []
    for _ in range(20):
        x = rng.normal(size=(IMAGES, TILES, WIDTH))
        x[carriers(rng, 1, (0.3, 0.3)), 0, :5] += 5
        least.append(search(x, rng)[0])
    for level in (0.01, 0.05):
        assert np.sum(np.array(least) <= level) <= stats.binom.ppf(0.999, len(least), level)


def test_identical_images_have_no_attribute():
    assert search(np.ones((IMAGES, TILES, WIDTH)), np.random.default_rng(0))[:2] == (1, [])


def test_a_mark_in_few_of_many_images_flags_those_alone():
    rng, y = np.random.default_rng(0), np.arange(1200) % 2
    x = rng.standard_t(4, size=(1200, TILES, WIDTH))
    carries = (np.arange(1200) < 40) & (y == 1)
    x[carries, 0, :10] += 20
    _, (found,), (flagged,) = search(x, rng, y)
    assert found.fitted.pooled is None and (flagged == carries).all()
