"""What a report shows of each cue."""

import csv
import io
from dataclasses import replace
from itertools import takewhile

import numpy as np

from sidelong.exhibits import choice, marks
from sidelong.exhibits.album import Album
from sidelong.exhibits.scores_table import scores_table
from sidelong.explain.descriptions import Description
from sidelong.hiding.case import Case
from sidelong.methods.protocol import Analysis, Cue, cue_id
from sidelong.outputs import inert
from sidelong.results.exhibits import CueExhibit, Histogram

EXAMPLES = 6  # carriers of a cue, and as many images without it
ILLUSTRATED, CHARTED = 8, 16  # cues
_DOWNLOAD_ROWS, _DOWNLOAD_BYTES = 20_000, 900_000  # for one cue; for all together
_BINS = 30


def exhibit(case: Case, analysis: Analysis, at: int, description: Description, album: Album) -> CueExhibit:
    cue, shown = analysis.cues[at], EXAMPLES if at < ILLUSTRATED else 0
    carriers = choice.carriers(cue, case.study.units, shown)
    others = []
    for carrier, other in zip(carriers, choice.plain(cue, case.study.units, shown), strict=False):
        others.append(album.example(case.rows[other], _same_place(case, cue, carrier, other)))
    return CueExhibit(
        description.what,
        [(each.trait.name, each.auc > 0.5, each.strength) for each in description.differences],
        description.occurrence,
        _histogram(cue, case.study.y),
        [marks.example(case, cue, image, album) for image in carriers],
        others,
        int(cue.flags.sum()),
        *_download(case, analysis, at),
    )


def _same_place(case: Case, cue: Cue, carrier: int, other: int) -> np.ndarray:
    """Where `other` shows what the carrier does at its cue, so that like is set beside like."""
    box, sides = cue.boxes[carrier], case.images.seen[carrier].shape[::-1]
    if cue.known:
        return marks.close_up(
            case, other, box * np.tile(np.divide(case.images.seen[other].shape[::-1], sides), 2)
        )
    bag = case.background.unmatched(other)
    return bag.boxes[np.abs(bag.places - ((box[:2] + box[2:]) / sides - 1)).sum(axis=1).argmin()]


def _histogram(cue: Cue, y: np.ndarray) -> Histogram:
    edges = np.histogram_bin_edges([*np.quantile(cue.scores, [0.002, 0.998]), cue.threshold], _BINS)
    counts = [np.histogram(cue.scores[y == side].clip(edges[0], edges[-1]), edges)[0] for side in (0, 1)]
    return Histogram(edges, [each / each.sum() for each in counts], cue.threshold)


def _download(case: Case, analysis: Analysis, at: int) -> tuple[bytes, int]:
    """The flagged images as CSV, strongest first, for as long as there is room; and how many fitted."""
    cue, room = analysis.cues[at], _DOWNLOAD_BYTES // min(len(analysis.cues), CHARTED)
    images = choice.strongest_first(cue)[:_DOWNLOAD_ROWS]
    part = replace(cue, name=cue.name or cue_id(at), scores=cue.scores[images], boxes=cue.boxes[images])
    table = scores_table(
        case.images.take(images), case.dataset, case.rows[images], analysis.scores[images], [part]
    )
    buffer = io.BytesIO()
    writer = csv.writer(text := io.TextIOWrapper(buffer, "utf-8", "replace", "", write_through=True))
    writer.writerow(map(inert, table.column_names))
    rows = 0
    for row in takewhile(lambda _: buffer.tell() < room, zip(*table.to_pydict().values(), strict=True)):
        writer.writerow(map(inert, row))
        rows += 1
    return text.detach().getvalue(), rows
