"""A result of `rules` comes back from its folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier

import sidelong
from sidelong import RulesResult

RELEASE = Path(__file__).parents[1] / "release" / "396aa70"


def test_an_edited_key_is_named(tmp_path):
    shutil.copytree(RELEASE / "rules", tmp_path, dirs_exist_ok=True)
    document = json.loads((tmp_path / "result.json").read_text())
    document["rules"][0]["direction"] = "up"
    (tmp_path / "result.json").write_text(json.dumps(document))
    with pytest.raises(sidelong.InputError, match=r"result.json is damaged.*rules\[0\].direction"):
        RulesResult._read(tmp_path)


@pytest.fixture(scope="module")
def doses():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({" Dose ": rng.normal(size=600), "idle": rng.normal(size=600)})
    return frame, 2 * frame[" Dose "] + rng.normal(size=600)


def test_constraints_go_by_the_names_that_the_model_has(doses):
    features, level = doses
    result = sidelong.rules(features.assign(ill=level > 0), "ill", adjust=True)
    signs = result.constraints(features.columns)
    assert signs == {" Dose ": 1, "idle": 0}
    HistGradientBoostingClassifier(monotonic_cst=signs, max_iter=1).fit(features, level > 0)
    with pytest.warns(UserWarning, match="no column 'doze'"):
        assert result.constraints(["doze"]) == {"doze": 0}


def test_three_classes_give_constraints_only_for_a_regressor(doses):
    features, level = doses
    graded = sidelong.rules(features.assign(grade=np.digitize(level, [-1, 1])), "grade", adjust=True)
    with pytest.raises(sidelong.InputError, match="more than two classes"):
        graded.constraints()
    assert "for a regressor only" in graded.cautions[-1]
    measured = sidelong.rules(features.assign(level=level), "level", adjust=True)
    assert graded.constraints(regression=True) == measured.constraints() == {"Dose": 1, "idle": 0}
