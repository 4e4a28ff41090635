import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from sidelong import InputError
from sidelong.edits import Canvas, Sighting, Subject, Treatment, dump_edits, learn_edits, load_edits
from sidelong.edits.appearance import CompressionEdit, PropertyEdit
from sidelong.edits.edit import Examples
from sidelong.edits.frame import CornersEdit, PaddingEdit, ShapeEdit, SizeEdit
from sidelong.edits.inpaint import filled
from sidelong.edits.marks import Stamp
from sidelong.edits.properties import PROPERTIES
from sidelong.edits.strokes import paint_in
from sidelong.features.held import Held
from sidelong.features.properties.jpeg import jpeg_quality
from sidelong.synthetic.cues import plant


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


def levelled(edit, pixels):
    return edit.levelled(Canvas.of(pixels), np.random.default_rng(0))[0]


def of_property(name, shown):
    return PropertyEdit(name, shown.both(PROPERTIES[name].level))


def planted(kind, strength=1):
    return lambda pixels: plant(kind, pixels, np.random.default_rng(int(pixels.sum())), strength)[0]


def unasked(pixels):
    raise AssertionError("an edit of a cue with a name needs no detector")


def lessons(change, *measures, detector=unasked):
    """A cue for each of `measures`, all with the same carriers."""
    shown, flags = examples(change), np.arange(32) < 16
    cues = [
        Subject(f"a{at}", own, False, detector, flags * 1.0, flags, np.zeros((32, 4), int))
        for at, own in enumerate(measures, 1)
    ]
    return learn_edits(cues, [*shown.carriers, *shown.others])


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
    stamp = Stamp.lifted(marked, paint_in(marked, mask))
    moved, _ = stamp.pressed(other, stamp.place(other.shape, np.zeros(2)))
    assert apart(moved, exact) < 0.25 * apart(other, exact)


@pytest.mark.parametrize(
    ("kind", "name", "strength"),
    [
        ("blur", "blur", 1),
        ("colour", "colour", 2),
        ("gamma", "tone", 1),
        ("vignetting", "shading", 1),
    ],
)
def test_a_property_is_given_as_it_was_planted_and_levelled_away(kind, name, strength):
    def change(pixels):
        return plant(kind, pixels, np.random.default_rng(0), strength)[0]

    edit = of_property(name, examples(change))
    plain, exact = tissue(99), change(tissue(99))
    assert apart(edit.flipped(plain, False, np.random.default_rng(0)).edited.pixels, exact) < 0.35 * apart(
        plain, exact
    )
    assert apart(*(levelled(edit, each).pixels for each in (plain, exact))) < 0.35 * apart(plain, exact)
    assert (edit.flipped(exact, True, np.random.default_rng(0)) is None) == (kind == "blur")


def test_noise_is_brought_to_one_level():
    def change(pixels):
        return plant("noise", pixels, np.random.default_rng(int(pixels.sum())), 2)[0]

    edit = of_property("noise", examples(change))
    plain, noisy = (
        PROPERTIES["noise"].level(levelled(edit, each).pixels)[0] for each in (tissue(99), change(tissue(99)))
    )
    assert plain == pytest.approx(noisy, rel=0.15) and plain > 30


def test_a_tint_on_grey_images_leaves_no_colour():
    grey = [np.repeat(tissue(seed)[..., 1:2], 3, axis=2) for seed in range(12)]
    tinted = [plant("colour", each, None)[0] for each in grey]
    edit = of_property("colour", Examples([*map(Held, tinted)], [*map(Held, grey)]))
    assert np.array_equal(levelled(edit, tinted[0]).pixels, grey[0])


def test_compression_is_that_of_the_carriers():
    edit = CompressionEdit.learn(examples(lambda pixels: plant("compression", pixels, None)[0]))
    assert jpeg_quality(levelled(edit, tissue(99)).pixels)[0] == pytest.approx(50, abs=2)


def test_added_padding_is_cropped_exactly_and_at_no_loss():
    def pad(pixels):
        return np.pad(pixels, ((0, 0), (12, 8), (0, 0)), constant_values=255)

    edit, plain = PaddingEdit.learn(examples(pad)), tissue(99)
    canvas = levelled(edit, pad(plain))
    assert np.array_equal(canvas.pixels, plain) and canvas.box == (12, 0, 172, 128)
    assert np.array_equal(levelled(edit, plain).pixels, plain) and canvas.harm() == Canvas.of(plain).harm()
    assert np.array_equal(edit.flipped(plain, False, np.random.default_rng(0)).edited.pixels, pad(plain))


def test_a_frame_over_the_picture_becomes_no_size_and_costs_the_others_nothing():
    def cover(pixels):
        return np.pad(pixels[:, 12:-12], ((0, 0), (12, 12), (0, 0)))

    edit, plain = PaddingEdit.learn(examples(cover)), tissue(99)
    bare = levelled(edit, cover(plain)).pixels
    assert np.array_equal(bare[:, 12:-12], plain[:, 12:-12]) and bare.min() > 0
    assert np.array_equal(levelled(edit, plain).pixels, plain)


@pytest.mark.parametrize(("radius", "harmful"), [(82, False), (60, True)])
def test_dark_corners_are_covered_unless_that_hides_too_much(radius, harmful):
    y, x = np.indices((128, 160))
    inside = np.hypot(y - 63.5, x - 79.5) < radius
    edit = CornersEdit.learn(examples(lambda pixels: pixels * inside[..., None]))
    assert np.array_equal(
        *(levelled(edit, each).pixels for each in (tissue(99), tissue(99) * inside[..., None]))
    )
    assert np.array_equal(Treatment({"a1": edit}).levelled(tissue(99)).pixels, tissue(99)) == harmful
    assert (
        Treatment({"a1": edit}).levelled(tissue(99), lesion=(y < 9) & (x < 9)).log["a1"].action == "declined"
    )


def test_sizes_and_shapes_are_made_alike():
    edit = SizeEdit((np.full(9, (128 * 160) ** 0.5), np.full(9, (96 * 120) ** 0.5)))
    assert len({levelled(edit, tissue(0, each)).pixels.shape for each in ((128, 160), (96, 120))}) == 1
    for shape in ((100, 100), (100, 196)):
        height, width, _ = levelled(ShapeEdit((np.ones(9), np.full(9, 1.96))), tissue(0, shape)).pixels.shape
        assert width / height == pytest.approx(1.4, abs=0.02)


@pytest.mark.parametrize("kind", ["cross", "ring", "text", "ruler", "square"])
def test_only_the_pixels_of_a_mark_are_taken(kind):
    plain = tissue(3, (300, 400))
    marked, (x0, y0, x1, y1) = plant(kind, plain, np.random.default_rng(0), 2)
    region = np.zeros(plain.shape[:2], bool)
    region[max(0, y0 - 6) : y1 + 6, x0 - 6 : x1 + 6] = True
    drawn, taken = (marked != plain).any(axis=2), paint_in(marked, region)
    assert not (taken & ~ndimage.maximum_filter(drawn, 3)).any()
    assert taken[np.abs(marked.astype(int) - plain).max(axis=2) > 20].mean() > 0.98


def test_a_bright_lesion_that_is_taken_for_a_mark_is_left():
    pixels, (y, x) = tissue(0, (256, 256)), np.indices((256, 256))
    distance = np.hypot(y - 140, x - 110)
    pixels[distance < 12] = 255
    assert not paint_in(pixels, distance < 18).any()


def test_grainy_tissue_that_is_taken_for_a_mark_is_left():
    pixels = np.where(np.random.default_rng(0).random((128, 128, 1)) < 0.3, 230, 10).astype(np.uint8)
    assert not paint_in(pixels, np.pad(np.ones((40, 40), bool), 44)).any()


def test_the_detail_that_is_measured_is_the_image_less_its_blur():
    before, after = tissue(0)[..., :1], planted("compression", 1.9)(tissue(0))[..., :1]
    fine = [each[..., 0] - ndimage.gaussian_filter(each[..., 0].astype(float), 2) for each in (before, after)]
    exact = np.corrcoef(fine[0].ravel(), fine[1].ravel())[0, 1]
    assert Canvas.of(before).showing(after).harm().detail == pytest.approx(exact, abs=1e-4) and exact < 0.9
    assert Canvas.of(before).showing(255 - before).harm().excess is None


@pytest.mark.parametrize(("strength", "harmful"), [(0.2, False), (1.8, True)])
def test_compression_that_would_wipe_out_detail_is_known_and_not_made(strength, harmful):
    (lesson,) = lessons(planted("compression", strength), ("compression",)).values()
    assert bool(lesson.harm.excess) == harmful
    canvas = Treatment({"a1": lesson.edit}).levelled(tissue(99))
    assert np.array_equal(canvas.pixels, tissue(99)) == harmful
    assert not np.array_equal(
        Treatment({"a1": lesson.edit}, force=True).levelled(tissue(99)).pixels, tissue(99)
    )


def test_a_cue_without_a_name_gets_the_edit_that_its_detector_bears_out():
    def reddish(pixels):
        score = pixels[..., 0].mean() / pixels[..., 2].mean() - 1.55
        return Sighting(score, score > 0, (0, 0, 1, 1))

    assert lessons(planted("colour", 2), (), detector=reddish)["a1"].edit.name == "colour"

    def short(pixels):
        return Sighting(float(len(pixels) < 128), len(pixels) < 128, (0, 0, 1, 1))

    assert not lessons(lambda pixels: planted("colour", 2)(pixels)[1:], (), detector=short)


def test_the_colour_of_bare_glass_is_levelled_and_a_slide_without_any_is_left():
    def slide(pixels):
        return np.concatenate([np.full((128, 40, 3), 235, np.uint8), pixels], axis=1)

    tint = planted("colour")
    edit = of_property(
        "white",
        Examples(
            [Held(tint(slide(tissue(at)))) for at in range(4)],
            [Held(slide(tissue(at))) for at in range(4, 8)],
        ),
    )
    assert (
        apart(*(levelled(edit, each).pixels for each in (slide(tissue(99)), tint(slide(tissue(99)))))) < 0.6
    )
    assert np.array_equal(levelled(edit, tissue(99)).pixels, tissue(99))


def test_a_drawn_shortcut_with_a_box_is_erased_within_it():
    def inset(pixels):
        return np.where((np.indices((128, 160)).max(axis=0) < 30)[..., None], 0, pixels)

    def detector(pixels):
        return Sighting(0, pixels[:30, :30].max() < 5, (0, 0, 30, 30))

    (learned,) = lessons(inset, ("inset",), detector=detector).values()
    bare = levelled(learned.edit, inset(tissue(99))).pixels
    assert bare[:30, :30].mean() == pytest.approx(tissue(99).mean(), rel=0.2)
    assert np.array_equal(bare[33:], tissue(99)[33:])
    assert (learned.flipped(tissue(99), False, np.random.default_rng(0)).edited.pixels == 0).all(
        axis=2
    ).sum() == 900


def test_stored_edits_do_the_same_and_two_names_for_one_thing_are_one():
    def change(pixels):
        return np.pad(planted("text", 4)(pixels), ((9, 9), (0, 0), (0, 0)))

    learned = lessons(change, ("text",), ("padding",), ("size",), ("log_height",), ("text", "other"))
    assert [each.same_as for each in learned.values()] == [None, None, None, "a3", "a1"]
    loaded = load_edits(dump_edits(learned), lambda cue: unasked)
    for cue in learned:
        one, other = (Treatment({cue: each[cue].edit}) for each in (learned, loaded))
        assert np.array_equal(*(each.levelled(change(tissue(99))).pixels for each in (one, other)))
        assert np.array_equal(
            *(each.scrambled(tissue(99), np.random.default_rng(0)).pixels for each in (one, other))
        )
    assert loaded["a1"].edit.stamps
    assert not load_edits(dump_edits(learned, pixels=False), lambda cue: unasked)["a1"].edit.stamps
    with pytest.raises(InputError, match="damaged"):
        load_edits(dump_edits(learned)[:-9], lambda cue: unasked)
