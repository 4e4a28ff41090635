import doctest
import re
import shlex
from pathlib import Path

import pytest

from sidelong.cli import app
from sidelong.io import limits
from sidelong.io.formats.dicom import TAGS

DOCS = Path(__file__).parents[2] / "docs" / "inputs"
PAGES = ("inspect", "folders", "manifests", "pictures", "annotations", "dicom", "nifti", "slides")


@pytest.mark.parametrize("page", PAGES)
def test_the_example_runs_and_the_commands_parse(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = DOCS / f"{page}.md"
    failed, attempted = doctest.testfile(str(path), module_relative=False, encoding="utf-8")
    assert attempted and not failed
    commands = re.findall(r"^sidelong ((?:audit|inspect) .*)", path.read_text("utf-8"), re.MULTILINE)
    assert commands
    for command in commands:
        app.parse_args(shlex.split(command), exit_on_error=False)


def test_the_limits_and_tags_are_those_of_the_code():
    page = (DOCS / "README.md").read_text("utf-8")
    for name, value in vars(limits).items():
        if name.isupper() and isinstance(value, int):
            assert (f"| {value // 10**6} MB |" if "BYTES" in name else f"| {value:,} |") in page
    assert ", ".join(TAGS) in (DOCS / "dicom.md").read_text("utf-8")
