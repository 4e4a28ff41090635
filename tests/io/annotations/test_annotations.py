import base64
import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from matplotlib.path import Path as Outline
from PIL import Image
from saving import (
    BOX,
    HEIGHT,
    KINDS,
    WIDTH,
    annotate,
    by_name,
    coco_runs,
    load,
    made,
    one,
    picture,
    rasters,
    region,
    said,
    scan,
    table,
    tree,
)

from sidelong.errors import InputError
from sidelong.io.annotations.json_formats import read_coco
from sidelong.io.annotations.shapes import Polygon, Shapes

OTHER = (40, 30, 64, 48)
SQUARE = [[10, 10], [30, 10], [30, 30], [10, 30]]


def annotated(root, kind, images, unlisted=()):
    tree(root / "images", *images, *unlisted)
    return annotate(kind, root / "labels", {name: (WIDTH, HEIGHT, shapes) for name, shapes in images.items()})


def drawn(root, name, content, **options):
    """The dataset of one image with this annotation file."""
    made(root / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return one(picture(root / "a.png"), annotations=root / name, **options)


@pytest.mark.parametrize("kind", KINDS)
def test_every_format_gives_the_same_regions_and_labels(tmp_path, kind):
    images = {"a.png": [("mass", BOX), ("clip", OTHER)], "b.png": [("clip", OTHER)], "c.png": []}
    path = annotated(tmp_path, kind, images)
    dataset = load(tmp_path / "images", annotations=path)
    assert dataset.labels == ["clip|mass", "clip", "no lesion"]
    assert dataset.comparisons[0].y.tolist() == [1, 1, 0]
    assert np.array_equal(rasters(dataset), [region() | region(OTHER), region(OTHER), region((0, 0, 0, 0))])
    chosen = load(tmp_path / "images", annotations=path, categories="Mass")
    assert chosen.labels == ["mass", "no lesion", "no lesion"]
    assert np.array_equal(rasters(chosen)[0], region())
    assert not dataset.warnings


@pytest.mark.parametrize("kind", KINDS)
def test_a_degenerate_shape_gives_a_warning(tmp_path, kind):
    flat = (4, 4, 5, 5) if kind == "voc" else (5, 5, 5, 5)
    path = annotated(tmp_path, kind, {"a.png": [("mass", BOX)], "b.png": [("mass", flat)], "c.png": []})
    dataset = load(tmp_path / "images", annotations=path)
    assert not rasters(dataset)[1].any()
    assert (
        len(dataset.warnings) == 1 and "Degenerate" in dataset.warnings[0] and "b.png" in dataset.warnings[0]
    )


@pytest.mark.parametrize("kind", KINDS)
def test_no_annotation_is_told_apart_from_no_match(tmp_path, kind):
    path = annotated(tmp_path, kind, {"a.png": [("mass", BOX)], "b.png": [], "c.png": [("mass", BOX)]})
    (tmp_path / "images/c.png").rename(tmp_path / "images/renamed.png")
    dataset = load(tmp_path / "images", annotations=path)
    assert by_name(dataset, dataset.labels) == {"a.png": "mass", "b.png": "no lesion"}
    assert [file.image for file in dataset.skipped] == ["renamed.png"]
    assert "No image matches the annotations for c." in said(dataset)


@pytest.mark.parametrize("kind", ["coco box", "voc", "yolo box", "labelme polygon"])
def test_where_only_lesions_are_annotated_the_other_images_have_none(tmp_path, kind):
    dataset = load(
        tmp_path / "images", annotations=annotated(tmp_path, kind, {"a.png": [("mass", BOX)]}, ["b.png"])
    )
    assert dataset.labels == ["mass", "no lesion"]
    assert "Taken to have no lesion" in said(dataset)


def test_a_forgotten_image_does_not_become_a_third_class(tmp_path):
    path = annotated(tmp_path, "voc", {"a.png": [("benign", BOX)], "b.png": [("malignant", BOX)]}, ["c.png"])
    dataset = load(tmp_path / "images", annotations=path)
    assert (dataset.labels, dataset.comparisons[0].positive) == (["benign", "malignant"], "malignant")


@pytest.mark.parametrize("kind", ["coco box", "voc", "yolo box", "labelme polygon"])
def test_images_of_one_name_keep_their_own_annotations(tmp_path, kind):
    images = {"a/1.png": [("x", BOX)], "b/1.png": [("x", OTHER)], "a/2.png": [("x", BOX)]}
    path = annotated(tmp_path, kind, images, ["b/2.png"])
    (tmp_path / "images/a/2.png").unlink()
    dataset = load(tmp_path / "images", annotations=path)
    assert dataset.labels == ["a", "b", "b"]
    assert np.array_equal(rasters(dataset)[:2], [region(), region(OTHER)])
    assert dataset.lesions[2] is None


@pytest.mark.parametrize(
    ("images", "file"),
    [
        ("{s}2017", "annotations/instances_{s}2017.json"),
        ("{s}", "{s}/_annotations.coco.json"),
        ("images/{s}", "{s}.json"),
    ],
)
def test_a_coco_file_for_each_split(tmp_path, images, file):
    for split, shapes in (("train", [("x", BOX)]), ("val", [])):
        tree(tmp_path, f"{images.format(s=split)}/1.png")
        annotate("coco box", tmp_path, {"1.png": (WIDTH, HEIGHT, shapes)}).rename(
            made(tmp_path / file.format(s=split))
        )
    dataset = load(tmp_path, annotations=tmp_path)
    assert (dataset.splits, dataset.labels) == (["train", "val"], ["x", "no lesion"])


def test_a_name_that_fits_two_images_is_refused(tmp_path):
    path = annotate("coco box", tmp_path, {"1.png": (WIDTH, HEIGHT, [("x", BOX)])})
    with pytest.raises(InputError, match=r"could be for a/1\.png, b/1\.png"):
        load(tree(tmp_path, "a/1.png", "b/1.png"), annotations=path)


def test_a_yolo_dataset_with_its_yaml(tmp_path):
    tree(tmp_path, "images/train/1.jpg", "images/val/1.jpg")
    made(tmp_path / "labels/train/1.txt").write_text("1 0.375 0.33333 0.375 0.33333 0.93\n")
    (tmp_path / "data.yaml").write_text("names:\n  0: cyst\n  1: tumour\n")
    (tmp_path / "train.txt").write_text("./images/train/1.jpg\n")
    dataset = load(tmp_path, annotations=tmp_path / "data.yaml")
    assert (dataset.labels, dataset.splits, dataset.warnings) == (
        ["tumour", "no lesion"],
        ["train", "val"],
        [],
    )
    assert np.array_equal(rasters(dataset)[0], region())


def test_a_stale_name_inside_a_file_does_not_mislead(tmp_path):
    path = annotated(tmp_path, "voc", {"a.png": [("x", BOX)], "b.png": []})
    (path / "gone.xml").write_text((path / "a.xml").read_text().replace("a.png", "b.png"))
    (path / "a.xml").rename(path / "0001.xml")
    assert load(tmp_path / "images", annotations=path).labels == ["x", "no lesion"]


def test_annotation_files_in_the_mask_column(tmp_path):
    path = annotated(tmp_path, "geojson", {"a.png": [("x", BOX)]})
    (path / "a.geojson").rename(tmp_path / "outline.geojson")
    dataset = load(
        table(tmp_path / "m.csv", "image,mask", ("images/a.png", "outline.geojson")), labelled=False
    )
    assert np.array_equal(rasters(dataset)[0], region())


def test_shapes_follow_a_resized_or_turned_image_but_not_another_shape(tmp_path):
    path = annotate(
        "coco polygon", tmp_path, {"a.png": (2 * WIDTH, 2 * HEIGHT, [("x", [2 * e for e in BOX])])}
    )
    assert np.array_equal(rasters(one(picture(tmp_path / "a.png"), annotations=path))[0], region())
    tags = Image.Exif()
    tags[0x0112] = 6
    turned = one(picture(tmp_path / "a.png", exif=tags), annotations=path)
    assert np.array_equal(rasters(turned)[0], np.rot90(region(), -1))
    with pytest.raises(InputError, match=r"instances\.json.* is 128 × 96.*a\.png is 64 × 64"):
        one(picture(tmp_path / "a.png", scan(0, 64, 64)), annotations=path)


@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=60)), st.booleans())
def test_run_lengths_agree_with_pycocotools(inside, compressed):
    runs = {"size": inside.shape, "counts": coco_runs(inside, compressed)}
    document = {
        "images": [{"id": 1, "file_name": "a"}],
        "annotations": [{"image_id": 1, "category_id": 1, "segmentation": runs}],
    }
    [(_, shape)] = read_coco(document, None)[0].shapes
    assert np.array_equal(Shapes((shape,), (0, 0, *inside.shape[::-1])).raster(*inside.shape), inside)


@given(st.integers(0, 10**6))
def test_a_polygon_covers_the_pixels_whose_centres_it_holds(seed):
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 9, endpoint=False)
    ring = rng.uniform(0, 48, 2) + rng.uniform(3, 30, (9, 1)) * np.column_stack(
        [np.cos(angles), np.sin(angles)]
    )
    centres = np.indices((WIDTH, HEIGHT)).reshape(2, -1).T + 0.5
    expected = Outline(ring).contains_points(centres).reshape(WIDTH, HEIGHT).T
    assert np.array_equal(Shapes((Polygon.of(ring),), (0, 0, WIDTH, HEIGHT)).raster(HEIGHT, WIDTH), expected)


def test_labelme_circles_and_masks(tmp_path):
    patch = base64.b64encode(picture(tmp_path / "patch.png", np.eye(5, dtype=bool)).read_bytes()).decode()
    shapes = [
        {"label": "circle", "shape_type": "circle", "points": [[20, 20], [30, 20]]},
        {"label": "mask", "shape_type": "mask", "points": [[40, 3], [44, 7]], "mask": patch},
    ]
    document = {"shapes": shapes, "imageWidth": WIDTH, "imageHeight": HEIGHT}
    y, x = np.indices((HEIGHT, WIDTH)) + 0.5
    assert np.array_equal(
        rasters(drawn(tmp_path, "a.json", document, categories="circle"))[0], np.hypot(x - 20, y - 20) < 10
    )
    marked = rasters(drawn(tmp_path, "a.json", document, categories="mask"))[0]
    assert np.argwhere(marked).tolist() == [[3 + n, 40 + n] for n in range(5)]


def test_geojson_holes_and_parts(tmp_path):
    rings = [
        [SQUARE, [[15, 15], [20, 15], [20, 20], [15, 20]]],
        [[[40, 30, 0], [64, 30, 0], [64, 48, 0], [40, 48, 0]]],
    ]
    features = [
        {"type": "Feature", "geometry": {"type": "MultiPolygon", "coordinates": rings}, "properties": None}
    ]
    expected = region((10, 10, 30, 30)) & ~region((15, 15, 20, 20)) | region(OTHER)
    assert np.array_equal(rasters(drawn(tmp_path, "a.geojson", features))[0], expected)


@pytest.mark.parametrize(
    ("frame", "point"),
    [
        (
            "<ASAP_Annotations><Annotations><Annotation><Coordinates>{}</Coordinates>"
            "</Annotation></Annotations></ASAP_Annotations>",
            '<Coordinate X="{},0" Y="{},0"/>',
        ),
        (
            '<Annotations><Annotation Id="1"><Regions><Region><Vertices>{}</Vertices>'
            "</Region></Regions></Annotation></Annotations>",
            '<Vertex X="{}" Y="{}"/>',
        ),
        (
            "<annotation><object><name>x</name><polygon>{}</polygon></object></annotation>",
            "<pt><x>{}</x><y>{}</y></pt>",
        ),
    ],
)
def test_xml_polygons(tmp_path, frame, point):
    text = frame.format("".join(point.format(*corner) for corner in SQUARE))
    assert np.array_equal(rasters(drawn(tmp_path, "a.xml", text))[0], region((10, 10, 30, 30)))


@pytest.mark.parametrize("kind", ["coco polygon", "voc", "yolo box", "labelme polygon"])
@pytest.mark.parametrize(
    ("encoding", "name"),
    [("utf-8", "mass 既凡毕脚"), ("utf-8-sig", "lésion"), ("utf-16", "lésion"), ("cp1252", "lésion")],
)
def test_encodings(tmp_path, kind, encoding, name):
    path = annotated(tmp_path, kind, {"a.png": [("mass", BOX)], "b.png": []})
    for file in (tmp_path / "labels").iterdir():
        file.write_text(file.read_text().replace("mass", name), encoding, newline="\r\n")
    assert load(tmp_path / "images", annotations=path).labels == [name, "no lesion"]


def with_runs(counts):
    runs = {"size": [HEIGHT, WIDTH], "counts": counts}
    return {
        "images": [{"id": 1, "file_name": "a.png"}],
        "annotations": [{"image_id": 1, "category_id": 1, "segmentation": runs}],
    }


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "0 20 20 10 10", "line 1.*not be pixels"),
        ("a.txt", "0 0.5 0.5 0.1 0.1\n0 0.5", "line 2.*too few"),
        ("a.txt", "0 nan 0.5 0.1 0.1", "line 1"),
        ("a.json", '{"images": [', "cannot be read"),
        ("a.json", "", "is empty"),
        ("a.json", {"hello": 1}, "is not COCO"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", {"images": [{"id": 1}], "annotations": []}, "lacks the field 'file_name'"),
        ("a.json", with_runs([5, 5]), "does not fill"),
        ("a.json", with_runs("~~"), "is damaged"),
        ("a.json", {"shapes": [{"points": [[1, 2, 3], [4, 5, 6]]}]}, "not pairs"),
        ("a.xml", "<annotation><object><bndbox/></object></annotation>", "coordinate is missing"),
        (
            "a.xml",
            '<!DOCTYPE a [<!ENTITY x "mass">]><annotation><filename>&x;</filename></annotation>',
            "entities",
        ),
        ("b.xml", "<annotation/>", "match no image"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_annotations_are_refused_with_the_cause(tmp_path, name, content, message):
    with pytest.raises(InputError, match=rf"{name}.*{message}"):
        drawn(tmp_path, name, content)


def test_one_damaged_file_skips_only_its_image(tmp_path):
    path = annotated(tmp_path, "voc", {"a.png": [("x", BOX)], "b.png": [], "c.png": []})
    (path / "c.xml").write_text("<annotation><obj")
    dataset = load(tmp_path / "images", annotations=path)
    assert dataset.labels == ["x", "no lesion"]
    assert [file.reason.partition(":")[0] for file in dataset.skipped] == ["its annotations c.xml"]
    with pytest.raises(InputError, match=r"--categories y is not among the annotations, which have x \(1\)"):
        load(tmp_path / "images", annotations=path, categories="y")


def test_the_blood_smears(shared):
    root = shared / "blood-smears"
    dataset = load(root, annotations=root / "Annotations", categories="Platelets")
    assert len(dataset.samples) == 45 and set(dataset.labels) == {"Platelets", "no lesion"}
    assert "00338" in dataset.warnings[0] and "00343" in dataset.warnings[0]
