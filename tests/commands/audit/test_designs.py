"""Studies whose design follows the label, while no pixel of the background does."""

import nibabel
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from saving import dicom
from scipy.ndimage import gaussian_filter

import sidelong

SIDE = 96
LABELS = np.arange(60) % 2


@pytest.fixture
def audit(tmp_path, tiny_backbone):
    """Audits (patient, label, pixels, mask) rows. The suffix says how the pixels are saved."""

    def run(rows, suffix="png", **options):
        manifest = []
        for number, (patient, label, pixels, mask) in enumerate(rows):
            image, outline = f"{number}.{suffix}", f"{number}-mask.{'nii' if suffix == 'nii' else 'png'}"
            for name, array in ((image, pixels.clip(0, 255)), (outline, mask * 255)):
                save(tmp_path / name, array.astype(np.uint8))
            manifest.append({"image": image, "mask": outline, "label": label, "group": patient})
        settings = {"root": tmp_path, "backbone": tiny_backbone, "tile_size": 32, "tiles": 16}
        return sidelong.audit(pd.DataFrame(manifest), **settings | options)

    return run


def save(path, pixels):
    if path.suffix == ".nii":
        nibabel.save(nibabel.Nifti1Image(pixels, np.eye(4)), path)
    elif path.suffix == ".dcm":
        top = int(pixels.max())
        dicom(path, pixels.astype(np.uint16), WindowCenter=top / 2, WindowWidth=top)
    else:
        Image.fromarray(pixels).save(path)


def speckle(rng):
    return 100 + rng.normal(0, 5) + gaussian_filter(rng.normal(0, 60, (SIDE, SIDE)), 1.5)


def distance(rng):
    """From a point near the middle, as a share of the side."""
    return np.hypot(*np.indices((SIDE, SIDE)) / SIDE - rng.uniform(0.42, 0.58, (2, 1, 1)))


def test_an_organ_that_is_masked_more_widely_in_one_class_is_no_bias(audit):
    rng, rows = np.random.default_rng(0), []
    for patient, label in enumerate(LABELS):
        radius = distance(rng) / rng.uniform(0.33, 0.4)
        rows.append((patient, label, speckle(rng) * (radius < 1), radius < (0.9 if label else 0.55)))
    result = audit(rows)
    assert result.verdict != "found" and not result.skipped
    assert "the masks' size" in result.design


def test_a_cue_outside_large_masks_is_found_and_every_image_is_kept(audit):
    rng, rows = np.random.default_rng(0), []
    for patient, label in enumerate(LABELS):
        pixels = speckle(rng)
        pixels[2:8, 2:8] += 150 * label
        rows.append((patient, label, pixels, distance(rng) < rng.uniform(0.35, 0.45) + 0.04 * label))
    result = audit(rows)
    assert result.verdict == "found" and not result.skipped


def test_a_lesion_that_rings_into_its_jpeg_blocks_is_no_bias(audit):
    rng, rows = np.random.default_rng(0), []
    for patient, label in enumerate(LABELS):
        mask = (distance(rng) < rng.uniform(0.2, 0.3)) & bool(label)
        rows.append((patient, label, np.where(mask, 255, 0.3 * speckle(rng)), mask))
    assert audit(rows, "jpg", margin=0.0).verdict != "found"


def test_more_images_of_positives_are_told_of_and_are_no_bias(audit):
    rng = np.random.default_rng(0)
    rows = [
        (patient, label, speckle(rng), distance(rng) < 0.08)
        for patient, label in enumerate(LABELS[:30])
        for _ in range(1 + 3 * label)
    ]
    result = audit(rows)
    assert result.verdict != "found"
    assert "the number of images of each patient (4.0 against 1.0)" in result.design


def test_deeper_volumes_are_told_of_and_are_no_bias(audit):
    rng, rows = np.random.default_rng(0), []
    for patient, label in enumerate(LABELS[:24]):
        shades = 60 * np.sin(np.linspace(0, np.pi, 7 if label else 3))  # the anatomy changes from end to end
        volume = np.dstack([speckle(rng) + shade for shade in shades])
        rows.append((patient, label, volume, np.dstack([distance(rng) < 0.08] * len(shades))))
    result = audit(rows, "nii")
    assert result.verdict != "found" and "depth (7 slices against 3)" in result.design


def test_each_files_own_window_does_not_carry_the_lesion_into_the_background(audit):
    rng, rows = np.random.default_rng(0), []
    for patient, label in enumerate(LABELS[:40]):
        mask = distance(rng) < 0.08
        rows.append((patient, label, speckle(rng) + 140 * label * mask, mask))
    result = audit(rows, "dcm")
    assert result.verdict != "found" and result.design is None


def test_eight_positives_rule_nothing_out(audit):
    rng = np.random.default_rng(0)
    result = audit([(at, int(at < 8), speckle(rng), distance(rng) < 0.08) for at in range(88)])
    assert (result.verdict, result.decision) == ("inconclusive", "undecided")
