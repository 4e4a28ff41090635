"""Every example in the manual runs, and every command in it parses."""

import doctest
import re
import shlex
import shutil
from functools import partial
from pathlib import Path

import pytest

import sidelong
from sidelong.cli import app
from sidelong.io import limits
from sidelong.io.formats.dicom.images import TAGS

ROOT = Path(__file__).parents[2]
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
}
COMMAND = re.compile(r"^sidelong (\w.*)", re.MULTILINE)


def blocks(page, language):
    return "\n".join(re.findall(rf"^```{language}\n(.*?)^```", PAGES[page], re.MULTILINE | re.DOTALL))


@pytest.fixture(scope="module")
def small_demo(phantoms, phantom_audit, tmp_path_factory):
    """What `sidelong demo` writes, but with fewer scans and a network that needs no download."""
    folder = tmp_path_factory.mktemp("demo")
    sidelong.load(phantom_audit).save(folder)
    shutil.copytree(phantoms.parent, folder / "data")
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, "pycon")])
def test_the_examples_run(page, tmp_path, monkeypatch, request, tiny_backbone):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sidelong, "audit", partial(sidelong.audit, backbone=tiny_backbone))
    if '"demo' in blocks(page, "pycon"):
        Path("demo").symlink_to(request.getfixturevalue("small_demo"))
    examples = doctest.DocTestParser().get_doctest(blocks(page, "pycon"), {}, page, page, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(examples)
    assert attempted and not failed


@pytest.mark.parametrize("page", [page for page in PAGES if COMMAND.search(blocks(page, "sh"))])
def test_the_commands_parse(page):
    for command in COMMAND.findall(blocks(page, "sh").replace("\\\n", " ")):
        app.parse_args(shlex.split(command, comments=True), exit_on_error=False)


def test_the_limits_are_those_of_the_code():
    page = PAGES["docs/inputs/limits.md"]
    for name, value in vars(limits).items():
        if name.isupper() and isinstance(value, int):
            assert (f"| {value // 10**6:,} MB |" if "BYTES" in name else f"| {value:,} |") in page, name


def test_the_dicom_tags_are_those_of_the_code():
    assert ", ".join(TAGS) in PAGES["docs/inputs/dicom.md"]
