"""install.py, with the commands that it would run written down instead."""

import runpy
import subprocess
from pathlib import Path

import pytest

SCRIPT = runpy.run_path(str(Path(__file__).parents[1] / "install.py"))


@pytest.mark.parametrize(
    ("system", "machine", "programs", "source"),
    [
        ("Linux", "x86_64", ["nvidia-smi", "conda"], "pypi"),
        ("Linux", "x86_64", ["micromamba"], "conda-forge"),
        ("Linux", "aarch64", [], "cpu-index"),
        ("Darwin", "arm64", ["conda"], "pypi"),
        ("Darwin", "x86_64", [], "conda-forge"),
        ("Windows", "AMD64", [], "pypi"),
    ],
)
def test_pytorch_comes_from_where_it_is_smallest_and_works(monkeypatch, system, machine, programs, source):
    monkeypatch.setattr("platform.system", lambda: system)
    monkeypatch.setattr("platform.machine", lambda: machine)
    monkeypatch.setattr("shutil.which", lambda name: name if name in programs else None)
    assert SCRIPT["route"]() == source


def test_an_index_that_cannot_be_reached_does_not_stop_the_install(monkeypatch, tmp_path):
    commands = []

    def run(words, **_):
        commands.append(words)
        if "--index-url" in words:
            raise subprocess.CalledProcessError(1, words)

    monkeypatch.setattr("subprocess.run", run)
    SCRIPT["install"](tmp_path / ".venv", "cpu-index", ["slides"])
    assert [words[-1] for words in commands] == [
        str(tmp_path / ".venv"),
        "torchvision",
        f"{SCRIPT['HERE']}[slides]",
    ]
