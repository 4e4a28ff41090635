import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from miniatures import relative_runs
from saving import load, picture, rasters, region, said, scan, table, tree

from sidelong.errors import InputError
from sidelong.io.annotations.table import RunCode
from sidelong.io.formats.file_sample import Header

BOX = (24, 8, 48, 20)


def absolute_runs(inside, order="F"):
    edges = np.flatnonzero(np.diff(inside.ravel(order), prepend=False, append=False)) + 1
    edges[1::2] -= edges[::2]
    return " ".join(map(str, edges))


def read(root, header, *cells, **options):
    path = table(tree(root, "x.png", "y.png") / "t.csv", f"id,{header}", ("x", *cells), ("y",))
    return load(root, annotations=path, **options)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("xmin,ymin,xmax,ymax", BOX),
        ("X_min,Y_min,X_max,Y_max", BOX),
        ("x1,x2,y1,y2", (24, 48, 8, 20)),
        ("x,y,width,height", (24.0, 8.0, 24.0, 12.0)),
        ("Bbox [x,y,w,h]", (24, 8, 24, 12)),
        ("x_center,y_center,w,h", (36 / 64, 14 / 48, 24 / 64, 12 / 48)),
        ("width,height,bbox_x,bbox_y,bbox_width,bbox_height", (64, 48, 24, 8, 24, 12)),
        ("width,height,xmin,ymin,xmax,ymax", (256, 96, 96, 16, 192, 40)),
        ("width,height,xmin,ymin,xmax,ymax", (2992, 2991, *BOX)),
        ("bbox", ["[24, 8, 24, 12]"]),
        ("bbox", ["24 8 48 20"]),
        ("boxes_xyxy", ["[[24, 8, 30, 20], [30, 8, 48, 20]]"]),
        ("EncodedPixels", [relative_runs(region(BOX))]),
        ("rle", [absolute_runs(region(BOX))]),
        ("segmentation", [absolute_runs(region(BOX), "C")]),
    ],
)
def test_every_way_of_writing_a_region_gives_the_same_pixels(tmp_path, header, cells):
    dataset = read(tmp_path, header, *cells)
    assert np.array_equal(rasters(dataset), [region(BOX), region((0, 0, 0, 0))])
    assert (dataset.labels, dataset.warnings) == (["lesion", "no lesion"], [])


@settings(derandomize=True, database=None, max_examples=60)
@given(arrays(bool, (5, 7)).filter(np.any), st.sampled_from(["relative", "columns", "rows"]))
def test_any_mask_survives_its_run_lengths(inside, form):
    text = relative_runs(inside) if form == "relative" else absolute_runs(inside, "FC"[form == "rows"])
    shape = RunCode(form == "relative", form == "rows").shape(
        np.array(text.split(), int), Header(format="", width=7, height=5)
    )
    shape.paint(painted := np.zeros_like(inside), (0, 0, 7, 5))
    assert np.array_equal(painted, inside)


def test_on_square_images_the_direction_is_said_and_can_be_set(tmp_path):
    inside = region(BOX, 64, 64)
    picture(tmp_path / "x.png", scan(0, 64, 64))
    path = table(tmp_path / "m.csv", "image,drawn", ("x.png", absolute_runs(inside, "C")))
    assert "--run-order rows" in said(load(path, labelled=False, mask="drawn"))
    assert np.array_equal(rasters(load(path, labelled=False, mask="drawn", run_order="rows"))[0], inside)


def test_a_row_for_each_box_lists_the_images_findings(tmp_path):
    rows = [
        ("x", "Mass", 24, 8, 30, 20),
        ("x", "Nodule", 30, 8, 48, 20),
        ("y", "No Finding"),
        ("z", "Nodule", *BOX),
    ]
    path = table(tree(tmp_path, "x.png", "y.png", "z.png") / "t.csv", "file,label,x0,y0,x1,y1", *rows)
    for source, options in (
        (path, {"annotations": path}),
        (path, {"mask": "x0,y0,x1,y1"}),
        (tmp_path, {"annotations": path, "label": "label"}),
    ):
        dataset = load(source, positive="Nodule", **options)
        assert dataset.labels == ["Mass|Nodule", "No Finding", "Nodule"]
        assert np.array_equal(rasters(dataset)[0], region(BOX))
        assert "x0" not in dataset.metadata.column_names


@pytest.mark.parametrize(
    ("header", "good", "bad", "reason"),
    [
        ("x,y,w,h", (24, 8, 24, 12), (24, "", 24, 12), "a coordinate is missing"),
        ("rle", ["1200 9 1248 9"], ["1200 9 1248"], "not pairs"),
        ("rle", ["1200 9 1248 9"], ["1200 9 99999 9"], "go past the image"),
        ("rle", ["1200 9 1248 9"], ["1200 9 1203 9"], "overlap"),
    ],
)
def test_a_malformed_row_skips_its_image_alone(tmp_path, header, good, bad, reason):
    rows = [("x", *good), ("y", *good), ("z", *bad)]
    path = table(tree(tmp_path, "x.png", "y.png", "z.png") / "t.csv", f"id,{header}", *rows)
    [skipped] = load(tmp_path, labelled=False, annotations=path).skipped
    assert skipped.image == "z.png" and reason in skipped.reason


def test_boxes_that_cannot_be_placed_are_refused(tmp_path):
    with pytest.raises(InputError, match="has no regions"):
        read(tmp_path, "a,b", 1, 2)
    with pytest.raises(InputError, match="bbox_xywh or bbox_xyxy"):
        read(tmp_path, "bbox", "[4, 4, 20, 20]")
    with pytest.raises(InputError, match="drawn on larger pictures"):
        read(tmp_path, "bbox_xyxy", "[[20, 20, 90, 90], [10, 10, 200, 30], [100, 90, 120, 99]]")
