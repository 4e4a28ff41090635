"""What a report shows of each cue, and of each item of the checklist."""

import csv
import io
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

import numpy as np
from scipy import ndimage

from sidelong.cues import places
from sidelong.cues.cue import Cue
from sidelong.cues.descriptions import relative_boxes, spaced
from sidelong.cues.detectors import Measured
from sidelong.exhibits import choice
from sidelong.exhibits.album import Album, as_box, display_name, outline
from sidelong.exhibits.scores_table import scores_table
from sidelong.features.described import Described
from sidelong.features.marks import KINDS
from sidelong.hiding.case import Case
from sidelong.io.sample import Box, Sample
from sidelong.outputs import inert
from sidelong.results.exhibits import CheckExhibit, CueExhibit, Example, Histogram, Picture

SHOWN = 30  # cues; the page's script keeps an image's flags as bits
_EXAMPLES = 6  # carriers of a cue, and as many images without it
_DOWNLOAD_ROWS, _DOWNLOAD_BYTES = 20_000, 900_000  # for one cue; for all together
_CHECK_BYTES = 20_000
_BINS = 30
_MOST_FRAMES = 12
_GRID, _JOINED = 160, 2  # marks this many cells apart on a grid of this side share a frame
_LEAST_CLOSE_UP = 0.2  # of the image's side


def exhibit(case: Case, cue: Cue, scores: np.ndarray, among: int, album: Album) -> CueExhibit:
    """`scores` are the background's, and `among` is the number of cues that share the page."""
    shown = _EXAMPLES if among <= 8 else _EXAMPLES // 2
    carriers = choice.carriers(cue, case.study.units, shown)
    others = [
        album.example(case.rows[other], _same_place(case, cue, carrier, other))
        for carrier, other in zip(carriers, choice.plain(cue, case.study.units, shown), strict=False)
    ]
    return CueExhibit(
        cue.name.what,
        [(name, auc > 0.5, max(auc, 1 - auc)) for name, auc in cue.evidence.traits],
        places.occurrence(relative_boxes(cue, case.images, spaced(np.flatnonzero(cue.flags)))),
        _histogram(cue, case.study.y),
        [_example(case.images, cue, image, case.rows[image], album) for image in carriers],
        others,
        int(cue.flags.sum()),
        *_download(case, cue, scores, _DOWNLOAD_BYTES // among),
    )


def checked(case: Case, cue: Cue, album: Album) -> CheckExhibit:
    """Of a known shortcut or a hidden source, whether or not it passed."""
    shown = [
        (album.add(case.rows[image]), frames(case.images, cue, image))
        for image in choice.carriers(cue, case.study.units, _EXAMPLES // 2)
    ]
    rows = (
        [display_name(case.images.sample(i)), case.dataset.labels[case.rows[i]]]
        for i in choice.strongest_first(cue)
    )
    return CheckExhibit(shown, int(cue.flags.sum()), *_csv(["image", "label"], rows, _CHECK_BYTES))


def screened(
    images: Described, labels: list[str], units: np.ndarray, cues: list[Cue]
) -> tuple[list[list[Example]], list[Picture]]:
    """Each cue's strongest carriers among new images, and their pictures."""

    def blank(image: int) -> tuple[Picture, Sample]:
        sample, marks = images.sample(image), marks_on(images, cues, image)
        return Picture(
            image, display_name(sample), labels[image], outline(images.seen[image].lesion), marks
        ), sample

    album = Album(blank, images.extractor.cache)
    examples = [
        [_example(images, cue, image, image, album) for image in choice.carriers(cue, units, _EXAMPLES)]
        for cue in cues[:SHOWN]
    ]
    return examples, list(album.load().values())


def marks_on(images: Described, cues: list[Cue], image: int) -> dict[str, list[Box]]:
    return {cue.id: frames(images, cue, image) for cue in cues[:SHOWN] if cue.scores[image] > cue.threshold}


def frames(images: Described, cue: Cue, image: int) -> list[Box]:
    """The cue's one box, unless it is a drawn mark in a few separate parts, or has no place at all."""
    if isinstance(cue.detector, Measured) and not cue.name.local:
        return []
    if isinstance(cue.detector, Measured) and cue.name.check in KINDS:
        marks = images.marks(image)
        rows, columns = np.nonzero(marks.cells == 1 + KINDS.index(cue.name.check))
        grid = np.zeros((_GRID, _GRID), bool)
        grid[rows * _GRID // marks.cells.shape[0], columns * _GRID // marks.cells.shape[1]] = True
        parts = ndimage.find_objects(ndimage.label(ndimage.maximum_filter(grid, 2 * _JOINED + 1))[0])
        zoom = np.tile(marks.shape[::-1], 2) / _GRID
        if 0 < len(parts) <= _MOST_FRAMES:
            return [as_box(zoom * (x.start, y.start, x.stop, y.stop)) for y, x in parts]
    return [as_box(cue.boxes[image])]


def _example(images: Described, cue: Cue, image: int, index: int, album: Album) -> Example:
    box = (
        _close_up(images, image, cue.boxes[image]) if isinstance(cue.detector, Measured) else cue.boxes[image]
    )
    return replace(album.example(index, box), frames=frames(images, cue, image))


def _close_up(images: Described, image: int, box: np.ndarray) -> np.ndarray:
    """The box with some of its surroundings, inside the image."""
    sides = np.array(images.seen[image].shape[::-1])
    size = np.minimum(np.maximum(1.2 * (box[2:] - box[:2]), _LEAST_CLOSE_UP * sides.max()), sides)
    corner = ((box[:2] + box[2:] - size) / 2).clip(0, sides - size)
    return np.concatenate([np.floor(corner), np.ceil(corner + size)]).astype(int)


def _same_place(case: Case, cue: Cue, carrier: int, other: int) -> np.ndarray:
    """Where `other` shows what the carrier does at its cue, so that like is set beside like."""
    box, sides = cue.boxes[carrier], case.images.seen[carrier].shape[::-1]
    if isinstance(cue.detector, Measured):
        zoom = np.divide(case.images.seen[other].shape[::-1], sides)
        return _close_up(case.images, other, box * np.tile(zoom, 2))
    bag = case.background.unmatched(other)
    return bag.boxes[np.abs(bag.places - ((box[:2] + box[2:]) / sides - 1)).sum(axis=1).argmin()]


def _histogram(cue: Cue, y: np.ndarray) -> Histogram:
    edges = np.histogram_bin_edges([*np.quantile(cue.scores, [0.002, 0.998]), cue.threshold], _BINS)
    counts = [np.histogram(cue.scores[y == side].clip(edges[0], edges[-1]), edges)[0] for side in (0, 1)]
    return Histogram(edges, [each / each.sum() for each in counts], cue.threshold)


def _download(case: Case, cue: Cue, scores: np.ndarray, room: int) -> tuple[bytes, int]:
    """The flagged images, strongest first."""
    images = choice.strongest_first(cue)[:_DOWNLOAD_ROWS]
    part = replace(cue, scores=cue.scores[images], boxes=cue.boxes[images])
    table = scores_table(case.images.take(images), case.dataset, case.rows[images], scores[images], [part])
    return _csv(table.column_names, zip(*table.to_pydict().values(), strict=True), room)


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]], room: int) -> tuple[bytes, int]:
    """For as long as there is room, and how many rows fitted."""
    text, count = io.StringIO(), 0
    writer = csv.writer(text)
    writer.writerow(map(inert, header))
    for row in takewhile(lambda _: text.tell() < room, rows):
        writer.writerow(map(inert, row))
        count += 1
    return text.getvalue().encode(errors="replace"), count
