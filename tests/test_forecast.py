import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from sidelong import forecast
from sidelong.stats.study import Study


def test_the_plain_model_learns_a_real_difference():
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    x = rng.standard_normal((400, 20)) + 0.3 * y[:, None]
    scores = forecast.plain_scores(x, Study(y, np.arange(400)), rng)
    assert roc_auc_score(y, scores) == pytest.approx(0.83, abs=0.05)  # Φ(0.3 √20 / √2)


def test_the_plain_model_gains_nothing_by_recognising_a_patient():
    rng, patients = np.random.default_rng(0), np.arange(600) // 6
    x, y = rng.standard_normal((100, 200))[patients], patients % 2
    assert roc_auc_score(y, forecast.plain_scores(x, Study(y, patients), rng)) < 0.65
    assert roc_auc_score(y, forecast.plain_scores(x, Study(y, np.arange(600)), rng)) > 0.95
