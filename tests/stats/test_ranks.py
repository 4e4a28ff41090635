import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.metrics import roc_auc_score, roc_curve

from sidelong.stats.permutation import _orders
from sidelong.stats.ranks import plain_auc, ranks, roc_points


@given(st.integers(0, 10**6), st.integers(2, 40))
def test_they_equal_the_libraries_own(seed, rows):
    rng = np.random.default_rng(seed)
    values, y = rng.integers(0, 6, (rows, 3)) / 5, np.arange(rows) % 2
    np.testing.assert_array_equal(ranks(values), stats.rankdata(values, axis=0))
    np.testing.assert_array_equal(ranks(values, highest=True), stats.rankdata(values, "max", axis=0))
    scores = values[:, 0]
    np.testing.assert_allclose(plain_auc(y, scores), roc_auc_score(y, scores), atol=1e-12)
    np.testing.assert_allclose(roc_points(y, scores), roc_curve(y, scores, drop_intermediate=False)[:2])


def test_every_order_is_equally_likely():
    rng = np.random.default_rng(0)
    orders, counts = np.unique(_orders(24_000, 4, rng), axis=0, return_counts=True)
    assert (np.sort(orders) == range(4)).all() and len(counts) == 24 and stats.chisquare(counts).pvalue > 0.01
    assert (np.sort(_orders(2, 3_000, rng)) == range(3_000)).all()
