import numpy as np
import pytest

from sidelong.cues.sources import valley


@pytest.mark.parametrize("heap", ["normal", "exponential", "lognormal", "uniform"])
def test_one_heap_has_no_valley_however_skewed(heap):
    draws = [getattr(np.random.default_rng(seed), heap)(size=300) for seed in range(40)]
    assert sum(valley(values, 0.05, 12) is not None for values in draws) <= 1


def test_two_heaps_are_cut_between_them():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.normal(0, 1, 200), rng.normal(8, 1, 50)])
    assert np.sum(values > valley(values, 0.05, 12)[0]) == 50


def test_a_few_strays_and_values_that_are_all_but_equal_make_no_heap():
    assert valley(np.repeat([0.0, 9.0], [200, 5]), 0.05, 12) is None
    assert valley(np.repeat([1.0, 1.01], 100), 0.05, 12) is None
