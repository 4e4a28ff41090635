import csv
import json

import numpy as np
import pytest

from sidelong import InputError
from sidelong.outputs import check_folder, staged_folder, write_csv, write_json


def write(out, **files):
    with staged_folder(out) as scratch:
        for name, text in files.items():
            (scratch / name).write_text(text)


def visible(out):
    return {path.name: path.read_text() for path in out.iterdir() if not path.name.startswith(".")}


def test_a_second_run_replaces_the_first_and_leaves_nothing_stale(tmp_path):
    write(tmp_path, a="1", b="1")
    write(tmp_path, a="2")
    assert visible(tmp_path) == {"a": "2"}


@pytest.mark.parametrize("name", ["a", "notes"], ids=["edited result", "added file"])
def test_the_users_own_work_is_never_replaced(tmp_path, name):
    write(tmp_path, a="1")
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"holds {name}"):
        write(tmp_path, a="2", notes="2")
    assert (tmp_path / name).read_text() == "mine"


def test_a_result_used_as_input_is_never_replaced(tmp_path):
    write(tmp_path, a="1")
    with pytest.raises(InputError, match="holds the input"):
        check_folder(tmp_path, inputs=[tmp_path / "a"])


def test_a_failed_write_keeps_the_earlier_results(tmp_path):
    write(tmp_path, a="1")
    with pytest.raises(InputError, match="No space"), staged_folder(tmp_path) as scratch:
        (scratch / "a").write_text("half")
        raise OSError(28, "No space left on device")
    assert visible(tmp_path) == {"a": "1"}


def test_json_is_strict(tmp_path):
    write_json(tmp_path / "x", {"a": float("nan"), "b": np.array([1.0, np.inf])})
    assert json.loads((tmp_path / "x").read_text()) == {"a": None, "b": [1.0, None]}


def test_formulas_become_text_and_numbers_and_signs_stay(tmp_path):
    formulas, harmless = (
        ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", " =A1", "\tx"],
        ["-1", "+", "-", "-0.5", "a=b"],
    )
    write_csv(tmp_path / "x", ["h"], [formulas, harmless])
    with (tmp_path / "x").open(newline="") as file:
        assert list(csv.reader(file))[1:] == [[f"'{cell}" for cell in formulas], harmless]
