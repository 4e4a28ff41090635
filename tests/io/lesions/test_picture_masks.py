import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from saving import (
    annotate,
    exif,
    load,
    one,
    picture,
    rasters,
    region,
    said,
    stored_for,
    with_lesion,
)

from sidelong.errors import InputError
from sidelong.io.lesions.categories import parse_label_map

MASS, CLIP = region(), region((40, 32, 56, 40))
COLOURS = {"Mass": (255, 96, 55), "Surgical clip": (51, 221, 255)}
LABEL_MAPS = {
    "labelmap.txt": lambda value, name, r, g, b: f"{name}:{r},{g},{b}::",
    "label_colors.txt": lambda value, name, r, g, b: f"{r} {g} {b}\t{name}",
    "class_dict.csv": lambda value, name, r, g, b: f"{name},{r},{g},{b}",
    "snap.label": lambda value, name, r, g, b: f' {value}  {r} {g} {b}   1  1  1   "{name}"',
    "slicer.ctbl": lambda value, name, r, g, b: f"{value} {name.replace(' ', '_')} {r} {g} {b} 255",
}


def painted(ground, mode="RGB"):
    image = Image.fromarray((MASS + 2 * CLIP).astype(np.uint8))
    if mode != "L":
        image.putpalette(np.ravel([ground, *COLOURS.values()]).tolist())
    return image.convert(mode)


def label_map(folder, name, ground):
    rows = enumerate({"background": ground, **COLOURS}.items())
    lines = [LABEL_MAPS[name](value, label, *colour) for value, (label, colour) in rows]
    (folder / name).write_text("\r\n".join(["# label:color_rgb:parts:actions", *lines]))


@pytest.mark.parametrize("ground", [(0, 0, 0), (0, 200, 255)])
@pytest.mark.parametrize(
    ("mode", "suffix"), [("RGB", "png"), ("RGBA", "png"), ("P", "png"), ("L", "png"), ("P", "tif")]
)
def test_a_label_map_names_colours_and_the_background(tmp_path, ground, mode, suffix):
    image, mask = picture(tmp_path / "a.png"), picture(tmp_path / f"masks/a.{suffix}", painted(ground, mode))
    label_map(tmp_path, "labelmap.txt", ground)
    asked = {(): MASS | CLIP, "mass": MASS, "2": CLIP, "Mass,surgical clip": MASS | CLIP}
    for categories, expected in (
        asked | ({} if mode == "L" else {"255,96,55": MASS, "#33ddff": CLIP})
    ).items():
        assert np.array_equal(rasters(one(image, mask, categories=categories))[0], expected), categories
    with pytest.raises(InputError, match=r"'cyst' is not a mask value.*Mass, Surgical clip"):
        one(image, mask, categories="cyst")


@given(
    st.sampled_from(list(LABEL_MAPS)),
    st.lists(st.tuples(*[st.integers(0, 255)] * 3), max_size=5),
    st.from_regex(r"[A-Zé][a-z0-9-]{0,8}", fullmatch=True),
)
def test_each_tools_label_map(name, colours, stem):
    labels = [(f"{stem}{value}", value, colour) for value, colour in enumerate(colours)]
    lines = [LABEL_MAPS[name](value, label, *colour) for label, value, colour in labels]
    assert parse_label_map("\n".join(["name,r,g,b", *lines])) == labels


@pytest.mark.parametrize("ground", [(0, 0, 0), (68, 1, 84), (255, 255, 255)])
def test_colours_without_a_label_map(tmp_path, ground):
    image, mask = picture(tmp_path / "a.png"), picture(tmp_path / "m.png", painted(ground))
    assert np.array_equal(rasters(one(image, mask))[0], MASS | CLIP)
    assert np.array_equal(rasters(one(image, mask, categories="255,96,55"))[0], MASS)
    assert "Every mask is empty" in one(image, mask, categories="255,0,0").warnings[0]
    with pytest.raises(InputError, match="51,221,255 or 255,96,55"):
        one(image, mask, categories="255")


def test_three_numbers_are_values_in_a_grey_or_palette_mask(tmp_path):
    for mode in "LP":
        mask = picture(tmp_path / "m.png", painted((0, 0, 0), mode))
        assert np.array_equal(rasters(one(picture(tmp_path / "a.png"), mask, categories="2,3,4"))[0], CLIP)


def test_colour_masks_saved_as_jpeg(tmp_path):
    image = picture(tmp_path / "a.png")
    pixels = (MASS[..., None] * (255, 96, 55) + CLIP[..., None] * (0, 0, 110)).astype(np.uint8)
    mask = picture(tmp_path / "m.jpg", pixels, quality=90, subsampling=0)
    for categories, expected in (((), MASS | CLIP), ("255,96,55", MASS)):
        assert (rasters(one(image, mask, categories=categories))[0] != expected).sum() < 10


def test_a_voc_export_is_read_by_class(tmp_path):
    picture(tmp_path / "JPEGImages/a.jpg")
    picture(tmp_path / "SegmentationClass/a.png", painted((0, 0, 0)))
    picture(tmp_path / "SegmentationObject/a.png", (CLIP[..., None] * COLOURS["Mass"]).astype(np.uint8))
    label_map(tmp_path, "labelmap.txt", (0, 0, 0))
    assert np.array_equal(rasters(load(tmp_path, labelled=False, categories="Mass"))[0], MASS)


@pytest.mark.parametrize("form", ["pages", "samples", "imagej", "rgba", "background first"])
def test_a_picture_with_a_channel_for_each_class(tmp_path, form):
    none = MASS & False
    stack = (
        np.array([~(MASS | CLIP)] * (form == "background first") + [MASS, none, none, CLIP], np.uint8) * 255
    )
    mask = tmp_path / ("m.png" if form == "rgba" else "m.tif")
    if form == "rgba":
        picture(mask, np.dstack(stack))
    elif form == "samples":
        tifffile.imwrite(mask, np.dstack(stack), photometric="minisblack", planarconfig="contig")
    else:
        axes = {"axes": "CYX"} if form == "imagej" else None
        tifffile.imwrite(mask, stack, photometric="minisblack", imagej=form == "imagej", metadata=axes)
    image = picture(tmp_path / "a.png")
    assert np.array_equal(rasters(one(image, mask))[0], MASS | CLIP)
    assert np.array_equal(rasters(one(image, mask, categories="4"))[0], CLIP)


@pytest.mark.parametrize("code", [2, 3, 6, 8])
@pytest.mark.parametrize("kind", ["mask", "coco box", "yolo box", "geojson"])
@pytest.mark.parametrize("drawn_on", ["shown", "stored"])
def test_masks_and_shapes_drawn_before_or_after_an_exif_turn(tmp_path, code, kind, drawn_on):
    box = (4, 6, 20, 18)
    shown = region(box)
    image = picture(tmp_path / "a.png", stored_for(with_lesion(shown), code), exif=exif(code))
    inside = shown if drawn_on == "shown" else stored_for(shown.astype(np.uint8), code) > 0
    (y0, x0), (y1, x1) = np.argwhere(inside)[[0, -1]].tolist()
    if kind == "mask":
        dataset = one(image, picture(tmp_path / "m.png", inside))
    else:
        drawing = {"a.png": (*inside.shape[::-1], [("x", (x0, y0, x1 + 1, y1 + 1))])}
        dataset = one(image, annotations=annotate(kind, tmp_path / "drawn", drawing))
    assert np.array_equal(rasters(dataset)[0], shown) and not dataset.warnings


@pytest.mark.parametrize("stored", [range(8), range(4)], ids=["all", "half"])
def test_faint_lesions_follow_the_clear_ones_unless_those_disagree(tmp_path, stored):
    for n in range(8):
        picture(tmp_path / f"{n}.png", stored_for(with_lesion(MASS * (n > 0), n), 3), exif=exif(3))
        picture(tmp_path / f"{n}_mask.png", MASS[::-1, ::-1] if n in stored else MASS)
    dataset = load(tmp_path, labelled=False)
    assert np.array_equal(rasters(dataset)[1:], [MASS] * 7) and "as they are stored" in said(dataset)
    if len(stored) == 8:
        assert np.array_equal(rasters(dataset)[0], MASS) and not dataset.warnings
    else:
        assert "do not tell" in dataset.warnings[0] and dataset.warnings[0].endswith(": 0.png.")


def test_colours_are_found_though_most_masks_are_empty(tmp_path):
    for n in range(20):
        picture(tmp_path / f"{n}.png")
        picture(tmp_path / f"{n}_mask.png", np.asarray(painted((0, 0, 0))) * np.uint8(n == 7))
    assert not np.any(rasters(load(tmp_path, labelled=False, categories="255,96,56")))
