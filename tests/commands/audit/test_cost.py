import csv
import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import sidelong
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions
from sidelong.paper import baselines


def rows_of(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def predictions(phantoms, column, value):
    rows = rows_of(phantoms)
    return {
        "image": [row["image"] for row in rows],
        "score": [0.2 + 0.6 * (row[column] == value) for row in rows],
    }


@pytest.fixture(scope="module")
def shortcut(examining, phantoms, tiny_backbone, tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    result, examined = examining(
        phantoms, out, backbone=tiny_backbone, predictions=predictions(phantoms, "scanner", "B")
    )
    return result, out, json.loads((out / "result.json").read_text()), examined


def test_a_model_that_reads_the_stamp_is_worth_chance(shortcut):
    result, out, written, _ = shortcut
    assert result.cost.auc > 0.75 and result.cost.balanced_auc == pytest.approx(0.5, abs=0.05)
    assert len(written["drop"]) == 6 and written["drop"]["accuracy"] == result.cost.drop["accuracy"] > 0.4
    assert written["cost"]["worst_group"]["accuracy"]["value"] == 0
    assert written["cost"]["excess_over_random"]["accuracy"]["value"] > 0.2
    assert written["debiased"]["lists"][-1]["flatters_model"]
    assert "They flatter this model" in (out / "report.html").read_text()


def test_the_forecast_is_for_the_users_model(shortcut):
    result, _, written, _ = shortcut
    forecast = written["forecast"]
    low, high = forecast["elsewhere_interval"]
    assert forecast["internal"] == pytest.approx(result.cost.auc, abs=1e-3)
    assert forecast["elsewhere"] == pytest.approx(0.5, abs=0.05)
    assert low < 0.5 < high < forecast["internal"]


def test_a_model_that_reads_the_lesion_loses_nothing(phantoms, tiny_backbone):
    result = sidelong.audit(
        phantoms, backbone=tiny_backbone, predictions=predictions(phantoms, "label", "malignant")
    )
    assert result.cost.balanced_auc == pytest.approx(1) and set(result.cost.drop.values()) == {0}
    assert "They do not flatter" in result._repr_html_()


def test_every_debiased_set_is_a_manifest(shortcut):
    out = shortcut[1]
    sizes = {}
    for path in (out / "debiased").iterdir():
        dataset = load_dataset(path, ReadOptions())
        assert not dataset.skipped and all(dataset.lesions)
        sizes[path.stem] = len(dataset.samples)
    lists = {
        f"debiased_manifest_theta{theta}": size for theta, size in (("002", 78), ("006", 74), ("012", 70))
    }
    assert sizes == lists


def test_the_model_is_judged_in_each_group(shortcut, phantoms):
    rows = {(row["name"], row["level"]): row for row in rows_of(shortcut[1] / "publish/subgroups.csv")}
    table = rows_of(phantoms)
    y, said = np.array([[row["label"] == "malignant", row["scanner"] == "B"] for row in table]).T
    whole, stamped = rows["all images", ""], rows["scanner", "B"]
    assert float(whole["auc_low"]) < float(whole["auc"]) == pytest.approx(roc_auc_score(y, said))
    assert float(whole["sensitivity"]) == pytest.approx(said[y].mean())
    assert [float(stamped[key]) for key in ("auc", "sensitivity", "specificity")] == [0.5, 1, 0]
    assert (int(stamped["images"]), int(stamped["positives"])) == (said.sum(), y[said].sum())
    assert {"all", "cause", "metadata"} <= {each["kind"] for each in shortcut[2]["subgroups"]}


def test_mean_colours_are_the_images_own(shortcut):
    images = shortcut[3].case.images.take(np.arange(3))
    expected = [np.broadcast_to(images.sample(at).read().mean(axis=(0, 1)), 3) for at in range(3)]
    assert baselines.mean_colours(images) == pytest.approx(np.array(expected), abs=2)


def test_predictions_in_the_output_folder_are_not_overwritten(shortcut, phantoms):
    with pytest.raises(sidelong.InputError, match="holds the input"):
        sidelong.audit(phantoms, shortcut[1], predictions=shortcut[1] / "images.csv")
