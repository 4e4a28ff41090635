import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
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
    [("cross", "caliper"), ("text", "text"), ("ruler", "ruler"), ("ring", "other"), ("square", "other")],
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
    for image, kinds in ((Image.fromarray(scan(0)), ("doppler",)), (skin(0), ())):
        ImageDraw.Draw(image).ellipse((40, 60, 70, 74), (210, 30, 20))
        assert find_marks(np.asarray(image)).kinds == kinds


@pytest.mark.parametrize("seed", range(4))
def test_anatomy_is_no_mark(seed):
    grey = tissue(seed)
    bodies = grey, grey * disc(55), np.where(disc(8 + 12 * seed), 235, grey), np.pad(grey, 3), scan(seed)
    assert [find_marks(stored(body)).kinds for body in bodies] == [()] * len(bodies)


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
    assert all(0 <= FALSE_FLAGS[kind][0] < FALSE_FLAGS[kind][1] < 0.1 for kind in KINDS)


def test_the_detector_of_recipe_two_is_the_one_that_saved_audits_were_made_with():
    """Other weights or thresholds would flag other images in a screen. They need a new recipe."""
    assert DETECTORS[2].digest == "0b2994039acf73f1"
