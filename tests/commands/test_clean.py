import hashlib
import itertools
import shutil
from pathlib import Path
from unittest.mock import Mock

import nibabel
import numpy as np
import pandas as pd
import pydicom
import pytest
import tifffile
from PIL import Image

import sidelong
from sidelong.cli import run
from sidelong.commands.clean.dataset import names, write_copy
from sidelong.commands.clean.pictures import write_image
from sidelong.edits import Treatment
from sidelong.edits.frame import PaddingEdit
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions
from sidelong.outputs import staged_folder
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


@pytest.fixture(scope="module")
def ringed(phantoms):
    return picture(phantoms.parent, pd.read_csv(phantoms).query("scanner == 'B'").image.iloc[0])


def test_the_ring_is_gone_and_everything_else_is_kept(cleaned, phantoms):
    old, new, result = pd.read_csv(phantoms), pd.read_csv(cleaned / "manifest.csv"), sidelong.load(cleaned)
    kept = ["label", "group", "scanner", "age"]
    assert set(new) == set(old) and new[kept].equals(old[kept])
    for was, now in zip(old.itertuples(), new.itertuples(), strict=True):
        before, after = picture(phantoms.parent, was.image), picture(cleaned, now.image)
        assert (after[190:, :70] > 200).sum() < 5
        assert (before != after).mean() < (0.01 if was.scanner == "B" else 1e-9)
        assert (phantoms.parent / was.mask).read_bytes() == (cleaned / now.mask).read_bytes()
    assert pd.read_csv(cleaned / "edits.csv").edit.map({"erased": "B", "unchanged": "A"}).equals(old.scanner)
    assert result.before.verdict == "found" != result.after.verdict and not result.remaining
    assert max(result.cues[0].after.values()) < 0.05 and result.lesions.most == 0
    assert sidelong.load(cleaned / "audit").verdict == result.after.verdict
    assert (cleaned / "audit" / pd.read_csv(cleaned / "audit" / "split.csv").image[0]).is_file()
    assert result.fidelity.least_detail == 1 and 0 < result.fidelity.most_lost < 0.02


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
        "note": ["=1+1", "007", "", "+ve", "++", "-ve"],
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
    dtype, gain, shift, phantom_audit, ringed, tmp_path
):
    (tmp_path / "deep").mkdir()
    values = (ringed.astype(float) * gain + shift).astype(dtype)
    tifffile.imwrite(tmp_path / "deep" / "a.tif", values)
    sidelong.clean(phantom_audit, tmp_path / "deep", tmp_path / "out", window=(shift, shift + 250 * gain))
    (path,) = (tmp_path / "out" / "images").iterdir()
    copy = tifffile.imread(path) if path.suffix == ".tif" else picture(path.parent, path.name)
    assert copy.dtype == dtype and np.array_equal(copy[:180], values[:180])
    assert copy[190:, :70].max() < shift + 200 * gain < values[190:, :70].max()


def test_a_deep_image_is_cleaned_alike_alone_and_beside_a_brighter_one(phantom_audit, ringed, tmp_path):
    found = []
    for name, gains in (("alone", [16]), ("batch", [16, 200])):
        (tmp_path / name).mkdir()
        for gain in gains:
            Image.fromarray(ringed.astype(np.uint16) * gain).save(tmp_path / name / f"{gain}.png")
        sidelong.clean(phantom_audit, tmp_path / name, tmp_path / f"{name}-out")
        found.append(picture(tmp_path / f"{name}-out", "images/16.png"))
    assert np.array_equal(*found) and found[0][190:, :70].max() < 200 * 16


def write_dicom(path, stored, **attributes):
    dataset = pydicom.Dataset()
    dataset.SOPClassUID, dataset.Modality, dataset.PatientID = pydicom.uid.CTImageStorage, "CT", "p1"
    dataset.set_pixel_data(stored, attributes.pop("model", "MONOCHROME2"), 12)
    dataset.update(attributes)
    path.parent.mkdir(exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


@pytest.mark.parametrize("model", ["MONOCHROME2", "MONOCHROME1"])
def test_dicom_keeps_its_stored_values_and_their_meaning(model, phantom_audit, ringed, tmp_path):
    stored = 1000 + 4 * (ringed if model == "MONOCHROME2" else 255 - ringed).astype(np.uint16)
    stored[100:104, 100:104], stored[104:108, 100:104] = 4000, 3  # beyond the window
    window = {"WindowCenter": 486, "WindowWidth": 1020, "RescaleSlope": 1, "RescaleIntercept": -1024}
    write_dicom(tmp_path / "in" / "a.dcm", stored, model=model, **window)
    result = sidelong.clean(phantom_audit, tmp_path / "in", tmp_path / "out")
    copy = pydicom.dcmread(tmp_path / "out" / "images" / "a.dcm")
    assert {name: copy.get(name) for name in window} == window and copy.PhotometricInterpretation == model
    assert copy.pixel_array.dtype == np.uint16 and np.array_equal(copy.pixel_array[:180], stored[:180])
    tissue = stored[190:, :70][ringed[190:, :70] < 200]
    assert (
        tissue.min() - 40
        <= copy.pixel_array[190:, :70].min()
        < copy.pixel_array[190:, :70].max()
        <= tissue.max() + 40
    )
    assert result.cues[0].before == {"all images": 1} and result.cues[0].after == {"all images": 0}


CROP = Treatment({"a1": PaddingEdit(np.array([[0.2, 0, 0, 0]]), np.zeros((1, 3)), added=True)})


@pytest.mark.parametrize("between", [None, "image", "mask", "copy", "edit"])
def test_a_stopped_copy_goes_on_where_it_was_unless_something_changed(tmp_path, monkeypatch, between):
    rng, written = np.random.default_rng(0), []
    table = {role: [str(tmp_path / f"{role}{at}.png") for at in range(6)] for role in ("image", "mask")}

    def draw(role, at):
        pixels = rng.integers(60, 200, (60, 80), np.uint8)
        if role == "mask":
            pixels = np.pad(np.full((9, 9), 255, np.uint8), ((top := rng.integers(40), 51 - top), (30, 41)))
        Image.fromarray(np.pad(pixels, ((0, 0), (20, 0)))).save(table[role][at])

    def run(out, treatment, most=None):
        def counted(stem, *rest):
            if len(written) == most:
                raise KeyboardInterrupt
            written.append(stem.name)
            return write_image(stem, *rest)

        written.clear()
        monkeypatch.setattr("sidelong.commands.clean.dataset.write_image", counted)
        with staged_folder(out, "clean") as scratch:
            write_copy(load_dataset(table, ReadOptions(), labelled=False), treatment, scratch)
        return {path.relative_to(out): path.read_bytes() for path in out.rglob("*") if path.is_file()}

    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    for role, at in itertools.product(table, range(6)):
        draw(role, at)
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            run(tmp_path / "out", CROP, 2)
    assert all(path.name.startswith(".") for path in (tmp_path / "out").iterdir())
    if between in table:
        draw(between, 0)
    elif between == "copy":
        next((tmp_path / "out").rglob("image0.png")).write_bytes(b"cut short")
    treatment = Treatment({}) if between == "edit" else CROP
    resumed = run(tmp_path / "out", treatment)
    assert len(written) == {None: 2, "edit": 6}.get(between, 3)
    assert resumed == run(tmp_path / "whole", treatment)


def test_clean_finishes_after_an_interruption(phantom_audit, phantoms, tmp_path, monkeypatch):
    few, out = pd.read_csv(phantoms)[["image"]][:4], tmp_path / "out"
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("sidelong.commands.clean.outcome._reread", Mock(side_effect=KeyboardInterrupt))
        sidelong.clean(phantom_audit, few, out, root=phantoms.parent)
    monkeypatch.setattr("sidelong.commands.clean.dataset.write_image", Mock(side_effect=AssertionError))
    assert sidelong.clean(phantom_audit, few, out, root=phantoms.parent).images == 4
    assert len(list(out.rglob("*.png"))) == 4 and not list(out.glob(".sidelong-partial-*"))


def test_a_cropped_dicom_stays_in_its_place(tmp_path):
    stored = np.pad(np.random.default_rng(0).integers(900, 4000, (60, 80), np.uint16), ((0, 0), (20, 0)))
    place = {"ImagePositionPatient": [5, 6, 7], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
    write_dicom(
        tmp_path / "in" / "a.dcm",
        stored,
        PixelSpacing=[0.5, 0.5],
        WindowCenter=1000,
        WindowWidth=1000,
        **place,
    )
    write_copy(load_dataset(tmp_path / "in", ReadOptions(), labelled=False), CROP, tmp_path)
    copy = pydicom.dcmread(tmp_path / "images" / "a.dcm")
    assert np.array_equal(copy.pixel_array, stored[:, 20:])
    assert (list(copy.ImagePositionPatient), list(copy.PixelSpacing)) == ([15, 6, 7], [0.5, 0.5])


@pytest.mark.parametrize("band", [0, 20])
@pytest.mark.parametrize("kind", ["grey.png", "palette.png", "deep.tif", "volume.nii.gz"])
def test_a_mask_of_several_classes_keeps_its_values(kind, band, tmp_path):
    pixels = np.pad(np.random.default_rng(0).integers(60, 200, (60, 80), np.uint8), ((0, 0), (band, 0)))
    labels = np.zeros(pixels.shape, np.uint16 if kind == "deep.tif" else np.uint8)
    labels[10:20, 40:50], labels[20:30, 40:50], labels[40:44, 50:60] = 1, 2, 7
    image = tmp_path / ("a.nii.gz" if kind.startswith("volume") else "a.png")
    for path, values in ((image, pixels), (tmp_path / kind, labels)):
        if kind.startswith("volume"):
            nibabel.Nifti1Image(np.dstack([values.T] * 3), np.diag([-1, -1, 1, 1])).to_filename(path)
        else:
            drawn = Image.fromarray(values)
            if path.name == "palette.png":
                drawn.putpalette([level for entry in range(8) for level in (30 * entry, 0, 9 * entry)])
            drawn.save(path)
    table = {"image": [str(image)], "mask": [str(tmp_path / kind)]}
    (tmp_path / "out").mkdir()
    copy = write_copy(load_dataset(table, ReadOptions(), labelled=False), CROP, tmp_path / "out")
    (mask,) = next(iter(copy.images.values())).masks
    assert np.array_equal(picture(tmp_path / "out", mask), labels[:, band:])


def test_an_edit_that_would_wipe_out_detail_is_declined_unless_it_is_forced(
    phantoms, tiny_backbone, tmp_path
):
    table = pd.read_csv(phantoms).head(40)
    for row in table.itertuples():
        pixels = np.array(Image.open(phantoms.parent / row.image).convert("RGB"))[:180]
        pixels = plant("compression", pixels, None, 1.9)[0] if row.label == "malignant" else pixels
        Image.fromarray(pixels).save(tmp_path / f"{row.Index}.png")
    table = pd.DataFrame({"image": [str(tmp_path / f"{at}.png") for at in table.index], "label": table.label})
    audit = sidelong.audit(table, backbone=tiny_backbone, tiles=9, tile_size=48, most_auc=0.7, no_images=True)
    left = sidelong.clean(audit, table, tmp_path / "left", cues="a1", no_images=True)
    assert left.remaining and not left.weights and not any(cue.treated for cue in left.cues)
    for at, name in enumerate(pd.read_csv(left.manifest).image):
        assert np.array_equal(picture(tmp_path, f"{at}.png"), picture(left.manifest.parent, name))
    again = sidelong.load(tmp_path / "left" / "audit")._contents.saved
    assert (again.features, again.most_auc) == (
        audit._contents.saved.features,
        audit._contents.saved.most_auc,
    )
    forced = sidelong.clean(audit, table.head(6), tmp_path / "forced", cues="a1", force=True, no_images=True)
    assert forced.fidelity.least_detail < 0.9 and forced.warnings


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
