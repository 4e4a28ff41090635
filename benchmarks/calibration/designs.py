"""Studies with a known truth. Labels are drawn by coin, and change no pixel outside the masks.

Every real lesion is masked in both classes, and a positive also gets the mask of a made-up one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pyarrow as pa
from calibration.scans import Scan

from sidelong import copies
from sidelong.cache import Cache
from sidelong.commands.audit.covariates import study_of
from sidelong.features import regions
from sidelong.features.described import Described, Extractor
from sidelong.features.describer import DEFAULT_BACKBONE, Describer, Job, Request, Seen
from sidelong.features.tiles import Tiling
from sidelong.stats.study import Study
from sidelong.synthetic import cues

_CUED = 100  # of a source's scans may carry a cue; describing every scan with every cue would take hours
SMALL = 100  # patients in most designs
Rng = np.random.Generator


@dataclass(frozen=True)
class Drawn:
    scans: list[Scan]
    masks: list[np.ndarray]
    study: Study

    def images(self) -> Described:
        seen = [replace(_seen(scan), lesion=mask) for scan, mask in zip(self.scans, self.masks, strict=True)]
        return Described(_extractor(), [Job(scan) for scan in self.scans], seen)

    def carriers(self) -> np.ndarray:
        return np.array([scan.cue in cues.KINDS for scan in self.scans])

    def unmasked(self) -> "Drawn":
        return replace(self, masks=[regions.empty()] * len(self.scans))

    def under_organs(self, larger: bool = True) -> "Drawn":
        pairs = zip(self.scans, self.study.y, strict=True)
        return replace(self, masks=[_organ(scan, bool(larger and y)) for scan, y in pairs])


def drawn(scans: list[Scan], y: np.ndarray, units: np.ndarray | None = None) -> Drawn:
    masks = [_mask(scan, bool(label)) for scan, label in zip(scans, y, strict=True)]
    return Drawn(scans, masks, Study(y.astype(int), np.arange(len(y)) if units is None else units))


def planted(scans: list[Scan], rng: Rng, size: int, cue: str, rates: tuple[float, float]) -> Drawn:
    """A balanced set, in which each positive and each negative carries `cue` with these chances."""
    y, most = np.arange(size) % 2, min(_CUED, size // 2)
    while (carries := rng.random(size) < np.where(y, *rates)).sum() > most:
        pass
    chosen = np.empty(size, int)
    chosen[carries] = rng.permutation(most)[: carries.sum()]
    chosen[~carries] = rng.permutation(np.setdiff1d(range(len(scans)), chosen[carries]))[: np.sum(~carries)]
    return drawn(
        [replace(scans[at], cue=cue * has) for at, has in zip(chosen, carries.tolist(), strict=True)], y
    )


def plain(scans: list[Scan], rng: Rng, size: int = SMALL, positive: float = 0.5) -> Drawn:
    chosen = [scans[at] for at in rng.permutation(len(scans))[:size]]
    return drawn(chosen, np.arange(size) < positive * size)


def _several(scans: list[Scan], views: list[tuple[int, ...]], labels: np.ndarray) -> Drawn:
    units = np.repeat(np.arange(len(views)), [len(own) for own in views])
    pictures = [replace(scan, view=view) for scan, own in zip(scans, views, strict=False) for view in own]
    return drawn(pictures, labels[units], units)


def _more_images(scans: list[Scan], rng: Rng) -> Drawn:
    labels, count = rng.permutation(60) % 2, 6 if scans[0].is_volume else 4
    return _several(
        scans, [tuple(rng.permutation(count)[: count if y else 1].tolist()) for y in labels], labels
    )


def _deeper(scans: list[Scan], rng: Rng) -> Drawn:
    labels = rng.permutation(50) % 2
    depths = ((6, 0, 5), (5, 3, 1, 0, 2, 4, 6)) if scans[0].is_volume else ((0, 3), (0, 1, 2, 3))
    shallow, deep = (tuple(sorted(views, key=depths[1].index)) for views in depths)
    views = [deep if y else shallow for y in labels]
    made = _several(scans, views, labels)
    positions = [f"{at:.4f}" for own in views for at in np.linspace(0, 1, len(own))]
    metadata, study = pa.table({"slice_position": positions}), made.study
    return replace(
        made, study=study_of(metadata, metadata.column_names, np.arange(len(study)), study.y, study.units)
    )


def _mixed(scans: list[Scan], rng: Rng) -> Drawn:
    made = _several(scans, [tuple(range(rng.integers(1, 5))) for _ in range(60)], rng.permutation(60) % 2)
    y, units = made.study.y, made.study.units
    return drawn(made.scans, np.where((rng.random(60) < 0.5)[units], rng.random(len(y)) < 0.3, y), units)


def _copied(scans: list[Scan], rng: Rng) -> Drawn:
    """Most positives and a few negatives are there twice. No patient is named, so copies must be linked."""
    pictures, units = _with_copies(tuple(scans[:SMALL]))
    labels = rng.permutation(SMALL) % 2
    twice, original = rng.random(SMALL) < np.where(labels, 0.7, 0.1), rng.random(SMALL) < 0.5
    rows = np.flatnonzero(np.append(twice | original, twice | ~original))  # so JPEG is no cue
    return drawn([pictures[row] for row in rows], labels[rows % SMALL], units[rows])


def _ringing(scans: list[Scan], rng: Rng) -> Drawn:
    y = rng.permutation(SMALL) % 2
    return drawn(
        [replace(scan, cue=("JPEG", "white lesion")[at]) for scan, at in zip(scans, y, strict=False)], y
    )


def _organs(scans: list[Scan], rng: Rng, cue: str = "") -> Drawn:
    return plain([replace(scan, cue=cue) for scan in scans[:SMALL]], rng).under_organs()


DESIGNS: dict[str, Callable[[list[Scan], Rng], Drawn]] = {
    "One image a patient": plain,
    "No masks": lambda scans, rng: plain(scans, rng).unmasked(),
    "Classes of 1 to 10": lambda scans, rng: plain(scans, rng, 132, 1 / 11),
    "More images of positives": _more_images,
    "Deeper volumes of positives": _deeper,
    "Patients with both labels": _mixed,
    "Copies": _copied,
    "JPEG ringing": _ringing,
    "Organ masks": _organs,
    "Organ masks on black": lambda scans, rng: _organs(scans, rng, "on black"),
}


@cache
def _with_copies(scans: tuple[Scan, ...]) -> tuple[list[Scan], np.ndarray]:
    pictures = [*scans, *(replace(scan, cue="JPEG") for scan in scans)]
    images = drawn(pictures, np.zeros(len(pictures))).images()
    groups = copies.find_copies(images.thumbnail, len(images))
    return pictures, copies.units([str(at) for at in range(len(pictures))], groups)


@cache
def _mask(scan: Scan, positive: bool) -> np.ndarray:
    if scan.cue in cues.KINDS:
        return _mask(replace(scan, cue=""), positive)
    if positive:
        return _mask(scan, False) | regions.from_mask(scan.invented(*_seen(scan).shape))
    return (
        _mask(replace(scan, cue=""), False)
        if scan.cue
        else regions.from_mask(scan.raster(*_seen(scan).shape))
    )


@cache
def _organ(scan: Scan, larger: bool) -> np.ndarray:
    if scan.cue in cues.KINDS:
        return _organ(replace(scan, cue=""), larger)
    return regions.from_mask(scan.organ(larger))


@cache
def _seen(scan: Scan) -> Seen:
    return _extractor().again([Job(scan)], "Describing").seen[0]


class _Remembering(Cache):
    """Keeps what it has read in memory, since a benchmark reads each entry hundreds of times."""

    def get(self, key):
        if key not in _remembered and (entry := super().get(key)) is not None:
            _remembered[key] = entry
        return _remembered.get(key)


_remembered: dict[str, dict[str, np.ndarray]] = {}


@cache
def _extractor() -> Extractor:
    store = _Remembering(Cache.default().folder)
    return Extractor(Describer.recall(store, Request(DEFAULT_BACKBONE, Tiling(), "cpu")), store)
