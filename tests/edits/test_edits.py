import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from sidelong.edits import properties
from sidelong.edits.borders import CornersEdit, PaddingEdit
from sidelong.edits.filling import filled
from sidelong.edits.geometry import ShapeEdit, SizeEdit
from sidelong.edits.levelling import PropertyEdit
from sidelong.edits.protocol import Canvas, Examples
from sidelong.edits.stamps import Stamp
from sidelong.edits.storage import CompressionEdit
from sidelong.features.held import Held
from sidelong.features.properties.jpeg import jpeg_quality
from sidelong.synthetic.cues import plant

BY_NOUN = {each.noun: each for each in properties.PROPERTIES}


def tissue(seed, shape=(128, 160)):
    rng = np.random.default_rng(seed)
    grain = sum(sigma * ndimage.gaussian_filter(rng.normal(size=shape), sigma) for sigma in (0.7, 2, 5))
    colour = np.array([1.1, 1, 0.8]) * rng.uniform(0.97, 1.03, 3)
    return ((rng.uniform(95, 115) + 40 * grain[..., None]) * colour).clip(8, 255).astype(np.uint8)


def examples(change):
    return Examples(
        [Held(change(tissue(seed))) for seed in range(16)], [Held(tissue(seed)) for seed in range(16, 32)]
    )


def apart(one, other):
    return np.abs(one.astype(float) - other).mean()


def levelled(edit, pixels, lesion=None):
    return edit.levelled(Canvas(pixels, pixels, lesion), np.random.default_rng(0))[0]


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 40), st.floats(0, 1), st.booleans())
def test_a_fill_changes_only_its_holes_and_never_reads_them(seed, height, width, share, deep):
    rng = np.random.default_rng(seed)
    pixels = (
        rng.random((height, width, 1), np.float32)
        if deep
        else rng.integers(0, 256, (height, width, 3), np.uint8)
    )
    holes = rng.random((height, width)) < share
    holes[0, 0] = False
    result = filled(pixels, holes)
    assert result.dtype == pixels.dtype and np.array_equal(result[~holes], pixels[~holes])
    assert np.array_equal(result, filled(pixels * ~holes[..., None], holes))


def test_a_fill_has_the_grain_of_its_surroundings():
    pixels, holes = tissue(0), np.zeros((128, 160), bool)
    holes[50:74, 60:84] = True
    before, after = (
        np.diff(each[52:72, 62:82].astype(float), axis=0).std() for each in (pixels, filled(pixels, holes))
    )
    assert after == pytest.approx(before, rel=0.25)


@pytest.mark.parametrize("kind", ["cross", "text", "square"])
def test_a_transplanted_mark_is_the_one_that_would_have_been_drawn(kind):
    donor, other = tissue(1), tissue(2)
    (marked, (x0, y0, x1, y1)), (exact, _) = (
        plant(kind, each, np.random.default_rng(0), 3) for each in (donor, other)
    )
    mask = np.zeros(donor.shape[:2], bool)
    mask[max(0, y0 - 3) : y1 + 3, x0 - 3 : x1 + 3] = True
    stamp = Stamp.lifted(marked, mask)
    moved = stamp.pressed(other, stamp.place(other.shape, np.zeros(2)))
    assert apart(moved, exact) < 0.25 * apart(other, exact)


@pytest.mark.parametrize(
    ("kind", "noun", "strength"),
    [
        ("blur", "blur", 1),
        ("colour", "colour balance", 2),
        ("gamma", "brightness and contrast", 1),
        ("vignetting", "shading", 1),
    ],
)
def test_a_property_is_given_as_it_was_planted_and_levelled_away(kind, noun, strength):
    def change(pixels):
        return plant(kind, pixels, np.random.default_rng(0), strength)[0]

    edit = PropertyEdit(BY_NOUN[noun], examples(change).both(BY_NOUN[noun].level))
    plain, exact = tissue(99), change(tissue(99))
    assert apart(edit.flipped(plain, False, np.random.default_rng(0)).edited, exact) < 0.35 * apart(
        plain, exact
    )
    assert apart(*(levelled(edit, each).pixels for each in (plain, exact))) < 0.35 * apart(plain, exact)
    assert (edit.flipped(exact, True, np.random.default_rng(0)) is None) == (kind == "blur")


def test_noise_is_brought_to_one_level():
    def change(pixels):
        return plant("noise", pixels, np.random.default_rng(int(pixels.sum())), 2)[0]

    edit = PropertyEdit(properties.NOISE, examples(change).both(properties.NOISE.level))
    plain, noisy = (
        properties.NOISE.level(levelled(edit, each).pixels)[0] for each in (tissue(99), change(tissue(99)))
    )
    assert plain == pytest.approx(noisy, rel=0.15) and plain > 30


def test_a_tint_on_grey_images_leaves_no_colour():
    grey = [np.repeat(tissue(seed)[..., 1:2], 3, axis=2) for seed in range(12)]
    tinted = [plant("colour", each, None)[0] for each in grey]
    edit = PropertyEdit(
        properties.COLOUR, Examples([*map(Held, tinted)], [*map(Held, grey)]).both(properties.COLOUR.level)
    )
    assert np.array_equal(levelled(edit, tinted[0]).pixels, grey[0])


def test_compression_is_that_of_the_carriers():
    edit = CompressionEdit.learn(examples(lambda pixels: plant("compression", pixels, None)[0]))
    assert jpeg_quality(levelled(edit, tissue(99)).pixels)[0] == pytest.approx(50, abs=2)


def test_added_padding_is_cropped_exactly_with_its_mask():
    def pad(pixels):
        return np.pad(pixels, ((0, 0), (12, 8), (0, 0)))

    edit, plain = PaddingEdit.learn(examples(pad)), tissue(99)
    lesion = plain[..., :1] > 150
    canvas = levelled(edit, pad(plain), pad(lesion)[..., 0])
    assert np.array_equal(canvas.pixels, plain) and np.array_equal(canvas.lesion, lesion[..., 0])
    assert np.array_equal(levelled(edit, plain).pixels, plain) and canvas.harm == 0
    assert np.array_equal(edit.flipped(plain, False, np.random.default_rng(0)).edited, pad(plain))


def test_padding_that_covers_the_picture_does_not_become_a_size():
    def cover(pixels):
        return np.pad(pixels[:, 12:-12], ((0, 0), (12, 12), (0, 0)))

    edit = PaddingEdit.learn(examples(cover))
    assert np.array_equal(*(levelled(edit, each).pixels for each in (tissue(99), cover(tissue(99)))))


def test_dark_corners_are_covered_and_the_harm_is_counted():
    y, x = np.indices((128, 160))
    inside = np.hypot(y - 63.5, x - 79.5) < 80

    edit = CornersEdit.learn(examples(lambda pixels: pixels * inside[..., None]))
    assert np.array_equal(
        *(levelled(edit, each).pixels for each in (tissue(99), tissue(99) * inside[..., None]))
    )
    assert (
        levelled(edit, tissue(99), (y < 6) & (x < 6) | (abs(y - 62.5) < 3) & (abs(x - 80.5) < 3)).harm == 0.5
    )


def test_sizes_and_shapes_are_made_alike():
    shapes = np.tile([128, 160], (9, 1)), np.tile([96, 120], (9, 1))
    assert len({levelled(SizeEdit(shapes), tissue(0, tuple(each[0]))).pixels.shape for each in shapes}) == 1
    shapes = np.tile([100, 100], (9, 1)), np.tile([100, 196], (9, 1))
    for each in shapes:
        height, width, _ = levelled(ShapeEdit(shapes), tissue(0, tuple(each[0]))).pixels.shape
        assert width / height == pytest.approx(1.4, abs=0.02)
