import csv
import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from sidelong.cli import run


@pytest.fixture
def command(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"bmi": rng.uniform(18, 40, 600).round(1), "thal": rng.choice([3, 6, 7], 600)})
    table["arm"], table["=note"] = rng.choice(list("abc"), 600), rng.integers(2, size=600)
    table["sick"] = np.where(rng.random(600) < (table.bmi - 18) / 40 + 0.3 * table["=note"], "yes", "no")
    table.loc[:9, "bmi"] = -1
    table.to_csv(tmp_path / "table.csv", sep=";", decimal=",", index=False)
    return ["rules", str(tmp_path / "table.csv"), "--target", "sick", "--out", str(tmp_path / "out")]


def stored(tmp_path, name="result.json"):
    return json.loads((tmp_path / "out" / name).read_text(encoding="utf-8"))


def test_the_files_follow_the_interface(command, tmp_path, capsys):
    assert run(command) == 0
    shown = capsys.readouterr().out
    assert '--missing "bmi=-1"' in shown
    result = stored(tmp_path)
    rule = result["rules"][0]
    assert (result["format"], rule["kind"], rule["variables"], rule["direction"]) == (
        1,
        "monotonic",
        ["bmi"],
        "+",
    )
    assert rule["sentence"] in " ".join(shown.split())
    assert rule["q_value"] < 0.05 < rule["degree"]
    with (tmp_path / "out" / "rules.csv").open(encoding="utf-8") as file:
        assert [row["variables"] for row in csv.DictReader(file)] == ["bmi", "'=note"]


def test_each_decision_can_be_overridden(command, tmp_path):
    flags = "--bins bmi=25,30 --missing -1 --nominal thal --order arm=c,a,b --ignore =note --positive no"
    assert run([*command, *flags.split()]) == 0
    result = stored(tmp_path)
    assert [(column["kind"], column["levels"], column["missing"]) for column in result["columns"]] == [
        ("ordinal", ["under 25", "25 to under 30", "30 or more"], 10),
        ("nominal", ["3", "6", "7"], 0),
        ("ordinal", ["c", "a", "b"], 0),
        ("unused", [], 0),
    ]
    assert result["rules"][0]["direction"] == "-"


@pytest.mark.parametrize("bins", ["3", "bmi=q3"])
def test_a_number_of_bins(command, tmp_path, bins):
    run([*command, "--bins", bins])
    assert len(stored(tmp_path)["columns"][0]["levels"]) == 3


def test_adjustment_writes_constraints(command, tmp_path):
    assert run([*command, "--adjust", "--bins", "bmi=25,32"]) == 0
    constraints = stored(tmp_path, "constraints.json")
    assert constraints["features"] == ["bmi", "thal", "arm", "=note"]
    assert constraints["xgboost"] == {"monotone_constraints": "(1,0,0,1)"}
    assert constraints["scikit-learn"]["monotonic_cst"] == constraints["lightgbm"]["monotone_constraints"]


@pytest.mark.parametrize("flags", ["--group patient", "--bins many", "--order arm", "--expect absent.csv"])
def test_bad_input_ends_with_status_2_and_writes_nothing(command, tmp_path, capsys, flags):
    assert run([*command, *flags.split()]) == 2
    assert "Error: " in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_the_flags_for_cohorts_reach_the_result(command, tmp_path):
    assert (
        run([*command, "--by", "arm", "--exposure", "bmi", "--reference", "arm=b", "--weights", "thal"]) == 0
    )
    result = stored(tmp_path)
    assert (result["by"], result["exposure"], result["survey"]["weights"]) == ("arm", "bmi", "thal")
    assert result["rules"][0]["replicates"] is True and (tmp_path / "out/publish/sites.csv").exists()
    assert {term["reference"] for term in result["ratios"]["terms"] if term["column"] == "arm"} == {"b"}


def test_torch_is_never_imported(command):
    code = "import sys; from sidelong.cli import run; sys.exit(run(sys.argv[1:]) or 'torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, *command, "--model", "pc", "--adjust"], check=True)
