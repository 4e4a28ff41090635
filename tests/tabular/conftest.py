import numpy as np
import pytest


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def exact():
    """Makes a table in which each cell, keyed by its columns' values, has exactly the given risk of y."""

    def make(risks, names="x", rows=200):
        cells = [np.atleast_1d(cell) for cell in risks]
        table = {name: np.repeat([cell[i] for cell in cells], rows) for i, name in enumerate(names)}
        return {**table, "y": np.concatenate([np.arange(rows) < round(r * rows) for r in risks.values()]) * 1}

    return make
