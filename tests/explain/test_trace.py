import numpy as np
import pyarrow as pa
import pytest

from sidelong.explain.margins import distance
from sidelong.explain.trace import trace
from sidelong.stats.auc import Estimate
from sidelong.stats.study import Study


def table(**columns):
    return pa.table({name: np.asarray(values).astype(str) for name, values in columns.items()})


def test_a_nominal_source_is_named_and_a_column_that_only_follows_the_label_is_not():
    rng = np.random.default_rng(0)
    scanner = rng.choice(list("ABC"), 600)
    flags = (scanner == "B") & (rng.random(600) < 0.9)
    y = (rng.random(600) < 0.25 + 0.5 * flags).astype(int)
    metadata = table(age=rng.integers(20, 90, 600), grade=y * 3 + rng.integers(0, 2, 600), scanner=scanner)
    traced = trace(metadata, Study(y, np.arange(600)), "malignant", {"a1": flags})
    assert traced.sources("a1") == ["scanner"]
    links = [link for link in traced.links if link.target == "a1"]
    assert "B (175 of 189)" in links[0].sentence
    assert [link.columns for link in links if link.indirect] == [("grade",)]
    assert traced.sources("label") == ["grade", "scanner"]


def test_errors_that_rise_with_age_more_where_a_cue_is_present():
    rng = np.random.default_rng(1)
    age, flags, y = rng.integers(20, 90, 3000), rng.random(3000) < 0.4, rng.integers(0, 2, 3000)
    errors = (rng.random(3000) < 0.05 + (age - 20) / 70 * (0.1 + 0.6 * flags)).astype(int)
    errors[:100] = -1
    traced = trace(table(age=age), Study(y, np.arange(3000)), "malignant", {"a1": flags}, errors)
    assert {("age",), ("age", "a1")} <= {link.columns for link in traced.links if link.target == "errors"}


def test_many_images_of_few_patients_raise_no_false_links():
    named = {"as patients": 0, "as images": 0}
    for seed in range(20):
        rng = np.random.default_rng(seed)
        units = np.repeat(np.arange(120), 8)
        y, flags = rng.integers(0, 2, 120)[units], (rng.random(120) < 0.4)[units]
        metadata = table(site=rng.choice(list("ABC"), 120)[units], age=rng.integers(20, 90, 120)[units])
        for way, codes in zip(named, (units, np.arange(len(y))), strict=True):
            named[way] += bool(trace(metadata, Study(y, codes), "ill", {"a1": flags}).links)
    assert named["as patients"] <= 3 and named["as images"] >= 15


@pytest.mark.parametrize("metadata", [pa.table({}), table(label=["x"] * 40, a1=range(40), note=[""] * 40)])
def test_no_usable_column_gives_no_link(metadata):
    y = np.arange(40) % 2
    assert trace(metadata, Study(y, np.arange(40)), "ill", {"a1": y > 0}).links == []


@pytest.mark.parametrize(
    ("first", "last", "kind"),
    [(0.8, 0.53, "near"), (0.8, 0.67, "both"), (0.8, 0.79, "far"), (0.52, 0.5, None)],
)
def test_near_or_far(first, last, kind):
    read = distance(
        [(margin, Estimate(auc, auc - 0.06, auc + 0.06)) for margin, auc in ((0.02, first), (0.2, last))]
    )
    assert (read and read.kind) == kind


def test_values_too_rare_for_the_test_are_still_named():
    rng = np.random.default_rng(0)
    site = np.concatenate([np.repeat(np.arange(12), 30), np.repeat(np.arange(12, 92), 4)])
    y = ((site < 12) | (rng.random(len(site)) < 0.85)) & ~np.isin(site, (40, 41))
    traced = trace(
        pa.table({"site": [f"site {chr(65 + at % 26)}{chr(97 + at // 26)}" for at in site]}),
        Study(y.astype(int), np.arange(len(y))),
        "ill",
        {},
    )
    assert "lowest where site is site Ob (0 of 4) or site Pb (0 of 4)" in traced.links[0].sentence
