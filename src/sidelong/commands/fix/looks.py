"""What the plain model sees of some images after each of several edits. Their pixels are not kept."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import joblib
import numpy as np

from sidelong.cache import Cache, digest_of
from sidelong.commands.clean.pictures import followed
from sidelong.commands.fix.remedies import Editing
from sidelong.edits import Canvas
from sidelong.features.described import Described
from sidelong.features.describer import Describer, Job
from sidelong.features.held import describe_held
from sidelong.forecast import whole_images
from sidelong.progress import quiet, track
from sidelong.version import VERSION

Steps = Sequence[Editing]  # made in turn


@dataclass(frozen=True)
class Look:
    """Each array has a row for each image. Only those that were gauged have their own measures and harm."""

    x: np.ndarray  # what the plain model sees
    measures: np.ndarray  # without columns, under a recipe that has none
    harm: np.ndarray  # the detail kept, and the tissue lost
    changed: np.ndarray


def looks(
    images: Described, ways: Sequence[Steps], seed: int, stage: str, gauged: Collection[int] = ()
) -> list[Look]:
    """One for each of the `ways`. An image is read once for them all, and its marks are found once."""
    extractor, x, count = images.extractor, whole_images(images), len(images)
    measured = images.measures().values if images.seen[0].measured else np.zeros((count, 0))
    found = [Look(x.copy(), measured.copy(), np.tile([1.0, 0.0], (count, 1)), np.zeros(count)) for _ in ways]
    stamps = [joblib.hash((VERSION, seed, steps)) for steps in ways]

    def task(at: int) -> tuple[Job, bool, list[str]]:
        seen = images.seen[at]
        own = at in gauged, seen.key, extractor.describer.measures_key(seen.content), seen.lesion
        return images.jobs[at], at in gauged, [digest_of((stamp, own)) for stamp in stamps]

    with extractor.workers() as workers:
        work = partial(_edited, extractor.describer, extractor.cache, ways, seed)
        for at, entries in enumerate(track(workers.each(work, map(task, range(count))), stage, count)):
            for look, entry in zip(found, entries, strict=True):
                for name, value in entry.items():
                    getattr(look, name)[at] = value.squeeze()
    return found


def _edited(
    describer: Describer, kept: Cache, ways: Sequence[Steps], seed: int, task: tuple[Job, bool, list[str]]
) -> list[dict[str, np.ndarray]]:
    """One image's rows of each `Look`, where they differ from the original's."""
    job, is_gauged, keys = task
    made: dict[tuple[str, ...], tuple[Canvas, np.ndarray | None]] = {}  # each with its mask
    read = cache(job.sample.read)

    def after(steps: Steps) -> Canvas:
        names: tuple[str, ...] = ()
        if not made:
            made[names] = Canvas.of(read()), job.lesion.raster(*read().shape[:2]) if job.lesion else None
        for step in steps:
            before, mask = made[names]
            if (names := (*names, step.name)) not in made:
                canvas = step.levelled(before.pixels, seed, mask)
                made[names] = canvas, followed(mask, canvas) if mask is not None and canvas.moved else mask
        return made[names][0]

    def entry_of(steps: Steps) -> dict[str, np.ndarray]:
        if np.array_equal((canvas := after(steps)).pixels, read()):
            return {"changed": np.array([False])}
        with quiet():
            seen = describe_held(replace(describer, measuring=is_gauged), np.ascontiguousarray(canvas.pixels))
        entry = {"changed": np.array([True]), "x": whole_images(seen)}
        if is_gauged:
            entry["harm"] = np.array([(harm := canvas.harm()).detail, harm.lost])
        return entry | ({"measures": seen.measures().values} if seen.seen[0].measured else {})

    found = []
    for steps, key in zip(ways, keys, strict=True):
        if (entry := kept.get(key) if steps else {}) is None:
            kept.put(key, entry := entry_of(steps))
        found.append(entry)
    return found
