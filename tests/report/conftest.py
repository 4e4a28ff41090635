import csv
import shutil
from types import SimpleNamespace

import pytest
from PIL import Image
from playwright.sync_api import sync_playwright

MARKUP = '<img src=x onerror="window.ran=1"></script>$\\frac{$ 癌'
FORMULA = "=cmd|' /C calc'!A0"


@pytest.fixture(scope="session")
def messy(examining, phantoms, tiny_backbone, tmp_path_factory):
    """An audit with markup and formulas in every kind of text, copies, a leak and a bad file."""
    root = tmp_path_factory.mktemp("messy")
    shutil.copytree(phantoms.parent / "masks", root / "masks")
    with phantoms.open() as file:
        rows = list(csv.DictReader(file))
    for number, row in enumerate(rows):
        name = f"=1+{number} <img src=x onerror='window.ran=1'> \"&amp;.png"
        shutil.copy(phantoms.parent / row["image"], root / name)
        row |= {
            "image": name,
            "label": MARKUP if row["label"] == "malignant" else FORMULA,
            "group": f"@<script>window.ran={number}</script>",
            "split": "train" if number % 5 else "test",
            "<i>scanner</i>": f"<b>{row.pop('scanner')}</b>",
        }
    Image.open(root / rows[0]["image"]).resize((240, 192)).save(root / "copy.jpg", quality=85)
    (root / "<u>broken.png").write_bytes(b"no picture")
    rows.append(rows[0] | {"image": "copy.jpg", "label": MARKUP, "group": "other", "split": "train"})
    rows.append(rows[1] | {"image": "<u>broken.png", "group": "lost"})
    with (root / "manifest.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    out = tmp_path_factory.mktemp("messy-audit")
    result, examined = examining(root / "manifest.csv", out, backbone=tiny_backbone, positive=[MARKUP])
    return SimpleNamespace(
        manifest=root / "manifest.csv",
        out=out,
        result=result,
        examined=examined,
        labels=(FORMULA, MARKUP),
    )


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page logs an error or asks for anything outside its folder."""
    contexts, faults = [], []

    def open_page(path, folded=False, **settings):
        contexts.append(browser.new_context(offline=True, **settings))
        page = contexts[-1].new_page()
        page.set_default_timeout(15_000)
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request",
            lambda request: (
                request.url.startswith((path.parent.as_uri(), "blob:")) or faults.append(request.url)
            ),
        )
        unfold = "document.querySelectorAll('.fold').forEach((each) => (each.open = true))"
        if not folded:
            page.add_init_script(f"addEventListener('DOMContentLoaded', () => {unfold})")
        page.goto(path.as_uri())
        if not folded:  # where scripts are off too
            page.evaluate(unfold)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def cut_off():
    """Gives the elements of a page whose content is out of view to the right."""
    return lambda page: page.evaluate(
        """[document.documentElement, ...document.querySelectorAll(".scroll")]
        .filter((each) => each.scrollWidth > each.clientWidth + 1)
        .map((each) => each.innerText.slice(0, 40))"""
    )
