import json
from functools import partial

import pandas as pd
import pytest
from PIL import Image

import sidelong
from sidelong.cli import run
from sidelong.commands.compare.sharing import _numbered_apart
from sidelong.synthetic.phantoms import write_phantoms


@pytest.fixture(scope="module")
def compare(phantoms, tiny_backbone):
    return partial(sidelong.compare, root=phantoms.parent, backbone=tiny_backbone, no_images=True)


def test_two_scanners_are_told_apart_by_the_ring_without_labels(compare, phantoms):
    first, second = (own[["image"]] for _, own in pd.read_csv(phantoms).groupby("scanner"))
    result = compare(first, second)
    assert (result.verdict, result.attributes[0].points_to, result.label_cues) == ("found", "table 2", None)
    assert result.attributes[0].kind == "mark" and (result.overlap.images, result.overlap.patients) == (0, 0)


def test_shared_images_and_patients_are_counted_and_kept_out(compare, phantoms, tmp_path):
    table = pd.read_csv(phantoms)[["image", "group"]]
    first, second = table[:40], table[38:].copy()
    Image.open(phantoms.parent / first.image[5]).transpose(Image.Transpose.ROTATE_90).save(
        tmp_path / "turned.jpg", quality=90
    )
    second.loc[80] = str(tmp_path / "turned.jpg"), "P005"
    second.loc[50, "group"] = "P007"
    result = compare(first, second, tmp_path / "out")
    assert (result.overlap.images, result.overlap.patients) == (3, 4) and result.verdict != "found"
    assert len(result.images) == 77 and sidelong.load(tmp_path / "out") == result
    same = compare(first, first)
    assert (same.verdict, same.overlap.images, len(same.images)) == ("inconclusive", 40, 0)


def test_a_cue_in_two_unrelated_sets_survives_and_their_numbering_is_no_overlap(
    phantoms, tiny_backbone, tmp_path
):
    other = write_phantoms(tmp_path / "other", patients=60, seed=1)
    assert (
        run(
            [
                "compare",
                str(phantoms),
                str(other),
                "--out",
                str(tmp_path / "out"),
                "--backbone",
                tiny_backbone,
            ]
        )
        == 0
    )
    stored = json.loads((tmp_path / "out" / "result.json").read_text())
    assert (stored["format"], stored["overlap"]) == (1, {"images": 0, "patients": 0}) and stored[
        "verdict"
    ] != "found"
    assert [(cue["survives"], cue["points_to"]) for cue in stored["label_cues"]] == [(True, "malignant")]
    assert "--patient-ids shared" in stored["notes"][0]


@pytest.mark.parametrize(
    ("first", "second", "apart"),
    [
        (range(1, 100), range(1, 40), True),
        (range(1001, 1100), range(1001, 1060), True),
        (range(1, 300, 2), range(1, 300, 3), True),
        (range(1, 100), range(98, 200), False),
        ([*range(1, 200, 2), 8, 12], range(2, 200, 2), False),
        ([17_403_311, 10_002_013, 15_110_207], [15_110_207, 12_000_001, 19_888_320], False),
    ],
)
def test_whether_ids_are_alike_only_by_being_numbered_from_the_start(first, second, apart):
    assert (
        _numbered_apart(*(dict.fromkeys(f"case {number}" for number in own) for own in (first, second)))
        == apart
    )
