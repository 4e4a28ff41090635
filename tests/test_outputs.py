import csv
import errno
import json
import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import sidelong
from sidelong import InputError
from sidelong.commands.given import command
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions
from sidelong.outputs import LEDGER, guarded, staged_folder, write_csv, write_json


def write(out, **files):
    with staged_folder(out, "test") as scratch:
        for name, text in files.items():
            (scratch / name).write_text(text)


def check(out, **paths):
    with guarded(out, "test", **paths):
        pass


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
        check(tmp_path, inputs=[tmp_path / "a"])


def test_a_failed_write_keeps_the_earlier_results(tmp_path):
    write(tmp_path, a="1")
    with pytest.raises(InputError, match="No space"), staged_folder(tmp_path, "test") as scratch:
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
        (tmp_path / "new" / ".." / "images", "does not exist"),
        (tmp_path / ("x" * 300), "shorter"),
    ):
        with pytest.raises(InputError, match=why):
            check(out, datasets=[images])
    check(tmp_path / "alias" / "audit", datasets=[images / "manifest.csv"])
    monkeypatch.setattr(Path, "mkdir", Mock(side_effect=OSError(errno.EROFS, "Read-only file system")))
    with pytest.raises(InputError, match="Read-only"):
        check(tmp_path / "new" / "out")


def test_a_result_that_is_open_in_another_program_stops_the_run_and_is_kept(tmp_path, monkeypatch):
    with staged_folder(tmp_path, "test") as folder:
        for name in ("images.csv", "report.html"):
            (folder / name).write_text("first")
    opening = Path.open

    def as_on_windows(path, mode="r", *others, **named):
        if path == tmp_path / "images.csv" and "+" in mode:
            raise PermissionError(errno.EACCES, "Permission denied")
        return opening(path, mode, *others, **named)

    with (
        pytest.raises(InputError, match=r"images\.csv.*Close any program"),
        staged_folder(tmp_path, "test") as folder,
    ):
        (folder / "report.html").write_text("second")
        monkeypatch.setattr(Path, "open", as_on_windows)
    assert (tmp_path / "report.html").read_text() == "first"


def test_results_are_as_open_to_colleagues_as_any_new_folder(tmp_path):
    (tmp_path / "plain").mkdir()
    with staged_folder(tmp_path / "out", "test") as scratch:
        assert scratch.stat().st_mode == (tmp_path / "plain").stat().st_mode


def test_a_killed_runs_files_are_removed_by_the_next_but_a_live_runs_are_not(tmp_path, caplog):
    script = (
        "import pathlib, sys; from sidelong.outputs import staged_folder\n"
        "with staged_folder(pathlib.Path(sys.argv[1]), 'test') as scratch:\n"
        "    (scratch / 'patient.png').touch(); print(scratch, flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) as other:
        left = Path(other.stdout.readline().strip())
        with pytest.raises(InputError, match="Another run"):
            write(tmp_path, a="1")
        other.kill()
    assert (left / "patient.png").exists()
    write(tmp_path, a="1")
    assert {path.name for path in tmp_path.iterdir()} == {"a", LEDGER} and left.name in caplog.text


@pytest.mark.parametrize("names_its_owner", [True, False])
@pytest.mark.parametrize("name", ["audit", "screen", "challenge", "compare", "inspect", "rules", "demo"])
def test_no_command_replaces_a_cleaned_copy(tmp_path, name, names_its_owner):
    with staged_folder(out := tmp_path / "copy", "clean") as scratch:
        (scratch / "manifest.csv").write_text("image")
    if not names_its_owner:  # as earlier releases wrote it
        digests = json.loads((out / LEDGER).read_text())
        write_json(out / LEDGER, {"manifest.csv": digests["manifest.csv"]})
    function = getattr(sidelong, name)
    with pytest.raises(InputError, match="another command, clean"):
        function(*["elsewhere"] * {"demo": 0, "audit": 1, "inspect": 1}.get(name, 2), out=out)


class Saved:
    def save(self, out):
        with staged_folder(out, "copy", self) as scratch:
            for name in ("images/a/0.png", "masks/0.png", "labels.csv", "report.html"):
                (scratch / name).parent.mkdir(parents=True, exist_ok=True)
                (scratch / name).write_text("new")


@command(ReadOptions)
def copy(source, out=None, *, options):
    """Reads as every command does, and writes over the names that a dataset has."""
    load_dataset(source, options, labelled=False)
    result = Saved()
    if out:
        result.save(out)
    return result


def fill(folder):
    for name in ("images/a/0.png", "images/b/1.png", "masks/0.png"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.eye(16, dtype=np.uint8) * 255).save(folder / name)
    (folder / "labels.csv").write_text("image,site\n0.png,north\n1.png,south\n")


def reach(root, target, how):
    """A path that leads to `target`."""
    alias = root / f"alias{len(list(root.iterdir()))}"
    if how == "linked folder":
        alias.symlink_to(target.parent)
    elif how in ("symbolic", "hard"):
        alias.mkdir()
        (os.symlink if how == "symbolic" else os.link)(target, alias / target.name)
    else:
        return target.parent / ".." / target.parent.name / target.name if how == "detour" else target
    return alias / target.name


ROUTES = st.tuples(
    st.sampled_from(["data", "data", "out"]),
    st.sampled_from(["plain", "detour", "symbolic", "hard", "linked folder"]),
)


@settings(max_examples=120)
@given(
    routes=st.tuples(ROUTES, ROUTES, ROUTES),
    planted=st.sampled_from([None, None, None, "images", "masks/0.png", "report.html", LEDGER]),
    as_folder=st.booleans(),
    out_by=st.sampled_from(["plain", "detour", "linked folder"]),
    saved_later=st.booleans(),
)
def test_no_layout_of_folders_and_links_loses_an_input(
    tmp_path_factory, routes, planted, as_folder, out_by, saved_later
):
    root = tmp_path_factory.mktemp("layout")
    fill(root / "data")
    with staged_folder(root / "out", "copy") as scratch:
        fill(scratch)
    if planted:  # a link to the dataset, where a result will be written
        if os.path.lexists(root / "out" / planted):
            (root / "out" / planted).rename(root / "moved")
        (root / "out" / planted).symlink_to(root / "data" / (planted if planted[0] in "im" else "labels.csv"))
    names = ("images/a/0.png", "masks/0.png", "labels.csv")
    image, mask, table = (
        reach(root, root / at / name, how) for name, (at, how) in zip(names, routes, strict=True)
    )
    if as_folder:
        for name, file in (("images/0.png", image), ("masks/0.png", mask)):
            (root / "set" / name).parent.mkdir(parents=True)
            (root / "set" / name).symlink_to(file)
    else:
        (root / "set").write_text(f"image,mask\n{image},{mask}\n")
    inputs = [image, mask, table, *filter(Path.is_file, (root / "data").rglob("*"))]
    before, out = [path.read_bytes() for path in inputs], reach(root, root / "out", out_by)

    def run():
        result = copy(root / "set", None if saved_later else out, metadata=str(table))
        if saved_later:
            result.save(out)

    if planted or any(at == "out" for at, _ in routes):
        with pytest.raises(InputError, match="Give --out"):
            run()
    else:
        run()
        assert (out / "report.html").read_text() == "new"
    assert [path.read_bytes() for path in inputs] == before
