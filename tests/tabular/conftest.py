import numpy as np
import pytest

from sidelong.report.page import Drawing
from sidelong.report.rules import figures


@pytest.fixture(autouse=True)
def _no_figures(request, monkeypatch):
    """Drawing for print takes most of a small run. The odd tables and the report's own tests still do it."""
    if request.path.name != "test_odd_tables.py":
        for name in ("forest", "curves"):
            monkeypatch.setattr(figures, name, lambda *_: Drawing(b"", b""))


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
