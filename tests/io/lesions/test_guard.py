import json

import nibabel
import numpy as np
import pytest
from saving import (
    BOX,
    HEIGHT,
    WIDTH,
    annotate,
    dicom,
    load,
    one,
    picture,
    region,
    said,
    scan,
    table,
    tree,
    volume,
    with_lesion,
)

import sidelong
from sidelong.errors import InputError
from sidelong.io.lesions import guard

BODY = region((24, 6, 60, 42))
IN_BODY, IN_AIR = region((34, 18, 46, 30)), region((5, 18, 15, 30))


def torso(air=0):
    noise = np.random.default_rng(0).normal(air, 2, BODY.shape)
    return np.where(BODY, with_lesion(IN_BODY), noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("form", ["radiograph", "ct", "slide"])
def test_a_mask_on_air_or_glass_is_reported_and_a_black_cyst_is_not(tmp_path, form):
    pixels = np.where(region((30, 12, 52, 36)), 0, torso(3)).astype(np.uint8)
    image = tmp_path / ("a.dcm" if form == "ct" else "a.png")
    if form == "ct":
        dicom(image, np.where(region((0, 0, 64, 4)), -3024, pixels * np.int16(10) - 1050).astype(np.int16))
    else:
        picture(
            image, pixels if form == "radiograph" else (250 - pixels[..., None] * (0.6, 1, 0.5)).astype("u1")
        )
    assert not one(image, picture(tmp_path / "m.png", IN_BODY)).warnings
    [warning] = one(image, picture(tmp_path / "m.png", IN_AIR)).warnings
    assert "covers only air or glass" in warning and image.name in warning


@pytest.mark.parametrize(
    ("start", "fault"), [(28, "lies mostly outside"), (36, "is empty once it is aligned")]
)
@pytest.mark.parametrize("axis", [0, 2])
def test_a_label_volume_whose_lesion_misses_the_image(tmp_path, start, fault, axis):
    own = nibabel.affines.from_matvec(np.eye(3), (5, 5, 5))
    labels = np.zeros((50, 32, 32), np.uint8)
    labels[start : start + 14, 8:20, 8:20] = 1
    image = volume(tmp_path / "a.nii", with_lesion(np.zeros((32, 32, 32))), own)
    assert fault in one(image, volume(tmp_path / "m.nii", labels.swapaxes(0, axis), own)).warnings[0]


def test_a_lesion_between_the_slices_taken_is_no_fault(tmp_path):
    labels = np.zeros((32, 32, 20), np.uint8)
    labels[8:20, 8:20, 1] = 1
    files = (
        volume(tmp_path / name, array, np.eye(4))
        for name, array in (("a.nii", with_lesion(labels)), ("m.nii", labels))
    )
    assert not one(*files, slices=2).warnings


def test_shapes_mostly_outside(tmp_path):
    image = picture(tmp_path / "a.png")
    path = annotate("coco box", tmp_path, {"a.png": (WIDTH, HEIGHT, [("x", (56, 10, 90, 30))])})
    assert "mostly outside their image in" in one(image, annotations=path).warnings[0]


def test_past_its_budget_the_guard_says_how_many_it_checked(tmp_path, monkeypatch):
    monkeypatch.setattr(guard, "_FEWEST_FILES", 2)
    monkeypatch.setattr(guard, "_PIXEL_BUDGET", 1)
    tree(tmp_path, *(f"{n}{end}.png" for n in range(5) for end in ("", "_mask")))
    assert "checked for 2 of 5" in said(load(tmp_path, labelled=False))


def test_one_malformed_annotation_skips_only_its_image(tmp_path):
    names = [f"{'ab'[n % 2]}/{n}.png" for n in range(8)]
    path = annotate("coco box", tmp_path, {name: (WIDTH, HEIGHT, [("x", BOX)]) for name in names})
    document = json.loads(path.read_text())
    document["annotations"][0]["bbox"] = [1, 2, "secret " * 99, 4]
    document["annotations"][1]["segmentation"] = 7
    document["images"][2]["width"] = HEIGHT
    document["annotations"].append({"image_id": 99, "category_id": 1, "bbox": BOX})
    path.write_text(json.dumps(document))
    dataset = load(tree(tmp_path / "images", *names), annotations=path)
    assert sorted((file.image, file.label) for file in dataset.skipped) == sorted(
        (n, n[0]) for n in names[:3]
    )
    assert all("instances.json" in file.reason and len(file.reason) < 200 for file in dataset.skipped)
    assert "image id '99'" in dataset.warnings[0]


def test_inspect_and_audit_skip_and_report_the_same(tmp_path, tiny_backbone):
    masks = {0: scan(), 1: IN_BODY[:, :40], 3: IN_AIR, 5: IN_BODY & False}
    for n in range(30):
        picture(tmp_path / f"{n}.png", np.roll(torso(), n % 3, axis=0) + np.uint8(n))
        picture(tmp_path / f"m{n}.png", masks.get(n, IN_BODY))
    content = (tmp_path / "m2.png").read_bytes()
    (tmp_path / "m2.png").write_bytes(content[:50] + bytes(20) + content[70:])
    rows = [(f"{n}.png", "ab"[n % 2], f"m{n}.png") for n in range(30)]
    manifest = table(tmp_path / "m.csv", "image,label,mask", *rows)
    inspection = sidelong.inspect(manifest)
    sidelong.audit(manifest, out=tmp_path / "audit", backbone=tiny_backbone)
    reasons = {file.image: file.reason for file in inspection.skipped}
    skipped = json.loads((tmp_path / "audit/result.json").read_text())["skipped"]
    assert reasons == {file["image"]: file["reason"] for file in skipped} and len(reasons) == 3
    assert "not a mask" in reasons["0.png"] and "another shape" in reasons["1.png"]
    assert [each.skipped for each in inspection.classes if each.label == "a"] == [2]
    for text in (" ".join(inspection.problems), (tmp_path / "audit/report.html").read_text("utf-8")):
        assert "air or glass: 3.png" in text and "have a lesion: 5.png" in text
    with pytest.raises(InputError, match=r"Most images.*swapped"):
        load(
            table(
                tmp_path / "swapped.csv",
                "image,label,mask",
                *((mask, label, "m0.png") for _, label, mask in rows[3:]),
            )
        )
