import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from sidelong.stats.gains import gains, resampled_aucs
from sidelong.stats.study import Study


def test_the_first_draw_is_the_weighted_auc_with_ties():
    rng = np.random.default_rng(0)
    y, weights, scores = np.arange(60) % 2, rng.uniform(0, 2, 60), rng.integers(0, 9, (3, 2, 60))
    found = resampled_aucs(scores, Study(y, np.arange(60) // 3), weights, rng)
    wanted = [np.mean([roc_auc_score(y, each, sample_weight=weights) for each in own]) for own in scores]
    assert found[0] == pytest.approx(wanted)


def winners(true, runs=300):
    rng, found = np.random.default_rng(0), []
    for _ in range(runs):
        measured = rng.normal(true, 0.02)
        draws = np.vstack([measured, rng.normal(measured, 0.02, (300, len(true)))])
        best = max(gains(draws), key=lambda each: each.value)
        found.append((measured.max(), best.value, best.low))
    return np.transpose(found)


def test_the_best_of_ten_useless_remedies_gains_nothing():
    naive, value, low = winners(np.zeros(10))
    assert naive.mean() > 0.025 and abs(value.mean()) < 0.005 and np.mean(low > 0) <= 0.05


def test_a_clear_winner_keeps_its_gain():
    _, value, low = winners(np.array([0.15, 0, 0, 0]), 100)
    assert value.mean() == pytest.approx(0.15, abs=0.007) and (low > 0).all()
