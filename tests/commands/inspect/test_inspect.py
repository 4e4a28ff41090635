import base64
import json
import re
import subprocess
import sys
from io import BytesIO

import numpy as np
import pytest
import tifffile
from PIL import Image
from saving import annotate, picture, region, table, tree

import sidelong
from sidelong.cli import run


@pytest.fixture
def manifest(tmp_path):
    root = tree(tmp_path / "data", *(f"{n}.png" for n in range(12)), "mask.png")
    rows = [(f"{n}.png", "ab"[n % 2], "mask.png" * (n % 2), f"p{n}", "train") for n in range(13)]
    return table(root / "m.csv", "image,label,mask,group,split", *rows)


def pictures(out):
    found = re.findall(r'src="data:image/jpeg;base64,([^"]+)"', (out / "report.html").read_text("utf-8"))
    return [np.array(Image.open(BytesIO(base64.b64decode(each))), int) for each in found]


def blue(pixels):
    return pixels[..., 2] - pixels[..., 0] > 90


def test_the_counts_reach_the_terminal_and_the_json(manifest, tmp_path, capsys):
    assert run(["inspect", str(manifest), "--out", str(tmp_path / "out")]) == 0
    shown = capsys.readouterr().out
    assert (
        "b against a" in shown
        and "12 PNG files of 64 × 48" in shown
        and "12.png: the file is missing" in shown
    )
    facts = json.loads((tmp_path / "out/inspection.json").read_text())
    counts = [
        [each[name] for name in ("label", "images", "patients", "masked", "skipped")]
        for each in facts["classes"]
    ]
    assert (facts["format"], counts, facts["problems"]) == (1, [["a", 6, 6, 0, 1], ["b", 6, 6, 6, 0]], [])


def test_the_sheet_outlines_the_mask_where_it_is(manifest, tmp_path):
    sidelong.inspect(manifest, tmp_path / "out")
    bare, *_, masked = pictures(tmp_path / "out")
    rows, columns = np.nonzero(blue(masked))
    assert not blue(bare).any()
    assert np.allclose([columns.min(), rows.min(), columns.max(), rows.max()], [135, 90, 405, 270], atol=3)
    sidelong.inspect(manifest, tmp_path / "out", no_images=True)
    assert not pictures(tmp_path / "out")


def test_a_slide_is_shown_whole_with_its_annotations(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.full((1280, 2560, 3), 150, np.uint8), tile=(256, 256))
    drawn = annotate("asap", tmp_path / "drawn", {"a.tif": (0, 0, [("x", (1600, 160, 2400, 480))])})
    sidelong.inspect(tmp_path, tmp_path / "out", annotations=drawn, regions=3)
    rows, columns = np.nonzero(blue(pictures(tmp_path / "out")[0]))
    assert np.allclose([columns.min(), rows.min(), columns.max(), rows.max()], [450, 45, 675, 135], atol=3)


def test_what_would_stop_or_spoil_an_audit_is_listed_and_not_raised(tmp_path):
    tree(tmp_path, "train/a/p1_1.png", "test/b/p1_2.png", "train/<b>c/p2_1.png")
    picture(tmp_path / "train/a/p1_1_mask.png", ~region((0, 0, 9, 9)))
    picture(tmp_path / "test/b/p1_2.png", np.zeros((9, 9), np.uint8))
    result = sidelong.inspect(tmp_path, group_from="p[0-9]")
    for words in (
        "Too few patients",
        "more than one split: 1 patient (p1)",
        "covers 97%",
        "flat shade: test/b/p1_2.png",
    ):
        assert words in " ".join(result.problems)
    assert "would stop here: --positive z is not" in sidelong.inspect(tmp_path, positive="z").problems[0]
    assert "<b>c" not in result._page and "&lt;b&gt;c" in result._page


def test_nothing_but_an_earlier_inspection_is_replaced(manifest, tmp_path, capsys):
    sidelong.rules({"x": [0, 1] * 20, "y": [0, 1, 1, 1] * 10}, "y", tmp_path / "out")
    for out in (tmp_path / "out", manifest.parent):
        before = {path: path.read_bytes() for path in out.rglob("*.*")}
        assert run(["inspect", str(manifest), "--out", str(out)]) == 2
        assert "new or empty folder" in capsys.readouterr().err
        assert before == {path: path.read_bytes() for path in out.rglob("*.*")}


def test_no_model_is_loaded(manifest):
    code = "import sys, sidelong; sidelong.inspect(sys.argv[1]); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, manifest]).returncode == 0


def test_a_window_may_be_negative(manifest, tmp_path):
    assert run(["inspect", str(manifest), "--out", str(tmp_path / "out"), "--window", "-1000", "400"]) == 0
