import csv
import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import sidelong
from sidelong.cli import run
from sidelong.commands.audit.options import AuditOptions
from sidelong.paper.digits import generate, write_cimnist
from sidelong.paper.klotskinet import Directions, held_out_p
from sidelong.paper.trainer import Trainer
from sidelong.stats.study import Study


@pytest.fixture(scope="module")
def manifest(tmp_path_factory):
    """Blots on blue and red, two for each patient. The colour agrees with the label in nine of ten."""
    folder, rng = tmp_path_factory.mktemp("blots"), np.random.default_rng(0)
    digits = np.zeros((122, 28, 28), np.uint8)
    digits[:, 8:16, 8:16] = 255 * (rng.random((122, 8, 8)) < 0.5)
    write_cimnist(folder, generate(digits, np.arange(122) // 2, 0.9, 60, 50, 0))
    header, *rows = (folder / "manifest.csv").read_text().splitlines()
    lines = [f"{header},group", *(f"{row},p{at // 2}" for at, row in enumerate(rows))]
    (folder / "manifest.csv").write_text("\n".join(lines))
    return folder / "manifest.csv"


@pytest.fixture(scope="module")
def audited(examining, manifest, tiny_backbone, tmp_path_factory):
    """The result, its folder, and the images that each network was given."""
    out, given, on = tmp_path_factory.mktemp("out"), {}, Trainer.on

    def recorded(self, rows, stage):
        given[stage] = rows
        return on(self, rows, stage)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Trainer, "on", recorded)
        flags = {"backbone": tiny_backbone, "grid": "4x4", "tile_size": 8, "epochs": 1, "positive": "even"}
        result, examined = examining(manifest, out, method="klotskinet", mil=True, **flags)
    return result, out, (examined, given)


def test_the_colour_is_found_and_its_carriers_named(audited, manifest):
    result, out, _ = audited
    written = json.loads((out / "result.json").read_text())
    assert (written["method"], written["verdict"]) == ("klotskinet", "found")
    assert written["auc"] > 0.8 and written["split"]["auc"] > 0.8
    blue = np.array([row["colour"] == "blue" for row in csv.DictReader(manifest.open())])
    carriers = blue if result.attributes[0].points_to == "even" else ~blue
    assert np.mean(result.images["a1_flag"].to_numpy() == carriers) > 0.95


def test_no_patient_is_scored_by_a_network_that_knows_them(audited):
    examined, given = audited[2]
    units, folds = examined.case.study.units, examined.tested.analysis.folds
    assert len(set(units)) < len(units)
    for fold in range(3):
        for model in ("KlotskiNet", "MIL"):
            assert not set(units[given[f"{model} {fold + 1} of 3"]]) & set(units[folds == fold])
    names = [job.sample.name for job in examined.case.images.jobs]
    shown = [names.index(each.name) for each in examined.assessment.activations]
    assert shown and not set(shown) & set(given["the debiased MIL"])


def test_the_mil_is_priced_with_every_baseline_and_picture(audited):
    _, out, _ = audited
    written = json.loads((out / "result.json").read_text())
    assert written["drop"]["accuracy"] > 0.5
    assert list(written["cost"]["baselines"]) == ["Color", "IC-B", "IC-BJ", "IC-BJC", "K", "K+P"]
    page = (out / "report.html").read_text()
    for part in (
        "<th>KlotskiNet</th>",
        "<th>MIL</th>",
        "<th>Debiased MIL</th>",
        "L against k",
        "The drop in accuracy against θ",
    ):
        assert part in page


def test_screening_uses_the_saved_network_and_grid(audited, manifest):
    result, out, _ = audited
    screened = sidelong.screen(out, manifest).images
    assert np.mean(screened["a1_flag"].to_numpy() == result.images["a1_flag"].to_numpy()) > 0.95
    assert roc_auc_score(np.array(screened["label"]) == "even", screened["score"].to_numpy()) > 0.8


def test_published_is_unmatched_and_says_so(examining, manifest, tiny_backbone):
    flags = {"backbone": tiny_backbone, "grid": "4x4", "tile_size": 8, "epochs": 1, "no_images": True}
    result, examined = examining(manifest, published=True, **flags)
    case = examined.case
    assert np.array_equal(case.background.hidden, [seen.lesion for seen in case.images.seen])
    assert any("not matched" in note for note in result.notes)
    assert "Class activation" not in result._repr_html_()


def test_published_fills_in_only_what_was_left_open():
    paper = AuditOptions.of({"published": True})
    assert (paper.method, paper.backbone, paper.margin) == ("klotskinet", "resnet50.a1_in1k", 0)
    assert paper.tiling().size == 400
    assert paper.tiling().boxes(1200, 2000).tolist()[6] == [400, 400, 800, 800]
    assert AuditOptions(**vars(paper)) == paper
    given = AuditOptions.of(
        {"published": True, "tile_size": 64, "tiles": 36, "margin": 0.02, "method": "fast"}
    )
    assert (given.tiling(), given.margin, given.method) == (AuditOptions().tiling(), 0.02, "fast")


@pytest.mark.parametrize(
    "flags", [{"grid": "5"}, {"grid": "0x9"}, {"grid": "99x99"}, {"epochs": -1}, {"learning_rate": 0}]
)
def test_bad_training_flags_are_named(flags):
    with pytest.raises(sidelong.InputError, match="--" + next(iter(flags)).replace("_", "-")):
        AuditOptions(**flags)


def test_a_run_too_long_is_refused_before_it_starts(manifest, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("SIDELONG_CACHE", str(tmp_path / "cache"))
    flags = ["--mil", "--backbone", "cimnist-unpadded", "--tile-size", "8", "--hours", "0"]
    assert run(["audit", str(manifest), "--out", str(tmp_path / "out"), *flags]) == 2
    assert "would take up to about" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_test_keeps_its_level_when_patients_have_many_like_images():
    rng, units = np.random.default_rng(0), np.arange(180) // 6
    p_values = [
        held_out_p(rng.normal(size=(30, 3))[units], Study((np.arange(30) % 2)[units], units), 3, rng).min()
        for _ in range(150)
    ]
    assert 0.03 < np.mean(np.array(p_values) <= 0.3) < 0.17  # a tenth, as each is multiplied by 3


@pytest.mark.parametrize("published", [False, True])
@pytest.mark.parametrize("side", [0, 1])
def test_directions_find_a_cue_and_the_class_that_carries_it(published, side):
    rng, y = np.random.default_rng(0), np.arange(400) % 2
    carries = rng.random(400) < np.where(y == side, 0.5, 0.02)
    x = rng.normal(size=(400, 30)) + np.outer(carries, 2 * rng.normal(size=30))
    best = Directions.fit(x, y, 5, published).promising(x, Study(y, np.arange(400)), 1)
    assert best.sides.tolist() == [side]
    assert roc_auc_score(carries, best(x)[:, 0]) > 0.98
    assert best(x)[y != side].mean() == pytest.approx(0, abs=1e-6)
