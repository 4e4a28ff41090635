from fnmatch import fnmatchcase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from saving import by_name, load, said, table, tree

from sidelong.errors import InputError
from sidelong.io.sources.paths import Paths


@pytest.fixture
def manifest(tmp_path):
    tree(tmp_path, "files/p10/p1007/003.jpg", "files/p11/p1108/040.jpg", "outlines/003_mask.png")
    return table(tmp_path / "m.csv", "subject_id,scan,label", (1007, 3, "a"), (1108, 40, "b"), ("", 5, "b"))


@pytest.mark.parametrize(
    "template",
    [
        "files/p{subject_id:.2}/p{subject_id}/{scan:03}.jpg",
        "files/*/p{Subject ID}/*{scan}.*",
        "files/p{subject_id:.2}/p{subject_id}",
        "p{subject_id}/{scan:03d}",
    ],
)
def test_a_template_makes_the_path_of_each_row(manifest, template):
    dataset = load(manifest, image=template, mask="outlines/{scan:03}_mask.png")
    assert [sample.path.name for sample in dataset.samples] == ["003.jpg", "040.jpg"]
    assert (dataset.groups, list(map(bool, dataset.lesions))) == (["1007", "1108"], [True, False])
    assert load(manifest.parent, metadata=manifest, image=template).labels == ["a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"image": "{subject}.jpg"}, "Did you mean 'subject_id'"),
        ({"image": "{scan}/{x.jpg"}, "brace"),
        ({"image": "{scan.__class__}"}, "no column"),
        ({"image": "x/{scan}.jpg"}, "x/3.jpg: the file is missing"),
        ({"image": "{scan:03}", "mask": "none/{scan}.png"}, "--mask names no file"),
    ],
)
def test_a_wrong_template_is_explained(manifest, options, message):
    with pytest.raises(InputError, match=message):
        load(manifest, **options)


def test_a_star_matches_as_in_a_shell(tmp_path):
    names = [first + second for first in ("a", "b", "ab", "ba") for second in ("", "a", "bb", "_a")]
    for name in names:
        (tmp_path / name).touch()
    paths = Paths(tmp_path)

    @settings(derandomize=True, database=None)
    @given(st.text("ab_*", min_size=1, max_size=5))
    def check(pattern):
        assert {path.name for path in paths.matching(pattern)} == {
            n for n in names if fnmatchcase(n, pattern)
        }

    check()


def test_bare_names_of_images_and_masks_are_found_below_the_table(tmp_path):
    tree(tmp_path / "scans-images_and_masks", "1.png", "1_mask.png", "2.png")
    dataset = load(
        table(tmp_path / "m.csv", "Image_filename,label,mask", ("1.png", "a", "1_mask.png"), ("2.png", "b"))
    )
    assert [lesion.parts[0].path.is_file() if lesion else None for lesion in dataset.lesions] == [True, None]


def test_a_folder_of_masks_elsewhere(tmp_path):
    tree(
        tmp_path, "data/a/1.png", "data/b/1.png", "data/b/2.png", "masks/b/1.png", "masks/2_segmentation.png"
    )
    dataset = load(tmp_path / "data", mask=str(tmp_path / "masks"))
    assert by_name(dataset, map(bool, dataset.lesions)) == {
        "a/1.png": False,
        "b/1.png": True,
        "b/2.png": True,
    }


@pytest.mark.parametrize(
    "legend", [[("Legend",), ("0", "benign"), ("1", "malignant")], [("0 = benign", "1 = not")]]
)
def test_a_legend_under_a_manifest_is_left_out_but_a_lost_file_is_not(tmp_path, legend):
    tree(tmp_path, "IMD002.png", "IMD003.png")
    dataset = load(
        table(tmp_path / "m.csv", "image,label", ("IMD002", 0), ("IMD003", 1), ("IMD004", 1), *legend)
    )
    assert ([file.image for file in dataset.skipped], dataset.labels) == (["IMD004"], ["0", "1"])
    assert "left out" in said(dataset)
