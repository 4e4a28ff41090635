import json
from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

import sidelong
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions
from sidelong.review.opinions import read_review


@pytest.fixture(scope="module")
def table(phantoms):
    return pd.read_csv(phantoms)


@pytest.fixture(scope="module")
def reviewed(phantoms, tiny_backbone):
    return partial(sidelong.audit, phantoms, backbone=tiny_backbone, no_images=True)


def test_a_taught_cue_is_scored_tested_and_serves_the_other_commands(
    reviewed, table, phantoms, phantom_audit, tmp_path
):
    marked = table[:30]
    review = pd.DataFrame({"image": marked.image, "cue": "Ring", "has": marked.scanner == "B"})
    review = pd.concat(
        [review, pd.DataFrame([{"cue": "a1", "nature": "dismissed"}, {"cue": "ring", "nature": "artefact"}])]
    )
    result, before = (
        reviewed(tmp_path / "audit", review=review.astype({"has": "boolean"})),
        sidelong.load(phantom_audit),
    )
    (cue,), has = result.taught, table.scanner == "B"
    assert (result.verdict, result.p_value, result.summary) == (
        before.verdict,
        before.p_value,
        before.summary,
    )
    assert cue.passed and cue.tested == 50 and cue.points_to == "malignant"
    assert roc_auc_score(has[30:], result.images["Ring"].to_numpy()[30:]) > 0.97
    stored = json.loads((tmp_path / "audit" / "result.json").read_text())
    assert stored["attributes"][0]["ruled_out"] == "dismissed"
    screened = sidelong.screen(tmp_path / "audit", phantoms, no_images=True)
    assert screened.images["Ring"].to_numpy()[30:] == pytest.approx(
        result.images["Ring"].to_numpy()[30:], abs=1e-3
    )
    cleaned = sidelong.clean(tmp_path / "audit", table[:9], tmp_path / "clean", root=phantoms.parent)
    assert [each.treated for each in cleaned.cues] == [False, True]
    assert all(
        (np.asarray(Image.open(path))[190:, :70] > 200).sum() < 5
        for path in (tmp_path / "clean/images").rglob("*.png")
    )


def test_examples_that_are_mostly_ill_do_not_teach_the_disease(reviewed, table):
    ill, well = (own.image.tolist() for _, own in list(table.groupby("label"))[::-1])
    rows = [
        *(
            (image, "mostly", has)
            for has, own in ((1, ill[:13] + well[:2]), (0, ill[13:15] + well[2:15]))
            for image in own
        ),
        *((image, "only", has) for has, own in ((1, ill[:15]), (0, well[:15])) for image in own),
    ]
    mostly, only = reviewed(review=pd.DataFrame(rows, columns=["image", "cue", "has"])).taught
    assert not mostly.passed and not only.passed and "Nothing could be learned" in only.finding


def test_corrections_override_the_flags_and_carry_over_to_new_images(
    reviewed, table, phantoms, phantom_audit
):
    before = sidelong.load(phantom_audit).images.to_pandas()
    denied = before[before.a1_flag == 1].image[:20]
    result = reviewed(review=pd.DataFrame({"image": denied, "cue": "A1", "has": "no"}))
    after, others = result.images.to_pandas(), ~before.image.isin(denied)
    assert not after.a1_flag[~others].any() and after.a1[others].mean() < before.a1[others].mean()
    again = sidelong.screen(result, phantoms, no_images=True).images.to_pandas()
    plain = sidelong.screen(phantom_audit, phantoms, no_images=True).images.to_pandas()
    assert (again.a1 - plain.a1)[others].to_numpy() == pytest.approx(
        (after.a1 - before.a1)[others].to_numpy(), abs=1e-3
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"cue": "a1", "audit": "audit-000000000000"}, "Row 2 .* another audit"),
        ({"cue": "a5"}, "Row 2 .* its cues are a1"),
    ],
)
def test_an_id_is_never_applied_to_another_cue(reviewed, row, message):
    with pytest.raises(sidelong.InputError, match=message):
        reviewed(review=pd.DataFrame([{"image": "scans/000.png", "has": 1} | row]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("scans/001.png,hair,maybe,,", "needs 1 or 0"),
        ("scans/001.png,hair,,,", "needs 1 or 0"),
        ("scans/001.png,,1,,", "needs a cue"),
        (",hair,1,,", "names no image"),
        ("nowhere.png,hair,1,,", "not in the dataset"),
        ("scans/000.png,Hair,0,,", "contradicts"),
        ("scans/001.png,Score,1,,", "uses already"),
        ("scans/001.png,a1_flag,1,,", "uses already"),
        (",hair,,fluff,", "artefact, anatomy or dismissed"),
        ("scans/001.png,hair,1,,2", "later sidelong"),
    ],
)
def test_a_malformed_review_names_its_row(line, message, phantoms, tmp_path):
    (tmp_path / "r.csv").write_text(f"image,cue,has,nature,format\nscans/000.png,hair,1,,\n{line}\n")
    with pytest.raises(sidelong.InputError, match=f"Row 3 of .*r.csv.*{message}"):
        read_review(load_dataset(phantoms, ReadOptions()), tmp_path / "r.csv")


def test_a_table_typed_by_hand(phantoms, tmp_path):
    (tmp_path / "r.csv").write_text(
        "My review;;\n\nImage;Cue;Has\n000.png; chest  drain;Yes\n;;\nscans\\001.PNG;Chest drain;0,0\n"
    )
    review = read_review(load_dataset(phantoms, ReadOptions()), tmp_path / "r.csv")
    assert {name: own.marks for name, own in review.taught.items()} == {"chest drain": {0: True, 1: False}}
