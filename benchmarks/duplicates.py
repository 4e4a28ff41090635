"""The figures in docs/validation/copies.md: BUSI's published duplicates, look-alike images, and scale."""

import csv
import gzip
import itertools
import json
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

import cyclopts
import numpy as np
from harness import DATA, from_tests, header, peak_gb, row
from PIL import Image

from sidelong.copies import find_copies, leaks
from sidelong.copies.likeness import blur, turn
from sidelong.features.thumbnails import SIDE, thumbnail

scenes = from_tests("copies/scenes.py")
app = cyclopts.App(help=__doc__)

CLEANVISION = """
import json, sys
from cleanvision import Imagelab
lab = Imagelab(filepaths=json.load(sys.stdin), verbose=False)
kinds = {"exact_duplicates": {}, "near_duplicates": {"hash_size": int(sys.argv[1])}}
lab.find_issues(kinds, n_jobs=1, verbose=False)
print("\\n" + json.dumps([group for kind in kinds for group in lab.info[kind]["sets"]]))
"""


def pairs(groups):
    return {pair for group in groups for pair in itertools.combinations(sorted(group), 2)}


def grey(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("L"))


def search(images):
    thumbnails = [thumbnail(image[..., None]) for image in images]
    return find_copies(thumbnails.__getitem__, len(thumbnails))


@app.command
def busi(folder: Path, *, cleanvision: Path | None = None, data: Path = DATA):
    """Score pairs against the published list. `cleanvision` is the Python of an environment that has it."""
    files = sorted(path for path in folder.resolve().rglob("* (*).png"))
    index = {path.stem: at for at, path in enumerate(files)}
    labels = [path.stem.split()[0] for path in files]
    with (data / "busi-flaws/dataset_comment_list.csv").open(encoding="utf-8-sig") as file:
        sets = [line["Filename"].strip("{}").split("&") for line in csv.DictReader(file, delimiter=";")]
    truth = pairs([index[name] for name in names] for names in sets)
    crossing = {(a, b) for a, b in truth if labels[a] != labels[b]}
    results = {"sidelong": search(map(grey, files))}
    for size in (8, 6, 4) if cleanvision else ():
        names = json.dumps([str(path) for path in files])
        command = [cleanvision, "-c", CLEANVISION, str(size)]
        done = subprocess.run(command, input=names, stdout=subprocess.PIPE, text=True, check=True)
        groups = json.loads(done.stdout.splitlines()[-1])
        results[f"cleanvision, hash_size {size}"] = [[index[Path(n).stem] for n in group] for group in groups]
    print(f"{len(files)} images, {len(truth)} listed pairs, {len(crossing)} across labels")
    header("Tool", "Pairs", "Recall", "Precision", "Pairs across labels")
    for tool, groups in results.items():
        found = pairs(groups)
        right = len(found & truth)
        recall, precision = right / len(truth), right / max(len(found), 1)
        row(tool, len(found), f"{recall:.3f}", f"{precision:.3f}", len(found & crossing))
    for group in leaks(labels, list(index), None, results["sidelong"]).conflicting_labels:
        print("Conflicting labels:", ", ".join(files[at].stem for at in group))
    for a, b in sorted(truth ^ pairs(results["sidelong"])):
        print("Missed:" if (a, b) in truth else "Not listed:", files[a].stem, "and", files[b].stem)


@app.command
def tilted(*folders: Path, copies: int = 50, seed: int = 0):
    """Add copies to each folder of class folders, flipped or turned square, or augmented as by an export."""
    header(
        "Images",
        "Count",
        "Sets among them",
        "Largest",
        "Across classes",
        "Turned",
        "Augmented",
        "Joined by a copy",
    )
    for folder in folders:
        rng, files = (
            np.random.default_rng(seed),
            sorted(path for path in folder.glob("*/**/*.*") if "_mask" not in path.name),
        )
        images, chosen = [grey(path) for path in files], rng.permutation(len(files))[: 2 * copies]
        own = search(images)
        turned = [turn(scenes.cropped(images[at], rng), rng.integers(1, 8)) for at in chosen[:copies]]
        found = pairs(search(images + turned + [scenes.augmented(images[at], rng) for at in chosen[copies:]]))
        hits = np.reshape([(at, len(images) + number) in found for number, at in enumerate(chosen)], (2, -1))
        origins = [*range(len(images)), *chosen]
        joined = {
            tuple(sorted({origins[a], origins[b]})) for a, b in found if origins[a] != origins[b]
        } - pairs(own)
        across = sum(len({files[at].relative_to(folder).parts[0] for at in group}) > 1 for group in own)
        row(
            "/".join(folder.parts[-2:]),
            len(images),
            len(own),
            max(map(len, own), default=0),
            across,
            *(f"{each}/{copies}" for each in hits.sum(axis=1)),
            len(joined),
        )


@app.command
def alike(*, data: Path = DATA, digits: int = 10_000, generated: int = 500, seed: int = 7):
    """Count false pairs among different images, and the share of planted copies found for each edit."""
    rng = np.random.default_rng(seed)
    raw = gzip.decompress((data / "mnist/t10k-images-idx3-ubyte.gz").read_bytes())
    real = {
        "BrEaST": [grey(path) for path in sorted(data.glob("breast-ultrasound/images/case???.png"))],
        "Blood smears": [grey(path) for path in sorted(data.glob("blood-smears/JPEGImages/*"))],
        "MNIST": list(np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 28, 28)[:digits]),
    }
    made = ((scene.__name__, [scene(rng) for _ in range(generated)]) for scene in scenes.LOOK_ALIKES)
    edits = len(scenes.EDITS)
    header("Images", "Count", "False pairs", *(edit.__name__ for edit in scenes.EDITS))
    for name, images in itertools.chain(real.items(), made):
        count, each = len(images), min(25, len(images) // edits)
        copies = [scenes.EDITS[at % edits](images[at], rng) for at in range(each * edits)]
        found, planted = pairs(search(images + copies)), {(at, count + at) for at in range(len(copies))}
        hits = np.bincount([original % edits for original, _ in found & planted], minlength=edits)
        row(name, f"{count:,}", len(found - planted), *(f"{hit}/{each}" for hit in hits))


@app.command
def scale(*counts: int):
    """Time the search on thumbnails read from disk. Every tenth is an augmented copy."""
    header("Images", "CPU seconds", "Of them the client's own", "Peak GB so far", "Recall", "False pairs")
    for count in counts or (500, 5000):
        with tempfile.TemporaryFile() as file:
            write_textures(file, count)

            def read(at, file=file):
                file.seek(at * SIDE**2)
                return np.frombuffer(file.read(SIDE**2), np.uint8).reshape(SIDE, SIDE)

            start, spreadable = time.process_time(), []
            groups = find_copies(read, count, partial(timed_map, spreadable))
        seconds = time.process_time() - start
        found, planted = pairs(groups), {(at - 1, at) for at in range(9, count, 10)}
        row(
            f"{count:,}",
            seconds,
            seconds - sum(spreadable),
            peak_gb(),
            len(found & planted) / len(planted),
            len(found - planted),
        )


def timed_map(seconds, function, tasks):
    """A `map` that notes the time of the work that a cluster's workers would do."""
    for task in tasks:
        start = time.process_time()
        result = function(task)
        seconds.append(time.process_time() - start)
        yield result


def write_textures(file, count):
    rng = np.random.default_rng(0)
    picture = None
    for at in range(count):
        if at % 10 == 9:
            picture = thumbnail(scenes.augmented(picture, rng)[..., None])
        else:
            noise = rng.random((SIDE, SIDE), np.float32) - 0.5
            picture = np.clip(128 + 150 * blur(noise, 1.0) + 1200 * blur(noise, 6.0), 0, 255).astype(np.uint8)
        file.write(picture.tobytes())


if __name__ == "__main__":
    app()
