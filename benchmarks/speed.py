"""The tables in docs/validation/speed.md, and the two methods' times. Run it on an idle machine."""

import os
import subprocess
import sys
import time
from collections import Counter
from itertools import pairwise
from pathlib import Path
from unittest.mock import patch

import cyclopts
import numpy as np
from harness import BREAST, ROOT, header, peak_gb, row, scratch, timed

import sidelong
from sidelong import progress
from sidelong.outputs import write_csv

app = cyclopts.App(help=__doc__)


@app.command
def reruns(release: Path):
    """Cached audits beside those of an earlier release, whose src folder is given."""
    header("Cached audit", "The release, seconds", "Now, seconds", "Ratio")
    with scratch() as folder:
        write_csv(
            folder / "2000.csv", ("image", "mask", "label", "group"), write_dataset(folder, 2_000, side=64)
        )
        for name, source in (("BrEaST", BREAST), ("2,000 images of 64 px", folder / "2000.csv")):
            seconds = []
            for code in (release, ROOT / "src"):
                with scratch() as own, patch.dict(os.environ, PYTHONPATH=str(code)):
                    runs = [timed("audit", source, "--out", own / "out", cache=own) for _ in range(2)]
                seconds.append(runs[1].seconds)
            row(name, *seconds, seconds[1] / seconds[0])


@app.command
def start(*, repeats: int = 5):
    """The median time to the first line, and to the error for a wrong flag or column."""
    header("Until", "Seconds")
    for name, flags in {
        "The first line of progress": (),
        "The error for a wrong flag": ("--lable", "x"),
        "The error for a wrong --label": ("--label", "x"),
        "The error for a wrong --adjust": ("--adjust", "x"),
    }.items():
        seconds = []
        for _ in range(repeats):
            with scratch() as out:
                command, began = (
                    [sys.executable, "-m", "sidelong", "audit", BREAST, "--out", out],
                    time.perf_counter(),
                )
                with subprocess.Popen(
                    [*command, *flags], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
                ) as process:
                    next(line for line in process.stdout if b"Error" in line or not flags)
                    seconds.append(time.perf_counter() - began)
                    process.kill()
        row(name, float(np.median(seconds)))


@app.command
def classes(*, images: int = 500):
    """Ten classes, each against the rest, beside two. One class of the ten is the one with the ring."""
    header("Masks", "Run", "Two classes, seconds", "Ten, seconds", "Ratio")
    with scratch() as folder:
        rows = write_dataset(folder, images)
        for masked in (False, True):
            for count in (2, 10):
                labels = [1 if own[2] else (0, 2 + at // 2 % 9)[count > 2] for at, own in enumerate(rows)]
                listed = [(own[0], own[1] * masked, label) for own, label in zip(rows, labels, strict=True)]
                write_csv(folder / f"{count}.csv", ("image", "mask", "label"), listed)

            def seconds(count, seed):
                flags = ("--out", folder / "out", "--seed", seed)
                return timed("audit", folder / f"{count}.csv", *flags, cache=folder).seconds

            seconds(2, 1)
            for name in ("Features cached", "All cached"):
                two, ten = seconds(2, 0), seconds(10, 0)
                row("yes" if masked else "no", name, two, ten, ten / two)


@app.command
def archive(*counts: int, workers: int = 2, side: int = 48, tiles: int = 9, tile_size: int = 16):
    """Audit 10,000 and 100,000 small generated images on local workers, and time each stage."""
    counts, stages, peaks = counts or (10_000, 100_000), [], []
    with scratch() as folder:
        rows = write_dataset(folder, max(counts), side)
        for count in counts:
            write_csv(folder / "m.csv", ("image", "label", "group"), [(a, *b) for a, _, *b in rows[:count]])
            os.environ["SIDELONG_CACHE"], began = str(folder / f"cache{count}"), []
            progress.listener.set(
                lambda stage, done, _, began=began: done or began.append((stage, time.perf_counter()))
            )
            result = sidelong.audit(
                folder / "m.csv", folder / "out", workers=workers, tiles=tiles, tile_size=tile_size
            )
            stages.append(Counter())
            for (stage, moment), (_, end) in pairwise([*began, ("", time.perf_counter())]):
                stages[-1][stage] += end - moment
            peaks.append(f"{peak_gb():.2f}")
            print(f"{count:,}: {result.summary}", flush=True)
    header("Seconds", *(f"{count:,} images" for count in counts))
    for stage in stages[-1]:
        row(stage, *(f"{each[stage]:.0f}" for each in stages))
    row("In all", *(f"{each.total():.0f}" for each in stages))
    row("The client's peak memory, GB", *peaks)


if __name__ == "__main__":
    app()
