"""How an audit grows with the dataset, and with the number of workers. Run it on an idle machine.

python benchmarks/scale.py sizes|cluster
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from library import BREAST
from PIL import Image
from processes import timed
from scipy import ndimage
from trials import header, row

import sidelong
from sidelong import progress
from sidelong.outputs import write_csv
from sidelong.synthetic.cues import plant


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


def sizes(scratch, tile_size):
    rows = write_dataset(scratch, 20_000)
    header("Images", "Seconds", "Peak GB", "Verdict", "AUC", "Attributes")
    for count in (2_000, 20_000):
        manifest, out = scratch / f"{count}.csv", scratch / f"out{count}"
        write_csv(manifest, ("image", "mask", "label", "group"), rows[:count])
        taken, peak = timed(
            "audit", manifest, "--out", out, "--tile-size", tile_size, cache=scratch / f"cache{count}"
        )
        result = json.loads((out / "result.json").read_text())
        row(count, round(taken), peak, result["verdict"], result["auc"], len(result["attributes"]))


def cluster(scratch):
    header("Workers", "Describing, seconds", "Whole audit, seconds", "Same result as threads")
    threaded = None
    for workers in (None, 1, 2):
        os.environ["SIDELONG_CACHE"] = str(scratch / str(workers))
        seen = []
        progress.listener.set(lambda stage, *_, seen=seen: seen.append((stage, time.perf_counter())))
        start = time.perf_counter()
        result = sidelong.audit(BREAST, workers=workers)
        whole = time.perf_counter() - start
        describing = [moment for stage, moment in seen if stage == "Describing the images"]
        threaded = threaded or result
        row(
            workers or "threads",
            describing[-1] - describing[0],
            whole,
            result == threaded and result.images == threaded.images,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=("sizes", "cluster"))
    parser.add_argument("--tile-size", type=int, default=32, help="for sizes; 64 takes three times as long")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        sizes(Path(folder), arguments.tile_size) if arguments.table == "sizes" else cluster(Path(folder))
