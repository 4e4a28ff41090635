"""A dataset in a zip or tar archive reads as it does unpacked."""

import pickle
import shutil
import zipfile

import miniatures
import numpy as np
import pytest
import SimpleITK
from saving import BOX, HEIGHT, WIDTH, annotate, load, picture, rasters, region, scan, series, table, tree

import sidelong
from sidelong import InputError
from sidelong.io import limits


def pictures(root):
    tree(root, "benign/a.png", "benign/a_mask.png", "ill/é.tif", "ill/é_mask.bmp", "__MACOSX/ill/._b.png")


def dicom_series(root):
    series(root / "well" / "p1")
    series(root / "ill" / "p2", "P2")


def metaimages(root):
    for label in ("well", "ill"):
        (root / label).mkdir(parents=True)
        for name, voxels in (("a.mhd", [scan(n) for n in range(3)]), ("a_seg.nrrd", [region()] * 3)):
            SimpleITK.WriteImage(SimpleITK.GetImageFromArray(np.array(voxels, np.int16)), root / label / name)


def arrays(root):
    root.mkdir()
    np.savez(root / "d.npz", images=[scan(0), scan(1)], labels=[0, 1])


def packed(folder, form="zip", name="set"):
    return shutil.make_archive(folder.parent / name, form, folder.parent, folder.name)


def assert_same(one, other):
    assert (one.labels, one.splits, one.skipped) == (other.labels, other.splits, other.skipped)
    assert len(set(one.groups)) == len(set(other.groups))
    for own, unpacked in zip(pickle.loads(pickle.dumps(one.samples)), other.samples, strict=True):
        assert np.array_equal(own.read(), unpacked.read()) and own.fingerprint() == unpacked.fingerprint()
    assert all(np.array_equal(*pair) for pair in zip(rasters(one), rasters(other), strict=True))


@pytest.mark.parametrize(
    ("write", "form"),
    [
        *((pictures, form) for form in ("zip", "tar", "gztar", "bztar", "xztar")),
        (dicom_series, "zip"),
        (metaimages, "gztar"),
        (arrays, "zip"),
        (miniatures.nnunet, "tar"),
        (miniatures.hugging_face, "zip"),
    ],
)
def test_an_archive_is_read_as_its_folder(tmp_path, write, form):
    write(folder := tmp_path / "data")
    assert_same(load(packed(folder, form), labelled=False), load(folder, labelled=False))


def test_a_manifest_and_annotations_may_lie_inside_or_beside_an_archive(tmp_path):
    folder, rows = tree(tmp_path / "data", "images/a.png", "images/b.png"), [("a", 0), ("b", 1)]
    annotate("yolo box", folder / "labels", {f"{name}.png": (WIDTH, HEIGHT, [("x", BOX)]) for name in "ab"})
    unpacked = load(table(folder / "m.csv", "image,label", *rows), annotations=folder / "labels")
    archive = packed(folder)
    shutil.rmtree(folder)
    for manifest in (f"{archive}/data/m.csv", table(tmp_path / "m.csv", "image,label", *rows)):
        dataset = load(manifest, annotations=archive)
        assert dataset.labels == unpacked.labels and np.array_equal(rasters(dataset), [region()] * 2)
    assert load(archive, label="label").labels == unpacked.labels


def test_archives_in_a_folder_are_opened_unless_they_were_unpacked(tmp_path):
    for label in ("benign", "malignant"):
        packed(tree(tmp_path / label, "1.png", "2.png", "3.png"), name=label)
    unpacked = load(tmp_path).labels
    for label in ("benign", "malignant"):
        shutil.rmtree(tmp_path / label)
    assert load(tmp_path).labels == unpacked == ["benign"] * 3 + ["malignant"] * 3


def test_a_file_past_the_limit_is_skipped_and_no_name_leads_out(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MEMBER_BYTES", 10_000)
    with zipfile.ZipFile(tmp_path / "set.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("../a/1.png", "/b/2.png"):
            archive.writestr(name, picture(tmp_path / ".one.png").read_bytes())
        archive.writestr("a/large.png", bytes(20_000))
    dataset = load(tmp_path / "set.zip")
    assert [each.name for each in dataset.samples] == ["a/1.png", "b/2.png"]
    assert [(each.image, "limit" in each.reason) for each in dataset.skipped] == [("a/large.png", True)]


@pytest.mark.parametrize("form", ["zip", "tar", "gztar", "xztar"])
def test_a_broken_download_is_refused(tmp_path, form):
    tree(folder := tmp_path / "data", *(f"{label}/{n}.png" for label in "ab" for n in range(9)))
    with open(archive := packed(folder, form), "r+b") as file:  # noqa: PTH123
        file.truncate(file.seek(0, 2) * 3 // 5)
    with pytest.raises(InputError, match="cut short"):
        load(archive)


def test_an_archive_is_cleaned_as_its_folder_is(tmp_path, phantoms, phantom_audit):
    archive = shutil.make_archive(tmp_path / "set", "zip", phantoms.parent)
    copies = []
    for name, manifest in {"loose": phantoms, "packed": f"{archive}/manifest.csv"}.items():
        sidelong.clean(phantom_audit, manifest, tmp_path / name, where="image=scans/07*5*,scans/07*6*")
        copies.append([path.read_bytes() for path in sorted((tmp_path / name).rglob("*.png"))])
    assert len(copies[0]) == 4 and copies[0] == copies[1]
