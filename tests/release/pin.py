"""Writes what a user of a release would have stored, and lists what its manual shows.

Run it once for each release, with that release installed: python tests/release/pin.py FOLDER ITS_DOCS
"""

import csv
import hashlib
import inspect
import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import pydicom
import torch
from PIL import Image, ImageDraw
from scipy.ndimage import gaussian_filter

import sidelong
from sidelong.cli import app, run

SMALL = "--backbone backbone --tiles 16 --tile-size 16 --no-images"
COMMANDS = {
    "cues": f"audit data/known.csv {SMALL}",
    "reviewed": f"audit data/known.csv {SMALL} --review data/review.csv",
    "windows": f"audit data/windows.csv {SMALL}",
    "cues-masked": "screen cues data/new.csv --no-images",
    "reviewed-masked": "screen reviewed data/new.csv --no-images",
    "reviewed-unmasked": "screen reviewed data/unmasked.csv --no-images",
    "windows-masked": "screen windows data/windows.csv --no-images",
    "challenge": "challenge reviewed data/new.csv --model data/model.py:predict --no-images",
    "clean": "clean reviewed data/new.csv --no-images",
    "compare": "compare data/known.csv data/new.csv --backbone backbone --no-images",
    "inspect": "inspect data/new.csv --no-images",
    "rules": "rules data/table.csv --target ill --adjust",
}
SIDE, KNOWN, NEW = 64, 180, 24
MODEL = "def predict(images):\n    return [1 - image[3:10, 3:10].mean() / 255 for image in images]\n"


def write_table(name, header, rows):
    with Path("data", name).open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def scan(rng, grain=0.0):
    """Grey levels with a dark lesion, its mask, and its centre. The grain runs along the rows."""
    x, y = rng.integers(26, 38, 2).tolist()
    mask = np.hypot(*(np.indices((SIDE, SIDE)) - np.reshape([y, x], (2, 1, 1)))) < 7
    noise = gaussian_filter(rng.normal(size=mask.shape), (0, grain))
    grey = 110 + 120 * gaussian_filter(rng.normal(size=mask.shape), 4) + 2 * noise / noise.std() - 50 * mask
    return grey.clip(1, 255).astype(np.uint8), mask, (x, y)


def write_scans(rng):
    """Four things go with the label: calipers, a scanner's grain, a dark patch, and a faint ring."""
    rows, marks = [], []
    for number in range(KNOWN + NEW):
        ill, name = number % 2, f"{number:03}.png"
        calipers, scanner, patch, ring = rng.random(4) < (
            (0.5, 0.55, 0.5, 0.5) if ill else (0, 0.1, 0.03, 0.3)
        )
        grey, mask, (x, y) = scan(rng, grain=0.8 * scanner)
        pen = ImageDraw.Draw(image := Image.fromarray(grey))
        for at in (x - 8, x + 8) * int(calipers):
            pen.line((at - 3, y, at + 3, y), 255)
            pen.line((at, y - 3, at, y + 3), 255)
        if patch:
            pen.rectangle((3, 3, 10, 10), 0)
        if ring:
            pen.ellipse((50, 50, 59, 59), outline=170, width=2)
        image.save(f"data/{name}")
        Image.fromarray(mask).save(f"data/mask-{name}")
        rows.append([name, ("benign", "malignant")[ill], f"mask-{name}", f"P{number}"])
        marks += [(name, "ring", ring * 1, "")] * (number < 50)
        marks += [(name, "a1", (scanner or patch) * 1, "")] * (number < 12)
    header = ["image", "label", "mask", "group"]
    write_table("known.csv", header, rows[:KNOWN])
    write_table("new.csv", header, rows[KNOWN:])
    write_table("unmasked.csv", ["image"], [row[:1] for row in rows[KNOWN:]])
    write_table("review.csv", ["image", "cue", "has", "nature"], [*marks, ("", "ring", "", "artefact")])


def write_dicom(rng):
    """Each file has a window of its own, and the malignant ones bear a patch."""
    rows = []
    for number in range(40):
        grey, mask, _ = scan(rng)
        grey[4:12, 4:12] //= 1 + 2 * (number % 2)
        file = pydicom.Dataset()
        file.SOPClassUID, file.Modality = pydicom.uid.SecondaryCaptureImageStorage, "MR"
        file.SOPInstanceUID, file.PatientID = f"2.25.{number + 1}", f"D{number}"
        file.set_pixel_data(
            grey[::2, ::2].astype(np.uint16) * 8, "MONOCHROME2", 12, generate_instance_uid=False
        )
        file.WindowCenter, file.WindowWidth = int(rng.integers(800, 950)), int(rng.integers(1200, 1800))
        file.save_as(f"data/{number:02}.dcm", enforce_file_format=True)
        Image.fromarray(mask[::2, ::2]).save(f"data/mask-{number:02}.png")
        rows.append([f"{number:02}.dcm", ("benign", "malignant")[number % 2], f"mask-{number:02}.png"])
    write_table("windows.csv", ["image", "label", "mask"], rows)


def surface():
    """Public names, each function's arguments, and each command's flags: the reference shows them all."""
    found = set(sidelong.__all__)
    for name in (name for name in app if not name.startswith("-")):
        flags = app[name].assemble_argument_collection(default_parameter=app.default_parameter)
        found |= {f"{name} {flag}" for each in flags for flag in each.names if flag.startswith("--")}
    for name in filter(str.islower, sidelong.__all__):
        for at, each in enumerate(inspect.signature(getattr(sidelong, name)).parameters.values()):
            found.add(f"{name}({'' if each.kind is each.KEYWORD_ONLY else f'{at}: '}{each.name})")
    return found


def written(folder):
    """A result's files, the keys and columns at their top, and its attributes, each with its own name."""
    found = {f".{name}": name for name in dir(sidelong.load(folder)) if not name.startswith("_")}
    for path in folder.glob("[!.]*.*"):
        found[path.name], text = path.name, path.read_text(encoding="utf-8")
        if path.suffix in (".json", ".csv"):
            names = json.loads(text) if path.suffix == ".json" else next(csv.reader(text.splitlines()))
            found |= {f"{path.name} {name}": name for name in names}
    return found


def promises(docs):
    pages = (page for page in docs.rglob("*.md") if page.name != "contributing.md")
    code = (part for page in pages for part in re.findall(r"```.*?```|`[^`]+`", page.read_text(), re.S))
    shown = {word for part in code for word in re.findall(r"\w+", part) + re.findall(r"\w+\.\w+", part)}
    results = {
        name: sorted(key for key, word in written(Path(name)).items() if word in shown)
        for name in ("cues", "cues-masked", "challenge", "clean", "compare", "inspect", "rules")
    }
    return {"surface": sorted(surface()), "results": results}


def forget_this_folder(out):
    """A result may name files by absolute paths, which mean nothing on another machine."""
    ledger = json.loads((out / ".sidelong.json").read_text())
    for name in ledger:
        (out / name).write_bytes(content := (out / name).read_bytes().replace(f"{Path.cwd()}/".encode(), b""))
        ledger[name] = [hashlib.sha256(content).hexdigest()]
    (out / ".sidelong.json").write_text(json.dumps(ledger, indent=1) + "\n")


def main(folder, docs):
    (folder / "data").mkdir(parents=True)
    shutil.copytree(Path(__file__).parent / "396aa70" / "backbone", folder / "backbone")
    shutil.copy(Path(__file__).parent / "396aa70" / "data" / "table.csv", folder / "data")
    os.chdir(folder)
    torch.cpu._is_avx512_bf16_supported = lambda: False  # float32 gives the same scores on every machine
    write_scans(np.random.default_rng(0))
    write_dicom(np.random.default_rng(0))
    Path("data/model.py").write_text(MODEL)
    for name, command in COMMANDS.items():
        assert run([*command.split(), "--out", name]) == 0
    Path("commands.json").write_text(json.dumps(COMMANDS, indent=1) + "\n")
    Path("promises.json").write_text(json.dumps(promises(docs), indent=1) + "\n")
    for name in COMMANDS:
        forget_this_folder(Path(name))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]).absolute())
