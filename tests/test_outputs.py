import csv
import errno
import json
from pathlib import Path
from unittest.mock import Mock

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


def test_an_out_that_cannot_be_used_is_refused_before_any_work(tmp_path, monkeypatch):
    (images := tmp_path / "images").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "gone")
    (tmp_path / "alias").symlink_to(images)
    for out, why in (
        (tmp_path / "link", "leads nowhere"),
        (tmp_path / "link" / "below", "leads nowhere"),
        (images / "audit", "lies inside"),
        (tmp_path / "alias" / "audit", "lies inside"),
        (tmp_path / ("x" * 300), "shorter"),
    ):
        with pytest.raises(InputError, match=why):
            check_folder(out, sources=[images])
    check_folder(tmp_path / "alias" / "audit", sources=[images / "manifest.csv"])
    monkeypatch.setattr("tempfile.mkdtemp", Mock(side_effect=OSError(errno.EROFS, "Read-only file system")))
    with pytest.raises(InputError, match="Read-only"):
        check_folder(tmp_path / "new" / "out")


def test_a_result_that_is_open_in_another_program_stops_the_run_and_is_kept(tmp_path, monkeypatch):
    with staged_folder(tmp_path) as folder:
        for name in ("images.csv", "report.html"):
            (folder / name).write_text("first")
    opening = Path.open

    def as_on_windows(path, mode="r", *others, **named):
        if path == tmp_path / "images.csv" and "+" in mode:
            raise PermissionError(errno.EACCES, "Permission denied")
        return opening(path, mode, *others, **named)

    with (
        pytest.raises(InputError, match=r"images\.csv.*Close any program"),
        staged_folder(tmp_path) as folder,
    ):
        (folder / "report.html").write_text("second")
        monkeypatch.setattr(Path, "open", as_on_windows)
    assert (tmp_path / "report.html").read_text() == "first"
