import numpy as np
import pytest
from scipy.special import ndtri

from sidelong.stats.auc import auc
from sidelong.stats.study import Study


@pytest.mark.parametrize("true", [0.05, 0.95])
def test_the_interval_covers_where_a_few_patients_are_often_told_apart_fully(true):
    rng, y = np.random.default_rng(0), np.arange(16) % 2
    found = [
        auc(rng.normal(size=16) + y * ndtri(true) * 2**0.5, Study(y, np.arange(16)), rng) for _ in range(60)
    ]
    assert sum(each.value in (0, 1) for each in found) > 5
    assert np.mean([each.low <= true <= each.high for each in found]) >= 0.92
