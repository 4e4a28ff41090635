"""The audit from end to end, on made-up scans."""

import csv
import json
import shutil
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import sidelong
from sidelong.cli import run
from sidelong.cues.search import method, overall
from sidelong.features.network.backbone import Backbone


@pytest.fixture
def table(phantoms):
    return pd.read_csv(phantoms)


@pytest.fixture
def audit(phantoms, tiny_backbone):
    return lambda table, **options: sidelong.audit(
        table, **{"root": phantoms.parent, "backbone": tiny_backbone} | options
    )


@pytest.fixture
def copied(phantoms, tmp_path):
    """A dataset that a test may spoil."""
    return shutil.copytree(phantoms.parent, tmp_path / "data")


@pytest.fixture
def command(tmp_path, tiny_backbone):
    return lambda *flags: run(
        ["audit", *map(str, flags), "--out", str(tmp_path / "out"), "--backbone", tiny_backbone]
    )


def by_scanner(table):
    """Labels that the ring gives away in all but four scans."""
    return table.assign(label=np.where((table.scanner == "B") ^ (table.index < 4), "malignant", "benign"))


def test_the_demo_finds_its_ring_and_writes_the_documented_files(tmp_path, capsys):
    out = tmp_path / "demo"
    assert run(["demo", "--out", str(out)]) == 0
    assert "Bias found" in capsys.readouterr().out
    result = json.loads((out / "result.json").read_text(), parse_constant=pytest.fail)
    assert (result["format"], result["method"], result["verdict"]) == (1, "fast", "found")
    assert 0.6 < result["auc_interval"][0] < result["auc"] < result["auc_interval"][1]
    assert [(a["id"], a["points_to"]) for a in result["attributes"]] == [("a1", "malignant")]
    assert result["skipped"] == result["duplicates"] == []

    images, truth = pd.read_csv(out / "images.csv"), pd.read_csv(out / "data" / "manifest.csv")
    assert list(images) == ["image", "label", "group", "score", "a1", "a1_flag", "a1_box"]
    assert list(images.image) == list(truth.image)
    assert (images.a1_flag == (truth.scanner == "B")).mean() >= 0.97
    boxes = np.array([box.split() for box in images.a1_box[images.a1_flag == 1]], int)
    assert (boxes[:, 2] < 320 / 2).all() and (boxes[:, 1] > 256 / 2).all()


def test_the_lesion_alone_is_no_bias(audit, table):
    one_scanner = table[table.scanner == "A"]
    result = audit(one_scanner)
    assert result.verdict != "found" and not result.attributes


def test_other_labels_need_no_pass_through_the_network_and_the_seed_fixes_the_result(
    audit, table, monkeypatch
):
    audit(table)
    monkeypatch.setattr(Backbone, "__call__", lambda *_: pytest.fail("the network ran"))
    one, again, other = (audit(by_scanner(table), seed=seed) for seed in (1, 1, 2))
    assert one == again and one.images == again.images
    assert one.verdict == other.verdict == "found" and one.images != other.images


def test_a_dataset_read_in_blocks_gives_the_same_finding(audit, table, monkeypatch):
    for module in (method, overall):
        monkeypatch.setattr(module, "FITTED", 60)
        monkeypatch.setattr(module, "BLOCK", 30)
    result = audit(by_scanner(table))
    assert result.verdict == "found" and result.auc > 0.8
    assert (result.images["a1_flag"].to_numpy() == (table.scanner == "B")).mean() > 0.9


@pytest.mark.parametrize("source", ["Scanner", "dose"])
def test_adjusting_for_the_source_of_a_cue_removes_it(audit, table, source):
    table = table.assign(dose=(table.scanner == "B") * 5 + np.linspace(0, 1, len(table)))
    assert audit(table, adjust="age").verdict == "found"
    adjusted = audit(table, adjust=source)
    assert adjusted.p_value > 0.05 and "split.csv" not in adjusted.first_step


def test_a_column_that_decides_the_label_leaves_the_question_open(audit, table, tmp_path):
    result = audit(table.assign(site=table.label), adjust="site", out=tmp_path)
    assert (result.verdict, result.decision, result.p_value) == ("inconclusive", "undecided", 1)


def test_without_masks_a_mark_is_still_a_cause(audit, table):
    result = audit(by_scanner(table).drop(columns="mask"))
    assert (result.verdict, [cause.kind for cause in result.causes]) == ("found", ["mark"])


def test_a_split_gets_its_own_auc_without_the_patients_who_cross_it(audit, table, tmp_path):
    table = by_scanner(table).assign(split=np.where(table.index < 50, "Train", "test"))
    table.loc[79, "group"] = "P000"
    result = audit(table, out=tmp_path)
    assert json.loads((tmp_path / "result.json").read_text())["split"]["auc"] > 0.85
    assert any("1 patient (P000)" in note for note in result.notes)


def test_each_class_against_the_rest_is_corrected_for_their_number(audit, table, tmp_path):
    three = table.assign(
        label=np.where(table.scanner == "B", "../ring", np.where(table.index % 4 < 2, "x", "y"))
    )
    alone = audit(three, positive="../ring", negative=["x", "y"])
    result = audit(three, one_vs_rest=True, out=tmp_path)
    assert result.positive == "../ring" and len(result.others) == 2
    assert result.p_value == pytest.approx(3 * alone.p_value)
    for listed in json.loads((tmp_path / "result.json").read_text())["comparisons"]:
        assert (
            json.loads((tmp_path / listed["folder"] / "result.json").read_text())["positive"]
            == listed["positive"]
        )


@pytest.mark.parametrize("covered", [1, 20, 80])
def test_images_without_background_are_listed_and_heavy_loss_is_inconclusive(audit, table, copied, covered):
    for mask in table.sort_values("label")["mask"][:covered]:
        Image.new("L", (320, 256), 255).save(copied / mask)
    result = audit(table, root=copied, out=copied.parent / "out")
    assert len(result.skipped) >= covered and "no background is left" in result.skipped[0].reason
    assert (result.verdict == "inconclusive") == (covered > 1)
    assert (result.forecast is None) == (covered == 80)


@pytest.mark.parametrize("kept_bytes", [0, 20, 3000])
def test_one_corrupt_image_is_skipped_and_listed(copied, command, tmp_path, kept_bytes):
    scan = copied / "scans" / "007.png"
    scan.write_bytes(scan.read_bytes()[:kept_bytes])
    assert command(copied / "manifest.csv") == 0
    skipped = json.loads((tmp_path / "out" / "result.json").read_text())["skipped"]
    assert [file["image"] for file in skipped] == ["scans/007.png"]
    with (tmp_path / "out" / "images.csv").open() as file:
        assert len(list(csv.DictReader(file))) == 79


def test_fail_on_bias_sets_the_exit_status(copied, table, command):
    table[table.scanner == "A"].to_csv(copied / "clean.csv", index=False)
    by_scanner(table).to_csv(copied / "biased.csv", index=False)
    assert [command(copied / name, "--fail-on-bias") for name in ("clean.csv", "biased.csv")] == [0, 1]


@pytest.mark.parametrize(
    ("spoil", "flags", "message"),
    [
        (lambda table: table.drop(columns="label"), [], "label"),
        (lambda table: table[table.label == "benign"], [], "benign"),
        (lambda table: table[:8], [], "Too few patients"),
        (lambda table: table.assign(group=table.index % 4), [], "Too few patients"),
        (lambda table: table.assign(mask="small.png"), [], "small.png"),
        (lambda table: table, ["--adjust", "scaner"], "scanner"),
        (lambda table: table.assign(note=table.group), ["--adjust", "note"], "80 values"),
        (lambda table: table, ["--margin", "nan"], "--margin"),
        (lambda table: table, ["--workers", "0"], "--workers"),
    ],
)
def test_bad_input_is_explained(copied, table, command, capsys, tmp_path, spoil, flags, message):
    Image.new("L", (30, 90), 255).save(copied / "small.png")
    spoil(table).to_csv(copied / "manifest.csv", index=False)
    assert command(copied / "manifest.csv", *flags) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_a_folder_with_the_users_files_is_left_alone(phantoms, command, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "report.html").write_text("mine")
    assert command(phantoms) == run(["demo", "--out", str(tmp_path / "out")]) == 2
    assert [file.read_text() for file in (tmp_path / "out").iterdir()] == ["mine"]


def test_help_loads_no_heavy_library():
    script = "import sys; from sidelong.cli import run; run(['audit', '--help']); print(sorted(sys.modules))"
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert "--backbone" in shown and "'numpy'" not in shown and "'torch'" not in shown


def test_a_default_audit_neither_imports_nor_writes_the_papers_replication(phantoms, tiny_backbone, tmp_path):
    script = "import sys, sidelong; sidelong.audit(*sys.argv[1:3], backbone=sys.argv[3]); print(*sys.modules)"
    command = [sys.executable, "-c", script, phantoms, tmp_path / "out", tiny_backbone]
    modules = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "sidelong.cues" in modules and "sidelong.paper" not in modules
    assert not list((tmp_path / "out").rglob("*theta*"))


def test_a_users_embeddings_are_matched_by_name_or_by_row_and_change_no_verdict(audit, table, tmp_path):
    vectors = np.random.default_rng(0).normal(size=(len(table), 4))
    vectors[:, 0] += 9 * (table.scanner == "B")
    np.save(tmp_path / "vectors.npy", vectors)
    named = pd.DataFrame(vectors).add_prefix("x").assign(image=table.image)[::-1]
    by_row, by_name = (audit(table, embeddings=each) for each in (tmp_path / "vectors.npy", named))
    seen = by_row._contents.findings.embeddings
    assert seen == by_name._contents.findings.embeddings and seen.cue_auc["a1"] > 0.9
    assert by_row.p_value == audit(table).p_value
    for short in (named[1:], vectors[1:], named.assign(x1=np.where(named.index == 3, np.nan, 1))):
        with pytest.raises(sidelong.InputError):
            audit(table, embeddings=short)


def test_a_few_pictures_copied_many_times_are_unusable_though_no_test_can_be_made(audit, table, copied):
    for row in table.index[6:]:
        shutil.copy(copied / table.image[row % 6], copied / table.image[row])
    result = audit(table[["image", "label"]], root=copied)
    assert (result.verdict, result.decision) == ("inconclusive", "unusable")
    assert [cause.kind for cause in result.causes] == ["copies"]


def test_the_settings_give_the_tiles_that_were_used(phantom_audit):
    tiles = json.loads((phantom_audit / "result.json").read_text())["settings"]["Tiles"]
    assert [word for word in tiles.split() if word.isdecimal()] == ["36", "64"]
