"""Audits of full-size radiographs, as ratios to the least that any audit must do (docs/validation/speed.md).

The floor is decoding the files, and a float32 ResNet-18 up to stride 16 on 36 tiles of 64 px from each.
"""

import compileall
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd
import timm
import torch
from harness import header, row, scratch, timed
from PIL import Image

import sidelong


def radiographs(nih, folder, side, images):
    """One image of each of so many patients, as PNG. AP against PA stands for a label with a real shortcut.

    The source has 1,024 px, so larger images are enlarged and given the grain of a detector.
    """
    table = pd.read_csv(nih / "labels.csv").assign(group=lambda rows: rows.filename.str[:8])
    table = table[[(nih / "images" / name).exists() for name in table.filename]]
    table = table.drop_duplicates("group").sample(images, random_state=0)
    folder.mkdir(parents=True)

    def write(at):
        rng = np.random.default_rng(at)
        image = Image.open(nih / "images" / table.filename.iloc[at]).convert("L")
        pixels = np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))
        if side > image.width:
            pixels = (pixels + rng.integers(-2, 3, pixels.shape, np.int16)).clip(0, 255).astype(np.uint8)
        Image.fromarray(pixels).save(folder / f"{at}.png", compress_level=1)
        lungs, reach = np.zeros((side, side), np.uint8), rng.uniform(0.4, 0.85) ** 0.5
        top, left, gap = (round(side * share) for share in ((1 - reach) / 2, (0.96 - reach) / 2, 0.02))
        lungs[top : side - top, left : side // 2 - gap] = lungs[top : side - top, side // 2 + gap : -left] = (
            255
        )
        Image.fromarray(lungs).save(folder / f"{at}_mask.png", compress_level=1)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, range(images)))
    plain = table[["group"]].assign(image=[f"{at}.png" for at in range(images)], label=table["view"])
    other = np.where(table.label == "No Finding", "well", "ill")
    for name, rows in (("plain", plain), ("masked", plain.assign(mask=plain.image.str[:-4] + "_mask.png"))):
        rows.to_csv(folder / f"{name}.csv", index=False)
        rows.assign(label=other).to_csv(folder / f"{name}-other.csv", index=False)
    plain[["image"]][:50].assign(cue="tube", has=np.arange(50) % 2).to_csv(folder / "review.csv", index=False)


@torch.inference_mode()
def floor(folder, images):
    """The network has every core, and its start-up is not counted."""
    network = timm.create_model(
        "resnet18.a1_in1k", pretrained=True, features_only=True, out_indices=(3,)
    ).eval()
    network(torch.zeros(36, 3, 64, 64))
    start = time.perf_counter()
    for at in range(images):
        small = np.array(Image.open(folder / f"{at}.png").resize((384, 384), Image.Resampling.BILINEAR))
        cut = torch.from_numpy(small).view(6, 64, 6, 64).swapaxes(1, 2).reshape(36, 1, 64, 64)
        network(cut.expand(-1, 3, -1, -1) / 255)
    return time.perf_counter() - start


def beside_busy_cores(*arguments):
    spinning = [
        subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(torch.get_num_threads())
    ]
    try:
        return timed(*arguments).seconds
    finally:
        for process in spinning:
            process.kill()


def main(
    nih: Path, work: Path, *, sides: tuple[int, ...] = (1_024, 3_000), images: int = 250, busy: bool = False
):
    """`nih` holds labels.csv and images/. The radiographs are made in `work`, and kept."""
    compileall.compile_dir(Path(sidelong.__file__).parent, quiet=1)  # as installing does
    header(
        "Pixels", "Masks", "Floor, seconds", "Cold", "Another seed", "Other labels", "A review", "Busy / idle"
    )
    for side in sides:
        if not (folder := work / f"{images}x{side}").exists():
            radiographs(nih, folder, side, images)
        for name in ("plain", "masked"):
            before = floor(folder, images)
            with scratch() as own:
                audit = ("audit", folder / f"{name}.csv", "--out", own / "out")
                runs = (
                    audit,
                    (*audit, "--seed", 1),
                    ("audit", folder / f"{name}-other.csv", *audit[2:]),
                    (*audit, "--review", folder / "review.csv"),
                )
                seconds = [timed(*run, cache=own / "cache").seconds for run in runs]
                least = (before + floor(folder, images)) / 2  # a shared machine's speed drifts
                slowed = beside_busy_cores(*audit) / seconds[0] if busy and name == "masked" else ""
            row(
                f"{side:,}", "yes" if name == "masked" else "no", least, *(s / least for s in seconds), slowed
            )


if __name__ == "__main__":
    cyclopts.run(main)
