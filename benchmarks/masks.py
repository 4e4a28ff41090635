"""The figures in docs/validation/masks.md: how the checks on masks do on real ones."""

import csv
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cyclopts
import numpy as np
from harness import BREAST, header, row

from sidelong.errors import UnreadableError
from sidelong.io.lesions.foreground import check_is_mask
from sidelong.io.lesions.placing import Glance, winner
from sidelong.io.load import preview_dataset
from sidelong.io.options import ReadOptions
from sidelong.io.records import Item

app = cyclopts.App(help=__doc__)

Masked = tuple[Item, np.ndarray]
DRAWS = 1000


def outlined(source: object) -> Iterator[Masked]:
    """Each file's slice with the most lesion, and that lesion."""
    preview = preview_dataset(source, ReadOptions())
    fullest: dict[str, Masked] = {}
    for sample, lesion in zip(preview.dataset.samples, preview.dataset.lesions, strict=True):
        item = replace(preview.files[sample.name], sample=sample)
        region = lesion.raster(*item.shape) if lesion else np.zeros(0)
        if region.sum() > (fullest[sample.name][1].sum() if sample.name in fullest else 0):
            fullest[sample.name] = item, region
    return iter(fullest.values())


def dermoscopy(data: Path) -> Iterator[Masked]:
    outlines = data / "isic-masks" / "data" / "ISIC-2017_Training_Part1_GroundTruth"
    pairs = [(path, outlines / f"{path.stem}_segmentation.png") for path in sorted(data.glob("isic/*.jpg"))]
    images, masks = zip(*[(str(path), str(mask)) for path, mask in pairs if mask.exists()][::3], strict=True)
    return outlined({"image": list(images), "mask": list(masks)})


def radiographs(data: Path) -> Iterator[Masked]:
    with (data / "nih" / "labels.csv").open() as file:
        rows = {str(data / "nih" / "images" / each["filename"]): each for each in csv.DictReader(file)}
    boxed = [
        path for path, each in rows.items() if each["xmax"] and int(each["xmax"]) and Path(path).exists()
    ]
    for name, item in preview_dataset({"image": boxed}, ReadOptions()).files.items():
        x0, y0, x1, y1 = (int(rows[name][edge]) for edge in ("xmin", "ymin", "xmax", "ymax"))
        region = np.zeros(item.shape, bool)
        region[y0:y1, x0:x1] = True
        yield item, region


def is_scan(item: Item) -> bool:
    with suppress(UnreadableError):
        check_is_mask(item.sample.values()[..., 0])
        return False
    return True


def choices(supports: np.ndarray, files: int) -> str:
    """How often sets of this many files lead to the right way, to none, and to the wrong one."""
    rng = np.random.default_rng(0)
    found = Counter(winner(list(rng.choice(supports, files, replace=False))) for _ in range(DRAWS))
    return " / ".join(f"{found[way] / DRAWS:.1%}" for way in (0, None, 1))


@app.default
def checks(data: Path) -> None:
    """`data` is the folder that holds busi/, isic/, isic-masks/, nih/ and hippocampus/."""
    datasets = {
        "BrEaST": lambda: outlined(BREAST),
        "BUSI": lambda: outlined(data / "busi" / "data"),
        "ISIC": lambda: dermoscopy(data),
        "NIH boxes": lambda: radiographs(data),
        "Hippocampus": lambda: outlined(data / "hippocampus" / "section1" / "out"),
    }
    header("Dataset", "Masks", "Said to be on air", "Scans refused as masks", "1 file", "8 files", "32 files")
    for name, masked in datasets.items():
        blank, refused, supports = 0, 0, []
        for item, region in masked():
            glance = Glance(item)
            blank += glance.is_blank(region)
            refused += is_scan(item)
            supports.append([glance.support(region), glance.support(region[::-1, ::-1])])
        table = np.array(supports)
        row(name, len(table), blank, refused, *(choices(table, files) for files in (1, 8, 32)))


if __name__ == "__main__":
    app()
