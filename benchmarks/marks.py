"""The detector of drawn marks and the measured properties, on images that it was not trained on.

python benchmarks/marks.py detector DATA
python benchmarks/marks.py properties DATA
"""

import gzip
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cyclopts
import nibabel
import numpy as np
import torch
import traits
from foreign_marks import drawn, saturated_lesion
from harness import header, row
from PIL import Image
from scipy.stats import beta
from sklearn.metrics import roc_auc_score

from sidelong.edits.strokes import drawn_marks
from sidelong.features.marks import KINDS, Marks, find_marks
from sidelong.features.properties import FINGERPRINT, LIMITS, measure_properties
from sidelong.synthetic.cues import plant
from sidelong.synthetic.phantoms import phantom

# Kinds that a dataset has and does not list, and the part of the image that is free of them: left, top, right
# and bottom, in percent. Only a flag in that part counts as false.
UNLISTED = {
    "BUSI": ({"text", "other"}, (8, 6, 92, 94)),  # the maker's logo, and the ends of cropped captions
    "NIH": ({"text", "other"}, (25, 25, 75, 90)),  # side markers, captions and arrows
    "Paediatric": ({"text", "other", "ruler"}, (20, 25, 80, 85)),
    "COVID radiographs": ({"text", "other"}, (25, 25, 75, 85)),
    "Mammograms": ({"text", "other"}, (0, 15, 100, 100)),
}
PLANTED = {"cross": "caliper", "text": "text", "ruler": "ruler", "ring": "other", "square": "other"}
REAL = [("BUSI", "caliper"), ("BUSI", "text"), ("ISIC", "ruler"), ("ISIC", "ink")]
REAL += [("BUSI", "doppler"), ("BUSI", "other"), ("ISIC", "other")]
DISEASED = dict.fromkeys(("BUSI", "BrEaST", "ISIC"), "malignant") | {
    "NIH": "any finding",
    "Paediatric": "PNEUMONIA",
}
# Sets without marks, by their folders in DATA and in DATA/anatomy. The first have a folder for each class.
CLASSED = {
    "Lung CT": "lungct",
    "Fundus": "eyes",
    "Lung histology": "lc25000",
    "Knees": "knee",
    "COVID radiographs": "covid",
}
ANATOMY = {
    "Abdominal CT": "kits",
    "Abdominal MRI": "pancreas-mri",
    "Retinopathy": "diaretdb",
    "Nuclei": "monuseg",
    "Colonoscopy": "etis",
    "Mammograms": "density",
}
FEWEST = 70  # a smaller class says too little to set a bound

app = cyclopts.App(help=__doc__)


@dataclass(frozen=True)
class Seen:
    label: str
    traits: frozenset[str]
    marks: Marks
    wrong: frozenset[str]  # kinds that are flagged and, as far as is known, not there
    seconds: float


def read(path):
    image = Image.open(path)
    return np.atleast_3d(np.asarray(image if image.mode == "L" else image.convert("RGB")))


def see(dataset, label, has, pixels):
    start = time.process_time()
    marks, seconds = find_marks(pixels), time.process_time() - start
    has = frozenset(has) | ({"other"} if {"patches", "doppler"} & set(has) else set())  # a sticker, a frame
    unlisted, (left, top, right, bottom) = UNLISTED.get(dataset, (set(), (0, 0, 100, 100)))
    wrong = frozenset(
        kind
        for kind in set(marks.kinds) - has
        if kind not in unlisted or marks.mask(kind, (100, 100))[top:bottom, left:right].any()
    )
    return Seen(label, has, marks, wrong, seconds)


def listed(data):
    return {
        "BUSI": traits.busi(data),
        "BrEaST": traits.breast(data),
        "ISIC": traits.isic(data),
        "NIH": traits.nih(data)[1::4],
        "Paediatric": traits.class_folders(data / "paediatric" / "dataset" / "train")[::12],
        "Smears": traits.smears(data),
    }


def label_of(dataset, picture):
    return "any finding" if dataset == "NIH" and picture.label != "No Finding" else picture.label


def images(data):
    """Each image's dataset, true class, listed traits and pixels."""
    classed = {name: traits.class_folders(data / folder) for name, folder in CLASSED.items()}
    for dataset, pictures in (listed(data) | classed).items():
        for picture in pictures:
            yield dataset, label_of(dataset, picture), picture.traits, read(picture.path)
    for dataset, folder in ANATOMY.items():
        for path in traits.anatomy(data, folder):
            yield dataset, "", (), read(path)
    for path in sorted((data / "hippocampus" / "section1" / "out" / "images").glob("*.nii*"))[::2]:
        volume = nibabel.load(path).get_fdata(dtype=np.float32)
        yield "Hippocampus", "", (), volume[len(volume) // 2, ..., None] / volume.max()
    raw = gzip.decompress(next((traits.SHARED / "mnist").glob("*images*")).read_bytes())
    for digit in np.frombuffer(raw, np.uint8, offset=16).reshape(-1, 28, 28, 1)[-300:]:
        yield "MNIST", "", (), digit
    rng = np.random.default_rng(1)
    for index in range(100):
        yield "Phantoms", "", (), phantom(rng, bool(index % 2))[0]
    for _ in range(200):
        yield "Saturated lesions", "", (), saturated_lesion(rng)


def unmarked(data):
    """Sixty images of three modalities, at 128 to 512 px, on which to plant things."""
    skin = [picture for picture in traits.isic(data) if picture.traits <= {"hair"}]
    chests = traits.class_folders(data / "paediatric" / "dataset" / "test")
    for name, pictures in (("scan", traits.breast(data)), ("skin", skin), ("chest", chests)):
        for index, picture in enumerate(pictures[:: len(pictures) // 20][:20]):
            image = Image.open(picture.path).convert("RGB")
            image = image.crop((45, 55, 180, 190)) if name == "chest" else image
            yield name, np.asarray(image.resize([(128, 128), (256, 256), (512, 400)][index % 3]))


def table(heading, rows):
    header(*heading)
    for cells in rows:
        row(*cells)


def share(values):
    return f"{np.mean(values):.1%}"


def carriers(group, kind):
    has = [seen for seen in group if kind in seen.traits]
    area = roc_auc_score(
        [kind in s.traits for s in group], [s.marks.scores[KINDS.index(kind)] for s in group]
    )
    named, misnamed = [kind in seen.marks.kinds for seen in has], [bool(seen.wrong) for seen in has]
    return f"{len(has)} of {len(group)}", f"{area:.3f}", share(named), share(misnamed)


def planted(backgrounds):
    rng = np.random.default_rng(2)
    plain = [see("", "", (), pixels) for _, pixels in backgrounds]
    for cue, kind in PLANTED.items():
        group = [see("", "", [kind], plant(cue, pixels, rng)[0]) for _, pixels in backgrounds]
        yield f"Planted {cue}", *carriers(group + plain, kind)
    for kind in KINDS:
        home = {"ink": "skin", "doppler": "scan"}.get(kind)
        group = [see("", "", [kind], drawn(kind, p, rng)) for name, p in backgrounds if home in (name, None)]
        yield f"OpenCV {kind}", *carriers(group + plain, kind)


def traced(backgrounds):
    """How much of a flagged mark the pixels that `clean` erases hold, and how much more than the mark."""
    rng = np.random.default_rng(3)
    for kind in ("caliper", "text", "ruler", "other"):
        shares = []
        for _, plain in backgrounds:
            pixels = drawn(kind, plain, rng)
            if (marks := find_marks(pixels)).kinds:
                own = np.abs(pixels.astype(int) - plain).max(axis=2) > 10
                mask, cells = drawn_marks(pixels, marks.kinds), marks.mask()
                shares.append((cells[own].mean(), mask[own].mean(), mask.sum() / own.sum()))
        *held, size = np.median(shares, axis=0)
        yield kind, len(shares), *(f"{each:.0%}" for each in held), size


def false_flags(classes):
    rows, worst = [], dict.fromkeys(KINDS, (0.0, 0.0))
    for name, group in classes.items():
        clean = [seen for seen in group if not seen.traits & set(KINDS)]
        counts = [sum(kind in seen.wrong for seen in clean) for kind in KINDS]
        rows.append((name, len(clean), *counts, share([bool(seen.wrong) for seen in clean])))
        for kind, count in zip(KINDS, counts, strict=True):
            if len(clean) >= FEWEST:
                bound = beta.ppf(0.95, count + 1, len(clean) - count)
                worst[kind] = np.maximum(worst[kind], (count / len(clean), bound))
    total = [bool(s.wrong) for group in classes.values() for s in group if not s.traits & set(KINDS)]
    rows.append(
        ("All", len(total), *(sum(each[2 + i] for each in rows) for i in range(len(KINDS))), share(total))
    )
    table(("Unmarked images", "Count", *KINDS, "Any kind"), rows)
    print("\nFALSE_FLAGS =", {kind: tuple(np.round(pair, 3).tolist()) for kind, pair in worst.items()})


def lesion_effects(pictures):
    """What changes when each real lesion is painted over in the median colour of the rest."""
    before, after = [], []
    for picture in pictures:
        pixels = read(picture.path)
        lesion = np.any([read(path)[..., 0] > 127 for path in picture.masks], axis=0)
        if lesion.any():
            healed = pixels.copy()
            healed[lesion] = np.median(pixels[::8, ::8][~lesion[::8, ::8]], axis=0)
            before.append(measure_properties(pixels))
            after.append(measure_properties(healed))
    changed = [sum(a.flag(key) != b.flag(key) for a, b in zip(before, after, strict=True)) for key in LIMITS]
    prints = np.array([[each.fingerprint for each in group] for group in (before, after)])
    moved = np.abs(prints[1] - prints[0]).mean(0) / (prints[0].std(0) + 1e-6)
    return len(before), *changed, f"{FINGERPRINT[moved.argmax()]}, {moved.max():.2f}"


def disease_areas(y, group):
    """The AUROC of each property's flag for the disease, and the fingerprint's farthest from 0.5."""
    flags = [roc_auc_score(y, [each.flag(key) for each in group]) for key in LIMITS]
    areas = np.array([roc_auc_score(y, each) for each in np.transpose([s.fingerprint for s in group])])
    farthest = np.abs(areas - 0.5).argmax()
    return *flags, f"{FINGERPRINT[farthest]}, {areas[farthest]:.2f}"


@app.command
def detector(data: Path):
    """`data` is the parent folder of the public datasets."""
    torch.set_num_threads(1)
    datasets, classes, backgrounds = defaultdict(list), defaultdict(list), list(unmarked(data))
    for dataset, label, has, pixels in images(data):
        datasets[dataset].append(seen := see(dataset, label, has, pixels))
        classes[f"{dataset} {label}".strip()].append(seen)
    false_flags(classes)
    real = [(f"{dataset} {kind}", *carriers(datasets[dataset], kind)) for dataset, kind in REAL]
    table(
        ("Mark", "Carriers", "AUROC", "Named rightly", "Also named wrongly"), [*real, *planted(backgrounds)]
    )
    table(
        ("Radiographs", "Text is found in"),
        [
            (name, share(["text" in each.marks.kinds for each in group]))
            for name, group in classes.items()
            if name.startswith(("COVID", "NIH", "Paed"))
        ],
    )
    table(
        ("Traced", "Marks", "Pixels in flagged cells", "Erased", "Area erased, to the mark's"),
        traced(backgrounds),
    )
    seconds = [each.seconds for group in datasets.values() for each in group]
    print(f"\n{1000 * np.median(seconds):.0f} core-ms an image")


@app.command
def properties(data: Path):
    """Whether the properties depend on the disease."""
    datasets = listed(data)
    measured = {name: [measure_properties(read(each.path)) for each in datasets[name]] for name in DISEASED}
    table(
        ("AUROC for the disease", *LIMITS, "Fingerprint"),
        [
            (
                name,
                *disease_areas([label_of(name, each) == diseased for each in datasets[name]], measured[name]),
            )
            for name, diseased in DISEASED.items()
        ],
    )
    corners = [each.score("dark_corners") for each in measured["ISIC"]]
    for truth in ("dark_corner", "malignant"):
        area = roc_auc_score([truth in (*each.traits, each.label) for each in datasets["ISIC"]], corners)
        print(f"\nThe score for dark corners has AUROC {area:.3f} for ISIC's {truth}.")
    outlined = {"BUSI": datasets["BUSI"], "BrEaST": datasets["BrEaST"], "ISIC": datasets["ISIC"][::2]}
    table(
        ("Flags changed without the lesion", "Images", *LIMITS, "Fingerprint, in standard deviations"),
        [(name, *lesion_effects(each for each in group if each.masks)) for name, group in outlined.items()],
    )


if __name__ == "__main__":
    app()
