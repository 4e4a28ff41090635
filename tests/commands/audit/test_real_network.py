"""Known answers from the network that users get. Its weights are downloaded once."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import sidelong
from sidelong.features.describer import DEFAULT_BACKBONE, Describer, Request
from sidelong.features.tiles import Tiling
from sidelong.synthetic.cues import plant
from sidelong.synthetic.phantoms import phantom


@pytest.fixture(scope="module", autouse=True)
def _weights():
    try:
        Describer.create(Request(DEFAULT_BACKBONE, Tiling()))
    except sidelong.InputError:
        pytest.skip("The network's weights cannot be had")


def scans(folder, count, cue=None):
    """Only the lesion depends on the label, but for a cue in 70% of one class and 10% of the other."""
    rng, rows = np.random.default_rng(0), []
    for index in range(count):
        pixels, mask = phantom(rng, index % 2, (96, 128))
        carries = bool(cue) and index // 2 % 10 < (7 if index % 2 else 1)
        Image.fromarray((plant(cue, pixels, rng)[0] if carries else pixels)[..., 0]).save(
            folder / f"{index}.png"
        )
        Image.fromarray(mask).save(folder / f"{index}-mask.png")
        rows.append((f"{index}.png", f"{index}-mask.png", ("benign", "malignant")[index % 2], carries))
    return pd.DataFrame(rows, columns=["image", "mask", "label", "carries"])


def test_a_clean_dataset_without_masks_is_usable(tmp_path):
    result = sidelong.audit(scans(tmp_path, 150)[["image", "label"]], root=tmp_path, tiles=16)
    assert (result.decision, result.causes) == ("usable", ()) and result.verdict != "found"


def test_a_blur_is_found_outside_the_lesion_and_its_carriers_are_flagged(tmp_path):
    table = scans(tmp_path, 100, "blur")
    result = sidelong.audit(table[["image", "mask", "label"]], root=tmp_path, tiles=16)
    assert result.verdict == "found" and result.decision != "usable"
    assert abs(np.corrcoef(result.images["a1_flag"].to_numpy(), table.carries)[0, 1]) > 0.9
