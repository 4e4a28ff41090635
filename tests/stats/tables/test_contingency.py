import numpy as np
import pytest
from scipy import stats

from sidelong.stats.tables.contingency import arms, association_test, contrast_interval, trend_test, wilson
from sidelong.stats.tables.quake import odds_interaction, synergy_test

TABLE = np.array([[60, 30, 10], [50, 35, 20], [45, 30, 30]])


def rows_of(table):
    return [np.repeat(axis.ravel(), table.ravel()) for axis in np.indices(table.shape)]


def counted(risks, n):
    events = np.array(risks) * n
    return np.stack([n - events, events], axis=-1)


def test_the_trend_test_is_that_of_spearmans_correlation():
    rho = stats.spearmanr(*rows_of(TABLE)).statistic
    assert trend_test(TABLE) == (1, pytest.approx(stats.chi2.sf(rho**2 * (TABLE.sum() - 1), 1)))


def test_a_sparse_table_gets_an_exact_test():
    table = np.array([[200, 1], [3, 2]])
    assert trend_test(table)[1] == pytest.approx(stats.fisher_exact(table).pvalue)


def test_association_with_an_ordered_target_is_kruskal_wallis():
    x, y = rows_of(TABLE)
    expected = stats.kruskal(*(y[x == level] for level in range(3))).pvalue
    assert association_test(TABLE, ordered_target=True) == pytest.approx(expected)


def test_intervals_match_their_published_values():
    assert wilson(np.array(81 / 263), np.array(263)) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    risks = np.array([56 / 70, 48 / 80])
    difference = contrast_interval(risks, *wilson(risks, np.array([70, 80])), np.array([1, -1]))
    assert difference == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_the_synergy_test_keeps_its_level_where_risks_add():
    rng = np.random.default_rng(0)
    n = np.array([[200, 60, 15], [60, 100, 40], [15, 40, 120]])  # two columns that go together
    risk = np.add.outer([0.02, 0.05, 0.4], [0, 0.3, 0.35])
    events = rng.binomial(n, risk, (1_000, 3, 3))
    p_values = np.array([synergy_test(np.stack([n - draw, draw], axis=-1))[1] for draw in events])
    assert 0.02 < (p_values < 0.05).mean() < 0.065


def test_the_odds_scale_is_the_ratio_of_odds_ratios():
    n = np.full((2, 2), 1e5)
    ratio, low, high = odds_interaction(np.array([[0.1, 0.2], [0.2, 0.6]]) * n, n, (1, 1))
    assert low < ratio < high
    assert ratio == pytest.approx((1.5 / 0.25) / (0.25 * 9), rel=1e-3)


def test_a_bend_is_not_a_turn():
    bent, turned = (
        arms(counted([0.1, 0.1, 0.1, 0.2, 0.6], 500)),
        arms(counted([0.4, 0.2, 0.1, 0.2, 0.6], 500)),
    )
    assert bent.p_value > bent.level
    assert turned.p_value < 1e-6
