import pytest
from saving import annotate, load, made, one, table, tree

from sidelong.errors import InputError

IMAGES = {"a/1.png": (64, 48, [("mass", (20, 8, 36, 24))]), "b/2.png": (64, 48, [])}


@pytest.fixture
def root(tmp_path):
    table(
        tree(tmp_path, *IMAGES) / "m.csv", "image,label,view", ("a/1.png", "a", "PA"), ("b/2.png", "b", "PA")
    )
    return tmp_path


@pytest.mark.parametrize("source", ["", "m.csv"])
@pytest.mark.parametrize("kind", ["coco", "cvat", "voc"])
def test_annotations_that_lie_unused_are_named_with_the_flag_that_uses_them(root, source, kind):
    if kind == "cvat":
        image = (
            '<image name="a/1.png" width="64" height="48"><box label="m" xtl="20" ytl="8" xbr="36" ybr="24"/>'
        )
        (root / "export.xml").write_text(f"<annotations><version>1.1</version>{image}</image></annotations>")
    else:
        annotate("coco boxes" if kind == "coco" else kind, root, IMAGES)
    (root / "about.json").write_text('{"licence": "CC BY"}')
    [warning] = load(root / source).warnings
    assert "about.json" not in warning
    assert load(root / source, annotations=warning.split("--annotations ")[1].rstrip(".")).lesions[0]


def test_boxes_in_a_table_are_named_but_not_used_unasked(root):
    rows = [("a/1.png", "a", 20, 8, 5, 5), ("b/2.png", "b", 30, 8, 5, 5)]
    for source in (table(root / "m.csv", "image,label,x,y,width,height", *rows), root):
        dataset = load(source)
        assert not any(dataset.lesions) and f"--annotations {root / 'm.csv'}" in dataset.warnings[0]


@pytest.mark.parametrize(
    ("name", "export"),
    [
        ("x.vsi", "OME-TIFF"),
        ("x.ndpa", "GeoJSON"),
        ("x.roi", "Create Mask"),
        ("x.MNC", "NIfTI"),
        ("x.heic", "PNG"),
    ],
)
def test_a_known_format_that_is_not_read_is_named_with_its_export(root, name, export):
    path = made(root / "a" / name)
    path.write_bytes(b"xx")
    assert export in load(root).skipped[0].reason
    for attempt in (lambda: load(path), lambda: one(path), lambda: one(root / "a/1.png", path)):
        with pytest.raises(InputError, match=export):
            attempt()


@pytest.mark.parametrize(
    ("source", "options"),
    [
        ("m.csv", {"where": "view=PA,LL"}),
        ("m.csv", {"where": "view!=lateral"}),
        ("m.csv", {"window": (0, 9)}),
        ("m.csv", {"slices": 3}),
        ("m.csv", {"regions": 3}),
        ("m.csv", {"resolution": 2}),
        ("m.csv", {"metadata_key": "id"}),
        ("m.csv", {"run_order": "rows"}),
        ("m.csv", {"sheet": "2"}),
        ("", {"sheet": "2"}),
        ("", {"root": "."}),
        ("", {"image": "file"}),
    ],
)
def test_a_flag_that_matches_nothing_is_warned_of(root, source, options):
    [warning] = load(root / source, **options).warnings
    assert f"--{next(iter(options))}".replace("_", "-") in warning


def test_a_manifests_unused_masks_are_named(tmp_path):
    tree(tmp_path, "1.png", "2.png", "masks/1.png", "masks/2.png")
    rows = [(f"{n}.png", n, f"masks/{n}.png") for n in (1, 2)]
    assert "'Mask_file'" in load(table(tmp_path / "m.csv", "image,label,Mask_file", *rows)).warnings[0]
    bare = load(table(tmp_path / "m.csv", "image,label", *(row[:2] for row in rows)))
    assert any("--mask" in note and "masks was not used" in note for note in bare.notes)
