import colorsys

import numpy as np
import pytest

from sidelong.paper import baselines
from sidelong.stats.study import Study

PIXELS = np.random.default_rng(0).integers(0, 256, (16, 16, 3), np.uint8)


def test_brightness_adds_a_tenth_to_the_value_in_hsv():
    pixels = np.vstack([PIXELS[0], [[0, 0, 0], [255, 10, 10]]]).astype(np.uint8)
    hsv = (colorsys.rgb_to_hsv(*pixel / 255) for pixel in pixels)
    expected = [colorsys.hsv_to_rgb(h, s, min(v + 0.1, 1)) for h, s, v in hsv]
    assert baselines.CORRUPTIONS["IC-B"](pixels[None])[0] == pytest.approx(255 * np.array(expected), abs=1)


@pytest.mark.parametrize("pixels", [PIXELS, PIXELS[..., :1], PIXELS[..., :1] / np.float32(255)])
def test_each_corruption_adds_to_the_one_before(pixels):
    bright, compressed, flat = (change(pixels) for change in baselines.CORRUPTIONS.values())
    assert bright.shape == compressed.shape == flat.shape == pixels.shape
    assert not np.array_equal(bright, compressed)
    assert flat.std(axis=(0, 1)) == pytest.approx(0.4 * compressed.std(axis=(0, 1)), rel=0.02)


@pytest.mark.parametrize("size", [200, 2300])
def test_rivals_find_a_plain_signal_and_random_directions_mostly_miss_it(size):
    rng, y = np.random.default_rng(0), np.arange(size) % 2
    x = rng.normal(size=(size, 60)).astype(np.float32)
    x[:, :4] += 3 * y[:, None]
    found = baselines.rivals(x.__getitem__, Study(y, np.arange(size)), 1, rng)

    def strength(values):
        return abs(np.corrcoef(values[:, 0], y)[0, 1])

    assert strength(found.principal) > strength(found.components) > 0.75
    assert np.mean([strength(values) for values in found.random]) < 0.35
