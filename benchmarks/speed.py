"""The tables in docs/validation/speed.md, and the two methods' times. Run it on an idle machine."""

import json
import os
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import cyclopts
import numpy as np
import psutil
from harness import BREAST, header, peak_gb, row, scratch, timed
from PIL import Image
from scipy import ndimage

import sidelong
from sidelong import progress
from sidelong.commands.audit import scenes
from sidelong.features import describer
from sidelong.outputs import write_csv
from sidelong.synthetic.cues import plant

app = cyclopts.App(help=__doc__)


@app.command
def reruns():
    """The time of an audit whose every step is in the cache."""
    header("Cached audit", "Seconds")
    with scratch() as folder:
        write_csv(
            folder / "2000.csv", ("image", "mask", "label", "group"), write_dataset(folder, 2_000, side=64)
        )
        for name, source in (("BrEaST", BREAST), ("2,000 images of 64 px", folder / "2000.csv")):
            runs = [timed("audit", source, "--out", folder / "out", cache=folder / "cache") for _ in range(2)]
            row(name, runs[1].seconds)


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
def methods(source: Path = BREAST, *, epochs: int = 30, every_epoch: bool = False):
    """Audit by both methods, with an empty cache. --every-epoch stops KlotskiNet from ending early."""
    training = ("--epochs", epochs, *("--patience", epochs) * every_epoch)
    header("Method", "Seconds", "CPU seconds", "Epochs over all folds", "Verdict", "AUC")
    for method, flags in (("fast", ()), ("klotskinet", training)):
        with scratch() as folder:
            run = timed("audit", source, "--out", folder, "--method", method, *flags)
            result = json.loads((folder / "result.json").read_text())
        row(
            method, run.seconds, run.cpu_seconds, run.said.count(": epoch "), result["verdict"], result["auc"]
        )


def write_dataset(folder, count, side=192):
    """Distinct cloudy pictures with masks. A ring is in 60% of the positives and 10% of the negatives."""
    rng, rows = np.random.default_rng(0), []
    for mask in range(50):
        y, x = np.indices((side, side)) / side - rng.uniform(0.35, 0.65, (2, 1, 1))
        Image.fromarray(np.hypot(y, x) < 0.08).save(folder / f"mask{mask}.png")
    for index in range(count):
        clouds = ndimage.gaussian_filter(rng.standard_normal((side, side), np.float32), 4, truncate=2)
        pixels = (100 + 400 * clouds + rng.integers(-8, 8, clouds.shape)).clip(0, 255).astype(np.uint8)
        pixels = np.dstack([pixels] * 3)
        if rng.random() < (0.1, 0.6)[index % 2]:
            pixels, _ = plant("ring", pixels, rng, 2)
        Image.fromarray(pixels[..., 0]).save(folder / f"{index}.png", compress_level=1)
        rows.append((f"{index}.png", f"mask{rng.integers(50)}.png", index % 2, index))
    return rows


@app.command
def precisions(*sources: Path):
    """How many flags of an audit in 8-bit integers change when its images are screened in float32 instead."""
    from sidelong.features.network import backbone  # with torch, which would count in `archive`'s memory

    header("Dataset", "Cues", "Flags that agree", "Raised flags that are kept")
    for source in sources or (BREAST,):
        with scratch() as folder, patch.dict(os.environ, SIDELONG_CACHE=str(folder)):
            with patch.object(backbone, "pick_precision", return_value="float32"):
                describer._network.cache_clear()
                audit = sidelong.audit(source, no_images=True)
                usual = sidelong.screen(audit, source, no_images=True)
            assert audit._contents.saved.features.precision == "int8"
            with patch.object(scenes, "Request", lambda *own: describer.Request(*own[:3], "float32", own[4])):
                screened = sidelong.screen(audit, source, no_images=True)
        names = [f"{cue.id}_flag" for cue in audit.attributes if not cue.check]
        before, after = (each.images.to_pandas()[names].to_numpy() > 0 for each in (usual, screened))
        row(source.parent.name, len(names), f"{(before == after).mean():.1%}", f"{after[before].mean():.1%}")


@app.command
def archive(work: Path, count: int = 100_000, *, workers: int = 2, side: int = 48, cache: Path | None = None):
    """Audit small generated images on local workers, by default with an empty cache. `work` keeps the images.

    The client is alone while the workers, all told, use less than a quarter of a core.
    """
    if not (work / f"m{count}.csv").exists():
        work.mkdir(parents=True, exist_ok=True)
        rows = [(image, *rest) for image, _, *rest in write_dataset(work, count, side)]
        write_csv(work / f"m{count}.csv", ("image", "label", "group"), rows)
    stage, seconds, alone, peaks, ended = ["Starting"], Counter(), Counter(), {}, threading.Event()
    progress.listener.set(lambda name, _, total: total == 0 or name == stage[-1] or stage.append(name))

    def watch():
        then, used = time.perf_counter(), 0
        while not ended.wait(0.5):
            with suppress(psutil.Error):
                now, total = (
                    time.perf_counter(),
                    sum(sum(own.cpu_times()[:2]) for own in psutil.Process().children()),
                )
                seconds[stage[-1]] += now - then
                alone[stage[-1]] += (now - then) * (total - used < (now - then) / 4)
                then, used, peaks[stage[-1]] = now, total, peak_gb()

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    with scratch() as folder, patch.dict(os.environ, SIDELONG_CACHE=str(cache or folder / "cache")):
        flags = {"workers": workers, "tiles": 9, "tile_size": 16}
        print(sidelong.audit(work / f"m{count}.csv", folder / "out", **flags).summary)
        ended.set()
        watcher.join()
    header("Stage", "Seconds", "Of them the client's alone", "Its peak memory so far, GB")
    for name in seconds:
        row(name, f"{seconds[name]:.0f}", f"{alone[name]:.0f}", peaks[name])
    own = f"{alone.total():.0f} ({alone.total() / seconds.total():.0%})"
    row("In all", f"{seconds.total():.0f}", own, peak_gb())


if __name__ == "__main__":
    app()
