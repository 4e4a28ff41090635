import numpy as np
import pytest

from sidelong.features import regions
from sidelong.hiding.donors import draw_donors
from sidelong.stats.permutation import evened
from sidelong.stats.study import Study


@pytest.mark.parametrize("depths", [(3, 7), (2, 9), (5, 16), (6, 4)])
def test_the_tested_slices_of_deep_and_shallow_volumes_borrow_from_each_other(depths):
    """An organ is wider in the middle slices, so borrowing from any others would hide more of one class."""
    rng, labels = np.random.default_rng(0), np.arange(20) % 2
    units = np.repeat(np.arange(20), np.take(depths, labels))
    blank = np.stack([regions.empty()] * len(units))
    donors = draw_donors(labels[units], units, blank, blank, rng)
    tested = np.flatnonzero(evened(Study(labels[units], units), rng).between)
    assert len(tested) == 20 * min(depths) and (donors[donors[tested]] == tested).all()
