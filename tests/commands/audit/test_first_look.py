import numpy as np
import pytest
from PIL import Image

from sidelong import progress
from sidelong.commands.audit.first_look import first_look
from sidelong.features import segmenter
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions


@pytest.mark.parametrize("larger", [False, True])
def test_a_first_look_names_a_size_that_tells_the_label_without_a_network(larger, tmp_path, monkeypatch):
    rng, said = np.random.default_rng(0), []
    for at in range(90):
        (folder := tmp_path / ("benign", "malignant")[at % 2]).mkdir(exist_ok=True)
        side = 64 if (at if larger else at // 2) % 2 else 32
        Image.fromarray(rng.integers(80, 160, (side, side), np.uint8)).save(folder / f"{at}.png")
    dataset = load_dataset(tmp_path, ReadOptions())
    monkeypatch.delattr(segmenter, "shares")
    token = progress.listener.set(lambda text, *_: said.append(text))
    first_look(dataset, ())
    progress.listener.reset(token)
    assert len(said) == 1 and ("100% of malignant" in said[0]) == ("%" in said[0]) == larger
