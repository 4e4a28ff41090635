import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter

import sidelong
from sidelong.shortcuts.inset import SHORTCUTS
from sidelong.shortcuts.shortcut import Picture

[INSET] = SHORTCUTS


def tissue(seed, shape=(200, 260)):
    rng = np.random.default_rng(seed)
    pixels = 130 + 400 * gaussian_filter(rng.normal(size=shape), 4) + rng.normal(0, 6, shape)
    return pixels.clip(40, 255).astype(np.uint8)[..., None]


def read(pixels):
    reading = INSET.measure(Picture(pixels))
    return reading.values["inset"] > INSET.limit, reading.box


@given(st.integers(30, 90), st.integers(40, 110), st.booleans(), st.booleans())
def test_a_box_is_found_in_any_corner_with_its_place(height, width, low, right):
    pixels = tissue(height)
    x0, y0 = (260 - width) * right, (200 - height) * low
    pixels[y0 : y0 + height, x0 : x0 + width] = 10
    flag, box = read(pixels)
    assert flag and np.abs(np.subtract(box, (x0, y0, x0 + width, y0 + height))).max() <= 5


@pytest.mark.parametrize("kind", ["tissue", "padding", "lens", "shadow"])
def test_a_border_or_a_body_is_no_inset(kind):
    y, x = np.indices((200, 260))
    dark = {
        "tissue": x < 0,
        "padding": (x < 40) | (y < 30),
        "lens": np.hypot(x - 130, y - 100) > 110,
        "shadow": (np.abs(x - 130) < 30) & (y > 120),
    }[kind]
    assert not any(read(tissue(seed) * ~dark[..., None])[0] for seed in range(10))


def test_an_audit_names_it_and_a_saved_audit_finds_it_again(tiny_backbone, tmp_path):
    for image in range(60):
        pixels = tissue(image, (128, 160))
        pixels[90:, :50] //= 12 if image % 2 and image > 10 else 1
        (folder := tmp_path / "data" / ("normal", "polyp")[image % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels[..., 0]).save(folder / f"{image}.png")
    result = sidelong.audit(tmp_path / "data", tmp_path / "audit", backbone=tiny_backbone, tiles=16)
    assert (result.verdict, result.decision, result.causes[0].kind) == ("found", "fixable", "mark")
    assert (result.attributes[0].check, result.attributes[0].place) == ("inset", "bottom left")
    screened = sidelong.screen(tmp_path / "audit", tmp_path / "data")
    assert sum(screened.images["a1_flag"].to_pylist()) == 25
