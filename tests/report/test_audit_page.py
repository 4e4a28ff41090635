import base64
import csv
import json
import re
import runpy
import shlex
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO

import sidelong
from sidelong.cli import run
from sidelong.commands.audit import records
from sidelong.exhibits import album
from sidelong.features import regions
from sidelong.results.exhibits import Commands
from sidelong.results.provenance import Provenance
from sidelong.wording import spoken


def findings(examined):
    return records.findings(examined, Provenance("data", "0" * 64, "today", {"sidelong": "0"}, 0, ""))


def page(examined, others=()):
    return records.page(examined, findings(examined), Commands("data", "data"), others).html


def test_findings_are_ranked_with_the_leak_first_and_each_has_a_next_step(messy):
    written = json.loads((messy.out / "result.json").read_text())
    steps = written["next_steps"]
    assert [step["about"] for step in steps] == [
        "split",
        "a1",
        "copies",
        "copies",
        "routes",
        "metadata",
        "skipped",
    ]
    assert all(step["action"] for step in steps)
    [attribute] = written["attributes"]
    assert (attribute["kind"], attribute["place"]) == ("mark", "bottom left")
    assert attribute["sources"] == ["<i>scanner</i>"]
    assert (
        written["leaks"]["conflicting_labels"]
        == written["leaks"]["copies_across_splits"]
        == written["duplicates"]
    )
    assert written["duplicates"][0][1] == "copy.jpg"


def test_the_offered_split_is_a_manifest_that_audits_with_no_leak(examining, messy, tiny_backbone):
    with (messy.out / "split.csv").open(encoding="utf-8", newline="") as file:
        assert not any(cell.startswith(("=", "@")) for row in csv.reader(file) for cell in row)
    _, again = examining(messy.out / "split.csv", backbone=tiny_backbone, positive=[messy.labels[1]])
    case, leaks = again.case, again.leaks
    assert (len(case), case.background.mode, len(case.copies)) == (81, "dropped", 1)
    assert not leaks.copies_across_splits and not leaks.groups_across_splits
    assert 14 <= case.dataset.splits.count("test") <= 18


def test_no_images_leaves_out_every_picture_and_reads_no_file(messy, monkeypatch):
    assert "data:image/jpeg" in (messy.out / "report.html").read_text(encoding="utf-8")
    monkeypatch.setattr(type(messy.examined.case.dataset.samples[0]), "read", None)
    html = page(replace(messy.examined, options=replace(messy.examined.options, no_images=True)))
    assert set(re.findall(r"data:([\w/+]+);", html)) == {"image/svg+xml", "text/csv"}
    charts = [base64.b64decode(chart) for chart in re.findall(r'svg\+xml;base64,([^"]+)', html)]
    assert "pictures/" not in html and len(charts) == 5 and not any(b"<image" in chart for chart in charts)
    assert "copy.jpg" in html


def test_a_file_that_has_gone_since_the_audit_only_loses_its_picture(messy):
    dataset = messy.examined.case.dataset
    gone = [replace(sample, path=sample.path.with_name("gone.png")) for sample in dataset.samples[1:]]
    case = replace(messy.examined.case, dataset=replace(dataset, samples=[dataset.samples[0], *gone]))
    assert page(replace(messy.examined, case=case)).count("<image ") == 1


def test_the_report_of_a_large_audit_stays_under_ten_megabytes(messy):
    enlarged = runpy.run_path(str(Path(__file__).with_name("enlarged.py")))["enlarged"]
    html = page(enlarged(messy.examined, images=30_000, cues=4))
    assert len(html.encode()) < 10_000_000
    assert "1,000 of 30,000" in html and "images.csv flags all" in html and "lists all 3,000" in html


def test_other_comparisons_are_linked(messy):
    examined = replace(messy.examined, options=replace(messy.examined.options, no_images=True))
    assert '<a href="../2-b/report.html">' in page(examined, [("../2-b/report.html", findings(examined))])


@given(st.integers(0, 50), st.integers(0, 50), st.integers(1, 14), st.integers(1, 14))
def test_the_outline_of_a_box_is_its_four_sides(x, y, width, height):
    [region] = regions.from_boxes(np.array([[x, y, x + width, y + height]]), 64, 64)
    sides = f"M{x} {y}h{width}M{x} {y + height}h{width}M{x} {y}v{height}M{x + width} {y}v{height}"
    assert album.outline(region) == sides
    assert album.filled(region) == "".join(f"M{x} {y + row}h{width}v1H{x}z" for row in range(height))


def test_what_is_fit_to_publish(messy):
    folder, images = messy.out / "publish", messy.result.images.to_pylist()
    assert (folder / "roc.pdf").read_bytes().startswith(b"%PDF") and b"<svg" in (
        folder / "scores-a1.svg"
    ).read_bytes()
    assert f"{messy.result.auc:.2f}" in (folder / "methods.txt").read_text(encoding="utf-8")
    coco = COCO(folder / "boxes.coco.json")
    boxes = {coco.imgs[each["image_id"]]["file_name"]: each["bbox"] for each in coco.anns.values()}
    flagged = {row["image"]: list(map(int, row["a1_box"].split())) for row in images if row["a1_flag"]}
    assert {name: [x, y, x + w, y + h] for name, (x, y, w, h) in boxes.items()} == flagged
    training = pd.read_csv(messy.out / "training.csv")
    assert training.a1_flag.sum() == len(flagged)
    assert (training.groupby("group").split.nunique() == 1).all()
    stored = json.loads((messy.out / "result.json").read_text())
    assert stored["by_margin"][0]["auc"] == stored["auc"]


def test_the_command_repeats_the_run_and_the_digest_follows_the_content(
    phantom_audit, phantoms, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    first = json.loads((phantom_audit / "result.json").read_text())
    assert run(shlex.split(first["provenance"]["command"])[1:]) == 0
    assert json.loads(Path("repeat/result.json").read_text()) == first
    table = pd.read_csv(phantoms)
    digests = [
        sidelong.screen(phantom_audit, rows, root=phantoms.parent, no_images=True).provenance.digest
        for rows in (table[::-1], table.assign(label=table.label[::-1].to_numpy()))
    ]
    assert digests[0] == first["provenance"]["digest"] != digests[1]


@pytest.mark.parametrize(
    ("classes", "said"),
    [
        (("1", "2"), ("class 1", "class 2")),
        (("SARS or No Finding or a or b or 11 more", "COVID"), ("non-COVID", "COVID")),
        (("not No Finding", "No Finding"), ("any finding", "No Finding")),
        (("benign or normal", "malignant"), ("benign or normal", "malignant")),
    ],
)
def test_classes_get_names_that_can_be_quoted(classes, said):
    assert spoken(classes) == said
