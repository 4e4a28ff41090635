"""Whole audits of small generated scans that bear a known shortcut."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

import sidelong

COUNT = 60


def write(folder, altered, seed=0, count=COUNT):
    """Scans with a dark lesion. `altered(pixels, x, y)` changes the malignant ones."""
    rng, rows = np.random.default_rng(seed), []
    folder.mkdir(exist_ok=True)
    for index in range(count):
        (x, y), ill = rng.integers(45, 75, 2), index % 2
        mask = np.hypot(*(np.indices((128, 128)) - np.array([y, x])[:, None, None])) < 14
        pixels = 110 + 200 * gaussian_filter(rng.normal(size=mask.shape), 4) + rng.normal(0, 6, mask.shape)
        pixels = (pixels - 50 * mask).clip(1, 255).astype(np.uint8)
        pixels = altered(pixels, x, y) if ill else pixels
        Image.fromarray(pixels).save(folder / f"{index}.png")
        Image.fromarray(mask[: len(pixels), : len(pixels)]).save(folder / f"{index}_mask.png")
        site, age = "ABC"[rng.choice(3, p=[0.6, 0.2, 0.2][:: 1 - 2 * ill])], rng.normal(50 + 8 * ill, 10)
        rows.append((f"{index}.png", ("benign", "malignant")[ill], f"{index}_mask.png", site, age))
    table = pd.DataFrame(rows, columns=["image", "label", "mask", "site", "age"])
    table.to_csv(folder / "manifest.csv", index=False)
    return folder / "manifest.csv"


def calipers(pixels, x, y):
    for column in (x - 14, x + 14):
        pixels[y, column - 3 : column + 4] = pixels[y - 3 : y + 4, column] = 255
    return pixels


def padded(pixels, *_):
    pixels[:, :3] = pixels[:, -3:] = 0
    return pixels


@pytest.fixture(scope="module")
def audit(tiny_backbone):
    return lambda *given, **flags: sidelong.audit(
        *given, backbone=tiny_backbone, tiles=16, tile_size=32, **flags
    )


def test_calipers_on_the_lesion_are_found_named_and_screened_for(audit, tmp_path):
    result = audit(write(tmp_path / "old", calipers), tmp_path / "out")
    [cue] = result.attributes
    assert (result.verdict, cue.check, cue.nature, cue.place) == ("found", "caliper", "artefact", "lesion")
    assert (result.decision, result.causes[0].attributes) == ("fixable", ("a1",))
    assert cue.flagged["malignant"] >= 0.9 and cue.flagged["benign"] == 0
    assert sidelong.load(tmp_path / "out").checklist == result.checklist

    new = pd.read_csv(write(tmp_path / "new", calipers, seed=1, count=20)).drop(columns="mask")
    screened = sidelong.screen(tmp_path / "out", new, root=tmp_path / "new").images.to_pandas()
    assert (screened.a1_flag == (screened.label == "malignant")).mean() >= 0.9


@pytest.mark.parametrize(
    ("altered", "check", "kind", "decision"),
    [
        (padded, "padding", "framing", "fixable"),
        (lambda pixels, *_: pixels[:120, :120], "size", "source", "unusable"),
    ],
)
def test_a_measured_fact_is_named_and_not_its_side_effects(audit, tmp_path, altered, check, kind, decision):
    result = audit(write(tmp_path, altered))
    assert [(cue.check, cue.nature) for cue in result.attributes] == [(check, "artefact")]
    assert ([cause.kind for cause in result.causes], result.decision) == ([kind], decision)


def test_a_difference_in_tissue_is_found_only_with_masks_and_is_never_a_cause(audit, tmp_path):
    table = pd.read_csv(write(tmp_path, lambda pixels, *_: pixels // 2 + 60))
    masked, bare = (audit(each, root=tmp_path) for each in (table, table.drop(columns="mask")))
    assert (masked.verdict, masked.decision, bare.verdict) == ("found", "undecided", "inconclusive")
    assert not masked.causes and not bare.causes and bare.p_value > 0.01
    assert [each.attribute for each in bare.questions] == [cue.id for cue in bare.attributes] != []


def test_images_of_another_source_are_said_to_be_unlike_the_audited_ones(audit, tmp_path):
    result = audit(write(tmp_path / "old", calipers))
    alike = sidelong.screen(result, write(tmp_path / "alike", calipers, seed=1, count=30))
    other = write(tmp_path / "other", calipers, seed=2, count=30)
    for file in other.parent.glob("*.png"):
        Image.open(file).resize((192, 192)).save(file)
    unlike = sidelong.screen(result, other)
    assert (alike.unlike, alike.causes) == (False, ())
    assert unlike.unlike and unlike.causes[0].kind == "source"
