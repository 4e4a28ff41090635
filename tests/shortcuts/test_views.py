"""The blind views must see the device, and must not see the disease."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from sidelong import shortcuts
from sidelong.shortcuts.shortcut import Picture

Y, X = np.indices((256, 256)) - 127.5


def read(name, pixels):
    pixels = np.clip(pixels, 0, 255).astype(np.uint8)
    return shortcuts.known()[name].measure(Picture(pixels.reshape(*pixels.shape[:2], -1))).values


def blobs(seed, size=4):
    field = gaussian_filter(np.random.default_rng(seed).normal(size=X.shape), size)
    return field / field.std()


@pytest.mark.parametrize("radius", [100, 120, 140])
def test_a_lens_is_measured(radius):
    found = read("frame", (120 + 20 * blobs(0)) * (np.hypot(X, Y) < radius))
    assert found["lens_width"] == pytest.approx(radius / 128, abs=0.03) and not found["cut_out"]


def test_the_outline_of_a_body_that_stands_free_is_not_read():
    small, large = (read("frame", 150 * (np.hypot(X, Y) + 7 * blobs(1, 8) < radius)) for radius in (70, 105))
    assert small | {"cut_out": 0} == large | {"cut_out": 0}


def test_a_shadow_on_one_side_and_a_mark_in_the_air_leave_the_frame_as_it_was():
    scan = (120 + 20 * blobs(2)) * (np.abs(X) < 100)
    shadowed = np.where((X > 20) & (X < 70) & (Y > 0), 0, scan)
    marked = np.where((X < -110) & (np.abs(Y) < 10), 255, scan)
    assert read("frame", scan) == read("frame", shadowed) == read("frame", marked)


def test_a_cell_that_is_cropped_to_its_outline_is_known_as_one():
    assert read("frame", 190 * (np.hypot(X, Y) + 5 * blobs(3, 10) < 122))["cut_out"]


@pytest.mark.parametrize("tissue", [-0.3, 0.8])
def test_glass_is_read_by_its_colour_however_much_tissue_there_is(tissue):
    slide = np.where(
        (blobs(4, 12) > tissue)[..., None], [150, 80, 170] + 25 * blobs(5, 1)[..., None], [235, 230, 245]
    )
    assert read("glass", slide) == pytest.approx(
        {"glass_level": 236.67, "glass_red": 5, "glass_blue": 15}, abs=0.5
    )


def test_a_picture_that_is_all_tissue_has_no_blank():
    slide = [190, 130, 200] + 25 * blobs(6, 1)[..., None]
    assert not any(read(name, slide) for name in ("air", "glass", "skin"))


def test_air_has_a_level_and_a_noise():
    body = 160 * (np.hypot(X, Y) < 100)
    quiet, noisy = read("air", body), read("air", body + np.random.default_rng(0).normal(20, 3, X.shape))
    assert quiet["air_level"] == quiet["air_noise"] == 0
    assert noisy["air_level"] == pytest.approx(19.5, abs=1) and noisy["air_noise"] > 1


def test_skin_is_read_beside_a_mole_of_any_size():
    tones = [
        read("skin", np.where((np.hypot(X, Y) < size)[..., None], [90, 50, 40], [200, 160, 140]))
        for size in (30, 80)
    ]
    assert tones == [{"skin": 200}] * 2


def test_left_and_right_are_told_apart_only_where_every_image_has_a_side():
    side = shortcuts.known()["side"]

    def leans(places):
        eyes = (
            100 + 4 * blobs(at) + 120 * (np.hypot(X - x, Y + 10) < 14) * bool(x)
            for at, x in enumerate(places)
        )
        return np.array([list(read("side", eye).values()) for eye in eyes])

    places = np.tile([80, -80], 20)
    flags = leans(places) @ side.axis(leans(places)) > 0
    assert abs(np.corrcoef(flags, places)[0, 1]) == pytest.approx(1)
    assert side.axis(leans(places * (np.arange(40) < 20))) is None


def test_the_window_is_read_at_the_edge_and_a_bright_lesion_does_not_set_it():
    chest = np.where((Y < -80) & (np.abs(X) > 60), 5, np.where(Y > 90, 200, 110))
    assert read("window", chest) == {"black_level": 5, "white_level": 200}
    assert not read("window", np.where(np.hypot(X, Y) < 15, 255, chest))
