import numpy as np
import pytest

from sidelong.cues.places import smallness

ROWS, COLUMNS = np.indices((240, 240))


@pytest.mark.parametrize("bright", [True, False])
@pytest.mark.parametrize("corner", [0, 100, 200])
def test_a_spot_is_small_and_the_rim_of_a_large_area_is_not(bright, corner):
    box, middle = np.array([corner, corner, corner + 40, corner + 40]), corner + 20
    spot = np.hypot(ROWS - middle, COLUMNS - middle) < 8
    rim = middle + 8 < ROWS if corner < 200 else middle - 8 > ROWS
    for shape, expected in ((spot, 1), (rim, 0)):
        pixels = np.where(shape == bright, 220, 30).astype(np.uint8)[..., None]
        assert smallness(pixels, box, bright) == pytest.approx((expected, expected * 190 / 255), abs=0.05)
