"""Cues taught from a few examples, and what two datasets share (docs/validation/review.md).

The published labels of each trait stand in for a reviewer's marks.
"""

import io
from functools import cache
from pathlib import Path

import cyclopts
import numpy as np
import pandas as pd
import traits
import trap_sets
from harness import BREAST, header, row, share
from PIL import Image
from sklearn.metrics import roc_auc_score

import sidelong
from sidelong.copies import signatures
from sidelong.cues import lesson as lessons
from sidelong.features.cluster import open_extractor
from sidelong.features.describer import DEFAULT_BACKBONE, Job, Request
from sidelong.features.thumbnails import thumbnail
from sidelong.features.tiles import Tiling
from sidelong.io.formats.raster import RasterSample

app = cyclopts.App(help=__doc__)
TRAITS = {
    "BUSI calipers": (traits.busi, "caliper"),
    "ISIC rulers": (traits.isic, "ruler"),
    "ISIC hair": (traits.isic, "hair"),
    "BUSI text": (traits.busi, "text"),
    "ISIC gel bubbles": (traits.isic, "gel_bubble"),
    "NIH supine view": (trap_sets._chests, "AP"),
}


@cache
def columns(source, data):
    pictures = source(data)
    with open_extractor(Request(DEFAULT_BACKBONE, Tiling())) as extractor:
        images, _ = extractor.describe(
            [Job(RasterSample(name=str(each.path), path=each.path)) for each in pictures]
        )
        return pictures, lessons.Ranked.of(lessons.columns(images))


@app.command
def teaching(data: Path, *, draws: int = 20):
    """AUROC on the unmarked images, from 25 and 25, then with 50 more: the most doubtful, or any."""
    header("Trait", "Images", "25 and 25", "Worst draw", "Then 50 doubtful", "Or 50 by lot")
    for name, (source, trait) in TRAITS.items():
        pictures, scaled = columns(source, data)
        has = np.array([trait in each.traits for each in pictures])
        y = np.array([each.label not in ("benign", "normal", "No Finding") for each in pictures], int)
        found = np.array([_rounds(scaled, has, y, np.random.default_rng(seed)) for seed in range(draws)])
        first, doubtful, by_lot = (f"{value:.3f}" for value in found.mean(axis=0))
        row(name, len(has), first, f"{found[:, 0].min():.3f}", doubtful, by_lot)


def _rounds(scaled, has, y, rng):
    def scores(rows):
        lesson, _ = lessons.Lesson.fit(scaled, rows, has[rows].astype(float), y[rows])
        return scaled.values @ lesson.weights + lesson.offset

    def ranked(rows):
        found = scores(rows)
        unmarked = np.setdiff1d(np.arange(len(has)), rows)
        return roc_auc_score(has[unmarked], found[unmarked])

    first = np.concatenate(
        [rng.choice(np.flatnonzero(has == own), 25, replace=False) for own in (False, True)]
    )
    rest = np.setdiff1d(np.arange(len(has)), first)
    doubtful = rest[np.argsort(np.abs(scores(first)[rest] - 0.5))[:50]]
    return [
        ranked(rows)
        for rows in (first, np.append(first, doubtful), np.append(first, rng.choice(rest, 50, False)))
    ]


@app.command
def halves(data: Path, *, splits: int = 50):
    """How often two halves of one dataset, split by patient, are told apart."""
    chests = traits.nih(data)
    sets = {
        "BrEaST": [(BREAST.parent / name, name) for name in pd.read_csv(BREAST).image[:160]],
        "NIH, several images a patient": [
            (each.path, each.patient) for each in sorted(chests, key=lambda each: each.patient)[:160]
        ],
    }
    header("Dataset", "`found`", "Splits with a false overlap")
    for name, files in sets.items():
        table, results = pd.DataFrame(files, columns=["image", "group"]).astype(str), []
        for seed in range(splits):
            patients = np.random.default_rng(seed).permutation(table.group.unique().tolist())
            first = table.group.isin(patients[::2])
            results.append(sidelong.compare(table[first], table[~first], seed=seed, no_images=True))
        row(
            name,
            share(sum(each.verdict == "found" for each in results), splits),
            sum(each.overlap.patients > 0 for each in results),
        )


@app.command
def overlap(data: Path):
    """What `screen` knows again, of 150 images of each kind: their copies, and 150 other patients' images."""
    changes = {
        "The same": lambda image: image,
        "JPEG at 75": lambda image: _jpeg(image),
        "Half the size": lambda image: image.reduce(2),
        "Flipped or turned": lambda image: image.transpose(image.size[0] % 7),
    }
    header("", *changes, "Other images")
    for name, source in (("BUSI", traits.busi), ("ISIC", traits.isic), ("NIH", trap_sets._chests)):
        images = [Image.open(each.path).convert("RGB") for each in source(data)[:300]]
        known = signatures.signatures(thumbnail(np.asarray(each)) for each in images[::2])
        sets = [*(map(change, images[::2]) for change in changes.values()), images[1::2]]
        pictures = (
            zip(*((thumbnail(np.asarray(each)), each.size) for each in own), strict=True) for own in sets
        )
        row(name, *(signatures.among(known, *own).sum() for own in pictures))


def _jpeg(image):
    image.save(file := io.BytesIO(), "JPEG", quality=75)
    return Image.open(file)


if __name__ == "__main__":
    app()
