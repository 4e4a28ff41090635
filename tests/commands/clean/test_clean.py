import hashlib
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image

import sidelong
from sidelong.cli import run
from sidelong.commands.clean.copying import names
from sidelong.synthetic.cues import plant


def contents(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.rglob("*.*")}


def picture(folder, name):
    return np.asarray(Image.open(folder / name))


@pytest.fixture(scope="module")
def cleaned(phantom_audit, phantoms, tmp_path_factory):
    out, before = tmp_path_factory.mktemp("cleaned"), contents(phantoms.parent)
    assert run(["clean", str(phantom_audit), str(phantoms), "--out", str(out)]) == 0
    assert contents(phantoms.parent) == before
    return out


def test_the_ring_is_gone_and_everything_else_is_kept(cleaned, phantoms):
    old, new, result = pd.read_csv(phantoms), pd.read_csv(cleaned / "manifest.csv"), sidelong.load(cleaned)
    kept = ["label", "group", "scanner", "age"]
    assert set(new) == set(old) and new[kept].equals(old[kept])
    for was, now in zip(old.itertuples(), new.itertuples(), strict=True):
        before, after = picture(phantoms.parent, was.image), picture(cleaned, now.image)
        assert (after[190:, :70] > 200).sum() < 5
        assert 0 < (before != after).mean() < 0.04
        assert (phantoms.parent / was.mask).read_bytes() == (cleaned / now.mask).read_bytes()
    assert pd.read_csv(cleaned / "edits.csv").edit.map({"erased": "B", "sham": "A"}).equals(old.scanner)
    assert result.before.verdict == "found" != result.after.verdict and not result.remaining
    assert max(result.cues[0].after.values()) < 0.05 and result.lesions.mean < 0.02
    assert sidelong.load(cleaned / "audit").verdict == result.after.verdict
    assert (cleaned / "audit" / pd.read_csv(cleaned / "audit" / "split.csv").image[0]).is_file()
    assert "not a tool for removing patient details" in result._page


def test_an_image_is_cleaned_alike_alone_unlabelled_and_renamed(cleaned, phantom_audit, phantoms, tmp_path):
    (tmp_path / "new").mkdir()
    for old, new in (("000", "b"), ("001", "a")):
        shutil.copy(phantoms.parent / f"scans/{old}.png", tmp_path / f"new/{new}.png")
    result = sidelong.clean(phantom_audit, tmp_path / "new", tmp_path / "out", no_images=True)
    assert result.after is None and "data:image" not in result._page
    for old, new in (("000", "b"), ("001", "a")):
        assert np.array_equal(
            picture(cleaned, f"images/scans/{old}.png"), picture(tmp_path, f"out/images/{new}.png")
        )


def test_every_row_and_column_is_kept(phantom_audit, phantoms, tmp_path):
    shutil.copytree(phantoms.parent / "scans", tmp_path / "scans")
    (tmp_path / "bad.png").write_bytes(b"no picture")
    rows = {
        "File": ["scans/000.png", "bad.png", "scans/001.png", "scans/000.png", "", "scans/002.png"],
        "Dx": ["benign", "benign", "other", "benign", "benign", ""],
        "label": list("uvwxyz"),
        "note": ["=1+1", "007", "", "second row", "none", "x"],
    }
    pd.DataFrame(rows).to_csv(tmp_path / "table.csv", index=False)
    result = sidelong.clean(phantom_audit, tmp_path / "table.csv", tmp_path / "out", image="File", label="Dx")
    new = pd.read_csv(result.manifest, dtype=str, keep_default_na=False)
    assert (new.Dx.tolist(), new.original_label.tolist()) == (rows["Dx"], rows["label"])
    assert new.note.tolist() == ["'=1+1", *rows["note"][1:]] and new.File.equals(new.image)
    assert [(tmp_path / "out" / name).is_file() for name in new.image] == [
        True,
        False,
        True,
        True,
        False,
        True,
    ]
    assert [each.image for each in result.skipped] == ["bad.png"]


@pytest.mark.parametrize(
    ("dtype", "gain", "shift"), [(np.uint16, 16, 3), (np.int16, 8, -1000), (np.float32, 0.01, 0)]
)
def test_deep_images_keep_their_type_and_their_other_pixels(
    dtype, gain, shift, phantom_audit, phantoms, tmp_path
):
    (tmp_path / "deep").mkdir()
    name = pd.read_csv(phantoms).query("scanner == 'B'").image.iloc[0]
    values = (picture(phantoms.parent, name).astype(float) * gain + shift).astype(dtype)
    tifffile.imwrite(tmp_path / "deep" / "a.tif", values)
    sidelong.clean(phantom_audit, tmp_path / "deep", tmp_path / "out", window=(shift, shift + 250 * gain))
    (path,) = (tmp_path / "out" / "images").iterdir()
    copy = tifffile.imread(path) if path.suffix == ".tif" else picture(path.parent, path.name)
    assert copy.dtype == dtype and np.array_equal(copy[:180], values[:180])
    assert copy[190:, :70].max() < shift + 200 * gain < values[190:, :70].max()


def test_a_cue_that_may_be_disease_is_left_with_weights_unless_it_is_chosen(
    phantoms, tiny_backbone, tmp_path
):
    table = pd.read_csv(phantoms)
    for row in table.itertuples():
        pixels = np.array(Image.open(phantoms.parent / row.image).convert("RGB"))
        pixels[190:, :70] = pixels[190:, 70:140]  # over the ring
        pixels = plant("colour", pixels, None, 2)[0] if row.scanner == "B" else pixels
        Image.fromarray(pixels).save(tmp_path / f"{row.Index}.png")
    table = pd.DataFrame(
        {
            "image": [str(tmp_path / f"{at}.png") for at in table.index],
            "label": table.label,
            "scanner": table.scanner,
        }
    )
    audit = sidelong.audit(table, backbone=tiny_backbone)
    left = sidelong.clean(audit, table, tmp_path / "left")
    assert not left.cues[0].treated and "--cues a1" in left.cues[0].edit and left.remaining
    assert np.array_equal(
        picture(tmp_path, "1.png"), picture(left.manifest.parent, pd.read_csv(left.manifest).image[1])
    )
    weighted = pd.read_csv(tmp_path / "left" / left.weights)
    shares = [
        np.average(own.scanner == "B", weights=own.sample_weight) for _, own in weighted.groupby("label")
    ]
    assert shares[0] == pytest.approx(shares[1], abs=0.02)
    chosen = sidelong.clean(audit, table, tmp_path / "chosen", cues="A1")
    assert "may be the disease" in chosen.warnings[0] and chosen.after.verdict != "found"


def test_refusals(phantom_audit, phantoms, tmp_path):
    with pytest.raises(sidelong.InputError, match="the audit's cues are: a1"):
        sidelong.clean(phantom_audit, phantoms, tmp_path / "out", cues="a1,a7")
    with pytest.raises(sidelong.InputError, match="holds the input"):
        sidelong.clean(phantom_audit, phantoms, phantoms.parent)
    assert not list(tmp_path.iterdir())


def test_names_stay_inside_the_folder_and_apart():
    given = ["../../a.png", "a.jpg", "A.png", "C:\\x\\a?.png", "/a.png", "..", "b&c.png"]
    found = names([(name, "") for name in given])
    assert len({name.casefold() for name in found}) == len(given)
    assert all(
        Path("/out", name).resolve().is_relative_to("/out") and not set(name) & set("?:&") for name in found
    )
