import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions
from sidelong.io.sources import listing
from sidelong.io.sources.listing import probe_all
from sidelong.io.thinning import Thinning


@given(st.integers(0, 10**6), st.sampled_from([None, 1, 3]))
def test_a_sample_takes_whole_patients_and_keeps_each_labels_share(seed, per_patient):
    rng = np.random.default_rng(seed)
    patients = np.repeat(np.arange(2_000), rng.geometric(0.3, 2_000))
    labels = np.where(patients % 10 == 0, "ill", "well")
    kept = Thinning(500, per_patient, seed).kept(patients.astype(str), labels)
    chosen, sizes = np.unique(patients[kept], return_counts=True)
    assert (sizes == np.bincount(patients)[chosen].clip(max=per_patient)).all()
    assert len(kept) == pytest.approx(500, rel=0.06) and np.mean(chosen % 10 == 0) == pytest.approx(
        0.1, abs=0.01
    )


@pytest.mark.parametrize("grouped", [True, False])
def test_files_outside_the_sample_are_not_opened_where_the_manifest_names_the_patients(
    phantoms, monkeypatch, grouped
):
    table = pd.read_csv(phantoms)[["image", "label"]]
    table = table.assign(group=np.arange(80) // 4) if grouped else table
    opened = []
    monkeypatch.setattr(
        listing, "probe_all", lambda own, log: opened.append(len(own.entries)) or probe_all(own, log)
    )
    dataset = load_dataset(table, ReadOptions(root=phantoms.parent), thinning=Thinning(20, 2))
    assert len(dataset.samples) == len(dataset.comparisons[0].y) == 20 and opened == [20 if grouped else 80]
    assert len(set(dataset.groups)) == (10 if grouped else 20)
    assert any("sample of 20 images" in note and "60 more" in note for note in dataset.notes)
