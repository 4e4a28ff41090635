"""Make the manual's pictures, by running the demo and the tutorial's own commands."""

import io
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import cyclopts
from PIL import Image
from playwright.sync_api import sync_playwright

HERE = Path(__file__).parent
WIDTH = 900

# Each picture's report, the element that it starts with, and the one that it ends with.
PICTURES = {
    "demo": ("demo", "header", ".glance"),
    "tutorial-sheet": ("check", "figure >> nth=0", "figure >> nth=3"),
    "tutorial-verdict": ("audit", ".headline", ".glance"),
    "tutorial-cue": ("audit", "#a1", "#a1"),
    "cohort-rule": ("cohort", ".headline", ".tiles"),
}


def tutorial_commands():
    text = (HERE.parent / "tutorial.md").read_text("utf-8").replace("\\\n", " ")
    return [shlex.split(command) for command in re.findall(r"^sidelong (\w+ \S+ --.*)", text, re.MULTILINE)]


def photograph(tab, first, last):
    top, bottom = (tab.locator(selector).bounding_box() for selector in (first, last))
    start = max(top["y"] - 8, 0)
    clip = {"x": 0, "y": start, "width": WIDTH, "height": bottom["y"] + bottom["height"] + 8 - start}
    return Image.open(io.BytesIO(tab.screenshot(clip=clip, full_page=True)))


def main(folder: Path, *, reuse: bool = False):
    """`folder` holds the tutorial's breast/, and gets the reports.

    `reuse` takes the reports that it has, such as those from following the cohort tutorial there.
    """
    if not reuse:
        for command in [["demo", "--out", "demo"], *tutorial_commands()]:
            subprocess.run([sys.executable, "-m", "sidelong", *command], cwd=folder, check=True)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": WIDTH, "height": 800})
        for name, (report, first, last) in PICTURES.items():
            if not (folder / report).exists():
                continue
            tab.goto((folder.absolute() / report / "report.html").as_uri())
            tab.evaluate("document.querySelectorAll('body details.fold').forEach(each => each.open = true)")
            photograph(tab, first, last).save(HERE / f"{name}.webp", quality=80)


if __name__ == "__main__":
    cyclopts.run(main)
