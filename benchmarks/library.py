"""Datasets with a known truth, composed from real scans.

Every real lesion is masked in both classes and the labels are drawn by coin, so nothing but a planted cue can
predict them. A positive also gets the mask of its scan's made-up lesion. Its pixels would lie under that
mask, where they cannot reach a kept feature, so they are not drawn. Each scan is described once clean and
once for each cue; a dataset is then a choice among those copies.
"""

import hashlib
import inspect
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from harness import BREAST

from sidelong.cache import Cache
from sidelong.features import regions
from sidelong.features.described import Described, Extractor
from sidelong.features.describer import DEFAULT_BACKBONE, Describer, Job, Request
from sidelong.features.tiles import Tiling
from sidelong.io.load import load_dataset
from sidelong.io.options import ReadOptions
from sidelong.io.sample import Sample
from sidelong.stats.study import Study
from sidelong.synthetic import cues

_remembered = {}
_CUES = hashlib.sha256(inspect.getsource(cues).encode()).hexdigest()


@dataclass(frozen=True)
class Planted:
    """A scan with cues in it. `view` above 0 is another picture of the same patient: a crop of the scan."""

    scan: Sample
    index: int
    kinds: tuple[str, ...] = ()
    view: int = 0
    frame = region = None

    @property
    def name(self):
        return self.scan.name

    def plant(self):
        pixels = self.scan.read()
        pixels = np.repeat(pixels, 3 // pixels.shape[2], axis=2)
        pixels, boxes = np.ascontiguousarray(pixels[self.window(*pixels.shape[:2])]), []
        for kind in self.kinds:
            pixels, box = cues.plant(kind, pixels, self.rng(kind))
            boxes.append(box)
        return pixels, boxes

    def rng(self, kind):
        return np.random.default_rng([self.index, self.view, cues.KINDS.index(kind)])

    def window(self, height, width):
        cuts = np.random.default_rng([self.index, self.view]).uniform(0, 0.08, 4) * (self.view > 0)
        top, bottom, left, right = (cuts * (height, height, width, width)).astype(int)
        return slice(top, height - bottom), slice(left, width - right)

    def read(self):
        return self.plant()[0]

    def fingerprint(self):
        return (
            f"{self.scan.fingerprint()} {self.index} {self.kinds} {self.view} {_CUES if self.kinds else ''}"
        )


@dataclass(frozen=True)
class Composed:
    images: Described
    study: Study
    carries: dict[str, np.ndarray]


class Library:
    def __init__(self, dataset, extractor: Extractor):
        self.extractor = extractor
        jobs = [Job(*pair) for pair in zip(dataset.samples, dataset.lesions, strict=True)]
        self.scans, _ = extractor.describe(jobs)
        self.copies = cache(self._copies)

    def __len__(self):
        return len(self.scans)

    def _copies(self, kinds, view):
        """Every scan with these cues, and its real lesion."""
        if not kinds and not view:
            jobs = [Job(Planted(job.sample, index)) for index, job in enumerate(self.scans.jobs)]
            return replace(self.scans, jobs=jobs)
        jobs = [Job(Planted(job.sample, index, kinds, view)) for index, job in enumerate(self.scans.jobs)]
        described, _ = self.extractor.describe(jobs)
        seen = []
        for job, copy, scan in zip(jobs, described.seen, self.scans.seen, strict=True):
            lesion = scan.lesion
            if view:
                lesion = regions.from_mask(
                    regions.to_mask(lesion, *scan.shape)[job.sample.window(*scan.shape)]
                )
            seen.append(replace(copy, lesion=lesion))
        return replace(described, seen=seen)

    def compose(self, rng, size, kinds=(), rates=(0.6, 0.1), positive=0.5, views=1, mixed=False):
        """`size` patients with 1 to `views` images each. Each cue is in `rates` of positives and negatives.

        With `mixed`, half of the patients get a label for each image.
        """
        scans = rng.permutation(len(self))[:size]
        counts = rng.integers(1, views + 1, len(scans))
        units = np.repeat(np.arange(len(scans)), counts)
        view = np.concatenate([np.arange(count) for count in counts])
        y = (rng.random(len(scans)) < positive)[units]
        if mixed:
            y = np.where((rng.random(len(scans)) < 0.5)[units], rng.random(len(units)) < positive, y)
        carries = {kind: _exactly(rates, y, rng) for kind in kinds}
        invented = [_made_up_lesion(np.random.default_rng(scan)) for scan in scans]
        jobs, seen = [], []
        for image, unit in enumerate(units):
            copies = self.copies(tuple(kind for kind in kinds if carries[kind][image]), int(view[image]))
            copy = copies.seen[scans[unit]]
            jobs.append(copies.jobs[scans[unit]])
            seen.append(replace(copy, lesion=copy.lesion | invented[unit]) if y[image] else copy)
        return Composed(Described(self.extractor, jobs, seen), Study(y.astype(int), units), carries)


@cache
def open_library(source=BREAST, backbone=DEFAULT_BACKBONE, tiling=None, precision=""):
    """The library of a manifest or a folder of class folders, such as BUSI's."""
    dataset = load_dataset(source, ReadOptions(), labelled=False)
    describer = Describer.create(Request(backbone, tiling or Tiling(), prefer=precision))
    return Library(dataset, Extractor(describer, Remembering(Cache.default().folder)))


class Remembering(Cache):
    """Keeps the entries last read in memory, since a benchmark reads them thousands of times."""

    def get(self, key):
        if key not in _remembered and (entry := super().get(key)) is not None:
            if len(_remembered) >= 4000:
                del _remembered[next(iter(_remembered))]
            _remembered[key] = entry
        return _remembered.get(key)


def _exactly(rates, y, rng):
    carries = np.zeros(len(y), bool)
    for rate, rows in zip(rates, (np.flatnonzero(y), np.flatnonzero(~y)), strict=True):
        carries[rng.choice(rows, round(rate * len(rows)), replace=False)] = True
    return carries


def _made_up_lesion(rng):
    y, x = np.indices((regions.CELLS, regions.CELLS)) / regions.CELLS
    (cy, cx), (ry, rx) = rng.uniform(0.3, 0.7, 2), rng.uniform(0.04, 0.1, 2)
    return regions.from_mask(((y - cy) / ry) ** 2 + ((x - cx) / rx) ** 2 <= 1)
