import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import ndimage

from sidelong.features.marks import DETECTORS, FALSE_FLAGS, KINDS, find_marks
from sidelong.synthetic.cues import plant
from sidelong.synthetic.phantoms import phantom


def scan(seed):
    return phantom(np.random.default_rng(seed), bool(seed % 2))[0]


def tissue(seed, side=128):
    blots, grain = np.random.default_rng(seed).normal(size=(2, side, side))
    return 110 + 220 * ndimage.gaussian_filter(blots, 4) + 14 * ndimage.gaussian_filter(grain, 0.7)


def disc(radius, side=128):
    return np.hypot(*(np.indices((side, side)) - side / 2)) < radius


def stored(grey):
    return np.atleast_3d(grey.clip(0, 255).astype(np.uint8))


def skin(seed):
    image = Image.fromarray(stored(np.array([215, 165, 140]) + (tissue(seed, 320)[..., None] - 110) / 4))
    ImageDraw.Draw(image).ellipse((110, 120, 220, 200), (110, 65, 45))
    return image


@pytest.mark.parametrize(
    ("cue", "kind"),
    [("cross", "caliper"), ("text", "text"), ("ruler", "ruler"), ("square", "other")],
)
def test_a_planted_mark_gets_one_name_and_is_outlined(cue, kind):
    for seed in range(3):
        plain = stored(scan(seed) * 0.7)  # a white mark cannot be seen on saturated skin
        pixels, box = plant(cue, plain, np.random.default_rng(seed), 1.5)
        marks = find_marks(pixels)
        assert marks.kinds == (kind,)
        assert np.abs(np.subtract(marks.box(kind), box)).max() <= 12
        assert marks.mask(kind)[(pixels != plain).any(axis=2)].mean() > 0.85
        assert marks.mask().mean() < 0.02


@pytest.mark.parametrize(("colour", "width"), [("white", 1), ("yellow", 3)])
def test_a_thin_or_coloured_ring_is_a_mark(colour, width):
    """A thick white one can pass for bone, and is often missed."""
    image = Image.fromarray(stored(scan(2) * 0.7))
    ImageDraw.Draw(image).ellipse((40, 180, 80, 220), outline=colour, width=width)
    assert find_marks(np.asarray(image)).kinds == ("other",)


@pytest.mark.parametrize("level", [0, 255])
def test_thin_crosses_on_a_lesions_edge_are_calipers(level):
    grey = tissue(0) + (70 if level == 0 else -50 * disc(15))
    for column in (49, 79):
        grey[64, column - 3 : column + 4] = grey[61:68, column] = level
    marks = find_marks(stored(grey))
    assert marks.kinds == ("caliper",)
    assert marks.mask("caliper")[64, [49, 79]].all()


def test_a_calipers_number_and_dotted_line_are_neither_text_nor_a_ruler():
    image = Image.fromarray(scan(1))
    pen = ImageDraw.Draw(image)
    pen.point([(x, 120) for x in range(60, 260, 4)], "white")
    for x in (60, 260):
        pen.line([(x - 6, 120), (x + 6, 120), (x, 120), (x, 114), (x, 126)], "white")
    pen.text((44, 104), "1", "white", ImageFont.load_default(13))
    assert find_marks(np.asarray(image)).kinds == ("caliper",)


def test_two_marks_keep_their_own_places():
    rng = np.random.default_rng(0)
    marks = find_marks(plant("text", plant("cross", scan(0), rng, 1.5)[0], rng, 1.5)[0])
    assert marks.kinds == ("caliper", "text")
    assert marks.box("text")[3] < 64 < 192 < marks.box("caliper")[1]


def test_violet_dye_is_ink_and_a_brown_lesion_is_not():
    image = skin(0)
    assert find_marks(np.asarray(image)).kinds == ()
    ImageDraw.Draw(image, "RGBA").arc((60, 70, 270, 250), 20, 130, (90, 40, 150, 170), 12)
    assert find_marks(np.asarray(image)).kinds == ("ink",)


def test_red_is_doppler_on_a_scan_and_a_vessel_on_skin():
    spot = Image.new("L", (30, 24))
    ImageDraw.Draw(spot).ellipse((3, 5, 27, 19), 255)
    doppler, angioma = Image.fromarray(scan(0)), skin(0)
    doppler.paste((210, 30, 20), (40, 60), spot)
    angioma.paste((210, 30, 20), (40, 60), spot.filter(ImageFilter.GaussianBlur(1.2)))
    assert [find_marks(np.asarray(image)).kinds for image in (doppler, angioma)] == [("doppler",), ()]


@pytest.mark.parametrize("seed", range(4))
def test_anatomy_is_no_mark(seed):
    grey = tissue(seed)
    bodies = grey, grey * disc(55), np.where(disc(8 + 12 * seed), 235, grey), np.pad(grey, 3), scan(seed)
    assert [find_marks(stored(body)).kinds for body in bodies] == [()] * len(bodies)


def ribs(seed, side=320):
    """A chest in a narrow window: black but for a ring of white ribs with marrow, and specks of muscle."""
    rng = np.random.default_rng(seed)
    y, x = (
        np.indices((side, side)) + ndimage.gaussian_filter(rng.normal(size=(2, side, side)), (0, 4, 4)) * 18
    )
    wall = np.abs(np.hypot(x - side / 2, (y - side / 2) * 1.3) - 130) < 10
    grey = 160.0 * wall * (ndimage.gaussian_filter(rng.normal(size=(side, side)), 0.9) > 0.25)
    for angle in np.linspace(0, 2 * np.pi, 12, endpoint=False) + rng.normal(0, 0.05, 12):
        offset = (x + 1j * y - side / 2 * (1 + 1j) - 108 * np.cos(angle) - 80j * np.sin(angle)) / np.exp(
            1j * angle
        )
        radius = np.hypot(offset.real / rng.uniform(3, 5), offset.imag / rng.uniform(6, 12))
        grey[radius < 1] = 255
        grey[radius < 0.45] = rng.uniform(0, 200)
    return ndimage.gaussian_filter(grey, 0.5)


@pytest.mark.parametrize("seed", range(4))
def test_bones_are_no_mark_and_text_beside_them_is(seed):
    image = Image.fromarray(stored(ribs(seed))[..., 0])
    assert find_marks(np.atleast_3d(image)).kinds == ()
    ImageDraw.Draw(image).text((10, 8), "AXIAL 120 kV", 255, ImageFont.load_default(14))
    marks = find_marks(np.atleast_3d(image))
    assert marks.kinds == ("text",)
    assert marks.box("text")[3] < 40


@pytest.mark.parametrize(
    ("side", "radius"), [(48, 4), (64, 3.5), (64, 6), (64, 12), (128, 5), (128, 9), (256, 7)]
)
def test_a_sharp_lesion_that_is_bright_to_saturation_is_no_mark(side, radius):
    for ground in (tissue(side, side) / 2, np.random.default_rng(0).normal(60, 10, (side, side))):
        assert find_marks(stored(np.where(disc(radius, side), 255, ground))).kinds == ()


@pytest.mark.parametrize("letter", "LR")
@pytest.mark.parametrize("size", [14, 30])
def test_a_side_marker_is_text(letter, size):
    shoulder = Image.fromarray(stored(ndimage.gaussian_filter(tissue(size, 320), 3) * 0.6)[..., 0])
    ImageDraw.Draw(shoulder).text(
        (270, 20), letter, 230, ImageFont.load_default(size), stroke_width=size / 25
    )
    assert find_marks(np.atleast_3d(shoulder)).kinds == ("text",)


def test_a_calipers_dotted_line_is_marked_with_it():
    plain = stored(scan(1) * 0.7)
    image = Image.fromarray(plain)
    pen = ImageDraw.Draw(image)
    pen.point([(x, 90 + x // 4) for x in range(60, 260, 5)], "white")
    for x, y in ((60, 105), (260, 155)):
        pen.line([(x - 6, y), (x + 6, y), (x, y), (x, y - 6), (x, y + 6)], "white")
    own, mask = (np.asarray(image) != plain).any(axis=2), find_marks(np.asarray(image)).mask("caliper")
    assert ndimage.maximum_filter(mask, 5)[own].mean() > 0.9
    assert mask.mean() < 0.025


def test_real_scans_and_smears_without_marks_are_not_flagged(shared):
    scans = sorted((shared / "breast-ultrasound" / "images").glob("case???.png"))[1::16]
    smears = sorted((shared / "blood-smears" / "JPEGImages").glob("*.jpg"))[
        1::8
    ]  # odd ones are not trained on
    assert {find_marks(np.asarray(Image.open(path).convert("RGB"))).kinds for path in scans + smears} == {()}


def test_depth_channels_and_memory_layout_change_nothing():
    pixels = plant("cross", scan(2), np.random.default_rng(0))[0]
    expected, state = find_marks(pixels), torch.get_rng_state()
    for same in (pixels, pixels[..., :1], pixels.astype(np.float32) / 255, np.asfortranarray(pixels)):
        marks = find_marks(same)
        np.testing.assert_allclose(marks.scores, expected.scores, atol=1e-3)
        assert (marks.cells == expected.cells).all()
    assert torch.equal(state, torch.get_rng_state())


def test_a_large_images_box_is_in_its_own_pixels():
    large = np.asarray(Image.fromarray(scan(3)).resize((2560, 2048)))
    pixels, box = plant("cross", large, np.random.default_rng(0))
    assert np.abs(np.subtract(find_marks(pixels).box("caliper"), box)).max() < 60


@settings(max_examples=15)
@given(st.integers(1, 3000), st.integers(1, 40), st.sampled_from([1, 3]), st.integers(0, 255), st.booleans())
def test_a_blank_image_of_any_shape_has_no_mark(long, short, channels, level, upright):
    height, width = (long, short) if upright else (short, long)
    marks = find_marks(np.full((height, width, channels), level, np.uint8))
    assert marks.kinds == ()
    assert marks.mask().shape == (height, width)
    assert ((marks.boxes[:, :2] < marks.boxes[:, 2:]) & (marks.boxes[:, 2:] <= (width, height))).all()


def test_the_weights_are_small_and_each_kind_has_a_bound():
    assert all(each.weights.stat().st_size < 1_000_000 for each in DETECTORS.values())
    assert all(0 <= FALSE_FLAGS[kind][0] < FALSE_FLAGS[kind][1] < 0.2 for kind in KINDS)


def test_the_detector_of_recipe_two_is_the_one_that_saved_audits_were_made_with():
    """Other weights or thresholds would flag other images in a screen. They need a new recipe."""
    assert DETECTORS[2].digest == "0b2994039acf73f1"
