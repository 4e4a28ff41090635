import csv
import hashlib
import json
import shutil

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
from PIL import Image
from sklearn.metrics import roc_auc_score

import sidelong
from sidelong.cli import run
from sidelong.results import saved
from sidelong.synthetic.phantoms import write_phantoms


@pytest.fixture(scope="module")
def audit(phantoms, tiny_backbone, tmp_path_factory):
    out = tmp_path_factory.mktemp("audit")
    sidelong.audit(phantoms, out, backbone=tiny_backbone, no_images=True)
    return out


@pytest.fixture(scope="module")
def unseen(tmp_path_factory):
    manifest = write_phantoms(tmp_path_factory.mktemp("unseen"), patients=60, seed=1)
    table = pd.read_csv(manifest)
    for column in ("image", "mask"):
        table[column] = [str(manifest.parent / name) for name in table[column]]
    return table


def rows(folder):
    with (folder / "images.csv").open() as file:
        return list(csv.DictReader(file))


def test_the_audited_images_get_the_audits_columns_flags_and_boxes(audit, phantoms, tmp_path):
    assert run(["screen", str(audit), str(phantoms), "--out", str(tmp_path)]) == 0
    assert sidelong.load(tmp_path).attributes[0].change == "similar"
    assert list(rows(tmp_path)[0]) == list(rows(audit)[0])
    for before, after in zip(rows(audit), rows(tmp_path), strict=True):
        assert before | {"score": ""} == after | {"score": ""}
    result = json.loads((tmp_path / "result.json").read_text())
    assert result["format"] == 1 and result["auc"] > 0.7
    assert (result["attributes"][0]["change"], result["attributes"][0]["goes_with"]) == (
        "similar",
        "malignant",
    )


@pytest.mark.parametrize("columns", [["image", "mask"], ["image"]])
def test_unseen_carriers_are_found_with_no_labels_and_with_or_without_masks(audit, unseen, columns):
    result = sidelong.screen(audit, unseen[columns])
    images, carriers = result.images.to_pandas(), unseen.scanner == "B"
    assert roc_auc_score(carriers, images.a1) >= 0.95
    assert (images.a1_flag != carriers).sum() <= 3
    assert result.auc is None and result.attributes[0].share_by_class == {}


@pytest.mark.parametrize(("scanner", "change"), [("A", "less_common"), ("B", "more_common")])
def test_a_cue_that_has_gone_or_taken_over_is_a_change(audit, unseen, scanner, change):
    assert sidelong.screen(audit, unseen[unseen.scanner == scanner]).attributes[0].change == change


def test_an_image_scores_the_same_alone_and_under_any_label(audit, unseen):
    together = sidelong.screen(audit, unseen).images.to_pylist()[7]
    alone = sidelong.screen(audit, unseen[7:8].assign(label="benign"))
    assert alone.images.to_pylist() == [together | {"label": "benign"}]
    assert alone.attributes[0].change == "unclear"


def test_other_spellings_of_the_labels_are_mapped_by_flags(audit, unseen):
    renamed = unseen.assign(label=unseen.scanner.map({"A": "cancer", "B": " BENIGN"}))
    assert any(
        "neither of the audit's classes: cancer" in note for note in sidelong.screen(audit, renamed).notes
    )
    assert "now goes with benign" in sidelong.screen(audit, renamed, positive="cancer").attributes[0].summary
    with pytest.raises(sidelong.InputError, match="--positive tumour is not among"):
        sidelong.screen(audit, renamed, positive="tumour")


def test_a_folder_with_a_broken_file_is_screened_and_the_file_listed(audit, unseen, tmp_path):
    for image in unseen.image[:3]:
        shutil.copy(image, tmp_path)
    (tmp_path / "cut.png").write_bytes((tmp_path / "000.png").read_bytes()[:2000])
    result = sidelong.screen(audit, tmp_path)
    assert len(result.images) == 3 and [file.image for file in result.skipped] == ["cut.png"]


def edit(change):
    def apply(folder):
        about = json.loads((folder / "audit.json").read_text())
        change(about)
        (folder / "audit.json").write_text(json.dumps(about))

    return apply


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder: (folder / "audit.json").unlink(), "holds no saved audit"),
        (lambda folder: (folder / "audit.json").write_text("[1"), "damaged"),
        (lambda folder: (folder / "fitted.safetensors").unlink(), "damaged"),
        (
            lambda folder: safetensors.numpy.save_file({"x": np.zeros(1)}, folder / "fitted.safetensors"),
            "damaged",
        ),
        (edit(lambda about: about["cues"][0].pop("threshold")), r"damaged.*threshold.*cues\[0\]"),
        (edit(lambda about: about["cues"].append(about["cues"][0])), "damaged"),
        (
            edit(lambda about: about["features"]["tiling"].update(count=0)),
            r"damaged.*features\.tiling\.count",
        ),
        (edit(lambda about: about.update(margin="wide")), r"damaged.*\$\.margin"),
        (edit(lambda about: about.update(method="slow")), r"damaged.*\$\.method"),
        (edit(lambda about: about.update(method="klotskinet")), "damaged.*`method`"),
        (edit(lambda about: about["cues"][0].update(side=2)), r"damaged.*cues\[0\]\.side"),
        (edit(lambda about: about["features"].update(recipe=0)), r"damaged.*features\.recipe"),
        (edit(lambda about: about["features"].update(recipe=99)), "uses feature recipe 99"),
        (edit(lambda about: about.update(format=3)), "later sidelong"),
        (edit(lambda about: about["features"].update(weights="0")), "not those that the audit used"),
        (edit(lambda about: about["features"].update(backbone="moved/away")), "backbone"),
    ],
)
def test_a_saved_audit_that_cannot_be_trusted_is_refused(audit, unseen, tmp_path, spoil, message):
    spoil(shutil.copytree(audit / "saved", tmp_path / "saved"))
    with pytest.raises(sidelong.InputError, match=message):
        sidelong.screen(tmp_path, unseen[:2], tmp_path.with_name(f"{tmp_path.name}-out"))


def test_a_moved_audit_with_unknown_keys_and_a_moved_backbone_still_opens(
    audit, unseen, tiny_backbone, tmp_path
):
    folder = shutil.copytree(audit / "saved", tmp_path / "anything")
    edit(lambda about: about["features"].update(backbone="moved/away", later=1))(folder)
    moved = sidelong.screen(folder, unseen[:4], backbone=tiny_backbone)
    assert moved.images == sidelong.screen(audit, unseen[:4]).images


def test_the_audit_is_never_overwritten(audit, phantoms):
    before = (audit / "images.csv").read_bytes()
    assert run(["screen", str(audit), str(phantoms), "--out", str(audit)]) == 2
    assert (audit / "images.csv").read_bytes() == before


def test_the_saved_audit_names_no_file_or_patient(audit):
    text = (audit / "saved" / "audit.json").read_text()
    assert "scans/" not in text and "P001" not in text


def test_format_1_opens_as_it_is_documented(tmp_path):
    arrays = safetensors.numpy.save({"score.offset": np.array([0.5])})
    rate = {"share": 0.4, "images": 10, "independent": 8.0}
    cue = {"id": "a1", "side": 1, "local": True, "threshold": 0.3, "description": "a mark", "rate": rate}
    tiling = {"count": 36, "size": 64, "overlap": 0.0}
    about = {
        "format": 1,
        "version": sidelong.__version__,
        "sha256": hashlib.sha256(arrays).hexdigest(),
        "source": "scans",
        "method": "fast",
        "network": None,
        "classes": [{"name": "well", "labels": ["0"]}, {"name": "ill", "labels": ["1", "2"]}],
        "features": {"recipe": 1, "backbone": "net", "weights": "ab", "precision": "int8", "tiling": tiling},
        "scale": {"integer": [0, 4095]},
        "lesions": "painted",
        "margin": 0.02,
        "cues": [cue | {"rate_by_class": [rate, rate]}],
    }
    (tmp_path / "audit.json").write_text(json.dumps(about))
    (tmp_path / "fitted.safetensors").write_bytes(arrays)
    opened = saved.load(tmp_path)
    assert (opened.cues[0].threshold, opened.classes[1].labels) == (0.3, ["1", "2"])
    assert opened.fitted["score.offset"] == 0.5 and opened.scale == {"integer": [0, 4095]}


def test_deep_images_are_shown_on_the_audits_scale(phantoms, tiny_backbone, tmp_path):
    """A dim image, were it scaled by its own range, would look like another."""
    table = pd.read_csv(phantoms)[:40]
    for number, name in enumerate(table.image):
        pixels = np.asarray(Image.open(phantoms.parent / name)).astype(np.uint16)
        Image.fromarray(pixels * (16 if number else 2)).save(tmp_path / f"{number}.png")
    table = table.assign(image=[str(tmp_path / f"{n}.png") for n in range(40)]).drop(columns="mask")
    audited = sidelong.audit(table, backbone=tiny_backbone)
    alone, together = (sidelong.screen(audited, part).images["score"][0] for part in (table[:1], table))
    assert alone == together


def test_images_that_the_audit_was_fitted_on_are_counted(phantom_audit, phantoms, tmp_path):
    write_phantoms(tmp_path / "new", patients=6, seed=9)
    scans = [Image.open(phantoms.parent / f"scans/00{number}.png") for number in range(3)]
    scans[0].save(tmp_path / "new/scans/same.png")
    scans[1].resize((240, 192)).save(tmp_path / "new/scans/smaller.jpg", quality=85)
    scans[2].transpose(Image.Transpose.FLIP_LEFT_RIGHT).save(tmp_path / "new/scans/flipped.png")
    result = sidelong.screen(phantom_audit, tmp_path / "new" / "scans", no_images=True)
    assert result.overlap.images == 3 and set(result.audited) == {"same.png", "smaller.jpg", "flipped.png"}
