"""Real images with published traits, and the images that the detector of marks was trained on.

`data` is the parent folder of the public datasets; docs/validation/marks.md lists them.
"""

import csv
from dataclasses import dataclass, field
from pathlib import Path

from harness import DATA as SHARED


@dataclass(frozen=True)
class Picture:
    path: Path
    label: str  # the true class
    traits: frozenset[str] = field(default_factory=frozenset)
    masks: tuple[Path, ...] = ()
    patient: str = ""


def _rows(path, delimiter=","):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def _skin_labels(data):
    table = data / "isic-artefacts" / "artefacts-annotation" / "isic_bias.csv"
    return {Path(row["image"]).stem: row for row in _rows(table, ";")}


def _skin_files(data):
    return [path for folder in ("isic", "isic-2017") for path in sorted((data / folder).glob("*.jpg"))]


def anatomy(data, *names):
    """The images of these folders in `data/anatomy`."""
    return [
        path for name in names for path in sorted((data / "anatomy" / name).rglob("*.*")) if path.is_file()
    ]


def _is_slice(path):
    """The chest CT set also holds figures from the web, which bear arrows and letters."""
    return "carcinoma" in path.parent.name and path.name.startswith("000")


def training_files(data):
    """Every real medical image in the detector's training, by dataset. No loader below returns one."""
    labelled = _skin_labels(data)
    return {
        "breast": sorted((SHARED / "breast-ultrasound" / "images").glob("case???.png"))[::2],
        "smears": sorted((SHARED / "blood-smears" / "JPEGImages").glob("*.jpg"))[::2],
        "isic": [path for path in _skin_files(data) if path.stem not in labelled],
        "nih": [
            path for path in sorted((data / "nih" / "images").glob("*.jpg")) if int(path.stem[:8]) % 10 == 0
        ],
        "slices": anatomy(data, "hepatic", "spleen", "liver", "head-ct", "bone-ct")
        + [path for path in anatomy(data, "chest-ct") if _is_slice(path)][::10]
        + anatomy(data, "brain-mri")[::40],
        "mammograms": anatomy(data, "mias"),
        "angiograms": anatomy(data, "arcade"),
        "fives": anatomy(data, "fives"),
        "colour": anatomy(data, "glas", "colondb") + anatomy(data, "retina")[::2],
    }


def busi(data):
    """One scan from each group of duplicates, with "caliper", "text", "doppler" and "other" (a pictogram).

    The labels are Pawłowska, Karwat and Żołek's, whose "overlay" is text that lies over the tissue.
    """
    names = {"measurement": "caliper", "overlay": "text", "pictogram": "other"}
    pictures = []
    for row in _rows(next((SHARED / "busi-flaws").glob("*.csv")), ";"):
        name = row["Filename"].strip("{}").split("&")[0]
        folder = data / "busi" / "data" / name.split()[0]
        traits = frozenset(names.get(word, word) for word in row["Annotation"].split("&") if word)
        masks = tuple(sorted((folder / "mask").glob(f"{name}_mask*.png")))
        pictures.append(Picture(folder / "images" / f"{name}.png", folder.name, traits, masks))
    return pictures


def isic(data):
    """Dermoscopy with Bissoto, Valle and Avila's "ruler", "ink", "dark_corner", "hair", "patches" and gel."""
    labels = _skin_labels(data)
    outlines = {path.stem[:12]: (path,) for path in (data / "isic-masks").rglob("*_segmentation.png")}
    pictures = []
    for path in _skin_files(data):
        if row := labels.get(path.stem):
            traits = frozenset(key for key, value in row.items() if value == "1" and key not in ("", "label"))
            pictures.append(Picture(path, row["label_string"], traits, outlines.get(path.stem, ())))
    return pictures


def nih(data):
    """Adults' radiographs with their view, "AP" or "PA". The class is the first finding that is listed."""
    trained, pictures = set(training_files(data)["nih"]), {}
    for row in _rows(data / "nih" / "labels.csv"):
        path = data / "nih" / "images" / row["filename"]
        if path not in trained and path.exists():
            pictures.setdefault(
                path, Picture(path, row["label"], frozenset([row["view"]]), (), path.stem[:8])
            )
    return list(pictures.values())


def breast(data):
    """BrEaST's scans, which were published without marks."""
    folder, trained = SHARED / "breast-ultrasound", set(training_files(data)["breast"])
    return [
        Picture(folder / row["image"], row["label"], masks=tuple(folder / m for m in row["mask"].split("&")))
        for row in _rows(folder / "manifest.csv")
        if folder / row["image"] not in trained
    ]


def smears(data):
    paths = set((SHARED / "blood-smears" / "JPEGImages").glob("*.jpg")) - set(training_files(data)["smears"])
    return [Picture(path, "smear") for path in sorted(paths)]


def class_folders(folder):
    """Images whose marks nobody has listed, such as the paediatric radiographs."""
    return [Picture(path, path.parent.name) for path in sorted(folder.glob("*/*.*"))]
