import numpy as np
import pytest

from sidelong.edits import Treatment
from sidelong.edits.field import FieldEdit
from sidelong.edits.stain import StainEdit, moments


def tissue(seed=0):
    return np.random.default_rng(seed).normal((150, 110, 130), 12, (100, 120, 3)).astype(np.uint8)


def test_the_crop_takes_off_the_surround_and_its_writing():
    framed = np.pad(tissue(), ((10, 30), (40, 5), (0, 0)))
    framed[125:127, 5:30] = 255
    assert np.array_equal(Treatment({"": FieldEdit()}).levelled(framed).pixels, tissue())
    for whole in (tissue(), np.zeros((9, 9, 1), np.uint8)):
        assert Treatment({"": FieldEdit()}).levelled(whole).pixels is whole


def test_two_stains_of_one_tissue_become_alike_and_black_stays():
    pixels = np.pad(tissue(), ((5, 5), (5, 5), (0, 0)))
    other = np.where(pixels > 0, pixels * 0.7 + (10, 40, 5), 0).astype(np.uint8)
    treatment = Treatment({"": StainEdit(moments(tissue(1)))})
    one, two = (treatment.levelled(each).pixels for each in (pixels, other))
    assert np.abs(one.astype(int) - two).max() <= 2 and not one[:5].any()
    grey = treatment.levelled(pixels[..., :1] / np.float32(255)).pixels
    assert grey.shape[2] == 1 and grey[5:-5, 5:-5].mean() == pytest.approx(129.5 / 255, abs=0.01)
