"""The size and speed of the report (docs/validation/speed.md), on a real audit's findings repeated."""

import shutil
import time
from pathlib import Path
from unittest.mock import patch

import cyclopts
from harness import BREAST, from_tests, header, row, scratch
from playwright.sync_api import sync_playwright

import sidelong
from sidelong.commands.audit import run
from sidelong.commands.audit.records import findings, page, result_of
from sidelong.results.exhibits import Commands

enlarged = from_tests("report/enlarged.py").enlarged


def main(source: Path = BREAST, *, images: int = 200_000, cues: int = 8):
    """`source` must be a dataset in which the audit finds a cue."""
    with patch.object(run, "result_of", wraps=result_of) as watched:
        sidelong.audit(source)
    examined = enlarged(watched.call_args.args[0][0], images, cues)
    with scratch() as folder, sync_playwright() as playwright:
        start = time.perf_counter()
        size = (folder / "report.html").write_bytes(
            page(
                examined, findings(examined, watched.call_args.args[1].provenance), Commands("", ""), []
            ).html.encode()
        )
        drawn = time.perf_counter() - start
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        start = time.perf_counter()
        tab.goto((folder / "report.html").as_uri())
        opened = time.perf_counter() - start
    header("Images", "Cues", "MB", "Seconds to draw", "Seconds to open in Chromium")
    row(f"{images:,}", cues, size / 1e6, drawn, opened)


if __name__ == "__main__":
    cyclopts.run(main)
