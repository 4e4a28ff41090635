"""Small, sparse and lopsided tables end in a result or a clear error."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sidelong

_VALUES = [
    [0, 1],
    [1, 2, 3, 9],
    ["low", "medium", "high"],
    ["a", "b", "c"],
    ["m", "f"],
    list(np.arange(30) / 7),
]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(
    st.integers(0, 2**32),
    st.sampled_from(["counts", "counts", "counts", "counts", "raw", "pc", "score"]),
    st.booleans(),
)
def test_no_table_crashes_the_search_or_the_report(tmp_path_factory, seed, model, grouped):
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([25, 60, 400]))
    cause, table = rng.random(rows), {}
    for name in "abcy":
        values = _VALUES[rng.integers(len(_VALUES))]
        share = np.where(rng.random(rows) < rng.choice([0, 0.7, 1]), cause, rng.random(rows))
        places = (share ** rng.choice([1, 6]) * len(values)).astype(int)
        absent = (cause if rng.random() < 0.3 else rng.random(rows)) < rng.choice([0, 0, 0.2, 0.8])
        table[name] = pa.array(np.array(values)[places], mask=absent)
    table["who"] = rng.integers(rows, size=rows)
    table |= {"t": rng.integers(0, 30, rows), "w": rng.random(rows), "site": rng.integers(3, size=rows)}
    choices = {"adjust": True, "time": "t", "weights": "w", "by": "site"}
    flags = {
        flag: value
        for flag, value in choices.items()
        if rng.random() < 0.5 and (model == "counts" or flag == "adjust")
    }
    try:
        result = sidelong.rules(table, "y", model=model, group="who" if grouped else None, **flags)
    except sidelong.InputError:
        return
    for rule in result.rules + result.undirected:
        assert np.isfinite(rule.effect)
        assert "nan" not in rule.sentence
    result.save(folder := tmp_path_factory.mktemp("odd"))
    assert sidelong.RulesResult._read(folder) == result
