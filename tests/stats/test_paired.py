import numpy as np
import pytest
from scipy import stats

from sidelong.stats.paired import mean_change


def test_one_image_a_patient_gives_the_t_interval():
    changes = np.random.default_rng(0).normal(0.2, 1, 30)
    found = mean_change(changes, np.arange(30), np.ones(30))
    assert (found.low, found.high) == pytest.approx(stats.ttest_1samp(changes, 0).confidence_interval())


def test_repeating_a_patient_narrows_nothing():
    changes = np.random.default_rng(0).normal(size=12)
    once, often = (mean_change(changes.repeat(n), np.arange(12).repeat(n), np.ones(12 * n)) for n in (1, 9))
    assert (once.low, once.high) == pytest.approx((often.low, often.high))
